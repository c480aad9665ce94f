"""Report how each rule is enforced and how often recent commits and agents broke it.

A derived guard that fires on many accepted commits is probably wrong, so the audit mutes it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from kei_pipeline.check.backtest import BacktestViolation, GuardBacktester, can_backtest
from kei_pipeline.grouping import group_by
from kei_pipeline.notices import Notice
from kei_pipeline.records import ProgressCallback, Rule, ignore_progress
from kei_pipeline.roots import GUARDS_FILE
from kei_pipeline.rulebook.guards.binding import RuleBoundGuardEntry, bind_guards_files
from kei_pipeline.rulebook.guards.config import (
    format_guards_file_entry,
    read_guards_files,
    update_guards_file,
)
from kei_pipeline.rulebook.guards.guard_set import ActiveGuard, GuardSet
from kei_pipeline.rulebook.guards.loading import load_derived_guards, load_guards
from kei_pipeline.rulebook.guards.refresh import ensure_derived_guards
from kei_pipeline.rulebook.overrides import load_overridden_rules
from kei_pipeline.sources.git.commits import PastCommit
from kei_pipeline.store import Store
from kei_pipeline.store.agent_findings import (
    NO_AGENT_FINDINGS,
    AgentFindingCounts,
    count_agent_findings,
)
from kei_pipeline.store.rulebook import load_rules
from kei_pipeline.text.display import pluralize, shorten_to_one_line
from kei_pipeline.workspace import Workspace

EnforcementStatus = Literal["enforced", "muted", "judgement", "unguarded"]
ViolationsByRule = defaultdict[str, dict[PastCommit, BacktestViolation]]

MUTE_THRESHOLD = 5  # a derived guard that fires on this many commits is muted
SHORT_HISTORY_MUTE_THRESHOLD = 3  # this many are enough if they are a quarter of the commits
MIN_COMMITS_SINCE_RULE = 10
MAX_EXAMPLES = 3


@dataclass(frozen=True)
class RuleAudit:
    """The audit's result for one rule."""

    rule: Rule
    status: EnforcementStatus
    reason: str
    commits: int = 0
    """The number of commits that its guards were tested on."""
    violations: tuple[BacktestViolation, ...] = ()
    """The first finding in each commit that broke the rule, newest first."""
    agents: AgentFindingCounts = NO_AGENT_FINDINGS

    def as_json(self) -> dict[str, Any]:
        examples = [
            {"commit": commit.sha, "path": found.path, "line": found.line, "quote": found.quote}
            for found, _, commit in self.violations[:MAX_EXAMPLES]
            if commit
        ]
        return {
            "id": self.rule.id,
            "source": self.rule.source,
            "line": self.rule.line,
            "statement": self.rule.statement,
            "status": self.status,
            "reason": self.reason,
            "commits": self.commits,
            "broken": len(self.violations),
            "examples": examples,
            "agents": self.agents._asdict() | {"clients": list(self.agents.clients)},
        }


@dataclass(frozen=True)
class AuditReport:
    rules: tuple[RuleAudit, ...]
    tested_commits: Sequence[PastCommit]
    """The recent commits, newest first."""
    newly_muted: Mapping[str, str]
    """The reason for muting each derived guard that this audit found noisy, by rule id."""
    warnings: tuple[Notice, ...] = ()

    @property
    def commits(self) -> int:
        return len(self.tested_commits)

    @property
    def counts(self) -> dict[EnforcementStatus, int]:
        counts = Counter(audit.status for audit in self.rules)
        return {status: counts[status] for status in get_args(EnforcementStatus)}

    def as_json(self) -> dict[str, Any]:
        return {
            "rules": [audit.as_json() for audit in self.rules],
            "counts": self.counts,
            "commits": self.commits,
            "warnings": [asdict(warning) for warning in self.warnings],
        }


