"""Read the files that a coding tool loads by itself, whether or not they are sources of kei."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.markers import (
    is_generated,
    resolve_generated_conflicts,
    strip_generated_region,
)
from kei_pipeline.sources.discovery import (
    GEMINI_SETTINGS,
    find_project_files_by_name,
    read_codex_fallback_names,
    read_gemini_context_names,
)
from kei_pipeline.sources.gemini_syntax import find_gemini_imports
from kei_pipeline.sources.imports import find_file_imports
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.sources.tool_paths import CLAUDE_CONTEXT_FILES, is_skill_resource
from kei_pipeline.workspace import Workspace


class CodingToolFileReader:
    """Reads tool files, and records each one so that a later build can detect changes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._real_folders: dict[str, str] = {}
        self.consulted: set[str] = set()

    def text(self, path: str | Path) -> str | None:
        """Return a file's text, or None if it is missing, unreadable or outside the workspace."""
        file = self._workspace.absolute(path)
        self.consulted.add(self._workspace.relative(file))
        try:
            return read_text(self._workspace.locate(file), str(path))
        except KeiError:
            return None

    def read_handwritten(self, path: str | Path) -> str | None:
        """Return the part of a file that kei did not generate, or None if there is none."""
        if (text := self.text(path)) is None:
            return None
        text = resolve_generated_conflicts(text)
        return None if is_generated(text) else strip_generated_region(text)

    def resolve(self, path: str) -> str:
        """Resolve the links in a path from the root. Each folder is resolved once."""
        folder, _, name = path.rpartition("/")
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(self._workspace.root / folder)
        joined = os.path.join(self._real_folders[folder], name)
        return os.path.realpath(joined) if os.path.islink(joined) else joined

    def list_folder(self, folder: str, suffix: str) -> list[str]:
        """Return the real paths of the files below a folder. Teams share rules through links."""
        found, seen = [], set()
        for parent, subfolders, names in os.walk(folder, followlinks=True):
            real = os.path.realpath(parent)
            if real in seen or not self._workspace.permits(Path(real)):
                subfolders.clear()
                continue
            seen.add(real)
            found += [self.resolve(f"{real}/{name}") for name in names if name.endswith(suffix)]
        return found

    def add_imports(
        self,
        files: Iterable[str],
        hops: int,
        read: Callable[[Path], str | None],
        *,
        as_gemini: bool,
    ) -> set[str]:
        """Follow imports for `hops` levels, in the syntax of Claude Code or of Gemini CLI."""
        list_imports = _list_gemini_imports if as_gemini else _list_claude_imports
        level = [self._workspace.absolute(file) for file in files]
        reached = set(map(os.path.realpath, level))
        for _ in range(hops):
            paths = (path for file in level for path in list_imports(read(file) or "", file.parent))
            imported = {os.path.realpath(path): path for path in paths}
            level = [path for real, path in imported.items() if real not in reached]
            reached.update(imported)
        return reached

    @cached_property
    def gemini_context_names(self) -> list[str]:
        """The file names that Gemini CLI's settings add to `GEMINI.md`."""
        self.consulted.add(GEMINI_SETTINGS)
        return read_gemini_context_names(self._workspace)

    @cached_property
    def codex_fallback_names(self) -> list[str]:
        """The file names that Codex tries if there is no `AGENTS.md`."""
        return read_codex_fallback_names(self._workspace)


def find_nested_agents_files(workspace: Workspace) -> list[str]:
    """Return the `AGENTS.md` files in subfolders, which count towards Codex's size limit."""
    paths = find_project_files_by_name(workspace, ["AGENTS.md"])
    return [path for path in paths if "/" in path and not is_skill_resource(path)]


def find_claude_files_above(workspace: Workspace) -> list[Path]:
    """Return the files such as `CLAUDE.md` in the folders above the root. They are not read."""
    user_file = Path(os.path.realpath(os.path.expanduser("~")), ".claude/CLAUDE.md")
    files = (folder / name for folder in workspace.root.parents for name in CLAUDE_CONTEXT_FILES)
    return [file for file in files if file != user_file and os.path.isfile(file)]


def _list_claude_imports(text: str, folder: Path) -> Iterator[Path]:
    for found in find_file_imports(text, folder):
        if " " not in found.raw_path:  # kei follows such a path, but the tools do not
            yield found.target or folder / found.raw_path


def _list_gemini_imports(text: str, folder: Path) -> Iterator[Path]:
    return (folder / path for path in find_gemini_imports(text) if path.isprintable())
