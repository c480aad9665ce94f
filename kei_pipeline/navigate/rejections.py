"""How an agent is told what is wrong with its answer, whether that names rules or passages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from kei_pipeline.navigate.tools.tool import ToolError

_LISTED = 40


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def listed(problem: str, names: Sequence[str]) -> Iterator[str]:
    """The problem with the names that have it; nothing if none does."""
    if names:
        more = f", and {len(names) - _LISTED} more" if names[_LISTED:] else ""
        yield f"{problem}: {', '.join(names[:_LISTED])}{more}"


def reject(problems: Iterable[str]) -> None:
    """Send an answer back to the model, if it has any problem."""
    if found := list(problems):
        raise ToolError("rejected: " + "; ".join(found[:_LISTED]))
