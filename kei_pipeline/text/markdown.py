"""Parse Markdown (CommonMark with tables) into a tree of blocks.

The `text` of a block has no markup except the backticks around code and four control characters
that mark bold and italic text. Those characters are removed from the input first, so an asterisk
that the author escaped is never mistaken for emphasis.

`text.prose` reads the same parser events, but keeps character offsets instead of a tree.
"""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

from kei_pipeline.limits import MAX_DEPTH, MAX_PARSED_LINES
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.text.commonmark import parse_markdown_events
from kei_pipeline.text.display import strip_terminal_codes

BlockKind = Literal["heading", "paragraph", "code", "list", "item", "table", "row", "cell", "html"]
_ByteRange = dict[str, int]

BOLD, END_BOLD, ITALIC, END_ITALIC = "\x01", "\x02", "\x03", "\x04"

_MARKDOWN_SUFFIXES = (".md", ".mdc", ".markdown", ".mdx", ".txt")
_BLOCK_KINDS: dict[str, BlockKind] = {
    "Heading": "heading",
    "Paragraph": "paragraph",
    "CodeBlock": "code",
    "List": "list",
    "Item": "item",
    "Table": "table",
    "TableHead": "row",
    "TableRow": "row",
    "TableCell": "cell",
}
_CONTAINER_TAGS = {"Item", "List", "Table"}
_START_MARKS = {"Strong": BOLD, "Emphasis": ITALIC}
_END_MARKS = {"Strong": END_BOLD, "Emphasis": END_ITALIC}

_EMPHASIS_MARK = lazy_pattern(f"[{BOLD}-{END_ITALIC}]")
_ITALIC_SPAN = lazy_pattern(f"{ITALIC}([^{ITALIC}{END_ITALIC}]{{1,80}}?)([.,]?){END_ITALIC}")
_INLINE_SYNTAX = lazy_pattern(r"[*_\[<\\&]")
_ATX_HEADING = lazy_pattern(r" {0,3}#{1,6}[ \t]+(.*)")
_MARKER_AND_NO_BREAK_SPACE = lazy_pattern(r"(?m)^( *(?:#{1,6}|[-*+]|\d+\.))\xa0")
_FENCE = lazy_pattern(r"[ \t>]*(`{3,}|~{3,})[ \t]*([^`]*)")
_FORMATTING_TAG = lazy_pattern(r"</?(?:[abiu]|em|strong|su[bp]|kbd)>|<(?:!--|a\s|br\b)", re.I)
_HTML_COMMENT = lazy_pattern(r"(?s)<!--.*?(?:-->|\Z)")
_TAG_ONLY_LINE = lazy_pattern(r"(?m)^</?(?!pre|script|style|textarea)[A-Za-z][^<>\n]*>[ \t]*$")


@dataclass(slots=True)
class MarkdownBlock:
    """A node of the tree: a heading, a paragraph, a list and so on."""

    kind: BlockKind
    line: int
    markdown: str = ""
    """The verbatim source. It is empty for lists, items and tables: their children have it."""
    text: str = ""
    level: int = 0
    """The level of a heading."""
    children: list["MarkdownBlock"] = field(default_factory=list)
    ordered: bool = False
    """Whether a list is numbered."""
    fenced: bool = False
    """Whether a code block has fences, as opposed to indentation."""
    language: str = ""


class Heading(NamedTuple):
    """A heading and the lines that it occupies."""

    level: int
    text: str
    first: int
    """Its first line, counted from 0."""
    end: int
    """The line after its last line."""


def is_markdown_path(path: str) -> bool:
    """Return whether a file is read as Markdown. Files without a suffix are."""
    name = path.rpartition("/")[2].lower()
    return name.endswith(_MARKDOWN_SUFFIXES) or "." not in name.lstrip(".")


def parse_markdown_blocks(text: str) -> list[MarkdownBlock]:
    """Return the blocks of a text. Block quotes are unwrapped, and HTML blocks are left out."""
    return MarkdownBlockTree(truncate_to_line_limit(text)).blocks


