"""Find the `@path` imports in `CLAUDE.md` and similar rule files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.text.markdown import blank_out_code

_AT_SIGN = lazy_pattern(r"@(?<![^\s(*_\"']@)(?=[^\s@])")
_AT_WORD = re.compile(rb"""(?<![^\s(*_"'])@[^\s`]*[^\s`.,:;!?)\]*_"']""")
_TRAILING_PUNCTUATION = ".,:;!?)]*_\"'"
_PATH_PREFIXES = ("./", "../", "~/", "/")
_MAX_PATH_LENGTH = 1000
_MAX_PATH_WORDS = 6  # a path may contain spaces


class RuleFileImport(NamedTuple):
    line: int
    raw_path: str
    """The path as the author wrote it."""
    target: Path | None
    """The imported file, or None if it does not exist."""


def find_file_imports(text: str, folder: Path) -> list[RuleFileImport]:
    """Return the imports of a file that is in `folder`.

    An `@word` is an import if it names a file or looks like a path, and is not inside code.
    """
    if "@" not in text or next(_find_import_candidates(text, folder), None) is None:
        return []  # most files need no Markdown parsing
    return list(_find_import_candidates(blank_out_code(text), folder))


def disable_imports(text: str) -> str:
    """Put each `@word` in a code span, so that no tool takes it for a file of the project."""
    if "@" not in text:
        return text
    data = text.encode()  # `blank_out_code` keeps the offsets of bytes
    words = reversed(list(_AT_WORD.finditer(blank_out_code(text).encode())))
    for start, end in (word.span() for word in words):
        data = b"%b`%b`%b" % (data[:start], data[start:end], data[end:])
    return data.decode()


def _find_import_candidates(text: str, folder: Path) -> Iterator[RuleFileImport]:
    line, offset = 1, 0
    for at_sign in _AT_SIGN.finditer(text):
        line += text.count("\n", offset, at_sign.start())
        offset = at_sign.start()
        rest_of_line = text[at_sign.end() : at_sign.end() + _MAX_PATH_LENGTH].partition("\n")[0]
        names = list(_list_possible_import_paths(rest_of_line))
        for name in names:
            path = os.path.join(folder, os.path.expanduser(name))
            if os.path.isfile(path):
                yield RuleFileImport(line, name, Path(os.path.normpath(path)))
                break
        else:
            if names and (names[0].startswith(_PATH_PREFIXES) or names[0].endswith(".md")):
                yield RuleFileImport(line, names[0], None)


def _list_possible_import_paths(text: str) -> Iterator[str]:
    """Yield the first word, and then each longer run of words that ends in a file suffix."""
    words = text.replace("\\ ", " ").split(" ")[:_MAX_PATH_WORDS]
    for length in range(1, len(words) + 1):
        name = " ".join(words[:length]).partition("#")[0]
        name = name.strip(" \t\"'").rstrip(_TRAILING_PUNCTUATION)
        if name and (length == 1 or re.search(r"\.\w+$", name)):
            yield name
