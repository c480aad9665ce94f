"""Export rules that apply on request as Agent Skills, whose text a tool loads only on use.

Cursor and Copilot also list the skills of Claude Code, so one skill may serve several tools.
"""

import os
import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from kei_pipeline.agents.prompt_layout import join_as_code_spans
from kei_pipeline.agents.targets.loaded_files import LoadedSources, ToolFiles
from kei_pipeline.agents.targets.output_plan import OutputPlan
from kei_pipeline.agents.targets.rule_files import ExportedSource, estimate_min_rendered_bytes
from kei_pipeline.agents.targets.serialize import format_front_matter
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    SKILL_FILE,
    TARGET_TOOLS,
    TargetTool,
    resolve_output_path,
)
from kei_pipeline.hashing import digest
from kei_pipeline.outputs.markers import add_generated_marker, has_generated_marker
from kei_pipeline.outputs.reconcile import OutputFile
from kei_pipeline.sources.git import try_git
from kei_pipeline.sources.read_file import list_visible_dir_entries
from kei_pipeline.text.slugs import make_unique_name, slugify

_MAX_NAME_LENGTH = 58  # a name may have 64 characters, and a number may be added
MAX_DESCRIPTION_LENGTH = 1024
_MAX_COPIED_CHARACTERS = 2000
CLAUDE_COMMANDS_FOLDER = ".claude/commands"  # a skill hides the command that has its name
# In a skill, Claude Code runs each command that follows `!`, and substitutes these variables.
CLAUDE_SKILL_SYNTAX = re.compile(r"(?<!\S)!`|```!|\$(?:ARGUMENTS|\d|\{CLAUDE_)")


class SkillPlanner:
    """Adds skills to an `OutputPlan`."""

    def __init__(
        self, plan: OutputPlan, files: ToolFiles, native: LoadedSources, tools: Sequence[TargetTool]
    ) -> None:
        self._plan = plan
        self._workspace = plan.workspace
        self._tools = tools
        self._native = native
        self._folders = {
            tool: [resolve_output_path(plan.workspace, each) for each in tool.skill_folders]
            for tool in TARGET_TOOLS.values()
        }
        self._taken_names = _TakenSkillNames(
            files, {folder for folders in self._folders.values() for folder in folders}
        )
        self._name_by_source: dict[str, str] = {}
        self._paths: list[str] = []

    def plan_skills(
        self, tool: TargetTool, exports: Iterable[ExportedSource]
    ) -> list[ExportedSource]:
        """Give a tool the sources on request as skills, and return what it still lacks."""
        folders = self._folders[tool]
        can_write = tool.gets_skills and self._is_writable(folders[0])
        remaining = []
        for export in exports:
            if not export.on_request:
                remaining.append(export)
            elif not export.is_only_imported and not self._is_planned(export, folders):
                if can_write:
                    self._add_skill(folders[0], export)
                else:
                    remaining.append(export)
        return remaining

    def warn_about_ignored_skills(self) -> None:
        """Teams ignore the skills that a package manager installs, which would hide kei's too."""
        for folder, path in {PurePosixPath(p).parents[1]: p for p in self._paths}.items():
            if try_git(self._workspace.root, "check-ignore", path):
                message = "git ignores the skills that kei writes here, so a clone will lack them"
                self._plan.warn(message, str(folder))

    def _is_writable(self, folder: str) -> bool:
        """It may be a link out of the workspace, or a link that git checked out as a file."""
        path = self._workspace.absolute(folder)
        return self._workspace.permits(path) and (path.is_dir() or not os.path.lexists(path))

    def _is_planned(self, export: ExportedSource, folders: Iterable[str]) -> bool:
        name = self._name_by_source.get(export.source.path, "")
        return any(f"{folder}/{name}/{SKILL_FILE}" in self._plan.files for folder in folders)

    def _is_long_tool_file(self, export: ExportedSource) -> bool:
        """A team that keeps a long rule for one tool does not want to review copies of it."""
        is_tool_file = any(self._native.loads(tool, export.real_path) for tool in self._folders)
        return is_tool_file and estimate_min_rendered_bytes([export]) > _MAX_COPIED_CHARACTERS

    def _add_skill(self, folder: str, export: ExportedSource) -> None:
        source = export.source
        if source.path not in self._name_by_source:
            self._name_by_source[source.path] = self._taken_names.reserve(export)
        name = self._name_by_source[source.path]
        path = f"{folder}/{name}/{SKILL_FILE}"
        readers = [tool for tool, folders in self._folders.items() if folder in folders]
        also_loading = [tool for tool in readers if self._native.loads(tool, export.real_path)]
        is_listed_twice = any(tool in self._tools for tool in also_loading)
        is_link = is_listed_twice or self._is_long_tool_file(export)
        for tool in () if is_link else also_loading:
            limitation = (
                f"also lists the skills in {folder}/, so it has these rules twice;"
                f" with {tool.name} among the targets, the skills only link to them"
            )
            self._plan.add_limitation(tool, limitation, source.path)
        copy = export.for_output(self._workspace.root, path)
        render = partial(_render_skill, name, copy, is_link=is_link, for_claude=CLAUDE in readers)
        options = repr((is_link, CLAUDE in readers))
        inputs = digest(self._plan.code_digest, source.digest, options, *export.fragment_names)
        self._plan.add_file(OutputFile(path, inputs, render))
        self._paths.append(path)


