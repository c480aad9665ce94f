"""Read what has changed in the working tree since a moment, whether or not it was committed.

Nothing is written to the repository. A change that git brought in, as with a checkout, merge or
stash, does not count.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.sources.file_times import may_be_later, read_change_time
from kei_pipeline.sources.git import find_repository_root, try_git
from kei_pipeline.sources.git.commits import read_next_commit_parents
from kei_pipeline.sources.git.diffs import ChangedFile, read_git_blobs
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.text.lines import find_changed_lines, hash_lines

_MAX_BRANCHES = 30


class StartingPoint(NamedTuple):
    time: int
    """In nanoseconds."""
    head: str
    """The commit that was checked out, or "" if that is unknown."""
    branches: Sequence[str]
    """Other commits that existed, from which git may have taken lines since."""
    read_original: Callable[[str], str | None]
    """Returns the `hash_lines` of a file, if it may have differed from `head`."""
    deleted: Collection[str]
    """The files of `head` that were already missing."""


def list_recent_branches(root: Path) -> list[str]:
    """Return the commits of the branches that changed last, and of the newest stash."""
    options = (f"--count={_MAX_BRANCHES}", "--sort=-committerdate", "--format=%(objectname)")
    listed = try_git(root, "for-each-ref", *options, "refs/heads", "refs/remotes", "refs/stash")
    return list(dict.fromkeys((listed or "").split()))


def list_uncommitted_files(root: Path, commit: str) -> list[str]:
    """Return the files that may differ from a commit, and then those that git does not track."""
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
    head = start.head or next(iter(bases), "")
    committed = _read_committed(root, [head, *bases, *start.branches], paths)
    at_start = {
        path: hash_lines(versions[head])
        for path, versions in committed.items()
        if head in versions and path not in start.deleted
    }
    at_start |= {path: lines for path in paths if (lines := start.read_original(path))}
    removed = {at_start[p]: p for p in paths if p in at_start and not os.path.lexists(root / p)}

    changes = []
    for path in paths:
        versions = committed[path]
        if not os.path.lexists(root / path):
            if path in at_start and all(base in versions for base in bases):
                changes.append(ChangedFile(path, removed=versions.get(head, ""), deleted=True))
        elif (text := _read_text_or_none(root, path)) is not None:
            is_new = path not in at_start
            if is_new and text and (former_path := removed.get(hash_lines(text))):
                changes.append(ChangedFile(path, new=True, former_path=former_path))
            elif _has_changed(text, at_start.get(path), [versions.get(base) for base in bases]):
                changes.append(_describe_change(path, text, at_start.get(path), versions, head))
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
        if (
            (is_recent or path in known)
            and "\n" not in path
            and os.path.realpath(file) == str(file)
        ):
            yield path


def _read_committed(
    root: Path, commits: Sequence[str], paths: Sequence[str]
) -> dict[str, dict[str, str]]:
    """Return each file's text by commit. A commit that lacks the file is left out."""
    pairs = [(path, commit) for path in paths for commit in dict.fromkeys(commits) if commit]
    request = "".join(f"{commit}:./{path}\n" for path, commit in pairs)
    listed = try_git(root, "cat-file", "--batch-check", stdin=request) if pairs else None
    ids = dict(zip(pairs, re.findall(r"(?m)^(?:(\w+) blob \d+|.+)$", listed or ""), strict=False))
    blobs = read_git_blobs(root, set(ids.values()) - {""})
    texts = {blob_id: _decode_or_empty(data) for blob_id, data in blobs.items()}
    versions: dict[str, dict[str, str]] = {path: {} for path in paths}
    for (path, commit), blob_id in ids.items():
        if blob_id in texts:
            versions[path][commit] = texts[blob_id]
    return versions


def _read_text_or_none(root: Path, path: str) -> str | None:
    with suppress(KeiError):
        return _decode_or_empty(read_bytes(root / path, path))
    return None


def _decode_or_empty(data: bytes) -> str:
    """A file that is not text has no lines to check."""
    with suppress(KeiError):
        return decode_file_text(data, "")
    return ""


def _has_changed(text: str, original: str | None, base_texts: Collection[str | None]) -> bool:
    return hash_lines(text) != original and text not in base_texts


def _describe_change(
    path: str, text: str, original: str | None, versions: Mapping[str, str], head: str
) -> ChangedFile:
    """A line has changed if it is neither in the original nor in any committed version."""
    lines, current = find_changed_lines(original or "", hash_lines(text)), text.split("\n")
    for version in set(versions.values()):
        added = {current[number - 1] for number in lines} - {""}
        if not added.isdisjoint(version.split("\n")):  # a diff is much slower than this test
            lines &= find_changed_lines(version, text)
    former = versions.get(head, "")
    former_lines = former.split("\n")
    return ChangedFile(
        path,
        text,
        lines if text else frozenset(),
        removed="\n".join(former_lines[n - 1] for n in sorted(find_changed_lines(text, former))),
        new=original is None and not versions,
        growth=text.count("\n") - (original or "").count("\n"),
    )
