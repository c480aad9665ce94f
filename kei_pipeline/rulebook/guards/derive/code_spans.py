"""Decide what a banned code span refers to: a file, a command, a commit trailer or code."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kei_pipeline.lexicon import load_toml
from kei_pipeline.rulebook.guards.derive import commands, source_code
from kei_pipeline.rulebook.guards.derive.bans import ParsedRule, TermBan
from kei_pipeline.rulebook.guards.derive.detectors import find_prose_detector
from kei_pipeline.rulebook.guards.derive.rule_context import RuleContext
from kei_pipeline.rulebook.guards.derive.scope import (
    GuardScope,
    is_end_of_noun_phrase,
    read_directive_scope,
    split_at_clause_end,
    term_to_globs,
)
from kei_pipeline.rulebook.guards.derive.terms import is_prose_term
from kei_pipeline.rulebook.guards.derive.vocabulary import compile_phrase_regex, load_code_word_list
from kei_pipeline.rulebook.guards.guard import Guard

_TRAILER = re.compile(r"([A-Za-z]+(?:-[A-Za-z]+)*-by|Change-Id)(?::.*)?", re.I)
_VARIABLE_ASSIGNMENT = re.compile(r"[A-Z][A-Z_]{2,}=\w+")
_PACKAGE_NAME = re.compile(r"(?:@[\w-]+/)?[a-z][\w-]+")
_MAX_CHOICE_CHARS = 90
"""The most characters before a rejected term. A longer sentence describes a special case."""
_VERBS_BY_EVENT = {"commit": "{commit}", "edit": "{edit}", "create": "{create}"}


def derive_banned_code_guards(parsed: ParsedRule) -> Iterator[tuple[str, Guard]]:
    """Yield a guard for each banned code span, with the guard's kind as its name."""
    for ban in parsed.bans:
        module, ban = _split_off_import_module(
            commands.merge_option_into_command(ban, parsed), parsed
        )
        spans = (term for term in ban.terms if term.style == "code")
        terms = [span.text for span in spans if not is_prose_term(span, ban, parsed)]
        terms = [term for term in terms if term not in parsed.recommended]
        if not terms or not (scope := _read_ban_scope(ban, terms, parsed)):
            continue
        partial = len(terms) < len(ban.terms) or not parsed.is_fully_covered_by(ban)
        for term in terms:
            for guard in _build_scoped_guards(term, module, ban, scope, parsed):
                yield guard.kind[0], guard._replace(partial=partial or guard.partial)


def derive_generated_file_guards(parsed: ParsedRule) -> Iterator[Guard]:
    """Read a rule that names its files first, as in "`out/` is generated; do not edit it"."""
    context, text = parsed.context, " ".join(parsed.sentences)
    found = compile_phrase_regex("{do_not_edit}|{generated}").search(text)
    if not found or compile_phrase_regex("{conditional}").search(text, 0, found.end()):
        return
    globs: list[str] = []
    for listed in compile_phrase_regex("{mentions}").finditer(text, 0, found.start()):
        if compile_phrase_regex("{generator_source}").search(text, 0, listed.start()):
            break
        terms = (term.text for term in parsed.mentions.find(listed[0]) if term.style == "code")
        globs += [glob for term in terms for glob in term_to_globs(term, context)]
    if named := compile_phrase_regex("{generated_names}").search(text):  # a glob such as `*_gen.go`
        terms = (term.text for term in parsed.mentions.find(named[1]) if "*" in term.text)
        globs += [glob for term in terms for glob in term_to_globs(term, context)]
    is_subject = named or compile_phrase_regex(r"{mention}\)?(?: {noun})?:? ?$").search(
        text, 0, found.start()
    )
    is_stated = compile_phrase_regex("{do_not_edit}").search(text)
    if globs and (
        is_stated or (is_subject and not compile_phrase_regex("{edited_by_hand}").search(text))
    ):
        ask = compile_phrase_regex("{unless_asked}|{unless_justified}").search(text) is not None
        why = "must not be edited by hand"
        yield Guard(kind=("path",), paths=tuple(globs), ask=ask, partial=True, why=why)


