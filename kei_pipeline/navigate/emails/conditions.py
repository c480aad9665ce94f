"""Decide whether a text has what a condition such as "Any discount or price" describes."""

import re
from functools import lru_cache

from kei_pipeline.navigate.emails.vocabulary import get_pattern, get_table, get_words
from kei_pipeline.text.words import STOP_WORDS, split_words, stem

_WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_ALTERNATIVES = re.compile(r"\bor\b|[,;/]|\bsuch as\b|\bincluding\b")
_DENIAL_REACH = 12  # characters
_MAX_PHRASE_WORDS = 3


def tag_to_condition(tag: str) -> str:
    """Return a tag as one phrase, since its words say too little when they are apart."""
    filler = set(map(stem, get_words("wording.filler")))
    words = (word for word in split_words(tag) if stem(word) not in filler)
    return "-".join(words).replace("-or-", " or ")


def is_unconditional(condition: str) -> bool:
    """Return whether a condition only says "in every email" or "in the footer"."""
    return bool(get_pattern("wording.every_email").search(condition)) and not list_subjects(
        condition
    )


@lru_cache(maxsize=4096)
def list_subjects(condition: str, campaign: str = "") -> tuple[tuple[str, ...], ...]:
    """Return the alternatives of a condition, each as the stems that a text must have."""
    ignored = {stem(word) for word in (*get_words("wording.filler"), *split_words(campaign))}
    condition = get_pattern("wording.quotation_noun").sub("quotation", condition.lower())
    alternatives = (
        tuple(
            _stem(word)
            for word in _WORD.findall(re.sub(r"['’]s\b", "", part))
            if word not in STOP_WORDS and stem(word) not in ignored
        )
        for part in _ALTERNATIVES.split(condition)
    )
    common = {(stem(word),) for word in get_words("wording.common")}
    return tuple(stems for stems in alternatives if stems and stems not in common)


def find_evidence(subjects: tuple[tuple[str, ...], ...], text: str) -> tuple[int, int] | None:
    """Return where a text shows the last word of the first alternative that it has in full."""
    words: dict[str, tuple[int, int]] = {}
    found = list(_WORD.finditer(text))
    for index, first in enumerate(found):
        start = first.start()
        if not get_pattern("wording.denial").search(text, max(start - _DENIAL_REACH, 0), start):
            for last in found[index : index + _MAX_PHRASE_WORDS]:
                phrase = re.sub(r"(?:'s)? ", "-", text[start : last.end()].lower())
                words.setdefault(_stem(phrase), (start, last.end()))
    for stems in subjects:
        places = [_find_sign(each, text) or words.get(each) for each in stems]
        if all(places):
            return places[-1]
    return None


def _stem(word: str) -> str:
    return "-".join(map(stem, word.split("-")))


def _find_sign(word_stem: str, text: str) -> tuple[int, int] | None:
    for names in get_table("signs"):
        if word_stem in map(stem, names.split()) and (
            m := get_pattern(f"signs.{names}").search(text)
        ):
            return m.span()
    return None
