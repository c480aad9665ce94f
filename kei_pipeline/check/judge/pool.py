"""Answer shards on model servers, within a time budget, and continue when a server fails.

Nothing here needs the store or the workspace, so a remote worker can use it.
"""

import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from statistics import median

from kei_pipeline.check.judge.batch import answer_batch
from kei_pipeline.check.judge.shards import JudgeItem, JudgeShard, JudgeShardResult, Verdict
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
            if result.server_error:
                self.servers.remove(server)
                self.errors.append(result.server_error)
                retries.append(replace(result.shard, items=result.unasked))
            else:
                idle.append(server)
                self._seconds_per_item.append((time.monotonic() - started) / len(result.verdicts))
            yield result


def judge_shard_on_server(
    shard: JudgeShard, server: JudgeServer, deadline: float = math.inf
) -> JudgeShardResult:
    """Answer a shard's items, but start no further call after the deadline, a monotonic time."""
    verdicts: list[Verdict | None] = []
    reply_error = server_error = ""
    calls = [[item] for item in shard.items] if shard.model.in_ollama else [list(shard.items)]
    for items in calls:
        try:
            verdicts += _answer(items, shard, server)
        except BadModelReplyError as error:
            verdicts += [None] * len(items)
            reply_error = error.message
        except ModelTimeoutError:
            server_error = (
                f"{server.name} is too slow: one question took over {CALL_TIMEOUT_SECONDS:g} s;"
                " use a smaller model or a faster machine, or restart it if it is stuck"
            )
        except ModelError as error:
            server_error = error.message
        if server_error or time.monotonic() >= deadline:
            break
    return JudgeShardResult(shard, tuple(verdicts), reply_error, server_error)


def _answer(items: list[JudgeItem], shard: JudgeShard, server: JudgeServer) -> list[Verdict]:
    if isinstance(server, StrongModel):
        return answer_batch(items, server)
    return [answer_yes_or_no(item, shard, server, CALL_TIMEOUT_SECONDS) for item in items]
