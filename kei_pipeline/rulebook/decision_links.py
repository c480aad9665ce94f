"""Resolve the `supersedes` and `superseded by` references between decisions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath
from urllib.parse import unquote

from kei_pipeline.notices import Notice
from kei_pipeline.records import Decision
from kei_pipeline.sources.decisions import COMMIT_SOURCE_PREFIX, PARTLY_SUPERSEDED_PREFIX
from kei_pipeline.text.slugs import slugify

_NUMBER = re.compile(r"(?:(?:adr|dr?|decision|record)-?)?0*(\d{1,6})(?:-(?!\d\d-\d\d)|$)")
_SHA = re.compile(r"(?:commit[: ])?([0-9a-f]{7,40})")


class DecisionIndex:
    """Finds a decision by its id, file name, number, title or commit."""

    def __init__(self, decisions: list[Decision]) -> None:
        self._by_id = {decision.id: decision for decision in decisions}
        self._by_key: defaultdict[str, list[Decision]] = defaultdict(list)
        for decision in decisions:
            for key in _decision_index_keys(decision):
                self._by_key[key].append(decision)

    def find(self, reference: str, referrer: Decision | None = None) -> list[Decision]:
        """Return the decisions that a reference may mean, preferring those near `referrer`."""
        reference = reference.strip("` ")
        if reference in self._by_id and (referrer is None or reference != referrer.id):
            return [self._by_id[reference]]
        for key in _reference_lookup_keys(reference):
            if found := [d for d in self._by_key.get(key, []) if d is not referrer]:
                nearest = max(_decision_proximity(decision, referrer) for decision in found)
                return [
                    decision
                    for decision in found
                    if _decision_proximity(decision, referrer) == nearest
                ]
        return []


def link_decisions(decisions: list[Decision]) -> tuple[list[Decision], list[Notice]]:
    """Set `supersedes` and `superseded_by` from the references that the authors wrote."""
    index = DecisionIndex(decisions)
    older: defaultdict[str, set[str]] = defaultdict(set)
    newer: defaultdict[str, set[str]] = defaultdict(set)
    warnings: list[Notice] = []
    for decision in decisions:
        for old, is_complete in _resolve_references(decision, decision.replaces, index, warnings):
            older[decision.id].add(old.id)
            if is_complete and _supersedes(decision, old):
                newer[old.id].add(decision.id)
        for new, is_complete in _resolve_references(
            decision, decision.replaced_by, index, warnings
        ):
            older[new.id].add(decision.id)
            if is_complete and decision.status != "partly superseded":
                newer[decision.id].add(new.id)
    linked = [
        d._replace(supersedes=_join_ids(older[d.id]), superseded_by=_join_ids(newer[d.id]))
        for d in decisions
    ]
    return linked, [*warnings, *_find_supersession_cycle(newer, decisions)]


def _supersedes(new: Decision, old: Decision) -> bool:
    """A proposal supersedes nothing until it is accepted."""
    return new.status not in ("proposed", "rejected") and old.status != "partly superseded"


def _resolve_references(
    decision: Decision,
    references: tuple[str, ...],
    index: DecisionIndex,
    warnings: list[Notice],
) -> Iterator[tuple[Decision, bool]]:
    """Yield each decision that is referred to, and whether all of it is superseded."""
    for reference in references:
        written = reference.removeprefix(PARTLY_SUPERSEDED_PREFIX)
        names = re.split(r"[,;] *| and ", written)
        whole_title = index.find(written, decision) and not _NUMBER.match(slugify(written))
        for name in [written] if whole_title else filter(None, names):
            found = index.find(name, decision)
            if len(found) == 1:
                yield found[0], written == reference
            elif not decision.source.startswith(COMMIT_SOURCE_PREFIX):  # a commit cannot be fixed
                problem = (
                    f"could be {' or '.join(d.id for d in found)}"
                    if found
                    else "matches no decision"
                )
                message = f"'{name}' {problem}, so this link is ignored"
                warnings.append(Notice(decision.source, decision.line, message))


def _decision_index_keys(decision: Decision) -> set[str]:
    if decision.source.startswith(COMMIT_SOURCE_PREFIX):
        return {decision.source[: len(COMMIT_SOURCE_PREFIX) + 7], slugify(decision.title)}
    name = slugify(re.split("::|/", decision.id)[-1])
    number = _NUMBER.match(name)
    return {name, slugify(decision.title), *([f"#{number[1]}"] if number else [])} - {""}


def _reference_lookup_keys(reference: str) -> Iterator[str]:
    """Yield the index keys that a reference may stand for, the most exact first."""
    yield slugify(reference)
    if sha := _SHA.fullmatch(reference):
        yield f"{COMMIT_SOURCE_PREFIX}{sha[1][:7]}"
    file, _, anchor = unquote(reference).partition("#")
    stem = slugify(PurePosixPath(file).stem)
    yield from (slugify(anchor), stem)
    for name in (slugify(reference), stem) if "://" not in file else ():
        if number := _NUMBER.match(name):
            yield f"#{number[1]}"


def _decision_proximity(one: Decision, other: Decision | None) -> int:
    if other is None:
        return 0
    same_folder = one.source.rpartition("/")[0] == other.source.rpartition("/")[0]
    return same_folder + (one.source == other.source)


def _join_ids(ids: set[str]) -> str:
    return ", ".join(sorted(ids))


def _find_supersession_cycle(
    newer: dict[str, set[str]], decisions: list[Decision]
) -> Iterator[Notice]:
    try:
        TopologicalSorter({name: sorted(ids) for name, ids in newer.items()}).prepare()
    except CycleError as error:
        names = error.args[1]
        first = next(decision for decision in decisions if decision.id == names[0])
        cycle = " → ".join(names)
        message = f"these decisions supersede each other, so none is in force: {cycle}"
        yield Notice(first.source, first.line, message)
