"""Keep an agent from getting a rule twice: in its own file, and from its tool.

Codex and Gemini CLI give every agent their context file. Even with `omitClaudeMd`, Claude Code adds
a path-specific rule of `.claude/rules/` once the agent reads a matching file. So where it can, the
agent's own file only says where such a rule is.
"""

from collections.abc import Collection, Container, Sequence

from kei_pipeline.agents.assembly import AssembledAgent
from kei_pipeline.agents.manifest import AgentManifest
from kei_pipeline.agents.prompt_layout import render_fragment
from kei_pipeline.agents.targets.loaded_files import ToolFiles
from kei_pipeline.agents.targets.output_plan import OutputPlan
from kei_pipeline.agents.targets.tools import CLAUDE, parse_target_tools
from kei_pipeline.records import Fragment
from kei_pipeline.text.globs import MATCH_ALL_GLOBS

_SCOPED_NOTE = (
    "Where a rule section only names its file, you get its text when you read a matching file."
    " If you need it sooner, read the file that it names."
)
_CONTEXT_NOTE = (
    "Where a rule section only names its file, its text is in the project's instructions,"
    " which you already have."
)


def link_context_rules(agent: AssembledAgent, in_context: Container[str]) -> AssembledAgent:
    """Return an agent without the text of the fragments that are in its tool's context file."""
    linked = [
        fragment
        for fragment in agent.pack.items
        if fragment.name in in_context and _can_link(agent.manifest, fragment)
    ]
    return _replace_with_links(agent, linked, _CONTEXT_NOTE)


def link_scoped_rules(
    plan: OutputPlan,
    agents: Collection[AssembledAgent],
    files: ToolFiles,
    copied_fragments: Collection[str],
) -> list[AssembledAgent]:
    """Return the agents as Claude Code gets them.

    `copied_fragments` are exported to `.claude/rules/`. An agent relies on these copies only if
    every build writes them, and not just one with `--target`.
    """
    scoped = {each.source for agent in agents for each in _list_scoped_fragments(agent)}
    rule_files = set(files.list_rule_files(CLAUDE)) if scoped else set()
    loaded = {
        source
        for source in scoped
        if (path := files.reader.resolve(source)) in rule_files
        and not files.is_unscoped_rule(CLAUDE, path)
    }
    keeps_copies = CLAUDE in parse_target_tools(plan.workspace.settings.targets)
    repeated: set[str] = set()
    result = []
    for agent in agents:
        linked = []
        for fragment in _list_scoped_fragments(agent) if _can_read(agent.manifest) else ():
            is_copied = fragment.name in copied_fragments
            is_dependable = fragment.source in loaded or (is_copied and keeps_copies)
            if is_dependable and _can_link(agent.manifest, fragment):
                linked.append(fragment)
            elif is_dependable or is_copied:
                repeated.add(fragment.source)
        result.append(_replace_with_links(agent, linked, _SCOPED_NOTE))
    for source in sorted(repeated):
        limitation = "may give an agent these rules a second time when it reads a matching file"
        plan.add_limitation(CLAUDE, limitation, source)
    return result


def _list_scoped_fragments(agent: AssembledAgent) -> list[Fragment]:
    return [
        fragment
        for fragment in agent.pack.items
        if (paths := fragment.selector.paths) and MATCH_ALL_GLOBS.isdisjoint(paths)
        if not fragment.selector.on_request
    ]


def _can_read(manifest: AgentManifest) -> bool:
    return manifest.tools is None or not {"Read", "*"}.isdisjoint(manifest.tools)


def _can_link(manifest: AgentManifest, fragment: Fragment) -> bool:
    """A fragment that is listed by name applies to all paths. KeiSeiKit's agents never change."""
    is_widened = fragment.selector.paths and fragment.name in map(str.strip, manifest.rule_blocks)
    return not is_widened and not manifest.is_keiseikit_manifest


def _replace_with_links(
    agent: AssembledAgent, fragments: Sequence[Fragment], note: str
) -> AssembledAgent:
    prompt = agent.prompt
    for fragment in fragments:
        link = fragment._replace(body=f"See `{fragment.source}`.")
        prompt = prompt.replace(render_fragment(fragment), render_fragment(link))
    return agent._replace(prompt=f"{prompt}\n\n{note}") if fragments else agent
