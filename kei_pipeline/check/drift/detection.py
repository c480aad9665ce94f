"""Check changes with the reef: detect drift, and apply the rules and decisions of the lanes.

Being off lane is a finding only if a rule asks for changes to stay in lane. Such a finding is
advice, and never fails a check.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from kei_pipeline import lexicon
from kei_pipeline.check.checker import Checker, CheckOptions
from kei_pipeline.check.drift.placement import (
    ChangedText,
    ChangeLanePlacement,
    DriftVerdict,
    LaneIndex,
)
from kei_pipeline.check.drift.reef import (
    DriftLane,
    ProjectAreaMap,
    extract_stems,
    load_project_area_map,
)
from kei_pipeline.check.report import CheckReport, TargetCheckResult, compute_grade
from kei_pipeline.check.targets import CheckTarget, ExtraRulesAndDecisions
from kei_pipeline.notices import Notice
from kei_pipeline.records import ALWAYS, Decision, Finding, Fragment, Rule, Source, T, make_rule_id
from kei_pipeline.roots import REEF_FILE
from kei_pipeline.rulebook.former_names import resolve_former_name
from kei_pipeline.rulebook.guards.guard_set import ActiveGuard, GuardSet
from kei_pipeline.rulebook.guards.loading import load_guards
from kei_pipeline.rulebook.selectors import evaluate_selector
from kei_pipeline.sources.git.diffs import ChangedFile
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import (
    find_fragment,
    load_decisions,
    load_rules,
    load_sources,
)
from kei_pipeline.text.globs import GlobExpansionLimitError, make_name_glob_matcher
from kei_pipeline.workspace import Workspace

MAX_DECISIONS_PER_LANE = 3
OFF_LANE_CONFIDENCE = 0.5  # below 1, because a guess from words and paths must not fail a check

_VERDICTS_BY_IMPORTANCE = ("off_lane", "in_lane", "unplaceable")


@dataclass(frozen=True, slots=True)
class DriftResult:
    """The placement of one change, with the rules and decisions of its lanes."""

    verdict: DriftVerdict
    intent: str | None
    """The name of the lane that the message refers to."""
    landed: str | None
    """The name of the lane that the changes are in."""
    extra_context: ExtraRulesAndDecisions = field(default_factory=ExtraRulesAndDecisions)
    commit: str = ""
    """The label of the commit, if a range was checked."""
    has_message: bool = True

    @property
    def explanation(self) -> str:
        if self.verdict == "in_lane":
            return f"the message and the changes are both about {self.intent}"
        changes = f"the changes are in {self.landed or 'no lane'}"
        return f"the message refers to {self.intent or 'no lane'}, but {changes}"

    @property
    def summary(self) -> str:
        """The line about drift in a report."""
        commit = f" in {self.commit}" if self.commit else ""
        if self.verdict == "unplaceable":
            unmatched = "the changes match" if self.intent else "the message matches"
            return f"drift unknown{commit}: {unmatched} no area in {REEF_FILE}"
        label = "drift" if self.verdict == "off_lane" else "no drift"
        return f"{label}{commit}: {self.explanation}"

    def as_json(self) -> dict[str, Any]:
        commit = {"commit": self.commit} if self.commit else {}
        return {"verdict": self.verdict, "intent": self.intent, "landed": self.landed, **commit}


@dataclass(frozen=True)
class ChangeTargetGroup:
    """The targets of one change. The first is its message, if it has one."""

    targets: Sequence[CheckTarget]
    drift: DriftResult | None = None


class DriftChecker:
    """A `Checker` that also applies the rules of each change's lanes. The reef is optional."""

    def __init__(self, store: Store, workspace: Workspace, options: CheckOptions) -> None:
        self._store, self._workspace, self._options = store, workspace, options
        self._checkers: dict[tuple[Rule, ...], Checker] = {}
        self.guards = load_guards(store, workspace)
        reef = load_project_area_map(workspace)
        self.has_reef = reef is not None
        self.detector = DriftDetector(store, reef or ProjectAreaMap())

    def check(self, groups: Sequence[ChangeTargetGroup]) -> CheckReport:
        """Return one report. Its drift is the first that is off lane, or else the first in lane."""
        reports = [self._check_group(group) for group in groups]
        drifts = [group.drift for group in groups if group.drift]
        warnings = [*(w for report in reports for w in report.warnings), *self.detector.warnings]
        context = tuple(chunk for report in reports for chunk in report.context or ())
        return CheckReport(
            results=tuple(result for report in reports for result in report.results),
            warnings=_deduplicate(warnings),
            drift=min(drifts, key=lambda d: _VERDICTS_BY_IMPORTANCE.index(d.verdict), default=None),
            decisions=_deduplicate(decision for report in reports for decision in report.decisions),
            context=context if self._options.show_context else None,
            calibration=next((r.calibration for r in reversed(reports) if r.calibration), None),
        )

    def _check_group(self, group: ChangeTargetGroup) -> CheckReport:
        if (drift := group.drift) is None:
            return self._get_checker(()).check(group.targets)
        context = drift.extra_context
        checker = self._get_checker(context.rules)
        report = checker.check(replace(target, extra_context=context) for target in group.targets)
        results = list(report.results)
        if results and drift.verdict == "off_lane":
            results[0] = self._add_off_lane_finding(results[0], drift, checker)
            results = [_cite_lane_decisions(result, context.decisions) for result in results]
        decisions = (*report.decisions, *context.decisions)
        return replace(report, results=tuple(results), decisions=decisions)

    def _add_off_lane_finding(
        self, result: TargetCheckResult, drift: DriftResult, checker: Checker
    ) -> TargetCheckResult:
        finding = self.detector.make_off_lane_finding(drift, result.target)
        if finding is None or any(other.rule.id == finding.rule.id for other in result.findings):
            return result
        kept, suppressed = checker.suppressor.apply(result.target, [finding])
        return replace(
            result,
            findings=(*kept, *result.findings),
            suppressed=(*suppressed, *result.suppressed),
            grade=result.grade and result.grade * compute_grade(kept, ()) // 100,
        )

    def _get_checker(self, lane_rules: tuple[Rule, ...]) -> Checker:
        if lane_rules not in self._checkers:
            active = (*self.guards.active, *self._make_lane_guards(lane_rules))
            guards = GuardSet(active, self.guards.warnings)
            self._checkers[lane_rules] = Checker(
                self._store, self._workspace, self._options, guards
            )
        return self._checkers[lane_rules]

    def _make_lane_guards(self, lane_rules: Sequence[Rule]) -> Iterator[ActiveGuard]:
        """Yield the guards that a lane adds. In its lane, a rule's selector is ignored."""
        scoped_ids = {rule.id for rule in lane_rules if rule.selector != ALWAYS}
        for active in self.guards.active:
            if active.rule.id in scoped_ids:
                yield active._replace(rule=active.rule._replace(selector=ALWAYS))
        for rule in lane_rules:
            if rule.source == REEF_FILE:
                yield from _derive_inline_guards(rule)


