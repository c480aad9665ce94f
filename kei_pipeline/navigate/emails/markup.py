"""Parse HTML or MJML into elements and text that remember their offsets in the file."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from html.parser import HTMLParser
from typing import NamedTuple

from kei_pipeline.navigate.emails.vocabulary import get_pattern, get_words
from kei_pipeline.text.lines import LineIndex

MASK = "\ue000"
"""Stands for each character of a merge tag, a URL or an address."""
ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]\w{1,31});?")

# Outlook reads the markup between these markers, so only the markers are removed.
_CONDITIONAL_MARKER = re.compile(
    r"<!(?:--)?\[if [^\]]{0,100}\]>(?:<!-- ?-->|<!-->| ?-->)?|(?:<!-- ?)?<!\[endif\](?:--)?>|<!\[",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""([^\s=/<>"']+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""")
_TEXT_UNIT = re.compile(rf"{ENTITY.pattern}|.", re.DOTALL)
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:max-height|opacity)\s*:\s*0(?![.\d])", re.I
)
_INVISIBLE = frozenset("\u00ad\u034f\u200b\u200c\u200d\u2060\ufeff")
_PLAIN_CHARACTERS = {"’": "'", "‘": "'", "\u2011": "-"}
_CLOSED_BY_SIBLING = frozenset({"p", "li", "td", "th", "tr"})
_MAX_DEPTH = 200  # deeper elements become siblings, as they do in a browser


class Span(NamedTuple):
    """Offsets in the file."""

    start: int
    end: int

    def has(self, offset: int) -> bool:
        return self.start <= offset < self.end


class Attribute(NamedTuple):
    value: str
    """As it is written, with its entities."""
    start: int


@dataclass(eq=False)
class Element:
    tag: str
    start: int
    content_start: int
    end: int
    attributes: dict[str, Attribute] = field(default_factory=dict)
    parent: "Element | None" = None
    children: list["Element"] = field(default_factory=list)
    hidden: bool = False
    unread: bool = False
    """Whether its content is something other than text, such as CSS."""

    def get(self, name: str) -> str:
        return html.unescape(self.attributes[name].value).strip() if name in self.attributes else ""

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def start_tag(self) -> Span:
        return Span(self.start, self.content_start)

    def iter_ancestors(self) -> Iterator["Element"]:
        element = self.parent
        while element:
            yield element
            element = element.parent


class MappedText:
    """Text as a reader sees it, with a line per block, and the place of each character."""

    def __init__(self) -> None:
        self._characters: list[str] = []
        self._starts: list[int] = []
        self._ends: list[int] = []

    def add(self, source: str, span: Span) -> None:
        for unit in _TEXT_UNIT.finditer(source, *span):
            for character in html.unescape(unit[0]):
                if character.isspace():
                    self.separate(" ", unit.start())
                elif character not in _INVISIBLE:
                    self._append(_PLAIN_CHARACTERS.get(character, character), *unit.span())

    def separate(self, separator: str, offset: int) -> None:
        if self._characters and not self._characters[-1].isspace():
            self._append(separator, offset, offset)
        elif self._characters and separator == "\n":
            self._characters[-1] = separator

    @cached_property
    def text(self) -> str:
        return "".join(self._characters)

    @cached_property
    def prose(self) -> str:
        """The text with its URLs, email addresses and handles masked."""
        return get_pattern("markup.url").sub(lambda url: MASK * len(url[0]), self.text)

    def locate(self, start: int, end: int) -> Span:
        """Return the part of the file that a part of the text comes from."""
        return Span(self._starts[start], self._ends[end - 1])

    def find_range(self, span: Span) -> tuple[int, int]:
        """Return the part of the text that comes from a part of the file."""
        return bisect_left(self._starts, span.start), bisect_left(self._starts, span.end)

    def read(self, span: Span) -> str:
        return self.text[slice(*self.find_range(span))].strip()

    def _append(self, character: str, start: int, end: int) -> None:
        self._characters.append(character)
        self._starts.append(start)
        self._ends.append(end)


