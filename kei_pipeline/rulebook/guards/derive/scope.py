"""Work out where a rule applies, from its own sentence and from the text around it.

A place is a set of files or kinds of text, such as "tests" or "`src/`". Every phrase that narrows a
rule must name a place that kei knows. Otherwise the rule gets no guard.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from kei_pipeline.lexicon import load_toml
from kei_pipeline.rulebook.guards.derive.bans import MentionMasker
from kei_pipeline.rulebook.guards.derive.rule_context import RuleContext, find_programming_languages
from kei_pipeline.rulebook.guards.derive.vocabulary import compile_phrase_regex, load_code_word_list
from kei_pipeline.rulebook.guards.examples import flags_example
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.text.sentences import split_sentences

_PATH = re.compile(r"(?!\.\.|/[^\w.]|/$|~)[\w.*@{},/-]+")


@dataclass(frozen=True, slots=True)
class GuardScope:
    """Where a guard applies. An empty field does not narrow it."""

    kinds: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    unless: str = ""
    ask: bool = False

    def narrow(self, guard: Guard) -> Iterator[Guard]:
        """Yield the guard limited to this scope, or nothing if the two do not overlap."""
        if guard.checks_actions:
            if not self.paths:
                yield guard._replace(ask=guard.ask or self.ask)
            return
        kinds = _intersect_scope_values(guard.kind, self.kinds)
        languages = (
            _intersect_scope_values(guard.language, self.languages) if "code" in kinds else ()
        )
        if kinds and (languages or not (guard.language and self.languages)):
            paths = () if kinds == ("commit",) else _combine_globs(guard.paths, self.paths)
            narrowed = guard._replace(kind=kinds, language=languages, paths=paths)
            yield add_guard_exceptions(narrowed, self.unless)


class _UnknownScopeError(Exception):
    """A rule depends on a condition that no guard can test."""


def read_directive_scope(
    before: str,
    after: str,
    mentions: MentionMasker,
    context: RuleContext,
    *,
    lenient: bool = False,
    is_action: bool = False,
) -> GuardScope | None:
    """Return the scope of a directive, or None if it is uncertain.

    `before` and `after` are the rest of the directive's sentence, masked. `lenient` ignores unknown
    conditions, because a style guide qualifies nearly every rule. With `is_action`, a condition
    such as "unless necessary" makes the guard ask the user, who can judge it.
    """
    ask = (
        compile_phrase_regex("{unless_asked}|{ask_first}|{only_if_asked}").search(context.statement)
        is not None
    )
    if is_action:
        after, count = compile_phrase_regex("{user_discretion}").subn("", after)
        ask, after = ask or count > 0, compile_phrase_regex("{action_context}").sub("", after)
    before, after = (
        compile_phrase_regex(" ?{unless_asked}| ?{hedge}").sub("", text) for text in (before, after)
    )
    clause, rest = split_at_clause_end(after)
    if compile_phrase_regex("{these_files}").search(before + clause):
        return None
    rest = compile_phrase_regex("{exception_for_alternative}").sub("", rest) + _other_sentences(
        context
    )
    if not lenient and compile_phrase_regex("{exception}").search(rest):
        return None
    scope = GuardScope(ask=ask)
    for condition in (
        *_leading_scope_conditions(before, context),
        *_trailing_scope_conditions(clause),
    ):
        try:
            place = _parse_scope_condition(condition, mentions, context)
        except _UnknownScopeError:
            if lenient:
                continue
            return None
        if place is None:
            return None
        kinds, languages = place.kinds or scope.kinds, place.languages or scope.languages
        paths = _combine_globs(scope.paths, place.paths)
        scope = GuardScope(kinds, languages, paths, place.unless or scope.unless, ask)
    return scope


def parse_scope_phrase(markdown: str, context: RuleContext) -> GuardScope | None:
    """Return the place in a phrase such as "`src/` and tests" or "except in tests", if known."""
    mentions = MentionMasker()
    masked = compile_phrase_regex("{mention} {folder_noun}").sub(
        lambda name: mentions.add(mentions.unmask(name[0][0]).rstrip("/") + "/", "code"),
        mentions.mask(markdown).lower(),
    )
    with suppress(_UnknownScopeError):
        return _parse_scope_condition(split_at_clause_end(masked)[0], mentions, context)
    return None


def confine_guard_to_scope(guard: Guard, place: GuardScope) -> Guard | None:
    """Like `GuardScope.narrow`, for a place named outside the rule. Keeps the guard's paths."""
    folders = [glob.removesuffix("**") for glob in place.paths if re.match(r"[^!].*/\*\*$", glob)]
    own = [glob for glob in guard.paths if glob[0] != "!"]
    if folders and own:  # look for a type of file inside the folders, and keep other paths
        globs = (
            folder + pattern if re.match(r"\*\*/[*{]", pattern) else pattern
            for folder in folders
            for pattern in own
        )
        place = replace(place, paths=tuple(dict.fromkeys(globs)))
    if guard.kind == ("path",):
        kept = tuple(glob for glob in place.paths if folders or glob[0] == "!")
        return guard._replace(paths=_combine_globs(guard.paths, kept))
    if guard.checks_actions and all(glob[0] == "!" for glob in place.paths):
        return guard
    return next(place.narrow(guard), None)