def derive_test_folder_guards(context: RuleContext) -> Iterator[Guard]:
    """A rule such as "Tests go in `tests/`" forbids a new test file anywhere else."""
    if "`" in context.statement and (
        found := compile_phrase_regex("{test_folder}").search(context.statement)
    ):
        paths = (*load_toml("code")["test_files"], f"!**/{found['folder']}/**", "!**/e2e/**")
        why = f"is a test outside `{found['folder']}/`"
        yield Guard(kind=("path",), paths=paths, on=("create",), partial=True, why=why)


def _split_off_import_module(ban: TermBan, parsed: ParsedRule) -> tuple[str, TermBan]:
    """Split `from testlib` off the end of "never import `check` from testlib"."""
    found = compile_phrase_regex("{from_module}").match(ban.after)
    if not found:
        return "", ban
    module = parsed.mentions.unmask(found[1]).strip("\"'")
    return module, replace(ban, after=ban.after[found.end() :])


def _read_ban_scope(ban: TermBan, terms: list[str], parsed: ParsedRule) -> GuardScope | None:
    """A condition may also follow the alternative, as in "use X in tests instead of Y"."""
    lead, after = ban.before + ban.directive, ban.after.removeprefix(")")
    are_commands = all(commands.is_shell_command(term, ban, parsed.context) for term in terms)
    if compile_phrase_regex("{check_in_parentheses}").search(lead) and are_commands:
        return None  # "No cycles (`make cycles`)" names the check
    if lead.endswith(": ") and compile_phrase_regex(r"; {mention}(?:;|\.?$)").match(after):
        return None  # the start of an example, or of a list that another ban covers
    advice = compile_phrase_regex("{advice}").search(lead)
    if ban.is_choice or advice:
        if compile_phrase_regex("{narrow_purpose}").search(lead + split_at_clause_end(after)[0]):
            return None
        # Any other purpose applies to both sides of the choice, so it does not narrow the rule.
        after = compile_phrase_regex("{purpose}").sub(r"\1", after)
    is_long = ban.is_choice and len(lead.rpartition(": ")[2]) > _MAX_CHOICE_CHARS
    if ban.opens_sentence or is_long or not is_end_of_noun_phrase(after):
        return None
    inner = compile_phrase_regex("{inner_condition}").search(advice[0] if advice else ban.directive)
    is_narrowed = inner and not ban.directive_matches("^{ask_first}")
    before = f"{inner[0].strip(' ,(')}: {ban.before}" if inner and is_narrowed else ban.before
    is_action = ban.directive_matches(r"\b{edit} ") or are_commands
    return read_directive_scope(before, after, parsed.mentions, parsed.context, is_action=is_action)


def _build_scoped_guards(
    term: str, module: str, ban: TermBan, scope: GuardScope, parsed: ParsedRule
) -> Iterator[Guard]:
    context = parsed.context
    in_message = scope.kinds == ("commit",) and not ban.directive_matches(r"\b{commit} ")
    if _VARIABLE_ASSIGNMENT.fullmatch(term) and not in_message:
        yield from scope.narrow(commands.build_env_variable_guard(term))
    is_package = ban.directive_matches(r"\b{install} ") or compile_phrase_regex(
        " {package_noun}"
    ).match(ban.after)
    if is_package and _PACKAGE_NAME.fullmatch(term):
        yield from scope.narrow(commands.build_install_guard(term))
    if (trailer := _TRAILER.fullmatch(term)) and not find_prose_detector(term):
        key = trailer[1]
        yield Guard(kind=("commit",), pattern=f"^{key}:", why=f"has the forbidden trailer {key}")
    elif guard := _build_inline_code_guard(term, module, ban, parsed):
        if (guard.on == ("create",) and ban.is_choice) or guard.kind == ("commit",):
            yield guard  # the guard already has its own scope
        elif guard.kind != ("code",):
            yield from scope.narrow(guard)
        elif in_message and guard.calls[:1] != (term.removesuffix("()"),):
            yield Guard(kind=("commit",), terms=(term,))
        else:
            scope = replace(scope, kinds=()) if scope.kinds == ("commit",) else scope
            guard = source_code.exempt_recommended_submodules(guard, parsed.recommended)
            in_tests = _is_test_code(term, guard)
            yield from source_code.narrow_code_guard_scope(
                guard, scope, context, ban.directive, in_tests
            )


