"""Render an agent in each tool's format, and warn about what a format cannot express."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from kei_pipeline.agents.assembly import AssembledAgent, format_manifest_citation
from kei_pipeline.agents.prompt_layout import render_fragment
from kei_pipeline.agents.targets.output_plan import OutputPlan
from kei_pipeline.agents.targets.serialize import (
    format_front_matter,
    format_toml_multiline,
    format_toml_string,
)
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    CODEX,
    COPILOT,
    CURSOR,
    GEMINI,
    TargetTool,
    resolve_output_path,
)
from kei_pipeline.hashing import digest
from kei_pipeline.outputs.markers import add_generated_marker
from kei_pipeline.outputs.reconcile import OutputFile
from kei_pipeline.sources.gemini_syntax import escape_gemini_template
from kei_pipeline.text.display import pluralize
from kei_pipeline.text.links import OutputFolder, may_have_links, rebase_links
from kei_pipeline.text.slugs import slugify
from kei_pipeline.workspace import real_path

COPILOT_MAX_CHARACTERS = 30_000
_MARKER_CHARACTERS = 200

# Each tool of Claude Code, with its name in Copilot and in Gemini CLI ("" if there is none).
_TOOL_NAMES = {
    "Read": ("read", "read_file"),
    "NotebookRead": ("read", "read_file"),
    "Write": ("edit", "write_file"),
    "Edit": ("edit", "replace"),
    "MultiEdit": ("edit", "replace"),
    "NotebookEdit": ("edit", ""),
    "Bash": ("execute", "run_shell_command"),
    "Grep": ("search", "grep_search"),
    "Glob": ("search", "glob"),
    "LS": ("search", "list_directory"),
    "WebFetch": ("web", "web_fetch"),
    "WebSearch": ("web", "google_web_search"),
    "TodoWrite": ("todo", "write_todos"),
    "AskUserQuestion": ("", "ask_user"),
    "Skill": ("", "activate_skill"),
    "Task": ("agent", ""),
    "Agent": ("agent", ""),
    "*": ("*", "*"),
}
_READ_ONLY_TOOLS = {
    *("Read", "NotebookRead", "Grep", "Glob", "LS"),
    *("WebFetch", "WebSearch", "TodoWrite"),
}


def plan_agent_files(
    plan: OutputPlan,
    agents_by_tool: Mapping[TargetTool, Collection[AssembledAgent]],
    tools: Sequence[TargetTool],
) -> None:
    """Add a file per agent for each tool. Claude Code's files are added even with no target."""
    folders = [(CLAUDE, plan.workspace.settings.agents_out)]
    folders += [(tool, tool.agents_folder) for tool in tools]
    for tool, folder in folders:
        real_folder = resolve_output_path(plan.workspace, folder)
        for agent in agents_by_tool[tool]:
            path = agent_file_path(tool, agent, real_folder)
            output = OutputFolder.of_file(plan.workspace.root, path)
            render = partial(_render_with_rebased_links, tool, agent, output)
            sources = (fragment.source for fragment in agent.pack.items)
            inputs = (agent.manifest.path, agent.manifest.text, agent.prompt, *sources)
            plan.add_file(OutputFile(path, digest(plan.code_digest, tool.name, *inputs), render))
        _warn_about_agent_limitations(plan, tool, agents_by_tool[tool])


def agent_file_name(tool: TargetTool, agent: AssembledAgent) -> str:
    return agent.manifest.name + tool.agent_suffix


def agent_file_path(tool: TargetTool, agent: AssembledAgent, folder: str) -> str:
    """Return the path of an agent's file. Only Claude Code is known to look in subfolders."""
    subfolder = agent.manifest.folder if tool is CLAUDE else ""
    parts = (folder, subfolder, agent_file_name(tool, agent))
    return "/".join(filter(None, parts)).removeprefix("./")


def render_agent_file(tool: TargetTool, agent: AssembledAgent) -> str:
    """Return the text of an agent's file: TOML for Codex, and Markdown for the other tools."""
    manifest = agent.manifest
    file_name, origin = agent_file_name(tool, agent), format_manifest_citation(manifest.path)
    description = manifest.description
    if not manifest.adopted:
        description = description.replace("\n", " ").strip()
    if tool is not CODEX:
        fields = {"name": manifest.name, "description": description}
        front_matter = format_front_matter(fields | _tool_specific_front_matter(tool, agent))
        prompt = escape_gemini_template(agent.prompt) if tool is GEMINI else agent.prompt
        return add_generated_marker(file_name, origin, front_matter, prompt)
    lines = [
        f"name = {format_toml_string(manifest.name)}",
        f"description = {format_toml_string(description)}",
    ]
    if _is_read_only_agent(agent):
        lines.append('sandbox_mode = "read-only"')
    lines.append(f"developer_instructions = {format_toml_multiline(agent.prompt)}")
    return add_generated_marker(file_name, origin, "", "\n".join(lines))


