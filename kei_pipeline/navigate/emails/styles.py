"""Find the colours, fonts and lengths that an email sets in CSS, in attributes and in MJML."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import tinycss2
from tinycss2.color4 import parse_color

from kei_pipeline.navigate.emails.markup import ENTITY, MASK, Element, EmailDocument, Span
from kei_pipeline.navigate.emails.vocabulary import get_table
from kei_pipeline.text.lines import LineIndex

StyleKind = Literal["colour", "font", "size", "radius"]

_COLOUR_PROPERTY = re.compile(r"colou?r|background|border|outline|^(?:fill|stroke)$|^--")
_PROPERTY_BY_ATTRIBUTE = {"face": "font-family", "text": "color", "link": "color", "vlink": "color"}
_STYLE_ATTRIBUTE = re.compile(r"color\d?$|border|^font-(?:family|size)$")
_BARE_HEX = re.compile(r"[0-9a-fA-F]{6}")
PIXELS_PER_UNIT = {"px": 1, "pt": 4 / 3, "rem": 16}
_MAX_NESTING = 8


class StyleValue(NamedTuple):
    kind: StyleKind
    value: str
    """A colour as `#rrggbb`, the first family of a font stack, or a number of pixels."""
    span: Span
    property: str
    element: Element | None
    """None if it is set for many elements, in a style block or in `mj-attributes`."""


def find_style_values(document: EmailDocument) -> Iterator[StyleValue]:
    """Yield the values in use. Hidden elements and styles that select nothing are left out."""
    names = {
        name
        for element in document.elements
        for attribute in ("class", "id", "css-class", "mj-class")
        for name in element.get(attribute).split()
    }
    for element in document.elements:
        if element.tag in ("style", "mj-style"):
            css = _Css(document.source[element.content_start : element.end], element.content_start)
            yield from css.read_rules(tinycss2.parse_stylesheet(css.text, True, True), names)
        elif not element.hidden and (element.tag != "mj-class" or element.get("name") in names):
            yield from _read_attributes(element)


def parse_colour(value: Any) -> str | None:
    """Return a CSS colour as `#rrggbb`, whatever its opacity. A transparent one gives None."""
    try:
        colour = parse_color(value)
        if colour is None or isinstance(colour, str) or not colour.alpha:
            return None
        channels = [round(255 * min(max(c or 0, 0), 1)) for c in colour.to("srgb").coordinates]
    except (NotImplementedError, ValueError):  # a colour space that mail clients do not have
        return None
    return f"#{bytes(channels).hex()}"


def _read_attributes(element: Element) -> Iterator[StyleValue]:
    owner = None if element.unread else element
    for name, (raw, start) in element.attributes.items():
        # Padding keeps the offsets of the text after an entity.
        css = _Css(ENTITY.sub(lambda e: html.unescape(e[0]).ljust(len(e[0])), raw), start, owner)
        span, name = Span(start, start + len(raw)), _PROPERTY_BY_ATTRIBUTE.get(name, name)
        if name == "style":
            yield from css.read_rules(tinycss2.parse_blocks_contents(css.text, True, True), set())
        elif name == "size" and element.tag == "font" and re.fullmatch("[1-7]", raw):
            pixels = get_table("markup")["legacy_font_sizes"][int(raw) - 1]
            yield StyleValue("size", str(pixels), span, "font-size", owner)
        elif "color" in name and _BARE_HEX.fullmatch(raw):
            yield StyleValue("colour", f"#{raw.lower()}", span, name, owner)
        elif _STYLE_ATTRIBUTE.search(name):
            yield from css.read_value(name, tinycss2.parse_component_value_list(css.text, True))


class _Css:
    """A piece of CSS at an offset in the file."""

    def __init__(self, text: str, offset: int, element: Element | None = None) -> None:
        self.text = re.sub(r"[\r\f]", " ", text)
        self._offset, self._element, self._lines = offset, element, LineIndex(text)

    def read_rules(
        self, nodes: Iterable[Any], names: set[str], depth: int = 0
    ) -> Iterator[StyleValue]:
        for node in nodes if depth < _MAX_NESTING else ():
            if node.type == "declaration":
                yield from self.read_value(node.lower_name, node.value)
            elif (node.type == "qualified-rule" and _may_select(node.prelude, names)) or (
                node.type == "at-rule" and node.lower_at_keyword in ("media", "supports")
            ):
                contents = tinycss2.parse_blocks_contents(node.content or [], True, True)
                yield from self.read_rules(contents, names, depth + 1)

    def read_value(self, name: str, tokens: Sequence[Any]) -> Iterator[StyleValue]:
        tokens = [token for token in tokens if token.type not in ("whitespace", "comment")]
        if name == "font":
            first = list(takewhile(lambda token: token != ",", tokens))
            sizes = [i for i, t in enumerate(first) if t.type in ("dimension", "percentage")]
            if sizes:
                rest = tokens[sizes[0] + 1 :]
                yield from self.read_value("font-size", [tokens[sizes[0]]])
                yield from self.read_value("font-family", rest[2:] if rest[:1] == ["/"] else rest)
        elif name == "font-family":
            yield from self._read_first_family(tokens)
        elif name in ("font-size", "border-radius"):
            kind: StyleKind = "size" if name == "font-size" else "radius"
            for token in tokens:
                if token.type == "dimension" and token.lower_unit in PIXELS_PER_UNIT:
                    pixels = token.value * PIXELS_PER_UNIT[token.lower_unit]
                    yield self._make_value(kind, f"{pixels:g}", name, token, token)
        elif _COLOUR_PROPERTY.search(name) and not _is_absent_border(name, tokens):
            yield from self._read_colours(name, tokens)

    def _read_first_family(self, tokens: Sequence[Any]) -> Iterator[StyleValue]:
        words = list(takewhile(lambda token: token.type in ("ident", "string"), tokens))
        family = " ".join(" ".join(word.value for word in words).split())
        if family and MASK not in family:
            yield self._make_value("font", family, "font-family", words[0], words[-1])

    def _read_colours(self, name: str, tokens: Sequence[Any]) -> Iterator[StyleValue]:
        for token in tokens:
            is_gradient = token.type == "function" and token.lower_name.endswith("gradient")
            for part in token.arguments if is_gradient else [token]:
                if colour := parse_colour(part):
                    yield self._make_value("colour", colour, name, part, part)

    def _make_value(
        self, kind: StyleKind, value: str, name: str, first: Any, last: Any
    ) -> StyleValue:
        start, last_start = (
            self._lines.span(token.source_line)[0] + token.source_column - 1
            for token in (first, last)
        )
        end = min(last_start + len(last.serialize()), len(self.text))
        span = Span(self._offset + start, self._offset + end)
        return StyleValue(kind, value, span, name, self._element)


def _may_select(prelude: Sequence[Any], names: set[str]) -> bool:
    """Return whether the email has every class and id of one of the selectors in a list."""
    results = [True]
    for before, token in zip([None, *prelude], prelude, strict=False):
        if token == ",":
            results.append(True)
        elif token.type == "hash" or (token.type == "ident" and before == "."):
            results[-1] &= token.value in names
    return any(results)


def _is_absent_border(name: str, tokens: Sequence[Any]) -> bool:
    return "border" in name and any(getattr(t, "value", None) in (0, "none") for t in tokens)
