"""Recognize the content types, such as email or print, that a condition or a text names."""

from collections.abc import Iterator
from typing import Any

from kei_pipeline import lexicon
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.sources.brands.schema import CONTENT_TYPES, to_snake_case

EMAIL = "email"


def find_content_types(text: str) -> frozenset[str]:
    """Return the content types that any word of a text stands for."""
    words = set(_iter_words(text))
    return frozenset(
        content_type
        for content_type in CONTENT_TYPES
        if words & lexicon.load_word_list("style_values", f"surfaces.words.{content_type}")
    )


def split_variant_condition(when: Any) -> tuple[frozenset[str], Any]:
    """Return the content types to which a variant is limited, and the rest of its condition."""
    if not isinstance(when, dict):
        content_types = _parse_content_types(when)
        return content_types, {} if content_types else when
    facts = lexicon.load_word_list("style_values", "surfaces.facts")
    for fact, value in when.items():
        if to_snake_case(fact) in facts and (content_types := _parse_content_types(value)):
            return content_types, {key: item for key, item in when.items() if key != fact}
    return frozenset(), when


def _parse_content_types(value: Any) -> frozenset[str]:
    """Return nothing if the value says more than a content type, as `outlook_email` does."""
    words = set(_iter_words(" ".join(iter_json_strings(value))))
    words -= lexicon.load_word_list("style_values", "surfaces.filler")
    meanings = [find_content_types(word) for word in words]
    return frozenset().union(*meanings) if all(meanings) else frozenset()


def _iter_words(text: str) -> Iterator[str]:
    yield from to_snake_case(text.lower().replace("e-mail", "email")).split("_")
