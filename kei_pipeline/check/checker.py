"""Check targets against the rulebook, and save the report.

Guards always run. The model, if it is enabled, judges the rules that no guard checks completely.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kei_pipeline.check.brand_rules import (
    BrandCheckFactory,
    BrandCheckResult,
    list_brand_rule_ids,
    skip_brand_rules,
)
from kei_pipeline.check.guard_runner import GUARD_KINDS_BY_ACTION, mark_new_files, run_guards
from kei_pipeline.check.report import (
    CheckReport,
    TargetCheckResult,
    UncheckedRules,
    compute_grade,
    finding_to_json,
)
from kei_pipeline.check.scope import (
    ApplicableRules,
    JudgeResult,
    RelatedHistory,
    select_rules,
    skip_judging,
)
from kei_pipeline.check.suppression import FindingSuppressor
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.check.tracking import FindingTracker
from kei_pipeline.hashing import digest
from kei_pipeline.limits import MAX_FINDINGS
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding, ProgressCallback, ignore_progress
from kei_pipeline.rulebook.former_names import warn_about_unrecorded_names
from kei_pipeline.rulebook.guards.guard_set import GuardSet
from kei_pipeline.rulebook.guards.loading import load_guards
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.sources.git import format_timestamp
from kei_pipeline.store import Store
from kei_pipeline.store.reports import (
    insert_check_report,
    is_latest_check_report,
    save_tracked_finding,
)
from kei_pipeline.store.rulebook import load_rule_ids_by_selector
from kei_pipeline.workspace import Workspace

if TYPE_CHECKING:
    from kei_pipeline.check.judge.session import ModelCheckStage

MODEL_OFF = "a model is needed; run without --no-model"
TOO_MANY_FINDINGS = (
    f"a guard stopped at the limit of {MAX_FINDINGS:,} findings; fix these and check again"
)
NO_ACTION_GUARDS = "no guard checks this kind of action; run `kei compile` to write such guards"
NO_RULES = "the rulebook has no rules; run `kei doctor` to see where kei looks for them"


@dataclass(frozen=True, slots=True)
class CheckOptions:
    """How to run a check. The model's name, hosts and time budget are workspace settings."""

    model: bool = True
    """Use the model in addition to the guards."""
    show_hidden: bool = False
    """Report the findings of a model that has not passed its calibration."""
    suppress: bool = True
    """Apply `kei-ignore` comments, the baseline and feedback."""
    show_context: bool = False
    """Include in the report what is sent to the model for each chunk of text."""
    progress: ProgressCallback = ignore_progress
    brand_check: BrandCheckFactory | None = None
    """What applies brand rules to emails. Without it, they are reported as unchecked."""


DEFAULT_OPTIONS = CheckOptions()


