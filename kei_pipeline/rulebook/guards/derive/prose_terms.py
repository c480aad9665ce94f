"""Guards for the words and phrases that a rule forbids."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kei_pipeline.rulebook.guards.derive.bans import Ban, Wording
from kei_pipeline.rulebook.guards.derive.inflections import TOO_COMMON, forms_of
from kei_pipeline.rulebook.guards.derive.marks import Mark
from kei_pipeline.rulebook.guards.derive.phrasing import ENDS_THE_BAN
from kei_pipeline.rulebook.guards.derive.setting import Setting
from kei_pipeline.rulebook.guards.guard import Guard

_EVERYWHERE = re.compile(
    r"(?: (?:lines?|trailers?|footers?))?"
    r"(?: (?:in|from|to(?= commit)) (?:(?:the|a|an|any|our|your|all) )?(?:[\w-]+ )?"
    r"(?:docs?|documentation|prose|text|copy|content|writing|articles?|pages?|messages?"
    r"|repl(?:y|ies)|responses?|instructions|commits))?" + ENDS_THE_BAN
)
_OF_WORDS = re.compile(r"\b(?:say|saying|\w*words?|terms?|phrases?|jargon|pronouns?|reader)\b")
_SENSE = re.compile(r"\)?,? (?:to|as|when|for|from|in|if|unless|except|at)\b")
_MONTH_OF_MAY = r"(?-i:\w May\b|\bMay \d)"
_OWNER = r"(?:the|an?|your|our|their|its|this|each|every)"
_BEFORE_VERB = r"(?:to|can|could|will|would|may|might|must|should|you|we|they|not|please)(?: also)?"
_NUMBER = r"(?:[$€£]?\d|(?:one|two|three|four|five|six|seven|eight|nine|ten|twenty|half)\b)"
_OPENING = r"(?:^|\b(?:when|if|because|while) )"
_AS_PRONOUN = r" (?:is|was|can|will|may|might|should|\w+s (?:an?|the|that|you|it))\b"
_USES = (
    (r"\bas (?:an? )?verbs?\b", rf"\b{_BEFORE_VERB} (?:TERM)\b|\b(?:TERM) {_OWNER}\b"),
    (r"\bas (?:an? )?nouns?\b", rf"\b{_OWNER} (?:TERM)(?:[.,;:!?]|$| (?:is|was|of|has|to|in)\b)"),
    (r"\b(?:begin|start)\w* (?:of )?(?:an? )?sentence", r"^(?:TERM)\b"),
    (r"\b(?:begin|start).*\bclause|\bas the subject", rf"{_OPENING}(?:TERM)\b"),
    (r"\bversions?\b|\breleases\b", r"\d (?:or|and) (?:TERM)\b"),
    (r"\bquantit|\bapproximately\b", rf"\b(?:TERM) {_NUMBER}"),
    (r"\b(?:locat\w+|information|position)\b", r"\b(?:see|the|shown|\w+ed) (?:TERM)\b[^\w]"),
)
"""Uses that a rule can single out, and where a term stands when it is so used."""


def prose_guards(wording: Wording, setting: Setting) -> Iterator[Guard]:
    for ban in wording.bans:
        terms = [mark.text for mark in ban.terms if is_prose(mark, ban, setting)]
        if not terms:
            continue
        if not ban.opens_sentence and _EVERYWHERE.match(ban.tail):
            yield from _anywhere(terms, ban, wording, setting)
        elif ban.opens_sentence or (_SENSE.match(ban.tail) and not setting.about_code):
            yield from _in_one_sense(terms, ban, wording, setting)


def is_prose(mark: Mark, ban: Ban, setting: Setting) -> bool:
    """Whether a mention is of words to write, not of code or of an idea."""
    said_to_be_words = _OF_WORDS.search(ban.head) is not None
    if not re.search(r"[^\W\d_]|[^\x00-\x7f]|[&!]", mark.text) or mark.text.count(" ") > 6:
        return False
    if mark.style == "code":
        plain = re.fullmatch(r"[A-Za-z][a-z' -]+|(?:\w\.)+", mark.text) and not setting.about_code
        return bool(plain) and (said_to_be_words or setting.about_writing)
    if mark.style == "cell":
        return setting.about_writing or not setting.about_code
    # What stands under a bare `Avoid:` is as often an example as a term.
    plainly_banned = not (ban.is_choice or ban.are_examples or ban.head.endswith("avoid: "))
    if mark.style == "quote":
        is_choice = ban.is_choice and not setting.about_code
        return said_to_be_words or setting.about_writing or plainly_banned or is_choice
    is_meant = plainly_banned or (ban.is_choice and "write " in ban.head)
    return said_to_be_words or setting.about_writing or (is_meant and not setting.about_code)


def _anywhere(terms: list[str], ban: Ban, wording: Wording, setting: Setting) -> Iterator[Guard]:
    advised = wording.recommended
    # A common word is banned outright only where that is all that its sentence says.
    meant = wording.settled_by(ban) and not ban.is_choice
    kept = [t for t in terms if t not in advised and (meant or t.lower() not in TOO_COMMON)]
    lowered = {term.lower() for term in terms}
    spelt = (word for word in setting.headwords if word in lowered or not word.islower())
    advised = advised + [word for word in spelt if word not in terms]
    in_comments = setting.about_code and bool(setting.paths)
    in_subject = setting.word_kinds == ("commit",) and re.search(r"\bsubject", setting.said)
    scope = Guard(
        kind=("prose", "code") if in_comments else setting.word_kinds,
        part="subject" if in_subject and "body" not in setting.said else "",
        partial=len(kept) < len(ban.terms) or not wording.settled_by(ban),
    )
    return _of_terms(kept, advised, scope)


def _in_one_sense(
    terms: list[str], ban: Ban, wording: Wording, setting: Setting
) -> Iterator[Guard]:
    """A term that is wrong in one use: guard that use, or the term if it has few others."""
    narrowing = wording.marks.plain(ban.tail.partition(";")[0])
    narrowing = f"begin a sentence {narrowing}" if ban.opens_sentence else narrowing
    uses = [where for cue, where in _USES if re.search(cue, narrowing)]
    advised = wording.recommended_in(setting.fragment.body) + wording.recommended
    kinds, why = ("prose",), "uses a term in the way that the rule forbids"
    if uses:
        words = "|".join(re.escape(form) for term in terms for form in forms_of(term))
        pattern = "|".join(uses).replace("TERM", words)
        if {"this", "that", "these", "those"}.intersection(terms):  # before a noun, they are fine
            pattern = f"(?:{pattern}){_AS_PRONOUN}"
        yield Guard(kind=kinds, pattern=pattern, partial=True, why=why)
        return
    spared = {term.lower() for term in advised} | TOO_COMMON
    rare = [term for term in terms if term.lower() not in spared]
    if rare and (setting.about_writing or _OF_WORDS.search(ban.head) or "write" in ban.head):
        yield from _of_terms(rare, advised, Guard(kind=kinds, partial=True))


def _of_terms(terms: list[str], advised: list[str], scope: Guard) -> Iterator[Guard]:
    """A guard for the terms that are wrong in any case, and one for those wrong only as written."""
    spared = {term.lower() for term in advised}
    for match_case in (False, True):
        chosen = [t for t in terms if (t.lower() in spared or _is_acronym(t)) == match_case]
        if forms := [f for t in chosen for f in forms_of(t) if f == t or f.lower() not in spared]:
            excuses = [*_longer(chosen, advised), *([_MONTH_OF_MAY] if "may" in chosen else [])]
            unique = tuple(dict.fromkeys(forms))
            yield replace(scope, terms=unique, unless="|".join(excuses), match_case=match_case)


def _is_acronym(term: str) -> bool:
    """`US` and `IT` are not `us` and `it`."""
    return term.isupper() and len(term) < 4 and term.isalpha()


def _longer(terms: list[str], advised: list[str]) -> Iterator[str]:
    """A pattern for each recommended phrase that holds a forbidden term."""
    holding = (
        phrase
        for phrase in advised
        if any(re.search(rf"\b{re.escape(t)}\b", phrase) and t != phrase for t in terms)
    )
    return map(re.escape, dict.fromkeys(holding))
