"""The built-in vocabulary of a brand, which depends on whether it is a health-care brand."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from kei_pipeline import lexicon
from kei_pipeline.sources.brands import schema

_MIN_HEALTH_CARE_SIGNS = 2


@dataclass(frozen=True)
class BrandVocabulary:
    is_health_care: bool = False

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> "BrandVocabulary":
        """Choose the vocabulary that fits a brand's passages or rules."""
        text = "\n".join(texts).lower()
        signs = sum(
            bool(re.search(sign, text)) for sign in lexicon.load_toml("pharma")["brand_signs"]
        )
        return cls(is_health_care=signs >= _MIN_HEALTH_CARE_SIGNS)

    @property
    def registries(self) -> dict[str, tuple[str, ...]]:
        """The built-in terms of each registry."""
        extra = schema.HEALTH_CARE_TERMS if self.is_health_care else {}
        return {
            name: (*core, *extra.get(name, ())) for name, core in schema.CORE_REGISTRIES.items()
        }

    @property
    def governance_types(self) -> tuple[str, ...]:
        return schema.GOVERNANCE_TYPES if self.is_health_care else schema.GENERAL_GOVERNANCE_TYPES


def is_health_care_term(registry: str, term: str) -> bool:
    """Return whether a term is one that every brand may use without registering it."""
    return term in schema.HEALTH_CARE_TERMS.get(registry, ())
