"""A user's text: decoded from bytes, indexed by line, parsed as TOML, and made fit to print."""

import codecs
import re
from bisect import bisect_right
from contextlib import suppress
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_FILE_BYTES
from kei_pipeline.patterns import lazy_pattern

CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_COLOUR_CODES = lazy_pattern(r"(?:\x1b\[|\x9b)[0-9;:?]*[A-Za-z]")

_SLIPS = {
    r"^\s*```": "remove the ``` lines round it",
    "\xa0": "type its no-break space again as a space",
    "[“”‘’]": "type its curly quotes again as straight ones",
    r"^\s*(?://|/\*)": "remove the comment",
    r"(?:^|,)\s*[\]}],?\s*$": "is there a comma too many before the bracket?",
}

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


def encoding_of(data: bytes) -> str:
    """Name the encoding by fixed rules: a statistical guess would let an edit change the answer."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if data.count(0) * 8 > len(data):  # in UTF-16, every ASCII character has a zero byte
        return "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    if data.isascii():
        return "utf-8"
    # UTF-8 with a few damaged bytes is still UTF-8: Windows-1252 would garble all the rest.
    text = data.decode(errors="replace")
    damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    whole = len(text) - len(text.encode("ascii", errors="ignore")) - damaged
    return "utf-8" if whole >= damaged else "cp1252"


def decode(data: bytes, path: str) -> str:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252 as text with LF line ends and no BOM."""
    return with_lf(_decoded(data, path).lstrip("\ufeff"))


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decoded(data: bytes, path: str) -> str:
    if b"\0" not in data:  # nearly every file is sound UTF-8, and needs no second look
        with suppress(UnicodeDecodeError):
            return data.decode()
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise KeiError(f"not valid {encoding} text; save it as UTF-8", path, line) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise KeiError("holds a NUL byte, so it is not text", path, line)
    return text


class Lines:
    """Where the lines of a text are."""

    def __init__(self, text: str) -> None:
        self._starts = [0, *(found.end() for found in re.finditer("\n", text)), len(text) + 1]

    @property
    def count(self) -> int:
        return len(self._starts) - 1

    def place(self, offset: int) -> tuple[int, int]:
        """Its line and column, from 1."""
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def span(self, line: int) -> tuple[int, int]:
        """The offsets of a line without its end. A line that is not there is empty."""
        return (
            (self._starts[line - 1], self._starts[line] - 1) if 0 < line <= self.count else (0, 0)
        )

    def around(self, start: int, end: int) -> tuple[int, int]:
        """The whole lines that a span touches, without the last line break."""
        first, last = self.place(start)[0], self.place(max(start, end - 1))[0]
        return self._starts[first - 1], self._starts[last] - 1


def printable(text: str) -> str:
    """A user's text without the codes that a terminal would obey."""
    return CONTROL_CODES.sub("", text)


def only_words(text: str) -> str:
    """What was pasted from a terminal, without its colours. No line moves."""
    if not CONTROL_CODES.search(text):
        return text
    return printable(re.sub(r"[\x0b\x0c\x85]", " ", _COLOUR_CODES.sub("", text)))


def encodable(text: str) -> str:
    """With "?" for each lone surrogate, which could be neither stored nor printed."""
    return text.encode(errors="replace").decode()


def squeezed(text: str, most: int) -> str:
    """The first `most` characters, once each run of white space is one space."""
    return " ".join(text.split())[:most]


def one_line(text: str, most: int = 300) -> str:
    """On one line, and cut short with `…` if it has over `most` characters."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def within_limit(data: bytes, path: str) -> bytes:
    if len(data) > MAX_FILE_BYTES:
        raise KeiError("is over the limit of 10 MB a file", path)
    return data


def parse_toml(text: str, path: str) -> dict[str, Any]:
    if not text:  # most settings files are absent, and the parser is slow to import
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        found = re.match(r"line (\d+)", place)
        line = int(found[1]) if found else text.rstrip("\n").count("\n") + 1
        raise KeiError(f"not valid TOML: {cause}{likely_slip(text, line)}", path, line) from None
    except ValueError:
        raise KeiError("not valid TOML: a number has too many digits", path) from None
    except RecursionError:
        raise KeiError("not valid TOML: nested too deeply", path) from None


def likely_slip(text: str, line: int) -> str:
    """What is probably wrong with a line that would not parse, as a suffix for a message."""
    typed = text.split("\n", line)[line - 1][:200]
    return next((f"; {mend}" for slip, mend in _SLIPS.items() if re.search(slip, typed)), "")


def line_of_key(text: str, key: str) -> int | None:
    """The first line of a TOML text that sets this key or opens this table."""
    pattern = rf"""^[ \t\[]*(?:[\w-]+\.)*["']?{re.escape(key)}["']?[ \t]*[=\].]"""
    found = re.search(pattern, text, re.MULTILINE)
    return text.count("\n", 0, found.start()) + 1 if found else None
