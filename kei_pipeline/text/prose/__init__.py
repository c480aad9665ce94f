"""Find the sentences of a document, and mask its code and URLs.

A reader for each markup format finds the blocks of prose. The rest is the same for all formats.
Masking replaces a piece of code with a hole, `§`, and pads it to the same length, so an offset in
the masked text is also an offset in the original.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.text.file_types import detect_markup
from kei_pipeline.text.prose.layout import BlockKind, ProseBlock, ProseLayout, Span
from kei_pipeline.text.prose.markdown import read_markdown, read_mdx, read_plain_text
from kei_pipeline.text.sentences import sentence_spans

HOLE = "§"
_FILL = "\0"  # pads a hole or replaces hidden markup; kei rejects files that contain it

_FRONT_MATTER = lazy_pattern(
    r"---[ \t\r]*\n(?:\s*#[^\n]*\n)*[\w-]+:.*?\n---[ \t\r]*(?=\n|\Z)"
    r"|\+\+\+[ \t\r]*\n.*?\n\+\+\+[ \t\r]*(?=\n|\Z)",
    re.DOTALL,
)
_RST_MARKUP = lazy_pattern(r"^\.\. (?:[\w:-]+::|_[\w -]+:)", re.MULTILINE)
_STRAIGHT_QUOTES = str.maketrans("‘’“”\u00a0\u202f\r", "''\"\"   ")
_HTML_COMMENT = lazy_pattern(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_URL = lazy_pattern(r"https?://[^\s<>\"'\0]*[^\s<>\"'\0.,;:!?)\]*_]")
_HIDDEN_ATTRIBUTE = (
    lazy_pattern(  # HTML attributes that are not displayed; starting at `=` is faster
        r"(=(?:(?<=href=)|(?<=src=)|(?<=align=)|(?<=class=)|(?<=\sid=)|(?<=style=))[\"'])"
        r"([^\n<>\"'\0]+(?=[\"'])|[^\s<>\"'\0]+)"
    )
)
_QUOTE_MARKS = lazy_pattern(r"(?<=\n)[ \t]*>[> \t]*")
_LINE = lazy_pattern(r"\S(?:[^\n]*\S)?")
_SECTION_NUMBER = lazy_pattern(r"\d{1,3}\.\s+(?=[^\sa-z])")
_LEADING_SPACE = lazy_pattern(r"(?:\0*\s)*(?:\0+\Z)?")
_FILL_OR_SPACES = lazy_pattern(r"\0+|\s{2,}")


class Sentence(NamedTuple):
    """A sentence. `text` is the verbatim text between the offsets `start` and `end`."""

    start: int
    end: int
    text: str
    block: BlockKind = "paragraph"


class SearchableProseText:
    """The text that a guard matches against, with a map back to the original offsets."""

    def __init__(self, mask: str, spans: Iterable[Span], *, collapse: bool) -> None:
        """Join the spans of the mask with line breaks. `collapse` also normalizes white space."""
        self._mask = mask
        self._view_offsets: list[int] = []
        self._source_offsets: list[int] = []
        self._size = 0
        self.text = "\n".join([self._add_piece(start, end, collapse) for start, end in spans])

    def _add_piece(self, start: int, end: int, collapse: bool) -> str:
        kept, position = [], start
        for gap in _FILL_OR_SPACES.finditer(self._mask, start, end):
            filled = self._mask[gap.start()] == _FILL
            if filled or collapse:
                kept.append(self._keep(position, gap.start() + (not filled)))
                position = gap.end()
        kept.append(self._keep(position, end))
        self._size += 1
        piece = "".join(kept)
        return piece.replace("\n", " ").replace("\t", " ") if collapse else piece

    def _keep(self, start: int, end: int) -> str:
        self._view_offsets.append(self._size)
        self._source_offsets.append(start)
        self._size += end - start
        return self._mask[start:end]

    def source(self, start: int, end: int) -> Span:
        """Convert a span of the view to a span of the original. A hole covers all that it hides."""
        last = min(self._source_offset(end - 1) + 1, len(self._mask))
        in_hole = self._mask.startswith(HOLE + _FILL, last - 1)
        if in_hole and (fill := _FILL_OR_SPACES.match(self._mask, last)):
            last = fill.end()
        return self._source_offset(start), last

    def _source_offset(self, offset: int) -> int:
        index = bisect_right(self._view_offsets, offset) - 1
        return self._source_offsets[index] + offset - self._view_offsets[index]


class ProseDocument:
    """A parsed document. The path determines the format, which is Markdown by default."""

    def __init__(self, text: str, path: str = "") -> None:
        self.text, self.path = text, path
        self._layout = _parse_prose_layout(text, path)
        self.blocks, self.comments = self._layout.blocks, self._layout.comments

    @cached_property
    def plain(self) -> str:
        """The text with curly quotes replaced by straight ones."""
        return self.text.translate(_STRAIGHT_QUOTES).replace(_FILL, " ")

    @cached_property
    def masked(self) -> str:
        """`plain` without comments, and with a hole for each piece of code and each URL."""
        parts, position = [], 0
        hidden = [(start, end, HOLE) for start, end in self._layout.holes]
        hidden += [(start, end, _FILL) for start, end in self._layout.marks]
        for start, end, first in sorted(hidden, key=lambda span: (span[0], -span[1])):
            if (start := max(start, position)) < end:
                parts += [self.plain[position:start], first.ljust(end - start, _FILL)]
                position = end
        mask = _HTML_COMMENT.sub(_replace_with_spaces, "".join([*parts, self.plain[position:]]))
        mask = _HIDDEN_ATTRIBUTE.sub(lambda tag: tag[1] + _make_mask_placeholder(len(tag[2])), mask)
        return _URL.sub(lambda url: _make_mask_placeholder(len(url[0])), mask)

    def spans(self, *, in_code: bool = False) -> Iterator[tuple[int, int, BlockKind]]:
        """Yield the span of each sentence. `in_code` also includes lines of code and comments."""
        mask = self.masked
        for block in self.blocks:
            if block.kind == "code":
                lines = _LINE.finditer(self.text, block.start, block.end) if in_code else ()
                yield from ((*line.span(), block.kind) for line in lines)
                continue
            for start, end in _split_block_into_sentences(mask, block):
                piece = (self.plain if in_code else mask)[start:end]
                if words := _LEADING_SPACE.sub("", piece, count=1):
                    first = end - len(words)
                    yield first, first + len(words.rstrip()), block.kind

    def by_sentence(
        self, *, in_code: bool = False, heading_marks: bool = False
    ) -> SearchableProseText:
        """Return a view with one sentence per line. `heading_marks` keeps the `#` of headings."""
        mask = _QUOTE_MARKS.sub(_replace_with_spaces, self.plain if in_code else self.masked)
        spans = (
            (self._heading_start(start) if heading_marks and kind == "heading" else start, end)
            for start, end, kind in self.spans(in_code=in_code)
        )
        return SearchableProseText(mask, spans, collapse=True)

    def verbatim_view(self, *, in_code: bool = False) -> SearchableProseText:
        """Return a view that keeps the original lines and spacing."""
        mask = self.plain if in_code else self.masked
        return SearchableProseText(mask, [(0, len(self.text))], collapse=False)

    def _heading_start(self, start: int) -> int:
        marks = re.search(r"#{1,6}[ \t]+\Z", self.text[max(0, start - 12) : start])
        return start - len(marks[0]) if marks else start


def find_sentences(text: str, path: str = "") -> list[Sentence]:
    """Return the sentences of a document. A heading, list item or table cell also ends one.

    Code blocks, front matter, comments and block markers are not part of any sentence.
    """
    return [
        Sentence(start, end, text[start:end], kind)
        for start, end, kind in ProseDocument(text, path).spans()
    ]


def _parse_prose_layout(text: str, path: str) -> ProseLayout:
    """Find the blocks of a document. Any format may start with YAML or TOML front matter."""
    size = header.end() if (header := _FRONT_MATTER.match(text)) else 0
    layout = _choose_markup_reader(text, path)("\n" * size + text[size:])
    if size:
        layout.blocks.insert(0, ProseBlock(0, size, "code"))
        layout.holes.append((0, size))
    return layout


def _choose_markup_reader(text: str, path: str) -> Callable[[str], ProseLayout]:
    """Choose the reader for a document. The rarer ones are imported only when needed."""
    markup = detect_markup(path)
    if markup == "rst" or (markup == "text" and _RST_MARKUP.search(text)):  # Sphinx allows .txt
        from kei_pipeline.text.prose.rst import read_rst

        return read_rst
    if markup == "asciidoc":
        from kei_pipeline.text.prose.asciidoc import read_asciidoc

        return read_asciidoc
    return {"mdx": read_mdx, "text": read_plain_text}.get(markup, read_markdown)


def _split_block_into_sentences(mask: str, block: ProseBlock) -> Iterator[Span]:
    """Yield the sentences. A number, as in `2. Setup`, is separate, so that `^` matches a word."""
    start = block.start
    if number := _SECTION_NUMBER.match(mask, start, block.end):
        yield number.span()
        start = number.end()
    yield from sentence_spans(mask, start, block.end)


def _make_mask_placeholder(size: int) -> str:
    return HOLE + _FILL * (size - 1)


def _replace_with_spaces(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])
