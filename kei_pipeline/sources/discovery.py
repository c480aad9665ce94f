"""Find the rule files that the coding tools load, at any depth of a project.

This runs on every build. In a repository it costs one call of git, which skips ignored trees.
"""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_SEARCHED_FOLDERS
from kei_pipeline.notices import Notice
from kei_pipeline.roots import SETTINGS_FILE, get_shared_rulebook_name
from kei_pipeline.sources.git import find_repository_root, run_git
from kei_pipeline.sources.read_file import is_hidden_file_name, read_text
from kei_pipeline.sources.tool_paths import (
    PERSONAL_FILES,
    RULE_FILES,
    RULE_FOLDERS,
    split_at_rule_folder,
    strip_file_name,
)
from kei_pipeline.text.globs import escape_glob
from kei_pipeline.text.tables import blank_json_comments, parse_json, parse_toml
from kei_pipeline.workspace import Workspace, real_path

GEMINI_SETTINGS = ".gemini/settings.json"
CODEX_SETTINGS = ".codex/config.toml"

_THIRD_PARTY_FOLDERS = frozenset(
    {"node_modules", "bower_components", "site-packages", "Pods", "vendor", "vendored"}
    | {"third_party", "third-party", "thirdparty", "fixtures", "__fixtures__", "testdata"}
)
"""Their subfolders are other projects or test data. A file directly in one is still read."""
_USUALLY_IGNORED = frozenset(
    {".git", ".hg", ".svn", ".jj", ".kei", ".cache", ".venv", "venv", ".tox", ".nox"}
    | {"__pycache__", "node_modules", ".next", ".terraform", "target", "dist"}
)
_PROJECT_MARKERS = (SETTINGS_FILE, ".git")

Warn = Callable[[Notice], None]


class DiscoveredRuleFile(NamedTuple):
    path: str
    """Relative to the root. It may be a link to a folder of rule files."""
    folder: str
    """The folder that it applies to, or "" for the whole project."""


def find_rule_files(
    workspace: Workspace, warn: Warn = lambda notice: None
) -> list[DiscoveredRuleFile]:
    """Return the project's own rule files, sorted by path, whatever the settings say."""
    names = (*RULE_FILES, *read_gemini_context_names(workspace, warn))
    fallbacks = read_codex_fallback_names(workspace, warn)

    def find_scope_folder(path: str) -> str | None:
        """Return the folder that a file applies to, or None if no tool loads it."""
        if split := split_at_rule_folder(path):
            folder, rule_folder = split
            file = f"{workspace.root}/{path}"
            loaded = path.endswith(RULE_FOLDERS[rule_folder]) or os.path.isdir(file)
            return folder if loaded and not is_hidden_file_name(os.path.basename(path)) else None
        if (parent_folder := strip_file_name(path, names)) is not None:
            return parent_folder
        parent_folder = strip_file_name(path, fallbacks) or ""
        return (
            None if os.path.exists(workspace.root / parent_folder / "AGENTS.md") else parent_folder
        )

    paths = find_project_files_by_name(workspace, (*names, *fallbacks), RULE_FOLDERS, warn)
    return [
        DiscoveredRuleFile(path, folder)
        for path in paths
        if (folder := find_scope_folder(path)) is not None
    ]


def find_project_files_by_name(
    workspace: Workspace,
    names: Collection[str],
    folders: Collection[str] = (),
    warn: Warn = lambda notice: None,
) -> list[str]:
    """Return the project's files, at any depth, with one of these names or in such a folder."""
    listed = _list_files_with_git(workspace.root, names, folders)
    endings = tuple(f"/{name}" for name in (*names, *folders))
    paths = {
        path
        for path in (_walk_project_files(workspace.root, warn) if listed is None else listed)
        if f"/{path}".endswith(endings) or any(f"/{folder}/" in f"/{path}" for folder in folders)
    }
    project_folders = {
        folder
        for folder in set(map(os.path.dirname, paths))
        if is_project_folder(workspace, folder)
    }
    return sorted(
        path
        for path in paths
        if os.path.dirname(path) in project_folders and os.path.lexists(f"{workspace.root}/{path}")
    )


