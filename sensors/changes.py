"""The sensors that observe the sources, and materialize the assets that a change has reached.

A sensor compares the workspace with the last materializations. A build has no run key: remembering
the last state seen would miss an edit that is undone, and would never retry a failure.
"""

import time
from collections.abc import Collection, Mapping, Sequence, Set
from itertools import takewhile

import dagster as dg

from kei_pipeline.assets import jobs
from kei_pipeline.assets.agents import FAILED_AGENTS_KEY, agent, agents
from kei_pipeline.assets.history import prune_run_history
from kei_pipeline.assets.jobs import (
    AGENT_JOB_NAME,
    BUILD_JOB_NAME,
    MODELS_JOB_NAME,
    REFRESH_JOB_NAME,
)
from kei_pipeline.assets.leases import IN_PROGRESS_STATUSES, mark_killed_runs_failed
from kei_pipeline.assets.metadata import read_table
from kei_pipeline.assets.partitions import AGENT_PARTITIONS, list_failed_partitions
from kei_pipeline.assets.resources import SYNCED_TAG, WorkspaceResource
from kei_pipeline.assets.sources import GIT
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import short_digest
from kei_pipeline.sensors.staleness import StalenessResolver

TICK_SECONDS = 1  # as often as Dagster allows, which is every five seconds
RETRY_DELAYS_SECONDS = (5, 15, 60, 240, 900)
"""The delay after each consecutive failure. After the last, only a change or a refresh retries.

Dagster's own retries would keep the failed run active, and so hold up the build of the next edit.
"""

SensorOutcome = dg.RunRequest | dg.SkipReason

_INPUTS_TAG = "kei/inputs"
_FAILED_STATUSES = (dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED)
_ACTIVE_STATUSES = [dg.DagsterRunStatus.QUEUED, *IN_PROGRESS_STATUSES]

# The build never waits for a run that may be waiting for a model.
_BLOCKING_JOBS = {
    BUILD_JOB_NAME: {BUILD_JOB_NAME},
    MODELS_JOB_NAME: {MODELS_JOB_NAME, REFRESH_JOB_NAME},
}
_JOB_ASSETS = {
    BUILD_JOB_NAME: (*jobs.BUILD_ASSETS, *jobs.ANALYTICS_ASSETS),
    MODELS_JOB_NAME: (*jobs.MODEL_ASSETS, *jobs.ANALYTICS_ASSETS),
}
_COMMIT_ASSETS = {BUILD_JOB_NAME: {"commits"}, MODELS_JOB_NAME: {"commit_reports"}}
_FILE_ASSETS = {
    BUILD_JOB_NAME: set(jobs.BUILD_ASSETS) - {"commits"},
    MODELS_JOB_NAME: set(_JOB_ASSETS[MODELS_JOB_NAME]),
}


@dg.sensor(
    jobs=[jobs.build_job, jobs.models_job, jobs.refresh_job, jobs.agent_job],
    minimum_interval_seconds=TICK_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Observes the files, and materializes the assets that an edit has reached.",
)
def file_sensor(context: dg.SensorEvaluationContext, workspace: WorkspaceResource) -> SensorOutcome:
    active_jobs = _list_active_jobs(context.instance)
    try:
        outcome = _request_stale_assets(context, workspace, _FILE_ASSETS, active_jobs)
    except KeiError as error:
        return _request_failing_run(context, error, active_jobs)
    if not isinstance(outcome, dg.RunRequest) and active_jobs <= {MODELS_JOB_NAME}:
        _prune_after_new_run(context)
        outcome = _request_failed_agent(context.instance) or outcome
    return outcome or dg.SkipReason("Nothing has changed.")


@dg.sensor(
    jobs=[jobs.build_job, jobs.models_job],
    minimum_interval_seconds=TICK_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Reads new commits into the store, then checks each of them.",
)
def commit_sensor(
    context: dg.SensorEvaluationContext, workspace: WorkspaceResource
) -> SensorOutcome:
    active_jobs = _list_active_jobs(context.instance)
    try:
        outcome = _request_stale_assets(
            context, workspace, _COMMIT_ASSETS, active_jobs, via={GIT, dg.AssetKey("commits")}
        )
    except KeiError as error:
        return dg.SkipReason(str(error))
    return outcome or dg.SkipReason("Nothing has changed.")


