"""The observable assets: the files and events that kei reads, but does not produce.

An observation records a source's version. Dagster then marks what was built from another as stale.
Each source is in the group of the asset that reads it, which keeps the graph's edges short.
"""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import dagster as dg

from kei_pipeline.app.freshness import WorkspaceInputs
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest

DATA_VERSION_TAG = "dagster/data_version"

VERSION_READERS: dict[dg.AssetKey, Callable[[WorkspaceInputs], str]] = {}
SOURCE_SPECS: list[dg.AssetSpec] = []


def _declare_source(
    name: str, group: str, read_version: Callable[[WorkspaceInputs], str], description: str
) -> dg.AssetKey:
    spec = dg.AssetSpec(["source", name], description=description, group_name=group)
    SOURCE_SPECS.append(spec)
    VERSION_READERS[spec.key] = read_version
    return spec.key


SETTINGS = _declare_source(
    "settings", "rulebook", WorkspaceInputs.hash_settings, "The settings in kei.toml."
)
RULES = _declare_source(
    "rules", "rulebook", WorkspaceInputs.hash_rules, "Rule files and memory notes."
)
DECISIONS = _declare_source(
    "decisions", "rulebook", WorkspaceInputs.hash_decisions, "Decision records."
)
BRANDS = _declare_source(
    "brands", "brands", WorkspaceInputs.hash_brands, "The folders under brands/."
)
GIT = _declare_source(
    "git", "rulebook", WorkspaceInputs.hash_head, "The commit that is checked out."
)
AGENT_SOURCES = _declare_source(
    "agent_sources",
    "agents",
    WorkspaceInputs.hash_manifests,
    "Manifests, blocks, roles and capabilities.",
)
GUARDS_FILE = _declare_source(
    "guards_toml", "rulebook", WorkspaceInputs.hash_guards_file, "guards.toml."
)
DOCUMENTS = _declare_source(
    "documents", "checks", WorkspaceInputs.hash_checked_files, "The files of `paths` under [check]."
)
BLUEPRINT_FILES = _declare_source(
    "blueprint_files", "briefs", WorkspaceInputs.hash_blueprints, "Blueprints."
)
BIBLES = _declare_source("bibles", "brands", WorkspaceInputs.hash_bibles, "Design bibles.")
REEF = _declare_source(
    "reef", "checks", WorkspaceInputs.hash_reef, "reef.json, the map of a project's areas."
)
BASELINE = _declare_source(
    "baseline", "checks", WorkspaceInputs.hash_baseline, "kei-baseline.json."
)
HOOK_EVENTS = _declare_source(
    "hook_events",
    "analytics",
    WorkspaceInputs.hash_hook_events,
    "The rules that hooks found coding agents breaking, and whether they then complied.",
)


def read_source_version(inputs: WorkspaceInputs, key: dg.AssetKey) -> str:
    """A source that cannot be read has a version too, so that the asset that reads it fails."""
    try:
        return VERSION_READERS[key](inputs)
    except (KeiError, OSError) as error:
        return digest(str(error))


class Observation(NamedTuple):
    version: str
    time: float
    """When it was recorded."""


def observe_changed_sources(
    instance: dg.DagsterInstance, inputs: WorkspaceInputs, keys: Iterable[dg.AssetKey]
) -> dict[dg.AssetKey, Observation]:
    """Record an observation for each source whose version is new. Return the latest of each."""
    observations = {}
    for key in keys:
        version, latest = read_source_version(inputs, key), _load_observation(instance, key)
        if latest is None or latest.version != version:
            latest = Observation(version, time.time())
            event = dg.AssetObservation(key, tags={DATA_VERSION_TAG: version})
            instance.report_runless_asset_event(event)
        observations[key] = latest
    return observations


def _load_observation(instance: dg.DagsterInstance, key: dg.AssetKey) -> Observation | None:
    for record in instance.fetch_observations(key, limit=1).records:
        if event := record.asset_observation:
            return Observation(event.tags.get(DATA_VERSION_TAG, ""), record.timestamp)
    return None
