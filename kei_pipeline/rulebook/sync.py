"""Update the store from the sources and from git.

A sync has two steps. `parse_changed_sources`, in `sources.changes`, parses what has changed.
`store_source_changes` writes the result to the store in one transaction.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from kei_pipeline.hashing import digest
from kei_pipeline.notices import Notice
from kei_pipeline.records import Decision, ParsedSource, Source, SourceFile
from kei_pipeline.rulebook.former_names import refresh_former_names
from kei_pipeline.rulebook.overrides import warn_about_unused_overrides
from kei_pipeline.rulebook.versions import (
    BlockPath,
    FragmentChanges,
    adopt_keiseikit_fragments,
    default_fragment_file_path,
)
from kei_pipeline.sources import git
from kei_pipeline.sources.changes import SourceChanges, parse_changed_sources, read_changed_sources
from kei_pipeline.sources.git.blame import BlameDates
from kei_pipeline.sources.git.checkout import is_tracked
from kei_pipeline.sources.scan import SourceScanResult, scan_sources
from kei_pipeline.store import Store
from kei_pipeline.store.columns import decode_notices, encode_notices
from kei_pipeline.store.outputs import load_output_stat_cache
from kei_pipeline.store.rulebook import (
    add_commits,
    count_decisions,
    count_fragments,
    count_rules,
    delete_commits,
    load_decisions,
    load_recent_commits,
    load_source_fragments,
    load_sources,
    replace_decisions,
    sources_have_decisions,
)
from kei_pipeline.text.display import pluralize
from kei_pipeline.text.slugs import make_unique_name
from kei_pipeline.workspace import Workspace

MAX_COMMITS = 1000  # how far back the first build reads

_WARNINGS_KEY = "sync.warnings"
_ABSENT_KEY = "sync.absent"

SourceFilter = Callable[[Source], bool]


class SyncResult(NamedTuple):
    files: int
    fragments: int
    changes: FragmentChanges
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


def sync_rulebook(
    store: Store,
    workspace: Workspace,
    *,
    prune: bool = False,
    only: SourceFilter | None = None,
    block_path: BlockPath = default_fragment_file_path,
    parallel: bool = False,
    scan: SourceScanResult | None = None,
) -> SyncResult:
    """Read and apply the changes while holding the write lock. `scan` saves scanning again."""
    with store.transaction():
        scan = scan or scan_sources(workspace, load_output_stat_cache(store))
        changes = parse_changed_sources(scan, load_source_digests(store), parallel=parallel)
        return store_source_changes(
            store, workspace, changes, prune=prune, only=only, block_path=block_path
        )


def store_source_changes(
    store: Store,
    workspace: Workspace,
    changes: SourceChanges,
    *,
    prune: bool = False,
    only: SourceFilter | None = None,
    block_path: BlockPath = default_fragment_file_path,
) -> SyncResult:
    """Store the result of `parse_changed_sources`.

    If another process has changed the store since, the sources are read again, so that an older
    scan never overwrites a newer one.

    Sources in a missing folder are kept unless `prune` is set. With `only`, the workspace stands
    for just the stored sources that pass it; other sources and the commits are left unchanged and
    are not counted.
    """
    with store.transaction():
        stored = load_sources(store)
        if changes.base != _get_source_digests(stored):
            changes = read_changed_sources(
                workspace, _get_source_digests(stored), load_output_stat_cache(store)
            )
        scan = changes.scan
        kept = _find_unavailable_sources(store, workspace, scan, stored, prune=prune)
        removed = _find_removed_sources(changes, stored, kept, only)
        replaced = removed | {each.source.path for each in changes.parsed}
        dates = BlameDates(workspace.root, [file for file in scan.files if file.path in replaced])

        fragment_changes = _store_changed_fragments(
            store, changes, replaced, dates, block_path, prune
        )
        decisions = [decision for each in changes.parsed for decision in each.decisions]
        has_new_commits = only is None and _sync_commits(store, workspace)
        if has_new_commits or decisions or sources_have_decisions(store, replaced):
            _sync_decisions(store, replaced, decisions, dates)

        sources = load_sources(store) if replaced else stored
        store.set_meta("sources", digest(*(source.digest for source in sources.values())))
        refresh_former_names(store, workspace)
        warnings = [*workspace.warnings, *scan.warnings, *changes.failures]
        warnings += warn_about_unused_overrides(store, workspace)
        warnings += _warn_about_missing_folders(scan, stored, kept - removed)
        selected = list(filter(only, sources.values()))
        result = _build_sync_result(store, selected, fragment_changes, warnings)
        if only is None:
            store.set_meta(_WARNINGS_KEY, encode_notices(result.warnings))
            store.set_meta(_ABSENT_KEY, json.dumps(sorted(scan.absent)))
        return result


def load_source_digests(store: Store) -> dict[str, str]:
    return _get_source_digests(load_sources(store))


def load_sync_warnings(store: Store) -> tuple[Notice, ...]:
    """Return the warnings of the last sync."""
    return decode_notices(store.get_meta(_WARNINGS_KEY))


def load_absent_sources(store: Store) -> list[str]:
    """Return the files, folders and globs of rules that the last sync could not read."""
    return list(json.loads(store.get_meta(_ABSENT_KEY) or "[]"))


def find_lost_lines(store: Store, files: Iterable[SourceFile]) -> list[tuple[str, int]]:
    """Return the path and number of each line that is in no stored fragment.

    A file is skipped if the store has another version of it.
    """
    from kei_pipeline.sources.fragments import find_lines_outside_fragments

    lost = []
    with store.transaction(write=False):
        stored = load_sources(store)
        for file in files:
            if (source := stored.get(file.path)) and source.digest == file.digest:
                kept = ParsedSource(source, tuple(load_source_fragments(store, [file.path])))
                lost += [(file.path, line) for line in find_lines_outside_fragments(file, kept)]
    return lost


def _get_source_digests(sources: dict[str, Source]) -> dict[str, str]:
    return {path: source.digest for path, source in sources.items()}


def _find_unavailable_sources(
    store: Store,
    workspace: Workspace,
    scan: SourceScanResult,
    stored: dict[str, Source],
    *,
    prune: bool,
) -> set[str]:
    """Return the sources that keep their stored fragments although they were not read.

    These are the unreadable ones, those in a missing folder, and all that they import.
    """
    folders = set(scan.unreadable)
    for place in () if prune else scan.missing:
        folder = workspace.relative(workspace.absolute(place))
        inside = [source for path, source in stored.items() if path.startswith(f"{folder}/")]
        if inside and _may_come_back(workspace, folder, inside):
            folders.add(folder)
    prefixes = tuple(f"{folder}/" for folder in folders)
    unavailable = {path for path in stored if path in scan.unreadable or path.startswith(prefixes)}
    importers = set(unavailable)
    while importers:
        fragments = load_source_fragments(store, importers)
        importers = {path for fragment in fragments for path in fragment.imports} - unavailable
        unavailable |= importers
    return unavailable


def _may_come_back(workspace: Workspace, folder: str, sources: list[Source]) -> bool:
    """Return whether a missing folder may be only temporarily absent.

    It counts as deleted only if git knows that this branch does not have it.
    """
    return (
        all(source.personal for source in sources)
        or not git.read_head_commit_hash(workspace.root)
        or is_tracked(workspace.root, folder)
    )


def _find_removed_sources(
    changes: SourceChanges, stored: dict[str, Source], kept: set[str], only: SourceFilter | None
) -> set[str]:
    """Return the sources to delete. A kept source has moved if another one has taken its slug."""
    present = {file.path for file in changes.scan.files}
    taken = {(each.source.kind == "decision", each.source.slug) for each in changes.parsed}
    absent = (source for path, source in stored.items() if path not in present)
    return {
        source.path
        for source in absent
        if (source.kind == "decision", source.slug) in taken
        or (source.path not in kept and (only is None or only(source)))
    }


def _store_changed_fragments(
    store: Store,
    changes: SourceChanges,
    replaced: set[str],
    dates: BlameDates,
    block_path: BlockPath,
    prune: bool,
) -> FragmentChanges:
    unclaimed = adopt_keiseikit_fragments(store)
    # KeiSeiKit's rows name no source, so they are retired only after every source has been read.
    has_rule_files = any(file.kind == "rule" for file in changes.scan.files)
    is_complete = has_rule_files and not (changes.scan.unreadable or changes.failures)
    retired = unclaimed if is_complete or prune else []
    if not (replaced or retired):
        return FragmentChanges()
    from kei_pipeline.rulebook.replace import store_parsed_sources

    return store_parsed_sources(store, replaced, retired, changes.parsed, dates, block_path)


def _sync_commits(store: Store, workspace: Workspace) -> bool:
    """Store the new commits, or all of them after a rebase. Return whether HEAD has moved."""
    last = store.get_meta("head")
    head = git.read_head_commit_hash(workspace.root) if workspace.settings.commits else ""
    if head == last:
        return False
    is_fast_forward = last and head and git.is_ancestor_commit(workspace.root, last, head)
    if not is_fast_forward:
        delete_commits(store)
    if head:
        revisions = f"{last}..{head}" if is_fast_forward else head
        add_commits(store, reversed(git.read_commits(workspace.root, revisions, MAX_COMMITS)))
    store.set_meta("head", head)
    return True


def _sync_decisions(
    store: Store, sources: Collection[str], decisions: Iterable[Decision], dates: BlameDates
) -> None:
    """Replace the decisions of these sources and of the commits, then link all decisions again."""
    from kei_pipeline.rulebook.decision_links import link_decisions
    from kei_pipeline.sources.decisions import COMMIT_SOURCE_PREFIX, extract_commit_decision

    before = {decision.id: decision for decision in load_decisions(store)}
    after = {
        decision.id: decision
        for decision in before.values()
        if decision.source not in sources and not decision.source.startswith(COMMIT_SOURCE_PREFIX)
    }
    from_commits = filter(None, map(extract_commit_decision, load_recent_commits(store, -1)))
    for decision in (*decisions, *from_commits):
        name = make_unique_name(decision.id, after)
        date = decision.decided_at or (before[name].decided_at if name in before else "")
        date = date or dates.get_date(decision.source, decision.line)
        after[name] = decision._replace(id=name, decided_at=date)
    linked, warnings = link_decisions(sorted(after.values(), key=lambda decision: decision.id))
    changed = [decision for decision in linked if before.get(decision.id) != decision]
    replace_decisions(store, (before.keys() - after.keys()) | {d.id for d in changed}, changed)
    store.set_meta("decision_warnings", encode_notices(warnings))


def _warn_about_missing_folders(
    scan: SourceScanResult, stored: dict[str, Source], kept: set[str]
) -> Iterator[Notice]:
    places = (source.place for path, source in stored.items() if path in kept)
    for place, count in Counter(place for place in places if place in scan.missing).items():
        problem = f"is missing, so the rules of its {pluralize(count, 'file')} are kept"
        advice = "restore it, or remove them with `kei build --prune`"
        yield Notice(place, None, f"{problem}; {advice}")


def _build_sync_result(
    store: Store, sources: list[Source], changes: FragmentChanges, warnings: list[Notice]
) -> SyncResult:
    with_fragments = [source.path for source in sources if source.kind != "decision"]
    source_warnings = (warning for source in sources for warning in source.warnings)
    decision_warnings = decode_notices(store.get_meta("decision_warnings"))
    return SyncResult(
        files=len(with_fragments),
        fragments=count_fragments(store, with_fragments),
        changes=changes,
        rules=count_rules(store),
        decisions=count_decisions(store),
        warnings=(*warnings, *source_warnings, *decision_warnings),
    )
