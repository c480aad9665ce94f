"""Find the workspace that a hook event belongs to.

An agent's working folder moves with `cd`, and it can edit files anywhere. So the working folder
alone may miss the project, or lead kei to create `.kei` in a folder that is not one.
"""

import os
from contextlib import suppress

from kei_pipeline.app.hooks.events import HookEvent
from kei_pipeline.roots import (
    SETTINGS_FILE,
    STATE_FOLDER,
    find_enclosing_root,
    find_nearest_with,
    walk_up,
)


def find_event_root(event: HookEvent, used_folder: str = "") -> str | None:
    """Return the root of an event's workspace, or None if it has none.

    That is the session's project, unless the folder that the agent uses, or else `cwd`, is in a
    worktree of the project or in another folder where kei is already used.
    """
    active = [os.path.realpath(folder) for folder in (used_folder, event.cwd) if folder]
    starts = [os.path.realpath(event.project_dir)] if event.project_dir else reversed(active)
    project = next(filter(None, map(_find_project_root, starts)), None)
    for folder in active:
        root, checkout = find_enclosing_root(folder), find_nearest_with(".git", folder)
        if root and checkout and project and _is_other_worktree(checkout, project):
            # A worktree inside the project may have no `kei.toml` of its own.
            return root if checkout in walk_up(root) else checkout
        if root and (root == project or _contains_any(root, SETTINGS_FILE, STATE_FOLDER)):
            return root
    return project


def _find_project_root(folder: str) -> str | None:
    """Without `kei.toml` or git, a folder is a project only if it has a store or rules."""
    if root := find_enclosing_root(folder):
        return root
    return folder if _contains_any(folder, STATE_FOLDER) or _has_rule_files(folder) else None


def _has_rule_files(folder: str) -> bool:
    from kei_pipeline.settings import DEFAULT_RULE_PATHS
    from kei_pipeline.sources.tool_paths import RULE_FILES, RULE_FOLDERS

    return _contains_any(folder, *DEFAULT_RULE_PATHS, *RULE_FILES, *RULE_FOLDERS)


def _contains_any(folder: str, *names: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def _is_other_worktree(checkout: str, project: str) -> bool:
    own = find_nearest_with(".git", project)
    if own is None or own == checkout:
        return False
    return _find_common_git_folder(checkout) == _find_common_git_folder(own)


def _find_common_git_folder(checkout: str) -> str:
    """In a linked worktree, `.git` is a file that leads to a folder with a `commondir` file."""
    path = os.path.join(checkout, ".git")
    with suppress(OSError):
        path = os.path.join(checkout, _read_path_from(path).removeprefix("gitdir: "))
        path = os.path.join(path, _read_path_from(os.path.join(path, "commondir")))
    return os.path.realpath(path)


def _read_path_from(file: str) -> str:
    with open(file, "rb") as stream:
        return os.fsdecode(stream.readline()).rstrip("\r\n")
