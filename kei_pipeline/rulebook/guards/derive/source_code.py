"""Derive guards for source code: banned imports, calls and tokens, and the case of names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from kei_pipeline.lexicon import load_toml
from kei_pipeline.rulebook.guards.derive.bans import TermBan
from kei_pipeline.rulebook.guards.derive.rule_context import RuleContext, find_programming_languages
from kei_pipeline.rulebook.guards.derive.scope import (
    GuardScope,
    add_guard_exceptions,
    load_predefined_scope,
    negate_globs,
)
from kei_pipeline.rulebook.guards.derive.vocabulary import (
    compile_phrase_regex,
    inline_code_regex,
    load_code_regex,
    load_code_word_list,
)
from kei_pipeline.rulebook.guards.guard import Guard


def build_code_guard(term: str, ban: TermBan, recommended: Sequence[str]) -> Guard | None:
    """Return a guard for a banned code span, if every occurrence of it violates the rule."""
    if found := inline_code_regex("import").fullmatch(term):
        return build_import_guard(*filter(None, found.group("module", "package", "name", "member")))
    plain = re.sub(r"^[a-z]\.(?=\w{8})", ".", term)  # in `e.f()`, `e` is any object
    if not any(f"{term.partition('(')[0]}(" in alternative for alternative in recommended):
        plain = inline_code_regex("any_arguments").sub("()", plain)
    call = inline_code_regex("call").fullmatch(plain)
    name = call[1] if call else inline_code_regex("open_end").sub("", term)
    if tag := inline_code_regex("tag").fullmatch(term):
        paths, why = tuple(load_toml("code")["component_files"]), f"uses `{term}`"
        pattern = rf"<{tag[1]}[\s/>]"
        return Guard(kind=("code",), paths=paths, pattern=pattern, match_case=True, why=why)
    is_called_package = compile_phrase_regex(" {package_noun}").match(ban.after)
    is_imported = is_called_package or ban.directive_matches(r"\b{import} {filler}$")
    if _is_package(term) or (is_imported and re.fullmatch(r"[a-z][\w.]*", term)):
        return build_import_guard(term.removesuffix("/*"))
    if not _is_unambiguous_code_name(name, ban, is_call=call is not None):
        return None
    exceptions = list(_exempt_recommended_names(name, recommended))
    guard = Guard(kind=("code",), match_case=True, why=f"uses `{term}`")
    if name in load_code_word_list("global_functions") or ban.directive_matches(
        "{global_function}"
    ):
        guard = guard._replace(calls=(name,))
    elif call and not inline_code_regex("identifier").fullmatch(name):
        guard = guard._replace(calls=tuple(dict.fromkeys((name, f".{name.lstrip('.')}"))))
    elif re.fullmatch("[a-z]+", term) and term not in load_code_word_list("keywords"):
        guard = guard._replace(calls=(name, f".{name}"), imports=(name,))
    else:
        exceptions += _exempt_harmless_name_uses(name)
        guard = _add_code_token_regex(guard, name, ban, is_call=call is not None)
        if name.isalpha() and name[1:].islower():  # in a configuration file, it is just a word
            guard = guard._replace(paths=negate_globs(load_predefined_scope("config").paths))
    return guard._replace(unless="|".join(exceptions))


def build_import_guard(module: str, name: str = "") -> Guard:
    return Guard(kind=("code",), imports=(f"{module}.{name}" if name else module,))


def exempt_recommended_submodules(guard: Guard, recommended: Sequence[str]) -> Guard:
    """A rule that recommends `lodash/fp` forbids only `lodash` itself."""
    for module, alternative in product(guard.imports, recommended):
        if f"{module}/" in alternative:
            guard = add_guard_exceptions(guard, re.escape(f"{module}/"))
        elif alternative.startswith((f"{module}.", f"{module}::")):
            guard = guard._replace(imports=(*guard.imports, f"!{alternative.partition('(')[0]}"))
    return guard


def build_banned_url_guard(url: str, recommended: Sequence[str]) -> Guard | None:
    """Return a guard for URLs that start like this one, up to its first placeholder."""
    start = re.split(r"[<{*…]|\.\.\.", url.partition("://")[2])[0]
    if "." not in start or any(start in alternative for alternative in recommended):
        return None
    pattern, why = f"://{re.escape(start)}", f"links to {start}"
    return Guard(kind=("prose", "code"), pattern=pattern, in_code=True, why=why)


def narrow_code_guard_scope(
    guard: Guard, scope: GuardScope, context: RuleContext, directive: str, also_in_tests: bool
) -> Iterator[Guard]:
    """Limit a code guard to its scope, or else to the place that the rule's headings imply.

    A directive that is only a preference skips tests, unless `also_in_tests` is set.
    """
    tests = load_predefined_scope("tests").paths
    skips_tests = not also_in_tests and compile_phrase_regex("{preference}").search(directive)
    if not scope.paths and context.about_tests:
        scope = replace(scope, paths=tests)
    elif not (scope.paths or context.paths) and skips_tests:
        scope = replace(scope, paths=negate_globs(tests))
    yield from replace(scope, languages=scope.languages or context.languages).narrow(guard)


def derive_naming_case_guards(context: RuleContext) -> Iterator[Guard]:
    """Yield guards for a naming convention, as in `snake_case for functions`."""
    if "case" not in context.statement.lower() or context.about_writing:
        return
    tables = load_toml("naming")
    text = (
        compile_phrase_regex("{example_in_parentheses}").sub("", context.statement).replace("`", "")
    )
    if compile_phrase_regex("{exception}|{permits}|{if_or_when}").search(text):
        return
    languages = find_programming_languages(text.partition(": ")[0]) or context.languages
    pairs = (
        found for form in tables["forms"] for found in compile_phrase_regex(form).finditer(text)
    )
    for found in pairs:
        if compile_phrase_regex("{earlier_negation}").search(text, 0, found.start("case")):
            continue
        case = next(
            k
            for k, v in tables["cases"].items()
            if compile_phrase_regex(v["name"]).match(found["case"])
        )
        for noun in compile_phrase_regex("{things_separator}").split(found["things"].lower()):
            noun = compile_phrase_regex(tables["filler"]).sub("", noun)
            for name, entry in tables["things"].items():
                if compile_phrase_regex(entry["name"]).fullmatch(noun):
                    yield from _build_naming_guards(name, case, languages)


def _is_package(term: str) -> bool:
    is_ordinary = load_code_word_list("ordinary").issuperset(term.split("/"))  # such as `try/catch`
    is_other = (
        is_ordinary or "..." in term or inline_code_regex("in_comment_or_string").search(term)
    )
    return bool(inline_code_regex("package").fullmatch(term)) and not is_other


def _is_unambiguous_code_name(name: str, ban: TermBan, *, is_call: bool) -> bool:
    """The less a term looks like unambiguous code, the more explicitly it must be forbidden."""
    words = re.findall(r"[A-Za-z_]\w*", name)
    if not words or not 2 < len(name) <= 60:
        return name == "!!"
    if inline_code_regex("placeholder").search(re.sub(r"(?:\.|(?<=\w{6}))\*$", "", name)):
        return False
    if inline_code_regex("with_operator").fullmatch(name):
        return not ban.are_examples
    is_dotted = inline_code_regex("dotted").fullmatch(name) is not None
    if name[0] != "@" and all(word.lower() in load_code_word_list("ordinary") for word in words):
        return len(words) > 1 and (not ban.is_choice or is_dotted)
    if ban.are_examples:
        return is_call or is_dotted or name.startswith("@") or name == "debugger"
    if name.isalpha() and (name.islower() or name.istitle()) and not is_call:
        # After an incidental `no` or `Avoid:`, a plain word is just as often a remark.
        is_incidental = ban.directive_matches("{bare_no}") and ban.before.strip(" ")[-1:] in (
            "(",
            ",",
        )
        return not (is_incidental or ban.directive_matches("{bare_avoid}"))
    return True


def _add_code_token_regex(guard: Guard, name: str, ban: TermBan, *, is_call: bool) -> Guard:
    is_sql = inline_code_regex("sql").match(name) is not None
    is_outside_code = is_sql or inline_code_regex("in_comment_or_string").search(name) is not None
    pattern = _code_literal_pattern(name)
    if name.endswith("*") and " " not in name:
        pattern = _code_literal_pattern(name[:-1]).removesuffix(r"\b") + r"\w+"
    if is_call:
        pattern += r"[ \t]*\("
    elif is_outside_code and ban.directive_matches("{bare_comment}"):
        pattern += r"[ \t]*$"  # with no code or reason after it
    elif re.fullmatch(r"\w+:", name):
        pattern += r"[\w-]"  # the prefix of a CSS class, not a key or label
    imports = (name,) if inline_code_regex("dotted").fullmatch(name) and "::" not in name else ()
    guard = guard._replace(match_case=not is_sql, code_only=not is_outside_code)
    return guard._replace(pattern=pattern, imports=imports)


def _exempt_harmless_name_uses(name: str) -> Iterator[str]:
    """Exempt a definition of the name, and a keyword that is used as a member or a value."""
    if name.isidentifier():
        yield rf"\b{load_code_regex('defining_keyword')} {name}\b"
    if name in load_code_word_list("keywords"):
        yield rf"(?:\.|= ){name}\b"


def _exempt_recommended_names(name: str, recommended: Sequence[str]) -> Iterator[str]:
    """Exempt `Number.isNaN` from a ban of `isNaN`. Keep only the last qualifier, as callers do."""
    for alternative in recommended:
        found = re.search(rf"(?:\w+(?:\.|::))?{_code_literal_pattern(name)}", alternative)
        if found and found[0] == name and re.match(r"\([^)]", alternative[found.end() :]):
            function = _code_literal_pattern(name.rpartition(".")[2] or name)
            yield rf"{function}\((?:[^)]|$)"  # with any argument
        elif found:
            longer = found[0] if found[0] != name else alternative.removesuffix("()")
            yield _code_literal_pattern(longer)


def _code_literal_pattern(code: str) -> str:
    """Return a pattern for this code with any spacing, but not as part of a longer name."""
    left, right = (r"\b" if re.match(r"\w", c, re.ASCII) else "" for c in (code[0], code[-1]))
    pieces = re.split(r"(?<=\w) +(?=\w)", code)
    body = r"[ \t]+".join(r"[ \t]*".join(map(re.escape, piece.split())) for piece in pieces)
    if not re.search(r"\w", code):  # do not match part of a longer operator
        return rf"(?:^|[^=!<>+&|*-]){body}(?:$|[^=+&|*>-])"
    return f"{left}{body}{right}"


def _build_naming_guards(
    symbol_kind: str, case: str, rule_languages: tuple[str, ...]
) -> Iterator[Guard]:
    """A rule that names no language applies to the languages in which that case is usual."""
    tables = load_toml("naming")
    why = f"has a name that is not in {case}"
    for declaration in tables["things"][symbol_kind]["declared"]:
        usual = declaration["language"].split() if case in declaration["usual"].split() else []
        languages = tuple(
            name for name in declaration["language"].split() if name in (rule_languages or usual)
        )
        wrong = tables["cases"][case].get("wrong_file" if "paths" in declaration else "wrong")
        if not (languages and wrong):
            continue
        keys = {"pattern": declaration["pattern"].replace("NAME", f"(?:{wrong})"), "why": why}
        keys |= {"unless": declaration.get("unless", ""), "match_case": True, "partial": True}
        if "paths" in declaration:
            yield Guard(kind=("path",), paths=tuple(declaration["paths"]), on=("create",), **keys)
        else:
            yield Guard(kind=("code",), language=languages, code_only=True, **keys)
