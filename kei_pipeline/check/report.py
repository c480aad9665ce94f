"""The result of a check: its findings, the rules that were not checked, and the grade."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

from kei_pipeline.check.targets import STDIN, CheckTarget
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.records import Commit, Decision, Finding, Pack, PackItemChoice, Rule
from kei_pipeline.roots import get_shared_rulebook_name
from kei_pipeline.text.display import pluralize

GRADE_FACTOR_PER_POINT = 0.98
NEAR_MISS_WEIGHT = 0.25
MAX_NEAR_MISS_POINTS = 4

_SUPPRESSION_LABELS = {"comment": "kei-ignore", "baseline": "the baseline", "feedback": "feedback"}


class DriftSummary(Protocol):
    """What a report needs from drift detection. This keeps `drift/` out of other checks."""

    @property
    def summary(self) -> str: ...

    @property
    def has_message(self) -> bool: ...

    def as_json(self) -> dict[str, Any]: ...


class CalibrationSummary(Protocol):
    """What a report needs from the model's calibration. This keeps `judge/` out of other checks."""

    @property
    def summary(self) -> str: ...

    def as_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True, slots=True)
class UncheckedRules:
    """The number of rules that were not checked on one target, for one reason."""

    path: str
    reason: str
    rules: int


@dataclass(frozen=True, slots=True)
class ChunkPromptContext:
    """What is sent to the model with one chunk of text, as `--show-context` shows it."""

    path: str
    line: int
    sentences: tuple[str, ...]
    note: str
    rules: Pack[Rule]
    """The rules that are sent first."""
    more_rules: int
    """The number of rules that follow if there is time."""
    decisions: Pack[Decision]
    commits: Pack[Commit]
    left_out: Mapping[str, int]
    """The number of rules that are not sent, by reason."""

    def as_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "line": self.line,
            "sentences": list(self.sentences),
            "note": self.note,
            "rules": _context_pack_to_json(self.rules, "id", "statement"),
            "moreRules": self.more_rules,
            "decisions": _context_pack_to_json(self.decisions, "id", "title", "choice"),
            "commits": _context_pack_to_json(self.commits, "sha", "subject"),
            "leftOut": [{"reason": why, "rules": count} for why, count in self.left_out.items()],
        }


@dataclass(frozen=True)
class TargetCheckResult:
    """The result of checking one target."""

    target: CheckTarget
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[UncheckedRules, ...] = ()
    rules: int = 0
    """The number of rules that apply."""
    covered: float = 0.0
    """The number of rules that were checked. One checked on half of the text counts as 0.5."""
    grade: int | None = None
    suppressed: tuple[PackItemChoice[Finding], ...] = ()
    """The suppressed findings. Each reason is "comment", "baseline" or "feedback"."""
    hidden: int = 0
    """The number of findings that are hidden because the model has not passed its calibration."""
    near_misses: tuple[Finding, ...] = ()
    """Possible violations that the model almost confirmed. They lower the grade."""
    model: str = ""
    """The model's name, or an empty string if the model was disabled."""
    answered_all: bool = False
    """Whether the model answered for every rule it was given, even if it is not trusted."""
    seconds_left: float = 0.0
    """The time that the model would need for the rest, at its measured rate."""
    unfiltered: bool = False
    """Whether the findings include some that a plain check would not report."""
    skipped_rules: frozenset[str] = frozenset()
    """The ids of the brand rules whose findings were not looked for."""

    @property
    def coverage(self) -> float:
        return _coverage_ratio(self.covered, self.rules)


