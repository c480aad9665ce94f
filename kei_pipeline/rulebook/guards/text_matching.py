"""Find where a text violates a guard.

Patterns run on RE2, which scans each form of the text once, in linear time.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_FINDINGS
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.rulebook.guards.checked_text import (
    CheckedText,
    MatchableTextView,
    NfcNormalizedText,
    Span,
)
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.languages import AST_GREP_LANGUAGES

_WORD = lazy_pattern(r"[\w§]\S*")
_WORD_CONTINUATION = lazy_pattern(r"_*[^\W_]|['’]t\b")
_UNWRAPPABLE = lazy_pattern(r" ?https?://\S+| \(#\d+\)$")
_ESCAPE_SEQUENCE = lazy_pattern(r"\\.", re.DOTALL)


class GuardHit(NamedTuple):
    """A span of text that violates a guard, and the message to show for it."""

    start: int
    end: int
    why: str
    whole_file: bool = False
    """The hit is about the file's length, so any change to the file reports it."""


def find_guard_violations(guard: Guard, text: CheckedText) -> list[GuardHit]:
    """Return the violations in order. Each test of the guard gives at most `MAX_FINDINGS`."""
    if guard.when and not _search_checked_text(guard.when, guard, text):
        return []
    limits = (_long_sentence_hits, _long_line_hits, _long_file_hits)
    tests = [
        _find_banned_terms,
        _find_regex_violations,
        _find_ast_pattern_violations,
        _find_banned_imports,
        _find_banned_call_violations,
        _find_missing_required_text,
        _find_must_match_violations,
    ]
    if guard.has_limits and _length_limits_apply(guard, text):
        tests[2:2] = limits
    found: dict[Span, GuardHit] = {}
    for test in tests:
        for hit in islice(test(guard, text), MAX_FINDINGS):
            if not _is_exempt_trailer(guard, text, hit, is_limit=test in limits):
                found.setdefault(hit[:2], hit._replace(why=guard.why or hit.why))
    return sorted(found.values())


def may_violate_guard(guard: Guard, text: CheckedText) -> bool:
    """Return False if a fast test shows that the guard would find nothing, as is usual."""
    if guard.pattern or guard.ast or guard.required or guard.must_match or guard.has_limits:
        return True
    has_term = any(_longest_word(term) in text.casefolded_text for term in guard.terms)
    return has_term or bool(_filter_present_names(text, (*guard.imports, *guard.calls)))


def quote_excerpt(text: str) -> str:
    """Quote a text for a message, shortened to 120 characters."""
    return repr(text if len(text) <= 120 else f"{text[:119]}…")


@lru_cache(maxsize=2048)
def compile_guard_regex(source: str, match_case: bool, by_sentence: bool = False) -> Any:
    """Compile an RE2 pattern. With `by_sentence`, no match can cross a line break."""
    import re2

    options = re2.Options()
    options.case_sensitive = match_case
    options.never_nl = by_sentence
    options.never_capture = True
    options.log_errors = False
    if by_sentence:
        source = _ESCAPE_SEQUENCE.sub(lambda e: {r"\A": "^", r"\z": "$"}.get(e[0], e[0]), source)
    try:
        return re2.compile(f"(?m){source}", options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "")
        hint = "; RE2 has no look-around or back-reference, but `unless` can exclude"
        unsupported = re.search(r"\(\?<?[=!]|\\[1-9]", source)
        raise KeiError(f"not valid RE2: {cause}{hint if unsupported else ''}") from None


def _filter_present_names(text: CheckedText, names: Sequence[str]) -> list[str]:
    """Return the names whose parts all occur in the text. Only these require parsing it."""
    return [
        name
        for name in names
        if all(word in text.casefolded_text for word in _split_name_words(name))
    ]


@lru_cache(maxsize=8192)
def _split_name_words(name: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"\[.*?\]", "*", name).casefold())


def _length_limits_apply(guard: Guard, text: CheckedText) -> bool:
    """Length limits skip generated files, and apply to data only if the guard selects it."""
    if text.kind not in ("code", "prose") or text.role in ("source", "prose"):
        return True
    return text.role in ("config", "data") and bool(guard.language or guard.paths)


def _is_exempt_trailer(guard: Guard, text: CheckedText, hit: GuardHit, *, is_limit: bool) -> bool:
    """A trailer cannot be wrapped, and its value is not prose. A guard can still ban one."""
    if guard.part == "footer" or not (key := text.trailer_at(hit.start)):
        return False
    return is_limit or (hit.start >= key[1] and guard.kind != ("commit",))