class _TakenSkillNames(Container[str]):
    """The names in use in any tool's folder, since a tool shows only one skill of each name."""

    def __init__(self, files: ToolFiles, folders: Iterable[str]) -> None:
        self._files = files
        self._folders = sorted(folders)
        self._reserved: set[str] = set()

    def __contains__(self, name: object) -> bool:
        command = self._files.resolve(f"{CLAUDE_COMMANDS_FOLDER}/{name}.md")
        return (
            name in self._reserved
            or self._files.reader.text(command) is not None
            or any(self._belongs_to_user(f"{folder}/{name}") for folder in self._folders)
        )

    def reserve(self, export: ExportedSource) -> str:
        """Return a name that the Agent Skills specification allows."""
        path = PurePosixPath(export.source.path)
        title = path.parent.name if path.name == SKILL_FILE else export.source.slug
        name = slugify_skill_name(title)[-_MAX_NAME_LENGTH:].strip("-") or "rules"
        if not self._is_only_used_by(name, Path(export.real_path)):
            name = make_unique_name(name, self)
        self._reserved.add(name)
        return name

    def _is_only_used_by(self, name: str, source: Path) -> bool:
        """The copy of a skill keeps its name, so that a tool that finds both shows one."""
        folders = (f"{folder}/{name}" for folder in self._folders)
        users = {self._files.reader.resolve(f) for f in folders if self._belongs_to_user(f)}
        return name not in self._reserved and users == {str(source.parent)}

    def _belongs_to_user(self, folder: str) -> bool:
        text = self._files.reader.text(f"{folder}/{SKILL_FILE}")
        path = self._files.workspace.absolute(folder)
        if text is not None and not path.is_symlink():
            return not has_generated_marker(text)
        with suppress(OSError):
            return path.is_symlink() or any(list_visible_dir_entries(path))
        return os.path.lexists(path)


def slugify_skill_name(title: str) -> str:
    """Return a slug of the ASCII characters that a skill's name may have. It may be empty."""
    return slugify(unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode())


def _render_skill(name: str, export: ExportedSource, *, is_link: bool, for_claude: bool) -> str:
    path = export.source.path
    body = export.render_markdown()
    if is_link or (for_claude and CLAUDE_SKILL_SYNTAX.search(body)):
        body = f"Read `{path}` in the project, unless you already have its text, and follow it."
    header = format_front_matter({"name": name, "description": _describe_skill(export)})
    return add_generated_marker(SKILL_FILE, path, header, body)


def _describe_skill(export: ExportedSource) -> str:
    source = export.source
    topic = source.title or export.fragments[0].heading or source.slug
    text = " ".join((source.description or f"Use when the task involves: {topic}").split())
    paths = source.selector.paths
    scope = f" (for {join_as_code_spans(paths)})"[: MAX_DESCRIPTION_LENGTH // 2] if paths else ""
    return text[: MAX_DESCRIPTION_LENGTH - len(scope)] + scope
