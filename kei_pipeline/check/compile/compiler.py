"""Ask for guards batch by batch, saving after each, so that a run can stop anywhere and resume."""

import json
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kei_pipeline.check.compile.noise import AcceptedText
from kei_pipeline.check.compile.plan import batches, wanted_rules, with_feedback
from kei_pipeline.check.compile.prompt import Wanted, request_for
from kei_pipeline.check.compile.vetting import entries_for
from kei_pipeline.errors import KeiError
from kei_pipeline.llm.strong import Reply, StrongModel, strong_model
from kei_pipeline.records import Notice, Progress, no_progress
from kei_pipeline.rulebook.guards.binding import cited, outdated
from kei_pipeline.rulebook.guards.file import GUARDS_FILE, guards_text
from kei_pipeline.rulebook.guards.refreshing import refresh_guards
from kei_pipeline.rulebook.guards.writing import amend
from kei_pipeline.rulebook.opening import up_to_date
from kei_pipeline.store import Store
from kei_pipeline.store.guards import Refusal, add_refusals, forget_refusals
from kei_pipeline.text import parse_toml
from kei_pipeline.workspace import Workspace

MAX_ROUNDS = 3
MAX_FAILURES = 3
"""After so many requests with no answer, the model is taken to be down."""


@dataclass
class Compiled:
    """What became of each rule that needed a guard, by id."""

    guarded: list[str] = field(default_factory=list)
    judgement: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """Those whose every repair failed, with the last problem."""
    left: list[str] = field(default_factory=list)
    """Those that a later run will take up."""
    pending: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    warnings: tuple[Notice, ...] = ()

    @property
    def summary(self) -> str:
        counts = {
            "guarded": self.guarded,
            "left to judgement": self.judgement,
            "refused": self.refused,
            "still to do": self.left,
        }
        said = ", ".join(f"{len(rules)} {fate}" for fate, rules in counts.items() if rules)
        return f"Rules: {said}" if said else "Every rule has a guard, or is left to judgement"


def compile_guards(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    batch_size: int = 25,
    retry: bool = False,
    progress: Progress = no_progress,
) -> Compiled:
    """`names` are rule ids and globs of fragments. `retry` starts refused rules afresh."""
    model = strong_model(workspace.settings.strong_model, workspace)
    parse_toml(guards_text(workspace), GUARDS_FILE)  # fail before any answer is paid for
    with up_to_date(workspace) as (store, warnings):
        wanted = wanted_rules(store, workspace, names)
        if retry:
            forget_refusals(store, [each.rule.id for each in wanted])
            wanted = [replace(each, refusal=None) for each in wanted]
        result = _Run(store, workspace, model).through(wanted, batch_size, progress)
        result.warnings = (*warnings, *refresh_guards(store, workspace))
    return result


def propose_guard(store: Store, workspace: Workspace, keys: Mapping[str, Any]) -> str:
    """Vet one guard as `compile` would, and append it. Gives its entry; a `KeiError`, why not."""
    rule, fragment = cited(store, keys.get("rule"))
    wanted = Wanted(next(with_feedback(store, [rule])), fragment, "")
    (entry,) = entries_for(wanted, {**keys, "guards": [dict(keys)]}, AcceptedText(store, workspace))
    with store.transaction():
        if entry not in guards_text(workspace):
            amend(workspace, [entry], outdated(store, guards_text(workspace), {rule.id}))
        refresh_guards(store, workspace)
    return entry


class _Run:
    def __init__(self, store: Store, workspace: Workspace, model: StrongModel) -> None:
        self._store, self._workspace, self._model = store, workspace, model
        self._accepted = AcceptedText(store, workspace)
        self._result = Compiled()

    def through(self, wanted: list[Wanted], size: int, progress: Progress) -> Compiled:
        result = self._result
        queue = deque(batches(self._still_open(wanted), size))
        while queue and len(result.failures) < MAX_FAILURES:
            batch = queue.popleft()
            request = request_for(batch)
            done = len(result.guarded) + len(result.judgement) + len(result.refused)
            progress(done, len(wanted), f"asking for {request.name}")
            (reply,) = self._model.ask([request])
            if reply.status == "pending":
                result.pending.append(reply.reason)
            elif not reply.text:
                result.failures.append(reply.reason)
            elif repairs := self._still_open(self._take(batch, reply)):
                queue.appendleft(repairs)
        closed = {*result.guarded, *result.judgement, *result.refused}
        result.left = [each.rule.id for each in wanted if each.rule.id not in closed]
        return result

    def _still_open(self, wanted: list[Wanted]) -> list[Wanted]:
        for each in wanted:
            if each.refusal and each.refusal.rounds >= MAX_ROUNDS:
                self._result.refused[each.rule.id] = each.refusal.problem
        return [each for each in wanted if each.rule.id not in self._result.refused]

    def _take(self, batch: list[Wanted], reply: Reply) -> list[Wanted]:
        """Keep what stands up, and give back the rest with what was wrong."""
        proposals = _by_rule(reply.data)
        kept: dict[str, list[str]] = {}
        refused = []
        for each in batch:
            proposal = proposals.get(each.rule.id, {})
            try:
                kept[each.rule.id] = entries_for(each, proposal, self._accepted)
            except KeiError as error:
                refusal = _refusal(each, batch[0].rule.id, proposal, reply.reason or error.message)
                refused.append(replace(each, refusal=refusal))
            else:
                fate = self._result.guarded if proposal.get("guards") else self._result.judgement
                fate.append(each.rule.id)
        self._save(kept, [each.refusal for each in refused if each.refusal])
        return refused

    def _save(self, kept: Mapping[str, list[str]], refused: list[Refusal]) -> None:
        with self._store.transaction():
            if kept:
                old = outdated(self._store, guards_text(self._workspace), kept.keys())
                amend(self._workspace, [entry for new in kept.values() for entry in new], old)
            forget_refusals(self._store, kept.keys())
            add_refusals(self._store, refused)


def _by_rule(data: Any) -> dict[str, dict[str, Any]]:
    listed = data.get("rules") if isinstance(data, dict) else data
    entries = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
    return {str(entry.get("rule")): entry for entry in entries}


def _refusal(wanted: Wanted, batch: str, proposal: Mapping[str, Any], problem: str) -> Refusal:
    rounds = wanted.refusal.rounds + 1 if wanted.refusal else 1
    answer = json.dumps(proposal) if proposal else ""
    return Refusal(wanted.rule.id, wanted.fragment.body_sha, batch, rounds, answer, problem)
