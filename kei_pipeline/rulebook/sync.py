"""Bring the store in step with the sources, in one transaction, reading only what changed."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.records import Notice, Reading, Rule, Source, SourceFile
from kei_pipeline.rulebook.dates import Calendar
from kei_pipeline.rulebook.renames import renames
from kei_pipeline.rulebook.sync_decisions import decision_warnings, sync_commits, sync_decisions
from kei_pipeline.rulebook.versions import BlockPath, Changes, adopt_foreign, register, section_path
from kei_pipeline.sources.names import unclaimed
from kei_pipeline.sources.scan import Scan, scan
from kei_pipeline.stamps import digest
from kei_pipeline.store import Store
from kei_pipeline.store.decisions import count_decisions
from kei_pipeline.store.fragments import count_fragments, fragments_of
from kei_pipeline.store.rules import (
    add_aliases,
    all_rules,
    count_rules,
    replace_rules,
    rules_of,
    rules_with_ids,
)
from kei_pipeline.store.sources import all_sources, replace_sources
from kei_pipeline.workspace import Workspace


class Synced(NamedTuple):
    files: int
    fragments: int
    changes: Changes
    rules: int
    decisions: int
    warnings: tuple[Notice, ...]

    @property
    def unchanged(self) -> int:
        return self.fragments - len(self.changes.new) - len(self.changes.superseded)

    @property
    def summary(self) -> str:
        changes = self.changes
        retired = f", {len(changes.retired)} retired" if changes.retired else ""
        return (
            f"Decomposed {self.files} rule files into {self.fragments} fragments"
            f" ({len(changes.new)} new, {len(changes.superseded)} superseded,"
            f" {self.unchanged} unchanged{retired})"
        )


def sync(
    store: Store,
    workspace: Workspace,
    *,
    prune: bool = False,
    only: Callable[[Source], bool] | None = None,
    block_path: BlockPath = section_path,
) -> Synced:
    """`prune` retires what came from a folder that is missing, which is otherwise kept.

    With `only`, the workspace stands for just those stored sources: the others, and the commits,
    are left as they are and are not counted.
    """
    with store.transaction():
        found = scan(workspace)  # under the lock, so that an older scan never overwrites a newer
        known = all_sources(store)
        stale = [f for f in found.files if f.path not in known or known[f.path].digest != f.digest]
        readings, failures = _read(stale)
        held = _held(workspace, found, known, prune=prune)
        held |= _imported_by(store, held)
        gone = _gone(found, known, readings, held, only)
        # KeiSeiKit's rows name no source, so they retire only when every source has been seen.
        whole = any(f.kind == "rule" for f in found.files) and not (found.unreadable or failures)
        foreign = adopt_foreign(store)
        former = foreign if whole or prune else []

        calendar = Calendar(workspace.root, stale)
        replaced = gone | {reading.source.path for reading in readings}
        changes = Changes()
        if replaced or former:
            changes = _replace(store, replaced, former, readings, calendar, block_path)
        if (only is None and sync_commits(store, workspace)) or replaced:
            sync_decisions(store, replaced, (d for r in readings for d in r.decisions), calendar)

        sources = all_sources(store) if replaced else known
        store.remember("sources", digest(*(source.digest for source in sources.values())))
        counted = [s for s in sources.values() if only is None or only(s)]
        kept = [s for path, s in known.items() if path in held and path not in gone]
        warnings = [*workspace.warnings, *found.warnings, *failures, *_kept_warnings(found, kept)]
        warnings += [warning for source in counted for warning in source.warnings]
        split = [source.path for source in counted if source.kind != "decision"]
        return Synced(
            len(split),
            count_fragments(store, split),
            changes,
            count_rules(store),
            count_decisions(store),
            (*warnings, *decision_warnings(store)),
        )


def _read(files: list[SourceFile]) -> tuple[list[Reading], list[Notice]]:
    if not files:
        return [], []
    from kei_pipeline.sources.readers import read_source  # a sync with no change never loads them

    readings, failures = [], []
    for file in files:
        try:
            readings.append(read_source(file))
        except KeiError as error:
            failures.append(Notice(error.path or file.path, error.line, error.message))
    return readings, failures


def _held(workspace: Workspace, found: Scan, known: dict[str, Source], *, prune: bool) -> set[str]:
    """Sources that keep their last good fragments: unreadable, or in a folder that is missing."""
    folders = {f"{path}/" for path in found.unreadable}
    if not prune:
        folders |= {f"{workspace.relative(workspace.absolute(place))}/" for place in found.missing}
    prefixes = tuple(folders)
    return {path for path in known if path in found.unreadable or path.startswith(prefixes)}


def _imported_by(store: Store, sources: set[str]) -> set[str]:
    reached: set[str] = set()
    while sources:
        sources = {path for f in fragments_of(store, sources) for path in f.imports} - reached
        reached |= sources
    return reached


def _gone(
    found: Scan,
    known: dict[str, Source],
    readings: list[Reading],
    held: set[str],
    only: Callable[[Source], bool] | None,
) -> set[str]:
    """Sources to forget. Even a held one goes when another takes its slug: it has moved."""
    present = {file.path for file in found.files}
    claimed = {(reading.source.kind == "decision", reading.source.slug) for reading in readings}
    return {
        path
        for path, source in known.items()
        if ((source.kind == "decision", source.slug) in claimed and path not in present)
        or (path not in present and path not in held and (only is None or only(source)))
    }


def _kept_warnings(found: Scan, kept: list[Source]) -> Iterator[Notice]:
    for place, count in Counter(s.place for s in kept if s.place in found.missing).items():
        advice = "restore it, or retire them with `kei build --prune`"
        yield Notice(
            place, None, f"is missing, so its {count} files are kept as they were; {advice}"
        )


def _replace(
    store: Store,
    sources: Collection[str],
    foreign: list[str],
    readings: list[Reading],
    calendar: Calendar,
    block_path: BlockPath,
) -> Changes:
    old_fragments, old_rules = fragments_of(store, sources), rules_of(store, sources)
    fragments = [fragment for reading in readings for fragment in reading.fragments]
    rules = _with_free_ids(store, [rule for r in readings for rule in r.rules], sources)
    renamed = renames(old_fragments, fragments, old_rules, rules)
    dates = {renamed.get(rule.id, rule.id): rule.created_at for rule in old_rules}

    def dated(rule: Rule) -> Rule:
        date = rule.created_at or dates.get(rule.id) or calendar.date_of(rule.source, rule.line)
        return rule._replace(created_at=date)

    changes = register(store, [f.name for f in old_fragments] + foreign, fragments, block_path)
    replace_sources(store, sources, readings)
    replace_rules(store, sources, map(dated, rules))
    add_aliases(store, renamed)
    return changes


def _with_free_ids(store: Store, rules: list[Rule], replaced: Collection[str]) -> list[Rule]:
    """Ids that sources choose themselves, as brands do, can clash; the later one is numbered."""
    ids = {rule.id for rule in rules}
    clashing = any(rule.source not in replaced for rule in rules_with_ids(store, ids).values())
    if not clashing and len(ids) == len(rules):
        return rules
    taken = {rule.id for rule in all_rules(store) if rule.source not in replaced}
    free = []
    for rule in rules:
        free.append(rule._replace(id=unclaimed(rule.id, taken)) if rule.id in taken else rule)
        taken.add(free[-1].id)
    return free
