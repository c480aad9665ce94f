"""Find characters that a model reads, but that a reviewer cannot see."""

import re
import unicodedata

_NOT_PLAIN_ASCII = re.compile(r"[^\t\n -~]")
_INVISIBLE_CATEGORIES = ("Cc", "Cf")
_BLANK_LETTERS_AND_MARKS = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2028\u2029\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0000-\U000e0fff]"
)
# Emoji, and scripts such as Persian, need joiners, direction marks and variation selectors.
_NEEDED_BY_SCRIPT = re.compile(
    r"(?<=[^\x00-\x7f\u200c-\u200f\ufe0e\ufe0f])(?:[\ufe0e\ufe0f]\u200d?|[\u200c-\u200f])"
    r"|(?<=[0-9#*])\ufe0f(?=\u20e3)"
)


def find_invisible_character(text: str) -> tuple[int, str] | None:
    """Return the line and the name of the first one."""
    text = _NEEDED_BY_SCRIPT.sub("", text)
    for match in _NOT_PLAIN_ASCII.finditer(text):
        found = match[0]
        is_control = unicodedata.category(found) in _INVISIBLE_CATEGORIES
        if is_control or _BLANK_LETTERS_AND_MARKS.match(found):
            name = f"U+{ord(found):04X} {unicodedata.name(found, '')}".rstrip()
            return text.count("\n", 0, match.start()) + 1, name
    return None
