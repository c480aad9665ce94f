"""Run each round of a sweep as a Dagster job on the Celery executor.

The job has one step per batch of shards, and any worker can run any step. `--parcel`, the op's
name and its tags call a batch a parcel.
"""

import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import dagster as dg
from celery.signals import before_task_publish
from dagster_celery import celery_executor
from dagster_celery.tags import DAGSTER_CELERY_QUEUE_TAG

from kei_pipeline.assets.distributed.queue import (
    CELERY_SETTINGS,
    HEARTBEAT_TIMEOUT_SECONDS,
    WorkerBatchQueue,
    celery_app,
    celery_queue_name,
    worker_heartbeat_key,
)
from kei_pipeline.assets.distributed.services import (
    BROKER_VARIABLE,
    DATABASE_VARIABLE,
    connect_broker_and_database,
    load_user_settings,
    open_redis_broker,
)
from kei_pipeline.check.distributed import (
    WorkerDispatchCounts,
    collect_worker_verdicts,
    judge_shards_as_worker,
    resolve_worker_model,
)
from kei_pipeline.check.judge.shards import JudgeShard, JudgeShardResult
from kei_pipeline.records import ProgressCallback
from kei_pipeline.workspace import Workspace

ROUND_TAG = "kei/round"
_BATCH_TAG = "kei/parcel"

_EXECUTOR = celery_executor.configured(
    {
        "broker": {"env": BROKER_VARIABLE},
        "backend": {"env": BROKER_VARIABLE},
        "config_source": CELERY_SETTINGS,
    }
)

MAX_BATCHES_PER_ROUND = 256
"""Each step loads the whole job, so the cost of a step grows with the number of steps."""

_POLL_SECONDS = 0.25

# Workers receive these settings with each step, so they must not name a local folder.
_INSTANCE_SETTINGS = {
    "storage": {"postgres": {"postgres_url": {"env": DATABASE_VARIABLE}}},
    "local_artifact_storage": {
        "module": "dagster._core.storage.root",
        "class": "LocalArtifactStorage",
        "config": {"base_dir": "."},
    },
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
    "telemetry": {"enabled": False},
}
_QUIET_RUN_CONFIG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dg.op(out=dg.Out(dg.Nothing))
def answer_parcel(context: dg.OpExecutionContext) -> None:
    """Answer one batch with this worker's Ollama, and return each result immediately."""
    with open_redis_broker() as broker:
        batches = WorkerBatchQueue(broker, context.run.tags[ROUND_TAG])
        shards = batches.take_batch(int(context.op.tags[_BATCH_TAG]))
        for result in judge_shards_as_worker(shards, load_user_settings().hosts):
            batches.put_result(result)
            if result.server_error:
                raise dg.Failure(result.server_error)


def build_distributed_check_job(queue: str, batch_count: int) -> dg.JobDefinition:
    """Build the job for one round. Each worker rebuilds it from the same arguments."""

    @dg.job(
        name="sweep",
        description="One round of a sweep. `kei sweep` plans it and stores the results.",
        executor_def=_EXECUTOR,
    )
    def job() -> None:
        for number in range(batch_count):
            tags = {DAGSTER_CELERY_QUEUE_TAG: queue, _BATCH_TAG: str(number)}
            answer_parcel.alias(f"parcel_{number}").tag(tags)()

    return job


def send_checks_to_workers(
    workspace: Workspace, batch_size: int, progress: ProgressCallback
) -> WorkerDispatchCounts:
    """Have workers answer every uncached question about the files in `check.paths`."""
    # The executor redefines its task for each step, which Celery reports as a conflict.
    warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
    with connect_broker_and_database(workspace.settings):
        # Refuse a hosted model now, before its calibration costs money.
        resolve_worker_model(workspace.settings)
        with dg.DagsterInstance.local_temp(overrides=_INSTANCE_SETTINGS) as instance:
            send = partial(_run_distributed_check_round, instance, batch_size)
            return collect_worker_verdicts(
                workspace, send, MAX_BATCHES_PER_ROUND * batch_size, progress
            )


def _run_distributed_check_round(
    instance: dg.DagsterInstance, batch_size: int, shards: Sequence[JudgeShard]
) -> Iterator[JudgeShardResult]:
    starts = range(0, len(shards), batch_size)
    with open_redis_broker() as broker:
        batches = WorkerBatchQueue(broker, uuid4().hex)
        for number, start in enumerate(starts):
            batches.put_batch(number, shards[start : start + batch_size])
        runner = _DistributedRoundRunner(batches, len(starts), celery_queue_name(shards[0].model))
        with runner.running(instance):
            while runner.poll():
                yield from batches.take_results()
        yield from batches.take_results()


class _DistributedRoundRunner:
    """Runs one round's job in a thread, so that the caller can write to the store meanwhile.

    The executor waits forever for a step whose worker died. Celery resends such a step only after
    a fixed time, which cannot distinguish a dead worker from a slow model. So the round ends when
    the workers' heartbeat stops.
    """

    def __init__(self, batches: WorkerBatchQueue, batch_count: int, queue: str) -> None:
        self._batches = batches
        self._batch_count = batch_count
        self._queue = queue
        self._task_ids: list[str] = []
        self._heartbeat: object = None
        self._last_heartbeat_time = time.monotonic()
        self._execution: Future[Any]

    @contextmanager
    def running(self, instance: dg.DagsterInstance) -> Iterator[None]:
        arguments = {"queue": self._queue, "batch_count": self._batch_count}
        job = dg.build_reconstructable_job(
            build_distributed_check_job.__module__,
            build_distributed_check_job.__name__,
            None,
            arguments,
        )
        tags = {ROUND_TAG: self._batches.round_id}
        before_task_publish.connect(self._on_task_published)
        with ThreadPoolExecutor(1) as thread:
            self._execution = thread.submit(dg.execute_job, job, instance, _QUIET_RUN_CONFIG, tags)
            try:
                yield
            finally:
                self._stop()
                before_task_publish.disconnect(self._on_task_published)
        self._execution.result()

    def poll(self) -> bool:
        """Wait briefly, and return whether the job is unfinished and a worker is still alive."""
        if wait([self._execution], _POLL_SECONDS).done:
            return False
        heartbeat = self._batches.broker.get(worker_heartbeat_key(self._queue))
        if heartbeat != self._heartbeat or len(self._task_ids) < self._batch_count:
            self._heartbeat, self._last_heartbeat_time = heartbeat, time.monotonic()
        return time.monotonic() - self._last_heartbeat_time < HEARTBEAT_TIMEOUT_SECONDS

    def _on_task_published(self, headers: dict[str, Any], **_: object) -> None:
        self._task_ids.append(headers["id"])

    def _stop(self) -> None:
        """Revoke each step that has no result, which lets the executor fail the run and return."""
        self._batches.delete_batches(self._batch_count)
        if self._execution.done():
            return
        with celery_app() as app, app.connection_for_write() as connection:
            while not wait([self._execution], _POLL_SECONDS).done:
                connection.default_channel.queue_purge(self._queue)
                for task_id in self._task_ids[:]:
                    if not app.AsyncResult(task_id).ready():
                        app.backend.mark_as_revoked(task_id)