class Checker:
    """Checks any number of targets against one rulebook. Do not use it inside a transaction."""

    def __init__(
        self,
        store: Store,
        workspace: Workspace,
        options: CheckOptions = DEFAULT_OPTIONS,
        guards: GuardSet | None = None,
    ) -> None:
        self._store, self._workspace, self._options = store, workspace, options
        self._guards = load_guards(store, workspace) if guards is None else guards
        self._rule_ids = load_rule_ids_by_selector(store)
        self._related = RelatedHistory(store)
        self._brand_check = options.brand_check(store, workspace) if options.brand_check else None
        self._brand_rule_ids = list_brand_rule_ids(self._rule_ids)
        self.suppressor = FindingSuppressor(store, workspace, active=options.suppress)

    def check(self, targets: Iterable[CheckTarget]) -> CheckReport:
        """Check the targets. The model's verdicts are cached, but the report is not saved."""
        targets = mark_new_files(self._workspace, self._guards, targets)
        texts = [(target, self._select_rules(target)) for target in targets if not target.is_action]
        calibration = None
        if self._options.model and texts:
            judged, warnings = self._model_stage.judge_all(texts)
            calibration = self._model_stage.calibration
        else:
            judged, warnings = [skip_judging(*text, MODEL_OFF) for text in texts], []
        branded = [self._check_brand_rules(target) for target, _ in texts]
        warnings += dict.fromkeys(warning for result in branded for warning in result.warnings)
        text_results = (
            self._check_text(*text, judge_result, brand_result)
            for text, judge_result, brand_result in zip(texts, judged, branded, strict=True)
        )
        results = [self._check_action(t) if t.is_action else next(text_results) for t in targets]

        if any(result.target.is_action and not result.rules for result in results):
            warnings.append(Notice(None, None, NO_ACTION_GUARDS))
        if not self._rule_ids:
            warnings.append(Notice(None, None, NO_RULES))
        warnings += warn_about_unrecorded_names(self._store)
        cited = dict.fromkeys(d for result in results for f in result.findings for d in f.decisions)
        report = CheckReport(
            tuple(results),
            (*self._guards.warnings, *warnings),
            decisions=tuple(self._related.active_decisions[name] for name in cited),
            calibration=calibration,
        )
        if self._options.show_context:
            contexts = self._model_stage.contexts(texts, embed=self._options.model)
            return replace(report, context=tuple(contexts))
        return report

    @cached_property
    def _model_stage(self) -> "ModelCheckStage":
        from kei_pipeline.check.judge.session import ModelCheckStage  # slow to import

        return ModelCheckStage(self._store, self._workspace, self._related, self._options.progress)

    def _select_rules(self, target: CheckTarget) -> ApplicableRules:
        guarded = self._guards.fully_checked_rules(target.kind, target.language)
        return select_rules(target, self._rule_ids, guarded)

    def _check_brand_rules(self, target: CheckTarget) -> BrandCheckResult:
        result = self._brand_check(target) if self._brand_check and not target.unreadable else None
        return result or skip_brand_rules(target, self._rule_ids)

    def _check_text(
        self,
        target: CheckTarget,
        scope: ApplicableRules,
        judged: JudgeResult,
        brand: BrandCheckResult,
    ) -> TargetCheckResult:
        """Run the guards on a text, and combine their findings with the model's."""
        model = self._workspace.settings.model if self._options.model else ""
        rules = scope.size + brand.rules
        if target.unreadable:
            unread = UncheckedRules(target.path, target.unreadable, rules)
            return TargetCheckResult(target, unchecked=(unread,), rules=rules, model=model)

        guard_findings = run_guards(self._guards, target)
        model_findings = _drop_guard_duplicates(judged.findings, guard_findings)
        kept, suppressed = self.suppressor.apply(
            target, [*guard_findings, *brand.findings, *model_findings]
        )
        near_misses = _drop_guard_duplicates(judged.near_misses, guard_findings)
        near_misses, _ = self.suppressor.apply(target, near_misses)
        show_model = judged.trusted or self._options.show_hidden
        shown = [finding for finding in kept if show_model or finding.by != "model"]

        unchecked = {**judged.unchecked, **brand.unchecked}
        if truncated := _count_rules_at_finding_limit(guard_findings):
            unchecked[TOO_MANY_FINDINGS] = truncated
        is_gradable = judged.gradable and not brand.unchecked
        shows_untrusted = show_model and not judged.trusted
        skipped_rules = self._brand_rule_ids  # not copied for the many files that have no brand
        if brand.tested:
            skipped_rules -= brand.tested
        return TargetCheckResult(
            target,
            self._cite_decisions(shown),
            tuple(UncheckedRules(target.path, *entry) for entry in unchecked.items()),
            rules=rules,
            covered=scope.guarded_count + judged.covered + brand.covered,
            grade=compute_grade(shown, near_misses) if is_gradable else None,
            suppressed=tuple(suppressed),
            hidden=len(kept) - len(shown),
            near_misses=tuple(near_misses) if show_model else (),
            model=model,
            answered_all=judged.answered_all,
            seconds_left=judged.seconds_left,
            unfiltered=not self._options.suppress or shows_untrusted or not brand.is_configured,
            skipped_rules=skipped_rules,
        )

    def _check_action(self, target: CheckTarget) -> TargetCheckResult:
        guards = self._guards.of_kind(*GUARD_KINDS_BY_ACTION[target.kind])
        rules = len({active.rule.id for active in guards})
        kept, suppressed = self.suppressor.apply(target, run_guards(self._guards, target))
        findings = self._cite_decisions(kept)
        return TargetCheckResult(
            target, findings, rules=rules, covered=rules, suppressed=tuple(suppressed)
        )

    def _cite_decisions(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(
            finding._replace(decisions=self._related.decisions_for_rule(finding.rule))
            for finding in findings
        )


def check_targets(
    workspace: Workspace,
    targets: Iterable[CheckTarget],
    options: CheckOptions = DEFAULT_OPTIONS,
    *,
    covers_workspace: bool = False,
) -> CheckReport:
    """Check the targets against the current rule files, and save the report.

    Set `covers_workspace` if they are the files of `paths` under [check]. The findings in all other
    files are then closed.
    """

    def check(store: Store) -> CheckReport:
        report = Checker(store, workspace, options).check(targets)
        return replace(report, covers_workspace=covers_workspace)

    return check_and_save(workspace, check)


def check_and_save(workspace: Workspace, check: Callable[[Store], CheckReport]) -> CheckReport:
    """Bring the store up to date with the rule files, call `check`, and save its report."""
    with open_synced_store(workspace) as (store, warnings):
        report = check(store)
        save_check_report(store, workspace, report)
    return report.with_warnings(warnings)


def save_check_report(store: Store, workspace: Workspace, report: CheckReport) -> None:
    """Save each result that differs from the latest for its path, and update the tracked findings.

    If nothing has changed, no lock is taken. Actions are never saved. A command may contain a
    secret, and the latest report for a path must describe the file's text.
    """
    rows = [(_to_report_row(r), r) for r in report.results if not r.target.is_action]
    changed = [
        (row, result) for row, result in rows if not is_latest_check_report(store, row["digest"])
    ]
    checked_at = format_timestamp(time.time())
    if not changed and not FindingTracker(store, workspace, report, checked_at).list_updates():
        return
    with store.transaction():
        for row, result in changed:
            findings = ((finding, result.target.excerpt(finding)) for finding in result.findings)
            insert_check_report(store, row | {"checked_at": checked_at}, findings)
        for update in FindingTracker(store, workspace, report, checked_at).list_updates():
            save_tracked_finding(store, *update)


def _to_report_row(result: TargetCheckResult) -> dict[str, Any]:
    row = {
        "path": result.target.path,
        "kind": result.target.kind,
        "model": result.model,
        "coverage": result.coverage,
        "grade": result.grade,
        "unchecked": json.dumps([asdict(entry) for entry in result.unchecked]),
        "silenced": len(result.suppressed),
        "hidden": result.hidden,
    }
    return row | {"digest": digest(json.dumps([row, list(map(finding_to_json, result.findings))]))}


def _count_rules_at_finding_limit(guard_findings: Iterable[Finding]) -> int:
    """Count the rules whose guards reached the limit of findings before the end of the text."""
    counts = Counter(finding.rule.id for finding in guard_findings)
    return sum(count >= MAX_FINDINGS for count in counts.values())


def _drop_guard_duplicates(
    model_findings: Iterable[Finding], guard_findings: Iterable[Finding]
) -> list[Finding]:
    """Return the model's findings, except where a guard reports the same rule on the same line."""
    reported = {(finding.rule.statement, finding.line) for finding in guard_findings}
    return [
        finding
        for finding in model_findings
        if reported.isdisjoint((finding.rule.statement, n) for n in finding.lines)
    ]
