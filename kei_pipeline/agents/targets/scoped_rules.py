"""Keep a Claude Code agent from getting a path-specific rule twice.

Even with `omitClaudeMd`, Claude Code adds such a rule of `.claude/rules/` once the agent reads a
matching file. So where it can, the agent's own file only says where the rule is.
"""

from collections.abc import Collection, Iterable

from kei_pipeline.agents.assembly import AssembledAgent
from kei_pipeline.agents.manifest import AgentManifest
from kei_pipeline.agents.prompt_layout import render_fragment
from kei_pipeline.agents.targets.loaded_files import ToolFiles
from kei_pipeline.agents.targets.output_plan import OutputPlan
from kei_pipeline.agents.targets.tools import CLAUDE, parse_target_tools
from kei_pipeline.records import Fragment
from kei_pipeline.text.globs import MATCH_ALL_GLOBS

_NOTE = (
    "Where a rule section only names its file, you get its text when you read a matching file."
    " If you need it sooner, read the file that it names."
)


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
        for fragment in _list_scoped_fragments(agent):
            is_copied = fragment.name in copied_fragments
            is_dependable = fragment.source in loaded or (is_copied and keeps_copies)
            if is_dependable and _can_link(agent.manifest, fragment):
                linked.append(fragment)
            elif (is_dependable or is_copied) and _can_read(agent.manifest):
                repeated.add(fragment.source)
        result.append(_replace_with_links(agent, linked) if linked else agent)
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
    is_listed = fragment.name in map(str.strip, manifest.rule_blocks)
    return _can_read(manifest) and not is_listed and not manifest.is_keiseikit_manifest


def _replace_with_links(agent: AssembledAgent, fragments: Iterable[Fragment]) -> AssembledAgent:
    prompt = agent.prompt
    for fragment in fragments:
        link = fragment._replace(body=f"See `{fragment.source}`.")
        prompt = prompt.replace(render_fragment(fragment), render_fragment(link))
    return agent._replace(prompt=f"{prompt}\n\n{_NOTE}")
