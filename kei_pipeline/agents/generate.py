"""Assemble the agents, plan each tool's files, write those that differ, and record the result."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from kei_pipeline.agents.assembly import AgentAssembler, AssembledAgent, format_manifest_citation
from kei_pipeline.agents.export_result import ExportResult, OutputDifference
from kei_pipeline.agents.output_history import OutputHistory
from kei_pipeline.agents.selection import FragmentCatalog
from kei_pipeline.agents.targets.agent_files import agent_file_path, plan_agent_files
from kei_pipeline.agents.targets.loaded_files import ToolFiles
from kei_pipeline.agents.targets.output_plan import OutputPlan
from kei_pipeline.agents.targets.repeated_rules import link_context_rules, link_scoped_rules
from kei_pipeline.agents.targets.rule_planner import RuleExportPlanner
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    TARGET_TOOLS,
    TargetTool,
    output_locations,
    resolve_output_path,
)
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.reconcile import DesiredOutputs, OutputReconciler
from kei_pipeline.outputs.snapshot import OutputLocation, OutputSnapshot, snapshot_outputs
from kei_pipeline.sources.agent_sources import AgentSources
from kei_pipeline.sources.git.checkout import find_ignored_paths
from kei_pipeline.store import Store
from kei_pipeline.store.outputs import (
    AgentFailure,
    AgentFragment,
    AgentRow,
    load_output_hashes,
    replace_agent_failures,
    replace_agents,
    save_cut_rule_ids,
    save_output_hashes,
)
from kei_pipeline.text.display import pluralize
from kei_pipeline.text.words import estimate_tokens
from kei_pipeline.workspace import Workspace


class GenerationJob(NamedTuple):
    store: Store
    workspace: Workspace
    agent_sources: AgentSources
    tools: Sequence[TargetTool]
    locations: Collection[OutputLocation]
    code_digest: str
    check: bool
    """Only report the differences."""


class GenerationResult(NamedTuple):
    export: ExportResult
    tool_files: list[str]
    """The tools' own files, such as `CLAUDE.md`, that the plan depends on."""
    subfolders: set[OutputLocation]
    """The subfolders of the agents folder that manifests ask for."""


def generate_outputs(
    job: GenerationJob, snapshot: OutputSnapshot, history: OutputHistory, *, prune: bool
) -> GenerationResult:
    """Bring every output up to date, and update `snapshot` to match."""
    workspace, settings = job.workspace, job.workspace.settings
    catalog = FragmentCatalog(job.store, share_personal=settings.export_personal)
    assembler = AgentAssembler(
        workspace, job.agent_sources, catalog, exports_to_claude=CLAUDE in job.tools
    )
    assembly = assembler.assemble_all()

    agents_folder = resolve_output_path(workspace, settings.agents_out)
    subfolders = {
        OutputLocation(f"{agents_folder}/{agent.manifest.folder}".removeprefix("./"))
        for agent in assembly.agents
        if agent.manifest.folder
    }
    new_subfolders = subfolders.difference(job.locations)
    snapshot.digests.update(snapshot_outputs(workspace, new_subfolders).digests)
    reconciler = OutputReconciler(workspace, snapshot, load_output_hashes(job.store))

    plan = OutputPlan(workspace, job.code_digest, {location.path for location in job.locations})
    tool_files = ToolFiles(workspace, shared_only=True, private_sources=catalog.private_sources)
    in_claude_rules: set[str] = set()
    agents_by_tool = {}
    if job.tools:
        planner = RuleExportPlanner(plan, catalog, tool_files, job.tools, history.outputs)
        planner.plan_rules()
        in_claude_rules = planner.in_claude_rules
        for tool in job.tools:
            inherited = planner.find_inherited_fragments(tool) if assembly.agents else ()
            agents_by_tool[tool] = [link_context_rules(each, inherited) for each in assembly.agents]
    agents_by_tool[CLAUDE] = link_scoped_rules(plan, assembly.agents, tool_files, in_claude_rules)
    plan_agent_files(plan, agents_by_tool, job.tools)

    failed_manifests = [failure.path or "" for failure in assembly.failures]
    desired = DesiredOutputs(
        files=[plan.files[path] for path in sorted(plan.files)],
        regions=plan.regions,
        failed_origins=[format_manifest_citation(path) for path in failed_manifests],
        adopted_digests={agent.manifest.adopted for agent in assembly.agents},
        is_owned=history.is_owned,
    )
    inputs = {path for path in catalog.names_by_source if path not in catalog.private_sources}
    inputs.update(file.path for file in job.agent_sources.manifests)
    absent = [] if prune else history.find_absent_inputs({*inputs, *catalog.sources})
    result, kept = _reconcile_output_files(
        job, reconciler, desired, lambda origin: bool(absent) and origin not in catalog.sources
    )
    if kept:
        plan.warn(_explain_kept_outputs(kept), absent[0])
    if assembly.failures:  # the subfolder of a failed manifest is unknown, so keep the old ones
        subfolders |= history.locations - output_locations(workspace, TARGET_TOOLS.values())
    if not job.check:
        roots = [location.path for location in job.locations if location.recursive]
        reconciler.remove_empty_folders(result.removed, roots)
        save_output_hashes(job.store, reconciler.hashes, reconciler.build_stat_cache(plan.files))
        _save_agents_to_store(catalog, assembly.agents, agents_folder, failed_manifests)
        _save_agent_failures(job, assembler.agent_names, assembly.failures)
        outputs = {*plan.files, *(path for path, body in plan.regions.items() if body)}
        folders = {agents_folder, *(each.path for each in subfolders)}
        if history.save(inputs, outputs, folders, is_partial=bool(kept)):
            result = result._replace(has_new_record=True)

    warnings = dict.fromkeys([*assembly.warnings, *plan.warnings, *result.warnings])
    result = result._replace(warnings=tuple(warnings), failures=tuple(assembly.failures))
    return GenerationResult(result, sorted(tool_files.reader.consulted), subfolders)


