"""The tools that kei writes for, and where each looks."""

from collections.abc import Iterable
from typing import NamedTuple

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.outputs.survey import Place
from kei_pipeline.workspace import Workspace
from kei_pipeline.workspace.model import real_path


class Tool(NamedTuple):
    name: str
    title: str
    agents: str
    agent_suffix: str
    rules: str = ""
    """Its folder of rule files, if it has one."""
    rule_suffix: str = ""
    context: str = ""
    """The file of which kei may own a region."""


CLAUDE = Tool("claude", "Claude Code", ".claude/agents", ".md", ".claude/rules", ".md", "CLAUDE.md")
CODEX = Tool("codex", "Codex", ".codex/agents", ".toml", context="AGENTS.md")
CURSOR = Tool("cursor", "Cursor", ".cursor/agents", ".md", ".cursor/rules", ".mdc")
COPILOT = Tool(
    "copilot", "Copilot", ".github/agents", ".agent.md", ".github/instructions", ".instructions.md"
)
GEMINI = Tool("gemini", "Gemini CLI", ".gemini/agents", ".md", context="GEMINI.md")
TOOLS = {tool.name: tool for tool in (CLAUDE, CODEX, CURSOR, COPILOT, GEMINI)}


def tools_named(names: Iterable[str], path: str | None = None) -> list[Tool]:
    wanted = {name.strip().lower() for name in names}
    for name in sorted(wanted - TOOLS.keys()):
        hint = did_you_mean(name, TOOLS) or f"; the targets are {', '.join(TOOLS)}"
        raise KeiError(f"unknown target '{name}'{hint}", path)
    return [tool for name, tool in TOOLS.items() if name in wanted]


def resolved(workspace: Workspace, place: str) -> str:
    """Where a tool's place really is: teams link one tool's files to another's."""
    if workspace.root.name == ".claude":
        place = place.removeprefix(".claude/")
    path = workspace.absolute(place)
    real = real_path(path)
    return workspace.relative(real if real == path or workspace.permits(path) else path)


def index_path(workspace: Workspace, tool: Tool) -> str:
    """Where the index goes when it is too long for the tool's context file."""
    return resolved(workspace, f".{tool.name}/rules-index.md")


def places_of(workspace: Workspace, tools: Iterable[Tool]) -> set[Place]:
    """Everywhere that a build for these tools writes."""
    places = {Place(resolved(workspace, workspace.settings.agents_out))}
    for tool in tools:
        places.add(Place(resolved(workspace, tool.agents)))
        if tool.context:
            places.add(Place(resolved(workspace, tool.context)))
        if tool.rules:
            places.add(Place(resolved(workspace, tool.rules), deep=True))
        else:
            places.add(Place(index_path(workspace, tool)))
    return places
