"""Distinguish a run that is still working from one whose process was killed.

Dagster leaves a killed run in the started state, which blocks its pool permanently. A timeout
cannot tell that from a slow model. So each run holds a lease: a file lock that the operating
system releases when the process ends.
"""

import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

GRACE_SECONDS = 180
"""How long a run may log nothing before it takes its lease, or after it releases it."""
GRACE_AFTER_RESTART_SECONDS = 15
"""The same limit, for a run whose last event was before Dagster loaded this code."""

_LOADED_AT = time.time()

IN_PROGRESS_STATUSES = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]


@contextmanager
def hold_dagster_run_lease(context: dg.InitResourceContext) -> Iterator[None]:
    if context.run is None or context.instance is None:  # a sensor tick has no run
        yield
        return
    lease = _run_lease_path(context.instance, context.run.run_id)
    if lease.exists():  # Dagster sets a resource up again for each resource that contains it
        yield
        return
    with FileLock(lease):
        try:
            yield
        finally:
            # Windows cannot delete an open file. There, `FileLock` deletes it on release.
            with suppress(PermissionError):
                lease.unlink(missing_ok=True)


def mark_killed_runs_failed(instance: dg.DagsterInstance, jobs: Container[str]) -> None:
    """Mark killed runs as failed.

    A run without a lease is considered only if its job is in `jobs`, because other code locations
    may share the instance.
    """
    for record in instance.get_run_records(dg.RunsFilter(statuses=IN_PROGRESS_STATUSES)):
        run, lease = record.dagster_run, _run_lease_path(instance, record.dagster_run.run_id)
        if lease.exists():
            was_killed = _is_run_lease_unlocked(lease)
        else:
            was_killed = run.job_name in jobs and _is_dagster_run_inactive(instance, record)
        if was_killed:
            instance.report_run_failed(run, "The process of this run was killed.")
            lease.unlink(missing_ok=True)


def _run_lease_path(instance: dg.DagsterInstance, run_id: str) -> Path:
    return Path(instance.root_directory, "leases", run_id)


def _is_run_lease_unlocked(lease: Path) -> bool:
    try:
        with FileLock(lease, blocking=False):
            return True
    except Timeout:
        return False


def _is_dagster_run_inactive(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    latest = instance.get_records_for_run(record.dagster_run.run_id, limit=1, ascending=False)
    last_seen = max([record.update_timestamp.timestamp(), *(e.timestamp for e in latest.records)])
    limit = GRACE_AFTER_RESTART_SECONDS if last_seen < _LOADED_AT else GRACE_SECONDS
    return time.time() - last_seen > limit
