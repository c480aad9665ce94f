"""Hash the files that currently exist in the locations that kei writes to."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.hashing import digest
from kei_pipeline.limits import MAX_FILE_BYTES
from kei_pipeline.outputs.stat_cache import EMPTY_STAT_CACHE, StatCache, make_stat_cache_key
from kei_pipeline.workspace import Workspace

_OUTPUT_SUFFIXES = (".md", ".mdc", ".toml")
_MAX_OUTPUT_BYTES = 20 * MAX_FILE_BYTES  # one agent may include many sources


class OutputLocation(NamedTuple):
    """A file or folder that kei writes to."""

    path: str
    recursive: bool = False
    only_file: str = ""
    """If set, only the file of this name in each direct subfolder is kei's concern."""


class OutputSnapshot(NamedTuple):
    digests: dict[str, str]
    """The digest of each file, by path."""
    folders: set[str]
    """Every folder that may contain a leftover temporary file."""
    stat_keys: dict[str, str]
    """The stat key of each file in a folder, by path, taken before the file was read."""


def snapshot_outputs(
    workspace: Workspace,
    locations: Iterable[OutputLocation],
    stat_cache: StatCache = EMPTY_STAT_CACHE,
) -> OutputSnapshot:
    """Hash every file in these locations. Locations outside the workspace are skipped."""
    snapshot = OutputSnapshot({}, set(), {})
    for location in locations:
        path = workspace.absolute(location.path)
        if not workspace.permits(path):
            continue
        if os.path.isdir(path):
            _add_folder_to_snapshot(snapshot, str(path), location, stat_cache)
            continue
        snapshot.folders.add(str(path.parent))
        if path.is_symlink():
            snapshot.digests[location.path] = digest(
                os.readlink(path), read_output_file(path) or b""
            )
        elif os.path.exists(path):
            snapshot.digests[location.path] = _hash_file(path)
    return snapshot


def read_output_file(path: str | Path) -> bytes | None:
    """Return a file's bytes, or None if it is missing, unreadable, special or too large."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_OUTPUT_BYTES:
            return None
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return None


def _add_folder_to_snapshot(
    snapshot: OutputSnapshot, folder: str, location: OutputLocation, stat_cache: StatCache
) -> None:
    snapshot.folders.add(folder)
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        path = f"{location.path}/{entry.name}".removeprefix("./")
        if entry.is_symlink():
            snapshot.digests[path] = os.readlink(entry.path)
        elif entry.is_dir():
            if location.recursive:
                subfolder = location._replace(path=path, recursive=not location.only_file)
                _add_folder_to_snapshot(snapshot, entry.path, subfolder, stat_cache)
        elif location.only_file in ("", entry.name) and entry.name.lower().endswith(
            _OUTPUT_SUFFIXES
        ):
            with suppress(FileNotFoundError):  # removed since the folder was listed
                key = snapshot.stat_keys[path] = make_stat_cache_key(entry.stat())
                snapshot.digests[path] = stat_cache.get(key) or _hash_file(entry.path)


def _hash_file(path: str | Path) -> str:
    return digest(read_output_file(path) or b"")
