"""The CommonMark parser that both `markdown` and `prose` use, so that they agree."""

from typing import Any


def parse_markdown_events(text: str) -> Any:
    """Return pyromark's events for a text, each with its range in UTF-8 bytes."""
    import pyromark

    return pyromark.events_with_range(text, options=pyromark.Options.ENABLE_TABLES)
