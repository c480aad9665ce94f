"""Read what a commit or the index changes: each file's text in git, and its changed lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_FILE_BYTES
from kei_pipeline.sources.git import find_repository_root, run_git
from kei_pipeline.text.encoding import TOO_LARGE, decode_file_text
from kei_pipeline.text.lines import find_changed_lines

_OPTIONS = (
    *("--raw", "-z", "--no-abbrev", "--find-renames", "--patch", "--full-index", "--unified=0"),
    *("--inter-hunk-context=0", "--no-ext-diff", "--no-textconv", "--no-color"),
    "--histogram",  # the default algorithm reports more untouched lines as new
)
_RAW = re.compile(rb":\d+ (\d+) (\w+) (\w+) (?:[RC]\d*\0([^\0]*)|\w\d*)\0([^\0]*)\0")
_BLOB_PAIR = re.compile(rb"^index (\w+)\.\.(\w+)", re.MULTILINE)
_HUNK = re.compile(rb"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_REMOVED = re.compile(rb"^-(?!-- )(.*)", re.MULTILINE)
_LONE_CR = re.compile(rb"\r(?!\n)")


@dataclass(frozen=True, slots=True)
class ChangedFile:
    """A file in a diff. One that was deleted, only renamed, or is binary has no text."""

    path: str
    text: str = ""
    lines: frozenset[int] = frozenset()
    removed: str = ""
    """The removed lines, which help to show what the change is about."""
    unreadable: str = ""
    """Why a file that seems to be text could not be read."""
    new: bool = False
    """Whether the path is new: the file was added, or moved there."""
    deleted: bool = False
    former_path: str = ""
    """The path that it was moved from."""
    growth: int = 0
    """How many more lines it has than before."""

    @property
    def added(self) -> str:
        all_lines = self.text.split("\n")
        return "\n".join(all_lines[n - 1] for n in sorted(self.lines) if n <= len(all_lines))


@dataclass(frozen=True, slots=True)
class _GitDiffEntry:
    path: str
    is_file: bool
    old: str
    new: str
    patch: bytes
    former_path: str


def read_changed_files(root: Path, bases: Sequence[str], tip: str | None) -> list[ChangedFile]:
    """Return the changes under the root that are in `tip` and in none of `bases`.

    A `tip` of None means the index. A first commit changes everything, and a merge changes only
    what neither side had.
    """
    top = find_repository_root(root) or root
    first, *others = (
        _diff_against_base_commit(top, root, base, tip)
        for base in bases or [run_git(top, "hash-object", "-t", "tree", "--stdin").decode().strip()]
    )
    return [
        replace(file, lines=file.lines.intersection(*(other[path].lines for other in others)))
        for path, file in first.items()
        if all(path in other for other in others)
    ]


def _diff_against_base_commit(
    top: Path, root: Path, base: str, tip: str | None
) -> dict[str, ChangedFile]:
    below = [] if top == root else [f"--relative={root.relative_to(top).as_posix()}/"]
    command = ["diff-tree", "-r"] if tip else ["diff-index", "--cached", "--ita-invisible-in-index"]
    output = run_git(top, *command, *_OPTIONS, *below, base, *([tip] if tip else []), "--")
    entries = list(_parse_diff(output))
    edited = [entry for entry in entries if entry.is_file and entry.old != entry.new]
    blobs = read_git_blobs(top, {entry.new for entry in edited})
    files = {entry.path: _to_changed_file(entry) for entry in entries}
    for entry in edited:
        files[entry.path] = _add_text_to_changed_file(
            top, files[entry.path], entry, blobs.get(entry.new)
        )
    return files


def _parse_diff(output: bytes) -> Iterator[_GitDiffEntry]:
    """Match patches to files by their blob hashes, which avoids parsing quoted file names."""
    records, end = [], 0
    while entry := _RAW.match(output, end):
        records.append(entry.groups())
        end = entry.end()
    patches = {
        pair.groups(): patch
        for patch in output[end:].split(b"\ndiff --git ")
        if (pair := _BLOB_PAIR.search(patch))
    }
    for mode, old, new, former, path in records:
        name, patch = path.decode(errors="replace"), patches.get((old, new), b"")
        moved_from = (former or b"").decode(errors="replace")
        yield _GitDiffEntry(
            name, mode.startswith(b"100"), old.decode(), new.decode(), patch, moved_from
        )


def _to_changed_file(entry: _GitDiffEntry) -> ChangedFile:
    removed = _REMOVED.findall(entry.patch)
    return ChangedFile(
        entry.path,
        removed=b"\n".join(removed).decode(errors="replace"),
        new=bool(entry.former_path) or not entry.old.strip("0"),
        deleted=not entry.new.strip("0"),
        former_path=entry.former_path,
        growth=sum(int(count or 1) for _, count in _HUNK.findall(entry.patch)) - len(removed),
    )


def _add_text_to_changed_file(
    top: Path, file: ChangedFile, entry: _GitDiffEntry, data: bytes | None
) -> ChangedFile:
    if data is None:
        return replace(file, unreadable=TOO_LARGE)
    try:
        text = decode_file_text(data, file.path)
    except KeiError as error:
        return file if b"\0" in data else replace(file, unreadable=error.message)
    hunks = _HUNK.findall(entry.patch)
    if not hunks or b"\0" in data or _LONE_CR.search(data):
        # Git treats it as binary (UTF-16, or the attribute `-diff`), or counts lines differently.
        return replace(
            file, text=text, lines=find_changed_lines(_read_file_before_change(top, entry), text)
        )
    spans = (range(int(start), int(start) + int(count or 1)) for start, count in hunks)
    return replace(file, text=text, lines=frozenset(line for span in spans for line in span))


def _read_file_before_change(top: Path, entry: _GitDiffEntry) -> str:
    try:
        return decode_file_text(read_git_blobs(top, [entry.old]).get(entry.old, b""), entry.path)
    except KeiError:
        return ""


def read_git_blobs(top: Path, ids: Iterable[str]) -> dict[str, bytes]:
    """Return the content of each blob that exists and is within the size limit."""
    if not (request := "".join(f"{name}\n" for name in ids)):
        return {}
    sizes = re.findall(
        rb"(\w+) blob (\d+)", run_git(top, "cat-file", "--batch-check", stdin=request)
    )
    wanted = {name.decode(): int(size) for name, size in sizes if int(size) <= MAX_FILE_BYTES}
    output = run_git(top, "cat-file", "--batch", stdin="".join(f"{name}\n" for name in wanted))
    blobs, end = {}, -1
    for name, size in wanted.items():
        start = output.index(b"\n", end + 1) + 1
        end = start + size
        blobs[name] = output[start:end]
    return blobs
