"""Format the result of `kei audit` as about one screen of text."""

import math
import shutil
import sys
from collections.abc import Iterator, Sequence

from kei_pipeline.app.audit import WorkspaceAuditResult, suggest_compile_command
from kei_pipeline.check.audit import AuditReport, EnforcementStatus, RuleAudit
from kei_pipeline.check.backtest import BacktestViolation
from kei_pipeline.check.formats import StyledLine
from kei_pipeline.cli.context_summary import format_context_summary
from kei_pipeline.roots import SETTINGS_FILE, get_shared_rulebook_name
from kei_pipeline.sources.unread import UnreadRuleFile, format_extra_rules_setting
from kei_pipeline.text.display import pluralize, shorten_to_one_line
from kei_pipeline.workspace import Workspace

_STATUS_DESCRIPTIONS: dict[EnforcementStatus, str] = {
    "enforced": "checked exactly by a guard",
    "muted": "switched off, or its guard flagged too many past commits",
    "judgement": "no exact test is possible; a local model can advise",
    "unguarded": "no guard has been written yet",
}
_BAR_WIDTH = 20
_WIDTH_IN_A_PIPE = 120
_MAX_BROKEN_RULES = 5
_MAX_EXAMPLES = 2
_MAX_LISTED = 3
_CHARACTERS_BEFORE_QUOTE = 20


def format_audit_summary(
    result: WorkspaceAuditResult, workspace: Workspace, *, show_all: bool, written: bool
) -> Iterator[StyledLine]:
    """Yield the lines of the summary. `written` is whether muted guards have been recorded."""
    report = result.report
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
    for line in (
        *_format_audit_counts(report),
        *_format_violated_rules(report, show_all),
        *_format_rules_broken_by_agents(report, show_all),
        *_format_rules_by_status(report, show_all),
    ):
        fits = show_all or len(line.text) <= width
        yield line if fits else line._replace(text=f"{line.text[: width - 1]}…")
    if any(context.tokens for context in result.context.contexts):
        yield StyledLine()
        limit = None if show_all else _MAX_LISTED
        yield from format_context_summary(result.context, max_suggestions=limit)
    yield from format_unconfigured_rule_files(result.unread, workspace, show_all=show_all)
    yield StyledLine()
    if report.newly_muted:
        guards = f"the derived guards of {pluralize(len(report.newly_muted), 'rule')}"
        action = "Muted" if written else "Run `kei audit --write` to mute"
        yield StyledLine(f"{action} {guards}.")
    yield StyledLine(f"Next: {_suggest_next_step(report, workspace)}")


def format_unconfigured_rule_files(
    unread: Sequence[UnreadRuleFile], workspace: Workspace, *, show_all: bool = False
) -> Iterator[StyledLine]:
    if not unread:
        return
    shown = unread if show_all else unread[:_MAX_LISTED]
    yield StyledLine()
    yield StyledLine("Unread files that may contain rules", "title")
    yield from (StyledLine(f"  {file.path} ({file.reason})") for file in shown)
    yield from _format_omitted_count(len(unread) - len(shown))
    table, _, setting = format_extra_rules_setting(workspace, [shown[0].path]).partition("\n")
    advice = f"To add one, put this under {table} in {SETTINGS_FILE}: {' '.join(setting.split())}"
    yield StyledLine(f"  {advice}", "aside")


def _format_audit_counts(report: AuditReport) -> Iterator[StyledLine]:
    files = pluralize(len({audit.rule.source for audit in report.rules}), "file")
    yield StyledLine(f"{pluralize(len(report.rules), 'rule')} in {files}", "title")
    if not report.rules:
        return
    for status, count in report.counts.items():
        bar = "█" * math.ceil(count * _BAR_WIDTH / len(report.rules))
        description = _STATUS_DESCRIPTIONS[status]
        yield StyledLine(f"  {status:<10}{count:>5,}  {bar:<{_BAR_WIDTH}}  {description}")


