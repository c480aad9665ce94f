"""Compute a value that is derived from another, such as a tint of a colour."""

import re
from dataclasses import dataclass
from typing import Any

from kei_pipeline import lexicon
from kei_pipeline.sources.brands.schema import to_snake_case

_NUMBER = r"(?<![\w#.])\d{0,6}\.?\d{1,6}"
_WHITE, _BLACK = 255, 0


@dataclass(frozen=True)
class Derivation:
    operation: str
    """A key of `[derivations]` in the lexicon."""
    amount: float

    def apply_to_colour(self, colour: str) -> tuple[str, str] | None:
        """Return the value to write for a normalized colour, and the colour that it shows on white.

        A 20% tint keeps 20% of the colour, as in print. Lightening by 20% keeps 80% of it.
        """
        share = self.amount / 100 if self.amount > 1 else self.amount
        if self.operation == "scale" or share > 1:
            return None
        kept = share if self.operation in ("tint", "opacity") else 1 - share
        other = _BLACK if self.operation == "darken" else _WHITE
        channels = bytes.fromhex(colour[1:])
        mixed = bytes(int(channel * kept + other * (1 - kept) + 0.5) for channel in channels)
        solid = f"#{mixed.hex().upper()}"
        if self.operation in ("opacity", "transparency") and kept < 1:
            return f"rgba({', '.join(map(str, channels))}, {kept:g})", solid
        return solid, solid

    def apply_to_length(self, length: Any) -> Any:
        """Return a length multiplied by the amount, or None if that is not the operation."""
        match = re.fullmatch(rf"({_NUMBER}) ?([a-z]*)", str(length))
        if self.operation != "scale" or not match:
            return None
        return f"{float(match[1]) * self.amount:g}{match[2]}"


def parse_derivation(*descriptions: Any) -> Derivation | None:
    """Return the first operation and amount in objects or texts, such as "20% tint of Moss"."""
    texts = [_to_text(description) for description in descriptions]
    operation = next(filter(None, map(_find_operation, texts)), None)
    if operation is None:
        return None
    for text in texts:
        if match := re.search(rf"({_NUMBER}) ?(%|percent)", text) or re.search(
            rf"({_NUMBER})()(?!\w)", text
        ):
            return Derivation(operation, float(match[1]) / (100 if match[2] else 1))
    return None


def _find_operation(text: str) -> str | None:
    words = set(to_snake_case(text).split("_"))
    for operation in lexicon.load_toml("style_values")["derivations"]:
        if words & lexicon.load_word_list("style_values", f"derivations.{operation}"):
            return "darken" if "mix" in words and "black" in words else str(operation)
    return None


def _to_text(description: Any) -> str:
    """Return the words of a description, without the ids of the tokens that it refers to."""
    if isinstance(description, dict):
        items = (item for item in description.items() if item[0] not in ("$ref", "base_token_id"))
        return " ".join(f"{key} {value}" for key, value in items).replace("_", " ")
    return re.sub(r"\btok_\w+", "", str(description)).replace("_", " ")
