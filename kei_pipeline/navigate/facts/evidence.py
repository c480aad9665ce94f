"""Find the sections that a rule speaks of, from its cues or from the words that they share.

This is what remains when a rule's conditions say nothing, or use other words than the blueprint.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.facts.phrases import PhraseIndex, load_email_lexicon_stems
from kei_pipeline.records import Rule
from kei_pipeline.text.words import split_words, stem, stem_content_words

_MAX_SHARE_OF_RULES = 0.12
_MIN_SHARE_OF_BEST = 0.5
_FEW_RULES = 3
_LABEL_WEIGHT = 2
_MIN_SCORE = 2
_WORDS_PER_POINT = 15  # a long rule shares some words with any section
_SUBJECT_FACTS = ("section_type", "content_tag")


class Evidence(NamedTuple):
    reason: str
    is_strong: bool = False


def find_cues(cues: Sequence[str], sections: Mapping[str, PhraseIndex]) -> dict[str, Evidence]:
    """Return the sections that have the most cues. A cue that many sections have counts less."""
    found = {name: list(filter(text.has, cues)) for name, text in sections.items()}
    spread = Counter(cue for each in found.values() for cue in each)
    scores = {name: sum(1 / spread[cue] for cue in each) for name, each in found.items()}
    needed = max(scores.values()) * _MIN_SHARE_OF_BEST
    return {
        name: Evidence(
            f'the plan has "{min(each, key=spread.__getitem__).strip("[]")}"', len(each) > 1
        )
        for name, each in found.items()
        if each and scores[name] >= needed
    }


class SharedWords:
    """Matches rules with sections, given by id. A word counts if few of either have it."""

    def __init__(
        self, kb: BrandKnowledgeBase, sections: Mapping[str, PhraseIndex], ignored: set[str]
    ) -> None:
        self._kb = kb
        self._ignored = ignored | load_email_lexicon_stems("evidence.common")
        self._in_section = {name: self._list_concepts(text) for name, text in sections.items()}
        in_sections = Counter(word for words in self._in_section.values() for word in words)
        self._words = {rule.id: self._list_words(rule) for rule in kb.in_force}
        in_rules = Counter(w for labels, text in self._words.values() for w in labels | text)
        self._in_labels = Counter(word for labels, _ in self._words.values() for word in labels)
        limit = max(_FEW_RULES, _MAX_SHARE_OF_RULES * len(kb.in_force))
        self._distinctive = {
            word
            for word, count in in_sections.items()
            if count <= max(1, len(sections) // 2) and in_rules[word] <= limit
        }

    def find_sections(self, rule: Rule) -> dict[str, Evidence]:
        """Return the sections that have the most in common with a rule."""
        labels, text = self._words[rule.id]
        weights = dict.fromkeys(text | labels, 1)
        weights |= {word: _LABEL_WEIGHT for word in labels if self._in_labels[word] <= _FEW_RULES}
        shared = {
            name: sorted(self._distinctive & weights.keys() & words.keys())
            for name, words in self._in_section.items()
        }
        scores = {name: sum(map(weights.__getitem__, words)) for name, words in shared.items()}
        needed = max(_MIN_SCORE + len(text) // _WORDS_PER_POINT, max(scores.values()) * 2 / 3)
        best = {n: max(shared[n], key=weights.__getitem__) for n in shared if scores[n] >= needed}
        return {n: Evidence(f'the plan says "{self._in_section[n][best[n]]}"') for n in best}

    def _list_words(self, rule: Rule) -> tuple[set[str], set[str]]:
        """Return the words that name a rule's subject, and those of its text."""
        labels, text = PhraseIndex(*self._list_labels(rule)), PhraseIndex(rule.statement)
        return set(self._list_concepts(labels)), set(self._list_concepts(text))

    def _list_labels(self, rule: Rule) -> Iterator[str]:
        yield self._kb.short_id(rule.id)
        yield from (value for fact in _SUBJECT_FACTS for value in rule.selector.allowed(fact))
        paths = (rule.facets.element_path, *(a["element_path"] for a in rule.facets.assignments))
        yield from (path.partition(".")[0] for path in paths)

    def _list_concepts(self, text: PhraseIndex) -> dict[str, str]:
        """Return the stems of a text, each with its word. Synonyms have the stem of the first."""
        concepts: dict[str, str] = {}
        for word in split_words(text.text):
            is_content = word.isalpha() and len(word) > 2 and stem_content_words(word)
            if is_content and stem(word) not in self._ignored and text.has(word):
                concepts.setdefault(_load_synonyms().get(stem(word), stem(word)), word)
        return concepts


@cache
def _load_synonyms() -> dict[str, str]:
    groups = map(str.split, lexicon.load_toml("email")["evidence"]["synonyms"])
    return {stem(word): stem(group[0]) for group in groups for word in group}
