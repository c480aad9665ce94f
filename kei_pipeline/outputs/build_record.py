"""Read and write `.kei-build.toml`: what a build must remember, and a fresh clone cannot work out.

The team commits it. Every entry has a line of its own, and a conflicted file reads as the union of
its sides, so that merges are easy.
"""

import json
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import remove_file, write_user_file
from kei_pipeline.roots import BUILD_RECORD_FILE
from kei_pipeline.sources.read_file import read_text_or_empty
from kei_pipeline.text.conflicts import find_conflict_line, split_conflict_sides
from kei_pipeline.text.tables import (
    add_location_to_key_errors,
    parse_toml,
    validate_value_type,
)
from kei_pipeline.workspace import Workspace

_COMMENT = "# Written by `kei build`. Commit it. After a merge conflict, run `kei build`.\n"
_LISTS = ("targets", "agent_folders", "inputs", "outputs")


class BuildRecord(NamedTuple):
    targets: frozenset[str] = frozenset()
    """The tools in the settings. One that is no longer there has its files removed."""
    agent_folders: frozenset[str] = frozenset()
    """Likewise, the folders for Claude Code's agents."""
    inputs: frozenset[str] = frozenset()
    """The sources and manifests that the outputs were generated from."""
    outputs: frozenset[str] = frozenset()
    """The files that this workspace generated, and so may remove."""
    former_names: Mapping[str, str] = {}
    """The current id of each reworded rule or renamed fragment that a file still refers to."""

    def merge(self, other: "BuildRecord") -> "BuildRecord":
        lists = {key: getattr(self, key) | getattr(other, key) for key in _LISTS}
        return BuildRecord(**lists, former_names={**self.former_names, **other.former_names})


def read_build_record(workspace: Workspace) -> BuildRecord | None:
    """Return None if there is no record, as in a workspace that release 0.1.0 built."""
    text = read_text_or_empty(workspace.locate(BUILD_RECORD_FILE), BUILD_RECORD_FILE)
    if not text:
        return None
    sides = split_conflict_sides(text) if find_conflict_line(text) else [text]
    try:
        return reduce(BuildRecord.merge, map(_parse_build_record, sides))
    except KeiError as error:
        message = f"{error.message}; restore this file from git, or delete it"
        raise KeiError(message, BUILD_RECORD_FILE, error.line) from None


def _parse_build_record(text: str) -> BuildRecord:
    table = parse_toml(text, BUILD_RECORD_FILE)
    with add_location_to_key_errors(text, BUILD_RECORD_FILE):
        lists = {k: frozenset(validate_value_type(k, table.get(k, ()), tuple)) for k in _LISTS}
        names = validate_value_type("former_names", table.get("former_names", {}), dict)
        names = {old: validate_value_type(old, new, str) for old, new in names.items()}
    if any("\0" in name for group in (*lists.values(), *names.items()) for name in group):
        raise KeiError("has a name with a NUL character")
    return BuildRecord(**lists, former_names=names)


def write_build_record(workspace: Workspace, record: BuildRecord) -> bool:
    """Return whether the file changed. A workspace with nothing to remember has no file."""
    path = workspace.locate(BUILD_RECORD_FILE)
    if record == BuildRecord():
        exists = path.exists()
        remove_file(path)
        return exists
    lists = (_format_list(key, getattr(record, key)) for key in _LISTS)
    names = (f"{_quote(old)} = {_quote(new)}\n" for old, new in sorted(record.former_names.items()))
    return write_user_file(
        path, "\n".join([_COMMENT, *lists, "".join(["[former_names]\n", *names])])
    )


def _format_list(key: str, values: Iterable[str]) -> str:
    return "".join([f"{key} = [\n", *(f"  {_quote(each)},\n" for each in sorted(values)), "]\n"])


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # a JSON string is also a TOML string
