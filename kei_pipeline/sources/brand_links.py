"""Find the references among a brand's entities, and name those that lead nowhere or in circles."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.sources.brand_schema import KINDS

_ID = re.compile(rf"(?:{'|'.join(KINDS)})_[^\W_]+_\w+")
_LINKING_KEYS = (
    "token_ids", "asset_ids", "content_sub_type_ids", "group_id", "instance_of", "supersedes",
    "contains_token_ids", "required_pairing_token_ids", "src_rule_id", "dst_rule_id",
)  # fmt: skip


def strings_in(value: Any, key: str | None = None) -> Iterator[str]:
    """Every string in a JSON value, at any depth; with `key`, those that are values of that key."""
    waiting: list[tuple[str | None, Any]] = [(None, value)]
    while waiting:
        name, item = waiting.pop()
        if isinstance(item, str) and key in (None, name):
            yield item
        elif isinstance(item, dict):
            waiting += reversed(item.items())
        elif isinstance(item, list):
            waiting += ((name, inner) for inner in reversed(item))


def nesting(value: Any) -> int:
    """How many levels of lists and objects a JSON value has."""
    depth, level = 0, [value]
    while holders := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [inner for h in holders for inner in (h.values() if isinstance(h, dict) else h)]
    return depth


def ids_in(value: Any) -> list[str]:
    """The words of a JSON value that are shaped like ids, prose included."""
    return list(dict.fromkeys(name for text in strings_in(value) for name in _ID.findall(text)))


def references(data: Mapping[str, Any]) -> list[str]:
    """The ids that an entity says it points at."""
    named = [name for key in _LINKING_KEYS for name in strings_in(data.get(key))]
    for key in ("$ref", "token_id", "base_token_id"):
        named += strings_in(data, key)
    conditions = [data.get("effect"), data.get("applies_when")]
    named += (text for text in strings_in(conditions) if _ID.fullmatch(text))
    return list(dict.fromkeys(named))


def bases(token: Mapping[str, Any]) -> Iterator[str]:
    """The tokens that a token refers to or is derived from. Merging may derive one from itself."""
    yield from strings_in(token["value"], "$ref")
    derived = strings_in(token.get("derived_from"), "base_token_id")
    yield from (name for name in derived if name != token.get("id"))


def untangled(leads_to: Mapping[str, Sequence[str]]) -> tuple[list[list[str]], list[str]]:
    """The cycles among links; and, once they are cut, each id after those that it leads to."""
    from graphlib import CycleError, TopologicalSorter

    links = dict(leads_to)
    cycles: list[list[str]] = []
    while True:
        try:
            return cycles, list(TopologicalSorter(links).static_order())
        except CycleError as error:
            cycles.append(cycle := error.args[1][::-1])
            links[cycle[0]] = [name for name in links[cycle[0]] if name != cycle[1]]


def superseding_cycles(rules: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    return untangled({name: rule.get("supersedes", ()) for name, rule in rules.items()})[0]


def tangles(tokens: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Each token that starts a cycle of references or too long a chain, with what is wrong."""
    leads_to = {name: list(bases(token)) for name, token in tokens.items()}
    cycles, order = untangled(leads_to)
    for cycle in cycles:
        yield cycle[0], f"a cycle of token references: {' -> '.join(cycle)}"
    depth: dict[str, int] = {}
    for name in order:
        depth[name] = max((depth.get(inner, 0) + 1 for inner in leads_to.get(name, ())), default=0)
        if depth[name] == MAX_DEPTH + 1:
            yield name, f"{name} is past the limit of {MAX_DEPTH} levels of token references"
