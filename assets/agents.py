"""The assets that write the agent files, and show each agent on a page of its own."""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Mapping

import dagster as dg

from kei_pipeline import __version__
from kei_pipeline.agents.export import export_outputs
from kei_pipeline.app.freshness import hash_generated_files
from kei_pipeline.assets import partitions, sources
from kei_pipeline.assets.metadata import (
    Metadata,
    Row,
    describe_rows,
    describe_warnings,
    make_check_result,
    make_code_block,
    make_table,
    read_code_block,
    read_table,
)
from kei_pipeline.assets.partitions import AGENT_PARTITIONS, LoggedMetadata
from kei_pipeline.assets.resources import StoreResource, WorkspaceResource
from kei_pipeline.assets.rulebook import registry
from kei_pipeline.errors import prefix_with_file_and_line
from kei_pipeline.hashing import digest
from kei_pipeline.sources.agent_sources import AgentSources
from kei_pipeline.sources.read_file import read_text_or_empty
from kei_pipeline.store import Store
from kei_pipeline.store.outputs import (
    load_agent_failures,
    load_agent_fragments,
    load_agents,
    load_output_hashes,
)
from kei_pipeline.store.rulebook import load_fragment_version_ids
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace

GROUP = "agents"
FAILED_AGENTS_KEY = "failed agents"

_MAX_FRAGMENTS_PER_AGENT = 5000
_MAX_NAMED = 3


@dg.asset(
    deps=[registry, sources.SETTINGS],
    group_name=GROUP,
    kinds={"markdown"},
    code_version=__version__,
    check_specs=[
        dg.AssetCheckSpec(
            "every_selection_resolves",
            asset="agents",
            description="Each manifest is valid, and everything it refers to exists.",
        )
    ],
)
def agents(
    context: dg.AssetExecutionContext,
    manifests: AgentSources | None,
    workspace: WorkspaceResource,
    store: StoreResource,
) -> Iterator[dg.MaterializeResult[None]]:
    """Agent files with only the fragments they need. A failed agent keeps its previous file."""
    opened_workspace = workspace.open()
    with store.open_synced(context) as opened:
        exported = export_outputs(opened, opened_workspace, agent_sources=manifests)
        version = hash_generated_files(opened_workspace)
        pages = _AgentPages(opened, opened_workspace)
        partitions.update_partitions(
            context.instance, AGENT_PARTITIONS, {*pages.built, *pages.failures}
        )
        logged = partitions.log_changed_partitions(
            context, agent.key, AGENT_PARTITIONS, pages.versions, pages.describe
        )

    files = {"written": exported.written, "removed": exported.removed}
    counts = {change: len(paths) for change, paths in files.items()}
    counts["failed"] = len(exported.failures)
    changes = ", ".join(f"{n} {change}" for change, n in counts.items() if n) or "unchanged"
    if pages.failures:
        changes += f": {_name_some(list(pages.failures))}"
    folder = opened_workspace.settings.agents_out
    rows: list[Row] = [
        {"agent": a.name, "tokens": a.tokens, "rule_tokens": a.rule_tokens, "path": a.path}
        for a in pages.built.values()
    ]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(version),
        metadata={
            "summary": f"{pluralize(len(rows), 'agent')} in {folder} ({changes})",
            "agents": len(rows),
            **counts,
            "folder": dg.MetadataValue.path(opened_workspace.absolute(folder)),
            **make_table(
                FAILED_AGENTS_KEY, [{"agent": a, "error": e} for a, e in pages.failures.items()]
            ),
            **make_table("changed fragments", list(_list_reached_agents(logged))),
            **make_table(
                "changed files", [{"path": p, "change": c} for c in files for p in files[c]]
            ),
            **describe_rows(rows),
            **describe_warnings(exported.warnings),
        },
        check_results=[make_check_result("every_selection_resolves", exported.failures)],
    )


