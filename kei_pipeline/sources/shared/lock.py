"""Read and format `kei.lock`, and compare the copy of each shared rulebook with it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.outputs.markers import strip_formatting
from kei_pipeline.roots import LOCK_FILE, SETTINGS_FILE
from kei_pipeline.settings import SharedRulebook
from kei_pipeline.sources.read_file import is_hidden_file_name, read_text, read_text_or_empty
from kei_pipeline.text.conflicts import split_conflict_sides
from kei_pipeline.text.markdown import is_markdown_path
from kei_pipeline.text.tables import (
    add_location_to_key_errors,
    parse_toml,
    validate_toml_table,
    validate_value_type,
)
from kei_pipeline.workspace import Workspace

_COMMENT = "# Written by `kei update`. Commit it.\n\n"
_TYPES: dict[str, type] = {
    **dict.fromkeys((*SharedRulebook._fields, "commit", "checksum"), str),
    **dict.fromkeys(("sources", "scopes", "files"), dict),
}


class LockedRulebook(NamedTuple):
    origin: SharedRulebook
    commit: str
    sources: Mapping[str, str]
    """The slug of each rule file in the copy, by path. Imported files are not listed."""
    files: Mapping[str, str]
    """The checksum of each file in the copy, by path."""
    scopes: Mapping[str, tuple[str, ...]]
    """The globs of each source that links made apply beyond its own folder."""

    @property
    def checksum(self) -> str:
        pairs = (*sorted(self.sources.items()), *sorted(self.files.items()))
        scopes = (part for path in sorted(self.scopes) for part in (path, *self.scopes[path]))
        return "sha256:" + digest(self.commit, *scopes, *(part for pair in pairs for part in pair))


def hash_copied_file(path: str, text: str) -> str:
    """Return a checksum that does not change when a formatter rewrites the file."""
    if is_markdown_path(path):
        return digest(strip_formatting(text))
    return digest("".join(text.split()).replace(",]", "]"))


def read_lock(workspace: Workspace) -> dict[str, LockedRulebook]:
    text = read_text_or_empty(workspace.locate(LOCK_FILE), LOCK_FILE)
    entries = _parse_lock(text)
    for locked, checksum in entries:
        if locked.checksum != checksum:
            line = text.partition(checksum)[0].count("\n") + 1
            advice = "restore this file from git, or fetch again with `kei update --force`"
            message = f"the checksum of '{locked.origin.name}' is wrong; {advice}"
            raise KeiError(message, LOCK_FILE, line)
    return {locked.origin.name: locked for locked, _ in entries}


def salvage_lock(workspace: Workspace) -> dict[str, LockedRulebook]:
    """Return what a damaged lock file still says, with our side of any merge conflict."""
    try:
        text = read_text_or_empty(workspace.locate(LOCK_FILE), LOCK_FILE)
        entries = _parse_lock(split_conflict_sides(text)[0])
    except KeiError:
        return {}
    return {locked.origin.name: locked for locked, _ in entries}


def format_lock(rulebooks: Iterable[LockedRulebook]) -> str:
    import tomlkit

    tables = [
        each.origin._asdict()
        | {"commit": each.commit, "checksum": each.checksum}
        | {"sources": dict(sorted(each.sources.items())), "files": dict(sorted(each.files.items()))}
        | {"scopes": {path: list(each.scopes[path]) for path in sorted(each.scopes)}}
        for each in rulebooks
    ]
    return _COMMENT + tomlkit.dumps({"rulebook": tables})


def find_copy_problems(
    workspace: Workspace, wanted: SharedRulebook, locked: LockedRulebook | None
) -> Iterator[KeiError]:
    """Yield each way in which a copy is not the one that the settings ask for."""
    if locked is None or locked.origin != wanted:
        state = "has not been fetched" if locked is None else f"differs from {LOCK_FILE}"
        message = f"the shared rulebook '{wanted.name}' {state}; run `kei update {wanted.name}`"
        yield KeiError(message, SETTINGS_FILE)
    if locked is None:
        return
    restore = f"`kei update {wanted.name} --force` restores the copy"
    for path in find_edited_files(workspace, locked):
        advice = f"change it in its own repository, or use [[override]] in {SETTINGS_FILE}"
        yield KeiError(f"was edited here; {advice}. {restore}", path)
    for name in locked.files:
        if not os.path.lexists(workspace.root / wanted.folder / name):
            yield KeiError(f"is missing; {restore}", f"{wanted.folder}/{name}")


def find_edited_files(workspace: Workspace, locked: LockedRulebook) -> Iterator[str]:
    """Yield the files of a copy that have been changed or added."""
    folder = locked.origin.folder
    for name in list_copied_files(workspace, folder):
        path, checksum = f"{folder}/{name}", ""
        with suppress(KeiError):
            checksum = hash_copied_file(name, read_text(workspace.locate(path), path))
        is_clutter = name not in locked.files and is_hidden_file_name(os.path.basename(name))
        if checksum != locked.files.get(name) and not is_clutter:
            yield path


def list_copied_files(workspace: Workspace, folder: str) -> list[str]:
    top = workspace.locate(folder)
    files = (Path(parent, name) for parent, _, names in os.walk(top) for name in names)
    return sorted(file.relative_to(top).as_posix() for file in files)


def _parse_lock(text: str) -> list[tuple[LockedRulebook, str]]:
    """Return each rulebook with the checksum that is written for it."""
    with add_location_to_key_errors(text, LOCK_FILE):
        tables = validate_toml_table(parse_toml(text, LOCK_FILE), {"rulebook": list})
        return [(_parse_entry(table), table["checksum"]) for table in tables.get("rulebook", ())]


def _parse_entry(table: Mapping[str, Any]) -> LockedRulebook:
    keys = validate_toml_table(table, _TYPES, required=_TYPES)
    origin = SharedRulebook.from_table({key: keys[key] for key in SharedRulebook._fields})
    sources, files = (
        {path: validate_value_type(path, value, str) for path, value in keys[key].items()}
        for key in ("sources", "files")
    )
    scopes = {path: validate_value_type(path, each, tuple) for path, each in keys["scopes"].items()}
    return LockedRulebook(origin, keys["commit"], sources, files, scopes)
