"""Work out which files each coding tool loads by itself, from its description in `tools`."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    CODEX,
    GEMINI,
    SKILL_FILE,
    TargetTool,
    list_rule_folder_owners,
    resolve_output_path,
)
from kei_pipeline.outputs.markers import read_generated_marker
from kei_pipeline.records import ALWAYS
from kei_pipeline.sources.fragments import parse_file_scope
from kei_pipeline.sources.git import find_repository_root
from kei_pipeline.sources.tool_files import CodingToolFileReader, find_claude_files_above
from kei_pipeline.sources.tool_paths import PERSONAL_FILES, get_rule_scope_folder
from kei_pipeline.store.rulebook import find_sources_with_imports
from kei_pipeline.text.frontmatter import split_front_matter, split_globs
from kei_pipeline.text.globs import MATCH_ALL_GLOBS
from kei_pipeline.text.markdown import has_visible_text
from kei_pipeline.workspace import Workspace

if TYPE_CHECKING:
    from kei_pipeline.agents.selection import FragmentCatalog


class ToolFiles:
    """Finds the files that a tool loads on this machine. Paths are absolute, with links followed.

    With `shared_only`, it ignores generated text and personal files. An export is planned from
    that view, so that it depends neither on the last export nor on who runs it.
    """

    def __init__(
        self,
        workspace: Workspace,
        *,
        shared_only: bool = False,
        private_sources: Iterable[str] = (),
    ) -> None:
        self.workspace = workspace
        self.reader = CodingToolFileReader(workspace)
        self._shared_only = shared_only
        self._private = set(map(self.reader.resolve, private_sources))

    def _read(self, path: str | Path) -> str | None:
        if not self._shared_only:
            return self.reader.text(path)
        is_private = self._private and os.path.realpath(self.workspace.root / path) in self._private
        return None if is_private else self.reader.read_handwritten(path)

    def read_startup_files(self, tool: TargetTool) -> dict[str, str]:
        """Return the text of each file that is in every session that starts in the root."""
        paths = self.list_context_files(tool) + [
            path
            for owner in list_rule_folder_owners(tool)
            for path in self.list_rule_files(owner)
            if self.is_unscoped_rule(owner, path)
        ]
        texts = ((path, self.reader.text(path)) for path in sorted(self.add_imports(tool, paths)))
        return {
            path: text.encode()[: tool.max_context_bytes].decode(errors="ignore")
            for path, text in texts
            if text
        }

    def list_context_files(self, tool: TargetTool, folder: str = "") -> list[str]:
        """Return the files such as `CLAUDE.md` that load for a folder. They need not exist."""
        names = list(tool.nested_context_files if folder else tool.root_context_files)
        if tool is GEMINI:
            names += self.reader.gemini_context_names
        if tool is CLAUDE and self.claude_falls_back:
            names.append(CODEX.context_file)
        if self._shared_only:
            is_shared = self.workspace.settings.export_personal
            names = [name for name in names if is_shared or name not in PERSONAL_FILES]
        elif tool is CODEX:  # it reads only the first of its files that exists
            names = list(filter(self._read, [*names, *self.reader.codex_fallback_names]))[:1]
        return [self.resolve(name, folder) for name in names]

    def list_rule_files(self, owner: TargetTool, folder: str = "") -> list[str]:
        """Return the files in one tool's rules folder, in the root or in a subfolder."""
        return self.reader.list_folder(self.resolve(owner.rules_folder, folder), owner.rule_suffix)

    def is_unscoped_rule(self, owner: TargetTool, path: str) -> bool:
        """Return whether a file in a tool's rules folder loads whatever the session works on."""
        front_matter = split_front_matter(self.reader.text(path) or "")
        if owner is CLAUDE:  # it ignores the other tools' keys
            globs = split_globs(front_matter.get("paths"))
            return not globs or "**" in globs
        scope = parse_file_scope(front_matter, f"rule{owner.rule_suffix}")
        return scope == ALWAYS or not MATCH_ALL_GLOBS.isdisjoint(scope.paths)

    def list_skill_files(self, tool: TargetTool) -> set[str]:
        folders = (self.workspace.absolute(self.resolve(each)) for each in tool.skill_folders)
        permitted = filter(self.workspace.permits, folders)
        return {os.path.realpath(f) for folder in permitted for f in folder.glob(f"*/{SKILL_FILE}")}

    def add_imports(self, tool: TargetTool, paths: Iterable[str], depth: int = 0) -> set[str]:
        """Return these files, and all that a tool imports from them if they are at `depth`."""
        return self.reader.add_imports(
            paths, tool.import_depth - depth, self._read, as_gemini=tool is GEMINI
        )

    def find_origins(self, paths: Iterable[str]) -> set[str]:
        """Return the sources that kei generated any of these files from."""
        markers = (read_generated_marker(path, self.reader.text(path) or "") for path in paths)
        return {marker.origin for marker in markers if marker}

    def resolve(self, path: str, folder: str = "") -> str:
        """Return where a tool's file or folder is, also if the workspace is `~/.claude`."""
        joined = f"{folder}/{path}" if folder else resolve_output_path(self.workspace, path)
        return self.reader.resolve(joined)

    @cached_property
    def has_claude_md(self) -> bool:
        """Whether a file stops Claude Code from reading `AGENTS.md`. One of comments does not."""
        root = self.workspace.root
        files = [root / name for name in CLAUDE.root_context_files]
        above = find_claude_files_above(self.workspace)
        if self._shared_only:
            top = find_repository_root(root) or root
            files = [file for file in files if file.name not in PERSONAL_FILES]
            above = [f for f in above if f.name not in PERSONAL_FILES and f.is_relative_to(top)]
        return bool(above) or any(
            has_visible_text(self._read(file) or "") or file.is_symlink() for file in files
        )

    @cached_property
    def claude_falls_back(self) -> bool:
        """Whether Claude Code reads `AGENTS.md` for lack of a `CLAUDE.md`."""
        return not self.has_claude_md and self._read(CODEX.context_file) is not None


