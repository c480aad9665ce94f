"""Prepare text for messages and for a terminal."""

import json
import re

from kei_pipeline.patterns import lazy_pattern

CONTROL_CODES = lazy_pattern(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)

_COLOR_CODES = lazy_pattern(r"(?:\x1b\[|\x9b)[0-9;:?]*[A-Za-z]")


def strip_control_codes(text: str) -> str:
    """Remove the characters that a terminal would treat as commands."""
    return CONTROL_CODES.sub("", text)


def format_json(value: object) -> str:
    """Format a value as indented JSON, in which control codes are escaped."""
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return CONTROL_CODES.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def strip_terminal_codes(text: str) -> str:
    """Remove colors and control codes from text pasted from a terminal. Line numbers stay."""
    if not CONTROL_CODES.search(text):
        return text
    return strip_control_codes(re.sub(r"[\x0b\x0c\x85]", " ", _COLOR_CODES.sub("", text)))


def collapse_whitespace(text: str, limit: int) -> str:
    """Replace each run of white space with one space, and keep the first `limit` characters."""
    return " ".join(text.split())[:limit]


def shorten_to_one_line(text: str, limit: int = 300) -> str:
    """Put the text on one line, and cut it with `…` if it has more than `limit` characters."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def format_duration(seconds: float) -> str:
    """Round a time to a unit that suits an estimate: `40 s`, `7 min` or `2.5 h`."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def pluralize(number: int, noun: str) -> str:
    """Return the number with its noun: `1 file`, `1,200 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
