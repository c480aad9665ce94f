"""Read AsciiDoc, in the dialect of Asciidoctor and Antora."""

import re

from kei_pipeline.text.prose.layout import (
    HTML_COMMENT,
    TEMPLATE_TAG,
    BlockKind,
    IndentedLine,
    LineBasedMarkupReader,
    ProseBlock,
    ProseLayout,
    load_markup_keywords,
)

_VERBATIM = re.compile(r"(?:-{4,}|\.{4,}|\+{4,}|/{4,}|[,:]={3,})\Z|```")
_CONTAINER = re.compile(r"={4,}|\*{4,}|_{4,}|--|\+|'{3,}|<<<|---|\*\*\*")
_TABLE = re.compile(r"[|!]={3,}")
_ATTRIBUTES = re.compile(r"\[(?P<style>[\w-]*).*\]")
_SETTING = re.compile(r":!?\w[\w-]*!?:(?:\s.*)?|[\w-]+::(?!\s)[^\[]*\[.*\]|//.*")
_HEADING = re.compile(r"(?:={1,6}|#{1,6})\s|\.(?=[^\s.])")
_ITEM = re.compile(r"(?:\*+|-|\.+|\d+\.|<(?:\d+|\.)>)\s+(?:\[[ x*]\]\s)?")
_TERM = re.compile(r"(?P<term>.*?[^\s:;])(?::{2,4}|;;)(?!\S)")
_LABEL = re.compile(r"(?:NOTE|TIP|IMPORTANT|WARNING|CAUTION):\s|>\s")
_CELL_MARK = re.compile(r"(?:(?<!\S)(?P<layout>[\d.+*<^>]*)(?P<style>[adehlms]?))?(?<!\\)\|")
_COLUMNS = re.compile(r'\bcols="([^"]*)"')
_CODE_STYLES = ("l", "m")  # the literal and monospace styles of a column or cell
_INLINE = re.compile(
    r"(?P<quote>[\"'])`(?=[^\s`])(?P<quoted>(?:[^`]|(?<![\"'])`[^`\"']+`)+?)`(?P=quote)"
    rf"|``.+?``|(?<!\w)`(?!\s)[^`]+`|(?<![\w+])(?P<plus>\+{{1,3}})[^\s+][^+]*(?P=plus)(?!\w)"
    rf"|{HTML_COMMENT}|{TEMPLATE_TAG}"
    r"|<<[^<>,]+(?:,\s*(?P<title>[^<>]+))?>>"
    r"|(?:(?<![\w:/.-])(?P<macro>[a-z]+):[^\s\[]*|(?<![^\s(|*_])\{[\w-]+\}[^\s\[]*)"
    r"\[(?P<label>[^\[\]]*?)\^?(?:,\s*\w+=[^\[\]]*)?\]"
    r"|\{[\w:-]+\}|&[a-z]+;"
    r"|(?P<mark>\[\[[^\[\]]+\]\]|\[[.#\w-]+\](?=[#*_`])|(?<=\s)\+$)",
    re.MULTILINE,
)


def read_asciidoc(text: str) -> ProseLayout:
    return _AsciiDocReader(text).read()


