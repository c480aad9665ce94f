"""Compare extracted entities with their passage, to find invented values and omitted sentences."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.tokens import expand_short_hex_colours
from kei_pipeline.sources.brands.entities import EntityData, get_entity_id_prefix, iter_json_scalars
from kei_pipeline.text.prose import find_sentences
from kei_pipeline.text.words import jaccard_index, split_words, stem

_MIN_COVERED_FRACTION = 0.7
_MIN_SIGNIFICANT_WORD_LENGTH = 4

_PLAIN_PUNCTUATION = str.maketrans("“”‘’–—", "\"\"''--", "*`\\")
_COLOR_OR_NUMBER = re.compile(
    r"#(?:[0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3})\b|\d+(?:\.\d+)?|(?<![\w.])\.\d+"
)
_PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?) ?%")
_QUOTATION = re.compile(r'(?<!\w)"([^"]+)"')


def find_values_not_in_passage(entity: EntityData, passage: str) -> list[str]:
    """Return the values and verbatim texts of an entity that are not in its passage."""
    normalized = to_plain_text(passage)
    missing = [
        text for text in _iter_verbatim_texts(entity) if to_plain_text(text) not in normalized
    ]
    if get_entity_id_prefix(entity) == "rule":
        terms = iter_json_scalars(entity.get("effect", {}).get("forbidden_terms"))
        missing += [t for t in terms if to_plain_text(t).casefold() not in normalized.casefold()]
        # A value with an underscore is an id, which a passage never contains.
        effect = [value for value in iter_json_scalars(entity.get("effect")) if "_" not in value]
        missing += _find_unstated_values(" ".join([entity["rule_text"], *effect]), passage)
    elif get_entity_id_prefix(entity) == "tok":
        missing += [
            text
            for text in _iter_design_token_literals(entity)
            if not _is_stated_in_passage(text, passage)
        ]
    return list(dict.fromkeys(missing))


def find_sentences_without_rule(
    passage: str, rules: Sequence[EntityData], tokens: Sequence[EntityData]
) -> list[str]:
    """Return the sentences of a passage whose words and values are in no rule.

    A table cell may also be covered by tokens. Headings and the header rows of tables are skipped.
    """
    rule_texts = [
        " ".join(iter_json_scalars([rule["rule_text"], rule.get("effect")])) for rule in rules
    ]
    all_text = " ".join([*rule_texts, *iter_json_scalars(list(tokens))])
    uncovered = []
    for sentence in find_sentences(passage):
        is_cell = sentence.block == "cell"
        if sentence.block == "heading" or (
            is_cell and _is_in_table_header_row(passage, sentence.start)
        ):
            continue
        if not _is_sentence_covered(sentence.text, [all_text] if is_cell else rule_texts):
            uncovered.append(" ".join(sentence.text.split()))
    return uncovered


def text_covers_sentence(text: str, sentence: str) -> bool:
    """Return whether a text contains all values of a sentence, and most of its longer words."""
    words = word_set(sentence)
    wanted = _stem_words(
        {word for word in words if len(word) >= _MIN_SIGNIFICANT_WORD_LENGTH} or words
    )
    found = wanted & _stem_words(word_set(text))
    has_words = len(found) >= _MIN_COVERED_FRACTION * len(wanted)
    return has_words and not _find_unstated_values(sentence, text)


def to_plain_text(text: str) -> str:
    """Remove Markdown markers and line breaks, and use plain quotes and dashes. Case is kept."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION).split())


def word_set(text: str) -> set[str]:
    return set(split_words(to_plain_text(text).casefold()))


def significant_words(text: str) -> set[str]:
    """Return the words of a text that are not short and contain no digits."""
    words = filter(str.isalpha, word_set(text))
    return {word for word in words if len(word) >= _MIN_SIGNIFICANT_WORD_LENGTH}


def word_similarity(first: str, second: str) -> float:
    """Return the Jaccard index of the words of two texts, from 0 to 1."""
    return jaccard_index(word_set(first), word_set(second))


def find_quotations(text: str) -> list[str]:
    """Return the text in each pair of double quotes, without punctuation at either end."""
    return [quoted.strip(" .,;") for quoted in _QUOTATION.findall(to_plain_text(text))]


def _iter_verbatim_texts(entity: EntityData) -> Iterator[str]:
    yield from find_quotations(entity.get("rule_text", ""))
    yield from iter_json_scalars([entity.get("uri"), entity.get("body")])
    yield from iter_json_scalars(entity.get("governance", {}).get("preferred_form"))
    if entity.get("constraint_type") == "verbatim_content":
        yield from iter_json_scalars(entity.get("effect", {}).get("content"))


def _iter_design_token_literals(token: EntityData) -> Iterator[str]:
    variants = token["value"]["variants"] or ()
    values = [token["value"]["default"], *(variant["value"] for variant in variants)]
    return (value for value in iter_json_scalars(values) if not value.startswith("tok_"))


def _is_stated_in_passage(literal: str, passage: str) -> bool:
    has_words = _stem_words(significant_words(literal)) <= _stem_words(word_set(passage))
    return has_words and not _find_unstated_values(literal, passage)


def _is_sentence_covered(sentence: str, texts: Sequence[str]) -> bool:
    """Return whether one text covers a sentence, or each of its clauses is covered by some text."""
    clauses = lexicon.compile_named_regex("brand_extraction", "clause_separator", 0).split(sentence)
    return any(
        all(any(text_covers_sentence(text, part) for text in texts) for part in parts)
        for parts in ([sentence], clauses)
    )


def _is_in_table_header_row(passage: str, offset: int) -> bool:
    """Return whether the line after an offset is the delimiter row of a table."""
    next_line = passage[offset:].partition("\n")[2].partition("\n")[0]
    return "-" in next_line and not next_line.strip("|-: ")


def _find_unstated_values(text: str, passage: str) -> list[str]:
    """Return the colours and numbers of a text that a passage has neither as figures nor as words.

    A percentage in the passage also counts as the equivalent fraction.
    """
    words = word_set(passage)
    number_words = lexicon.load_toml("brand_extraction")["number_words"]
    spelled = {number for number, names in number_words.items() if words & set(names.split())}
    fractions = {_format_number(float(number) / 100) for number in _PERCENTAGE.findall(passage)}
    return sorted(
        _find_colours_and_numbers(text) - _find_colours_and_numbers(passage) - spelled - fractions
    )


def _find_colours_and_numbers(text: str) -> set[str]:
    """Return the colours and numbers of a text, each in a canonical form."""
    values = _COLOR_OR_NUMBER.findall(expand_short_hex_colours(to_plain_text(text).casefold()))
    return {value if value.startswith("#") else _format_number(float(value)) for value in values}


def _format_number(number: float) -> str:
    return f"{number:.10g}"


def _stem_words(words: Iterable[str]) -> set[str]:
    return set(map(stem, words))