def parse_inline_markdown(markdown: str) -> str:
    """Convert one line of Markdown, such as a title, to the form that `Block.text` has."""
    return (
        parse_markdown_blocks(f"# {markdown}")[0].text
        if _INLINE_SYNTAX.search(markdown)
        else markdown
    )


def plain_text(text: str) -> str:
    """Return the text of a block on one line, without emphasis marks.

    Italics that name a term, as in "avoid *simply*", become quotation marks.
    """
    if not text.isprintable():
        text = _EMPHASIS_MARK.sub("", _quote_italic_terms(text) if ITALIC in text else text)
    elif "  " not in text:
        return text.strip()
    return " ".join(text.split())


def blocks_to_plain_text(blocks: list[MarkdownBlock]) -> str:
    """Return the plain text of some blocks, with one line for each paragraph, item or row."""
    lines = []
    for block in blocks:
        if block.kind == "row":
            cells = (plain_text(cell.text) for cell in block.children)
            lines.append("; ".join(filter(None, cells)))
        elif block.kind == "item":
            lines.append(f"- {blocks_to_plain_text(block.children)}")
        elif block.kind == "code":
            lines.append(block.text.strip("\n"))
        else:
            lines.append(blocks_to_plain_text(block.children) or plain_text(block.text))
    return "\n".join(filter(None, lines))


def truncate_to_line_limit(text: str) -> str:
    """Cut a text after `MAX_PARSED_LINES` lines that are not blank.

    The cost of parsing grows with the number of blocks, and 10 MB can contain two million.
    """
    if text.count("\n") < MAX_PARSED_LINES:
        return text
    excess = next(islice(re.finditer(r"(?m)^[^\S\n]*\S", text), MAX_PARSED_LINES, None), None)
    return text[: excess.start()] if excess else text


def clean_pasted_text(text: str) -> str:
    """Remove terminal codes, and the no-break space that word processors put after `##` or `-`."""
    text = strip_terminal_codes(text)
    return _MARKER_AND_NO_BREAK_SPACE.sub(r"\1 ", text) if "\xa0" in text else text


def has_closing_fence(code_block: str) -> bool:
    """Return whether the source of a fenced code block ends with a fence of its own.

    A block that was left open runs to the end of the text, or to the next block's closing fence.
    """
    opening, *others = map(_FENCE.fullmatch, code_block.split("\n"))
    if opening is None:
        return True
    info_strings = [
        fence[2] if fence and fence[1].startswith(opening[1]) else None for fence in others
    ]
    return info_strings[-1:] == [""] and not any(info_strings)


def strip_html_comments(markdown: str) -> str:
    return _HTML_COMMENT.sub("", markdown)


def blank_out_html_comments(markdown: str) -> str:
    """Remove the comments but keep their line breaks, so that line numbers do not change."""
    return _HTML_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), markdown)


def has_visible_text(markdown: str) -> bool:
    """Return whether there is anything but comments and white space."""
    return bool(strip_html_comments(markdown).strip())


def blank_out_code(text: str) -> str:
    """Replace code spans, code blocks and HTML comments with spaces. Line numbers do not change."""
    data = bytearray(text.encode())
    for event, span in parse_markdown_events(text):
        start, end = span["start"], span["end"]
        if isinstance(event, dict) and _is_code_or_comment(event, data[start : start + 4]):
            data[start:end] = re.sub(rb"[^\n]", b" ", data[start:end])
    return data.decode()


