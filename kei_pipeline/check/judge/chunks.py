"""Split a target into chunks: sentences or paragraphs, code hunks, or a commit message."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.text.prose import find_sentences

Span = tuple[int, int]

MAX_HUNK_BYTES = 900
"""The most code in one question for a local model, which overlooks a fault in a long text."""

_NUMBERING_BYTES = 8  # the number and the line break that a prompt adds to each sentence
_BLANK_LINE = re.compile(r"\n[ \t>]*\n")
_LINE = re.compile(r"\S(?:.*\S)?")


@dataclass(frozen=True, slots=True)
class TextChunk:
    """Consecutive sentences of a target. In code and commit messages, each line is a sentence."""

    spans: tuple[Span, ...]
    """The offsets of the sentences in the target."""
    sentences: tuple[str, ...]
    """The sentences as they appear in a prompt."""
    first_line: int
    last_line: int
    text_type: str
    """For example, "prose", "heading" or "python code"."""

    @property
    def span(self) -> Span:
        return self.spans[0][0], self.spans[-1][1]

    @property
    def text(self) -> str:
        return " ".join(self.sentences)


def split_into_chunks(
    target: CheckTarget, max_bytes: int, *, small: bool = False
) -> list[TextChunk]:
    """Return the chunks that overlap the lines to check. None is larger than `max_bytes`.

    `small` chunks are single sentences, and short hunks of code.
    """
    if small and target.kind == "code":
        max_bytes = min(max_bytes, MAX_HUNK_BYTES)
    chunks = (
        _make_chunk(target, group, text_type)
        for text_type, block in _split_blocks(target, small)
        for group in _group_by_size(target.text, block, max_bytes)
    )
    return [chunk for chunk in chunks if target.checks_lines(chunk.first_line, chunk.last_line)]


def _split_blocks(target: CheckTarget, small: bool) -> Iterator[tuple[str, list[Span]]]:
    """Yield the type and the sentences of each part of the target that is judged on its own."""
    if target.kind != "prose":
        text_type = "commit message" if target.kind == "commit" else f"{target.language} code"
        yield from ((text_type.strip(), block) for block in _split_code_into_blocks(target))
    elif small:
        for start, end, _, block in find_sentences(target.text, target.path):
            yield "heading" if block == "heading" else "prose", [(start, end)]
    else:
        yield from (("prose", paragraph) for paragraph in _split_paragraphs(target))


def _split_paragraphs(target: CheckTarget) -> Iterator[list[Span]]:
    """Group sentences by paragraph. A heading joins the next one, and code blocks are skipped."""
    block: list[Span] = []
    under_heading = False
    for sentence in find_sentences(target.text, target.path):
        after_blank_line = block and _BLANK_LINE.search(target.text, block[-1][1], sentence.start)
        if after_blank_line and not under_heading:
            yield block
            block = []
        block.append((sentence.start, sentence.end))
        under_heading = sentence.block == "heading"
    yield block


def _split_code_into_blocks(target: CheckTarget) -> Iterator[list[Span]]:
    """Group lines, splitting at unchecked lines and before each top-level block of code."""
    block: list[Span] = []
    previous = 0
    for match in _LINE.finditer(target.text):
        line, column = target.layout.position(match.start())
        checked = target.checks_lines(line, line)
        if not checked or (target.kind == "code" and column == 1 and line > previous + 1):
            yield block
            block = []
        if checked:
            block.append(match.span())
        previous = line
    yield block


def _group_by_size(text: str, block: Iterable[Span], max_bytes: int) -> Iterator[list[Span]]:
    group: list[Span] = []
    size = 0
    pieces = (piece for span in block for piece in _split_long_sentence(text, span, max_bytes))
    for start, end in pieces:
        piece_size = len(text[start:end].encode(errors="replace")) + _NUMBERING_BYTES
        if group and size + piece_size > max_bytes:
            yield group
            group, size = [], 0
        group.append((start, end))
        size += piece_size
    if group:
        yield group


def _split_long_sentence(text: str, span: Span, max_bytes: int) -> Iterator[Span]:
    """Split a sentence that is too long for any chunk, between words if possible."""
    start, end = span
    limit = max(max_bytes - _NUMBERING_BYTES, 4)
    while start < end:
        head = text[start : min(end, start + limit)].encode(errors="replace")
        stop = start + len(head[:limit].decode(errors="ignore"))
        if stop < end and (space := text.rfind(" ", start + 1, stop)) > 0:
            stop = space
        if match := re.search(r"\S(?:.*\S)?", text[start:stop], re.DOTALL):
            yield start + match.start(), start + match.end()
        start = stop


def _make_chunk(target: CheckTarget, spans: list[Span], text_type: str) -> TextChunk:
    sentences = tuple(_format_sentence(target, span) for span in spans)
    first, last = target.layout.position(spans[0][0]), target.layout.position(spans[-1][1] - 1)
    return TextChunk(tuple(spans), sentences, first[0], last[0], text_type)


def _format_sentence(target: CheckTarget, span: Span) -> str:
    """Put prose on one line, so that rewrapping it keeps the cache. Keep code's indentation."""
    start, end = span
    if target.kind == "prose":
        return " ".join(target.text[start:end].split())
    line_start = start - target.layout.position(start)[1] + 1
    indent = target.text[max(line_start, start - 32) : start]
    return (indent if indent.isspace() else "") + target.text[start:end]
