"""Convert between character offsets and line numbers, and compare texts by line."""

import re
from bisect import bisect_right


class LineIndex:
    """The start of each line of a text."""

    def __init__(self, text: str) -> None:
        self._starts = [0, *(found.end() for found in re.finditer("\n", text)), len(text) + 1]

    @property
    def count(self) -> int:
        return len(self._starts) - 1

    def position(self, offset: int) -> tuple[int, int]:
        """Return the line and column of an offset, counted from 1."""
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def span(self, line: int) -> tuple[int, int]:
        """Return the offsets of a line, without its line break. A missing line is empty."""
        return (
            (self._starts[line - 1], self._starts[line] - 1) if 0 < line <= self.count else (0, 0)
        )

    def expand_to_lines(self, start: int, end: int) -> tuple[int, int]:
        """Extend a span to whole lines, without the last line break."""
        first, last = self.position(start)[0], self.position(max(start, end - 1))[0]
        return self._starts[first - 1], self._starts[last] - 1


def find_changed_lines(before: str, after: str) -> frozenset[int]:
    """Return the numbers of the lines of `after` that are new."""
    from difflib import SequenceMatcher

    blocks = SequenceMatcher(None, before.split("\n"), after.split("\n")).get_opcodes()
    return frozenset(
        n + 1 for tag, _, _, start, end in blocks if tag != "equal" for n in range(start, end)
    )


def hash_lines(text: str) -> str:
    """Replace each line with its checksum. The result can be compared, but not read."""
    from zlib import crc32

    return "\n".join(f"{crc32(line.encode(errors='replace')):x}" for line in text.split("\n"))