class MarkdownBlockTree:
    """The blocks of a Markdown text, built in one pass over the parser's events.

    A cold build spends a tenth of its time here, so measure any change.
    """

    def __init__(self, text: str, first_line: int = 1) -> None:
        self.blocks: list[MarkdownBlock] = []
        self.headings: list[Heading] = []
        """The headings of the document itself, not those inside lists or block quotes."""
        self.html: list[MarkdownBlock] = []
        """The HTML blocks, including comments. They are not in `blocks`."""
        self.fences: list[MarkdownBlock] = []
        """The fenced code blocks, at any depth."""

        text = clean_pasted_text(text)
        self._data = text.encode()
        self._first_line = first_line
        self._line, self._line_offset = first_line, 0  # how far line breaks have been counted
        self._open_blocks = [MarkdownBlock("item", first_line, children=self.blocks)]
        self._excess_depth = self._quote_depth = 0
        self._pieces: list[str] = []  # the inline text since the last block boundary
        self._first_piece = self._last_piece = {"start": 0, "end": 0}
        self._read_events(_blank_out_wrapping_tags(text))

    def _read_events(self, text: str) -> None:
        pieces = self._pieces
        for event, span in parse_markdown_events(text):
            if "Text" in event:
                piece = event["Text"]
            elif "Start" in event:
                piece = self._start(event["Start"], span)
            elif "End" in event:
                piece = self._end(event["End"], span)
            else:
                piece = self._get_inline_text(event, span)
            if piece:
                if not pieces:
                    self._first_piece = span
                pieces.append(piece)
                self._last_piece = span

    def _start(self, tag: Any, span: _ByteRange) -> str:
        """Handle the start of an element, and return its emphasis mark, if it has one."""
        (name,) = (tag,) if type(tag) is str else tag
        if name not in _BLOCK_KINDS:
            self._quote_depth += name == "BlockQuote"
            if name == "HtmlBlock":
                self._add_html(span)
            return _START_MARKS.get(name, "")
        if self._pieces:
            self._end_implicit_paragraph()
        if len(self._open_blocks) > 2 * MAX_DEPTH:  # deeper text joins the deepest block
            self._excess_depth += 1
            return ""
        block = MarkdownBlock(_BLOCK_KINDS[name], self._advance_to(span["start"]))
        if name == "Heading":
            block.level = int(tag[name]["level"][1])
        elif name == "List":
            block.ordered = tag[name] is not None
        elif name == "CodeBlock" and tag[name] != "Indented":
            block.fenced, block.language = True, tag[name]["Fenced"].partition(" ")[0].lower()
            self.fences.append(block)
        self._open_blocks[-1].children.append(block)
        self._open_blocks.append(block)
        return ""

    def _end(self, tag: Any, span: _ByteRange) -> str:
        """Handle the end of an element, and return its emphasis mark, if it has one."""
        (name,) = (tag,) if type(tag) is str else tag
        if name not in _BLOCK_KINDS:
            self._quote_depth -= name == "BlockQuote"
            self._last_piece = span
            return _END_MARKS.get(name, "")
        if self._excess_depth or name in _CONTAINER_TAGS:
            if self._pieces:
                self._end_implicit_paragraph()
            if self._excess_depth:
                self._excess_depth -= 1
            else:
                self._open_blocks.pop()
            return ""
        block = self._open_blocks.pop()
        source = self._data[span["start"] : span["end"]].decode()
        block.markdown, block.text = source.strip(), "".join(self._pieces)
        if name == "Heading":
            self._end_heading(block, source.rstrip("\n"))
        elif name == "CodeBlock" and "<" in source:
            block.text = _restore_html_tags_in_code(block)
        self._pieces.clear()
        return ""

    def _get_inline_text(self, event: Any, span: _ByteRange) -> str:
        if type(event) is str:
            return "\n" if event.endswith("Break") else ""
        if "Code" in event:
            return self._data[span["start"] : span["end"]].decode()
        return _convert_inline_html_tag(event["InlineHtml"]) if "InlineHtml" in event else ""

    def _add_html(self, span: _ByteRange) -> None:
        if self._pieces:  # the paragraph above still needs its line number, so do not advance
            line = self._line + self._data.count(b"\n", self._line_offset, span["start"])
        else:
            line = self._advance_to(span["start"])
        self.html.append(
            MarkdownBlock("html", line, self._data[span["start"] : span["end"]].decode())
        )

    def _end_heading(self, block: MarkdownBlock, source: str) -> None:
        """Rewrite a heading in the `## Title` form, and list it if it belongs to the document."""
        title, line_count = _get_heading_title(source), source.count("\n") + 1
        unpadded = title if source == block.markdown else _get_heading_title(block.markdown)
        block.markdown = f"{'#' * block.level} {unpadded}"
        # Under several lines of text, the author meant `---` as a horizontal rule.
        intended = bool(title) if line_count == 1 else line_count == 2
        if intended and len(self._open_blocks) == 1 and not self._quote_depth:
            first = block.line - self._first_line
            self.headings.append(Heading(block.level, title, first, first + line_count))

    def _end_implicit_paragraph(self) -> None:
        """Put the pending text in a paragraph. The parser emits none for items of a tight list."""
        start = self._first_piece["start"]
        start -= self._data[start - 1] in b"[\\"
        markdown = self._data[start : self._last_piece["end"]].decode()
        paragraph = MarkdownBlock(
            "paragraph", self._advance_to(start), markdown, "".join(self._pieces)
        )
        self._open_blocks[-1].children.append(paragraph)
        self._pieces.clear()

    def _advance_to(self, offset: int) -> int:
        """Count line breaks up to a byte offset, and return its line number."""
        if offset > self._line_offset:
            self._line += self._data.count(b"\n", self._line_offset, offset)
            self._line_offset = offset
        return self._line


