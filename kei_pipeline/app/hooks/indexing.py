"""Sync the store with the rule files, and build the hook's index from it."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from kei_pipeline.app.hooks.index import (
    INDEX_FILE,
    HookIndex,
    IndexData,
    describe_environment,
    list_nested_rule_paths,
)
from kei_pipeline.app.hooks.workspace import LazyWorkspace
from kei_pipeline.check.target_files import list_rule_file_paths
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.roots import BUILD_RECORD_FILE, LOCK_FILE, SETTINGS_FILE
from kei_pipeline.rulebook.guards.action_matching import list_trigger_patterns
from kei_pipeline.rulebook.guards.config import list_guards_files
from kei_pipeline.rulebook.guards.loading import load_guards
from kei_pipeline.rulebook.open_store import get_rulebook_version, open_workspace_store
from kei_pipeline.rulebook.sync import sync_rulebook
from kei_pipeline.sources.file_times import may_be_later, read_change_time
from kei_pipeline.sources.tool_paths import RULE_FILES, RULE_FOLDERS, split_at_rule_folder
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import count_rules, load_sources
from kei_pipeline.text.globs import is_glob
from kei_pipeline.workspace import Workspace, user_settings_path

_MAX_RULES_TO_RESCAN = 1000  # reading the files of this many rules is faster than starting Python
_UNKNOWN_TIME = -1


def build_index(lazy: LazyWorkspace, active_paths: Sequence[str] = ()) -> IndexData:
    """Build the index, and save it unless the workspace is read-only."""
    workspace, started = lazy.opened, time.time_ns()
    names = [*RULE_FILES, *RULE_FOLDERS]
    with _open_without_waiting(workspace) as store:
        sync_rulebook(store, workspace)
        guards = load_guards(store, workspace)
        version, rule_files = get_rulebook_version(store), list_rule_file_paths(store)
        watched = {
            *_list_watched_paths(workspace, list(load_sources(store))),
            *list_nested_rule_paths(lazy.root, names, active_paths),
        }
    actions = [active.guard for active in guards.of_kind("command", "sequence")]
    data = IndexData(
        environment=describe_environment(lazy),
        rulebook_version=version,
        change_times={p: _read_settled_time(workspace.root / p, started) for p in sorted(watched)},
        rule_file_names=names,
        rule_files=sorted(os.path.realpath(workspace.root / path) for path in rule_files),
        patterns={
            "checked": sorted({p for guard in actions for p in list_trigger_patterns(guard)}),
            "required": sorted({guard.run for guard in actions if guard.run}),
        },
        guards=guards.to_json(),
        warnings=list(map(str, guards.warnings)),
    )
    with suppress(KeiError):
        lazy.make_state_folder()
        write_file(Path(lazy.locate_state(INDEX_FILE)), json.dumps(data))
    return data


def rescan_sources(lazy: LazyWorkspace, index: HookIndex) -> None:
    """Look for new rule files anywhere, if that is quick, and rebuild the index if it lacks any."""
    with open_workspace_store(lazy.opened) as store:
        if count_rules(store) <= _MAX_RULES_TO_RESCAN and store.can_write_now():
            sync_rulebook(store, lazy.opened)
        is_outdated = get_rulebook_version(store) != index.rulebook_version
    if is_outdated:
        build_index(lazy)


@contextmanager
def _open_without_waiting(workspace: Workspace) -> Iterator[Store]:
    """Yield the store, or a temporary copy if it is busy or read-only."""
    if os.access(workspace.root, os.W_OK):
        with open_workspace_store(workspace) as store:
            if store.can_write_now():
                yield store
                return
    with open_workspace_store(workspace, scratch=True) as copy:
        yield copy


def _list_watched_paths(workspace: Workspace, sources: list[str]) -> Iterator[str]:
    """Yield the files that guards depend on, and the folders in which a new one would appear."""
    yield from list_guards_files(workspace)
    yield from (SETTINGS_FILE, LOCK_FILE, BUILD_RECORD_FILE, str(user_settings_path()), *sources)
    settings = workspace.settings
    nested_folders = {"/".join(split) for split in map(split_at_rule_folder, sources) if split}
    for place in (*RULE_FILES, *settings.rules, *settings.extra_rules, *settings.memory):
        yield from _list_with_subfolders(workspace, place)
    for folder in nested_folders:
        yield from _list_with_subfolders(workspace, folder.removeprefix("/"))


def _list_with_subfolders(workspace: Workspace, place: str) -> Iterator[str]:
    """For a glob, start at the folder before its first wildcard. The whole root is too large."""
    path = workspace.absolute(Path(*takewhile(lambda part: not is_glob(part), Path(place).parts)))
    yield workspace.relative(path)
    if workspace.permits(path) and path != workspace.root:
        for folder, subfolders, _ in os.walk(path):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            yield workspace.relative(Path(folder))


def _read_settled_time(path: Path, started: int) -> int | None:
    """A file that may have changed while it was being read is read again on the next event."""
    changed = read_change_time(str(path))
    return _UNKNOWN_TIME if changed and may_be_later(changed, started) else changed
