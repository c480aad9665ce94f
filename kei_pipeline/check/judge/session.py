"""Run the judge for a check: connect to the model, calibrate it, and judge each target."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from kei_pipeline.check.judge.calibration import Calibration, Calibrator
from kei_pipeline.check.judge.context import JudgeContextBuilder, open_semantic_ranker
from kei_pipeline.check.judge.plan import JudgePlan
from kei_pipeline.check.judge.pool import JudgeServerPool
from kei_pipeline.check.judge.questions import QuestionSelector
from kei_pipeline.check.judge.shards import save_verdicts
from kei_pipeline.check.report import ChunkPromptContext
from kei_pipeline.check.scope import ApplicableRules, JudgeResult, RelatedHistory, skip_judging
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.llm.ollama import ModelInfo
from kei_pipeline.llm.providers import describe_judge_model, open_judge_servers
from kei_pipeline.llm.types import ModelError
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding, ProgressCallback
from kei_pipeline.store import Store
from kei_pipeline.store.reports import count_model_feedback
from kei_pipeline.text.display import format_duration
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
        self._model = describe_judge_model(workspace.settings.model)
        self._selector = QuestionSelector(store, batches=not self._model.in_ollama)
        self._unavailable_reason = ""
        self.calibration: Calibration | None = None
        """The model's calibration, once it has judged."""

    @contextmanager
    def open_session(self) -> Iterator["JudgeSession"]:
        """Connect to the model and calibrate it. Raises `ModelError` if no host has the model."""
        store, workspace, settings = self._store, self._workspace, self._workspace.settings
        with (
            open_judge_servers(workspace) as (model, servers, host_errors),
            open_semantic_ranker(store, workspace) as ranker,
        ):
            builder = JudgeContextBuilder(store, self._related, model, settings.window, ranker)
            pool = JudgeServerPool(servers, host_errors)
            yield JudgeSession(
                store, self._selector, builder, model, pool, settings.budget, self._progress
            )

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
            results = [session.judge(session.plan(*pair)) for pair in targets]
            self._unavailable_reason = session.unavailable_reason
            self.calibration = session.calibration
        reported = " ".join({reason for result in results for reason in result.unchecked})
        warnings = (message for message in session.list_warnings() if message not in reported)
        return results, [Notice(None, None, message) for message in warnings]

    def contexts(self, targets: ScopedTargets, *, embed: bool) -> Iterator[ChunkPromptContext]:
        """Yield what the model would get for each chunk. Without `embed`, no server is called."""
        store, window = self._store, self._workspace.settings.window
        with open_semantic_ranker(store, self._workspace, enabled=embed) as ranker:
            builder = JudgeContextBuilder(store, self._related, self._model, window, ranker)
            for target, scope in targets:
                yield from builder.explain(target, scope, self._selector.select(target, scope))


class JudgeSession:
    """Judges targets with one connected model. Creating a session calibrates the model."""

    def __init__(
        self,
        store: Store,
        selector: QuestionSelector,
        builder: JudgeContextBuilder,
        model: ModelInfo,
        pool: JudgeServerPool,
        budget: float,
        progress: ProgressCallback,
    ) -> None:
        self._store, self._selector, self._builder = store, selector, builder
        self._model, self._pool, self._budget, self._progress = model, pool, budget, progress
        self._feedback = count_model_feedback(store)
        self._calibrator = Calibrator(model, builder.window)
        self.calibration = self._calibrator.run(pool, budget, self._show_progress)
        self._calibration_problem = self._explain_calibration()

    @property
    def unavailable_reason(self) -> str:
        """Why no server is left, or "" while at least one is."""
        return "" if self._pool.servers else "; ".join(self._pool.errors)

    def plan(self, target: CheckTarget, scope: ApplicableRules) -> JudgePlan:
        questions = self._selector.select(target, scope)
        return JudgePlan(self._store, self._builder, self._model, target, scope, questions)

    def judge(self, plan: JudgePlan) -> JudgeResult:
        """Answer a plan's questions within the budget, and cache each verdict as it arrives."""
        label = f"Judging {plan.target.path}"
        self._show_progress(plan.done, plan.total, label)
        for result in self._pool.answer_shards(plan.shards(), self._budget):
            save_verdicts(self._store, result)
            plan.add_result(result)
            self._show_progress(plan.done, plan.total, label)
        return self._summarize(plan)

    def list_warnings(self) -> list[str]:
        """Report the hosts that failed, and a calibration that did not pass or was not saved."""
        if not self._pool.servers:
            return [self.unavailable_reason]
        messages = [*self._pool.errors, self._calibration_problem, self._calibrator.save_error]
        return list(filter(None, messages))

    def _show_progress(self, done: int, total: int, label: str) -> None:
        if done < total and (pace := self._pool.seconds_per_question):
            label += f" (about {format_duration((total - done) * pace)} to finish)"
        self._progress(done, total, label)

    def _summarize(self, plan: JudgePlan) -> JudgeResult:
        unchecked = plan.count_failed_rules()
        stalled = plan.done < plan.total and not (self._pool.servers and plan.done)
        failed = stalled or bool(unchecked)
        if unasked := plan.count_unasked_rules():
            unchecked[self._stop_reason()] = unasked
        answered_all = not unchecked
        trusted = self.calibration.get_cutoff(plan.target.kind).recall > 0
        if not trusted and (judged := plan.count_judged_rules()):
            problem = self._calibration_problem or (
                f"in its calibration, {self._model.name} found no violation in this kind of text"
            )
            unchecked[f"{problem}; --show-hidden shows its findings"] = judged
        findings, near_misses = self._sort_candidates(plan)
        return JudgeResult(
            findings=tuple(findings),
            near_misses=tuple(near_misses),
            unchecked=unchecked,
            covered=plan.count_covered_rules() if trusted or not plan.total else 0,
            gradable=trusted and not failed,
            trusted=trusted,
            answered_all=answered_all,
            seconds_left=plan.count_unasked_questions() * (self._pool.seconds_per_question or 0),
        )

    def _sort_candidates(self, plan: JudgePlan) -> tuple[list[Finding], list[Finding]]:
        """Return the findings and the near misses, with calibrated confidences."""
        usual = self.calibration.get_cutoff(plan.target.kind)
        lowest = usual.adjust(min([0, *self._feedback.values()]))
        findings: list[Finding] = []
        near_misses: list[Finding] = []
        for found in plan.list_candidates(lowest.near_miss):
            cutoff = usual.adjust(self._feedback.get(found.rule.id, 0))
            if (probability := found.confidence) > cutoff.near_miss:
                calibrated = found._replace(confidence=round(cutoff.to_confidence(probability), 3))
                (findings if probability > cutoff.finding else near_misses).append(calibrated)
        return findings, near_misses

    def _stop_reason(self) -> str:
        return self.unavailable_reason or (
            f"the model's time budget of {self._budget:g} s ran out;"
            " check again to continue, or raise --budget"
        )

    def _explain_calibration(self) -> str:
        """Return why the model's verdicts are not trusted, or "" if they are."""
        calibration, pace = self.calibration, self._pool.seconds_per_question
        if calibration.status != "unfinished":
            return calibration.summary if calibration.status == "chance" else ""
        reason = self._calibrator.bad_reply or self._stop_reason()
        if pace and not self._calibrator.bad_reply:
            reason += f" (it needs about {format_duration(calibration.questions_left * pace)} more)"
        return f"{calibration.summary}: {reason}"
