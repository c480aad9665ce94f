"""Assemble each agent's prompt from its manifest, role, blocks and selected fragments.

An error in one agent does not stop the others.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.agents.dropped_rules import (
    CriticalRule,
    find_critical_rules,
    warn_about_dropped_rules,
)
from kei_pipeline.agents.manifest import AgentManifest, AgentRoleResolver, read_agent_manifest
from kei_pipeline.agents.prompt_layout import (
    render_agent_prompt_closing,
    render_agent_prompt_opening,
    render_fragment,
    render_fragments,
)
from kei_pipeline.agents.selection import (
    AgentSelection,
    FragmentCatalog,
    find_explicit_fragment_names,
    select_agent_fragments,
)
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.notices import Notice
from kei_pipeline.records import Fragment, Pack, PackItemChoice
from kei_pipeline.roots import SETTINGS_FILE
from kei_pipeline.sources.agent_sources import MANIFESTS_FOLDER, AgentSourceFile, AgentSources
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.store.fragment_versions import load_keiseikit_atom_paths
from kei_pipeline.store.outputs import load_fragment_priorities
from kei_pipeline.text.display import pluralize
from kei_pipeline.text.frontmatter import split_front_matter
from kei_pipeline.text.globs import make_name_glob_matcher
from kei_pipeline.text.words import estimate_tokens
from kei_pipeline.workspace import Workspace


class AssembledAgent(NamedTuple):
    manifest: AgentManifest
    pack: Pack[Fragment]
    prompt: str
    warnings: tuple[Notice, ...] = ()
    cut_rule_ids: frozenset[str] = frozenset()
    """The rules that it does not get, although it gets a part of their fragment."""

    @property
    def omits_claude_md(self) -> bool:
        """Whether to set `omitClaudeMd`. Without it, Claude Code gives the agent every rule."""
        setting = self.manifest.omit_claude_md
        return bool(self.pack.taken) if setting is None else setting


class AgentAssemblyResult(NamedTuple):
    agents: list[AssembledAgent]
    failures: list[Notice]
    """One for each manifest that failed, with the path of that manifest."""
    warnings: list[Notice]


class AgentAssembler:
    def __init__(
        self,
        workspace: Workspace,
        sources: AgentSources,
        catalog: FragmentCatalog,
        *,
        exports_to_claude: bool = False,
    ) -> None:
        self._exports_to_claude = exports_to_claude
        self._sources = sources
        self._catalog = catalog
        self._workspace = workspace
        self._categories = workspace.settings.rule_blocks
        self._roles = AgentRoleResolver(sources)
        self._manifests: dict[str, AgentManifest] = {}

    @cached_property
    def agent_names(self) -> list[str]:
        """The name in each manifest, in order. For an invalid manifest, the name of its file."""
        names = []
        for file_stem, file in self._sources.parts["manifest"].items():
            try:
                names.append(self._get_manifest(file).name)
            except KeiError:
                names.append(file_stem)
        return names

    def assemble_all(self) -> AgentAssemblyResult:
        result = AgentAssemblyResult([], [], [])
        for _, outcome in self.assemble_each(self._sources.manifests):
            if isinstance(outcome, Notice):
                result.failures.append(outcome)
            else:
                result.agents.append(outcome)
                result.warnings.extend(outcome.warnings)
        result.warnings.extend(self._unused_category_warnings())
        return result

    def assemble_each(
        self,
        files: list[AgentSourceFile],
        validate: Callable[[AgentManifest], None] = lambda manifest: None,
    ) -> Iterator[tuple[AgentSourceFile, AssembledAgent | Notice]]:
        """Yield each manifest file with its agent, or with the reason why it failed."""
        path_by_name: dict[str, str] = {}
        for file in files:
            try:
                manifest = self._get_manifest(file)
                first_path = path_by_name.setdefault(manifest.name.lower(), file.path)
                if first_path != file.path:
                    problem = f"{first_path} already has the name '{manifest.name}'"
                    raise KeiError(f"{problem}; rename one of the two agents")
                validate(manifest)
                yield file, self._assemble(manifest)
            except KeiError as error:
                if error.path in (None, file.path):
                    yield file, Notice(file.path, error.line, error.message)
                else:
                    yield file, Notice(file.path, None, str(error))

    def _get_manifest(self, file: AgentSourceFile) -> AgentManifest:
        if file.path not in self._manifests:
            self._manifests[file.path] = read_agent_manifest(file)
        return self._manifests[file.path]

    def _assemble(self, manifest: AgentManifest) -> AssembledAgent:
        blocks = [self._sources.get_part("block", name).text().strip() for name in manifest.blocks]
        self._validate_handoffs(manifest)
        role = manifest.substrate_role
        opening = render_agent_prompt_opening(
            manifest, self._roles.get_capability_texts(role) if role else ()
        )
        warnings: list[Notice] = []
        references = [self._resolve_reference(each, warnings) for each in manifest.references]
        closing = [*filter(None, blocks), *render_agent_prompt_closing(manifest, references)]
        selection = select_agent_fragments(manifest, self._categories, self._catalog)
        warnings += selection.warnings
        explicit_names = find_explicit_fragment_names(manifest, self._catalog)

        def render(pack: Pack[Fragment]) -> str:
            return "\n\n".join([*opening, *render_fragments(pack.items, explicit_names), *closing])

        pack = selection.pack
        if (budget := manifest.token_budget) is not None:
            pack = self._fit_to_budget(selection, budget, render)
            dropped = len(selection.pack.taken) - len(pack.taken)
            warnings += _list_token_budget_warnings(
                manifest, budget, dropped, estimate_tokens(render(pack))
            )
        cut_rule_ids = frozenset(
            rule.id
            for name, kept in selection.excerpt_rules.items()
            for rule in self._catalog.get_outline(name).rules
            if rule not in kept
        )
        agent = AssembledAgent(manifest, pack, render(pack), cut_rule_ids=cut_rule_ids)
        warnings += self._claude_md_warnings(agent)
        if agent.omits_claude_md and self._critical_rules:
            rules = self._critical_rules
            warnings += warn_about_dropped_rules(manifest, pack, cut_rule_ids, rules)
        return agent._replace(warnings=tuple(warnings))

    @cached_property
    def _critical_rules(self) -> list[CriticalRule]:
        return find_critical_rules(
            self._workspace, self._catalog, exports_to_claude=self._exports_to_claude
        )

    def _validate_handoffs(self, manifest: AgentManifest) -> None:
        for target, *_ in manifest.handoff:
            if target not in self._sources.parts["manifest"] and target not in self.agent_names:
                hint = did_you_mean(target, self.agent_names)
                message = f"handoff target '{target}' has no manifest{hint}"
                raise KeiError(message, manifest.path, manifest.find_line(target))

    def _fit_to_budget(
        self, selection: AgentSelection, budget: int, render: Callable[[Pack[Fragment]], str]
    ) -> Pack[Fragment]:
        """Keep the explicitly named fragments, then as many others as fit, by priority."""
        pack = selection.pack
        if estimate_tokens(render(pack)) <= budget:
            return pack
        optional = [each for each in pack.items if each.name not in selection.required_names]
        priority = load_fragment_priorities(self._catalog.store, [each.name for each in optional])
        for name, rules in selection.excerpt_rules.items():
            priority[name] = max((rule.priority for rule in rules), default=0)
        reason = f"over the budget of {budget:,} tokens"

        def keep_only(names: list[str]) -> Pack[Fragment]:
            kept = set(names)
            dropped = {
                each.name: PackItemChoice(each, reason)
                for each in optional
                if each.name not in kept
            }
            taken = tuple(choice for choice in pack.taken if choice.item.name not in dropped)
            return Pack(pack.target, taken, (*pack.left_out, *dropped.values()))

        remaining = budget - estimate_tokens(render(keep_only([])))
        chosen = []
        for fragment in sorted(optional, key=lambda each: -priority.get(each.name, 0)):
            if (cost := estimate_tokens(render_fragment(fragment) + "\n\n")) <= remaining:
                remaining -= cost
                chosen.append(fragment.name)
        # The sentences that state each group's paths were not counted above.
        while chosen and estimate_tokens(render(keep_only(chosen))) > budget:
            chosen.pop()
        return keep_only(chosen)

    def _resolve_reference(self, reference: str, warnings: list[Notice]) -> str:
        """Turn `path:NAME/rest` into `{path::NAME}/rest` if the registry has that path atom."""
        if (match := re.fullmatch(r"path:([^/]+)(.*)", reference, re.DOTALL)) is None:
            return reference
        name, rest = match.groups()
        if name in self._path_atoms:
            return f"{{path::{name}}}{rest}"
        message = (
            f"references to 'path:{name}' stay as written,"
            " because the KeiSeiKit registry has no path atom with that name"
        )
        warnings.append(Notice(None, None, message))
        return reference

    @cached_property
    def _path_atoms(self) -> set[str]:
        atoms = load_keiseikit_atom_paths(self._catalog.store)
        return {name for name, file in atoms.items() if _is_keiseikit_path_block(name, file)}

    def _claude_md_warnings(self, agent: AssembledAgent) -> Iterator[Notice]:
        """Warn if `omitClaudeMd` removes fragments of `CLAUDE.md` that the agent did not select."""
        if not agent.omits_claude_md:
            return
        selected = {fragment.name for fragment in agent.pack.items}
        missing = [each for each in self._catalog.claude_md_fragments if each.name not in selected]
        if missing:
            globs = dict.fromkeys(f'"{each.name.rpartition("::")[0]}::*"' for each in missing)
            message = (
                f"agent '{agent.manifest.name}' does not get"
                f" {pluralize(len(missing), 'CLAUDE.md fragment')};"
                f" add {', '.join(globs)} to its rule_blocks, or set omit_claude_md = false"
            )
            yield Notice(agent.manifest.path, None, message)

    def _unused_category_warnings(self) -> Iterator[Notice]:
        for category in self._categories:
            if self.agent_names and not any(
                map(make_name_glob_matcher(category), self.agent_names)
            ):
                hint = did_you_mean(category, self.agent_names)
                message = f"[agents.rule_blocks] '{category}' matches no agent{hint}"
                yield Notice(SETTINGS_FILE, None, message)


def format_manifest_citation(manifest_path: str) -> str:
    """Return how a generated file cites its manifest. It does not depend on the agents root."""
    return f"{MANIFESTS_FOLDER}/{manifest_path.rpartition('/')[2]}"


def _list_token_budget_warnings(
    manifest: AgentManifest, budget: int, dropped: int, tokens: int
) -> Iterator[Notice]:
    if dropped:
        message = (
            f"agent '{manifest.name}' has {pluralize(dropped, 'fragment')} left out to fit its"
            f" budget of {budget:,} tokens; run `kei pack --agent {manifest.name}` to list them"
        )
        yield Notice(manifest.path, None, message)
    if tokens > budget:
        message = (
            f"agent '{manifest.name}' is about {tokens:,} tokens, over its budget of {budget:,},"
            " even without optional fragments; shorten the manifest or raise token_budget"
        )
        yield Notice(manifest.path, None, message)


def _is_keiseikit_path_block(name: str, file: str) -> bool:
    """A path atom is a KeiSeiKit block, `_blocks/path-NAME.md`, that names a location."""
    if not Path(file).as_posix().endswith(f"/_blocks/path-{name}.md"):
        return False
    try:
        return split_front_matter(read_text(Path(file), file)).text("kind") == "path"
    except KeiError:
        return False
