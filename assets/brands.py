"""The assets that extract brand rules from design bibles and select them for blueprints.

They may call a model. None holds a lock while it waits, or fails because the model is missing.
"""

from collections.abc import Iterator

import dagster as dg

from kei_pipeline import __version__
from kei_pipeline.assets import sources
from kei_pipeline.assets.inputs import blueprints, brand_bibles
from kei_pipeline.assets.metadata import (
    Row,
    describe_rows,
    describe_warnings,
    make_check_result,
    make_code_block,
    make_table,
)
from kei_pipeline.assets.resources import (
    MODELS_POOL,
    OllamaResource,
    StoreResource,
    WorkspaceResource,
)
from kei_pipeline.assets.rulebook import registry
from kei_pipeline.hashing import digest
from kei_pipeline.navigate.extract import build_brands
from kei_pipeline.navigate.runs.runner import BRIEFS_FOLDER, navigate_all_blueprints
from kei_pipeline.text.display import pluralize


@dg.asset(
    deps=[brand_bibles, sources.SETTINGS],
    group_name="brands",
    code_version=__version__,
    pool=MODELS_POOL,
)
def brand_kb(workspace: WorkspaceResource, ollama: OllamaResource) -> dg.MaterializeResult[None]:
    """Each brand's knowledge base, extracted from its bible into brands/."""
    brands = build_brands(ollama.configure(workspace.open()))
    rows: list[Row] = [{"path": path, "change": "written"} for b in brands for path in b.written]
    rows += [{"path": path, "change": "removed"} for b in brands for path in b.removed]
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest(*(brand.digest for brand in brands))),
        metadata={
            "summary": f"{pluralize(len(brands), 'brand')}, {pluralize(len(rows), 'file')} changed",
            "brands": len(brands),
            "changed": len(rows),
            "dagster/row_count": len(brands),
            **make_table("changed files", rows),
            **make_code_block("preview", "\n".join(brand.summary for brand in brands)),
            **describe_warnings(warning for brand in brands for warning in brand.warnings),
        },
    )


@dg.asset(
    deps=[registry, blueprints, "brand_files"],  # a brand's overrides are not in the store
    group_name="briefs",
    code_version=__version__,
    pool=MODELS_POOL,
    op_tags={"dagster/priority": -2},
    check_specs=[
        dg.AssetCheckSpec(
            "every_blueprint_has_a_brief",
            asset="section_rulesets",
            description="Each blueprint is valid, and so is its brand.",
        )
    ],
)
def section_rulesets(
    context: dg.AssetExecutionContext, workspace: WorkspaceResource, store: StoreResource
) -> Iterator[dg.MaterializeResult[None]]:
    """The brand rules for each section of each blueprint, and a brief for the designer."""
    opened_workspace = workspace.open()
    with store.open_synced(context) as opened:
        navigated = navigate_all_blueprints(opened, opened_workspace)
    rows: list[Row] = [
        {"brief": opened_workspace.relative(run.folder), "section": name, "rules": len(pack.taken)}
        for run in navigated.runs
        for name, pack in run.result.resolved.packs.items()
    ]
    summary = (
        f"{pluralize(len(rows), 'rule set')} for {pluralize(len(navigated.runs), 'blueprint')}"
    )
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(navigated.version),
        metadata={
            "summary": summary
            + (f"; {len(navigated.failures)} failed" if navigated.failures else ""),
            "blueprints": len(navigated.runs),
            "sections": len(rows),
            "folder": dg.MetadataValue.path(opened_workspace.state_dir / BRIEFS_FOLDER),
            **describe_rows(rows),
            **describe_warnings(navigated.warnings),
        },
        check_results=[make_check_result("every_blueprint_has_a_brief", navigated.failures)],
    )
