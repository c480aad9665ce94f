"""The analytics assets, which run at the end of every job."""

from collections.abc import Iterator

import dagster as dg

from kei_pipeline import __version__
from kei_pipeline.assets import sources
from kei_pipeline.assets.agents import agents
from kei_pipeline.assets.brands import section_rulesets
from kei_pipeline.assets.metadata import Row, describe_rows, make_check_result
from kei_pipeline.assets.reports import audit, check_reports, commit_reports, embeddings
from kei_pipeline.assets.resources import MirrorResource, WorkspaceResource
from kei_pipeline.assets.rulebook import guards, registry
from kei_pipeline.notices import Notice
from kei_pipeline.text.display import pluralize

GROUP = "analytics"

_RETRY_WHILE_IN_USE = dg.RetryPolicy(max_retries=2, delay=0.5, backoff=dg.Backoff.EXPONENTIAL)
"""On Windows, a file cannot be replaced while another program reads it."""


@dg.asset(
    deps=[
        *(registry, guards, agents, audit, embeddings),
        *(check_reports, commit_reports, section_rulesets, sources.HOOK_EVENTS),
    ],
    group_name=GROUP,
    kinds={"polars", "duckdb"},
    code_version=__version__,
    retry_policy=_RETRY_WHILE_IN_USE,
    op_tags={"dagster/priority": -4},
    check_specs=[
        dg.AssetCheckSpec(
            "mirror_equals_store",
            asset="analytics_mirror",
            description="The mirror and the store contain the same values.",
        )
    ],
)
def analytics_mirror(
    workspace: WorkspaceResource, mirror: MirrorResource
) -> Iterator[dg.MaterializeResult[None]]:
    """A DuckDB copy of every table in the store, with views. `kei sql` queries it."""
    mirrored = mirror.refresh()
    path, total = workspace.open().relative(mirrored.path), sum(mirrored.rows.values())
    rows: list[Row] = [{"table": name, "rows": count} for name, count in mirrored.rows.items()]
    problems = [Notice(path, None, f"{t}: {how}") for t, how in mirror.compare_with_store().items()]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(mirrored.version),
        metadata={
            "summary": f"{pluralize(total, 'row')} of {pluralize(len(rows), 'table')} in {path}",
            "tables": len(rows),
            "rows": total,
            "path": dg.MetadataValue.path(mirrored.path),
            **describe_rows(rows),
        },
        check_results=[make_check_result("mirror_equals_store", problems)],
    )


@dg.asset(
    deps=[analytics_mirror, sources.SETTINGS],
    group_name=GROUP,
    kinds={"html"},
    code_version=__version__,
    retry_policy=_RETRY_WHILE_IN_USE,
)
def dashboard(workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
    """An HTML page that shows the agents, findings, commits and history in the mirror."""
    from kei_pipeline.analytics.dashboard.page import write_dashboard  # imports DuckDB

    opened_workspace = workspace.open()
    page = write_dashboard(opened_workspace)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(page.version),
        metadata={
            "summary": page.path,
            **page.counts,
            "note": "The counts of fragments and rules leave out brands.",
            "bytes": page.size,
            "path": dg.MetadataValue.path(opened_workspace.absolute(page.path)),
        },
    )
