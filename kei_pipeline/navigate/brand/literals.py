"""Decide whether two literal style values contradict each other, however they are spelled."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.fonts import first_font_family
from kei_pipeline.navigate.brand.tokens import HEX_COLOR, normalize_colour

_NUMBER = r"\d{0,6}\.?\d{1,6}"
_UNIT = r"px|pt|r?em|%"
_QUANTITY = re.compile(rf"(-?{_NUMBER})(?: ?(?:{_UNIT})? ?(?:-|–|to) ?({_NUMBER}))? ?({_UNIT})?")
_RGB = re.compile(r"rgb\( ?(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3}) ?\)")
_PIXELS_PER_REM = 16


@dataclass(frozen=True)
class StyleLiteral:
    """The names, or the range of numbers, that satisfy a value."""

    text: str
    kind: str
    """A unit, `colour`, `font` or a property. Values of different kinds cannot be compared."""
    names: tuple[str, ...] = ()
    """The value's name, followed by its fallbacks."""
    low: float = -math.inf
    high: float = math.inf

    def contradicts(self, other: "StyleLiteral") -> bool:
        if self.kind != other.kind:
            return False
        if self.names and other.names:
            return self.names[0] not in other.names and other.names[0] not in self.names
        return self.high < other.low or other.high < self.low

    def as_minimum(self) -> "StyleLiteral":
        return replace(self, text=f"at least {self.text}", high=math.inf)

    def as_maximum(self) -> "StyleLiteral":
        return replace(self, text=f"at most {self.text}", low=-math.inf)


def parse_style_literal(value: Any, path: tuple[str, ...]) -> StyleLiteral | None:
    """Return None for a list or a description, which can say the same in many ways."""
    if not isinstance(value, str | int | float):
        return None
    written = " ".join(str(value).split())
    text, vocabulary = written.lower(), lexicon.load_toml("style_values")["literals"]
    for name in path:
        for keyword, pattern in vocabulary["keywords"].get(name, {}).items():
            if re.fullmatch(pattern, re.sub("[-_]", " ", text)):
                return StyleLiteral(written, name, (keyword,))
    if match := _QUANTITY.fullmatch(text):
        return _parse_quantity(match)
    if "weight" in path:
        return None  # such as Black, which is not a colour here
    if HEX_COLOR.fullmatch(colour := vocabulary["colour_names"].get(text, text)):
        return StyleLiteral(written, "colour", (normalize_colour(colour),))
    if match := _RGB.fullmatch(text):
        digits = "".join(f"{int(channel):02x}" for channel in match.groups())
        return StyleLiteral(written, "colour", (f"#{digits}",))
    if path[-1:] == ("font",) and re.fullmatch(r"""[^\d()/;]+""", text):
        weights = rf"(?: (?:{lexicon.expand_regex('style_values', 'fonts.weight')}))+$"
        families = (re.sub(weights, "", first_font_family(part)) for part in text.split(","))
        return StyleLiteral(written, "font", tuple(families))
    return None


def _parse_quantity(match: re.Match[str]) -> StyleLiteral:
    low, high, unit = float(match[1]), float(match[2] or match[1]), match[3] or ""
    text = match[0] if match[2] else f"{low:g}{unit}"
    if unit == "rem" or (high == 0 and not unit):
        return StyleLiteral(text, "px", low=low * _PIXELS_PER_REM, high=high * _PIXELS_PER_REM)
    return StyleLiteral(text, unit, low=low, high=high)
