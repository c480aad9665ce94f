"""Answer shards on model servers, within a time budget, and continue when a server fails.

Nothing here needs the store or the workspace, so a remote worker can use it.
"""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from statistics import median

from kei_pipeline.check.judge.batch import answer_batch
from kei_pipeline.check.judge.shards import JudgeShard, JudgeShardResult, Verdict
from kei_pipeline.check.judge.yes_no import answer_yes_or_no
from kei_pipeline.llm.parallel import run_in_background, wait_for_first
from kei_pipeline.llm.providers import JudgeServer, StrongModel
from kei_pipeline.llm.types import BadModelReplyError, ModelError, ModelTimeoutError

CALL_TIMEOUT_SECONDS = 180.0
"""The limit for one question. It is long, because the first one also loads the model."""


class JudgeServerPool:
    """Gives each server one shard at a time. A server that fails is not used again."""

    def __init__(self, servers: Iterable[JudgeServer], errors: Iterable[str] = ()) -> None:
        self.servers = list(servers)
        self.errors = list(errors)
        """Why each dropped server cannot be used."""
        self._seconds_per_item: list[float] = []

    @property
    def seconds_per_question(self) -> float | None:
        """The measured pace of all servers together, or None if it is not known yet.

        The first shard is left out if there is another, because its time includes loading.
        """
        if not (self._seconds_per_item and self.servers):
            return None
        return median(self._seconds_per_item[1:] or self._seconds_per_item) / len(self.servers)

    def answer_shards(
        self, shards: Iterator[JudgeShard], budget: float
    ) -> Iterator[JudgeShardResult]:
        """Yield results until the shards, the servers or the `budget` in seconds run out.

        A call that is under way when the budget ends is finished. `shards` is read on the caller's
        thread, so it may use the store.
        """
        deadline = time.monotonic() + budget
        idle = self.servers[::-1]
        running: dict[Future[JudgeShardResult], tuple[JudgeServer, float]] = {}
        retries: list[JudgeShard] = []
        while True:
            while idle and (now := time.monotonic()) < deadline:
                if not (shard := retries.pop() if retries else next(shards, None)):
                    break
                server = idle.pop()
                call = partial(judge_shard_on_server, shard, server, deadline)
                running[run_in_background(call)] = server, now
            if not running:
                return
            future = wait_for_first(running)
            (server, started), result = running.pop(future), future.result()
            if result.verdicts:
                self._seconds_per_item.append((time.monotonic() - started) / len(result.verdicts))
            if result.failure == "server":
                self.servers.remove(server)
                self.errors.append(result.reason)
                retries.append(replace(result.shard, items=result.unanswered))
            else:
                idle.append(server)
            yield result


def judge_shard_on_server(
    shard: JudgeShard, server: JudgeServer, deadline: float = float("inf")
) -> JudgeShardResult:
    """Answer a shard's items, but start no further call after the deadline, a monotonic time."""
    verdicts: list[Verdict] = []
    try:
        if isinstance(server, StrongModel):
            return JudgeShardResult(shard, tuple(answer_batch(shard.items, server)))
        for item in shard.items:
            verdicts.append(answer_yes_or_no(item, shard, server, CALL_TIMEOUT_SECONDS))
            if time.monotonic() >= deadline:
                break
    except BadModelReplyError as error:
        return JudgeShardResult(shard, tuple(verdicts), "reply", error.message)
    except ModelTimeoutError:
        reason = (
            f"{server.name} is too slow: one question took over {CALL_TIMEOUT_SECONDS:g} s;"
            " use a smaller model or a faster machine, or restart it if it is stuck"
        )
        return JudgeShardResult(shard, tuple(verdicts), "server", reason)
    except ModelError as error:
        return JudgeShardResult(shard, tuple(verdicts), "server", error.message)
    return JudgeShardResult(shard, tuple(verdicts))
