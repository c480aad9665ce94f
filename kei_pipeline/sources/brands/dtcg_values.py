"""Convert single values between the W3C design tokens format (DTCG) and a brand's CSS-like text."""

import math
import re
from typing import Any

_HEX = re.compile(r"#(?:[0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})", re.IGNORECASE)
_MEASURE = re.compile(r"(-?(?:\d{1,15}(?:\.\d+)?|\.\d+)) ?(px|rem|ms|s)?")
_COLOUR_FUNCTIONS = ("hsl", "hwb", "lab", "lch", "oklab", "oklch")
_UNITLESS_TYPES = ("opacity", "line_height", "ratio", "number", "weight")


def read_dtcg_value(value: Any, dtcg_type: str = "") -> Any:
    """Return a value with colours in hex and measures as text. Raise `ValueError` if invalid."""
    if isinstance(value, list):
        if dtcg_type in ("fontFamily", "fontFamilies") and all(isinstance(v, str) for v in value):
            return ", ".join(value)
        return [read_dtcg_value(item) for item in value]
    if isinstance(value, str) and dtcg_type.lower() == "color" and "{" not in value:
        return value if _HEX.fullmatch(value) else _convert_css_colour(value) or value
    if not isinstance(value, dict):
        return value
    if "colorSpace" in value:
        return _read_colour(value)
    if value.keys() == {"value", "unit"}:
        if type(value["value"]) not in (int, float, str):
            raise ValueError("its 'value' must be a number")
        return f"{str(value['value']).removesuffix('.0')}{value['unit']}"
    return {key: read_dtcg_value(item, key) for key, item in value.items()}  # a composite


def write_dtcg_value(value: Any, token_type: str) -> tuple[str, Any] | None:
    """Return the `$type` and `$value` of a literal, or None if the format has no type for it."""
    if token_type == "font" and isinstance(value, str | list):
        names = value.split(",") if isinstance(value, str) else value
        if not names or not all(isinstance(name, str) for name in names):
            return None
        names = [name.strip(" '\"") for name in names]
        return "fontFamily", names if len(names) > 1 else names[0]
    text = str(value).strip()
    if token_type == "color" or _HEX.fullmatch(text):
        colour = text if _HEX.fullmatch(text) else _convert_css_colour(text)
        return ("color", _write_colour(colour)) if colour else None
    if not (measure := _MEASURE.fullmatch(text)):
        return None
    number, unit = float(measure[1]) if "." in measure[1] else int(measure[1]), measure[2]
    if unit or (number == 0 and token_type not in _UNITLESS_TYPES):
        dtcg_type = "duration" if unit in ("ms", "s") else "dimension"
        return dtcg_type, {"value": number, "unit": unit or "px"}
    return "fontWeight" if token_type == "weight" and 1 <= number <= 1000 else "number", number


def _read_colour(value: dict[str, Any]) -> str:
    """Return a colour in sRGB hex, which is what an email can use."""
    space, components, alpha = value["colorSpace"], value.get("components"), value.get("alpha", 1)
    colour = value.get("hex")
    if not (isinstance(colour, str) and _HEX.fullmatch(colour) and len(colour) == 7):
        is_valid = isinstance(components, list) and None not in components
        numbers = " ".join(map(str, components or ())) if is_valid else ""
        css = f"{space}({numbers})" if space in _COLOUR_FUNCTIONS else f"color({space} {numbers})"
        colour = _convert_css_colour(css)
    if not colour:
        raise ValueError("a colour needs a known 'colorSpace' and three 'components'")
    if type(alpha) not in (int, float) or not 0 <= alpha <= 1:
        raise ValueError("'alpha' must be a number from 0 to 1")
    return colour if alpha == 1 else f"{colour}{math.floor(alpha * 255 + 0.5):02X}"


def _write_colour(colour: str) -> dict[str, Any]:
    digits = colour[1:] if len(colour) > 5 else "".join(2 * digit for digit in colour[1:])
    channels = [round(byte / 255, 4) for byte in bytes.fromhex(digits)]
    alpha = {"alpha": channels[3]} if len(channels) > 3 else {}
    return {"colorSpace": "srgb", "components": channels[:3], **alpha, "hex": f"#{digits[:6]}"}


def _convert_css_colour(text: str) -> str | None:
    from coloraide import Color  # slow to import, and most colours are already in hex

    try:
        return Color(text).convert("srgb").to_string(hex=True, upper=True)
    except (ValueError, ArithmeticError):
        return None
