"""Colours as a brand or a blueprint writes them."""

import re

HEX = re.compile(r"#(?:[0-9a-fA-F]{6}|[0-9a-fA-F]{3})\b")
_WITH_OPACITY = re.compile(r"#(?:[0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3,4})\b", re.IGNORECASE)


def long_form(colour: str) -> str:
    """Six digits in lower case, without any opacity: `#FA0` is `#ffaa00`."""
    digits = colour[1:].lower()
    return "#" + (digits if len(digits) >= 6 else "".join(2 * digit for digit in digits))[:6]


def with_long_forms(text: str) -> str:
    """Each colour that has no opacity in its long form, so that equal ones compare equal."""
    return HEX.sub(lambda found: long_form(found[0]), text)


def colours_in(text: str) -> set[str]:
    """Each in its long form."""
    return set(map(long_form, _WITH_OPACITY.findall(text)))


def brightness(colour: str) -> float:
    """Of a long form, as the eye sees it, from 0 to 255."""
    red, green, blue = bytes.fromhex(colour[1:])
    return 0.299 * red + 0.587 * green + 0.114 * blue