def _find_banned_terms(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    if present := tuple(
        term for term in guard.terms if _longest_word(term) in text.casefolded_text
    ):
        form = text.form(guard)
        spans = _find_phrases(present, guard, form, text.kind)
        for start, end in _drop_exempted_matches(guard, form, spans):
            term = " ".join(form.text[start:end].split())
            yield GuardHit(*form.source(start, end), f"uses “{term}”")


@lru_cache(maxsize=8192)
def _longest_word(term: str) -> str:
    return max(re.findall(r"\w+", NfcNormalizedText(term).text.casefold()), key=len, default="")


def _find_phrases(
    phrases: tuple[str, ...], guard: Guard, form: MatchableTextView, kind: str
) -> Iterator[Span]:
    """Yield the whole-word matches of the phrases. In prose, emphasis may separate the words."""
    in_prose, composed = kind == "prose", form.composed
    phrases = tuple(NfcNormalizedText(phrase).text for phrase in phrases)
    source = "|".join(_phrase_pattern(p, in_prose) for p in sorted(phrases, key=len, reverse=True))
    text = composed.text
    for found in compile_guard_regex(source, guard.match_case, form.by_sentence).finditer(text):
        start, end = found.span()
        if in_prose and found[0] not in phrases:  # the underscores of _emphasis_
            start, end = end - len(found[0].lstrip("_")), start + len(found[0].rstrip("_"))
        before = text[max(0, start - 3) : start].rstrip("_")[-1:]
        joined_left = _script_uses_word_spaces(
            text[start : start + 1]
        ) and _script_uses_word_spaces(before)
        joined_right = _script_uses_word_spaces(text[end - 1]) and _WORD_CONTINUATION.match(
            text, end
        )
        if not joined_left and not (joined_right and _script_uses_word_spaces(joined_right[0][-1])):
            yield composed.source(start), composed.source(end)


def _script_uses_word_spaces(character: str) -> bool:
    """Return whether this is a letter or digit of a script that separates words with spaces."""
    return character.isalnum() and character < "\u2e80"


def _phrase_pattern(phrase: str, in_prose: bool) -> str:
    import re2

    phrase = phrase.strip()
    words = [re.sub("['‘’]", "'", re.sub("[“”]", '"', word)) for word in phrase.split()]
    gap, edge = (r"[*_]*\s+[*_]*", r"(?:\b_*|_*\b)") if in_prose else (r"\s+", r"\b")
    body = gap.join(map(re2.escape, words)).replace(r"\'", "['‘’]").replace(r"\"", '["“”]')
    left, right = (edge if re.match(r"\w", c, re.ASCII) else "" for c in (phrase[0], phrase[-1]))
    return f"{left}{body}{right}"


def _find_regex_violations(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    if not guard.pattern:
        return
    form = text.form(guard)
    matches = compile_guard_regex(guard.pattern, guard.match_case, form.by_sentence).finditer(
        form.text
    )
    for start, end in _drop_exempted_matches(guard, form, (found.span() for found in matches)):
        if start == end:  # an empty match: quote its line
            start, end = form.lines.expand_to_lines(start, end)
        if start < end or not form.view:
            span = _trim_line_breaks(form.text, start, end)
            yield GuardHit(*form.source(*span), "matches the rule's pattern")


def _trim_line_breaks(text: str, start: int, end: int) -> Span:
    """Remove line breaks from both ends, which would put a finding on the previous line."""
    inner = text[start:end].lstrip("\n")
    return (end - len(inner), end - len(inner) + len(inner.rstrip("\n"))) if inner else (start, end)


def _drop_exempted_matches(
    guard: Guard, form: MatchableTextView, spans: Iterator[Span]
) -> Iterator[Span]:
    """Drop the spans whose sentence or lines match the guard's `unless`."""
    if not guard.unless:
        yield from spans
        return
    unless = compile_guard_regex(guard.unless, guard.match_case)
    is_exempt: dict[Span, bool] = {}
    for span in spans:
        start, end = lines = form.lines.expand_to_lines(*span)
        if lines not in is_exempt:
            is_exempt[lines] = unless.search(form.text[start:end]) is not None
        if not is_exempt[lines]:
            yield span


def _find_long_lines(size: int, text: str) -> Iterator[Span]:
    return (line.span() for line in re.finditer(r"[^\r\n]+", text) if len(line[0]) > size)


def _long_sentence_hits(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    if not guard.max_words:
        return
    form = text.form(guard, sentences=True)
    for start, end in _drop_exempted_matches(
        guard, form, _find_long_lines(guard.max_words * 2, form.text)
    ):
        if (count := len(_WORD.findall(form.text, start, end))) > guard.max_words:
            why = f"has {count} words; the limit is {guard.max_words}"
            yield GuardHit(*form.source(start, end), why)


def _long_line_hits(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    if not guard.max_chars:
        return
    first, last = text.part_span(guard.part)
    form = MatchableTextView(text.text[first:last], first)
    skips_code = text.kind == "prose" and not guard.in_code
    for start, end in _drop_exempted_matches(
        guard, form, _find_long_lines(guard.max_chars, form.text)
    ):
        if text.kind == "commit" and _fits_without_links(form.text[start:end], guard.max_chars):
            continue
        if not skips_code or _WORD.search(text.prose.masked[start:end].replace("§", "")):
            why = f"has {end - start} characters; the limit is {guard.max_chars}"
            yield GuardHit(*form.source(start, end), why)


def _fits_without_links(line: str, limit: int) -> bool:
    """Ignore links, which cannot be wrapped, and the pull request number that a merge adds."""
    return len(_UNWRAPPABLE.sub("", line)) <= limit


def _long_file_hits(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    """Report a file that is too long at the first line past the limit."""
    count = text.text.removesuffix("\n").count("\n") + 1
    if guard.max_lines and count > guard.max_lines:
        start, end = text.lines.span(guard.max_lines + 1)
        yield GuardHit(start, end, f"has {count:,} lines; the limit is {guard.max_lines:,}", True)


def _find_banned_imports(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    if not any(not name.startswith("!") for name in _filter_present_names(text, guard.imports)):
        return
    from kei_pipeline.rulebook.guards.symbols import is_banned_import, split_qualified_name

    found = {}
    for imported in text.imports:
        if not is_banned_import(imported.parts, guard.imports):
            continue
        if is_banned_import(split_qualified_name(imported.module), guard.imports):
            found[imported.module_span] = f"imports {imported.module}"
        else:
            found[imported.name_span] = f"imports {imported.name} from {imported.module}"
    for span in _drop_exempted_matches(guard, MatchableTextView(text.text), iter(found)):
        yield GuardHit(*span, found[span])


def _find_banned_call_violations(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    if not (names := _filter_present_names(text, guard.calls)):
        return
    from kei_pipeline.rulebook.guards.symbols import find_banned_function_calls

    spans = ((call.start, call.end) for call in find_banned_function_calls(text, names))
    for start, end in _drop_exempted_matches(guard, MatchableTextView(text.text), spans):
        yield GuardHit(start, end, f"calls {text.text[start:end]}")


def _find_ast_pattern_violations(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    if not guard.ast:
        return
    language = text.language or guard.language[0]
    if unknown := sorted({language, *guard.language} - AST_GREP_LANGUAGES):
        raise KeiError(f"ast-grep cannot parse '{unknown[0]}'; use a pattern")
    tree = text.tree(language)
    config = guard.ast if "rule" in guard.ast else {"rule": guard.ast}
    try:
        nodes = tree.find_all(config)
    except Exception as error:  # ast-grep raises a plain `Exception` for a malformed rule
        cause = " ".join(str(error).partition("Stack backtrace")[0].split())
        raise KeiError(f"not a valid ast-grep rule: {cause}") from None
    spans = ((extent.start.index, extent.end.index) for extent in (node.range() for node in nodes))
    for start, end in _drop_exempted_matches(guard, MatchableTextView(text.text), spans):
        yield GuardHit(start, end, "uses syntax that the rule forbids")


def _find_missing_required_text(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    if not guard.required or (guard.unless and _search_checked_text(guard.unless, guard, text)):
        return
    whole = MatchableTextView(text.form(guard).text)  # required text may span several sentences
    missing = [p for p in guard.required if not any(_find_phrases((p,), guard, whole, text.kind))]
    if missing:
        quoted = ", ".join(f"“{phrase}”" for phrase in missing)
        yield GuardHit(*_locate_missing_text(guard, text), f"is missing the required text {quoted}")


def _find_must_match_violations(guard: Guard, text: CheckedText) -> Iterator[GuardHit]:
    accepted = filter(None, (guard.must_match, guard.unless))
    if guard.must_match and not any(
        _search_checked_text(source, guard, text) for source in accepted
    ):
        yield GuardHit(*_locate_missing_text(guard, text), "is missing text that the rule requires")


def _locate_missing_text(guard: Guard, text: CheckedText) -> Span:
    """Missing text has no location, so return the match of `when`, or else the first line."""
    trigger = _search_checked_text(guard.when, guard, text) if guard.when else None
    if trigger and trigger[0] < trigger[1]:
        return trigger
    opening = re.search(r"\S(?:.*\S)?", text.text)
    return opening.span() if opening else (0, 0)


def _search_checked_text(source: str, guard: Guard, text: CheckedText) -> Span | None:
    form = text.form(guard)
    found = compile_guard_regex(source, guard.match_case).search(form.text)
    return form.source(*_trim_line_breaks(form.text, *found.span())) if found else None
