"""Add `kei check` to git's hooks, remove it, and report hooks that are missing or outdated.

The clone's git configuration records the interpreter and the `--fail-on` choice. So no local path
is committed, and kei can distinguish a deleted hook from one that was never installed.
"""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from kei_pipeline.app.install import InstallResult
from kei_pipeline.app.install.git_hook_managers import HookLayout, find_hook_layout
from kei_pipeline.app.install.git_hook_scripts import (
    HOOK_FLAGS,
    HookScript,
    git_config_key,
    render_block,
    stops_commits,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.lexicon import load_toml
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import remove_empty_parents
from kei_pipeline.sources.git import find_repository_root, run_git, try_git
from kei_pipeline.sources.git.commits import require_repository_root
from kei_pipeline.workspace import Workspace


def install_git_hooks(workspace: Workspace, *, block_commits: bool = False) -> InstallResult:
    """Run `kei check` from git's hooks.

    With `block_commits`, a commit is stopped unless the check runs and no guard has findings.
    """
    layout, root = find_hook_layout(workspace), _find_relative_root(workspace)
    warnings = _advise_on_other_managers(layout, root, block_commits)
    if layout.pending_step:
        warnings.append(layout.pending_step)
    if not block_commits and any(map(stops_commits, _find_blocks(layout, root).values())):
        warnings.append("the hooks no longer stop a commit; to keep that, add --fail-on guard")
    changed = _update_lefthook_config(layout, root, layout.scripts)
    changed += _remove_blocks(layout, root, layout.list_other_scripts())
    for script in layout.scripts:
        block = _render_block_for(layout, script, root, block_commits, sys.executable)
        if script.write_block(root, block):
            changed.append(script.path)
    fail_on = "guard" if block_commits else "never"
    changed += _save_git_settings(layout, root, {"python": sys.executable, "failOn": fail_on})
    notices = tuple(Notice(None, None, warning) for warning in warnings)
    return InstallResult(tuple(map(workspace.relative, changed)), notices)


def uninstall_git_hooks(workspace: Workspace) -> InstallResult:
    """Remove this workspace's block from git's hooks, and restore any hook that was renamed."""
    layout, root = find_hook_layout(workspace), _find_relative_root(workspace)
    changed = _update_lefthook_config(layout, root, [])
    changed += _remove_blocks(layout, root, [*layout.scripts, *layout.list_other_scripts()])
    changed += _save_git_settings(layout, root, {"python": None, "failOn": None})
    return InstallResult(tuple(map(workspace.relative, changed)))


def diagnose_git_hooks(workspace: Workspace) -> list[Notice]:
    """Report the hooks that were installed, but are now lost or outdated."""
    top = find_repository_root(workspace.root)
    if top is None:
        return []
    fail_on = None
    try:
        root = _find_relative_root(workspace)
        fail_on = _read_git_setting(top, root, "failOn")
        return list(_find_hook_problems(workspace, root, fail_on))
    except KeiError as error:
        return [Notice.from_error(error)] if fail_on else []


def _find_hook_problems(workspace: Workspace, root: str, fail_on: str | None) -> Iterator[Notice]:
    layout = find_hook_layout(workspace)
    blocks = _find_blocks(layout, root)
    if not (blocks or fail_on):
        return
    is_gate = fail_on == "guard" or any(map(stops_commits, blocks.values()))
    advice = f"run `kei install git{' --fail-on guard' if is_gate else ''}`"
    python = _read_git_setting(layout.top, root, "python") or ""
    for script in layout.scripts:
        name, block = workspace.relative(script.path), blocks.get(script.path)
        if block is None:
            yield Notice(name, None, f"kei's block is missing; {advice}")
        elif block != _render_block_for(layout, script, root, stops_commits(block), python):
            yield Notice(name, None, f"kei's block is outdated; {advice}")
        config = layout.lefthook
        is_lefthook_script = script == layout.lefthook_script(script.name)
        if config and is_lefthook_script and not config.runs_kei(script.name):
            yield Notice(config.name, None, f"{script.name} does not run kei; {advice}")
    if layout.pending_step:
        yield Notice(None, None, layout.pending_step)


def _find_relative_root(workspace: Workspace) -> str:
    """Return the root relative to the top of the repository.

    Hooks run at the top, so a relative path works in every worktree.
    """
    root = workspace.root.relative_to(require_repository_root(workspace.root)).as_posix()
    if "\n" in root:
        raise KeiError("cannot be used in a git hook, because its name contains a line break", root)
    return root


def _render_block_for(
    layout: HookLayout, script: HookScript, root: str, block_commits: bool, python: str
) -> str:
    # A hook outside the repository also serves clones that have no record of the interpreter.
    is_inside = any(map(script.path.is_relative_to, (layout.top, layout.git_folder)))
    default = "" if is_inside else python
    return render_block(script.name, root, block_commits=block_commits, default_python=default)


def _find_blocks(layout: HookLayout, root: str) -> dict[Path, str]:
    scripts = (*layout.scripts, *layout.list_other_scripts())
    return {script.path: block for script in scripts if (block := script.find_block(root))}


def _remove_blocks(layout: HookLayout, root: str, scripts: list[HookScript]) -> list[Path]:
    changed = []
    for script in scripts:
        if script.remove_block(root):
            changed.append(script.path)
            if script == layout.lefthook_script(script.name):
                remove_empty_parents(script.path, layout.top)
    return changed


def _update_lefthook_config(layout: HookLayout, root: str, wanted: list[HookScript]) -> list[Path]:
    """Make lefthook run the scripts that are wanted, or that another workspace needs."""
    if layout.lefthook is None:
        return []
    for name in HOOK_FLAGS:
        script = layout.lefthook_script(name)
        if script in wanted:
            layout.lefthook.add_command(name)
        elif not script.has_other_blocks(root):
            layout.lefthook.remove_command(name)
    return [layout.lefthook.path] if layout.lefthook.save() else []


def _advise_on_other_managers(layout: HookLayout, root: str, block_commits: bool) -> list[str]:
    """Return a warning per manager that kei cannot configure, or raise it if kei would break it."""
    check = ["kei", *(["-C", root] if root != "." else []), "check", "--no-model"]
    check += ["--fail-on", "guard"] if block_commits else []
    commands = " and ".join(
        f"`{shlex.join(check)} {flags}` for {name}" for name, flags in HOOK_FLAGS.items()
    )
    warnings = []
    for name in layout.other_managers:
        manager = load_toml("hook_managers")[name]
        advice = manager["advice"].format(
            commands=commands, command_list=json.dumps([*check, "--staged"])
        )
        if manager.get("refuses"):
            raise KeiError(advice)
        warnings.append(advice)
    return warnings


def _read_git_setting(top: Path, root: str, name: str) -> str | None:
    value = try_git(top, "config", "--local", "--get", git_config_key(root, name))
    return None if value is None else value.removesuffix("\n")


def _save_git_settings(layout: HookLayout, root: str, values: dict[str, str | None]) -> list[Path]:
    """Set each value in the clone's configuration, or unset it if it is None."""
    changed = []
    for name, value in values.items():
        if value != _read_git_setting(layout.top, root, name):
            key = git_config_key(root, name)
            action = ("--unset-all", key) if value is None else ("--replace-all", key, value)
            run_git(layout.top, "config", "--local", *action)
            changed = [layout.git_folder / "config"]
    return changed