@dataclass(frozen=True)
class CheckReport:
    """The results for all the targets of one check."""

    results: tuple[TargetCheckResult, ...] = ()
    warnings: tuple[Notice, ...] = ()
    drift: DriftSummary | None = None
    decisions: tuple[Decision, ...] = ()
    """The decisions that the findings cite."""
    context: tuple[ChunkPromptContext, ...] | None = None
    """None unless `show_context` was set."""
    covers_workspace: bool = False
    """Whether the targets are exactly the files of `paths` under [check]."""
    calibration: CalibrationSummary | None = None
    """None if no model was reached."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.results for finding in result.findings]

    @property
    def errors(self) -> tuple[Notice, ...]:
        """The warnings that keep the guards from checking all that they should."""
        return tuple(dict.fromkeys(w for w in self.warnings if isinstance(w, ErrorNotice)))

    @property
    def unchecked(self) -> list[UncheckedRules]:
        return [entry for result in self.results for entry in result.unchecked]

    @property
    def coverage(self) -> float:
        """The share of the applicable rules that were checked, or 0 if there was no target."""
        if not self.results:
            return 0.0
        covered = sum(result.covered for result in self.results)
        return _coverage_ratio(covered, sum(result.rules for result in self.results))

    @property
    def grade(self) -> int | None:
        """The grade of the worst text, so that many clean files cannot hide a bad one."""
        texts = [result for result in self.results if not result.target.is_action]
        grades = [result.grade for result in texts if result.grade is not None]
        return min(grades) if grades and len(grades) == len(texts) else None

    @property
    def suppressed(self) -> Counter[str]:
        """The number of suppressed findings, by reason."""
        return Counter(choice.reason for result in self.results for choice in result.suppressed)

    @property
    def hidden(self) -> int:
        return sum(result.hidden for result in self.results)

    @property
    def seconds_left(self) -> int:
        return math.ceil(sum(result.seconds_left for result in self.results))

    @property
    def summary(self) -> str:
        """One line, such as `2 findings in 3 files; 80% of applicable rules checked`."""
        summary = f"{pluralize(len(self.findings), 'finding')} in {self._describe_targets()}"
        omitted = [
            f"{count} silenced by {_SUPPRESSION_LABELS[reason]}"
            for reason, count in sorted(self.suppressed.items())
        ]
        if self.hidden:
            omitted.append(f"{self.hidden} hidden because the model has not passed its calibration")
        if omitted:
            summary += f" ({', '.join(omitted)})"
        if all(result.target.is_action for result in self.results):
            return summary
        summary += f"; {math.floor(round(self.coverage * 100, 2))}% of applicable rules checked"
        if self.grade is None:
            return summary
        near_misses = sum(len(result.near_misses) for result in self.results)
        reason = f", with {pluralize(near_misses, 'borderline answer')}" if near_misses else ""
        return f"{summary}; grade {self.grade}/100{reason}"

    def with_warnings(self, warnings: Sequence[Notice]) -> "CheckReport":
        """Return the report with these warnings before its own."""
        return replace(self, warnings=(*warnings, *self.warnings))

    def as_json(self) -> dict[str, Any]:
        return {
            "findings": [finding_to_json(finding) for finding in self.findings],
            "unchecked": [asdict(entry) for entry in self.unchecked],
            "coverage": self.coverage,
            "grade": self.grade,
            "drift": self.drift.as_json() if self.drift else None,
            "silenced": {reason: self.suppressed[reason] for reason in _SUPPRESSION_LABELS},
            "hidden": self.hidden,
            "secondsLeft": self.seconds_left,
            "calibration": self.calibration.as_json() if self.calibration else None,
            "warnings": [asdict(warning) for warning in self.warnings],
            **({} if self.context is None else {"context": [c.as_json() for c in self.context]}),
        }

    def _describe_targets(self) -> str:
        """Return a phrase such as `1 commit message and 2 files`."""
        counts = Counter(_noun_for_target_kind(result.target) for result in self.results)
        return " and ".join(pluralize(count, noun) for noun, count in counts.items()) or "0 files"


def compute_grade(findings: Iterable[Finding], near_misses: Iterable[Finding]) -> int:
    """Return a grade from 0 to 100. Each priority point of a broken rule lowers it by 2%.

    All the near misses together lower it by at most 8%.
    """
    points = sum(map(_finding_priority_points, findings))
    near_points = sum(
        _finding_priority_points(f) * f.confidence * NEAR_MISS_WEIGHT for f in near_misses
    )
    total = points + min(near_points, MAX_NEAR_MISS_POINTS)
    return math.floor(100 * GRADE_FACTOR_PER_POINT**total)


def finding_to_json(finding: Finding) -> dict[str, Any]:
    rule = finding.rule
    rulebook = get_shared_rulebook_name(rule.source)
    return {
        "id": finding.id,
        "ruleId": rule.id,
        "ruleName": rule.name,
        "quote": finding.quote,
        "why": finding.why,
        "statement": rule.statement,
        "fragment": rule.fragment,
        "path": finding.path,
        "line": finding.line,
        "column": finding.column,
        "by": finding.by,
        "confidence": finding.confidence,
        "decisions": list(finding.decisions),
        **({"rulebook": rulebook, "source": rule.source} if rulebook else {}),
    }


def _noun_for_target_kind(target: CheckTarget) -> str:
    if target.is_action:
        return target.kind
    if target.kind == "commit":
        return "commit message"
    return "text" if target.path == STDIN else "file"


def _context_pack_to_json(pack: Pack[Any], *fields: str) -> list[dict[str, str]]:
    return [
        {field: getattr(choice.item, field) for field in fields} | {"reason": choice.reason}
        for choice in pack.taken
    ]


def _finding_priority_points(finding: Finding) -> int:
    return min(max(finding.rule.priority, 1), 10)


def _coverage_ratio(covered: float, total: int) -> float:
    """Return the ratio to four decimal places. It is 1 only if nothing is left unchecked."""
    return 1.0 if covered >= total else min(round(covered / total, 4), 0.9999)
