"""Run the judge for a check: connect to the model, test it, and judge each target."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from kei_pipeline.check.judge.packs import (
    JudgeContextBuilder,
    RankedQuestion,
    RuleQuestionBuilder,
    open_semantic_ranker,
)
from kei_pipeline.check.judge.plan import JudgePlan
from kei_pipeline.check.judge.pool import JudgeServerPool
from kei_pipeline.check.judge.self_test import run_self_test
from kei_pipeline.check.judge.shards import CONFIRMED_THRESHOLD, save_verdicts
from kei_pipeline.check.report import ChunkPromptContext
from kei_pipeline.check.scope import ApplicableRules, JudgeResult, RelatedHistory, skip_judging
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.llm.ollama import ModelInfo
from kei_pipeline.llm.providers import open_judge_servers
from kei_pipeline.llm.types import ModelError
from kei_pipeline.notices import Notice
from kei_pipeline.records import ProgressCallback
from kei_pipeline.store import Store
from kei_pipeline.workspace import Workspace

ScopedTargets = Sequence[tuple[CheckTarget, ApplicableRules]]


class ModelCheckStage:
    """The step of a check that uses the model.

    It loads the rules once, and does not try an unavailable model a second time.
    """

    def __init__(
        self,
        store: Store,
        workspace: Workspace,
        related: RelatedHistory,
        progress: ProgressCallback,
    ) -> None:
        self._store = store
        self._workspace = workspace
        self._related = related
        self._progress = progress
        self._questions = RuleQuestionBuilder(store)
        self._unavailable_reason = ""

    @contextmanager
    def open_session(self) -> Iterator["JudgeSession"]:
        """Connect to the model and test it. Raises `ModelError` if no host has the model."""
        store, workspace, settings = self._store, self._workspace, self._workspace.settings
        with (
            open_judge_servers(workspace) as (model, servers, host_errors),
            open_semantic_ranker(store, workspace) as ranker,
        ):
            builder = JudgeContextBuilder(
                store, self._related, model.limit_window(settings.window), ranker
            )
            pool = JudgeServerPool(servers, host_errors)
            yield JudgeSession(store, builder, model, pool, settings.budget, self._progress)

    def plan(
        self, session: "JudgeSession", target: CheckTarget, scope: ApplicableRules
    ) -> JudgePlan:
        return session.plan(target, scope, self._questions.build(scope))

    def judge_all(self, targets: ScopedTargets) -> tuple[list[JudgeResult], list[Notice]]:
        """Return a result per target, and the warnings that those results do not already give."""
        with ExitStack() as stack:
            if not self._unavailable_reason:
                try:
                    session = stack.enter_context(self.open_session())
                except ModelError as error:
                    self._unavailable_reason = error.message
            if reason := self._unavailable_reason:
                return [skip_judging(target, scope, reason) for target, scope in targets], []
            results = [session.judge(self.plan(session, *pair)) for pair in targets]
            self._unavailable_reason = session.unavailable_reason
        reported = " ".join({reason for result in results for reason in result.unchecked})
        return results, [notice for notice in session.warnings() if notice.message not in reported]

    def contexts(self, targets: ScopedTargets, *, embed: bool) -> Iterator[ChunkPromptContext]:
        """Yield what the model would get for each chunk. Without `embed`, no server is called."""
        with open_semantic_ranker(self._store, self._workspace, enabled=embed) as ranker:
            window = self._workspace.settings.window
            builder = JudgeContextBuilder(self._store, self._related, window, ranker)
            for target, scope in targets:
                questions = self._questions.build(scope).values()
                for text_chunk in builder.split_target(target):
                    yield builder.explain(target, scope, text_chunk, questions)


class JudgeSession:
    """Judges targets with one connected model. Creating a session runs the model's self-test."""

    def __init__(
        self,
        store: Store,
        builder: JudgeContextBuilder,
        model: ModelInfo,
        pool: JudgeServerPool,
        budget: float,
        progress: ProgressCallback,
    ) -> None:
        self._store = store
        self._builder = builder
        self._model = model
        self._pool = pool
        self._budget = budget
        self._progress = progress
        self._self_test = run_self_test(store, pool, model, builder.window, budget, progress)

    @property
    def unavailable_reason(self) -> str:
        """Why no server is left, or "" while at least one is."""
        return "" if self._pool.servers else "; ".join(self._pool.errors)

    def plan(
        self, target: CheckTarget, scope: ApplicableRules, questions: Mapping[str, RankedQuestion]
    ) -> JudgePlan:
        return JudgePlan(self._store, self._builder, self._model, target, scope, questions)

    def judge(self, plan: JudgePlan) -> JudgeResult:
        """Answer a plan's questions within the budget, and cache each verdict as it arrives."""
        label = f"Judging {plan.target.path}"
        self._progress(plan.done, plan.total, label)
        for result in self._pool.answer_shards(plan.shards(), self._budget):
            save_verdicts(self._store, result)
            plan.add_result(result)
            self._progress(plan.done, plan.total, label)
        return self._summarize(plan)

    def warnings(self) -> list[Notice]:
        """Report hosts that failed while others continued, and a self-test that did not pass."""
        host_errors = self._pool.errors if self._pool.servers else []
        messages = [*host_errors, self._self_test_problem()]
        return [Notice(None, None, message) for message in messages if message]

    def _summarize(self, plan: JudgePlan) -> JudgeResult:
        unchecked = plan.count_failed_rules()
        stalled = plan.done < plan.total and not (self._pool.servers and plan.done)
        failed = stalled or bool(unchecked)
        if unasked := plan.count_unasked_rules():
            unchecked[self._stop_reason()] = unasked
        answered_all = not unchecked
        trusted = self._self_test.result == "passed"
        if not trusted and (judged := plan.count_judged_rules()):
            unchecked[f"{self._self_test_problem()}; --show-hidden shows its findings"] = judged
        candidates = list(plan.candidate_findings())
        return JudgeResult(
            findings=tuple(c for c in candidates if c.confidence > CONFIRMED_THRESHOLD),
            near_misses=tuple(c for c in candidates if c.confidence <= CONFIRMED_THRESHOLD),
            unchecked=unchecked,
            covered=plan.count_covered_rules() if trusted or not plan.total else 0,
            gradable=trusted and not failed,
            trusted=trusted,
            answered_all=answered_all,
        )

    def _stop_reason(self) -> str:
        return self.unavailable_reason or (
            f"the model's time budget of {self._budget:g} s ran out;"
            " check again to continue, or raise --budget"
        )

    def _self_test_problem(self) -> str:
        """Return why the model's verdicts are not trusted, or "" if they are."""
        test, name = self._self_test, self._model.name
        if test.result == "chance":
            score = f"{test.right} of {test.right + test.wrong} answers correct"
            return f"{name} failed its self-test ({score}); use a larger model"
        if test.result == "unfinished":
            return f"the self-test of {name} is unfinished: {test.bad_reply or self._stop_reason()}"
        return ""
