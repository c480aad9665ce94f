"""The analytics assets, which run at the end of every job."""

from kei_pipeline.analytics.dashboard.page import write_dashboard
from kei_pipeline.analytics.mirror import compare_mirror_with_store, refresh_duckdb_mirror
from kei_pipeline.assets.brands import section_rulesets
from kei_pipeline.assets.metadata import MetadataRow, StageResult
from kei_pipeline.assets.reports import check_reports, commit_reports
from kei_pipeline.assets.resources import PipelineRunReporter
from kei_pipeline.assets.rulebook import agents, registry
from kei_pipeline.assets.stage import StageAssetCheck, pipeline_stage
from kei_pipeline.notices import Notice
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace

ANALYTICS_LAYER = "analytics"


@pipeline_stage(
    ANALYTICS_LAYER,
    deps=[registry, agents, check_reports, commit_reports, section_rulesets],
    kinds=["polars", "duckdb"],
    check=StageAssetCheck(
        "mirror_equals_store", "The mirror and the store contain the same values."
    ),
)
def analytics_mirror(workspace: Workspace, reporter: PipelineRunReporter) -> StageResult:
    """A DuckDB copy of every table in the store, with views. `kei sql` queries it."""
    mirrored = refresh_duckdb_mirror(workspace)
    path, total = workspace.relative(mirrored.path), sum(mirrored.rows.values())
    rows: list[MetadataRow] = [
        {"table": name, "rows": count} for name, count in mirrored.rows.items()
    ]
    differences = compare_mirror_with_store(workspace)
    return StageResult(
        mirrored.version,
        f"{pluralize(total, 'row')} of {pluralize(len(rows), 'table')} in {path}",
        {"tables": len(rows), "rows": total},
        rows,
        problems=[
            Notice(path, None, f"{name}: {difference}") for name, difference in differences.items()
        ],
    )


@pipeline_stage(ANALYTICS_LAYER, deps=[analytics_mirror])
def dashboard(workspace: Workspace, reporter: PipelineRunReporter) -> StageResult:
    """An HTML page that shows the agents, findings, commits and history in the mirror."""
    page = write_dashboard(workspace)
    return StageResult(page.version, page.path, {**page.counts, "bytes": page.size})
