"""Measure the accuracy of each layer of the checker on labelled cases (`kei eval`).

A guide is a folder with rule files and cases. Each case is checked against the guide's whole
rulebook, in an in-memory store. The layers are:

- `file`: the guards in the guide's `guards.toml`;
- `derived`: the guards derived from the wording of the rules;
- `guards`: both together, as `kei check` runs them;
- `triggers`: every rule that the model would be asked about, if `guards.toml` has questions;
- `model`: the model alone;
- `both`: the guards and the model together, on the cases that the model read.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kei_pipeline.check.checker import NO_ACTION_GUARDS, Checker, CheckOptions
from kei_pipeline.check.guard_runner import make_command_target, make_file_edit_target
from kei_pipeline.check.judge.calibration import Calibration, calibrate_model
from kei_pipeline.check.judge.chunks import split_into_chunks
from kei_pipeline.check.judge.questions import QuestionSelector
from kei_pipeline.check.scope import select_rules
from kei_pipeline.check.targets import STDIN, CheckTarget, make_check_target
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.llm.types import ModelError
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.records import ProgressCallback, Rule, ignore_progress
from kei_pipeline.roots import GUARDS_FILE
from kei_pipeline.rulebook.guards.binding import resolve_rule
from kei_pipeline.rulebook.guards.config import read_guards_file
from kei_pipeline.rulebook.guards.guard_set import GuardSet
from kei_pipeline.rulebook.guards.loading import load_derived_guards, load_guards, load_questions
from kei_pipeline.rulebook.sync import sync_rulebook
from kei_pipeline.scores import Score
from kei_pipeline.settings import Settings
from kei_pipeline.sources.cases import (
    CASES_FILE,
    FILES_FILE,
    LabeledEvalCase,
    find_eval_case_folders,
    read_eval_cases,
    read_rule_files,
)
from kei_pipeline.store import Store, open_store
from kei_pipeline.store.rulebook import load_rule_ids_by_selector
from kei_pipeline.workspace import Workspace, real_path

_DIGITS = 6

_Layer = Callable[[CheckTarget], tuple[list[Rule], bool]]
"""Returns the rules that it reports on a target, and whether it left any rule unchecked."""


@dataclass(frozen=True, slots=True)
class EvaluationCaseOutcome:
    """The result of one layer on one case."""

    case: str
    violates: bool
    """Whether the case is labelled as breaking its rule."""
    reported: bool
    """Whether the layer reported that rule."""
    other_sections: frozenset[str]
    """The other sections whose rules the layer reported."""
    seconds: float
    unchecked: bool = False
    """Whether the model failed to answer for some rule."""

    def combine(self, other: "EvaluationCaseOutcome") -> "EvaluationCaseOutcome":
        return replace(
            self,
            reported=self.reported or other.reported,
            other_sections=self.other_sections | other.other_sections,
            seconds=self.seconds + other.seconds,
            unchecked=self.unchecked or other.unchecked,
        )


@dataclass(frozen=True)
class CheckLayerEvaluation:
    """The results of one layer on a set of cases."""

    outcomes: tuple[EvaluationCaseOutcome, ...]

    @cached_property
    def score(self) -> Score[int]:
        """Its items are positions in `outcomes`, since different guides may use the same ids."""
        outcomes = dict(enumerate(self.outcomes))
        violating = {index for index, outcome in outcomes.items() if outcome.violates}
        reported = {index for index, outcome in outcomes.items() if outcome.reported}
        return Score(violating, reported, negatives=outcomes.keys() - violating, digits=_DIGITS)

    def as_json(self) -> dict[str, Any]:
        return {
            "cases": len(self.outcomes),
            "recall": self.score.recall,
            "falseAlarms": self.score.false_positive_rate,
            "balancedAccuracy": self.score.balanced_accuracy,
            "otherRules": _mean([len(outcome.other_sections) for outcome in self.outcomes]),
            "msPerCase": _mean([1000 * outcome.seconds for outcome in self.outcomes]),
            "unchecked": sum(outcome.unchecked for outcome in self.outcomes),
        }

    def mistakes(self) -> dict[str, list[str]]:
        """Return the ids of the cases that the layer got wrong."""
        return {
            "missed": [self.outcomes[i].case for i in sorted(self.score.missed)],
            "falselyReported": [self.outcomes[i].case for i in sorted(self.score.unexpected)],
        }


@dataclass(frozen=True)
class EvaluationResult:
    guides: Mapping[str, Mapping[str, CheckLayerEvaluation]]
    """The results by guide, then by layer."""
    model: str | None
    """The name of the model that was measured, if any."""
    warnings: tuple[Notice, ...] = ()
    calibration: Calibration | None = None

    @property
    def layers(self) -> dict[str, CheckLayerEvaluation]:
        """The results of each layer, over all the guides that have that layer."""
        pooled: dict[str, tuple[EvaluationCaseOutcome, ...]] = {}
        for layers in self.guides.values():
            for layer, result in layers.items():
                pooled[layer] = pooled.get(layer, ()) + result.outcomes
        return {layer: CheckLayerEvaluation(outcomes) for layer, outcomes in pooled.items()}

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "calibration": self.calibration.as_json() if self.calibration else None,
            "layers": {layer: result.as_json() for layer, result in self.layers.items()},
            "guides": {
                guide: {name: each.as_json() | each.mistakes() for name, each in layers.items()}
                for guide, layers in self.guides.items()
            },
            "warnings": [asdict(warning) for warning in self.warnings],
        }


def evaluate_checker(
    workspace: Workspace,
    folder: Path,
    *,
    model: bool = True,
    sample: int | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> EvaluationResult:
    """Evaluate every guide under a folder.

    The model and its hosts come from `workspace`. The model reads `sample` cases per guide.
    """
    guide_folders = find_eval_case_folders(folder)
    evaluator = _CheckerEvaluator(workspace, progress)
    calibration = evaluator.calibrate() if model else None
    results = {}
    for guide_folder in guide_folders:
        source = Workspace(real_path(guide_folder), workspace.settings, allowed=workspace.allowed)
        cases = read_eval_cases(source.locate(CASES_FILE), str(guide_folder / CASES_FILE))
        # A scratch store copies the given file. This path cannot exist, so the store is empty.
        with (
            _open_style_guide_workspace(guide_folder, workspace) as guide,
            open_store(guide.root / CASES_FILE / "none", scratch=True) as store,
        ):
            evaluator.add_warnings(guide_folder, sync_rulebook(store, guide).warnings)
            guards = load_guards(store, guide)
            evaluator.add_warnings(guide_folder, guards.warnings)
            evaluator.add_warnings(guide_folder, _find_unknown_case_rule_labels(store, cases))
            layers = evaluator.run_guard_layers(store, guide, guards, cases)
            if load_questions(store):
                layers["triggers"] = evaluator.run_trigger_layer(store, guide, cases)
            if calibration:
                sampled = _sample_cases(cases, sample, seed)
                layers["model"] = evaluator.run_model_layer(store, guide, sampled)
                by_guards = dict(zip(cases, layers["guards"].outcomes, strict=True))
                by_model = zip(sampled, layers["model"].outcomes, strict=True)
                combined = (outcome.combine(by_guards[case]) for case, outcome in by_model)
                layers["both"] = CheckLayerEvaluation(tuple(combined))
        results[source.root.name] = layers
    model_name = calibration.model if calibration else None
    warnings = tuple(dict.fromkeys(evaluator.warnings))
    return EvaluationResult(results, model_name, warnings, calibration)


@dataclass
class _CheckerEvaluator:
    """Runs the layers, and collects their warnings."""

    workspace: Workspace
    """The user's workspace."""
    progress: ProgressCallback
    warnings: list[Notice] = field(default_factory=list)

    def add_warnings(self, guide_folder: Path, notices: Iterable[Notice]) -> None:
        self.warnings += (replace(n, path=n.path and str(guide_folder / n.path)) for n in notices)

    def calibrate(self) -> Calibration | None:
        try:
            return calibrate_model(self.workspace, self.progress)
        except ModelError as error:
            self.warnings.append(Notice(None, None, f"the model is not measured: {error}"))
            return None

    def run_guard_layers(
        self, store: Store, guide: Workspace, guards: GuardSet, cases: Sequence[LabeledEvalCase]
    ) -> dict[str, CheckLayerEvaluation]:
        written = guards.only("file")
        layers = {"file": written} if written.active else {}
        layers |= {"derived": load_derived_guards(store), "guards": guards}
        options = CheckOptions(model=False, suppress=False)
        return {
            name: self._run_checker(name, Checker(store, guide, options, guard_set), guide, cases)
            for name, guard_set in layers.items()
        }

    def run_trigger_layer(
        self, store: Store, guide: Workspace, cases: Sequence[LabeledEvalCase]
    ) -> CheckLayerEvaluation:
        """Report whatever the model would be asked. No model can have a higher recall."""
        selector, rule_ids = QuestionSelector(store), load_rule_ids_by_selector(store)

        def list_asked_rules(target: CheckTarget) -> tuple[list[Rule], bool]:
            if target.is_action:
                return [], False
            questions = selector.select(target, select_rules(target, rule_ids, ()))
            chunks = split_into_chunks(target, guide.settings.window // 3, small=True)
            triggered = set().union(*(keys for _, keys in questions.pair_with(chunks)))
            asked = (q for k, q in questions.by_key.items() if k in triggered or q.matches is None)
            return [rule for question in asked for rule in question.rules], False

        return self._run_layer("triggers", list_asked_rules, guide, cases)

    def run_model_layer(
        self, store: Store, guide: Workspace, cases: Sequence[LabeledEvalCase]
    ) -> CheckLayerEvaluation:
        """Run the model without guards, so that it is asked about every rule."""
        # The user's workspace is used because a model's name may contain a path from its root.
        options = CheckOptions(show_hidden=True, suppress=False)
        checker = Checker(store, self.workspace, options, GuardSet())
        return self._run_checker("model", checker, guide, cases)

    def _run_checker(
        self, name: str, checker: Checker, guide: Workspace, cases: Sequence[LabeledEvalCase]
    ) -> CheckLayerEvaluation:
        def check(target: CheckTarget) -> tuple[list[Rule], bool]:
            report = checker.check([target])
            self.warnings += (
                w for w in report.warnings if not w.path and w.message != NO_ACTION_GUARDS
            )
            (result,) = report.results
            unchecked = bool(result.model) and not result.answered_all
            return [finding.rule for finding in result.findings], unchecked

        return self._run_layer(name, check, guide, cases)

    def _run_layer(
        self, name: str, layer: _Layer, guide: Workspace, cases: Sequence[LabeledEvalCase]
    ) -> CheckLayerEvaluation:
        outcomes = []
        for done, case in enumerate(cases):
            self.progress(done, len(cases), f"{guide.root.name}: {name}")
            started = time.perf_counter()
            rules, unchecked = layer(_make_case_target(guide, case))
            seconds = time.perf_counter() - started
            score = _score_evaluation_case(guide, case, rules)
            outcomes.append(
                EvaluationCaseOutcome(case.id, case.violates, *score, seconds, unchecked)
            )
        return CheckLayerEvaluation(tuple(outcomes))


@contextmanager
def _open_style_guide_workspace(folder: Path, workspace: Workspace) -> Iterator[Workspace]:
    """Open a guide as a workspace with the user's model settings and the default sources.

    Rule files that are packed in `files.json` are unpacked into a temporary folder. Nothing is
    written to the guide.
    """
    settings = replace(
        workspace.settings, rules=Settings().rules, memory=(), decisions=(), commits=False
    )
    guide = Workspace(real_path(folder), settings, allowed=workspace.allowed)
    if not (folder / FILES_FILE).is_file():
        yield guide
        return
    with TemporaryDirectory(prefix="kei-") as scratch:
        unpacked = Workspace(real_path(scratch) / guide.root.name, settings)
        files = read_rule_files(guide.locate(FILES_FILE), str(folder / FILES_FILE))
        for name, content in (files | {GUARDS_FILE: read_guards_file(guide)}).items():
            path = unpacked.locate(name)
            if isinstance(content, str):
                write_file(path, content)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                path.symlink_to(content)
            except OSError as error:  # Windows allows links only with a privilege
                message = f"cannot create the symbolic link {name}: {error.strerror}"
                raise KeiError(message, str(folder / FILES_FILE)) from None
        yield unpacked


def _sample_cases(
    cases: Sequence[LabeledEvalCase], size: int | None, seed: int
) -> list[LabeledEvalCase]:
    """Return the same sample on every machine, taking violating and compliant cases in turn."""
    shuffled = sorted(cases, key=lambda case: digest(str(seed), case.id))
    violating = [case for case in shuffled if case.violates]
    compliant = [case for case in shuffled if not case.violates]
    alternating = [case for pair in zip_longest(violating, compliant) for case in pair if case]
    return sorted(alternating[:size], key=lambda case: case.line)


def _make_case_target(guide: Workspace, case: LabeledEvalCase) -> CheckTarget:
    if case.kind == "command":
        return make_command_target(guide, case.text)
    if case.kind == "edit":
        return make_file_edit_target(guide, guide.absolute(case.path))
    if case.path and case.kind != "commit":
        return make_check_target(case.path, case.text)
    return CheckTarget(STDIN, case.text, case.kind, case.language)


def _score_evaluation_case(
    guide: Workspace, case: LabeledEvalCase, rules: Sequence[Rule]
) -> tuple[bool, frozenset[str]]:
    """Return whether the reported rules include the labelled one, and their other sections.

    Labels often name a section instead of a rule, so other findings are counted by section. A
    compliant case that gives its rule by file and line follows every rule, so any finding is wrong.
    """

    def is_labelled(rule: Rule) -> bool:
        if case.rule:
            return case.rule in (rule.id, rule.fragment)
        same_file = real_path(guide.absolute(rule.source)) == real_path(guide.absolute(case.source))
        return same_file and rule.line in case.lines

    other_sections = frozenset(rule.fragment for rule in rules if not is_labelled(rule))
    reported = any(map(is_labelled, rules)) if case.rule or case.violates else bool(rules)
    return reported, other_sections


def _find_unknown_case_rule_labels(
    store: Store, cases: Sequence[LabeledEvalCase]
) -> Iterator[Notice]:
    first_lines = {case.rule: case.line for case in reversed(cases) if case.rule}
    for label, line in first_lines.items():
        try:
            resolve_rule(store, label)
        except KeiError as error:
            message = f"the label '{label}' can never be reported: {error.message}"
            yield Notice(CASES_FILE, line, message)


def _mean(values: Sequence[float]) -> float | None:
    return round(sum(values) / len(values), _DIGITS) if values else None
