"""Group items by a key, without sorting them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


def group_by(
    items: Iterable[_Item], key: Callable[[_Item], _Key]
) -> defaultdict[_Key, list[_Item]]:
    """Return the items that have each key, in their original order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
