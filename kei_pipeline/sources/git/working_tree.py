"""Read what has changed in the working tree since a moment, whether or not it was committed.

Nothing is written to the repository. A change that git brought in, as with a checkout, pull or
rebase, does not count.
"""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.sources.file_times import may_be_later, read_change_time
from kei_pipeline.sources.git import find_repository_root, try_git
from kei_pipeline.sources.git.commits import read_next_commit_parents
from kei_pipeline.sources.git.diffs import ChangedFile, read_git_blobs
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.text.lines import find_changed_lines

_Versions = dict[str, bytes]
"""The content of some files, by path. A file that did not exist is absent."""


class StartingPoint(NamedTuple):
    time: int
    """In nanoseconds."""
    head: str
    """The commit that was checked out, or "" if that is unknown."""
    originals: Mapping[str, Path]
    """Copies of the files that may have differed from that commit."""
    deleted: Collection[str]
    """The files of that commit that were already missing."""


def list_uncommitted_files(root: Path, commit: str) -> list[str]:
    """Return the files that may differ from a commit, with those that git does not track yet."""
    compare = ("diff-index", "--name-only", "--relative", "--no-ext-diff", "-z", commit, "--")
    tracked = try_git(root, *(compare if commit else ("ls-files", "-z", "--cached")))
    untracked = try_git(root, "ls-files", "-z", "--others", "--exclude-standard")
    return f"{tracked or ''}{untracked or ''}".split("\0")[:-1]


def read_changes_since(
    root: Path, start: StartingPoint, edited: Collection[str]
) -> list[ChangedFile]:
    """Return the changed files, except ignored ones. Without git, only `edited` are compared."""
    bases = _find_older_commits(root, start)
    paths = sorted(_find_candidates(root, start, bases, edited))
    committed = {c: _read_committed(root, c, paths) for c in {start.head, *bases} if c and paths}
    others = [committed[base] for base in bases if base in committed]
    at_start = dict(committed.get(start.head) or next(iter(others), {}))
    at_start = {path: data for path, data in at_start.items() if path not in start.deleted}
    at_start |= _read_files({p: start.originals[p] for p in paths if p in start.originals})
    current = _read_files({path: root / path for path in paths})

    renamed = {at_start[p]: p for p in paths if p in at_start and not os.path.lexists(root / p)}
    changes = []
    for path in paths:
        data, formers = current.get(path), [at_start.get(path), *(o.get(path) for o in others)]
        if data in formers:
            continue
        if data and data in renamed and path not in at_start:
            changes.append(ChangedFile(path, new=True, former_path=renamed[data]))
        elif data is not None or not os.path.lexists(root / path):
            changes.append(_describe_change(path, data, formers))
    return changes


def _find_older_commits(root: Path, start: StartingPoint) -> list[str]:
    """Return the newest commits in the current history that were not made since the start."""
    tips = read_next_commit_parents(root) if find_repository_root(root) else []
    since = f"--max-age={start.time // 1_000_000_000}"
    excluded = [f"^{start.head}"] if start.head else []
    listed = try_git(root, "rev-list", "--parents", since, *tips, *excluded, "--") if tips else ""
    parents = {sha: rest for sha, *rest in map(str.split, (listed or "").splitlines())}
    reached = dict.fromkeys((*tips, *(parent for each in parents.values() for parent in each)))
    return [commit for commit in reached if commit not in parents]


def _find_candidates(
    root: Path, start: StartingPoint, bases: Sequence[str], edited: Collection[str]
) -> Iterator[str]:
    inside = {path for path in edited if not os.path.isabs(path)}
    ignored = try_git(root, "check-ignore", "-z", "--stdin", stdin="\0".join(inside)) or ""
    known = inside.difference(ignored.split("\0"))
    for path in known.union(list_uncommitted_files(root, next(iter(bases), ""))):
        file = root / path
        changed = read_change_time(str(file))
        is_recent = changed is None or may_be_later(changed, start.time)
        if (is_recent or path in known) and os.path.realpath(file) == str(file):
            yield path


def _read_committed(root: Path, commit: str, paths: Collection[str]) -> _Versions:
    listed = try_git(root, "ls-tree", "-r", "-z", "--end-of-options", commit) or ""
    entries = (entry.split("\t", 1) for entry in listed.split("\0")[:-1])
    wanted = set(paths)
    ids = {path: details.split()[2] for details, path in entries if path in wanted}
    blobs = read_git_blobs(root, set(ids.values()))
    return {path: blobs[blob_id] for path, blob_id in ids.items() if blob_id in blobs}


def _read_files(files: Mapping[str, Path]) -> _Versions:
    versions = {}
    for path, file in files.items():
        with suppress(KeiError):
            versions[path] = read_bytes(file, path)
    return versions


def _describe_change(path: str, data: bytes | None, formers: Sequence[bytes | None]) -> ChangedFile:
    """A line has changed if it is in none of the former versions. The first is from the start."""
    change = ChangedFile(path, new=formers.count(None) == len(formers), deleted=data is None)
    try:
        text, *former_texts = (decode_file_text(each or b"", path) for each in (data, *formers))
    except KeiError:  # not text
        return change
    added = (find_changed_lines(former, text) for former in dict.fromkeys(former_texts))
    before = former_texts[0].split("\n")
    removed = sorted(find_changed_lines(text, former_texts[0]))
    return replace(
        change,
        text=text,
        lines=frozenset.intersection(*added) if text else frozenset(),
        removed="\n".join(before[number - 1] for number in removed),
        growth=text.count("\n") - former_texts[0].count("\n"),
    )