def add_guard_exceptions(guard: Guard, *patterns: str) -> Guard:
    """Return the guard with more alternatives in its `unless` pattern."""
    return guard._replace(unless="|".join(dict.fromkeys(filter(None, (guard.unless, *patterns)))))


def split_at_clause_end(after: str) -> tuple[str, str]:
    """Split the rest of a sentence where the directive's clause ends.

    Text in parentheses moves to the second part, and words that do not narrow the rule are removed.
    """
    after = compile_phrase_regex(r" \(({condition} [^()]*)\)").sub(r" \1", after)
    asides = " ".join(re.findall(r" \([^()]*\)", after))
    after = re.sub(r" \([^()]*\)", "", after)
    clause, *rest = compile_phrase_regex(r"{clause_end}|\)(?=[,.; ]|$)").split(after, 1)
    return compile_phrase_regex(r",? {neutral_qualifier}(?!\w)").sub("", clause), " ".join(
        [*rest, asides]
    )


def is_end_of_noun_phrase(after: str) -> bool:
    """Return False if the object continues, as in "never use `lock` ordering tricks"."""
    clause = split_at_clause_end(compile_phrase_regex(" ?{unless_asked}").sub("", after))[0]
    return compile_phrase_regex("{end_of_object}").match(clause) is not None


def is_recommended(before: str, after: str) -> bool:
    """Return whether the term between these texts is recommended, and is the only choice."""
    if compile_phrase_regex("{earlier_negation}").search(before) or compile_phrase_regex(
        "{not_recommended}"
    ).match(after):
        return False
    return not compile_phrase_regex("{narrow_purpose}").search(split_at_clause_end(after)[0])


def term_to_globs(term: str, context: RuleContext, *, is_file: bool = False) -> tuple[str, ...]:
    """Return globs for a code span that looks like a path. `is_file` accepts plain file names."""
    path = re.sub(r"<[\w-]+>|\{[\w-]+\}", "*", re.sub(r"/\.\.\.$", "/", term.removeprefix("./")))
    name = path.rstrip("/*").rpartition("/")[2]
    suffix = name.rpartition(".")[2].strip("{}") if "." in name else ""
    has_suffix = suffix in load_code_word_list("file_suffixes") or name.startswith("*.")
    has_suffix = has_suffix or (is_file and name in load_code_word_list("plain_file_names"))
    is_dotted = name.startswith(".") and name.islower()
    is_path = _PATH.fullmatch(path) and (has_suffix or is_dotted or "/" in path)
    if not is_path or compile_phrase_regex("{not_a_file}").fullmatch(path):
        return ()
    if is_dotted and has_suffix and "/" not in path and name != ".env":
        path = f"*{path}"  # `.test.ts` is a suffix, not a whole name
    is_rooted, path = path[0] == "/", path.removeprefix("/")
    stem = re.sub(r"/\**$", "", path)
    is_anywhere = "/" in stem or is_dotted or stem in load_code_word_list("output_folders")
    is_top_folder = is_rooted or (stem != path and not is_anywhere)
    folders = {"", *(glob.removesuffix("**") for glob in context.paths if glob.endswith("/**"))}
    prefixes = sorted(folders) if is_top_folder else ["" if stem.startswith("**/") else "**/"]
    endings = ["/**"] if stem != path else [""] if has_suffix else ["", "/**"]
    return tuple(prefix + stem + ending for prefix in prefixes for ending in endings)


def load_predefined_scope(name: str) -> GuardScope:
    """Return one of the `[places]` of phrasing.toml."""
    entry = load_toml("phrasing")["places"][name]
    paths = tuple(entry.get("paths", ()))
    if "without" in entry:
        paths += negate_globs(load_predefined_scope(entry["without"]).paths)
    return GuardScope(tuple(entry.get("kinds", ())), (), paths, entry.get("unless", ""))


