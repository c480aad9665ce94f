"""Delete old runs from the Dagster home that kei keeps in a workspace."""

from pathlib import Path

import dagster as dg

from kei_pipeline.assets import agents, reports
from kei_pipeline.assets.jobs import REFRESHED_ASSETS
from kei_pipeline.assets.partitions import AGENT_PARTITIONS, FILE_PARTITIONS, load_latest_records
from kei_pipeline.outputs.filesystem import remove_file
from kei_pipeline.roots import STATE_FOLDER

RUNS_KEPT = 200

_MAX_DELETED_AT_ONCE = 20  # so that a sensor's tick stays short
_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def prune_run_history(instance: dg.DagsterInstance) -> None:
    """Keep the newest runs, and those with the latest materialization of an asset or partition.

    An instance that the user has set up is theirs to prune.
    """
    home = Path(instance.root_directory)
    finished = dg.RunsFilter(statuses=_FINISHED)
    if home.parent.name != STATE_FOLDER or instance.get_runs_count(finished) <= RUNS_KEPT:
        return
    latest = instance.get_latest_materialization_events(map(dg.AssetKey, REFRESHED_ASSETS))
    needed = {event.run_id for event in latest.values() if event}
    for asset, partitions in (
        (agents.agent, AGENT_PARTITIONS),
        (reports.file_report, FILE_PARTITIONS),
    ):
        live = set(instance.get_dynamic_partitions(str(partitions.name)))
        records = load_latest_records(instance, asset.key)
        needed.update(record.run_id for record in records if record.partition_key in live)
    old = [run for run in instance.get_run_ids(finished)[RUNS_KEPT:] if run not in needed]
    for run_id in old[-_MAX_DELETED_AT_ONCE:]:
        instance.delete_run(run_id)
        for file in (home / "history" / "runs").glob(f"{run_id}.db*"):  # Dagster only empties it
            remove_file(file)