def _quote_italic_terms(text: str) -> str:
    from kei_pipeline import lexicon  # a build with no changes does not load the TOML parser

    def quote(italics: re.Match[str]) -> str:
        term, punctuation = italics.groups()
        is_stress = term.lower() in lexicon.load_word_list("english", "italics.stressed_words")
        return italics[0] if is_stress or term[0] in '"“`' else f'"{term}"{punctuation}'

    names_term = lexicon.compile_named_regex("english", "italics.term_introduction").search(text)
    return _ITALIC_SPAN.sub(quote, text) if names_term else text


def _get_heading_title(source: str) -> str:
    """Return the Markdown of a heading without its hashes or its underline."""
    if underlined := source.rpartition("\n")[0].strip():
        return underlined
    title = atx[1].rstrip(" \t") if (atx := _ATX_HEADING.match(source)) else ""
    # A regular expression for the closing hashes would take quadratic time on a run of spaces.
    unclosed = title.rstrip("#")
    return unclosed.rstrip(" \t") if unclosed.endswith((" ", "\t")) else title


def _is_code_or_comment(event: dict[str, Any], first_bytes: bytearray) -> bool:
    tag = event.get("Start")
    if tag == "HtmlBlock" or "InlineHtml" in event:
        return first_bytes == b"<!--"
    return "Code" in event or (isinstance(tag, dict) and "CodeBlock" in tag)


def _blank_out_wrapping_tags(text: str) -> str:
    """Blank out lines such as `<rules>`. CommonMark would read the text inside as raw HTML."""
    if "\n<" not in text and not text.startswith("<"):
        return text
    return _TAG_ONLY_LINE.sub(lambda tag: " " * len(tag[0].encode()), text)


def _restore_html_tags_in_code(block: MarkdownBlock) -> str:
    """Return the text of a code block with the lines that `_blank_out_wrapping_tags` removed."""
    source_lines = block.markdown.split("\n")[block.markdown.startswith(("```", "~~~")) :]
    pairs = zip(block.text.split("\n")[:-1], source_lines, strict=False)
    return "".join(f"{line if line.strip() else original}\n" for line, original in pairs)


def _convert_inline_html_tag(tag: str) -> str:
    """Drop a formatting tag, but keep `<name>` and the `<T>` of `List<T>`, which are text."""
    if tag[:3].lower() == "<br":
        return "\n"
    return "" if _FORMATTING_TAG.match(tag) or tag == "</a>" else tag
