"""The result of exporting agents and rule files."""

from typing import Any, Literal, NamedTuple

from kei_pipeline.notices import Notice
from kei_pipeline.rulebook.sync import SyncResult


class OutputDifference(NamedTuple):
    """A file that differs from what a build would write."""

    path: str
    state: Literal["stale", "edited", "orphaned"]


class ExportResult(NamedTuple):
    written: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    differences: tuple[OutputDifference, ...] = ()
    """After a check, every difference. After a build, the files that kei did not change."""
    warnings: tuple[Notice, ...] = ()
    failures: tuple[Notice, ...] = ()
    """One for each agent that could not be assembled. A check adds each unreadable source."""
    is_unchanged: bool = False
    """True if nothing had changed. The warnings are then those of the last build."""
    has_repairs: bool = False
    """Whether a conflicted or reformatted output was written again.

    The build was planned from the old text, so the next build must not be skipped.
    """
    has_new_record: bool = False
    """Whether the build record changed."""

    def paths(self, state: str) -> list[str]:
        """Return the paths of the differences that have this state."""
        return [difference.path for difference in self.differences if difference.state == state]


def sync_counts_as_json(result: SyncResult) -> dict[str, Any]:
    """Return the counts that `kei build --json` and `kei decompose-rules --json` both print."""
    fragments = {
        "total": result.fragments,
        "new": len(result.changes.new),
        "superseded": len(result.changes.superseded),
        "unchanged": result.unchanged,
        "retired": len(result.changes.retired),
    }
    return {
        "files": result.files,
        "fragments": fragments,
        "rules": result.rules,
        "decisions": result.decisions,
    }
