"""How much a knowledge base holds, in the words that users see."""

from collections.abc import Mapping

PLURALS = {
    "passage": "passages",
    "rule": "rules",
    "token": "tokens",
    "asset": "assets",
    "subtype": "classes",
    "template": "templates",
    "relation": "relations",
}
"""By kind of entity."""


def tally(counts: Mapping[str, int]) -> str:
    """`12 rules, 1 class`, from counts by their plurals."""
    return ", ".join(
        f"1 {_singular(plural)}" if count == 1 else f"{count:,} {plural}"
        for plural, count in counts.items()
    )


def _singular(plural: str) -> str:
    return plural.removesuffix("es" if plural.endswith("sses") else "s")
