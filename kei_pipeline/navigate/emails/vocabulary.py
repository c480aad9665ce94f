"""Short names for the entries of `lexicon/email_check.toml`."""

import re
from typing import Any

from kei_pipeline import lexicon

_FILE = "email_check"


def get_pattern(key: str, flags: int = re.IGNORECASE) -> re.Pattern[str]:
    return lexicon.compile_named_regex(_FILE, key, flags)


def get_words(key: str) -> frozenset[str]:
    return lexicon.load_word_list(_FILE, key)


def get_table(key: str) -> dict[str, Any]:
    return dict(lexicon.load_toml(_FILE)[key])