def negate_globs(globs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"!{glob}" for glob in globs)


def apply_surrounding_scope(guard: Guard, context: RuleContext) -> Guard | None:
    """Apply the places and exceptions stated around the rule. Return None if they are uncertain."""
    if context.is_inactive:
        return None
    for place in (*_find_scopes_around_rule(guard, context), *_find_explicit_rule_scopes(context)):
        if not place or not (confined := confine_guard_to_scope(guard, place)):
            return None
        guard = confined
    permits = (
        compile_phrase_regex("{permitted}").search(sentence) for sentence in context.section_scope
    )
    for found in filter(None, permits) if guard.kind in (("code",), ("command",)) else ():
        for span in re.findall("`([^`]+)`", found[0]):
            code = span.removesuffix("()")
            examples = (span, f"{code}()", f"x.{code}()")
            if not any(flags_example(guard, example) for example in examples):
                continue
            if place := parse_scope_phrase(
                f"except {found.string[found.end() :].strip()}", context
            ):
                guard = confine_guard_to_scope(guard, place) or guard
            elif f"`{span}`" in split_sentences(context.statement)[0]:
                return None
            else:
                guard = add_guard_exceptions(guard, re.escape(code) + r"(?:\W|$)")
    return guard


def _other_sentences(context: RuleContext) -> str:
    later = " ".join(split_sentences(context.statement)[1:])
    return compile_phrase_regex("{unless_asked}|{unless_justified}|{hedge}|{only_if_asked}").sub(
        "", f" {later}"
    )


def _leading_scope_conditions(before: str, context: RuleContext) -> Iterator[str]:
    """Read `When testing:`, `In tests, …`, conditional headings and the subject of `must not`."""
    *labels, opening = before.split(": ")
    yield from filter(
        compile_phrase_regex("{conditional_heading}").match, map(str.lower, context.headings)
    )
    for label in labels:
        if found := compile_phrase_regex("{label_condition}").search(label):
            yield found[0]
    if found := compile_phrase_regex("{mention} {noun}(?= ?[—–]| - )").match(opening):
        yield found[0]
    clause = re.split(r";|[—–]| - ", opening)[-1].strip()
    found = compile_phrase_regex("{condition} [^,]*").match(clause)
    if found := found or compile_phrase_regex("{if_clause}").match(opening):
        yield found[0]
    clause = compile_phrase_regex(r"^[\w ]+ \(({mention})\) ?$").sub(
        r"\1", clause
    )  # a place in parentheses
    last = compile_phrase_regex("[,(]|{conjunction}").split(clause)[-1]
    subject = compile_phrase_regex("^{clause_opener}|{clause_opener}$").sub("", last)
    if subject and not compile_phrase_regex("{condition} |{choose} ").match(clause):
        yield subject


def _trailing_scope_conditions(clause: str) -> Iterator[str]:
    if found := compile_phrase_regex(r"\b{restriction} .*").search(clause):
        yield from filter(None, compile_phrase_regex(r",? (?={excluding} )").split(found[0]))


def _parse_scope_condition(
    condition: str, mentions: MentionMasker, context: RuleContext
) -> GuardScope | None:
    """Return the union of the listed places, or None if kei checks none of them."""
    excluded = compile_phrase_regex("{excluding} ").match(condition)
    listed = (
        condition[excluded.end() :]
        if excluded
        else compile_phrase_regex("^{including} ").sub("", condition)
    )
    names = compile_phrase_regex("{place_separator}").split(
        compile_phrase_regex("{tested_subject}").sub("", listed)
    )
    places = [_resolve_scope_name(name.strip(" ,."), mentions, context) for name in names]
    known = [place for place in places if place]
    if excluded:
        if len(known) < len(places) or not all(p.paths and p.paths[0][0] != "!" for p in known):
            raise _UnknownScopeError
        globs = tuple(glob for place in known for glob in place.paths)
        return GuardScope(paths=negate_globs(globs))
    if not known:
        if any(
            compile_phrase_regex("{place_filler}{unchecked_place}").fullmatch(name)
            for name in names
        ):
            return None
        raise _UnknownScopeError

    def union(field: str) -> tuple[str, ...]:
        values = [getattr(place, field) for place in known]
        return tuple(dict.fromkeys(chain.from_iterable(values))) if all(values) else ()

    unless = known[0].unless if len(known) == 1 else ""
    paths = union("paths")
    if any(glob[0] == "!" for glob in paths):  # another listed place may cancel an exclusion
        paths = tuple(glob for glob in paths if glob[0] == "!" and glob[1:] not in paths)
    return GuardScope(union("kinds"), union("languages"), paths, unless)


