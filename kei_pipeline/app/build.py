"""Build a workspace: read the sources into the store and write the outputs, in one transaction."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

from kei_pipeline.agents.export import export_outputs
from kei_pipeline.agents.export_result import ExportResult, sync_counts_as_json
from kei_pipeline.notices import Notice
from kei_pipeline.rulebook.guards.refresh import refresh_guards_from_toml
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.rulebook.sync import SyncResult, sync_rulebook
from kei_pipeline.workspace import Workspace


class WorkspaceBuildResult(NamedTuple):
    sync: SyncResult
    export: ExportResult
    guard_warnings: tuple[Notice, ...]

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return (*self.sync.warnings, *self.guard_warnings, *self.export.warnings)

    @property
    def failures(self) -> tuple[Notice, ...]:
        """The agents that could not be assembled. Their previous files are left in place."""
        return self.export.failures

    def as_json(self) -> dict[str, Any]:
        return {
            **sync_counts_as_json(self.sync),
            "outputs": {
                "written": list(self.export.written),
                "removed": list(self.export.removed),
                **{state: self.export.paths(state) for state in ("stale", "edited", "orphaned")},
            },
            "warnings": [asdict(warning) for warning in self.warnings],
            "failures": [asdict(failure) for failure in self.failures],
        }


def build_workspace(
    workspace: Workspace,
    *,
    targets: Iterable[str] = (),
    check: bool = False,
    prune: bool = False,
    parallel: bool = False,
) -> WorkspaceBuildResult:
    """Bring the store and the generated files up to date.

    `targets` are added to those in the settings. With `check`, the differences are only reported.
    With `prune`, the fragments of a missing source folder are retired. With `parallel`, many
    changed sources are parsed in worker processes.
    """
    with open_workspace_store(workspace, scratch=check) as store, store.transaction():
        sync_result = sync_rulebook(store, workspace, prune=prune, parallel=parallel)
        export_result = export_outputs(store, workspace, targets=targets, check=check, prune=prune)
        # After the export, so that guards can use the former rule ids that it records.
        guard_warnings = refresh_guards_from_toml(store, workspace)
        return WorkspaceBuildResult(sync_result, export_result, guard_warnings)
