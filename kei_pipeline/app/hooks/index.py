"""The hook's index: one file with the active guards, so that an event need not open the store.

It also has the change time of every file that the guards came from. If one differs, `indexing`
builds the index again, so an edited rule takes effect on the next event.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypedDict

from kei_pipeline.app.hooks.workspace import LazyWorkspace
from kei_pipeline.roots import walk_up
from kei_pipeline.rulebook.guards.shell import parse_shell
from kei_pipeline.sources.file_times import read_change_time

if TYPE_CHECKING:
    from kei_pipeline.rulebook.guards.guard_set import GuardSet

INDEX_FILE = "index.json"

PatternUse = Literal["checked", "required"]


class IndexData(TypedDict):
    environment: list[object]
    rulebook_version: str
    change_times: dict[str, int | None]
    """By path from the root. None stands for a file that does not exist."""
    rule_file_names: list[str]
    """The files and folders that have rules for the folder that they are in."""
    rule_files: list[str]
    """The real paths of the files that state rules."""
    patterns: dict[PatternUse, list[str]]
    """One of these matches every command that a guard checks, or that a guard requires."""
    guards: str
    warnings: list[str]


class HookIndex:
    def __init__(self, data: IndexData) -> None:
        self._data = data
        self.rulebook_version = data["rulebook_version"]
        self.warnings = data["warnings"]

    @cached_property
    def guards(self) -> "GuardSet":
        from kei_pipeline.rulebook.guards.guard_set import GuardSet

        return GuardSet.from_json(self._data["guards"])

    def is_rule_file(self, path: str) -> bool:
        """Return whether an absolute path states rules. Such a file quotes what it forbids."""
        return os.path.realpath(path) in self._data["rule_files"]

    def needs_guards(self, line: str, use: PatternUse) -> bool:
        """Return False if a shell line changes no file and matches no guard, as is usual.

        This costs half as much as loading the guards.
        """
        texts = {line}
        for command in parse_shell(line):
            writes = any(write.path != "/dev/null" for write in command.writes)
            if writes or command.staged_paths or command.commit_message:
                return True
            texts.update(command.forms, [command.as_written])
        return _matches_any_pattern(self._data["patterns"][use], texts)


def load_index(workspace: LazyWorkspace, active_paths: Sequence[str]) -> HookIndex:
    """Return an index that is up to date. New rule files are looked for above `active_paths`."""
    data = _read_saved_index(workspace)
    if data is None or not _is_up_to_date(data, workspace.root, active_paths):
        from kei_pipeline.app.hooks.indexing import build_index

        data = build_index(workspace, active_paths)
    return HookIndex(data)


def describe_environment(workspace: LazyWorkspace) -> list[object]:
    """Return what an index depends on besides the workspace's files.

    This file's change time identifies the installation. So an index is not used after an upgrade,
    or if it came with a cloned repository.
    """
    variables = map(os.getenv, ("KEI_ALLOW", "XDG_CONFIG_HOME", "HOME"))
    return [read_change_time(__file__), workspace.root, *workspace.allow, *variables]


def list_nested_rule_paths(root: str, names: Sequence[str], paths: Iterable[str]) -> Iterator[str]:
    """Yield the rule files and folders that exist between the root and some absolute paths."""
    prefix = os.path.join(root, "")
    folders = {f for path in paths for f in walk_up(os.path.realpath(path)) if f.startswith(prefix)}
    for folder in folders:
        for name in names:
            if os.path.lexists(path := os.path.join(folder, name)):
                yield path.removeprefix(prefix).replace(os.sep, "/")


def _read_saved_index(workspace: LazyWorkspace) -> IndexData | None:
    try:
        with open(workspace.locate_state(INDEX_FILE), "rb") as stream:
            data: IndexData = json.load(stream)
        return data if data["environment"] == describe_environment(workspace) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _is_up_to_date(data: IndexData, root: str, active_paths: Sequence[str]) -> bool:
    times = data["change_times"]
    nested = list_nested_rule_paths(root, data["rule_file_names"], active_paths)
    return all(path in times for path in nested) and all(
        read_change_time(os.path.join(root, path)) == time for path, time in times.items()
    )


def _matches_any_pattern(patterns: Sequence[str], texts: Iterable[str]) -> bool:
    if not patterns:
        return False
    import re2

    options = re2.Options()
    options.log_errors = False
    combined = re2.Set.SearchSet(options)
    try:
        for pattern in patterns:
            combined.Add(f"(?m){pattern}")
        combined.Compile()
    except re2.error:  # together they are over RE2's memory limit, so each guard has to run
        return True
    return any(map(combined.Match, texts))
