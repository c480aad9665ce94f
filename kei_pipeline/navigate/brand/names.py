"""Find a brand's names in its rules, and find misspellings and wrong forms of them in a text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.text.words import STOP_WORDS

_NAME_START, _NAME_END = r"(?<![\w./@])", r"(?![\w@]|\.\w)"  # not inside an id or an address
_WORD = re.compile(r"[^\W_]+")
_STANDALONE_WORD = re.compile(rf"{_NAME_START}{_WORD.pattern}{_NAME_END}")
_WORD_GAP = re.compile(r"[^\S\n]*+[-&'’\n]?[^\S\n]*+")  # between two words of one name
_TRADEMARK = re.compile(
    r"(?P<words>(?:[^\W\d_]+[ -]){0,3}[^\W\d_]+)[®™]"
    rf"(?P<verb> (?:{lexicon.expand_regex('email', 'names.verb_after_trademark')})\b)?"
)
_QUOTATION = re.compile(r'["“][^"”]*["”]')
_MIN_TRADEMARK_LENGTH = 4
_MAX_LENGTH_DIFFERENCE = 2

# How long a name must be, and how similar a word, for that word to count as a misspelling. The
# limits are stricter for a lowercase word, which is more likely to be an ordinary one.
_MIN_LENGTH, _MIN_SIMILARITY = 5, 0.8
_MIN_LOWERCASE_LENGTH, _MIN_LOWERCASE_SIMILARITY = 7, 0.85


class BrandNames:
    """The brand's own name, its trademarks, and any generic name in parentheses after its name.

    `declared` are further names. `banned` are forms that the rules mention only to forbid them.
    """

    def __init__(
        self, kb: BrandKnowledgeBase, declared: Iterable[str] = (), banned: Iterable[str] = ()
    ) -> None:
        self._rule_text = "\n".join(rule.statement for rule in kb.in_force)
        for form in banned:
            alone = rf"(?<!\w){re.escape(form)}(?![\w-]| [A-Z])[®™]?"
            self._rule_text = re.sub(alone, "|", self._rule_text)
        names = (*sorted(declared), *_find_brand_names(kb, self._rule_text))
        self.names = sorted({_keep_letters_only(name): name for name in names}.values())
        unquoted = _QUOTATION.sub("", self._rule_text)  # a rule may quote a misspelling to ban it
        self._known_words = {
            *_lowercase_words(unquoted),
            *_lowercase_words(" ".join(kb.section_types)),
            *map(_keep_letters_only, self.names),
        }

    def find_misspellings(self, name: str, text: str) -> list[str]:
        """Return the misspellings of a name. Of overlapping spans, only the most similar counts."""
        wanted = _keep_letters_only(name)
        if len(wanted) < _MIN_LENGTH:
            return []
        candidates = (
            (SequenceMatcher(None, letters, wanted).ratio(), start, end)
            for start, end in _iter_word_spans(text, len(_lowercase_words(name)))
            if abs(len(letters := _keep_letters_only(text[start:end])) - len(wanted))
            <= _MAX_LENGTH_DIFFERENCE
        )
        covered: set[int] = set()
        by_offset = {}
        for similarity, start, end in sorted(candidates, key=lambda candidate: -candidate[0]):
            if covered.isdisjoint(range(start, end)):
                covered.update(range(start, end))
                if self._is_misspelling(text[start:end], name, similarity):
                    by_offset[start] = " ".join(text[start:end].split())
        return [by_offset[offset] for offset in sorted(by_offset)]

    def find_wrong_forms(self, name: str, text: str) -> list[str]:
        """Return the uses of a name that have the right letters but the wrong case or spacing.

        All capitals are accepted, and so is a lowercase form that the rules use as plain words.
        """
        forms_in_rules = set(_iter_brand_name_uses(name, self._rule_text))
        if name not in forms_in_rules or name.islower():
            return []
        correct = _straighten_apostrophes(name)
        return [
            form
            for form in _iter_brand_name_uses(name, text)
            if _straighten_apostrophes(form) not in (correct, correct.upper())
            and not (form.islower() and form in forms_in_rules)
        ]

    def _is_misspelling(self, span: str, name: str, similarity: float) -> bool:
        letters, wanted = _keep_letters_only(span), _keep_letters_only(name)
        if letters in self._known_words or wanted in (letters, letters.removesuffix("s")):
            return False
        odd_words = [w for w in _WORD.findall(span) if w.lower() not in _lowercase_words(name)]
        if lowercase := [word for word in odd_words if word.islower()]:
            return (
                self._known_words.isdisjoint(lowercase)
                and STOP_WORDS.isdisjoint(lowercase)
                and len(wanted) >= _MIN_LOWERCASE_LENGTH
                and similarity >= _MIN_LOWERCASE_SIMILARITY
            )
        return bool(odd_words) and similarity >= _MIN_SIMILARITY


def _find_brand_names(kb: BrandKnowledgeBase, rule_text: str) -> list[str]:
    ids = {kb.name, *(str(rule.facets.entity.get("brand_id", kb.name)) for rule in kb.in_force)}
    id_words = filter(None, map(_lowercase_words, ids))
    own = {_most_common_spelling(" ".join(words), rule_text) for words in id_words}
    own_pattern = "|".join(map(re.escape, own))
    generic = re.findall(rf"(?i:{own_pattern})[®™]? \(([a-z]{{8,}})\)", rule_text)
    trademarks = map(_read_trademark, _TRADEMARK.finditer(rule_text))
    long_trademarks = (name for name in trademarks if len(name) >= _MIN_TRADEMARK_LENGTH)
    others = {_most_common_spelling(name, rule_text) for name in {*long_trademarks, *generic}}
    return sorted(
        {_keep_letters_only(name): name for name in (*sorted(others), *sorted(own))}.values()
    )


def _read_trademark(match: re.Match[str]) -> str:
    """Return the word before ® or ™, with the words before it that are capitalized like it."""
    *earlier_words, name = re.findall(r"[^ -]+[ -]?", match["words"])
    line_before = match.string[: match.start()].rpartition("\n")[2].rstrip()
    if not match["verb"] and not re.search(r'[\w,"“(|]$', line_before):
        earlier_words = earlier_words[1:]  # it only starts the sentence: "Write Fernway®"
    for word in reversed(earlier_words):
        has_same_case = word[0].isupper() and word.isupper() == name.isupper()
        if not has_same_case or word.strip(" -").lower() in STOP_WORDS:
            break
        name = word + name
    return str(name)


def _most_common_spelling(name: str, rule_text: str) -> str:
    """Return the spelling that the rules use most. Several lowercase words are not counted."""
    forms = (f for f in _find_spellings(name, rule_text) if f.isalnum() or not f.islower())
    return next((form for form, _ in Counter(forms).most_common(1)), name)


def _find_spellings(name: str, text: str) -> list[str]:
    """Return each occurrence of the name's letters, in any case and however they are spaced."""
    letters = _WORD_GAP.pattern.join(map(re.escape, _keep_letters_only(name)))
    occurrences = re.findall(f"{_NAME_START}{letters}{_NAME_END}", text, re.IGNORECASE)
    return [" ".join(occurrence.split()) for occurrence in occurrences]


def _iter_brand_name_uses(name: str, text: str) -> Iterator[str]:
    """Yield the uses of a name. One with extra spaces needs capitals, or it may be plain words."""
    for form in _find_spellings(name, text):
        words = _WORD.findall(form)
        is_capitalized = all(word[0].isupper() and len(word) > 1 for word in words)
        if len(words) <= len(_lowercase_words(name)) or is_capitalized:
            yield form


def _iter_word_spans(text: str, max_words: int) -> Iterator[tuple[int, int]]:
    """Yield the offsets of each run of up to `max_words` words that could form one name."""
    words = list(_STANDALONE_WORD.finditer(text))
    for index, first in enumerate(words):
        end = first.start()
        for word in words[index : index + max_words]:
            if not _WORD_GAP.fullmatch(text, end, word.start()):
                break
            end = word.end()
            yield first.start(), end


def _lowercase_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _keep_letters_only(text: str) -> str:
    return "".join(_lowercase_words(text))


def _straighten_apostrophes(text: str) -> str:
    return text.replace("’", "'")
