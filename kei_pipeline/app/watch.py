"""Build a workspace again whenever one of its inputs is saved, without Dagster or a model."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from kei_pipeline.app.build import WorkspaceBuildResult, build_workspace
from kei_pipeline.app.freshness import fingerprint_build, run_with_fingerprint
from kei_pipeline.errors import KeiError
from kei_pipeline.roots import GUARDS_FILE, LOCK_FILE, SETTINGS_FILE
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.sources.agent_sources import AGENT_SOURCE_FOLDERS
from kei_pipeline.sources.brands.folders import BRANDS_DIR
from kei_pipeline.sources.discovery import CODEX_SETTINGS, GEMINI_SETTINGS
from kei_pipeline.sources.watch import folders_to_watch, watch_file_changes
from kei_pipeline.store.rulebook import load_sources
from kei_pipeline.workspace import Workspace, real_path

WorkspaceOpener = Callable[[], Workspace]


def watch_and_build(reopen: WorkspaceOpener) -> Iterator[WorkspaceBuildResult | KeiError | OSError]:
    """Build now and after every change, forever, and yield each result or error.

    The workspace is opened again for each build, because its settings may have changed.
    """
    workspace, state = reopen(), _read_build_input_state(reopen)
    while True:
        try:
            workspace = reopen()
            result, state = run_with_fingerprint(workspace, partial(build_workspace, workspace))
            yield result
        except (KeiError, OSError) as error:
            yield error
        state = _wait_for_change(workspace, reopen, state)


def find_paths_to_watch(workspace: Workspace) -> set[Path]:
    """Return the paths to watch: those in the settings, and the sources of the last build.

    A new rule file elsewhere is found by the periodic recheck, which scans the whole project.
    """
    settings = workspace.settings
    names = [SETTINGS_FILE, GUARDS_FILE, BRANDS_DIR, GEMINI_SETTINGS, CODEX_SETTINGS]
    names += [LOCK_FILE, *(each.folder for each in settings.extends)]
    names += [*settings.rules, *settings.extra_rules, *settings.memory, *settings.decisions]
    names += [f"{settings.agents_root}/{folder}" for folder in AGENT_SOURCE_FOLDERS]
    with suppress(KeiError), open_workspace_store(workspace) as store:
        names += load_sources(store)
    paths = list(filter(workspace.permits, map(workspace.absolute, names)))
    return {*paths, *map(real_path, paths)}


def _wait_for_change(workspace: Workspace, reopen: WorkspaceOpener, last_state: str) -> str:
    """Block until the state of the inputs differs from `last_state`, and return the new state."""
    paths = find_paths_to_watch(workspace)
    while True:
        folders = folders_to_watch(workspace.root, paths)
        for _ in watch_file_changes(folders, paths):
            if (state := _read_build_input_state(reopen)) != last_state:
                return state
            if folders_to_watch(workspace.root, paths) != folders:
                break


def _read_build_input_state(reopen: WorkspaceOpener) -> str:
    """Return the digest of the build's fingerprint, or the error that prevents a build."""
    try:
        return fingerprint_build(reopen()).digest
    except (KeiError, OSError) as error:
        return str(error)
