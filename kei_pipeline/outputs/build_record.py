"""Read and write `.kei-build.toml`: what a build must remember, and a fresh clone cannot work out.

The team commits it. Every entry has a line of its own, and a conflicted file reads as the union of
its sides, so that merges are easy.
"""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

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


def read_build_record(workspace: Workspace) -> BuildRecord | None:
    """Return None if there is no record, as in a workspace that release 0.1.0 built."""
    text = read_text_or_empty(workspace.locate(BUILD_RECORD_FILE), BUILD_RECORD_FILE)
    if not text:
        return None
    lists: dict[str, frozenset[str]] = dict.fromkeys(_LISTS, frozenset())
    former_names: dict[str, str] = {}
    for side in split_conflict_sides(text) if find_conflict_line(text) else [text]:
        table = parse_toml(side, BUILD_RECORD_FILE)
        with add_location_to_key_errors(text, BUILD_RECORD_FILE):
            for key in _LISTS:
                lists[key] |= set(validate_value_type(key, table.get(key, ()), tuple))
            names = validate_value_type("former_names", table.get("former_names", {}), dict)
            former_names |= {old: validate_value_type(old, new, str) for old, new in names.items()}
    return BuildRecord(**lists, former_names=former_names)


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
