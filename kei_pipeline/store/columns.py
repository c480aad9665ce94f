"""Encode and decode the values that are stored in a column as JSON."""

import json
from collections.abc import Iterable
from functools import lru_cache

from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.records import Selector

IN_JSON_LIST = "IN (SELECT value FROM json_each(?))"
"""An `IN` clause for any number of values. Its one parameter is `encode_list(values)`."""

_ENCODER = json.JSONEncoder(ensure_ascii=False)


def encode_list_column(values: Iterable[str]) -> str:
    return _ENCODER.encode(list(values))


def decode_list_column(text: str) -> tuple[str, ...]:
    # Most lists are empty, and parsing them would take 7% of `kei list rules` on 12,000 rules.
    return () if text == "[]" else tuple(json.loads(text))


def encode_notices(notices: Iterable[Notice]) -> str:
    return json.dumps([(n.path, n.line, n.message, isinstance(n, ErrorNotice)) for n in notices])


def decode_notices(text: str) -> tuple[Notice, ...]:
    """Decode a list of notices. An empty string, which is an unset `meta` key, has none."""
    rows = json.loads(text or "[]")  # those of earlier releases have three fields
    return tuple((ErrorNotice if any(row[3:]) else Notice)(*row[:3]) for row in rows)


@lru_cache(maxsize=4096)  # the rules of a source usually share one selector
def encode_selector(selector: Selector) -> str:
    fields = {
        "paths": selector.paths,
        "on_request": selector.on_request,
        "when": dict(selector.when),
    }
    return _ENCODER.encode({key: value for key, value in fields.items() if value})


@lru_cache(maxsize=4096)
def decode_selector(text: str) -> Selector:
    fields = json.loads(text)
    when = tuple((fact, tuple(values)) for fact, values in fields.get("when", {}).items())
    return Selector(tuple(fields.get("paths", ())), fields.get("on_request", False), when)