@dg.asset(
    deps=[agents],
    partitions_def=AGENT_PARTITIONS,
    backfill_policy=dg.BackfillPolicy.single_run(),
    is_virtual=True,
    group_name=GROUP,
    kinds={"markdown"},
    code_version=__version__,
)
def agent(
    context: dg.AssetExecutionContext, workspace: WorkspaceResource, store: StoreResource
) -> dg.MaterializeResult[None]:
    """One partition per agent, with its text, its fragments and what changed."""
    opened_workspace = workspace.open()
    with store.open_synced(context) as opened:
        export_outputs(opened, opened_workspace)
        pages = _AgentPages(opened, opened_workspace)
        keys = context.partition_keys
        built = {name: pages.versions[name] for name in keys if name in pages.versions}
        if failed := [name for name in keys if name not in built]:
            # A failed run turns red each of its partitions that it has not materialized.
            partitions.log_changed_partitions(
                context, agent.key, AGENT_PARTITIONS, built, pages.describe, include_unchanged=True
            )
            errors = (pages.failures.get(name, f"there is no agent '{name}'") for name in failed)
            raise dg.Failure("\n".join(errors))
        return partitions.add_partition_metadata(context, pages.versions, pages.describe)


class _AgentPages:
    def __init__(self, store: Store, workspace: Workspace) -> None:
        self._store, self._workspace = store, workspace
        self._fragment_versions = load_fragment_version_ids(store)
        self.built = {row.name: row for row in load_agents(store)}
        self.failures = {
            failure.agent: prefix_with_file_and_line(
                failure.message, failure.manifest, failure.line
            )
            for failure in load_agent_failures(store)
        }
        hashes = load_output_hashes(store)
        self.versions = {
            name: digest(hashes.get(row.path, ("", ""))[1])
            for name, row in self.built.items()
            if name not in self.failures
        }

    def describe(self, name: str, previous: LoggedMetadata) -> Metadata:
        row = self.built[name]
        file = self._workspace.locate(row.path)
        text = read_text_or_empty(file, row.path)
        held: list[Row] = [
            {
                "fragment": each.fragment,
                "version": self._fragment_versions.get(each.fragment),
                "tokens": each.tokens,
                "reason": each.reason,
            }
            for each in load_agent_fragments(self._store, name)
        ]
        changes = list(_compare_fragments(read_table(previous, "fragments"), held))
        former_lines = read_code_block(previous, "text").split("\n")
        diff = difflib.unified_diff(former_lines, text.split("\n"), "before", "after", lineterm="")
        share = f"{row.rule_tokens:,} of the rulebook's {row.rulebook_tokens:,} tokens"
        return {
            "summary": f"{pluralize(len(held), 'fragment')}, {share}",
            "tokens": row.tokens,
            "rule_tokens": row.rule_tokens,
            "dagster/row_count": len(held),
            "path": dg.MetadataValue.path(file),
            "manifest": dg.MetadataValue.path(self._workspace.absolute(row.manifest)),
            **make_table("changes", changes, _MAX_FRAGMENTS_PER_AGENT),
            **make_code_block("diff", "\n".join(diff) if previous else ""),
            **make_table("fragments", held, _MAX_FRAGMENTS_PER_AGENT),
            **make_code_block("text", text),
        }


def _compare_fragments(before: list[dict[str, object]], after: list[Row]) -> Iterator[Row]:
    old, new = ({str(row["fragment"]): row["version"] for row in rows} for rows in (before, after))
    for name, version in new.items():
        if name not in old or old[name] != version:
            yield {"fragment": name, "change": "edited" if name in old else "added"}
    yield from ({"fragment": name, "change": "removed"} for name in old if name not in new)


def _list_reached_agents(logged: Mapping[str, Metadata]) -> Iterator[Row]:
    """Yield each change to a fragment, with the agents that it reached."""
    reached = defaultdict(list)
    for name, metadata in logged.items():
        for row in read_table(metadata, "changes"):
            reached[row["fragment"], row["change"]].append(name)
    for (fragment, change), names in reached.items():
        yield {"fragment": fragment, "change": change, "agents": ", ".join(names)}


def _name_some(names: list[str]) -> str:
    others = f" and {len(names) - _MAX_NAMED} more" if names[_MAX_NAMED:] else ""
    return ", ".join(names[:_MAX_NAMED]) + others
