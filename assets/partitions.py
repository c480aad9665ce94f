"""Keep one partition, and so one page in the UI, for each agent and each checked file.

A run per partition would take seconds each. So the asset that does the work for all of them also
logs a materialization for each partition whose content it changed. The partitioned asset is
virtual, a view of that parent, or Dagster would call every other partition unsynced.
"""

import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

import dagster as dg

from kei_pipeline.assets.metadata import Metadata
from kei_pipeline.assets.sources import DATA_VERSION_TAG

warnings.filterwarnings("ignore", "Virtual assets", dg.PreviewWarning)

AGENT_PARTITIONS = dg.DynamicPartitionsDefinition(name="kei_agents")
FILE_PARTITIONS = dg.DynamicPartitionsDefinition(name="kei_checked_files")

_VERSION_KEY = "version"

LoggedMetadata = Mapping[str, dg.MetadataValue[Any]]


def update_partitions(
    instance: dg.DagsterInstance, partitions: dg.DynamicPartitionsDefinition, keys: Collection[str]
) -> None:
    name = str(partitions.name)
    known = set(instance.get_dynamic_partitions(name))
    if new := sorted(set(keys) - known):
        instance.add_dynamic_partitions(name, new)
    for key in known.difference(keys):
        instance.delete_dynamic_partition(name, key)


def list_failed_partitions(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partitions: dg.DynamicPartitionsDefinition
) -> set[str]:
    keys = instance.get_dynamic_partitions(str(partitions.name))
    statuses = instance.get_status_by_partition(asset, keys, partitions) or {}
    return {key for key, status in statuses.items() if status and status.value == "FAILED"}


def load_latest_records(
    instance: dg.DagsterInstance, asset: dg.AssetKey
) -> list[dg.EventLogRecord]:
    """Return the latest materialization of each partition."""
    materialized = dg.DagsterEventType.ASSET_MATERIALIZATION
    ids = list(instance.get_latest_storage_id_by_partition(asset, materialized).values())
    batches = (ids[start : start + 500] for start in range(0, len(ids), 500))  # SQLite's limit
    return [
        record
        for batch in batches
        for record in instance.fetch_materializations(
            dg.AssetRecordsFilter(asset, storage_ids=batch), limit=len(batch)
        ).records
    ]


def load_latest_metadata(
    instance: dg.DagsterInstance, asset: dg.AssetKey
) -> dict[str, LoggedMetadata]:
    events = (record.asset_materialization for record in load_latest_records(instance, asset))
    return {event.partition: event.metadata for event in events if event and event.partition}


def log_changed_partitions(
    context: dg.AssetExecutionContext,
    asset: dg.AssetKey,
    partitions: dg.DynamicPartitionsDefinition,
    versions: Mapping[str, str],
    describe: Callable[[str, LoggedMetadata], Metadata],
    *,
    include_unchanged: bool = False,
) -> dict[str, Metadata]:
    """Materialize each partition of `asset` that has a new version, or that failed last time.

    `describe` takes a partition's key and its previous metadata. Return the new metadata by key.
    """
    previous = load_latest_metadata(context.instance, asset)
    failed = list_failed_partitions(context.instance, asset, partitions)
    logged = {}
    for key, new_version in versions.items():
        before = previous.get(key, {})
        is_unchanged = _VERSION_KEY in before and before[_VERSION_KEY].value == new_version
        if include_unchanged or key in failed or not is_unchanged:
            logged[key] = describe(key, before) | {_VERSION_KEY: new_version}
            tags = {DATA_VERSION_TAG: new_version}
            context.log_event(
                dg.AssetMaterialization(asset, metadata=logged[key], partition=key, tags=tags)
            )
    return logged


def add_partition_metadata(
    context: dg.AssetExecutionContext,
    versions: Mapping[str, str],
    describe: Callable[[str, LoggedMetadata], Metadata],
) -> dg.MaterializeResult[None]:
    """Return the result of a run that was started for some partitions."""
    previous = load_latest_metadata(context.instance, context.asset_key)
    for key in context.partition_keys:
        metadata = describe(key, previous.get(key, {})) | {_VERSION_KEY: versions[key]}
        context.add_asset_metadata(metadata, partition_key=key)
    # Dagster gives all the partitions of a run one data version.
    return dg.MaterializeResult(data_version=dg.DataVersion(versions[context.partition_keys[0]]))
