"""Find known words and phrases in a text by set look-up, which is far quicker than by pattern."""

import string
from collections import defaultdict
from collections.abc import Mapping
from typing import Generic, TypeVar

Meaning = TypeVar("Meaning")

READ = 800
"""How many characters of a sentence or statement are weighed."""

_BREAKS = string.punctuation.replace("'", "").replace("-", "").encode()
_TO_SPACES = bytes.maketrans(_BREAKS, b" " * len(_BREAKS))


class Phrases(Generic[Meaning]):
    """For each meaning, the phrases that have it: in lower case, parted by commas."""

    def __init__(self, phrases: Mapping[Meaning, str]) -> None:
        self._by_word: defaultdict[bytes, list[tuple[bytes, Meaning]]] = defaultdict(list)
        for meaning, listed in phrases.items():
            for words in map(bytes.split, listed.encode().split(b",")):
                self._by_word[max(words, key=len)].append((b" %b " % b" ".join(words), meaning))
        self._keys = frozenset(self._by_word)

    def meanings_in(self, lower: str) -> set[Meaning]:
        words = lower[:READ].replace("’", "'").encode().translate(_TO_SPACES).split()
        if self._keys.isdisjoint(words):
            return set()
        spaced, keys = b" %b " % b" ".join(words), self._keys.intersection(words)
        return {m for key in keys for phrase, m in self._by_word[key] if phrase in spaced}
