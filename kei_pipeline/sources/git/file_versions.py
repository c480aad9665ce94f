"""Read the earlier versions of some files, one change at a time."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.sources.git import run_git, try_git

MAX_CHANGES = 200
_RAW_OPTIONS = ("--raw", "--no-abbrev", "--no-renames", "--relative", "--no-ext-diff", "-z")
_COMMIT_START = "\x01"


class FileVersions(NamedTuple):
    """The blob ids of the files that one change touched, by path."""

    before: dict[str, str]
    after: dict[str, str]
    is_merge: bool = False


def list_changes(root: Path, pathspecs: Collection[str]) -> Iterator[FileVersions]:
    """Yield the commits that changed these paths, newest first, with their other files too."""
    options = ("-m", "--full-diff", f"--max-count={MAX_CHANGES}", f"--format={_COMMIT_START}%P")
    log = try_git(root, "log", *_RAW_OPTIONS, *options, "HEAD", "--", *pathspecs) or ""
    for entry in log.split(_COMMIT_START)[1:]:
        parents, _, files = entry.partition("\0")
        yield _parse_raw_diff(files)._replace(is_merge=" " in parents)


def find_uncommitted_versions(root: Path) -> dict[str, str]:
    """Return the committed blob of each file that has since been edited or deleted."""
    return _parse_raw_diff(try_git(root, "diff", *_RAW_OPTIONS, "HEAD", "--") or "").before


def read_blob(root: Path, blob: str) -> bytes:
    return run_git(root, "cat-file", "blob", blob)


def find_lines_containing(root: Path, text: str) -> list[str]:
    """Return the lines of the project's text files that contain a text."""
    options = ("-h", "-I", "--untracked", "--fixed-strings", "--no-color", "--no-textconv")
    return (try_git(root, "grep", *options, "-e", text) or "").split("\n")


def was_ever_committed(root: Path, path: str) -> bool:
    return bool(
        try_git(root, "rev-list", "-1", "--full-history", "HEAD", "--", f":(literal){path}")
    )


def _parse_raw_diff(text: str) -> FileVersions:
    versions = FileVersions({}, {})
    fields = text.split("\0")
    for header, path in zip(fields[::2], fields[1::2], strict=False):
        _, _, old, new, _ = header.split()
        for blobs, blob in ((versions.before, old), (versions.after, new)):
            if blob.strip("0"):
                blobs[path] = blob
    return versions
