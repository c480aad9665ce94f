"""Share the model's work among several machines: the coordinator's part and the worker's part.

The coordinator divides the work into shards and sends them in rounds, which limits its memory use.
A question that gets no answer is sent again unchanged, so losing a worker changes no verdict.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from kei_pipeline.check.judge.pool import judge_shard_on_server
from kei_pipeline.check.judge.session import ModelCheckStage
from kei_pipeline.check.judge.shards import JudgeShard, JudgeShardResult, save_verdicts
from kei_pipeline.check.scope import RelatedHistory, select_rules
from kei_pipeline.check.target_files import (
    RuleFileDetector,
    drop_skipped_files,
    read_configured_files,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.llm.ollama import ModelInfo, connect_ollama
from kei_pipeline.llm.providers import NON_OLLAMA_PREFIXES
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.rulebook.guards.loading import load_guards
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.settings import Settings
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import load_rule_ids_by_selector
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace

MAX_UNANSWERED_ROUNDS = 3

SendShards = Callable[[Sequence[JudgeShard]], Iterable[JudgeShardResult]]
"""Sends one round of shards, and yields the results as they arrive. Some may never arrive."""


@dataclass
class WorkerDispatchCounts:
    """How much work the coordinator sent out. The field names are JSON keys of `kei sweep`."""

    shards: int = 0
    rounds: int = 0
    resent: int = 0


def resolve_worker_model(settings: Settings) -> ModelInfo:
    """Return the configured model, in the version that this machine's Ollama server has."""
    if settings.model.startswith(NON_OLLAMA_PREFIXES):
        raise KeiError(
            f"workers can run only Ollama models, so a sweep cannot use {settings.model}"
        )
    with connect_ollama(settings.hosts, settings.model) as connection:
        return connection.model


def collect_worker_verdicts(
    workspace: Workspace,
    send: SendShards,
    round_size: int,
    progress: ProgressCallback = ignore_progress,
) -> WorkerDispatchCounts:
    """Have workers judge the files of `paths` under [check], and cache their verdicts.

    The next check then finds every verdict in the cache.
    """
    with open_synced_store(workspace) as (store, _):
        shards = _plan_worker_shards(store, workspace, progress)
        counts, unanswered_rounds = WorkerDispatchCounts(), 0
        lost: list[JudgeShard] = []
        while sent := [*lost, *islice(shards, round_size - len(lost))]:
            counts.shards += len(sent) - len(lost)
            counts.resent += len(lost)
            counts.rounds += 1
            label = f"Round {counts.rounds}"
            lost, reason = _save_worker_results(store, sent, send(sent), label, progress)
            unanswered_rounds = unanswered_rounds + 1 if lost == sent else 0
            if unanswered_rounds == MAX_UNANSWERED_ROUNDS:
                raise KeiError(
                    f"no worker answered {pluralize(len(lost), 'shard')} in {unanswered_rounds} "
                    f"rounds: {reason}. The verdicts received so far are saved"
                )
        return counts


def judge_shards_as_worker(
    shards: Iterable[JudgeShard], hosts: Sequence[str]
) -> Iterator[JudgeShardResult]:
    """Answer shards as a worker. If the Ollama server fails, yield that failure and stop."""
    for shard in shards:
        try:
            with connect_ollama(hosts, shard.model.name) as connection:
                server = connection.servers[0]
                if connection.model.digest != shard.model.digest:
                    raise KeiError(f"{server.name} now has another version of {shard.model.name}")
                result = judge_shard_on_server(shard, server)
        except KeiError as error:
            result = JudgeShardResult(shard, (), server_error=error.message)
        yield result
        if result.server_error:
            return


def _plan_worker_shards(
    store: Store, workspace: Workspace, progress: ProgressCallback
) -> Iterator[JudgeShard]:
    """Yield the shards to send. A question that occurs in several files is sent only once."""
    rule_ids, guards = load_rule_ids_by_selector(store), load_guards(store, workspace)
    # With a budget, the calibration could stay unfinished, which would hide every finding.
    unlimited = workspace.with_settings(budget=math.inf)
    stage = ModelCheckStage(store, unlimited, RelatedHistory(store), progress)
    targets = drop_skipped_files(
        workspace, read_configured_files(workspace), RuleFileDetector(store, workspace).is_rule_file
    )
    planned: set[tuple[str, str]] = set()
    with stage.open_session() as session:
        for done, target in enumerate(targets):
            progress(done, len(targets), f"Planning {target.path}")
            guarded = guards.fully_checked_rules(target.kind, target.language)
            plan = session.plan(target, select_rules(target, rule_ids, guarded))
            items = [item for shard in plan.shards() for item in shard.items]
            new = [item for item in items if item.key not in planned]
            planned.update(item.key for item in new)
            # There is no budget, so each question's items can stay together for the prefix cache.
            yield from plan.group(new)


def _save_worker_results(
    store: Store,
    sent: Sequence[JudgeShard],
    results: Iterable[JudgeShardResult],
    label: str,
    progress: ProgressCallback,
) -> tuple[list[JudgeShard], str]:
    """Save each result as it arrives. Return what is left of the shards, and the last error."""
    waiting = {shard: shard for shard in sent}
    model = sent[0].model.name
    reason = f"start a worker with `kei sweep --worker --model {model}`, or check the workers' logs"
    progress(0, len(sent), label)
    for result in results:
        if result.shard not in waiting:
            continue
        save_verdicts(store, result)
        if result.server_error:
            reason = result.server_error
            waiting[result.shard] = replace(result.shard, items=result.unasked)
        else:  # another worker would only repeat a malformed reply
            del waiting[result.shard]
        progress(len(sent) - len(waiting), len(sent), label)
    return list(waiting.values()), reason
