"""The read step of a sync: scan the workspace, and parse the sources that have changed.

It does not use the store and writes nothing, and its result can be pickled.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, get_args

from kei_pipeline.errors import KeiError
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.outputs.stat_cache import EMPTY_STAT_CACHE, StatCache
from kei_pipeline.records import ParsedSource, SourceFile, SourceKind
from kei_pipeline.sources.scan import SourceScanResult, scan_sources
from kei_pipeline.workspace import Workspace

CHARACTERS_PER_WORKER = 300_000  # with less text, starting a process costs more than it saves
MAX_WORKERS = 8


class SourceChanges(NamedTuple):
    """How the workspace's sources differ from those with the `base` digests."""

    base: Mapping[str, str]
    """The digest of each source that was already known, by path."""
    scan: SourceScanResult
    results: Mapping[str, ParsedSource | Notice]
    """Each new or changed source by path, or why it could not be parsed."""

    @property
    def parsed(self) -> tuple[ParsedSource, ...]:
        return tuple(each for each in self.results.values() if isinstance(each, ParsedSource))

    @property
    def failures(self) -> tuple[Notice, ...]:
        return tuple(each for each in self.results.values() if isinstance(each, Notice))


def read_changed_sources(
    workspace: Workspace,
    base: Mapping[str, str],
    stat_cache: StatCache = EMPTY_STAT_CACHE,
    *,
    parallel: bool = False,
) -> SourceChanges:
    """Parse each source whose digest is not the one in `base`.

    `parallel` allows worker processes. That is safe only in a program that has one thread and
    whose main module can be imported again, so it is off for callers of the Python API.
    """
    return parse_changed_sources(scan_sources(workspace, stat_cache), base, parallel=parallel)


def parse_changed_sources(
    scan: SourceScanResult,
    base: Mapping[str, str],
    *,
    kinds: Collection[SourceKind] = get_args(SourceKind),
    reuse: SourceChanges | None = None,
    parallel: bool = False,
) -> SourceChanges:
    """Parse the changed sources of some kinds, except those that `reuse` has from this scan."""
    changed = [f for f in scan.files if f.kind in kinds and base.get(f.path) != f.digest]
    known = reuse.results if reuse else {}
    new = [file for file in changed if file.path not in known]
    parsed = _parse_source_files(new, _choose_worker_count(new) if parallel else 1)
    results = {**known, **dict(zip((file.path for file in new), parsed, strict=True))}
    return SourceChanges(base, scan, {file.path: results[file.path] for file in changed})


def _choose_worker_count(files: Sequence[SourceFile]) -> int:
    useful = sum(len(file.text) for file in files) // CHARACTERS_PER_WORKER
    return min(useful, len(files), os.cpu_count() or 1, MAX_WORKERS)


def _parse_source_files(files: Sequence[SourceFile], workers: int) -> list[ParsedSource | Notice]:
    if workers > 1:
        from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

        # Some sandboxes have no semaphores or forbid new processes, and a worker may be killed.
        with (
            suppress(OSError, NotImplementedError, BrokenExecutor),
            ProcessPoolExecutor(workers) as pool,
        ):
            return list(pool.map(_parse_source_or_error, files, chunksize=4))
    return list(map(_parse_source_or_error, files))


def _parse_source_or_error(file: SourceFile) -> ParsedSource | Notice:
    from kei_pipeline.sources.readers import read_source  # a sync with no change skips this import

    try:
        return read_source(file)
    except KeiError as error:
        is_team_rule = file.kind == "rule" and not file.personal
        notice = ErrorNotice if is_team_rule else Notice
        return notice(error.path or file.path, error.line, error.message)
