"""The values that a rule gives to the parts of an email, in a form that can be compared."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kei_pipeline.navigate.colours import with_long_forms
from kei_pipeline.navigate.knowledge import BrandRule

_PIXELS = r"(?P<px>\d+(?:\.\d+)?) ?px"
_OWNER = r"callout|card|chart|table|button|cta|isi|hero|header|footer|legal|mobile|m(?:in|ax)\w*"
_PARTS = r"body|h1|h2|headline|subhead|footnote|section|button|card|callout"
_ELEMENT = rf"\b(?:(?P<owner>{_OWNER})(?:'s)? )?(?P<element>{_PARTS})s?(?:'s)?"
_PROPERTY = r"(?P<quality>(?:vertical |side |horizontal )?padding|radius|size|width|height)"
_STATEMENTS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_ELEMENT} (?:(?:text|copy|font|corner) )*(?:{_PROPERTY} )?"
        rf"(?:(?:is|are|must|should|be|of|at|to|set|fixed|always) |[=:] ?)*{_PIXELS}"
        r"(?! (?:apart|wide|tall|from|above|below|(?:on )?mobile|min|or ))",
        rf"{_ELEMENT} (?:(?:must|should|always) )*(?:has|have|uses?|gets?) (?:an? )?{_PIXELS} "
        rf"(?:of )?(?:corner )?{_PROPERTY}(?! on mobile)",
        rf"{_PIXELS} (?:of )?{_PROPERTY} (?:in|on|for|to) (?:every |each |all )?{_ELEMENT}",
    )
)
_NEEDLESS = (
    re.compile(r"(\d) (?=px)"),  # 16 px
    re.compile(r"(\d\.\d*[1-9]|\d(?=\.0))\.?0+(?![\d.])"),  # 1.50em, 16.0px
    re.compile(r"(?<![\d.])(0)px"),
)
"""What follows the group of each changes no value."""
_TEXT_PARTS = ("body", "h1", "h2", "headline", "subhead", "footnote")
_SYNONYMS = {
    "font_size": "size",
    "body_copy": "body",
    "body_text": "body",
    "side": "sides",
    "horizontal": "sides",
    "colour": "color",
    "corner_radius": "radius",
    "border_radius": "radius",
}


@dataclass(frozen=True)
class Claim:
    path: tuple[str, ...]
    value: str
    alternatives: frozenset[str] = frozenset()
    """What the value becomes under some condition of the rule's own."""
    binding: str = ""
    """The path of the binding that makes it, as the rule writes that."""


def claims_of(rule: BrandRule, bindings: list[dict[str, Any]]) -> tuple[Claim, ...]:
    """From its assignments; or, where it has none, from plain statements such as "body is 16px"."""
    if rule.data["polarity"] not in ("must", "should"):
        return ()
    claims: list[Claim] = []
    for binding in bindings[: len(rule.assignments)]:
        value, paths = _plain(binding["default"]), [binding["path"]]
        if rule.element_path and binding["path"].endswith(f".{rule.element_path}"):
            paths.append(rule.element_path)  # "body matches isi.body" sets the body too
        others = frozenset(
            _plain(variant["value"])
            for variant in binding.get("variants", ())
            if "breakpoint" not in str(variant["when"])
        )
        spelt = (part for path in paths if value for part in _spelt_out(path, value))
        claims += (Claim(*part, others, binding["path"]) for part in spelt)
    return tuple(claims if rule.assignments else _stated(rule.text))


def _plain(value: Any) -> str:
    """A literal in one spelling; empty for what cannot be compared."""
    if not isinstance(value, str | int | float):
        return ""
    text = with_long_forms(" ".join(str(value).lower().split()))
    for needless in _NEEDLESS:
        text = needless.sub(r"\1", text)
    return text


def _spelt_out(path: str, value: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """A path in one spelling, with its value. CSS shorthand for padding gives one for each axis."""
    dotted = path.lower().replace("padding_", "padding.").replace("font.size", "size")
    parts = tuple(_SYNONYMS.get(part, part) for part in dotted.split("."))
    parts = parts[1:] if parts[:2] == ("cta", "button") else parts
    lengths = value.split()
    if parts[-1] == "padding" and all(re.fullmatch(rf"{_PIXELS}|0", part) for part in lengths):
        yield (*parts, "vertical"), lengths[0]
        yield (*parts, "sides"), lengths[min(1, len(lengths) - 1)]
    else:
        yield parts, value


def _stated(text: str) -> Iterator[Claim]:
    for found in (match for pattern in _STATEMENTS for match in pattern.finditer(text.lower())):
        if quality := found["quality"] or ("size" if found["element"] in _TEXT_PARTS else None):
            parts = [found["owner"], found["element"], *reversed(quality.split())]
            path = ".".join(filter(None, parts))
            yield from (Claim(*part) for part in _spelt_out(path, _plain(f"{found['px']}px")))
