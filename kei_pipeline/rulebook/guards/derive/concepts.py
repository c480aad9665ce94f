"""Switch on the built-in detectors whose concept a rule names."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kei_pipeline.rulebook.guards.derive.detectors import CODE, COMMIT, PROSE, Detector
from kei_pipeline.rulebook.guards.derive.setting import Setting
from kei_pipeline.rulebook.guards.guard import Guard

_PERMITS = re.compile(
    r"\b(?:is|are|it's) (?:also )?(?:ok|okay|fine|acceptable|allowed)\b|\byou (?:can|may)\b"
)
_NEGATED = re.compile(r"(?:\bnot|n't|\bnever|\bavoid|\bno)(?: \w+)? $")
_FORBIDDEN = re.compile(
    r"(?:.*: )?([\w -]{1,40}) (?:(?:should|must) (?:be avoided|n\w+ be used)"
    r"|(?:is|are) (?:not allowed|banned|forbidden|discouraged))\W*$"
)
_WANTED = re.compile(r"(?:.*: )?([\w -]{1,40}) (?:is|are) (?:encouraged|preferred|recommended)\b")
_OF_THE_SUBJECT = re.compile(r"\b(?:(?:avoid|skip|(?:not|n't|never) use) them|leave them out)\W*$")
_HEADINGS = r"(?:sub)?headings|headlines|titles"
_PART = (
    rf"(?:\w+ ){{0,2}}(?:{_HEADINGS}|labels|buttons|menus|tooltips|tables|lists|captions|names"
    r"|(?:alt|link) text)"
)
_IN_PARTS = re.compile(
    rf"\w*(?: marks| points)? (?:in|on|for) (?P<parts>{_PART}(?:(?:,? (?:and|or)|,) {_PART})*)"
    r"\W*(?:$|[;:(—])"
)
_ASKS_MORE = re.compile(r"[,;]|\b(?:and|unless|except|when|if)\b|\. ")


def concept_guards(setting: Setting) -> Iterator[tuple[str, Guard]]:
    if setting.about_commits:
        yield from _named(COMMIT, setting, Guard(kind=("commit",)))
        yield from _commit_types(setting)
    if setting.word_kinds == ("commit",):
        of_words = tuple(detector for detector in PROSE if detector.suits_commits)
        yield from _named(of_words, setting, Guard(kind=("commit",)))
    elif not setting.about_code:
        yield from _named(PROSE, setting, Guard(kind=("prose",)))
    if not setting.about_writing and not setting.about_commits:
        yield from _named(CODE, setting, Guard(kind=("code",), language=setting.languages))


def _named(
    detectors: tuple[Detector, ...], setting: Setting, scope: Guard
) -> Iterator[tuple[str, Guard]]:
    said = setting.said
    for detector in detectors:
        if not any(cue in said for cue in detector.cues):
            continue
        asked = _asked_for(detector, said)
        if not asked or (detector.needs_writing and not setting.about_writing):
            continue
        partial = not detector.exact or _ASKS_MORE.search(said.rpartition(": ")[2]) is not None
        language = scope.language or detector.guard.language
        guard = replace(detector.guard, kind=scope.kind, language=language, partial=partial)
        for placed in _in_its_place(guard, asked.string[asked.end() :]):
            yield detector.name, placed


def _in_its_place(guard: Guard, rest: str) -> Iterator[Guard]:
    """`No emoji in captions` says nothing of other text. Of such parts, only headings show."""
    narrowed = _IN_PARTS.match(rest)
    if not narrowed or guard.kind != ("prose",) or "#" in guard.pattern:
        yield guard
    elif re.search(_HEADINGS, narrowed["parts"]):
        yield replace(guard, unless="|".join(filter(None, (guard.unless, "^[^#]"))), partial=True)


def _asked_for(detector: Detector, said: str) -> re.Match[str] | None:
    """Where a sentence asks for it, and neither permits the opposite nor is negated."""
    for sentence in map(_as_command, re.split(r"(?<=[.!?]) ", said)):
        asked = re.search(detector.trigger, sentence)
        if asked and not (_PERMITS.search(sentence) or _NEGATED.search(sentence, 0, asked.start())):
            return asked
    return None


def _as_command(sentence: str) -> str:
    """`Emoji are not allowed` and `Emoji distract, so skip them` ask the same as `Avoid emoji`."""
    if _OF_THE_SUBJECT.search(sentence):
        return f"avoid {sentence}"
    if wanted := _WANTED.match(sentence):
        return f"use {wanted[1]}."
    passive = _FORBIDDEN.match(sentence)
    return f"avoid {passive[1]}." if passive else sentence


def _commit_types(setting: Setting) -> Iterator[tuple[str, Guard]]:
    """A rule that lists the types of a conventional commit."""
    listed = re.search(
        r"(?:[`'\"]?\b[a-z]+\b:?[`'\"]?(?:,? or |,? and |, | ?\| ?)){2,}\W?[a-z]+", setting.said
    )
    types = re.findall(r"\b(?!or\b|and\b)[a-z]+", listed[0]) if listed else []
    if "feat" in types and "fix" in types and not re.search(r"\betc\b|such as|e\.g", setting.said):
        guard = Guard(
            kind=("commit",),
            pattern=r"\A\w+(?:\([^)\n]*\))?!?:",
            unless=rf"^(?:{'|'.join(types)})[(!:]",
            why=f"its type is not one of {', '.join(types)}",
        )
        yield "commit-type", guard