def _reconcile_output_files(
    job: GenerationJob,
    reconciler: OutputReconciler,
    desired: DesiredOutputs,
    may_lose_text: Callable[[str], bool],
) -> tuple[ExportResult, list[str]]:
    """Write or remove the files that differ, or in a check only list them.

    `may_lose_text` says whether a file with this origin may have text from an absent source. Such
    files are left as they are, and their paths are returned with the result.
    """
    written: list[str] = []
    removed: list[str] = []
    differences, warnings, kept = [], [], []
    has_repairs = False
    for path, status in reconciler.find_changes(desired):
        if status.problem:
            warnings.append(Notice(path, status.line, status.problem))
        is_kept = status.origin is not None and may_lose_text(status.origin)
        if is_kept:
            kept.append(path)
        if not (job.check or is_kept or status.state == "edited"):
            reconciler.apply(path, status)
            has_repairs |= bool(status.problem) or status.state == "unverifiable"
            (removed if status.content is None else written).append(path)
        elif status.state != "current" and status.state != "unverifiable":
            differences.append(OutputDifference(path, status.state))
    if job.check:  # a clone does not have the files that git ignores
        ignored = find_ignored_paths(job.workspace.root, [each.path for each in differences])
        differences = [each for each in differences if each.path not in ignored]
    result = ExportResult(
        tuple(written), tuple(removed), tuple(differences), tuple(warnings), has_repairs=has_repairs
    )
    return result, kept


def _explain_kept_outputs(paths: list[str]) -> str:
    files = paths[0] + (f" and {pluralize(len(paths) - 1, 'other file')}" if paths[1:] else "")
    return (
        f"could not be read, so {files} cannot be generated again;"
        " restore it, or build without it with `kei build --prune`"
    )


def _save_agents_to_store(
    catalog: FragmentCatalog, agents: list[AssembledAgent], folder: str, failed_manifests: list[str]
) -> None:
    """Save each agent and its fragments. An agent whose manifest failed keeps its old rows."""
    rows = [_make_agent_row(agent, folder, catalog) for agent in agents]
    fragments = []
    for agent in agents:
        for position, choice in enumerate(agent.pack.taken, 1):
            name, tokens = choice.item.name, estimate_tokens(choice.item.markdown)
            fragments.append(
                AgentFragment(agent.manifest.name, name, position, choice.reason, tokens)
            )
    replace_agents(catalog.store, rows, fragments, failed_manifests)
    save_cut_rule_ids(catalog.store, {agent.manifest.name: agent.cut_rule_ids for agent in agents})


def _save_agent_failures(job: GenerationJob, names: list[str], failures: list[Notice]) -> None:
    """`names` has the name of each manifest's agent, in the order of the manifests."""
    by_manifest = {failure.path: failure for failure in failures}
    rows = [
        AgentFailure(file.path, name, failure.line, failure.message)
        for file, name in zip(job.agent_sources.manifests, names, strict=True)
        if (failure := by_manifest.get(file.path))
    ]
    replace_agent_failures(job.store, rows)


def _make_agent_row(agent: AssembledAgent, folder: str, catalog: FragmentCatalog) -> AgentRow:
    manifest = agent.manifest
    return AgentRow(
        name=manifest.name,
        description=" ".join(manifest.description.split()),
        manifest=manifest.path,
        path=agent_file_path(CLAUDE, agent, folder),
        tokens=estimate_tokens(agent.prompt),
        rule_tokens=sum(estimate_tokens(each.markdown) for each in set(agent.pack.items)),
        rulebook_tokens=catalog.rulebook_tokens,
        token_budget=manifest.token_budget,
    )
