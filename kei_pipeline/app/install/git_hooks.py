"""Run `kei check` from git's hooks, and stop doing so.

Existing hooks keep working. A hook that is a shell script gets a marked block, because hook
managers rely on the script's own name. Any other hook is renamed, and a wrapper script runs the
block and then that hook.
"""

import os
import re
import shlex
import sys
from pathlib import Path

from kei_pipeline.app.install import InstallResult
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import install_script, uninstall_script, write_file
from kei_pipeline.sources.git import run_git
from kei_pipeline.sources.git.commits import require_repository_root
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.workspace import Workspace, real_path

_GIT_HOOK_FLAGS = {"pre-commit": "--staged", "commit-msg": '--commit-msg "$1"'}
_SHELL_SHEBANG = re.compile(rb"#!.*\b(?:ba|da|k|z)?sh\b[^\r\n]*\n")

# Do not reword this: `uninstall_git_hooks` recognizes installed wrappers by their exact text.
_WRAPPER_SCRIPT = """\
#!/bin/sh
# Made by `kei install git`, which moved any hook that was here to this name:
before="$(dirname "$0")/{name}.before-kei"
[ ! -x "$before" ] || exec "$before" "$@"
"""
_HOOK_BLOCK = """\
# kei:begin {root}
kei_python={python}
if [ ! -d {root} ]; then :
elif [ -x "$kei_python" ]; then "$kei_python" -P -m kei_pipeline {arguments}
elif command -v kei >/dev/null; then kei {arguments}
else echo "kei is not installed, so nothing was checked" >&2
fi
# kei:end
"""


def install_git_hooks(workspace: Workspace, *, block_commits: bool = False) -> InstallResult:
    """Run `kei check` from git's hooks.

    With `block_commits`, a guard's finding stops the commit. An error in kei itself never does.
    """
    folder, root = _find_git_hooks_folder(workspace), _shell_quote_workspace_root(workspace)
    ending = " --fail-on guard || [ $? -ne 1 ] || exit 1" if block_commits else " || :"
    python = shlex.quote(sys.executable)
    changed = []
    for name, flags in _GIT_HOOK_FLAGS.items():
        arguments = f"-C {root} check --no-model {flags}{ending}"
        block = _HOOK_BLOCK.format(root=root, python=python, arguments=arguments)
        if _insert_git_hook_block(folder / name, os.fsencode(block), root):
            changed.append(workspace.relative(folder / name))
    return InstallResult(tuple(changed))


def uninstall_git_hooks(workspace: Workspace) -> InstallResult:
    """Remove this workspace's block from git's hooks, and restore any hook that was renamed."""
    folder, root = _find_git_hooks_folder(workspace), _shell_quote_workspace_root(workspace)
    changed = []
    for name in _GIT_HOOK_FLAGS:
        # `pre-commit install` renames an existing hook to `.legacy`, and keeps running it.
        for hook in (folder / name, folder / f"{name}.legacy"):
            script = _read_git_hook_script(hook)
            remainder = _git_hook_block_regex(root).sub(b"", script)
            if remainder == script:
                continue
            if remainder == _WRAPPER_SCRIPT.format(name=name).encode():
                uninstall_script(hook, backup=folder / f"{name}.before-kei")
            else:
                write_file(hook, remainder)
            changed.append(workspace.relative(hook))
    return InstallResult(tuple(changed))


def _insert_git_hook_block(hook: Path, block: bytes, root: str) -> bool:
    """Add or update kei's block in a git hook. Return whether the hook changed."""
    script = _read_git_hook_script(hook)
    if _git_hook_block_regex(root).search(script):
        return write_file(hook, _git_hook_block_regex(root).sub(lambda _: block, script))
    if (shebang := _SHELL_SHEBANG.match(script)) and os.access(hook, os.X_OK):
        return write_file(hook, shebang[0] + block + script[shebang.end() :])
    renamed = hook.with_name(f"{hook.name}.before-kei")
    if os.path.lexists(hook) and os.path.lexists(renamed):
        message = f"already exists, so {hook.name} cannot be moved here; remove one of the two"
        raise KeiError(message, str(renamed))
    first_line, rest = _WRAPPER_SCRIPT.format(name=hook.name).encode().split(b"\n", 1)
    install_script(hook, first_line + b"\n" + block + rest, backup=renamed)
    return True


def _read_git_hook_script(hook: Path) -> bytes:
    """Return a hook's script. A link counts as empty, so that a shared target is not edited."""
    return read_bytes(hook, str(hook)) if hook.is_file() and not hook.is_symlink() else b""


def _git_hook_block_regex(root: str) -> re.Pattern[bytes]:
    begin = re.escape(os.fsencode(f"# kei:begin {root}\n"))
    return re.compile(rb"^" + begin + rb".*?^# kei:end\n", re.MULTILINE | re.DOTALL)


def _shell_quote_workspace_root(workspace: Workspace) -> str:
    """Return the root as a shell word, relative to the top of the repository.

    Hooks run at the top, so a relative path works in every worktree.
    """
    root = workspace.root.relative_to(require_repository_root(workspace.root)).as_posix()
    if "\n" in root:
        raise KeiError("cannot be used in a git hook, because its name contains a line break", root)
    return shlex.quote(root)


def _find_git_hooks_folder(workspace: Workspace) -> Path:
    """Return git's hooks folder. If `core.hooksPath` leaves the repository, it must be allowed."""
    top = require_repository_root(workspace.root)
    output = run_git(top, "rev-parse", "--git-common-dir", "--git-path", "hooks")
    git_folder, hooks = (top / line for line in os.fsdecode(output).splitlines())
    return workspace.with_allowed_paths(top, git_folder).locate(real_path(hooks))
