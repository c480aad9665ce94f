"""Patterns that are compiled when they are first used.

`re` takes up to a few milliseconds over one, and a short run needs only some of them. A pattern
that every run needs is better made with `re.compile`, which is a little quicker to call.
"""

import re
from typing import Any, cast


class _Pending:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, found)
        return found


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Use it through its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Pending(source, flags))
