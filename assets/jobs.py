"""The jobs, and the definitions of the asset graph.

Each job runs in one process, because starting a process costs more than most assets do.
"""

from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from kei_pipeline.assets import agents, analytics, brands, inputs, reports, rulebook
from kei_pipeline.assets.resources import (
    MirrorResource,
    OllamaResource,
    ProgressDisplay,
    StoreResource,
    WorkspaceResource,
    run_memory_io_manager,
)

BUILD_JOB_NAME = "build_rulebook"
MODELS_JOB_NAME = "run_models"
REFRESH_JOB_NAME = "refresh_all"
AGENT_JOB_NAME = "build_agent"
JOB_NAMES = (BUILD_JOB_NAME, MODELS_JOB_NAME, REFRESH_JOB_NAME, AGENT_JOB_NAME)

BUILD_ASSETS = (
    *("rule_files", "decision_files", "commits", "brand_files", "manifests"),
    *("fragments", "registry", "agents", "guards"),
)
MODEL_ASSETS = (
    *("checked_files", "blueprints", "brand_bibles", "brand_kb", "embeddings", "audit"),
    *("section_rulesets", "check_reports", "commit_reports"),
)
ANALYTICS_ASSETS = ("analytics_mirror", "dashboard")
REFRESHED_ASSETS = (*BUILD_ASSETS, *MODEL_ASSETS, *ANALYTICS_ASSETS)
"""All but the partitioned assets, whose partitions `agents` and `check_reports` update."""


def console_log_config(level: str) -> dict[str, object]:
    """Return the run config that sets the console's log level. The UI still shows every event."""
    return {"loggers": {"console": {"config": {"log_level": level}}}}


build_job = dg.define_asset_job(
    BUILD_JOB_NAME,
    dg.AssetSelection.assets(*BUILD_ASSETS, *ANALYTICS_ASSETS),
    config=console_log_config("WARNING"),
    description="Update the store, the agents and the mirror. Never waits for a model.",
)
models_job = dg.define_asset_job(
    MODELS_JOB_NAME,
    dg.AssetSelection.assets(*MODEL_ASSETS, *ANALYTICS_ASSETS),
    config=console_log_config("WARNING"),
    description="Update the assets that are slow or may call a model, then the mirror.",
)
refresh_job = dg.define_asset_job(
    REFRESH_JOB_NAME,
    dg.AssetSelection.assets(*REFRESHED_ASSETS),
    config=console_log_config("WARNING"),
    description="Update every asset.",
)
agent_job = dg.define_asset_job(
    AGENT_JOB_NAME, [agents.agent], description="Build one agent, or fail with its error."
)


def asset_definitions(
    root: Path, allow: Iterable[Path] = (), progress: ProgressDisplay | None = None
) -> dg.Definitions:
    """Return the assets, jobs and resources for the workspace at `root`."""
    assets = [
        *(inputs.observe_sources, inputs.scan_source_files, inputs.commits, inputs.manifests),
        *(inputs.checked_files, inputs.blueprints, inputs.brand_bibles),
        *(rulebook.fragments, rulebook.registry, rulebook.guards, agents.agents, agents.agent),
        *(reports.embeddings, reports.check_reports, reports.file_report),
        *(reports.commit_reports, reports.audit, brands.brand_kb, brands.section_rulesets),
        *(analytics.analytics_mirror, analytics.dashboard),
    ]
    workspace = WorkspaceResource(root=str(root), allow=list(map(str, allow)))
    return dg.Definitions(
        assets=dg.with_source_code_references(assets),
        asset_checks=[rulebook.no_line_lost],
        jobs=[build_job, models_job, refresh_job, agent_job],
        resources={
            "workspace": workspace,
            "store": StoreResource(workspace=workspace),
            "ollama": OllamaResource(),
            "mirror": MirrorResource(workspace=workspace),
            "progress": progress or ProgressDisplay(),
            "io_manager": run_memory_io_manager,
        },
        executor=dg.in_process_executor,
    )
