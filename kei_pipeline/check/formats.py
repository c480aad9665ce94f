"""Format a report as text in the style of a compiler."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from kei_pipeline.check.report import CheckReport, ChunkPromptContext, UncheckedRules
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.records import Decision, Finding
from kei_pipeline.roots import get_shared_rulebook_name
from kei_pipeline.text.display import (
    format_duration,
    pluralize,
    shorten_to_one_line,
    strip_control_codes,
)

MAX_QUOTED_LINES = 4
MAX_LISTED_PATHS = 3

_ZERO_WIDTH_CATEGORIES = ("Mn", "Me", "Cf", "Cc")
_TAB = "    "


class StyledLine(NamedTuple):
    """A line of output. Its role decides its color on a terminal."""

    text: str = ""
    role: Literal["plain", "title", "guard", "model", "aside"] = "plain"


def format_report_as_text(report: CheckReport) -> str:
    """Return the report as plain text, without colors or control codes."""
    return "".join(f"{strip_control_codes(line.text)}\n" for line in format_report_lines(report))


def format_report_lines(report: CheckReport) -> Iterator[StyledLine]:
    if report.context == ():
        yield StyledLine("No question applies to this text, so the model gets nothing", "aside")
    for chunk in report.context or ():
        yield from format_model_context_lines(chunk)
    decisions = {decision.id: decision for decision in report.decisions}
    for result in report.results:
        for _, (first, *duplicates) in groupby(result.findings, _finding_display_key):
            yield from _format_finding(result.target, first, decisions)
            yield from map(_format_duplicate_finding, duplicates)
            yield StyledLine()
    yield from _format_unchecked(report.unchecked)
    if report.seconds_left:
        duration = format_duration(report.seconds_left)
        message = f"The model is too slow for the budget; at this rate the rest takes {duration}"
        yield StyledLine(message, "model")
    if report.drift and report.drift.has_message:
        yield StyledLine(report.drift.summary)
    if report.calibration and report.grade is not None:
        yield StyledLine(f"Judge: {report.calibration.summary}", "aside")
    yield StyledLine(report.summary, "title")


def format_model_context_lines(chunk: ChunkPromptContext) -> Iterator[StyledLine]:
    yield StyledLine(f"{chunk.path}:{chunk.line}: context for the model", "title")
    for number, sentence in enumerate(chunk.sentences, 1):
        yield StyledLine(f"  {number}. {sentence}")
    if chunk.note:
        yield StyledLine(f"  note: {chunk.note}")
    for rule, reason, *_ in chunk.rules.taken:
        yield StyledLine(f"  rule {rule.id} (priority {rule.priority}; {reason}): {rule.statement}")
    if chunk.more_rules:
        yield StyledLine(
            f"  and {pluralize(chunk.more_rules, 'less relevant rule')}, if time allows"
        )
    for decision, reason, *_ in chunk.decisions.taken:
        description = shorten_to_one_line(f"{decision.title}: {decision.choice}")
        yield StyledLine(f"  decision {decision.id} ({reason}): {description}")
    for commit, reason, *_ in chunk.commits.taken:
        yield StyledLine(f"  commit {commit.sha[:8]} ({reason}): {commit.subject}")
    for reason, count in chunk.left_out.items():
        yield StyledLine(f"  left out: {pluralize(count, 'rule')}: {reason}", "aside")
    yield StyledLine()


def _finding_display_key(finding: Finding) -> tuple[object, ...]:
    """Return a key that is equal for findings that would be printed alike."""
    return finding.line, finding.column, finding.quote, finding.why, finding.origin_label


def _format_finding(
    target: CheckTarget, finding: Finding, decisions: Mapping[str, Decision]
) -> Iterator[StyledLine]:
    rule = finding.rule
    location = f"{finding.path}:{finding.line}:{finding.column}"
    title = (
        f"{location}: {shorten_to_one_line(finding.why)} ({finding.origin_label}) [{finding.id}]"
    )
    yield StyledLine(title, "title")
    yield from _format_underlined_excerpt(target, finding)
    prefix = " " * _gutter_width(finding) + " = "
    yield StyledLine(f"{prefix}rule: {shorten_to_one_line(rule.statement)}")
    yield StyledLine(f"{prefix}from: {rule.source}:{rule.line} ({rule.id})", "aside")
    if rulebook := get_shared_rulebook_name(rule.source):
        yield StyledLine(f"{prefix}inherited from the shared rulebook '{rulebook}'", "aside")
    if rule.incident:
        yield StyledLine(f"{prefix}incident: {shorten_to_one_line(rule.incident)}", "aside")
    elif rule.rationale:
        yield StyledLine(f"{prefix}why: {shorten_to_one_line(rule.rationale)}", "aside")
    for name in finding.decisions:
        decision = decisions.get(name)
        description = (
            f"{shorten_to_one_line(decision.title)} ({name}, {decision.source})"
            if decision
            else name
        )
        yield StyledLine(f"{prefix}decision: {description}", "aside")


def _format_duplicate_finding(finding: Finding) -> StyledLine:
    """Format the same finding under another rule, as when two files state one directive."""
    rule, indent = finding.rule, " " * _gutter_width(finding)
    origin = f"{rule.source}:{rule.line} ({rule.id})"
    return StyledLine(f"{indent} = also breaks: {origin} [{finding.id}]", "aside")


def _format_underlined_excerpt(target: CheckTarget, finding: Finding) -> Iterator[StyledLine]:
    """Yield each quoted line, followed by a line of carets under the quote."""
    width = _gutter_width(finding)
    before, after = target.surrounding_text(finding)
    if len(before) < finding.column - 1:
        before = f"…{before}"
    lines = finding.quote.rstrip("\n").split("\n")
    for index, line in enumerate(lines[:MAX_QUOTED_LINES]):
        marked = line.lstrip()
        lead = ("" if index else before) + line.removesuffix(marked)
        tail = after if index == len(lines) - 1 and not finding.quote.endswith("\n") else ""
        text = f"{lead}{marked}{tail}".replace("\t", _TAB)
        carets = " " * _display_width(lead) + "^" * max(_display_width(marked), 1)
        yield StyledLine(f"{finding.line + index:>{width}} | {text}".rstrip())
        yield StyledLine(f"{'':>{width}} | {carets}", finding.by)
    if len(lines) > MAX_QUOTED_LINES:
        yield StyledLine(f"{'':>{width}} | …")


def _format_unchecked(unchecked: Sequence[UncheckedRules]) -> Iterator[StyledLine]:
    """Yield one line per reason, however many files share it."""
    by_reason: dict[str, list[UncheckedRules]] = {}
    for entry in unchecked:
        by_reason.setdefault(entry.reason, []).append(entry)
    for reason, entries in by_reason.items():
        counts = {entry.rules for entry in entries}
        rules = pluralize(max(counts), "rule")
        if len(counts) > 1:
            rules = f"{min(counts)} to {rules} per file"
        paths = ", ".join(entry.path for entry in entries[:MAX_LISTED_PATHS])
        if len(entries) > MAX_LISTED_PATHS:
            paths += f" and {len(entries) - MAX_LISTED_PATHS} more"
        yield StyledLine(f"{rules} not checked in {paths}: {reason}", "model")


def _gutter_width(finding: Finding) -> int:
    """Return the width of the column of line numbers."""
    return len(str(finding.line + MAX_QUOTED_LINES)) + 1


def _display_width(text: str) -> int:
    """Return the number of terminal cells that a text takes up."""
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text.replace("\t", _TAB)
        if unicodedata.category(character) not in _ZERO_WIDTH_CATEGORIES
    )
