"""Guards for the calls, names and operators that a rule forbids."""

import re
from collections.abc import Iterator

from kei_pipeline.rulebook.guards.derive.bans import Ban, Wording
from kei_pipeline.rulebook.guards.derive.phrasing import ENDS_THE_BAN
from kei_pipeline.rulebook.guards.derive.prose_terms import is_prose
from kei_pipeline.rulebook.guards.derive.setting import Setting
from kei_pipeline.rulebook.guards.guard import Guard

_EVERYWHERE = re.compile(
    r"(?: (?:statements?|calls?|keyword|operator|functions?|methods?|types?|macros?|comments?))?"
    r"(?: (?:in|into|to) (?:(?:the|any|our|your|new|production|committed|source|application) )*"
    r"(?:code|codebase|production|repository|repo|files|commits?))?" + ENDS_THE_BAN
)
_PURPOSE = re.compile(r"(?: statements?| calls?)? (?:for|to) ")
_CONDITION = re.compile(r"\b(?:unless|except|without|when|if|only|inside|within|outside)\b")
_CALL = re.compile(r"(\.?[A-Za-z_$][\w$]*(?:(?:\.|::|->)[\w$]+)*!?)\((?:\.\.\.|…)?\);?")
_ONE_THING = re.compile(r"[\w$]*(?:(?:\.|::)[\w$]+)+|\w+=\w+")
"""A dotted name, or an argument with its value."""
_FILE = re.compile(
    r"[\w.*/~-]*/[\w.*/-]*|\*?\.[a-z.]+|[\w.*-]+\.(?:md|json|ya?ml|toml|txt|lock|xml)"
)
_PLACEHOLDER = re.compile(r"\.\.\.|…|^\*\w|\w\*|\\|<T>")
_QUOTES_OR_COMMENTS = re.compile(r"[\"'#]|//|/\*|^@ts-|\b(?:TODO|FIXME|XXX|noqa|eslint)|type: ")
_BUILT_IN = frozenset({"breakpoint", "compile", "eval", "exec", "exit", "input", "open", "print"})
"""Functions whose names are also those of harmless methods."""
_SCRIPT_WORDS = frozenset({"any", "var", "let", "with", "delete", "enum", "==", "!="})
"""What is bad style in JavaScript and TypeScript, and ordinary in other languages."""
_STRUCTURAL = frozenset(
    {"if", "in", "for", "this", "self", "new", "null", "return", "function", "class"}
)


def code_guards(wording: Wording, setting: Setting) -> Iterator[Guard]:
    for ban in wording.bans:
        marks = [m for m in ban.terms if m.style == "code" and not is_prose(m, ban, setting)]
        terms = [mark.text for mark in marks if _is_testable(mark.text, ban, wording, setting)]
        partial = len(terms) < len(ban.terms) or not wording.settled_by(ban)
        for term in terms:
            yield _guard(term, wording, setting, partial or not _EVERYWHERE.match(ban.tail))


def _is_testable(term: str, ban: Ban, wording: Wording, setting: Setting) -> bool:
    """Whether each occurrence of it breaks the rule."""
    is_call = _CALL.fullmatch(term) is not None
    if term in wording.recommended or term in _STRUCTURAL or len(term) < 2 or len(term) > 60:
        return False
    if not is_call and (_FILE.fullmatch(term) or _PLACEHOLDER.search(term)):
        return False
    narrowed = re.split(r"[;—–]| - |, (?:use|prefer)\b", ban.tail)[0]
    elsewhere = re.match(r"(?:.*: )?(?:in|for|when|inside|on) ", ban.head) and not setting.languages
    if _CONDITION.search(narrowed) or elsewhere:
        return False
    is_specific = is_call or term in _BUILT_IN or _ONE_THING.fullmatch(term) is not None
    if not _is_meant(term, ban, setting, is_specific=is_specific):
        return False
    place = re.match(r"(?: calls?)? in (?:the )?(\w+?)s?\b(?: files| code)?(?:[.;]|$)", ban.tail)
    is_scoped = place and any(place[1] in path.lower() for path in setting.paths)
    for_a_purpose = is_specific and _PURPOSE.match(ban.tail)
    return bool(_EVERYWHERE.match(ban.tail) or is_scoped or for_a_purpose)


def _is_meant(term: str, ban: Ban, setting: Setting, *, is_specific: bool) -> bool:
    """The less a term looks like code of one meaning, the more plainly it must be forbidden."""
    if ban.are_examples or ban.head.endswith("avoid: "):
        return term.endswith("()")
    if is_specific or term in ("any", "var", "==", "!="):
        return True
    if ban.head.endswith("no ") and not setting.about_code:  # as often a finding as a rule
        return False
    if term.isalpha() and term.islower():
        return not ban.is_choice and not ban.head.endswith("avoid ")
    return not ban.is_choice or setting.about_code


def _guard(term: str, wording: Wording, setting: Setting, partial: bool) -> Guard:
    call = _CALL.fullmatch(term)
    name = call[1] if call else term
    pattern = _literal(name) + (r"[ \t]*\((?:[^()\n]*\))?" if call else "")
    excuses = [_literal(a.removesuffix("()")) for a in wording.recommended if _holds(a, name)]
    if call:
        excuses.append(rf"\b(?:def|function|fn|func|fun) {re.escape(name)}\b")
    if name in _BUILT_IN:
        excuses.append(rf"\.{name}\b")
    scripts = ("javascript", "typescript") if term in _SCRIPT_WORDS and not setting.paths else ()
    is_sql = re.match(r"(?:SELECT|DROP|DELETE|TRUNCATE)\b", term) is not None
    return Guard(
        kind=("commit",) if setting.word_kinds == ("commit",) and not call else ("code",),
        language=setting.languages or scripts,
        pattern=pattern,
        unless="|".join(excuses),
        match_case=not is_sql,
        code_only=not is_sql and not _QUOTES_OR_COMMENTS.search(term),
        partial=partial,
        why=f"{'calls' if call else 'uses'} `{term}`",
    )


def _holds(advised: str, name: str) -> bool:
    """`Number.isNaN` holds `isNaN`, and `===` holds `==`."""
    return re.search(_literal(name), advised) is not None


def _literal(code: str) -> str:
    """A pattern for this code, however it is spaced, and not as part of a longer name."""
    left, right = (r"\b" if re.match(r"\w", c, re.ASCII) else "" for c in (code[0], code[-1]))
    spaced = re.sub(r"(?<=\w) +(?=\w)", "\0", code)
    body = r"[ \t]*".join(map(re.escape, spaced.split())).replace("\0", r"[ \t]+")
    if not re.search(r"\w", code):  # an operator is not the start or the end of a longer one
        return rf"(?:^|[^=!<>+&|*-]){body}(?:$|[^=+&|*>-])"
    return f"{left}{body}{right}"