class DriftDetector:
    """Places changes on one reef, and adds the rules and decisions of their lanes."""

    def __init__(self, store: Store, reef: ProjectAreaMap) -> None:
        self.reef = reef
        self._index = LaneIndex(reef)
        self._lane_rules = LaneRules(store, reef, self._index)

    @property
    def warnings(self) -> list[Notice]:
        return [*self.reef.warnings, *self._lane_rules.warnings]

    def detect(self, message: str, changes: Iterable[ChangedText]) -> DriftResult:
        index = self._index
        placement = index.place(index.read_intent(message), index.group_by_lane(changes))
        return replace(self.describe_placement(placement), has_message=bool(message.strip()))

    def describe_placement(self, placement: ChangeLanePlacement) -> DriftResult:
        """Return the result for a placement, with the rules and decisions of both its lanes."""
        lanes = _deduplicate(filter(None, (placement.landed, placement.intent)))
        rules: list[Rule] = []
        decisions: list[Decision] = []
        for lane in lanes:
            rules += self._lane_rules.find_rules(lane)
            decisions += self._lane_rules.find_decisions(lane)[:MAX_DECISIONS_PER_LANE]
        rules += self._lane_rules.standing
        intent = placement.intent.domain if placement.intent else None
        landed = placement.landed.domain if placement.landed else None
        drift = DriftResult(placement.verdict, intent, landed)
        note = (
            f"This work is {drift.verdict.replace('_', ' ')}: {drift.explanation}." if lanes else ""
        )
        context = ExtraRulesAndDecisions(_deduplicate(rules), _deduplicate(decisions), note)
        return replace(drift, extra_context=context)

    def make_off_lane_finding(self, drift: DriftResult, target: CheckTarget) -> Finding | None:
        """Return a finding on the target's first checked line, if a rule says to stay in lane."""
        rules = [
            rule for rule in drift.extra_context.rules if _is_rule_about_change_scope(rule)
        ] or [
            rule
            for rule in self._lane_rules.stay_in_lane_rules
            if evaluate_selector(rule.selector, target.facts)[0] == "yes"
        ]
        if not rules:
            return None
        for number, line in enumerate(target.text.split("\n"), 1):
            if line.strip() and target.checks_lines(number, number):
                location = (target.path, number, len(line) - len(line.lstrip()) + 1)
                why = drift.explanation
                return Finding(rules[0], *location, line.strip(), why, "guard", OFF_LANE_CONFIDENCE)
        return None