class EmailDocument(HTMLParser):
    """A parsed email. Like a mail client, it accepts any markup, however broken."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.original = text
        self.source = _mask_templating(text)
        """The file with its merge tags masked. Offsets are the same as in the original."""
        self.root = Element("", 0, 0, len(text))
        self.elements: list[Element] = []
        self.comments: list[tuple[int, str]] = []
        self.visible = MappedText()
        self.unseen = MappedText()
        """The title, the preheader, other hidden text and alt text."""
        self._lines = LineIndex(text)
        self._open = [self.root]
        self._text_start: int | None = None
        self.feed(self.source)
        self.close()
        self._end_text(len(text))

    @cached_property
    def is_complete(self) -> bool:
        """Whether it is a whole email, and not a component or a file that includes others."""
        is_whole = bool(self.find_all("html", "body", "mjml", "mj-body"))
        return is_whole and not get_pattern("markup.include").search(self.original)

    def find_all(self, *tags: str) -> list[Element]:
        return [element for element in self.elements if element.tag in tags]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        start = self._end_text()
        end = start + len(self.get_starttag_text() or "")
        is_sibling = tag in _CLOSED_BY_SIBLING and self._open[-1].tag == tag
        if is_sibling or len(self._open) > _MAX_DEPTH:
            self._open.pop().end = start
        parent = self._open[-1]
        element = Element(tag, start, end, len(self.source), parent=parent)
        for match in _ATTRIBUTE.finditer(self.source, start + len(tag) + 1, end):
            group = match.lastindex or 1
            value = Attribute(match[group] if group > 1 else "", match.start(group))
            element.attributes.setdefault(match[1].lower(), value)
        element.hidden = parent.hidden or _is_hidden(element)
        element.unread = parent.unread or tag in get_words("markup.unread")
        parent.children.append(element)
        self.elements.append(element)
        self._separate_blocks(tag, start)
        if alt := element.attributes.get("alt"):
            self.unseen.add(self.source, Span(alt.start, alt.start + len(alt.value)))
            self.unseen.separate("\n", end)
        if tag in get_words("markup.void"):
            element.end = end
        else:
            self._open.append(element)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if (element := self.elements[-1]) is self._open[-1]:
            self._open.pop().end = element.content_start

    def handle_endtag(self, tag: str) -> None:
        start = self._end_text()
        self._separate_blocks(tag, start)
        if any(element.tag == tag for element in self._open):
            while (element := self._open.pop()).tag != tag:
                element.end = start
            element.end = start

    def handle_data(self, data: str) -> None:
        if self._text_start is None:
            self._text_start = self._offset

    def handle_comment(self, data: str) -> None:
        self.comments.append((self._end_text(), data.strip()))

    def handle_decl(self, decl: str) -> None:
        self._end_text()

    def handle_pi(self, data: str) -> None:
        self._end_text()

    @property
    def _offset(self) -> int:
        line, column = self.getpos()
        return self._lines.span(line)[0] + column

    def _end_text(self, offset: int | None = None) -> int:
        """Record the text that ends at an offset, by default the parser's. Return that offset."""
        offset = self._offset if offset is None else offset
        if self._text_start is not None and not self._open[-1].unread:
            text = self.unseen if self._open[-1].hidden else self.visible
            text.add(self.source, Span(self._text_start, offset))
        self._text_start = None
        return offset

    def _separate_blocks(self, tag: str, offset: int) -> None:
        if tag not in get_words("markup.inline"):
            for text in (self.visible, self.unseen):
                text.separate(" " if tag == "br" else "\n", offset)


def _mask_templating(text: str) -> str:
    def blank(match: re.Match[str]) -> str:
        return re.sub(r".", " ", match[0])

    text = get_pattern("markup.statement").sub(blank, _CONDITIONAL_MARKER.sub(blank, text))
    return get_pattern("markup.value").sub(lambda match: re.sub(r".", MASK, match[0]), text)


def _is_hidden(element: Element) -> bool:
    names = f"{element.get('class')} {element.get('id')}"
    return bool(
        element.tag in get_words("markup.preview")
        or "hidden" in element.attributes
        or _HIDING_STYLE.search(element.get("style"))
        or (element.tag in ("div", "span") and get_pattern("markup.preview_class").search(names))
    )
