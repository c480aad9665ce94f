"""Split a rule's Markdown into sentences and table cells, each with what introduces it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kei_pipeline.navigate.emails.vocabulary import get_pattern

QUOTE = "¤"

_QUOTATION = re.compile(
    r"""["“]([^"“”\n]+)["”]|(?<![\w"])['‘]((?:[^'‘’\n]|(?<=\w)['’](?=\w))+)['’](?!\w)"""
    r"|(?<=[\w,:] )(?:\*{1,2}([^*\n]+)\*{1,2}|`([^`\n]+)`)"
)
_ITEM = re.compile(r"(?:[-*+•]|\d+[.)]|>+) +")
_WRAPPED_LINE = re.compile(
    r"^(?! *[#|])(.*\S) *\n(?! *(?:[-*+•>#|]|\d+[.)] ))(?= *\S)", re.MULTILINE
)
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?\0]) +(?=[A-Z\[])")
_EMPHASIS = re.compile(r"\*\*|__|`")


class Statement(NamedTuple):
    """A sentence, a list item or a table cell."""

    masked: str
    """Its text, with `QUOTE` for each quotation."""
    quotes: tuple[str, ...]
    heading: str = ""
    lead_in: str = ""
    """The sentence that introduces its list, or the title of its column."""
    row: str = ""
    """For a cell, the first cell of its row."""
    is_item: bool = False

    @property
    def text(self) -> str:
        quotes = iter(self.quotes)
        return re.sub(QUOTE, lambda _: f'"{next(quotes)}"', self.masked)


@lru_cache(maxsize=4096)
def split_statements(markdown: str) -> tuple[Statement, ...]:
    statements: list[Statement] = []
    heading, lead_in = "", ""
    titles: list[str] = []
    markdown = _WRAPPED_LINE.sub(r"\1 ", markdown.replace(QUOTE, " ").replace("\0", " "))
    for line in filter(None, (" ".join(line.split()) for line in markdown.split("\n"))):
        if line.startswith("|"):
            cells = [cell.strip() for cell in line.strip("|").split("|")]
            if titles and line.strip("|-: "):
                statements += (
                    Statement(*_mask_quotes(cell), heading, title, cells[0], is_item=True)
                    for title, cell in zip(titles, cells, strict=False)
                )
            titles = titles or [cell.strip("*_ ") for cell in cells]
            continue
        titles = []
        if re.match(r"#+ ", line):
            heading, lead_in = line.strip("# "), ""
        elif marker := _ITEM.match(line):
            item = line[marker.end() :]
            if line.startswith(">") and not _QUOTATION.match(item):
                item = f'"{item}"'
            statements += (Statement(*s, heading, lead_in, is_item=True) for s in _split(item))
        else:
            follows_colon = lead_in and _QUOTATION.fullmatch(line)
            statements += (
                Statement(*s, heading, lead_in if follows_colon else "") for s in _split(line)
            )
            lead_in = statements[-1].masked if statements[-1].masked.endswith(":") else ""
    return tuple(statements)


def _split(paragraph: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the sentences. One can end inside its last quotation."""
    masked, quotes = _mask_quotes(paragraph)
    ends = (QUOTE + "\0" * quote.endswith((".", "!", "?")) for quote in quotes)
    for sentence in _SENTENCE_END.split(re.sub(QUOTE, lambda _: next(ends), masked)):
        count = sentence.count(QUOTE)
        yield sentence.replace("\0", ""), quotes[:count]
        quotes = quotes[count:]


def _mask_quotes(text: str) -> tuple[str, tuple[str, ...]]:
    """Emphasis and code spans count as quotations, unless they stress the rule's own words."""
    quotes = []

    def mask(match: re.Match[str]) -> str:
        group = match.lastindex or 0
        quote = match[group]
        if group > 2 and (get_pattern("stressed_word").match(quote) or quote.startswith("#")):
            return quote
        quotes.append(_EMPHASIS.sub("", quote).strip(' "“”').replace("’", "'"))
        return QUOTE

    return _EMPHASIS.sub("", _QUOTATION.sub(mask, text)), tuple(quotes)