def _format_violated_rules(report: AuditReport, show_all: bool) -> Iterator[StyledLine]:
    """List the rules that commits broke. Muted guards are left out, since they may be wrong."""
    tested = [audit for audit in report.rules if audit.status == "enforced" and audit.commits]
    broken = sorted((a for a in tested if a.violations), key=lambda a: -len(a.violations))
    recent = f"the last {pluralize(report.commits, 'commit')}"
    yield StyledLine()
    if not report.commits:
        advice = "If this is a shallow clone, fetch more history."
        yield StyledLine(f"There are no commits to test the guards on. {advice}")
    elif not tested:
        yield StyledLine("None of the guards can be tested on commits.")
    elif not broken:
        yield StyledLine(f"No violation in {recent} ({pluralize(len(tested), 'rule')} tested).")
    else:
        commits = len({violation.commit for audit in broken for violation in audit.violations})
        yield StyledLine(f"{commits} of {recent} broke {pluralize(len(broken), 'rule')}", "title")
        shown = broken if show_all else broken[:_MAX_BROKEN_RULES]
        for audit in shown:
            yield StyledLine(f"  {len(audit.violations):>3}×  {_format_audited_rule(audit)}")
            for violation in audit.violations[:_MAX_EXAMPLES]:
                example = f"{violation.location}  {_format_violation_excerpt(violation)}".rstrip()
                yield StyledLine(f"        {example}", "aside")
        yield from _format_omitted_count(len(broken) - len(shown))


def _format_rules_broken_by_agents(report: AuditReport, show_all: bool) -> Iterator[StyledLine]:
    broken = sorted((a for a in report.rules if a.agents.broken), key=lambda a: -a.agents.broken)
    if not broken:
        return
    yield StyledLine()
    yield StyledLine(f"Agents broke {pluralize(len(broken), 'rule')}", "title")
    shown = broken if show_all else broken[:_MAX_BROKEN_RULES]
    for audit in shown:
        counts = audit.agents
        details = [f"stopped {pluralize(counts.stopped, 'time')}"] if counts.stopped else []
        if counts.attempts:
            details.append(
                f"{counts.complied} of {pluralize(counts.attempts, 'next attempt')} complied"
            )
        yield StyledLine(f"  {counts.broken:>3}×  {_format_audited_rule(audit)}")
        yield StyledLine(f"        {'; '.join([*details, ', '.join(counts.clients)])}", "aside")
    yield from _format_omitted_count(len(broken) - len(shown))


def _format_violation_excerpt(violation: BacktestViolation) -> str:
    """Return the text around a violation, starting close enough to the quote for it to fit."""
    finding, target = violation.finding, violation.target
    if target.is_action:
        return ""
    before, after = target.surrounding_text(finding)
    before = before.lstrip()
    if len(before) > _CHARACTERS_BEFORE_QUOTE:
        before = f"…{before[-_CHARACTERS_BEFORE_QUOTE:]}"
    return shorten_to_one_line(before + finding.quote + after)


def _format_rules_by_status(report: AuditReport, show_all: bool) -> Iterator[StyledLine]:
    for status in _STATUS_DESCRIPTIONS:
        audits = [audit for audit in report.rules if audit.status == status]
        if not audits:
            continue
        ranked = sorted(audits, key=lambda audit: (bool(audit.violations), -audit.rule.priority))
        shown = audits if show_all else ranked[:_MAX_LISTED]
        if status == "muted":  # each exception to a shared rulebook is worth seeing
            shown += (
                a for a in audits if a not in shown and get_shared_rulebook_name(a.rule.source)
            )
        yield StyledLine()
        yield StyledLine(status.capitalize(), "title")
        for audit in shown:
            yield StyledLine(f"  {_format_audited_rule(audit)}")
            if status == "muted" or (show_all and status != "unguarded"):
                yield StyledLine(f"    {audit.reason}", "aside")
        yield from _format_omitted_count(len(audits) - len(shown))


def _format_audited_rule(audit: RuleAudit) -> str:
    return f"{audit.rule.source}:{audit.rule.line}  {shorten_to_one_line(audit.rule.statement)}"


def _format_omitted_count(count: int) -> Iterator[StyledLine]:
    if count:
        yield StyledLine(f"  and {count:,} more (`kei audit --all`)", "aside")


def _suggest_next_step(report: AuditReport, workspace: Workspace) -> str:
    if report.counts["unguarded"] or report.counts["muted"]:
        return f"`{suggest_compile_command(workspace)}` writes guards for the other rules."
    if report.rules:
        return "`kei install git` runs the guards on each commit."
    return "`kei doctor` shows where kei looks for rules."
