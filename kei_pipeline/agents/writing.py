"""Assemble the agents, plan each tool's files, write what differs, and record it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from kei_pipeline.agents.assembly import Agent, Assembled, Assembler, origin_of
from kei_pipeline.agents.catalog import Catalog
from kei_pipeline.agents.exported import Difference, Exported
from kei_pipeline.agents.sizes import tokens_in
from kei_pipeline.agents.targets.agent_files import path_of
from kei_pipeline.agents.targets.plan import Plan
from kei_pipeline.agents.targets.rules import RulePlanner
from kei_pipeline.agents.targets.tools import CLAUDE, TOOLS, Tool, resolved
from kei_pipeline.outputs.reconcile import Reconciler, Wanted
from kei_pipeline.outputs.survey import Place, Survey, survey
from kei_pipeline.records import Notice
from kei_pipeline.sources.kit import Kit
from kei_pipeline.sources.tool_files import ToolFiles
from kei_pipeline.store import Store
from kei_pipeline.store.agents import AgentRow, Holding, replace_agents
from kei_pipeline.store.outputs import record_outputs, recorded_outputs
from kei_pipeline.workspace import Workspace


class Job(NamedTuple):
    store: Store
    workspace: Workspace
    kit: Kit
    tools: Sequence[Tool]
    places: Collection[Place]
    stamp: str
    check: bool


class Written(NamedTuple):
    exported: Exported
    consulted: list[str]
    """The tools' own files that the plan depends on."""
    subfolders: set[Place]
    """Those of the agents' folder that manifests name."""


def write_outputs(job: Job, found: Survey) -> Written:
    """Keeps `found` true."""
    workspace, settings = job.workspace, job.workspace.settings
    catalog = Catalog(job.store, share_personal=settings.export_personal)
    assembled = Assembler(job.kit, catalog, settings.rule_blocks).assemble_all()
    out = resolved(workspace, settings.agents_out)
    named = {agent.manifest.folder for agent in assembled.agents} - {""}
    subfolders = {Place(f"{out}/{name}".removeprefix("./")) for name in named}
    found.digests.update(survey(workspace, subfolders.difference(job.places)).digests)
    reconciler = Reconciler(workspace, found, recorded_outputs(job.store))

    plan = Plan(workspace, job.stamp, {place.path for place in job.places})
    files = ToolFiles(workspace, found.links)
    plan.add_agents(assembled.agents, job.tools)
    shared = {resolved(workspace, tool.context) for tool in TOOLS.values() if tool.context}
    plan.regions = {place.path: None for place in sorted(job.places) if place.path in shared}
    if job.tools:
        RulePlanner(plan, catalog, files, hand_edited=set(reconciler.made)).add(job.tools)

    failed = [failure.path or "" for failure in assembled.failures]
    adopted = {agent.manifest.adopted for agent in assembled.agents}
    wanted = Wanted(plan.files.values(), plan.regions, [*map(origin_of, failed)], adopted)
    exported = _reconcile(reconciler, wanted, check=job.check)
    if not job.check:
        reconciler.prune(exported.removed, [place.path for place in job.places if place.deep])
        record_outputs(job.store, reconciler.made, reconciler.sealed(plan.files))
        _record(job, catalog, assembled, failed)
    warnings = dict.fromkeys([*assembled.warnings, *plan.warnings, *exported.warnings])
    exported = exported._replace(warnings=tuple(warnings), failures=tuple(assembled.failures))
    return Written(exported, sorted(files.consulted), subfolders)


def _reconcile(reconciler: Reconciler, wanted: Wanted, *, check: bool) -> Exported:
    written: list[str] = []
    removed: list[str] = []
    differences, warnings = [], []
    for path, verdict in reconciler.verdicts(wanted):
        if verdict.state == "edited":
            warnings.append(Notice(path, None, verdict.why))
        if verdict.state != "current" and (check or verdict.state == "edited"):
            differences.append(Difference(path, verdict.state))
        else:
            reconciler.apply(path, verdict)
            (removed if verdict.content is None else written).append(path)
    return Exported(tuple(written), tuple(removed), tuple(differences), tuple(warnings))


def _record(job: Job, catalog: Catalog, assembled: Assembled, failed: list[str]) -> None:
    folder = resolved(job.workspace, job.workspace.settings.agents_out)
    holdings = (
        Holding(agent.manifest.name, c.item.name, position, c.reason, catalog.tokens[c.item.name])
        for agent in assembled.agents
        for position, c in enumerate(agent.pack.taken, 1)
    )
    rows = [_row(agent, folder, catalog) for agent in assembled.agents]
    replace_agents(job.store, rows, holdings, kept=failed)


def _row(agent: Agent, folder: str, catalog: Catalog) -> AgentRow:
    manifest = agent.manifest
    return AgentRow(
        manifest.name,
        " ".join(manifest.description.split()),
        manifest.path,
        path_of(CLAUDE, agent, folder),
        tokens_in(agent.prompt),
        sum(catalog.tokens[name] for name in {fragment.name for fragment in agent.pack.items}),
        catalog.rulebook_tokens,
        manifest.token_budget,
    )
