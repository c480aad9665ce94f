"""What the assets work with: the workspace, the store, Ollama, the mirror, and a run's memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Self

import dagster as dg
from pydantic import Field, PrivateAttr

from kei_pipeline.app.freshness import WorkspaceInputs
from kei_pipeline.assets.leases import hold_dagster_run_lease
from kei_pipeline.assets.sources import VERSION_READERS, observe_changed_sources
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.rulebook.sync import sync_rulebook
from kei_pipeline.store import Store
from kei_pipeline.workspace import Workspace, open_workspace

if TYPE_CHECKING:
    from kei_pipeline.analytics.mirror import DuckDbMirrorResult

MODELS_POOL = "models"
"""The concurrency pool of the assets that may wait for a model."""

SYNCED_TAG = "kei/synced"
"""Marks a run that a sensor has started because it knows that the store is up to date."""


class WorkspaceResource(dg.ConfigurableResource["WorkspaceResource"]):
    """The user's files. A run holds its lease for as long as it has this resource."""

    root: str = Field(description="The folder with the rule files and kei.toml.")
    allow: list[str] = Field(description="Folders outside the root that kei may use.")

    def open(self) -> Workspace:
        """Open the workspace. Every step and tick does so, to pick up changed settings."""
        return open_workspace(self.root, self.allow)

    def read_inputs(self) -> WorkspaceInputs:
        return WorkspaceInputs(self.open())

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with hold_dagster_run_lease(context):
            yield self


class StoreResource(dg.ConfigurableResource["StoreResource"]):
    """The SQLite store, at the path that the workspace's settings give."""

    workspace: WorkspaceResource
    _is_synced: bool = PrivateAttr(default=False)

    def open(self) -> AbstractContextManager[Store]:
        """Open the store as it is."""
        return open_workspace_store(self.workspace.open())

    def mark_synced(self) -> None:
        self._is_synced = True

    @contextmanager
    def open_synced(self, context: dg.AssetExecutionContext) -> Iterator[Store]:
        """Open the store, for an asset that reads rules.

        If the asset is materialized without `registry`, its result must still be right. So the
        store is synced here, and the sources are observed, which marks the skipped assets as stale.
        """
        inputs = self.workspace.read_inputs()
        with self.open() as store:
            if self._is_synced or SYNCED_TAG in context.run.tags:
                # Record the sources that the asset reads itself, in case an edit is undone later.
                own_sources = VERSION_READERS.keys() & context.assets_def.dependency_keys
                observe_changed_sources(context.instance, inputs, own_sources)
            else:
                observe_changed_sources(context.instance, inputs, VERSION_READERS)
                sync_rulebook(store, inputs.workspace, scan=inputs.scan)
                self.mark_synced()
            yield store


class OllamaResource(dg.ConfigurableResource["OllamaResource"]):
    """The Ollama servers and models. An empty value leaves the choice to kei's settings."""

    hosts: list[str] = Field(default=[], description="The servers' addresses.")
    model: str = Field(default="", description="The model that judges rules.")
    embed_model: str = Field(default="", description="The model that embeds rules.")

    def configure(self, workspace: Workspace) -> Workspace:
        """Return the workspace with these servers and models."""
        return workspace.with_settings(
            hosts=tuple(self.hosts) or None,
            model=self.model or None,
            embed_model=self.embed_model or None,
        )


class MirrorResource(dg.ConfigurableResource["MirrorResource"]):
    """The DuckDB copy of the store. DuckDB is imported on use, so that a build starts sooner."""

    workspace: WorkspaceResource

    def refresh(self) -> "DuckDbMirrorResult":
        from kei_pipeline.analytics.mirror import refresh_duckdb_mirror

        return refresh_duckdb_mirror(self.workspace.open())

    def compare_with_store(self) -> dict[str, str]:
        """Describe each table that differs."""
        from kei_pipeline.analytics.mirror import compare_mirror_with_store

        return compare_mirror_with_store(self.workspace.open())


class ProgressDisplay:
    """Shows how far a slow asset has come. `kei run` draws a bar; the base class shows nothing."""

    def show(self) -> AbstractContextManager[ProgressCallback]:
        return nullcontext(ignore_progress)


class RunMemoryIOManager(dg.IOManager):
    """Passes values between the assets of one run. An asset from outside the run gives None.

    A value from an earlier run would describe files as they no longer are. And loading a pickle
    from the workspace would let a cloned repository run code.
    """

    def __init__(self) -> None:
        self._values: dict[dg.AssetKey, object] = {}

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        self._values[context.asset_key] = obj

    def load_input(self, context: dg.InputContext) -> Any:
        return self._values.get(context.asset_key)


@dg.io_manager
def run_memory_io_manager() -> RunMemoryIOManager:
    return RunMemoryIOManager()
