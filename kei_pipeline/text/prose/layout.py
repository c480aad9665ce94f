"""The result of reading a document, and the code that the format readers share.

All offsets count characters.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kei_pipeline import lexicon

Span = tuple[int, int]
BlockKind = Literal["paragraph", "heading", "item", "cell", "code"]

# A tag cannot contain its own opening, so an unclosed tag costs only a single scan.
TEMPLATE_TAG = "|".join(
    rf"{opening}(?:(?!{opening})[\s\S])*?{closing}"
    for opening, closing in ((r"\{\{", r"\}\}+"), (r"\{%", r"%\}"), (r"\{#[\s-]", r"#\}"))
)
HTML_COMMENT = r"<!--(?:(?!<!--)[\s\S])*?-->"


class ProseBlock(NamedTuple):
    start: int
    end: int
    kind: BlockKind


class ProseLayout(NamedTuple):
    """Where the prose of a document is, and which parts of it to mask."""

    blocks: list[ProseBlock]
    """The blocks in order. Whole lines that are not prose have the kind "code"."""
    holes: list[Span]
    """Code, URLs and variables. In a sentence, each counts as one unknown word."""
    marks: list[Span]
    """Markup that is not displayed, such as the tags around a word."""
    comments: list[Span]


class IndentedLine(NamedTuple):
    start: int
    """The offset of the first character that is not white space."""
    text: str
    """The line without leading and trailing white space."""
    indent: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def after(self, size: int) -> "IndentedLine":
        """Return the rest of the line after a marker of this size."""
        rest = self.text[size:].lstrip()
        taken = len(self.text) - len(rest)
        return IndentedLine(self.start + taken, rest, self.indent + taken)


class LineBasedMarkupReader:
    """The base class of line-based readers. `read_next` consumes one construct."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = list(_split_lines(text))
        self.index = 0
        self.layout = ProseLayout([], [], [], [])

    def read(self) -> ProseLayout:
        while self.index < len(self.lines):
            line = self.take()
            if line.text:
                self.read_next(line)
        for block in self.layout.blocks:
            if block.kind != "code":
                self.read_inline(block)
        return self.layout

    def read_next(self, line: IndentedLine) -> None:
        raise NotImplementedError

    def read_inline(self, block: ProseBlock) -> None:
        raise NotImplementedError

    def peek(self) -> IndentedLine:
        """Return the next line without consuming it. Past the end, the line is blank."""
        return self.lines[self.index] if self.index < len(self.lines) else IndentedLine(0, "", 0)

    def take(self) -> IndentedLine:
        line = self.peek()
        self.index += 1
        return line

    def add(self, start: int, end: int, kind: BlockKind) -> None:
        if start < end:
            self.layout.blocks.append(ProseBlock(start, end, kind))
            if kind == "code":
                self.layout.holes.append((start, end))

    def add_inline(self, found: re.Match[str], shown: Span | None = None) -> None:
        """Record inline markup. Only the `shown` span is prose; without one, it is all a hole."""
        if found[0].startswith("<!--"):
            self.layout.comments.append(found.span())
        elif shown and shown[0] < shown[1]:
            self.layout.marks.extend([(found.start(), shown[0]), (shown[1], found.end())])
        else:
            self.layout.holes.append(found.span())


def load_markup_keywords(markup: str, key: str) -> frozenset[str]:
    """Return a list of names from `lexicon/markup.toml`."""
    return lexicon.load_word_list("markup", f"{markup}.{key}")


def _split_lines(text: str) -> Iterator[IndentedLine]:
    offset = 0
    for line in text.split("\n"):
        margin = line[: len(line) - len(line.lstrip())] if line.strip() else ""
        yield IndentedLine(offset + len(margin), line.strip(), len(margin.expandtabs()))
        offset += len(line) + 1
