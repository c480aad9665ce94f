"""Vocabulary as data: the TOML files in this folder, and the functions that read them.

An entry is a word list or a pattern. A word list is a list of words or phrases, or one string of
words. A pattern is a regular expression or a list of alternatives, in which `{name}` stands for
another entry. A key with dots, such as `status.accepted`, names an entry inside a table.
"""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

PatternSource = str | Sequence[str]

_REFERENCE = re.compile(r"\{([a-z_]+)\}")


@cache
def load_toml(file: str) -> dict[str, Any]:
    """Return the contents of `<file>.toml`. The result is shared, so callers must not change it."""
    import tomllib  # slow to import, and a hook that checks an action needs no vocabulary

    with open(os.path.join(os.path.dirname(__file__), f"{file}.toml"), "rb") as stream:
        return tomllib.load(stream)


@cache
def load_word_list(file: str, key: str) -> frozenset[str]:
    """Return a word list."""
    entry = _get_lexicon_entry(file, key)
    return frozenset(entry.split() if isinstance(entry, str) else entry)


@cache
def compile_named_regex(file: str, key: str, flags: int = re.IGNORECASE) -> re.Pattern[str]:
    """Return a compiled pattern. It ignores case unless other flags are given."""
    return re.compile(expand_regex(file, key), flags)


def expand_regex(file: str, key: str) -> str:
    """Return a pattern as a regular expression, for use inside a larger one."""
    return fill_regex_placeholders(_get_lexicon_entry(file, key), load_toml(file))


def fill_regex_placeholders(source: PatternSource, entries: Mapping[str, PatternSource]) -> str:
    """Join the alternatives of a pattern, and replace each `{name}` with that entry."""
    expression = source if isinstance(source, str) else "|".join(source)
    return _REFERENCE.sub(
        lambda name: f"(?:{fill_regex_placeholders(entries[name[1]], entries)})", expression
    )


def _get_lexicon_entry(file: str, key: str) -> Any:
    entry: Any = load_toml(file)
    for part in key.split("."):
        entry = entry[part]
    return entry