def _render_with_rebased_links(
    tool: TargetTool, agent: AssembledAgent, output: OutputFolder
) -> str:
    """Agents of KeiSeiKit keep their links, so that they stay as KeiSeiKit wrote them."""
    prompt = agent.prompt
    for fragment in () if agent.manifest.is_keiseikit_manifest else agent.pack.items:
        block = render_fragment(fragment)
        if may_have_links(block):
            folder = real_path(output.root / fragment.source).parent
            prompt = prompt.replace(block, rebase_links(block, folder, output))
    return render_agent_file(tool, agent._replace(prompt=prompt))


def _tool_specific_front_matter(tool: TargetTool, agent: AssembledAgent) -> dict[str, Any]:
    manifest, allowed = agent.manifest, agent.manifest.tools
    if tool is CURSOR:
        return {"readonly": _is_read_only_agent(agent) or None}
    if tool is COPILOT:
        return {"tools": _translate_tool_names(tool, allowed)}
    if tool is GEMINI:
        return {"name": slugify(manifest.name), "tools": _translate_tool_names(tool, allowed)}
    return {
        "tools": ", ".join(allowed) if allowed else allowed,
        "model": manifest.model or None,
        "provider": manifest.provider or None,
        **manifest.frontmatter,
        "omitClaudeMd": agent.omits_claude_md or None,
    }


def _warn_about_agent_limitations(
    plan: OutputPlan, tool: TargetTool, agents: Collection[AssembledAgent]
) -> None:
    counts = Counter(each for agent in agents for each in _find_unsupported_settings(tool, agent))
    if counts:
        settings = "; ".join(f"{each} ({pluralize(counts[each], 'agent')})" for each in counts)
        plan.warn(f"{tool.title} does not support these agent settings: {settings}")
    if tool is CODEX and (read_only := sum(map(_is_read_only_agent, agents))):
        plan.warn(
            f"kei marks {pluralize(read_only, 'agent')} as read-only, but some versions of Codex"
            " ignore this and allow edits"
        )
    if tool in (CURSOR, COPILOT) and (repeating := sum(agent.omits_claude_md for agent in agents)):
        plan.warn(
            f"{tool.title} may load some rules twice for {pluralize(repeating, 'agent')}, from the"
            " agent's file and from the project's rule files; this only costs tokens"
        )
    if tool is not COPILOT:
        return
    for agent in agents:
        if len(agent.prompt) + _MARKER_CHARACTERS > COPILOT_MAX_CHARACTERS:
            message = (
                f"agent '{agent.manifest.name}' has {len(agent.prompt):,} characters, but Copilot"
                f" accepts only {COPILOT_MAX_CHARACTERS:,}, including kei's GENERATED line;"
                " set token_budget to 7400 or less"
            )
            plan.warn(message, agent.manifest.path)


def _find_unsupported_settings(tool: TargetTool, agent: AssembledAgent) -> Iterator[str]:
    manifest = agent.manifest
    if tool is CLAUDE:
        return
    if manifest.model not in ("", "inherit"):
        yield "model"
    if manifest.tools is not None and tool is CODEX:
        yield "tools"
    elif manifest.tools is not None and tool is CURSOR:
        yield "tools, except as a read-only flag"
    elif not all(_translate_tool_name(tool, name) for name in manifest.tools or ()):
        yield "some tools"
    yield from manifest.frontmatter


def _is_read_only_agent(agent: AssembledAgent) -> bool:
    return agent.manifest.tools is not None and _READ_ONLY_TOOLS.issuperset(agent.manifest.tools)


def _translate_tool_names(target: TargetTool, names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    translated = (_translate_tool_name(target, name) for name in names)
    return list(dict.fromkeys(filter(None, translated)))


def _translate_tool_name(target: TargetTool, name: str) -> str:
    """Return Copilot's or Gemini's name for a tool of Claude Code, or "" if it has none.

    `Bash(git:*)` has none, because the whole shell would grant more than the manifest does.
    """
    if mcp_tool := re.fullmatch(r"mcp__(.+?)(?:__(.+))?", name):
        server, function = mcp_tool[1], mcp_tool[2] or "*"
        return f"{server}/{function}" if target is COPILOT else f"mcp_{server}_{function}"
    copilot, gemini = _TOOL_NAMES.get(name, ("", ""))
    return copilot if target is COPILOT else gemini