class LoadedSources:
    """Says which sources a tool loads, whether at the start, for some paths, or on request."""

    def __init__(self, files: ToolFiles, catalog: "FragmentCatalog") -> None:
        self._files = files
        self._catalog = catalog
        self._paths: dict[TargetTool, set[str]] = {}
        self._planned_imports: dict[TargetTool, set[str]] = {}

    def loads(self, tool: TargetTool, real_path: str) -> bool:
        return real_path in self._get_paths(tool)

    def add_import(self, tool: TargetTool, path: str) -> None:
        """Record that a tool's context file is going to import a file."""
        imported = self._files.add_imports(tool, [path], depth=1)
        self._planned_imports.setdefault(tool, set()).update(imported)
        self._get_paths(tool).update(imported)

    def find_root_context_files(self, tool: TargetTool) -> set[str]:
        """Return the root's context files with their imports, including the planned ones."""
        paths = self._files.add_imports(tool, self._files.list_context_files(tool))
        return paths.union(self._planned_imports.get(tool, ()))

    def reads_agents_md(self, tool: TargetTool) -> bool:
        return self.loads(tool, self._files.resolve(CODEX.context_file))

    @cached_property
    def importers(self) -> set[str]:
        """The sources that have an `@` import."""
        return find_sources_with_imports(self._catalog.store)

    @cached_property
    def _folders(self) -> list[str]:
        """The root, and the subfolders that have rule files of their own."""
        return sorted({"", *map(get_rule_scope_folder, self._catalog.sources)})

    def _get_paths(self, tool: TargetTool) -> set[str]:
        if tool not in self._paths:
            self._paths[tool] = set(self._find_paths(tool))
        return self._paths[tool]

    def _find_paths(self, tool: TargetTool) -> Iterator[str]:
        files = self._files
        context = [path for each in self._folders for path in files.list_context_files(tool, each)]
        rules = {
            path
            for owner in list_rule_folder_owners(tool)
            for folder in (self._folders if tool.reads_nested_rule_folders else [""])
            for path in files.list_rule_files(owner, folder)
        }
        yield from rules
        importers = rules.intersection(map(files.reader.resolve, self.importers))
        yield from files.add_imports(tool, [*context, *importers])
        if tool.lists_skill_descriptions:
            yield from files.list_skill_files(tool)
