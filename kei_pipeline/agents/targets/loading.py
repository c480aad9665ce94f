"""What each tool loads with no help from kei, so that kei gives it no rule twice."""

from functools import cached_property

from kei_pipeline.agents.targets.exports import Export
from kei_pipeline.agents.targets.tools import CLAUDE, CODEX, COPILOT, CURSOR, GEMINI, Tool, resolved
from kei_pipeline.sources.places import governed_folder
from kei_pipeline.sources.tool_files import ToolFiles
from kei_pipeline.workspace import Workspace

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CLAUDE_HOPS, _GEMINI_HOPS = 4, 5


class Loading:
    def __init__(
        self, workspace: Workspace, exports: list[Export], files: ToolFiles, importing: set[str]
    ) -> None:
        self._workspace, self._exports, self._files = workspace, exports, files
        self._importing = importing
        self._loaded: dict[Tool, set[str]] = {}

    def loads(self, tool: Tool, real: str) -> bool:
        if tool not in self._loaded:
            self._loaded[tool] = self._find(tool)
        return real in self._loaded[tool]

    def lacking(self, tool: Tool) -> list[Export]:
        return [export for export in self._exports if not self.loads(tool, export.real)]

    def reads_agents_md(self, tool: Tool) -> bool:
        return self.loads(tool, self._files.real(CODEX.context))

    @cached_property
    def has_claude_md(self) -> bool:
        """Whether a person's `CLAUDE.md` keeps Claude Code from falling back to `AGENTS.md`."""
        return any(
            self._files.written_by_hand(name) is not None
            or (self._workspace.root / name).is_symlink()
            for name in _CLAUDE_FILES
        )

    @cached_property
    def gemini_names(self) -> list[str]:
        return self._files.gemini_context_names()

    def _find(self, tool: Tool) -> set[str]:
        if tool is CLAUDE:
            return self._find_claudes()
        if tool is GEMINI:
            return self._files.with_imports(self._named(*self.gemini_names), _GEMINI_HOPS)
        if tool is COPILOT:
            files = [".github/copilot-instructions.md"]
        else:
            files = self._named(CODEX.context) + ([".cursorrules"] if tool is CURSOR else [])
        return self._own_rules(tool) | set(map(self._files.real, files))

    def _find_claudes(self) -> set[str]:
        files = [*_CLAUDE_FILES, *self._named(CLAUDE.context)]
        if not self.has_claude_md and self._files.written_by_hand(CODEX.context) is not None:
            files += self._named(CODEX.context)
        rules = self._own_rules(CLAUDE)
        importing = (e.real for e in self._exports if e.source.path in self._importing)
        return rules | self._files.with_imports(
            [*files, *rules.intersection(importing)], _CLAUDE_HOPS
        )

    def _own_rules(self, tool: Tool) -> set[str]:
        if not tool.rules:
            return set()
        folder = resolved(self._workspace, tool.rules)
        return self._files.in_folder(folder, tool.rule_suffix, (e.real for e in self._exports))

    def _named(self, *names: str) -> list[str]:
        """Context files: those of the root, and the sources so named in subfolders."""
        paths = (export.source.path for export in self._exports)
        return [*names, *(p for p in paths if governed_folder(p) and p.rpartition("/")[2] in names)]
