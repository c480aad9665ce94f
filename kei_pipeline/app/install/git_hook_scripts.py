"""kei's marked block in the script of a git hook.

A hook that is a shell script gets the block, because it may rely on its own name. Any other hook
is renamed, and a wrapper script runs the block and then that hook.
"""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import install_script, uninstall_script, write_file
from kei_pipeline.sources.read_file import read_bytes

HOOK_FLAGS = {"pre-commit": "--staged", "commit-msg": '--commit-msg "$1"'}

# Do not reword these: a script that kei made is recognized by its exact text.
NEW_SCRIPT = "#!/bin/sh\n# Made by `kei install git`.\n"
NEW_HUSKY_8_SCRIPT = NEW_SCRIPT + '. "$(dirname -- "$0")/_/husky.sh"\n'
_WRAPPER_START = """\
#!/bin/sh
# Made by `kei install git`, which moved any hook that was here to this name:
before="$(dirname "$0")/{name}.before-kei"
"""
_WRAPPER = _WRAPPER_START + '[ ! -x "$before" ] || exec "$before" "$@"\n'
_SHELL_WRAPPER = _WRAPPER_START + '[ ! -f "$before" ] || exec sh -e "$before" "$@"\n'

# The block may be committed, so git's configuration holds the path of the interpreter.
_BLOCK = """\
# kei:begin {root}
kei_python=$(git config --get {python_key}) || kei_python={default_python}
if [ ! -d {root} ]; then :
elif "$kei_python" -P -c 'import kei_pipeline' 2>/dev/null; then
  "$kei_python" -P -m kei_pipeline {arguments}
elif command -v kei >/dev/null; then
  kei {arguments}
else
  echo 'kei is not installed, or is not on PATH, so nothing was checked.' >&2
  false
fi || {on_failure}
# kei:end
"""
_STOP_COMMIT = """{
  echo 'The commit was stopped, because the check by kei did not pass.' >&2
  echo 'Fix the cause above, or skip the hooks with: git commit --no-verify' >&2
  exit 1
}"""

_SHELL_SHEBANG = re.compile(r"#!.*\b(?:ba|da|k|z)?sh\b[^\r\n]*\n")
_PREAMBLE = re.compile(r"(?:#!.*\n)?(?:# Made by `kei install git`\.\r?\n)?")
# In husky 5 to 8 this line runs the script again, so anything above it runs twice.
_HUSKY_LINE = re.compile(r"^(?:\.|source) .*/_/husky\.sh\b.*\n", re.MULTILINE)


def git_config_key(root: str, name: str) -> str:
    """Return the name of a workspace's setting in git's configuration."""
    return f"kei.{name}" if root == "." else f"kei.{root}.{name}"


def render_block(name: str, root: str, *, block_commits: bool, default_python: str = "") -> str:
    """Return the block for a hook. `root` is relative to the top of the repository."""
    gate = " --fail-on guard" if block_commits else ""
    return _BLOCK.format(
        root=shlex.quote(root),
        python_key=shlex.quote(git_config_key(root, "python")),
        default_python=shlex.quote(default_python),
        arguments=f"-C {shlex.quote(root)} check --no-model {HOOK_FLAGS[name]}{gate}",
        on_failure=_STOP_COMMIT if block_commits else ":",
    )


def stops_commits(block: str) -> bool:
    return " --fail-on guard" in block


@dataclass(frozen=True)
class HookScript:
    """A file that runs for a git hook. It need not exist."""

    path: Path
    name: str
    """Git's name for the hook."""
    is_run_by_shell: bool = False
    """Whether it is passed to `sh`, so that its first line and its mode do not matter."""
    template: str | None = None
    """The start of a new script. The default is a wrapper."""

    def read(self) -> str:
        """Return the script. A link counts as empty, so that a shared target is not edited."""
        if self.path.is_symlink() or not self.path.is_file():
            return ""
        return os.fsdecode(read_bytes(self.path, str(self.path)))

    def find_block(self, root: str) -> str | None:
        match = _block_regex(root).search(self.read())
        return match[0].replace("\r\n", "\n") if match else None

    def has_other_content(self) -> bool:
        """Return whether the file runs anything that kei did not write."""
        if not os.path.lexists(self.path):
            return False
        remainder = _block_regex(None).sub("", self.read())
        return not self._is_made_by_kei(remainder) or os.path.lexists(self._renamed)

    def has_other_blocks(self, root: str) -> bool:
        return bool(_block_regex(None).search(_block_regex(root).sub("", self.read())))

    def uses_husky_8(self) -> bool:
        return bool(_HUSKY_LINE.search(self.read()))

    def write_block(self, root: str, block: str) -> bool:
        """Add or update a workspace's block. Return whether the file changed."""
        script = self.read()
        if old := _block_regex(root).search(script):
            before, after = script[: old.start()], script[old.end() :]
            if _HUSKY_LINE.search(after):
                return self._write(_insert_block(before + after, block))
            return self.find_block(root) != block and self._write(before + block + after)
        if self._can_hold_block(script):
            return self._write(_insert_block(script, block))
        exists = os.path.lexists(self.path)
        if exists and os.path.lexists(self._renamed):
            message = f"already exists, so {self.path.name} cannot be moved here"
            raise KeiError(f"{message}; remove one of the two", str(self._renamed))
        wrapper = _SHELL_WRAPPER if self.is_run_by_shell else _WRAPPER
        template = wrapper if exists else self.template or wrapper
        content = _insert_block(template.format(name=self.name), block)
        install_script(self.path, os.fsencode(content), backup=self._renamed)
        return True

    def remove_block(self, root: str) -> bool:
        """Remove a workspace's block, and restore a renamed hook. Return whether there was one."""
        remainder, count = _block_regex(root).subn("", self.read())
        if count and self._is_made_by_kei(remainder):
            uninstall_script(self.path, backup=self._renamed)
        elif count:
            self._write(remainder)
        return bool(count)

    @property
    def _renamed(self) -> Path:
        return self.path.with_name(f"{self.name}.before-kei")

    def _can_hold_block(self, script: str) -> bool:
        if self.is_run_by_shell:
            return self.path.is_file() and not self.path.is_symlink()
        is_shell = _SHELL_SHEBANG.match(script) or _HUSKY_LINE.search(script)
        return bool(is_shell) and os.access(self.path, os.X_OK)

    def _is_made_by_kei(self, script: str) -> bool:
        templates = (NEW_SCRIPT, NEW_HUSKY_8_SCRIPT, _WRAPPER, _SHELL_WRAPPER)
        return script.replace("\r\n", "\n") in (each.format(name=self.name) for each in templates)

    def _write(self, script: str) -> bool:
        return write_file(self.path, os.fsencode(script))


def _insert_block(script: str, block: str) -> str:
    """Put the block before the script's own commands, because those may exit."""
    start = _HUSKY_LINE.search(script) or _PREAMBLE.match(script)
    position = start.end() if start else 0
    return script[:position] + block + script[position:]


def _block_regex(root: str | None) -> re.Pattern[str]:
    """Match the block of one workspace, or of any."""
    label = r"[^\n]*" if root is None else re.escape(shlex.quote(root))
    # A block whose last line was deleted must not extend to the end of the next one.
    return re.compile(
        rf"^# kei:begin {label}\r?\n(?:(?!# kei:begin ).*\n)*?# kei:end\r?(?:\n|\Z)", re.MULTILINE
    )
