"""Find the scripts in which kei's block survives when a hook manager regenerates its hooks."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from kei_pipeline.app.install.git_hook_scripts import (
    HOOK_FLAGS,
    NEW_HUSKY_8_SCRIPT,
    NEW_SCRIPT,
    HookScript,
)
from kei_pipeline.app.install.lefthook_config import (
    LefthookConfig,
    find_lefthook_config,
    lefthook_script_path,
)
from kei_pipeline.lexicon import load_toml
from kei_pipeline.sources.git import run_git
from kei_pipeline.sources.git.commits import require_repository_root
from kei_pipeline.workspace import Workspace, real_path

_MARKER_SEARCH_BYTES = 16_384


@dataclass
class HookLayout:
    """Where a repository keeps its hooks."""

    top: Path
    git_folder: Path
    folder: Path
    """The folder whose hooks git runs."""
    scripts: list[HookScript] = field(default_factory=list)
    """The scripts that should have kei's block."""
    lefthook: LefthookConfig | None = None
    pending_step: str | None = None
    """What the user must do before git runs all of `scripts`."""
    other_managers: list[str] = field(default_factory=list)
    """The managers in use whose configuration kei does not edit, as the lexicon names them."""

    def lefthook_script(self, name: str) -> HookScript:
        path = self.top / lefthook_script_path(name)
        return HookScript(path, name, is_run_by_shell=True, template=NEW_SCRIPT)

    def list_other_scripts(self) -> list[HookScript]:
        """Return the other places where an earlier installation may have left a block."""
        # pre-commit renames the hook that it replaces to `.legacy`, and lefthook to `.old`.
        candidates = [
            HookScript(folder / f"{name}{suffix}", name)
            for folder in dict.fromkeys((self.folder, self.git_folder / "hooks"))
            for name in HOOK_FLAGS
            for suffix in ("", ".legacy", ".old")
        ]
        if self.lefthook:
            candidates += map(self.lefthook_script, HOOK_FLAGS)
        in_use = {script.path for script in self.scripts}
        return [
            script
            for script in candidates
            if script.path not in in_use and real_path(script.path.parent) == script.path.parent
        ]


def find_hook_layout(workspace: Workspace) -> HookLayout:
    """Find the hooks and their manager. A folder outside the repository must be allowed."""
    top = require_repository_root(workspace.root)
    output = run_git(top, "rev-parse", "--git-common-dir", "--git-path", "hooks")
    git_folder, folder = (real_path(top / line) for line in os.fsdecode(output).splitlines())
    workspace = workspace.with_allowed_paths(top, git_folder)
    layout = HookLayout(top, git_folder, workspace.locate(folder))
    managers = _detect_managers(folder)
    # In a new clone, a manager's files are there before it has installed its hooks.
    is_unmanaged = not managers and folder == git_folder / "hooks"
    config = find_lefthook_config(top)
    if config and ("lefthook" in managers or is_unmanaged):
        layout.lefthook = LefthookConfig.load(workspace.locate(config), workspace.relative(config))
        _use_lefthook(layout, layout.lefthook, is_installed="lefthook" in managers)
        managers = [manager for manager in managers if manager != "lefthook"]
    elif folder.name == "_" and ((folder / "h").exists() or not folder.exists()):
        layout.scripts = _list_husky_scripts(folder.parent, is_version_9=True)
        if not folder.exists():
            layout.pending_step = "husky has not installed its hooks here; run `npm install`"
    elif (folder / "_" / "husky.sh").exists():
        layout.scripts = _list_husky_scripts(folder, is_version_9=False)
    else:
        layout.scripts = [_find_git_script(folder, name) for name in HOOK_FLAGS]
        if is_unmanaged and (husky := _find_committed_husky_folder(top)):
            is_version_8 = any(HookScript(path, "").uses_husky_8() for path in husky.iterdir())
            layout.scripts += _list_husky_scripts(husky, is_version_9=not is_version_8)
    layout.other_managers = managers
    for script in layout.scripts:
        workspace.locate(script.path.parent)
    return layout


def _use_lefthook(layout: HookLayout, config: LefthookConfig, *, is_installed: bool) -> None:
    for name in HOOK_FLAGS:
        script = _find_git_script(layout.folder, name)
        is_generated = _identify_manager(layout.folder / name) == "lefthook"
        is_taken = not is_generated and HookScript(layout.folder / name, name).has_other_content()
        # Adding a hook to the configuration would make lefthook disable the script that is there.
        if is_taken and not config.defines(name):
            layout.scripts.append(script)
            continue
        layout.scripts.append(layout.lefthook_script(name))
        if not is_installed:
            layout.scripts.append(script)
        elif not is_generated:
            layout.pending_step = f"lefthook has no {name} hook yet; run `lefthook install`"


def _list_husky_scripts(folder: Path, *, is_version_9: bool) -> list[HookScript]:
    template = NEW_SCRIPT if is_version_9 else NEW_HUSKY_8_SCRIPT
    return [HookScript(folder / name, name, is_version_9, template) for name in HOOK_FLAGS]


def _find_git_script(folder: Path, name: str) -> HookScript:
    # pre-commit runs NAME.legacy, and keeps it when it writes NAME again.
    suffix = ".legacy" if _identify_manager(folder / name) == "pre-commit" else ""
    return HookScript(folder / f"{name}{suffix}", name)


def _find_committed_husky_folder(top: Path) -> Path | None:
    listed = os.fsdecode(run_git(top, "ls-files", "-z", "--", ":(glob)**/.husky/*"))
    folders = {(top / path).parent for path in listed.split("\0")[:-1]}
    # With several, only their package scripts say which one husky installs.
    folder = top / ".husky" if top / ".husky" in folders or len(folders) != 1 else folders.pop()
    return folder if folder.is_dir() else None


def _detect_managers(folder: Path) -> list[str]:
    hooks = [path for path in folder.glob("*") if path.suffix in ("", ".before-kei")]
    return sorted({manager for path in hooks if (manager := _identify_manager(path))})


def _identify_manager(path: Path) -> str | None:
    """Return the manager that generated a script."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as stream:
        start = stream.read(_MARKER_SEARCH_BYTES)
    managers = load_toml("hook_managers")
    return next((name for name in managers if managers[name]["marker"].encode() in start), None)
