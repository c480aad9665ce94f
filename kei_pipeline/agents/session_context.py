"""What each coding tool has in its context at the start of a session in the project's root.

The files are read as they are on disk, so generated files and regions count too.
"""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from kei_pipeline.agents.targets.loaded_files import ToolFiles
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    TARGET_TOOLS,
    TargetTool,
    list_rule_folder_owners,
)
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.records import Rule
from kei_pipeline.sources.tool_paths import get_rule_scope_folder
from kei_pipeline.text.frontmatter import split_front_matter
from kei_pipeline.text.words import estimate_tokens
from kei_pipeline.workspace import Workspace, real_path

_CHANGED_BY_EXPORT = lazy_pattern(r"\]\([^()]*\)|[`@]")  # link addresses, and escaped imports
_COMMENT_BLOCK = lazy_pattern(r"(?ms)^<!--.*?-->\n?")  # Claude Code removes these


class SessionContext(NamedTuple):
    """The size of what one tool loads in every session."""

    tool: TargetTool
    files: dict[str, int]
    """The tokens of each file, by its path with links followed."""
    skill_tokens: int
    """The size of the list of the project's skills."""

    @property
    def tokens(self) -> int:
        return sum(self.files.values()) + self.skill_tokens

    def as_json(self) -> dict[str, Any]:
        return {
            "tool": self.tool.name,
            "tokens": self.tokens,
            "skill_tokens": self.skill_tokens,
            "files": [{"path": path, "tokens": tokens} for path, tokens in self.files.items()],
        }


class StartupContext:
    """Says whether a client already has a rule. Its files are read on first use."""

    def __init__(self, workspace: Workspace, client: str) -> None:
        self._tool = TARGET_TOOLS[client]
        self._files = ToolFiles(workspace)

    def includes_source(self, path: str) -> bool:
        """Return whether the client has all of a source, or the file that kei generated from it."""
        reader = self._files.reader
        text = self._texts.get(reader.resolve(path))
        return path in self._exported_sources or (text is not None and text == reader.text(path))

    def includes_rule(self, rule: Rule) -> bool:
        """Return whether the client has a rule, from its source or from a copy of its words."""
        # The line that introduces a rule, and the rule's list item, need not be adjacent.
        lines = (rule.wording or rule.statement).split("\n")
        parts = (_normalize_wording(line).removeprefix("- ") for line in lines)
        return self.includes_source(rule.source) or all(each in self._joined_text for each in parts)

    def loads_by_path(self, rule: Rule) -> bool:
        """Return whether the client adds a rule by itself when it reads a file in its scope."""
        files, tool = self._files, self._tool
        folder = get_rule_scope_folder(rule.source)
        nested = files.add_imports(tool, files.list_context_files(tool, folder)) if folder else ()
        source = files.reader.resolve(rule.source)
        is_loaded = source in nested or not self._rule_sources.isdisjoint((source, rule.source))
        return is_loaded and not rule.selector.on_request

    @cached_property
    def _rule_sources(self) -> set[str]:
        """The files in the client's rule folders, and the sources of those that kei generated."""
        owners = list_rule_folder_owners(self._tool)
        paths = {path for owner in owners for path in self._files.list_rule_files(owner)}
        return paths | self._files.find_origins(paths)

    @cached_property
    def _texts(self) -> dict[str, str]:
        return self._files.read_startup_files(self._tool)

    @cached_property
    def _exported_sources(self) -> set[str]:
        return self._files.find_origins(self._texts)

    @cached_property
    def _joined_text(self) -> str:
        return _normalize_wording("\n".join(self._texts.values()))


def measure_session_contexts(workspace: Workspace) -> list[SessionContext]:
    """Return the context of every tool. A file that has several names counts once."""
    files = ToolFiles(workspace)
    contexts = []
    for tool in TARGET_TOOLS.values():
        tokens = {
            workspace.relative(Path(path)): _measure_file(tool, text)
            for path, text in files.read_startup_files(tool).items()
        }
        contexts.append(SessionContext(tool, tokens, _measure_skill_list(tool, files)))
    return contexts


def resolve_source_path(workspace: Workspace, path: str) -> str:
    """Return the path under which `SessionContext.files` lists a source."""
    return workspace.relative(real_path(workspace.absolute(path)))


def _measure_file(tool: TargetTool, text: str) -> int:
    body = split_front_matter(text).body
    return estimate_tokens(_COMMENT_BLOCK.sub("", body) if tool is CLAUDE else body)


def _measure_skill_list(tool: TargetTool, files: ToolFiles) -> int:
    keys = ("name", "description") if tool.lists_skill_descriptions else ("name",)
    texts = (files.reader.text(path) or "" for path in files.list_skill_files(tool))
    return sum(estimate_tokens(" ".join(map(split_front_matter(t).text, keys))) for t in texts)


def _normalize_wording(markdown: str) -> str:
    return " ".join(_CHANGED_BY_EXPORT.sub("", markdown).split())
