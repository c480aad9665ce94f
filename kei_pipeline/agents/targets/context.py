"""Kei's region of a context file (`AGENTS.md`, `GEMINI.md`): rules, and an index to the rest."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from kei_pipeline.agents.prompt import code_list
from kei_pipeline.agents.targets.exports import Export, index_of
from kei_pipeline.outputs.marks import region_of

CODEX_MAX_BYTES = 32_768

Priorities = Callable[[Collection[str]], Mapping[str, int]]


class Context(NamedTuple):
    text: str | None
    """None if there is nothing to say."""
    held: frozenset[str]
    """The fragments that stand in it in full."""
    long_index: str | None = None
    """The index, if it is too long to stand in the region."""


def size_of(text: str) -> int:
    """Bytes at their most: a checkout on Windows adds one to each line."""
    return len(text.encode()) + text.count("\n")


def context_of(
    inline: Sequence[Export], indexed: Sequence[Export], index_path: str, room: int
) -> Context:
    """All of `inline`, and an index that goes to a file of its own if it would crowd `room`."""
    held = frozenset(name for export in inline for name in export.names)
    parts = [_block(export) for export in inline]
    index = index_of(indexed) if indexed else None
    if index is not None and _crowds(index, room):
        return Context("\n\n".join([*parts, _pointer(index_path)]), held, index)
    return Context("\n\n".join(filter(None, [*parts, index])) or None, held)


def fitted(
    candidates: Sequence[Export],
    indexed: Sequence[Export],
    index_path: str,
    room: int,
    priorities: Priorities,
) -> Context:
    """As `context_of`, but the least important candidates go to the index until it fits `room`."""
    if weight_of(candidates) <= room:
        whole = context_of(candidates, indexed, index_path, room)
        if _fits(whole, room):
            return whole
    longest = index_of([*candidates, *indexed])
    left = room - size_of(region_of(_pointer(index_path) if _crowds(longest, room) else longest))
    chosen = _most_important(candidates, left, priorities)
    while True:
        kept = set(chosen)
        inline = [part for export in candidates if (part := export.only(kept)).names]
        rest = [export for export in candidates if export.without(kept).names]
        context = context_of(inline, [*rest, *indexed], index_path, room)
        if not chosen or _fits(context, room):
            return context
        chosen.pop()


def weight_of(exports: Sequence[Export]) -> int:
    """A quick lower bound on their size."""
    return sum(len(fragment.body) for export in exports for fragment in export.fragments)


def _most_important(candidates: Sequence[Export], room: int, priorities: Priorities) -> list[str]:
    """Rules for every file come before scoped ones; then each fragment goes by its best rule."""
    pairs = [(export, fragment) for export in candidates for fragment in export.fragments]
    priority = priorities([fragment.name for _, fragment in pairs])
    pairs.sort(key=lambda pair: (not pair[0].always, -priority.get(pair[1].name, 0)))
    chosen, opened = [], set()
    for export, fragment in pairs:
        if len(fragment.body) > room:
            continue
        first = fragment.source not in opened
        cost = size_of(
            (_block(export.only({fragment.name})) if first else fragment.markdown) + "\n\n"
        )
        if cost <= room:
            room -= cost
            opened.add(fragment.source)
            chosen.append(fragment.name)
    return chosen


def _block(export: Export) -> str:
    """A source under a heading of its own, so that the scope above it ends there."""
    source = export.source
    if export.always:
        titled = export.title() or export.fragments[0].body.startswith("# ")
        return export.markdown() if titled else f"# {source.slug}\n\n{export.markdown()}"
    scope = f"These rules apply only to files that match {code_list(source.selector.paths)}."
    return "\n\n".join((f"# {source.title or source.slug}", scope, *export.sections()))


def _pointer(index_path: str) -> str:
    return f"# More rules\n\nRead `{index_path}`: it says which other files to read, and when."


def _crowds(index: str, room: int) -> bool:
    return size_of(region_of(index)) > room * 3 // 4


def _fits(context: Context, room: int) -> bool:
    return context.text is None or size_of(region_of(context.text)) <= room