def audit_rules(
    store: Store,
    workspace: Workspace,
    *,
    write: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> AuditReport:
    """Audit every rule. With `write`, record the newly muted guards in `guards.toml`."""
    with ensure_derived_guards(store) as ready:
        guards, derived = load_guards(ready, workspace), load_derived_guards(ready)
    bound = bind_guards_files(store, read_guards_files(workspace))[0]
    entries = group_by(bound, lambda entry: entry.rule.id)
    enabled = group_by(guards.active, lambda guard: guard.rule.id)
    muted = {
        id_
        for id_ in entries.keys() - enabled.keys()
        if _find_guards_file_entry(entries[id_], "mute")
    }

    # Muted guards are tested too, so that the report can show what they would find.
    tested = [*guards.only("derived").active, *(g for g in derived.active if g.rule.id in muted)]
    backtest = GuardBacktester(store, workspace, progress)
    by_derived, noisy = _backtest_derived_guards(backtest, tested)
    by_written = _first_violation_per_commit(backtest.run_on_commits(guards.only("file")))
    noisy = {rule_id: why for rule_id, why in noisy.items() if rule_id not in muted}
    if write and noisy:
        mutes = [
            format_guards_file_entry("mute", {"rule": id_, "why": why})
            for id_, why in noisy.items()
        ]
        update_guards_file(workspace, mutes)

    rules = {rule.id: rule for rule in (*load_rules(store), *(g.rule for g in guards.active))}
    testable = {g.rule.id for g in (*guards.active, *tested) if can_backtest(g)}
    mute_hint = "" if write else "; run `kei audit --write` to record this"
    by_agents = count_agent_findings(store)
    audits = []
    for rule_id, rule in rules.items():
        active = [g for g in enabled[rule_id] if g.layer == "file" or rule_id not in noisy]
        mute_reason = noisy[rule_id] + mute_hint if rule_id in noisy else ""
        status, reason = _determine_rule_audit_status(active, entries[rule_id], mute_reason)
        violations = by_written[rule_id]
        if status == "muted" or any(g.layer == "derived" for g in active):
            violations = by_derived[rule_id] | violations
        newest_first = sorted(violations, key=lambda commit: commit.date, reverse=True)
        commits = len(backtest.commits) if rule_id in testable and status != "judgement" else 0
        examples = tuple(violations[commit] for commit in newest_first)
        agents = by_agents.get(rule_id, NO_AGENT_FINDINGS)
        audits.append(RuleAudit(rule, status, reason, commits, examples, agents))
    audits += (RuleAudit(e.rule, "muted", e.explanation) for e in load_overridden_rules(store))
    audits.sort(key=lambda audit: (audit.rule.source, audit.rule.line))
    return AuditReport(tuple(audits), backtest.commits, noisy, guards.warnings)


def _determine_rule_audit_status(
    active: Sequence[ActiveGuard], entries: Sequence[RuleBoundGuardEntry], mute_reason: str
) -> tuple[EnforcementStatus, str]:
    """Return a rule's status and the reason for it."""
    if active:
        kinds = dict.fromkeys(kind for each in active for kind in each.guard.kind or ["text"])
        is_written = any(each.layer == "file" for each in active)
        files = dict.fromkeys(each.path for each in entries if each.guard) or [GUARDS_FILE]
        origin = f"in {' and '.join(files)}" if is_written else "derived from its wording"
        extent = ", for part of the rule" if all(each.guard.partial for each in active) else ""
        return "enforced", f"{' and '.join(kinds)} guard {origin}{extent}"
    if judgement := _find_guards_file_entry(entries, "judgement"):
        return "judgement", _read_entry_reason(judgement)
    if mute := _find_guards_file_entry(entries, "mute"):
        return "muted", _read_entry_reason(mute)
    if mute_reason:
        return "muted", mute_reason
    if unusable := _find_guards_file_entry(entries, "guard"):
        return (
            "unguarded",
            f"its guard at {unusable.path}:{unusable.entry.line or 1} cannot be used",
        )
    return "unguarded", "no guard has been written for it"


def _find_guards_file_entry(
    entries: Iterable[RuleBoundGuardEntry], table: str
) -> RuleBoundGuardEntry | None:
    """Return the first entry of a type. A `judgement` expires when its section is edited."""
    current = (each for each in entries if not (each.stale and table == "judgement"))
    return next((each for each in current if each.entry.table == table), None)


def _read_entry_reason(bound: RuleBoundGuardEntry) -> str:
    return shorten_to_one_line(
        str(bound.entry.keys.get("why") or f"set in {GUARDS_FILE}, with no reason given")
    )


def _backtest_derived_guards(
    backtest: GuardBacktester, guards: list[ActiveGuard]
) -> tuple[ViolationsByRule, dict[str, str]]:
    """Return the violations by rule, and the reason for muting each noisy rule.

    A rule that is stated twice is reported only once, so muting one copy can reveal the other. The
    affected commits are therefore tested again until no more guards are muted.
    """
    broken: ViolationsByRule = defaultdict(dict)
    noisy: dict[str, str] = {}
    commits = backtest.commits
    while commits:
        rules = {active.rule.id: active.rule for active in guards}
        found = backtest.run_on_commits(GuardSet(tuple(guards)), commits)
        affected: set[PastCommit] = set()
        for rule_id, violations in _first_violation_per_commit(found).items():
            broken[rule_id] |= violations
            if reason := _explain_noisy_guard(rules[rule_id], broken[rule_id], backtest.commits):
                noisy[rule_id] = reason
                affected.update(broken[rule_id])
        guards = [active for active in guards if active.rule.id not in noisy]
        commits = [commit for commit in backtest.commits if commit in affected]
    return broken, noisy


def _explain_noisy_guard(
    rule: Rule, broken: Iterable[PastCommit], commits: Sequence[PastCommit]
) -> str:
    """Return the reason for muting a rule's derived guard, or an empty string if there is none.

    Commits that are older than the rule count only if there are too few newer ones.
    """
    newer = [commit for commit in commits if commit.date >= rule.created_at]
    tested = newer if len(newer) >= MIN_COMMITS_SINCE_RULE else commits
    count = len(set(broken).intersection(tested))
    is_large_share = count >= SHORT_HISTORY_MUTE_THRESHOLD and count * 4 >= len(tested)
    if count < MUTE_THRESHOLD and not is_large_share:
        return ""
    period = " since the rule was written" if len(tested) < len(commits) else ""
    total = pluralize(len(tested), "accepted commit")
    return f"its derived guard fired on {count} of {total}{period}"


def _first_violation_per_commit(violations: Iterable[BacktestViolation]) -> ViolationsByRule:
    broken: ViolationsByRule = defaultdict(dict)
    for violation in violations:
        if violation.commit:
            broken[violation.finding.rule.id].setdefault(violation.commit, violation)
    return broken
