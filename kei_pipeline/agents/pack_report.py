"""Report which fragments an agent, a path or a task gets, with the reasons and token counts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kei_pipeline.agents.assembly import AgentAssembler
from kei_pipeline.agents.prompt_layout import render_fragments
from kei_pipeline.agents.selection import FragmentCatalog
from kei_pipeline.agents.targets.tools import CLAUDE, parse_target_tools
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.notices import Notice
from kei_pipeline.records import Fragment, Pack, PackItemChoice, SelectorFacts
from kei_pipeline.roots import SETTINGS_FILE
from kei_pipeline.rulebook.search import score_relevance
from kei_pipeline.rulebook.selectors import select_applicable
from kei_pipeline.sources.agent_sources import MANIFESTS_FOLDER, read_agent_sources
from kei_pipeline.store import Store
from kei_pipeline.text.words import BYTES_PER_TOKEN, estimate_tokens
from kei_pipeline.workspace import Workspace, real_path

ESTIMATE_NOTE = f"Token counts are estimates, at {BYTES_PER_TOKEN} bytes of UTF-8 each."
TASK_TOKEN_BUDGET = 2000

# A fragment that scores below this share of the best score matches only a common word or two.
_MIN_RELATIVE_SCORE = 0.4


class PackReport(NamedTuple):
    """A pack with its token counts, as `kei pack` shows it."""

    pack: Pack[Fragment]
    sizes: Mapping[str, int]
    """The tokens of each fragment, by name."""
    rulebook_tokens: int
    prompt_tokens: int | None = None
    """For an agent, the size of the whole prompt: its fragments, role and blocks."""
    budget: int | None = None
    warnings: tuple[Notice, ...] = ()

    @property
    def tokens(self) -> int:
        return sum(self.sizes[name] for name in {fragment.name for fragment in self.pack.items})

    @property
    def share(self) -> float:
        """The fraction of the rulebook's tokens that the pack contains."""
        return self.tokens / self.rulebook_tokens if self.rulebook_tokens else 0.0

    @property
    def markdown(self) -> str:
        """The fragments as they appear in a prompt."""
        return "\n\n".join(render_fragments(self.pack.items))

    @property
    def summary(self) -> str:
        count = len({fragment.name for fragment in self.pack.items})
        sentences = [
            f"{self.pack.target} gets {count} of {count + len(self.pack.left_out)} fragments:"
            f" about {self.tokens:,} of the rulebook's {self.rulebook_tokens:,} tokens"
            f" ({self.share:.1%})."
        ]
        if self.prompt_tokens:
            sentences.append(f"Its whole prompt is about {self.prompt_tokens:,}.")
        if self.budget:
            sentences.append(f"The budget is {self.budget:,}.")
        return " ".join(sentences)

    def as_json(self) -> dict[str, Any]:
        return {
            "target": self.pack.target,
            "fragments": [self._choice_as_json(choice) for choice in self.pack.taken],
            "left_out": [self._choice_as_json(choice) for choice in self.pack.left_out],
            "tokens": self.tokens,
            "rulebook_tokens": self.rulebook_tokens,
            "share": round(self.share, 4),
            "prompt_tokens": self.prompt_tokens,
            "budget": self.budget,
            "note": ESTIMATE_NOTE,
        }

    def _choice_as_json(self, choice: PackItemChoice[Fragment]) -> dict[str, Any]:
        name, source = choice.item.name, choice.item.source
        return {"name": name, "source": source, "reason": choice.reason, "tokens": self.sizes[name]}


def build_pack_report(
    store: Store, workspace: Workspace, *, agent: str | None, path: str | None, task: str | None
) -> PackReport:
    """Return the report for an agent, or else for a path, a task description, or both.

    `path` is absolute or relative to the root. The file need not exist.
    """
    if agent and not (path or task):
        return _build_agent_pack_report(store, workspace, agent)
    if task and not agent:
        return _build_task_pack_report(store, workspace, task, path)
    if path and not agent:
        return _build_path_pack_report(store, workspace, path)
    raise KeiError("give an agent alone, or else a path, a task or both")


