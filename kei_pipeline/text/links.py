"""Find and change the addresses of links in Markdown, and leave all other text as it is."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.text.markdown import blank_out_code

_ADDRESS = lazy_pattern(
    r"""(?mx)
    (?: \]\(\s*                                     # an inline link or image
      | ^[ \t>]*\[(?!\^)[^\[\]\n]+\]:[ \t]*         # a definition, unless it is only a word
        (?=<|\#|\S*[./]\S)
    )
    (?: <([^<>\n]+)> | ((?>(?:[^\s()<]|\([^\s()]*\))+))(?=\s*(?:[)"'(]|$)) )
    | <(?:a|img|source)\s[^<>]{0,500}?(?<=\s)(?:href|src)=["']([^"'\n]+)
    """
)
_NOT_RELATIVE = lazy_pattern(r"[A-Za-z][\w+.-]*:|[/\\~${#?]")  # such as a URL or a placeholder
_DEFINITION = lazy_pattern(r"(?m)^ {0,3}(\[[^\]\n]+\]):[ \t]*\S.*")


class OutputFolder(NamedTuple):
    """The folder that text is copied to."""

    root: Path
    path: str
    """Relative to the root."""

    @classmethod
    def of_file(cls, root: Path, file: str) -> "OutputFolder":
        return cls(root, file.rpartition("/")[0])


def may_have_links(markdown: str) -> bool:
    """A quick test, which does not skip code."""
    return any(mark in markdown for mark in ("](", "]:", "href=", "src="))


def replace_link_addresses(markdown: str, replace: Callable[[str], str]) -> str:
    """Replace the address of each link, image and link definition that is outside code."""
    if not may_have_links(markdown):
        return markdown
    data = markdown.encode()
    pieces, end = [], 0
    for match in _ADDRESS.finditer(_mask_code(markdown)):
        start, stop = match.span(match.lastindex or 0)
        pieces += [data[end:start].decode(), replace(data[start:stop].decode())]
        end = stop
    return "".join(pieces) + data[end:].decode()


def rebase_links(markdown: str, source_folder: Path, output: OutputFolder) -> str:
    """Return Markdown from a file in `source_folder`, with its links starting from `output`."""
    folder = output.root / output.path
    is_inside = source_folder.is_relative_to(output.root) and folder.is_relative_to(output.root)
    if source_folder == folder or not is_inside:
        return markdown
    return replace_link_addresses(markdown, lambda link: _rebase(link, source_folder, output))


def find_needed_definitions(markdown: str, other: str) -> list[str]:
    """Return the lines of `other` that define a label which `markdown` uses but does not define."""
    defined, text = _find_definitions(markdown), blank_out_code(markdown).casefold()
    return [
        line
        for label, line in _find_definitions(other).items()
        if label not in defined and blank_out_code(label) in text
    ]


def heading_anchor(heading: str) -> str:
    """Return the anchor that GitHub gives a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _rebase(link: str, source_folder: Path, output: OutputFolder) -> str:
    if link.startswith("mdc:"):  # only Cursor reads this, as a path from the root
        link, source_folder = link.removeprefix("mdc:").lstrip("/"), output.root
    elif _NOT_RELATIVE.match(link) or _starts_at_root(link, source_folder, output.root):
        return link
    parts = link.split("/")
    while len(parts) > 1 and parts[0] in (".", ".."):
        source_folder = source_folder.parent if parts.pop(0) == ".." else source_folder
    if not source_folder.is_relative_to(output.root):  # the root's own name differs between clones
        levels = len(output.root.parts) - len(source_folder.parts) + len(Path(output.path).parts)
        return "../" * levels + "/".join(parts)
    prefix = Path(os.path.relpath(source_folder, output.root / output.path)).as_posix()
    return "/".join(parts if prefix == "." else [quote(prefix), *parts])


def _starts_at_root(link: str, source_folder: Path, root: Path) -> bool:
    """Authors also write links from the root, which is where an agent looks first."""
    first = unquote(re.split("[/#?]", link.removeprefix("./"))[0])
    is_next_to_source = first == ".." or os.path.lexists(source_folder / first)
    return not is_next_to_source and os.path.lexists(root / first)


def _find_definitions(markdown: str) -> dict[str, str]:
    data = markdown.encode()
    return {
        data[slice(*match.span(1))].decode().casefold(): data[slice(*match.span())].decode()
        for match in _DEFINITION.finditer(_mask_code(markdown))
    }


def _mask_code(markdown: str) -> str:
    """Return the text without its code, with one ASCII character for each byte of the original."""
    return re.sub(rb"[\x80-\xff]", b"x", blank_out_code(markdown).encode()).decode()
