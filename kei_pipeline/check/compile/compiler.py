"""Request guards batch by batch. Results are saved after each batch, so a run can be resumed.

A guard that passes its examples is backtested. If it finds anything in work that the team has
accepted, the model is shown some of the findings, and must confirm or repair the guard.

`compile_guards` runs the whole loop. An agent that answers the requests itself, over MCP, uses
`next_compile_request`, `submit_compile_answers` and `propose_guard` instead.
"""

import json
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

from kei_pipeline.check.backtest import BacktestViolation, GuardBacktester
from kei_pipeline.check.compile.batches import (
    REVIEW_PREFIX,
    RuleToCompile,
    add_feedback_examples,
    find_rules_to_compile,
    split_into_batches,
)
from kei_pipeline.check.compile.prompt import build_guard_compile_request, describe_repository
from kei_pipeline.check.compile.proposals import (
    GuardProposal,
    format_guard_proposals_as_toml,
    format_review_findings,
    parse_guard_proposal,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.llm.parallel import parallel_map
from kei_pipeline.llm.providers import (
    CompletionRequest,
    StrongModel,
    open_strong_model,
)
from kei_pipeline.llm.types import HOSTED_PROVIDERS
from kei_pipeline.notices import Notice
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.roots import GUARDS_FILE
from kei_pipeline.rulebook.guards.binding import find_outdated_guard_entries, resolve_rule
from kei_pipeline.rulebook.guards.config import (
    GuardsFileEntry,
    format_guards_file_entry,
    read_guards_file,
    update_guards_file,
)
from kei_pipeline.rulebook.guards.guard_set import GuardSet
from kei_pipeline.rulebook.guards.refresh import refresh_guards
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.store import Store
from kei_pipeline.store.guards import RejectedGuard, delete_rejected_guards, save_rejected_guards
from kei_pipeline.text.display import pluralize
from kei_pipeline.text.tables import parse_toml
from kei_pipeline.workspace import Workspace

BATCH_SIZE = 25
MAX_ROUNDS = 3
MAX_ROUNDS_WITH_REVIEWS = 5
MAX_FAILURES = 3  # after this many unanswered requests, the model is considered unavailable

_FINDINGS_NEEDING_CONFIRMATION = 3
_PARALLEL_PROVIDERS = ("client", *HOSTED_PROVIDERS)
_PARALLEL_REQUESTS = 4
_NEVER_CONFIRMED = (
    "every version of its guard had new findings in accepted work, and the model confirmed none"
)


@dataclass
class CompileResult:
    """The outcome of a run, with rules given by id. The field names are JSON keys."""

    guarded: list[str] = field(default_factory=list)
    judgement: list[str] = field(default_factory=list)
    """The rules that cannot have a guard, and need a reader's judgement."""
    refused: dict[str, str] = field(default_factory=dict)
    """The rules for which every attempt failed, each with the last problem."""
    left: list[str] = field(default_factory=list)
    """The rules that are left for a later run."""
    pending: list[str] = field(default_factory=list)
    """A message for each request that is waiting for an answer."""
    failures: list[str] = field(default_factory=list)
    """A message for each request that failed."""
    warnings: tuple[Notice, ...] = ()
    questions: list[str] = field(default_factory=list)
    """The rules that got a question for the judge."""

    @property
    def summary(self) -> str:
        groups = {
            "now guarded": self.guarded,
            "left for a model to judge": self.judgement,
            "without a valid guard": self.refused,
            "not compiled yet": self.left,
        }
        counts = ", ".join(f"{len(rules)} {label}" for label, rules in groups.items() if rules)
        done = "Every rule has a guard, or is left for a model to judge"
        summary = f"Rules: {counts}" if counts else done
        if self.questions:
            summary += f". Wrote the judge's questions for {pluralize(len(self.questions), 'rule')}"
        return summary


def compile_guards(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    batch_size: int = BATCH_SIZE,
    retry: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> CompileResult:
    """Ask the strong model for guards, and save them in `guards.toml`.

    `names` limits the run to these rule ids and globs of fragment names. `retry` starts again on
    rules whose earlier guards were rejected.
    """
    model = open_strong_model(workspace.settings.strong_model, workspace)
    with open_synced_store(workspace) as (store, warnings):
        compiler = GuardCompiler(store, workspace)
        items = find_rules_to_compile(store, workspace, names)
        if retry:
            delete_rejected_guards(store, [item.rule.id for item in items])
            items = [replace(item, rejection=None) for item in items]
        compiler.run(model, items, batch_size, progress)
        compiler.result.warnings = (*warnings, *refresh_guards(store, workspace))
    return compiler.result


def next_compile_request(store: Store, workspace: Workspace) -> dict[str, Any]:
    """Return the next request, reviews first. `request` is None if no rule needs an answer."""
    compiler = GuardCompiler(store, workspace)
    batches = sorted(compiler.list_batches(), key=lambda batch: batch[0].rejection is None)
    return {
        "request": compiler.make_request(batches[0]).full_text if batches else None,
        "requests_left": len(batches),
        "refused": compiler.result.refused,
    }


def submit_compile_answers(
    store: Store, workspace: Workspace, answers: Sequence[Any]
) -> dict[str, Any]:
    """Process answers as `kei compile` does, except that omitted rules stay pending."""
    compiler = GuardCompiler(store, workspace)
    answered_ids = _group_answers_by_rule(list(answers)).keys()
    batches = [
        [item for item in batch if item.rule.id in answered_ids or not item.needs_answer]
        for batch in compiler.list_batches()
        if any(item.rule.id in answered_ids for item in batch)
    ]
    if not batches:
        raise KeiError("no answer matches the request; set each `rule` to an id in the request")
    returned = [item for batch in batches for item in compiler.process_reply(batch, list(answers))]
    refresh_guards(store, workspace)
    return {
        "guarded": compiler.result.guarded,
        "judgement": compiler.result.judgement,
        "questions": compiler.result.questions,
        "returned": [item.rule.id for item in returned],
    }


def propose_guard(
    store: Store, workspace: Workspace, keys: Mapping[str, Any], *, confirm: bool = False
) -> str:
    """Test one guard as `kei compile` would, save it, and return its TOML entry.

    Raises `KeiError` with the reason if the guard is rejected. `confirm` skips the backtest.
    """
    rule, fragment = resolve_rule(store, keys.get("rule"))
    item = RuleToCompile(next(add_feedback_examples(store, [rule])), fragment)
    item = replace(item, needs_question=False)
    proposal = parse_guard_proposal(item, {**keys, "guards": [dict(keys)]})
    compiler = GuardCompiler(store, workspace)
    violations = [] if confirm else compiler.backtest([proposal]).get(rule.id, [])
    if len(violations) >= _FINDINGS_NEEDING_CONFIRMATION:
        advice = "repair it, or if these are real violations, propose it again with `confirm`"
        lines = [
            f"the guard reports work that was already accepted; {advice}",
            *format_review_findings(violations),
        ]
        raise KeiError("\n".join(lines))
    compiler.save([proposal])
    refresh_guards(store, workspace)
    return format_guard_proposals_as_toml([proposal])[0]


class GuardCompiler:
    """Turns a model's answers into entries of `guards.toml`, and collects the outcome."""

    def __init__(self, store: Store, workspace: Workspace) -> None:
        parse_toml(read_guards_file(workspace), GUARDS_FILE)  # fail before paying for any request
        self._store, self._workspace = store, workspace
        self._backtest = GuardBacktester(store, workspace)
        self.result = CompileResult()

    def run(
        self,
        model: StrongModel,
        items: list[RuleToCompile],
        batch_size: int,
        progress: ProgressCallback,
    ) -> None:
        """Send requests, repairs included, until none is left or the model is unavailable."""
        result = self.result
        is_parallel = model.name.partition(":")[0] in _PARALLEL_PROVIDERS
        concurrency = _PARALLEL_REQUESTS if is_parallel else 1
        queue = deque(split_into_batches(self._drop_exhausted(items), batch_size))
        unanswered: list[RuleToCompile] = []
        while queue:
            done = len(items) - len(unanswered) - sum(map(len, queue))
            batches = [queue.popleft() for _ in range(min(concurrency, len(queue)))]
            requests = list(map(self.make_request, batches))
            progress(done, len(items), f"asking for {requests[0].name}")
            replies = parallel_map(lambda request: model.ask([request])[0], requests)
            for batch, reply in zip(batches, replies, strict=True):
                if reply.text:
                    rejected = self.process_reply(batch, reply.data, reply.reason)
                    if retries := self._drop_exhausted(rejected):
                        queue.appendleft(retries)
                else:
                    messages = result.pending if reply.status == "pending" else result.failures
                    messages.append(reply.reason)
                    unanswered += batch
            if len(result.failures) >= MAX_FAILURES or any(r.unavailable for r in replies):
                break
        result.left = [item.rule.id for item in chain(unanswered, *queue) if item.needs_answer]

    def list_batches(self) -> list[list[RuleToCompile]]:
        """Return the batches of all the items that are still to be answered."""
        items = find_rules_to_compile(self._store, self._workspace)
        return split_into_batches(self._drop_exhausted(items), BATCH_SIZE)

    def make_request(self, batch: Sequence[RuleToCompile]) -> CompletionRequest:
        return build_guard_compile_request(batch, self._repository_description)

    def process_reply(
        self, batch: Sequence[RuleToCompile], data: Any, parse_error: str = ""
    ) -> list[RuleToCompile]:
        """Save the acceptable proposals, and return the other items with their rejections."""
        given = _group_answers_by_rule(data)
        answers = {
            item.rule.id: _resolve_confirmed_answer(item, given.get(item.rule.id, {}))
            for item in batch
        }
        proposals, problems = [], {}
        for item in batch:
            if parse_error:
                problems[item.rule.id] = parse_error
                continue
            try:
                proposals.append(parse_guard_proposal(item, answers[item.rule.id]))
            except KeiError as error:
                problems[item.rule.id] = error.message
        problems |= self._find_needed_reviews(proposals)
        batch_id = batch[0].rule.id
        rejected = [
            _reject_guard_answer(item, batch_id, answers[item.rule.id], problems[item.rule.id])
            for item in batch
            if item.rule.id in problems
        ]
        self.save([each for each in proposals if each.item.rule.id not in problems], rejected)
        return rejected

    def backtest(self, proposals: Sequence[GuardProposal]) -> dict[str, list[BacktestViolation]]:
        """Return the findings by rule id: first in recent commits, then in the working tree."""
        guards = GuardSet(tuple(guard for each in proposals for guard in each.active_guards))
        violations = self._backtest.run_on_commits(guards) + self._backtest.run_on_files(guards)
        by_rule = defaultdict(list)
        for violation in violations:
            by_rule[violation.finding.rule.id].append(violation)
        return by_rule

    def save(
        self, proposals: Sequence[GuardProposal], rejected: Sequence[RuleToCompile] = ()
    ) -> None:
        """Write the proposals to `guards.toml`, and the rejections to the store."""
        items = [*(proposal.item for proposal in proposals), *rejected]
        reviewed = {
            item.fragment.name: item.fragment.body_sha for item in items if not item.is_rule
        }
        entries = format_guard_proposals_as_toml(proposals) + [
            format_guards_file_entry("reviewed", {"rule": name, "written_for": sha})
            for name, sha in reviewed.items()
        ]
        decided = {proposal.item.rule.id for proposal in proposals}
        guarded = [proposal.item.rule.id for proposal in proposals if proposal.guards]
        with self._store.transaction():
            if entries:
                text = read_guards_file(self._workspace)
                names = {*decided, *reviewed}
                outdated = find_outdated_guard_entries(self._store, text, names, guarded)
                # An outdated entry may also cover other rules, for which it is still valid.
                kept = [_format_entry_for_rules(entry, rest) for entry, rest in outdated if rest]
                update_guards_file(
                    self._workspace, kept + entries, [entry for entry, _ in outdated]
                )
            delete_rejected_guards(self._store, decided)
            save_rejected_guards(
                self._store, [item.rejection for item in rejected if item.rejection]
            )
        self.result.guarded += guarded
        for proposal in proposals:
            item = proposal.item
            if item.is_rule and item.needs_guard and not proposal.guards:
                self.result.judgement.append(item.rule.id)
            if any(question.text for question in proposal.questions):
                self.result.questions.append(item.rule.id)

    @cached_property
    def _repository_description(self) -> str:
        return describe_repository(self._backtest.paths)

    def _drop_exhausted(self, items: Sequence[RuleToCompile]) -> list[RuleToCompile]:
        """Return the items that have attempts left, and record the others as refused."""
        for item in items:
            limit = MAX_ROUNDS_WITH_REVIEWS if item.awaits_review else MAX_ROUNDS
            if item.rejection and item.rejection.rounds >= limit:
                problem = _NEVER_CONFIRMED if item.awaits_review else item.rejection.problem
                self.result.refused[item.rule.id] = problem
        return [item for item in items if item.rule.id not in self.result.refused]

    def _find_needed_reviews(self, proposals: Sequence[GuardProposal]) -> dict[str, str]:
        """Return a review request for each rule with findings that the model has not yet seen."""
        unconfirmed = [
            proposal for proposal in proposals if not _is_guard_proposal_confirmed(proposal)
        ]
        by_rule = self.backtest(unconfirmed)
        reviews = {}
        for item in (proposal.item for proposal in unconfirmed):
            violations = by_rule.get(item.rule.id, [])
            findings = format_review_findings(violations)
            last_review = item.rejection.problem if item.rejection and item.awaits_review else ""
            if not all(finding in last_review for finding in findings):
                heading = (
                    f"{REVIEW_PREFIX}it fires in {_describe_violation_counts(violations)}, such as:"
                )
                reviews[item.rule.id] = "\n".join([heading, *findings])
        return reviews


def _describe_violation_counts(violations: Sequence[BacktestViolation]) -> str:
    commits = {violation.commit for violation in violations if violation.commit}
    files = {violation.target.path for violation in violations if not violation.commit}
    return f"{pluralize(len(commits), 'recent commit')} and {pluralize(len(files), 'sampled file')}"


def _group_answers_by_rule(data: Any) -> dict[str, dict[str, Any]]:
    """Return one answer per rule id. Entries may share a rule, or name several."""
    entries = data.get("rules") if isinstance(data, dict) else data
    answers: dict[str, dict[str, Any]] = {}
    for entry in entries if isinstance(entries, list) else ():
        if not isinstance(entry, dict):
            continue
        rules = entry.get("rule")
        for rule_id in map(str, rules if isinstance(rules, list) else [rules]):
            earlier = answers.get(rule_id, {})
            answers[rule_id] = earlier | {k: v for k, v in entry.items() if v and k != "rule"}
            for key in ("guards", "questions"):
                if all(isinstance(each.get(key), list) for each in (earlier, entry)):
                    answers[rule_id][key] = earlier[key] + entry[key]
    return answers


def _resolve_confirmed_answer(item: RuleToCompile, answer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Replace a bare confirmation with the earlier answer that it confirms."""
    is_new = answer.get("guards") or answer.get("judgement")
    if answer.get("confirm") and not is_new and item.rejection and item.awaits_review:
        confirmed: Mapping[str, Any] = json.loads(item.rejection.answer)
        return confirmed
    return answer


def _is_guard_proposal_confirmed(proposal: GuardProposal) -> bool:
    """Return whether a proposal repeats the guards that the model was asked to review."""
    item = proposal.item
    if item.rejection is None or not item.awaits_review:
        return False
    return parse_guard_proposal(item, json.loads(item.rejection.answer)).guards == proposal.guards


def _reject_guard_answer(
    item: RuleToCompile, batch_id: str, answer: Mapping[str, Any], problem: str
) -> RuleToCompile:
    rounds = item.rejection.rounds + 1 if item.rejection else 1
    text = json.dumps(answer) if answer else ""
    rejection = RejectedGuard(item.rule.id, item.fragment.body_sha, batch_id, rounds, text, problem)
    return replace(item, rejection=rejection)


def _format_entry_for_rules(entry: GuardsFileEntry, rule_ids: list[object]) -> str:
    keys = {key: value for key, value in entry.keys.items() if key != "compiled"}
    return format_guards_file_entry(entry.table, keys | {"rule": rule_ids})