def is_project_folder(workspace: Workspace, folder: str) -> bool:
    """Return False for a vendored folder, and inside a nested repository or workspace."""
    if get_shared_rulebook_name(folder):
        return False
    parent_folder, _ = split_at_rule_folder(folder) or (folder, "")
    path = PurePosixPath(parent_folder)
    return _THIRD_PARTY_FOLDERS.isdisjoint(path.parts[:-1]) and not any(
        os.path.lexists(workspace.root / parent / marker)
        for parent in (path, *path.parents)[:-1]
        for marker in _PROJECT_MARKERS
    )


def _list_files_with_git(
    root: Path, names: Collection[str], folders: Collection[str]
) -> list[str] | None:
    """Return candidates that git tracks or would track, and personal files. None without git."""
    top = find_repository_root(root)
    if top is None or (top != root and _is_git_ignored(root)):
        return None
    options = ["-z", "--cached", "--others", "--exclude-standard"]
    options += [f"--exclude=!{name}" for name in PERSONAL_FILES]
    # Git compares `*name` as a suffix, which is quicker than matching `**/name`.
    pathspecs = [f"*{escape_glob(name)}" for name in names] + [f"*{folder}*" for folder in folders]
    try:
        listed = run_git(root, "ls-files", *options, "--", *pathspecs)
    except KeiError:
        return None
    return os.fsdecode(listed).split("\0")


def _is_git_ignored(folder: Path) -> bool:
    with suppress(KeiError):  # it exits 1 for "no"
        return bool(run_git(folder, "check-ignore", "."))
    return False


def _walk_project_files(root: Path, warn: Warn) -> Iterator[str]:
    """Yield files and links, shallowest first. A home folder's subfolders are not searched."""
    home = real_path(os.path.expanduser("~"))
    descend = root not in (home, real_path(home / ".claude"))
    pending = deque([""])
    for _ in range(MAX_SEARCHED_FOLDERS):
        folder = pending.popleft()
        files, subfolders = _list_folder(f"{root}/{folder}")
        if not folder or {*files, *subfolders}.isdisjoint(_PROJECT_MARKERS):
            yield from (folder + name for name in files)
            if descend:
                pending += (f"{folder}{n}/" for n in subfolders if n not in _USUALLY_IGNORED)
        if not pending:
            return
    limit = f"the limit of {MAX_SEARCHED_FOLDERS:,} folders outside a git repository"
    advice = f"use git, or list the rule files in sources.rules in {SETTINGS_FILE}"
    warn(Notice(None, None, f"the search for rule files stopped at {limit}; {advice}"))


def _list_folder(folder: str) -> tuple[list[str], list[str]]:
    """Return the names of a folder's files and subfolders. An unreadable folder has none."""
    files: list[str] = []
    subfolders: list[str] = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            (subfolders if entry.is_dir(follow_symlinks=False) else files).append(entry.name)
    return files, sorted(subfolders)


def read_gemini_context_names(workspace: Workspace, warn: Warn = lambda notice: None) -> list[str]:
    """Read `context.fileName` from Gemini CLI's settings, which may contain comments."""

    def read(text: str) -> Any:
        return parse_json(blank_json_comments(text), GEMINI_SETTINGS)["context"]["fileName"]

    return _read_file_names_setting(workspace, GEMINI_SETTINGS, read, warn)


def read_codex_fallback_names(workspace: Workspace, warn: Warn = lambda notice: None) -> list[str]:
    """Read the file names that Codex tries in a folder without `AGENTS.md`."""

    def read(text: str) -> Any:
        return parse_toml(text, CODEX_SETTINGS)["project_doc_fallback_filenames"]

    return _read_file_names_setting(workspace, CODEX_SETTINGS, read, warn)


def _read_file_names_setting(
    workspace: Workspace, path: str, read: Callable[[str], Any], warn: Warn
) -> list[str]:
    """Read one setting of a tool. Invalid syntax is a warning; a missing file or key is not."""
    text = ""
    with suppress(KeiError):
        text = read_text(workspace.locate(path), path)
    try:
        return _valid_file_names(read(text)) if text.strip() else []
    except KeiError as error:
        warn(
            Notice(path, error.line, f"{error.message}; the rule files that it lists are not read")
        )
    except (KeyError, TypeError):
        pass
    return []


def _valid_file_names(setting: str | list[object]) -> list[str]:
    """Return the entries of a setting that name a file inside a folder."""
    values = [setting] if isinstance(setting, str) else setting
    names = (v.removeprefix("./") for v in values if isinstance(v, str) and v.isprintable())
    return [name for name in names if {"", ".", ".."}.isdisjoint(name.split("/"))]