def _resolve_scope_name(
    name: str, mentions: MentionMasker, context: RuleContext
) -> GuardScope | None:
    name = compile_phrase_regex("^{place_filler}{contents_of}?").sub("", name)
    if compile_phrase_regex("{mention}(?: {noun})?").fullmatch(name):
        globs = term_to_globs(mentions.find(name)[0].text, context)
        return GuardScope(paths=globs) if globs else None
    is_short = compile_phrase_regex("{language_place}").fullmatch(name)
    if is_short and (languages := find_programming_languages(name)):
        return GuardScope(("code",), languages)
    if compile_phrase_regex("{unchecked_place}").fullmatch(name):
        return None
    places = load_toml("phrasing")["places"].items()
    return next(
        (
            load_predefined_scope(k)
            for k, v in places
            if compile_phrase_regex(v["name"]).fullmatch(name)
        ),
        None,
    )


def _intersect_scope_values(own: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item for item in own if item in other) if own and other else own or other


def _combine_globs(own: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    """Globs cannot be intersected, so the inclusions of `other` win. Exclusions add up."""
    chosen = [[g for g in globs if g[0] != "!"] for globs in (other, own)]
    excluded = [glob for glob in dict.fromkeys((*own, *other)) if glob[0] == "!"]
    return (*(chosen[0] or chosen[1]), *excluded)


def _find_scopes_around_rule(guard: Guard, context: RuleContext) -> Iterator[GuardScope | None]:
    """Yield the places in the rule's table row or list item, and in its headings.

    None stands for a place that is uncertain.
    """
    is_text = not guard.checks_actions and guard.kind != ("commit",)
    if cell := compile_phrase_regex("{place_cell}").search(context.statement):
        yield parse_scope_phrase(cell["place"], context)
    elif opening := compile_phrase_regex("{place_opening}").match(
        context.rule.wording or context.statement
    ):
        place = parse_scope_phrase(opening["place"], context)
        if place and is_text and all(glob[0] == "!" for glob in guard.paths):
            # A file that opens a sentence is just as often where to find the alternative.
            yield place if opening["label"] and _is_folder_scope(place) else None
    for heading in () if context.headwords else (context.file.source.title, *context.headings):
        for name, entry in load_toml("phrasing")["places"].items():
            if is_text and compile_phrase_regex(entry.get("heading", "(?!)")).fullmatch(heading):
                yield load_predefined_scope(name)
        named = compile_phrase_regex("{place_heading}").search(heading)
        is_other = named and not _is_rule_file_folder(named["place"], context)
        if named and is_other and (place := parse_scope_phrase(named["place"], context)):
            if "(" in heading and not _is_folder_scope(place):  # it may name the alternative
                yield None if is_text else GuardScope()
            else:
                yield place


def _is_rule_file_folder(markdown: str, context: RuleContext) -> bool:
    """Return whether the text names the rule file's own folder, which is already its scope."""
    names = re.findall("`([^`]+)`", markdown) or [markdown]
    return any(f"/{name.strip('./*')}/" in f"/{context.file.source.path}/" for name in names)


def _is_folder_scope(place: GuardScope) -> bool:
    return any(glob.endswith("/**") for glob in place.paths)


def _find_explicit_rule_scopes(context: RuleContext) -> Iterator[GuardScope | None]:
    """Yield the places in sentences that say where the rule, or its whole section, applies."""
    is_lenient = context.about_writing and not context.in_agent_file
    own = [*split_sentences(context.statement), context.rule.rationale, *context.next_item]
    shared = [*context.file.preamble_scope, *context.section_scope]
    forms = {"{applies_to}": shared, "{rules_exempt}": shared, "{rule_exempt}": own}
    for form, sentences in forms.items():
        lead = "" if form == "{applies_to}" else "except "
        for found in filter(None, map(compile_phrase_regex(form).search, sentences)):
            place = parse_scope_phrase(lead + "".join(found.groups("")), context)
            is_near = place or found.string in (*own, *context.section_scope)
            is_binding = (lead or " only " in found[0]) and is_near and not is_lenient
            narrows = is_binding or (place and place.paths)
            if narrows and not _is_rule_file_folder(found[0], context):
                yield place