def _list_active_jobs(instance: dg.DagsterInstance) -> set[str]:
    mark_killed_runs_failed(instance, jobs.JOB_NAMES)
    return {run.job_name for run in instance.get_runs(dg.RunsFilter(statuses=_ACTIVE_STATUSES))}


def _request_stale_assets(
    context: dg.SensorEvaluationContext,
    workspace: WorkspaceResource,
    watched_by_job: Mapping[str, Collection[str]],
    active_jobs: set[str],
    via: Set[dg.AssetKey] | None = None,
) -> SensorOutcome | None:
    """Request the first job that has a stale asset. A later job waits for those before it.

    With `via`, only a change of these parents makes an asset stale.
    """
    graph = context.repository_def.asset_graph if context.repository_def else None
    parents = {node.key: node.parent_keys for node in graph.asset_nodes} if graph else {}
    resolver = StalenessResolver(context.instance, workspace.read_inputs(), parents, via)
    for job, watched in watched_by_job.items():
        if blocking := active_jobs & _BLOCKING_JOBS[job]:
            return dg.SkipReason(f"Waiting for {min(blocking)} to end.")
        if reached := resolver.find_reached(watched, _JOB_ASSETS[job]):
            return _request_or_defer(context, job, resolver.inputs_digest, reached)
    return None


def _request_failing_run(
    context: dg.SensorEvaluationContext, error: KeiError, active_jobs: set[str]
) -> SensorOutcome:
    """Without valid settings nothing can be built. One run that fails turns every asset red."""
    inputs = short_digest(str(error))
    latest = context.instance.get_runs(limit=1)
    if active_jobs or any(run.tags.get(_INPUTS_TAG) == inputs for run in latest):
        return dg.SkipReason(str(error))
    return dg.RunRequest(job_name=REFRESH_JOB_NAME, tags={_INPUTS_TAG: inputs})


def _request_or_defer(
    context: dg.SensorEvaluationContext, job: str, inputs: str, assets: Sequence[dg.AssetKey]
) -> SensorOutcome:
    """Request a run, or back off after failures. A change of the inputs is tried immediately."""
    failures = _list_consecutive_failed_runs(context, job)
    attempts = list(takewhile(lambda r: r.dagster_run.tags.get(_INPUTS_TAG) == inputs, failures))
    if len(attempts) > len(RETRY_DELAYS_SECONDS):
        return dg.SkipReason(f"{job} failed {len(attempts)} times; waiting for a change.")
    if attempts and (wait := _next_retry_time(attempts) - time.time()) > 0:
        return dg.SkipReason(f"{job} failed; trying again in {wait:.0f} s, or after a change.")
    tags = {_INPUTS_TAG: inputs, SYNCED_TAG: "true"}
    return dg.RunRequest(job_name=job, asset_selection=assets, tags=tags)


def _request_failed_agent(instance: dg.DagsterInstance) -> dg.RunRequest | None:
    """Only a failed run turns a partition red, so a failed agent gets a run of its own."""
    event = instance.get_latest_materialization_event(agents.key)
    materialization = event.asset_materialization if event else None
    rows = read_table(materialization.metadata, FAILED_AGENTS_KEY) if materialization else []
    shown = list_failed_partitions(instance, agent.key, AGENT_PARTITIONS) if rows else set()
    for row in rows:
        if row["agent"] not in shown:
            return dg.RunRequest(
                f"{event and event.run_id} {row['agent']}",
                job_name=AGENT_JOB_NAME,
                partition_key=row["agent"],
                tags={SYNCED_TAG: "true"},
            )
    return None


def _prune_after_new_run(context: dg.SensorEvaluationContext) -> None:
    newest = "".join(context.instance.get_run_ids(limit=1))
    if newest != context.cursor:
        prune_run_history(context.instance)
        context.update_cursor(newest)


def _list_consecutive_failed_runs(
    context: dg.SensorEvaluationContext, job: str
) -> list[dg.RunRecord]:
    """Return this sensor's runs of a job since the last success, newest first."""
    own_runs = dg.RunsFilter(job_name=job, tags={"dagster/sensor_name": context.sensor_name})
    latest = context.instance.get_run_records(own_runs, limit=len(RETRY_DELAYS_SECONDS) + 1)
    return list(takewhile(lambda record: record.dagster_run.status in _FAILED_STATUSES, latest))


def _next_retry_time(failures: Sequence[dg.RunRecord]) -> float:
    return failures[0].update_timestamp.timestamp() + RETRY_DELAYS_SECONDS[len(failures) - 1]
