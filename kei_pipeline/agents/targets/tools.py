"""The coding tools that kei exports to, and the paths that each of them reads."""

from collections.abc import Iterable
from typing import NamedTuple

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.outputs.snapshot import OutputLocation
from kei_pipeline.sources.tool_paths import CLAUDE_CONTEXT_FILES
from kei_pipeline.workspace import Workspace, real_path

CODEX_MAX_BYTES = 32_768
SKILL_FILE = "SKILL.md"


class TargetTool(NamedTuple):
    name: str
    """The value for `--target`."""
    title: str
    agents_folder: str
    agent_suffix: str
    rules_folder: str = ""
    """Empty if the tool reads no folder of rule files."""
    rule_suffix: str = ""
    context_file: str = ""
    """The file that the tool always loads. kei may own one region of it."""

    root_context_files: tuple[str, ...] = ()
    """The files that it loads at the start of a session, if they exist."""
    nested_context_files: tuple[str, ...] = ()
    """The files that it loads from a subfolder, once it works there."""
    reads_nested_rule_folders: bool = False
    import_depth: int = 0
    """How many levels of `@path` imports it follows."""
    max_context_bytes: int | None = None
    skill_folders: tuple[str, ...] = ()
    """The folders whose skills it lists. The first is its own."""
    lists_skill_descriptions: bool = True

    @property
    def gets_skills(self) -> bool:
        """Whether kei writes skills for it. A rule of Cursor's with a description works as one."""
        return self.lists_skill_descriptions and self is not CURSOR


CLAUDE = TargetTool(
    "claude",
    "Claude Code",
    agents_folder=".claude/agents",
    agent_suffix=".md",
    rules_folder=".claude/rules",
    rule_suffix=".md",
    context_file="CLAUDE.md",
    root_context_files=CLAUDE_CONTEXT_FILES,
    nested_context_files=CLAUDE_CONTEXT_FILES,
    reads_nested_rule_folders=True,
    import_depth=4,
    skill_folders=(".claude/skills",),
)
CODEX = TargetTool(
    "codex",
    "Codex",
    agents_folder=".codex/agents",
    agent_suffix=".toml",
    context_file="AGENTS.md",
    root_context_files=("AGENTS.override.md", "AGENTS.md"),
    max_context_bytes=CODEX_MAX_BYTES,
    skill_folders=(".codex/skills", ".agents/skills"),
    lists_skill_descriptions=False,
)
CURSOR = TargetTool(
    "cursor",
    "Cursor",
    agents_folder=".cursor/agents",
    agent_suffix=".md",
    rules_folder=".cursor/rules",
    rule_suffix=".mdc",
    root_context_files=("AGENTS.md", "CLAUDE.md", ".cursorrules"),
    nested_context_files=("AGENTS.md", ".cursorrules"),
    reads_nested_rule_folders=True,
    skill_folders=(".cursor/skills", ".agents/skills", ".claude/skills", ".codex/skills"),
)
COPILOT = TargetTool(
    "copilot",
    "Copilot",
    agents_folder=".github/agents",
    agent_suffix=".agent.md",
    rules_folder=".github/instructions",
    rule_suffix=".instructions.md",
    root_context_files=(
        ".github/copilot-instructions.md",
        "AGENTS.md",
        "CLAUDE.md",
        ".claude/CLAUDE.md",
    ),
    nested_context_files=("AGENTS.md",),
    skill_folders=(".github/skills", ".agents/skills", ".claude/skills"),
)
GEMINI = TargetTool(
    "gemini",
    "Gemini CLI",
    agents_folder=".gemini/agents",
    agent_suffix=".md",
    context_file="GEMINI.md",
    root_context_files=("GEMINI.md",),
    nested_context_files=("GEMINI.md",),
    import_depth=5,
    skill_folders=(".gemini/skills", ".agents/skills"),
)
TARGET_TOOLS = {tool.name: tool for tool in (CLAUDE, CODEX, CURSOR, COPILOT, GEMINI)}


def list_rule_folder_owners(tool: TargetTool) -> tuple[TargetTool, ...]:
    """Return the tools whose rules folders a tool reads."""
    if tool is COPILOT:
        return (COPILOT, CLAUDE)
    return (tool,) if tool.rules_folder else ()


def parse_target_tools(names: Iterable[str], path: str | None = None) -> list[TargetTool]:
    """Return the named tools in a fixed order. An error cites `path` as the source of the name."""
    requested = {name.strip().lower() for name in names}
    if unknown := requested - TARGET_TOOLS.keys():
        name = min(unknown)
        hint = did_you_mean(name, TARGET_TOOLS) or f"; the targets are {', '.join(TARGET_TOOLS)}"
        raise KeiError(f"unknown target '{name}'{hint}", path)
    return [tool for name, tool in TARGET_TOOLS.items() if name in requested]


def resolve_output_path(workspace: Workspace, path: str) -> str:
    """Follow symlinks that stay in the workspace. Teams link one tool's files to another's."""
    if workspace.root.name == ".claude":
        path = path.removeprefix(".claude/")
    absolute = workspace.absolute(path)
    real = real_path(absolute)
    return workspace.relative(real if real == absolute or workspace.permits(absolute) else absolute)


def rules_index_path(workspace: Workspace, tool: TargetTool) -> str:
    """Return the path for an index of rule files that is too long for the tool's context file."""
    return resolve_output_path(workspace, f".{tool.name}/rules-index.md")


def output_locations(workspace: Workspace, tools: Iterable[TargetTool]) -> set[OutputLocation]:
    """Return every file and folder that a build for these tools may write to."""

    def locate(path: str, *, recursive: bool = False) -> OutputLocation:
        return OutputLocation(resolve_output_path(workspace, path), recursive)

    locations = {locate(workspace.settings.agents_out)}
    for tool in tools:
        locations.add(locate(tool.agents_folder))
        if tool.context_file:
            locations.add(locate(tool.context_file))
        if tool.gets_skills:
            skills = locate(tool.skill_folders[0], recursive=True)
            locations.add(skills._replace(only_file=SKILL_FILE))
        if tool.rules_folder:
            locations.add(locate(tool.rules_folder, recursive=True))
        else:
            locations.add(OutputLocation(rules_index_path(workspace, tool)))
    return locations
