"""Find phrases in a blueprint, regardless of case, punctuation and inflection."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from kei_pipeline import lexicon
from kei_pipeline.text.words import NEGATIONS, expand_contractions, stem

_WORD_OR_UNIT = re.compile(r"[^\W_]+|[%$]")
_CLAUSE_END = re.compile(r"[;:!?,()\n—]|\.(?:\s|$)| but ")
_NEGATION_REACH = 3  # words, as in "no large product photo"


class PhraseIndex:
    """Texts to search for phrases. A negated phrase ("no chart", "image-free") does not count."""

    def __init__(self, *texts: str) -> None:
        self.text = "\n".join(texts)
        self._clauses = [
            split_into_word_stems(clause)
            for text in texts
            for clause in _CLAUSE_END.split(expand_contractions(text))
        ]
        self.stems = {word for clause in self._clauses for word in clause}

    def has(self, phrase: str) -> bool:
        """Return whether the phrase occurs at least once without being negated."""
        return not all(self._iter_negations(phrase))

    def negates(self, phrase: str) -> bool:
        """Return whether any occurrence of the phrase is negated."""
        return any(self._iter_negations(phrase))

    def find_first(self, phrases: Iterable[str]) -> str | None:
        """Return the first of these phrases that the texts have."""
        return next((phrase for phrase in phrases if self.has(phrase)), None)

    def _iter_negations(self, phrase: str) -> Iterator[bool]:
        """Yield, for each occurrence of the phrase, whether it is negated."""
        wanted = _split_phrase_into_stems(phrase)
        if not wanted or not self.stems.issuperset(wanted):
            return
        for clause in self._clauses:
            for start in range(len(clause)):
                end = start + len(wanted)
                if clause[start:end] == wanted:
                    yield _negates_following_words(clause[:start]) or clause[end : end + 1] == (
                        "free",
                    )


@lru_cache(maxsize=8192)
def split_into_word_stems(text: str) -> tuple[str, ...]:
    """Return the stems of a text in order, including stop words, `%` and `$`."""
    return tuple(map(stem, _WORD_OR_UNIT.findall(text.lower())))


@cache
def load_email_lexicon_stems(key: str) -> frozenset[str]:
    """Return the stems of a word list in `email.toml`."""
    return frozenset(map(stem, lexicon.load_word_list("email", key)))


@lru_cache(maxsize=8192)
def _split_phrase_into_stems(phrase: str) -> tuple[str, ...]:
    return split_into_word_stems(expand_contractions(phrase))


def _negates_following_words(words: tuple[str, ...]) -> bool:
    """Return whether these words negate what follows. "Don't use" does; "don't miss" does not."""
    negations = load_email_lexicon_stems("negation.words") | set(map(stem, NEGATIONS))
    verbs, scope_ends = (
        load_email_lexicon_stems("negation.inclusion_verbs"),
        load_email_lexicon_stems("negation.scope_ends"),
    )
    skipped = verbs | load_email_lexicon_stems("negation.articles")
    in_reach = [index for index, word in enumerate(words) if word not in skipped][-_NEGATION_REACH:]
    for index in reversed(in_reach):
        if words[index] in scope_ends:
            return False
        if words[index] in negations:
            previous = words[index - 1] if index else ""
            if words[index] == "not" and previous in load_email_lexicon_stems(
                "negation.auxiliaries"
            ):
                return not verbs.isdisjoint(words[index + 1 :])
            return previous not in ("not", "never")  # "never omit the button"
    return False
