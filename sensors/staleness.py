"""Find the assets that an edit has reached, from the data versions that Dagster has recorded."""

from collections.abc import Collection, Mapping, Set
from functools import cached_property

import dagster as dg

from kei_pipeline.app.freshness import WorkspaceInputs, hash_generated_files, hash_stored_rulebook
from kei_pipeline.assets.inputs import SOURCE_BY_INPUT
from kei_pipeline.assets.jobs import REFRESHED_ASSETS
from kei_pipeline.assets.sources import (
    DATA_VERSION_TAG,
    VERSION_READERS,
    Observation,
    observe_changed_sources,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.rulebook.open_store import open_workspace_store

Parents = Mapping[dg.AssetKey, Collection[dg.AssetKey]]

_REGISTRY, _AGENTS = dg.AssetKey("registry"), dg.AssetKey("agents")
_MIRROR = dg.AssetKey("analytics_mirror")


class StalenessResolver:
    """Compares a workspace with what was last built from it, for one tick of a sensor."""

    def __init__(
        self,
        instance: dg.DagsterInstance,
        inputs: WorkspaceInputs,
        parents: Parents,
        via: Set[dg.AssetKey] | None = None,
    ) -> None:
        self._instance, self._inputs, self._parents = instance, inputs, parents
        self._via = via
        self._observed: dict[dg.AssetKey, Observation] = {}
        records = instance.get_asset_records(list(map(dg.AssetKey, REFRESHED_ASSETS)))
        self._entries = [record.asset_entry for record in records]

    @property
    def inputs_digest(self) -> str:
        """A digest of the sources that have been observed so far."""
        return digest(*(each.version for _, each in sorted(self._observed.items())))[:12]

    def find_reached(self, watched: Collection[str], job: Collection[str]) -> list[dg.AssetKey]:
        """Return the stale ones among the watched assets, and all in a job that depend on those."""
        keys = [dg.AssetKey(name) for name in watched]
        parents = {parent for key in keys for parent in self._list_watched_parents(key)}
        sources = parents.intersection(VERSION_READERS).difference(self._observed)
        self._observed |= observe_changed_sources(self._instance, self._inputs, sources)

        reached = set(filter(self._is_stale, keys))
        others = set(map(dg.AssetKey, job)) - reached
        while children := {key for key in others if not reached.isdisjoint(self._parents[key])}:
            reached |= children
            others -= children
        return sorted(reached)

    @cached_property
    def _latest(self) -> dict[dg.AssetKey, dg.EventLogEntry]:
        events = ((r.asset_key, r.last_materialization) for r in self._entries)
        return {key: event for key, event in events if event}

    @cached_property
    def _failed(self) -> set[dg.AssetKey]:
        """The assets that their last run should have materialized, but failed before it did."""
        pending = {
            entry.asset_key: entry.last_run_id
            for entry in self._entries
            if entry.last_materialization and entry.last_run_id != entry.last_materialization.run_id
        }
        runs = {
            run_id: self._instance.get_run_by_id(run_id) for run_id in pending.values() if run_id
        }
        return {
            key for key, id_ in pending.items() if (run := runs.get(id_ or "")) and run.is_failure
        }

    def _get_tags(self, key: dg.AssetKey) -> Mapping[str, str]:
        materialization = self._latest[key].asset_materialization if key in self._latest else None
        return (materialization and materialization.tags) or {}

    def _get_version(self, key: dg.AssetKey) -> str | None:
        if key in self._observed:
            return self._observed[key].version
        return self._get_tags(key).get(DATA_VERSION_TAG)

    def _list_watched_parents(self, key: dg.AssetKey) -> list[dg.AssetKey]:
        return [p for p in self._parents[key] if self._via is None or p in self._via]

    def _is_stale(self, key: dg.AssetKey) -> bool:
        provenance = dg.DataProvenance.from_tags(self._get_tags(key))
        if provenance is None or key in self._failed or self._differs_from_workspace(key):
            return True
        used = {parent: version.value for parent, version in provenance.input_data_versions.items()}
        parents = self._list_watched_parents(key)
        if any(self._get_version(parent) not in (None, used.get(parent)) for parent in parents):
            return True
        # A source may have changed and changed back. And the mirror copies the whole store, which
        # can change more than a parent's version shows.
        times = [self._observed[parent].time for parent in parents if parent in self._observed]
        if key == _MIRROR:
            times += [self._latest[p].timestamp for p in parents if p in self._latest]
        return any(time > self._latest[key].timestamp for time in times)

    def _differs_from_workspace(self, key: dg.AssetKey) -> bool:
        """Provenance misses an edit that is undone during a run, and a change to an output."""
        recorded, workspace = self._get_version(key), self._inputs.workspace
        try:
            if key == _REGISTRY:
                with open_workspace_store(workspace) as store:
                    return recorded != hash_stored_rulebook(store)
            if key == _AGENTS:
                return recorded != hash_generated_files(workspace)
        except (KeiError, OSError):  # the run then fails with this error
            return True
        source = SOURCE_BY_INPUT.get(key.to_user_string())
        return source is not None and recorded != self._get_version(source)