class LaneRules:
    """Finds the rules and decisions of each lane. It reads the store lazily."""

    def __init__(self, store: Store, reef: ProjectAreaMap, index: LaneIndex) -> None:
        self._store, self._reef, self._index = store, reef, index
        self._rules_by_lane: dict[DriftLane, list[Rule]] = {}
        self.warnings: list[Notice] = []

    @property
    def standing(self) -> list[Rule]:
        """The rules that the reef lists for every lane."""
        reef = self._reef
        return self.find_rules(
            DriftLane("standing", "", rules=reef.standing, line=reef.standing_line)
        )

    @cached_property
    def stay_in_lane_rules(self) -> list[Rule]:
        """The rules that ask for changes to stay in lane, highest priority first.

        A rule can also get the category `pmu` from its wording alone, as in "no unrelated changes"
        or "run the beta lane". Its author did not ask for drift findings, so such a rule counts
        only if the reef lists it.
        """
        stay_in_lane = lexicon.compile_named_regex("check", "stay_in_lane")
        return [
            rule
            for rule in self._rules
            if rule.category == "pmu"
            if stay_in_lane.search(rule.statement) or self._declares_pmu(rule)
        ]

    def find_rules(self, lane: DriftLane) -> list[Rule]:
        if lane not in self._rules_by_lane:
            rules = [rule for entry in lane.rules for rule in self._resolve_entry(entry, lane)]
            self._rules_by_lane[lane] = rules
        return self._rules_by_lane[lane]

    def find_decisions(self, lane: DriftLane) -> list[Decision]:
        """Return the decisions in force that refer to a lane, highest priority first."""
        return [decision for decision, lanes in self._decision_lanes if lane in lanes]

    @cached_property
    def _rules(self) -> list[Rule]:
        return load_rules(self._store, "priority")

    @cached_property
    def _decision_lanes(self) -> list[tuple[Decision, list[DriftLane]]]:
        """Each decision in force with its lanes, found from its scope or else from its text."""
        match_lanes = self._index.match_lanes
        return [
            (d, match_lanes(d.scope) or match_lanes(f"{d.title}\n{d.choice}"))
            for d in load_decisions(self._store, "priority")
            if d.in_force
        ]

    def _declares_pmu(self, rule: Rule) -> bool:
        """Return whether the category is written in the rule's section or front matter."""
        fragment = find_fragment(self._store, rule.fragment)
        texts = (load_sources(self._store)[rule.source].header, fragment.body if fragment else "")
        return any(map(lexicon.compile_named_regex("check", "pmu_category").search, texts))

    def _resolve_entry(self, entry: str, lane: DriftLane) -> list[Rule]:
        """Return the stored rules that an entry of `rules` names, or the rule that it states."""
        if " " in entry and "::" not in entry.partition(" ")[0]:
            return [_make_inline_lane_rule(entry, lane)]
        try:
            matches = make_name_glob_matcher(resolve_former_name(self._store, entry))
        except GlobExpansionLimitError as error:
            self.warnings.append(Notice(REEF_FILE, lane.line, f"{lane.domain}: {error.message}"))
            return []
        rules = [r for r in self._rules if any(map(matches, (r.id, r.fragment, r.source)))]
        if rules:
            return rules
        if " " in entry or not entry.isascii():
            return [_make_inline_lane_rule(entry, lane)]
        message = f"{lane.domain}: '{entry}' matches no rule; run `kei list rules` to see their ids"
        self.warnings.append(Notice(REEF_FILE, lane.line, message))
        return []


def extract_changed_texts(files: Iterable[ChangedFile]) -> Iterator[ChangedText]:
    """Yield the added and removed lines of each file."""
    return (ChangedText(file.path, f"{file.added}\n{file.removed}".strip()) for file in files)


def _is_rule_about_change_scope(rule: Rule) -> bool:
    """Return whether an off-lane change would break a rule that the reef lists."""
    patterns = (lexicon.compile_named_regex("check", key) for key in ("change", "focus"))
    return rule.category == "pmu" or all(pattern.search(rule.statement) for pattern in patterns)


def _make_inline_lane_rule(statement: str, lane: DriftLane) -> Rule:
    """Return a rule for a sentence that is written in the reef itself."""
    from kei_pipeline.sources.rules.priority import infer_priority_and_category  # slow to import

    fragment = f"reef::{lane.domain}"
    priority, category = infer_priority_and_category(statement, "")
    return Rule(
        id=make_rule_id(fragment, statement),
        name=lane.domain,
        statement=statement,
        fragment=fragment,
        source=REEF_FILE,
        line=lane.line,
        category=category,
        priority=priority,
        wording=statement,
    )


def _derive_inline_guards(rule: Rule) -> Iterator[ActiveGuard]:
    from kei_pipeline.rulebook.guards.derive import derive_rule_guards  # slow to import

    source = Source(REEF_FILE, "rule", "reef", REEF_FILE, "")
    fragment = Fragment(rule.fragment, REEF_FILE, rule.line, "", rule.statement, rule.line)
    for guard in derive_rule_guards(rule, fragment, source):
        yield ActiveGuard(guard, rule, "derived")


def _cite_lane_decisions(
    result: TargetCheckResult, decisions: Sequence[Decision]
) -> TargetCheckResult:
    """Make each finding that cites no decision cite the closest of the lanes' decisions."""
    if not decisions:
        return result
    findings = tuple(
        f if f.decisions else f._replace(decisions=(_find_closest_decision(f.rule, decisions).id,))
        for f in result.findings
    )
    return replace(result, findings=findings)


def _find_closest_decision(rule: Rule, decisions: Sequence[Decision]) -> Decision:
    """Return the decision that shares the most words with a rule. The first one wins a tie."""
    stems = extract_stems(rule.statement)
    return max(decisions, key=lambda d: len(stems & extract_stems(f"{d.title} {d.choice}")))


def _deduplicate(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
