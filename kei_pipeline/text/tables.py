"""Parse TOML and JSON, and validate the keys of a table, with errors that name the line."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.text.conflicts import reject_conflict_marks

_SYNTAX_HINTS = {
    r"^\s*```": "remove the ``` lines around it",
    "\xa0": "replace the no-break space with an ordinary space",
    "[“”‘’]": "replace the curly quotes with straight ones",
    r"^\s*(?://|/\*)": "remove the comment",
    r"(?:^|,)\s*[\]}],?\s*$": "check for an extra comma before the bracket",
}
_JSON_STRING_OR_COMMENT = r'(?s)("(?>(?:[^"\\]|\\.)*)"?)|//[^\n]*|/\*.*?(?:\*/|\Z)'
_TYPE_NAMES: dict[type, str] = {
    bool: "true or false",
    int: "a whole number above 0",
    float: "a number above 0",
    str: "a string",
    tuple: "a list of strings",
    list: "a list of tables",
    dict: "a table",
}


class InvalidKeyError(KeiError):
    """A key of a table is unknown, missing, or has a wrong value."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key


def parse_toml(text: str, path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        reject_conflict_marks(text, path)
        cause, _, location = str(error).rpartition(" (at ")
        match = re.match(r"line (\d+)", location)
        line = int(match[1]) if match else text.rstrip("\n").count("\n") + 1
        raise KeiError(
            f"not valid TOML: {cause}{suggest_syntax_fix(text, line)}", path, line
        ) from None
    except ValueError:
        raise KeiError("not valid TOML: a number has too many digits", path) from None
    except RecursionError:
        raise KeiError("not valid TOML: nested too deeply", path) from None


def parse_json(text: str, path: str) -> Any:
    """Parse JSON. A lone surrogate, which can be neither stored nor printed, becomes `?`."""
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        return value
    except json.JSONDecodeError as error:
        reject_conflict_marks(text, path)
        message = error.msg.removesuffix(" at").removesuffix(" starting")
        cause = message + suggest_syntax_fix(text, error.lineno) if text.strip() else "it is empty"
        raise KeiError(f"not valid JSON: {cause}", path, error.lineno) from None
    except ValueError:
        raise KeiError("not valid JSON: a number has too many digits", path) from None
    except RecursionError:
        raise KeiError("not valid JSON: nested too deeply", path) from None


def blank_json_comments(text: str) -> str:
    """Replace `//` and `/* */` comments with spaces, so that offsets and lines stay the same."""
    return re.sub(_JSON_STRING_OR_COMMENT, lambda m: m[1] or re.sub(".", " ", m[0]), text)


def suggest_syntax_fix(text: str, line: int) -> str:
    """Suggest a fix for a line that does not parse, as a suffix for an error message."""
    content = text.split("\n", line)[line - 1][:200]
    hints = (hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, content))
    return next((f"; {hint}" for hint in hints), "")


def validate_toml_table(
    table: Mapping[str, Any],
    types: Mapping[str, type],
    *,
    required: Iterable[str] = (),
    suggest: Callable[[str, Iterable[str]], str] = did_you_mean,
) -> dict[str, Any]:
    """Return the table's values in the given types, or raise `InvalidKeyError`.

    `suggest` takes an unknown key and the known ones, and returns a suffix for the message.
    """
    values = {}
    for key, value in table.items():
        if key not in types:
            raise InvalidKeyError(f"unknown key '{key}'{suggest(key, types)}", key)
        values[key] = validate_value_type(key, value, types[key])
    for key in required:
        if key not in values:
            raise InvalidKeyError(f"the required key '{key}' is missing", key)
        if isinstance(values[key], str) and not values[key].strip():
            raise InvalidKeyError(f"the required key '{key}' is empty", key)
    return values


def validate_value_type(key: str, value: Any, expected: type) -> Any:
    """Return the value in the expected type, or raise `InvalidKeyError`.

    `tuple` means a list of strings, or one string. `list` means a list of tables. Numbers must be
    above 0.
    """
    if expected is tuple and isinstance(value, str):
        value = [value]
    if not _has_type(value, expected):
        raise InvalidKeyError(f"'{key}' must be {_TYPE_NAMES[expected]}", key)
    return tuple(value) if expected is tuple else value


def _has_type(value: Any, expected: type) -> bool:
    if expected in (tuple, list):
        item_type = str if expected is tuple else dict
        return isinstance(value, list | tuple) and all(isinstance(v, item_type) for v in value)
    if expected in (int, float):
        return type(value) in (int, expected) and 0 < value < math.inf
    return isinstance(value, expected)


@contextmanager
def add_location_to_key_errors(text: str, path: str) -> Iterator[None]:
    """Add the file and line to any `InvalidKeyError` about a table of this TOML text."""
    try:
        yield
    except InvalidKeyError as error:
        line = find_toml_key_line(text, error.key.rpartition(".")[2])
        raise KeiError(error.message, path, line) from None


def find_toml_key_line(text: str, key: str) -> int | None:
    """Return the first line of a TOML text that sets this key or opens this table."""
    pattern = rf"""^[ \t\[]*(?:[\w-]+\.)*["']?{re.escape(key)}["']?[ \t]*[=\].]"""
    match = re.search(pattern, text, re.MULTILINE)
    return text.count("\n", 0, match.start()) + 1 if match else None