def _build_inline_code_guard(
    term: str, module: str, ban: TermBan, parsed: ParsedRule
) -> Guard | None:
    if module:
        name = term.removesuffix("()")
        return source_code.build_import_guard(module, name) if term[0].isalpha() else None
    if detector := find_prose_detector(term):
        is_other_action = detector.guard.kind == ("path",) and not ban.directive_matches("{commit}")
        return None if is_other_action or ban.directive_matches(r"\b{edit} ") else detector.guard
    actions = tuple(
        name for name, verb in _VERBS_BY_EVENT.items() if ban.directive_matches(rf"\b{verb}\b")
    )
    if "://" in term:
        return (
            source_code.build_banned_url_guard(term, parsed.recommended) if ban.is_choice else None
        )
    folder = "/" if actions and compile_phrase_regex("{is_a_folder}").match(ban.after) else ""
    root = "/" if ban.directive_matches("{root} $") else ""
    path = root + term.rstrip(folder) + folder
    globs = term_to_globs(path, parsed.context, is_file=bool(actions))
    if globs and "edit" in actions and ban.directive_matches("{existing_files}"):
        return None
    if globs and actions and not ban.is_choice and not term.startswith("@"):
        is_ending = ban.are_examples and term.startswith(".") and "commit" not in actions
        return None if is_ending else Guard(kind=("path",), paths=globs, on=actions)
    if globs and ban.is_choice and (rival := _find_rejected_file_globs(term, parsed)):
        why = f"is named `{term}`, which the rule rejects"
        return Guard(kind=("path",), paths=rival, on=("create",), why=why)
    is_file = term in load_code_word_list("file_names") or compile_phrase_regex(
        "{is_a_file}"
    ).match(ban.after)
    if globs and is_file:
        is_unwanted = ban.directive_matches("{unwanted_file}") and "/" not in term
        return Guard(kind=("path",), paths=globs, on=("create",)) if is_unwanted else None
    if "edit" in actions or compile_phrase_regex("{illustration}").search(
        ban.before + ban.directive
    ):
        return None
    if commands.is_shell_command(term, ban, parsed.context):
        return commands.build_command_guard(term, ban, parsed)
    return source_code.build_code_guard(term, ban, parsed.recommended)


def _is_test_code(term: str, guard: Guard) -> bool:
    """Return whether a banned span is code that only tests use. An imported package never is."""
    if detector := find_prose_detector(term):
        return bool(detector.table.get("also_in_tests"))
    is_import = guard.imports and not (guard.calls or guard.pattern)
    return not is_import and compile_phrase_regex("{test_word}").search(term) is not None


def _find_rejected_file_globs(term: str, parsed: ParsedRule) -> tuple[str, ...]:
    """Read "Use `app.jsonc`, not `.toml`" as a ban of `app.toml`. Only the suffix may differ."""
    for alternative in parsed.recommended:
        stem, wanted = term.partition(".")[0], alternative.partition(".")[0]
        is_rival = "/" not in term + alternative and stem in ("", wanted)
        if is_rival and term_to_globs(alternative, parsed.context):
            return term_to_globs(term if stem else wanted + term, parsed.context)
    return ()