def _build_agent_pack_report(store: Store, workspace: Workspace, name: str) -> PackReport:
    """Assemble the agent from its current manifest, whether or not it has been built."""
    catalog = FragmentCatalog(store, share_personal=workspace.settings.export_personal)
    sources = read_agent_sources(workspace)
    exports_to_claude = CLAUDE in parse_target_tools(workspace.settings.targets, SETTINGS_FILE)
    assembler = AgentAssembler(workspace, sources, catalog, exports_to_claude=exports_to_claude)
    names = assembler.agent_names
    if name not in names:
        hint = did_you_mean(name, names) or f"; agents are defined in {MANIFESTS_FOLDER}/*.toml"
        raise KeiError(f"no agent is named '{name}'{hint}")
    _, agent = next(assembler.assemble_each([sources.manifests[names.index(name)]]))
    if isinstance(agent, Notice):
        raise KeiError(agent.message, agent.path, agent.line)
    matched = {choice.item.name for choice in (*agent.pack.taken, *agent.pack.left_out)}
    unmatched = (
        PackItemChoice(fragment, "no rule_blocks entry selects it")
        for fragment in catalog.rulebook
        if fragment.name not in matched
    )
    return PackReport(
        Pack(name, agent.pack.taken, (*agent.pack.left_out, *unmatched)),
        catalog.tokens | {each.name: estimate_tokens(each.markdown) for each in agent.pack.items},
        catalog.rulebook_tokens,
        prompt_tokens=estimate_tokens(agent.prompt),
        budget=agent.manifest.token_budget,
        warnings=agent.warnings,
    )


def _build_path_pack_report(store: Store, workspace: Workspace, path: str) -> PackReport:
    catalog = FragmentCatalog(store, share_personal=True)
    pack = _select_fragments_for_path(catalog, workspace, path)
    return PackReport(pack, catalog.tokens, catalog.rulebook_tokens)


def _build_task_pack_report(
    store: Store, workspace: Workspace, task: str, path: str | None
) -> PackReport:
    """Of the fragments that apply to the path, take the best matches that fit the budget."""
    catalog = FragmentCatalog(store, share_personal=True)
    applicable = _select_fragments_for_path(catalog, workspace, path)
    scores = score_relevance(store, "fragments", task)
    ranked = sorted(applicable.taken, key=lambda choice: -scores.get(choice.item.name, 0))
    min_score = scores.get(ranked[0].item.name, 0) * _MIN_RELATIVE_SCORE if ranked else 0
    taken, left_out, remaining = [], [], TASK_TOKEN_BUDGET
    for rank, choice in enumerate(ranked, 1):
        fragment, reason = choice.item, choice.reason
        if fragment.name not in scores or scores[fragment.name] < min_score:
            left_out.append(PackItemChoice(fragment, "has few of the task's words, or none"))
        elif catalog.tokens[fragment.name] > remaining:
            left_out.append(
                PackItemChoice(fragment, f"over the budget of {TASK_TOKEN_BUDGET:,} tokens")
            )
        else:
            remaining -= catalog.tokens[fragment.name]
            taken.append(PackItemChoice(fragment, f"match {rank} for the task's words; {reason}"))
    pack = Pack(f"'{task}'", tuple(taken), (*left_out, *applicable.left_out))
    return PackReport(pack, catalog.tokens, catalog.rulebook_tokens, budget=TASK_TOKEN_BUDGET)


def _select_fragments_for_path(
    catalog: FragmentCatalog, workspace: Workspace, path: str | None
) -> Pack[Fragment]:
    if path is not None:
        file = workspace.absolute(path.replace("\\", "/"))
        path = workspace.relative(file if workspace.contains(file) else real_path(file))
    return select_applicable(
        path or "", catalog.rulebook, lambda each: each.selector, SelectorFacts(path)
    )
