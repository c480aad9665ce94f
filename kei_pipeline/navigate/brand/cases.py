"""Read from a rule's words the case in which one of its values holds, and how strictly."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.brand.surfaces import EMAIL, find_content_types
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.sources.brands.schema import to_snake_case

_SENTENCE_END = re.compile(r"(?<!e\.g)[.;!?](?:\s+|$)|\n")
_CLAUSE_END = re.compile(r", (?!or )| / | [—–] | (?:and|but|with) ")
_PROPER_NAME = re.compile(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+)+")


@dataclass(frozen=True)
class ValueWording:
    """What a rule's text says about one value."""

    conditions: frozenset[str] = frozenset()
    """Words such as `mobile` and `secondary`."""
    places: frozenset[str] = frozenset()
    """Words for the component or situation that the text is about."""
    bound: str = ""
    """`min` or `max`, if the value is a limit."""
    is_required: bool = True
    is_absolute: bool = False
    """Whether the text rules out exceptions."""


def split_element_words(text: str) -> tuple[str, ...]:
    """Return the words of a path or a phrase in the singular, with one spelling for synonyms."""
    words = (re.sub(r"(?<=\w\w[^sui])s$", "", word) for word in to_snake_case(text).split("_"))
    phrase = f" {' '.join(words)} ".replace(" colour ", " color ")
    for written, usual in lexicon.load_toml("style_values")["path_synonyms"].items():
        phrase = phrase.replace(f" {written} ", f" {usual} ")
    return tuple(phrase.split())


@cache
def load_case_words(key: str) -> frozenset[str]:
    """Return a word list, with the spellings that `split_element_words` gives its words."""
    return _load_words(key).union(*map(split_element_words, _load_words(key)))


def states_condition(text: str) -> bool:
    """Return whether a text limits itself to a case, or offers a choice."""
    has_case_word = not _load_words("words").isdisjoint(split_element_words(text))
    return has_case_word or any(_pattern(key).search(text) for key in ("condition", "not_required"))


def read_value_wording(
    kb: BrandKnowledgeBase, text: str, spellings: Iterable[str], path: Collection[str]
) -> ValueWording:
    """Read the sentence that gives a value, in any of its spellings, to an element."""
    value = re.compile(
        rf"(?<![\w.#])(?:{'|'.join(map(_spelling_pattern, spellings))})(?!\w)", re.IGNORECASE
    )
    sentences = [part for part in _SENTENCE_END.split(text) if part.strip()] or [""]
    sentence = max(
        sentences,
        key=lambda s: (bool(value.search(s)), len(set(split_element_words(s)) & set(path))),
    )
    clauses = _CLAUSE_END.split(_pattern("purpose").sub("", sentence))
    clause = next((clause for clause in clauses if value.search(clause)), clauses[0])
    before, after = (*value.split(clause, maxsplit=1), "")[:2]
    bound = _find_bound(before, after)
    is_choice = re.search(r"\bor $", before) or re.match(r"(?: \S+)?,? or ", after)
    surfaces = find_content_types(sentence)
    is_elsewhere = EMAIL not in surfaces and surfaces & {"print", "web", "ppt"}
    is_optional = not bound and (is_choice or _pattern("not_required").search(before))
    # The first clause has the subject, and a clause with no value of its own can add a condition.
    context = [clause, clauses[0], *(c for c in clauses if _pattern("condition").match(c))]
    words = set(split_element_words(" ".join(context)))
    is_usual_case = _load_words("usual") & set(to_snake_case(clause).split("_"))
    conditions = words & _load_words("words")
    if is_usual_case:
        conditions -= _load_words("unusual")
    places = {word for part in context for word in _find_places(kb, part, path)}
    if sentence != sentences[0] and not re.search(r"\d", sentences[0]):
        introduction = _CLAUSE_END.split(sentences[0])[0]
        places |= _find_names(kb, introduction)
    places -= set(split_element_words(" ".join(value.findall(clause))))
    return ValueWording(
        frozenset(conditions - set(path)),
        frozenset(places - set(path) - _load_words("words") - _list_value_words(kb)),
        bound,
        not (is_optional or is_elsewhere),
        bool(_pattern("absolute").search(sentence)),
    )


def _find_bound(before: str, after: str) -> str:
    for bound in ("min", "max"):
        leading, trailing = (_pattern(f"{bound}_{side}").pattern for side in ("before", "after"))
        if re.search(rf"(?<!\w)(?:{leading}) ?$", before, re.IGNORECASE) or re.match(
            rf"(?: tall| wide| high)? ?\(?(?:{trailing})", after, re.IGNORECASE
        ):
            return bound
    return ""


def _find_places(kb: BrandKnowledgeBase, clause: str, path: Collection[str]) -> set[str]:
    """Return the words that narrow the element: "receipt headlines", "headlines in a receipt"."""
    words = split_element_words(clause)
    elements = set(path) & _load_words("common_elements")
    modifiers = [word for word, noun in pairwise(words) if noun in elements]
    phrases = [*_pattern("place").findall(clause), *_pattern("condition").findall(clause)]
    found = {*modifiers[:1], *split_element_words(" ".join(phrases))} - load_case_words("neutral")
    return {word for word in found if word.isalpha()} | _find_names(kb, clause)


def _find_names(kb: BrandKnowledgeBase, text: str) -> set[str]:
    """Return the words of the components that a text names."""
    phrase = f" {' '.join(split_element_words(text))} "
    names = [name for name in _list_components(kb) if f" {name} " in phrase]
    names += _PROPER_NAME.findall(text)
    return set(split_element_words(" ".join(names))) - load_case_words("neutral")


@lru_cache(maxsize=8)
def _list_components(kb: BrandKnowledgeBase) -> frozenset[str]:
    paths = (item["element_path"] for rule in kb.in_force for item in rule.facets.assignments)
    names = {path.partition(".")[0] for path in paths} | set(map(kb.short_id, kb.subtypes))
    phrases = {" ".join(split_element_words(name)) for name in names}
    return frozenset(phrases - _load_words("common_elements") - {""}) | _load_words("components")


@lru_cache(maxsize=8)
def _list_value_words(kb: BrandKnowledgeBase) -> frozenset[str]:
    """Return the words of the brand's name, and of the names of its colours and fonts."""
    names = [kb.name]
    for token in kb.tokens.values():
        value = token["value"]["default"]
        if token.get("token_type") in ("color", "font") and isinstance(value, str):
            if not token.get("element_paths"):
                names += [str(token.get("key", "")), *iter_json_strings(token.get("aliases"))]
            names.append(value)
    return frozenset(split_element_words(" ".join(names)))


def _spelling_pattern(spelling: str) -> str:
    """Allow a space before a unit, and any separator between words."""
    parts = re.split(r"[\s_]+|(?<=\d)(?=px)", spelling)
    return r"[\s_-]?".join(map(re.escape, parts))


def _load_words(key: str) -> frozenset[str]:
    return lexicon.load_word_list("style_values", f"cases.{key}")


def _pattern(key: str) -> re.Pattern[str]:
    return lexicon.compile_named_regex("style_values", f"cases.{key}")