class _AsciiDocReader(LineBasedMarkupReader):
    _style = ""
    """The style of the next block, such as `source`, from the attribute line above it."""
    _in_table = False
    _columns: tuple[str, ...] = ()
    """The style of each table column. Empty once a cell's column can no longer be known."""
    _cells_read = 0
    _after_term = False

    def read_next(self, line: IndentedLine) -> None:
        if attributes := _ATTRIBUTES.fullmatch(line.text):
            self._style = attributes["style"] or self._style
            if (columns := _COLUMNS.search(line.text)) and "*" not in columns[1]:
                self._columns = tuple(c.strip()[-1:] for c in re.split("[,;]", columns[1]))
            self.add(line.start, line.end, "code")
        elif _VERBATIM.match(line.text) or (self._is_code() and _CONTAINER.fullmatch(line.text)):
            self._read_verbatim(line)
        elif _SETTING.fullmatch(line.text):
            self._read_setting(line)
        elif not line.indent and (heading := _HEADING.match(line.text)):
            self.add(line.after(heading.end()).start, line.end, "heading")
            if line.text.startswith("= ") and self.peek().text[:1].isalnum():
                self._read_byline()
        else:
            self._read_body(line)
            self._style = ""

    def read_inline(self, block: ProseBlock) -> None:
        for found in _INLINE.finditer(self.text, block.start, block.end):
            if found["mark"]:
                self.layout.marks.append(found.span())
            elif found["quoted"]:
                self.layout.marks.extend(
                    (at, at + 1) for at in (found.start() + 1, found.end() - 2)
                )
                self.read_inline(ProseBlock(*found.span("quoted"), block.kind))
            elif found["macro"] and found["macro"] not in load_markup_keywords(
                "asciidoc", "text_macros"
            ):
                self.add_inline(found)
            else:
                shown = found.span("title" if found["title"] else "label")
                self.add_inline(found, shown)
                if shown[0] < shown[1]:
                    self.read_inline(ProseBlock(*shown, block.kind))

    def _is_code(self) -> bool:
        return self._style in load_markup_keywords("asciidoc", "code")

    def _read_verbatim(self, line: IndentedLine) -> None:
        closing, last = "```" if line.text.startswith("```") else line.text, line
        while self.index < len(self.lines):
            last = self.take()
            if last.text == closing and last.indent <= line.indent:
                break
        self.add(line.start, last.end, "code")
        self._style = ""

    def _read_setting(self, line: IndentedLine) -> None:
        """Read an attribute entry, a block macro or a comment."""
        last = line
        if line.text.startswith("//"):
            self.layout.comments.append((line.start, line.end))
        while line.text.startswith(":") and last.text.endswith(" \\") and self.peek().text:
            last = self.take()
        self.add(line.start, last.end, "code")

    def _read_byline(self) -> None:
        """Read the author and the revision, which may follow a document's title."""
        for _ in range(2):
            if self.peek().text[:1].isalnum():
                line = self.take()
                self.add(line.start, line.end, "code")

    def _read_body(self, line: IndentedLine) -> None:
        after_term, self._after_term = self._after_term, False
        if _TABLE.fullmatch(line.text):
            self._in_table, self._cells_read = not self._in_table, 0
            self._columns = self._columns if self._in_table else ()
        elif _CONTAINER.fullmatch(line.text):
            return
        elif self._is_code():
            self._read_literal(line)
        elif self._in_table and _CELL_MARK.search(line.text):
            self._read_cells(line)
        elif item := _ITEM.match(line.text):
            self._read_text(line.after(item.end()), "item")
        elif term := _TERM.match(line.text):
            self.add(line.start, line.start + term.end("term"), "item")
            self._after_term = term.end() == len(line.text)
            if not self._after_term:
                self._read_text(line.after(term.end()), "item")
        elif line.indent and not (after_term or self._in_table):
            self._read_literal(line)
        else:
            label = _LABEL.match(line.text)
            self._read_text(line.after(label.end() if label else 0), "paragraph")

    def _read_literal(self, line: IndentedLine) -> None:
        last = line
        while self.peek().text not in ("", "+") and not _ends_asciidoc_block(self.peek()):
            last = self.take()
        self.add(line.start, last.end, "code")

    def _read_text(self, line: IndentedLine, kind: BlockKind) -> None:
        self.add(line.start, self._take_paragraph(line), kind)

    def _read_cells(self, line: IndentedLine) -> None:
        start, end = line.start, self._take_paragraph(line)
        kind: BlockKind = "cell"
        for mark in _CELL_MARK.finditer(self.text, start, line.end):
            self.add(start, mark.start(), kind)
            start = mark.end()
            kind = "code" if self._next_cell_style(mark) in _CODE_STYLES else "cell"
        self.add(start, end, kind)

    def _next_cell_style(self, cell: re.Match[str]) -> str:
        """Return the cell's own style or, below the header row, the style of its column."""
        if re.search(r"[+*]", cell["layout"] or ""):  # the cell spans columns or is repeated
            self._columns = ()
        row, column = divmod(self._cells_read, len(self._columns) or 1)
        self._cells_read += 1
        return cell["style"] or (self._columns[column] if self._columns and row else "")

    def _take_paragraph(self, line: IndentedLine) -> int:
        """Consume the lines that continue `line`. Return their end offset."""
        while (following := self.peek()).text and not self._interrupts(following):
            line = self.take()
        return line.end

    def _interrupts(self, line: IndentedLine) -> bool:
        if _ends_asciidoc_block(line) or _ITEM.match(line.text) or _TERM.match(line.text):
            return True
        if self._in_table and _CELL_MARK.search(line.text):
            return True
        return bool(_SETTING.fullmatch(line.text) or _ATTRIBUTES.fullmatch(line.text))


def _ends_asciidoc_block(line: IndentedLine) -> bool:
    text = line.text
    is_delimiter = _VERBATIM.match(text) or _CONTAINER.fullmatch(text) or _TABLE.fullmatch(text)
    return bool(is_delimiter) and not line.indent
