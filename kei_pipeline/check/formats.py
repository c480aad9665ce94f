"""Format a report as text in the style of a compiler, as SARIF 2.1.0, or for GitHub Actions."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from kei_pipeline import __version__
from kei_pipeline.check.report import CheckReport, ChunkPromptContext, UncheckedRules
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.records import Decision, Finding, Rule
from kei_pipeline.text.display import (
    format_duration,
    pluralize,
    shorten_to_one_line,
    strip_control_codes,
)

MAX_QUOTED_LINES = 4
MAX_LISTED_PATHS = 3
MAX_SARIF_DESCRIPTION = 1024  # GitHub's limit
SARIF_SCHEMA_URL = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)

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


def format_sarif(report: CheckReport) -> dict[str, Any]:
    rules = {finding.rule.id: finding.rule for finding in report.findings}
    indexes = {rule_id: index for index, rule_id in enumerate(rules)}
    driver = {"name": "kei", "version": __version__, "rules": [*map(_sarif_rule, rules.values())]}
    notifications = [
        {"level": "warning", "message": {"text": text}} for text in _describe_unchecked(report)
    ]
    summary = report.as_json()
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_sarif_result(f, indexes[f.rule.id]) for f in report.findings],
        "properties": {key: summary[key] for key in ("coverage", "grade", "drift")},
    }
    return {"$schema": SARIF_SCHEMA_URL, "version": "2.1.0", "runs": [run]}


def format_github_annotations(report: CheckReport) -> list[str]:
    """Return one workflow command per line. User text is escaped, so it cannot start a command."""
    commands = []
    for result in report.results:
        for finding in result.findings:
            location, text = _github_annotation_location(finding), _describe_finding(finding)
            if result.target.kind == "commit":  # there is no file to annotate
                location, text = {}, f"{finding.path}: {text}"
            level = "warning" if finding.exact else "notice"
            commands.append(_github_command(level, location | {"title": finding.rule.id}, text))
    if report.drift:
        commands.append(_github_command("notice", {"title": "kei"}, report.drift.summary))
    if unchecked := "\n".join(_describe_unchecked(report)):
        commands.append(_github_command("notice", {"title": "kei: unchecked"}, unchecked))
    return commands


# Text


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


# SARIF and GitHub Actions


def _describe_finding(finding: Finding) -> str:
    rule = finding.rule
    return f"“{finding.quote}”: {finding.why}\nRule: {rule.statement} ({rule.source}:{rule.line})"


def _describe_unchecked(report: CheckReport) -> list[str]:
    return [
        f"{entry.path}: {pluralize(entry.rules, 'rule')} not checked: {entry.reason}"
        for entry in report.unchecked
    ]


def _finding_end_position(finding: Finding) -> tuple[int, int]:
    """Return the line and column just after the quote."""
    *earlier, last = finding.quote.split("\n")
    return finding.line + len(earlier), len(last) + (1 if earlier else finding.column)


def _sarif_rule(rule: Rule) -> dict[str, Any]:
    paragraphs = (rule.statement, rule.rationale, rule.incident, f"From {rule.source}:{rule.line}")
    description = f"{rule.statement} {rule.rationale}".strip()
    return {
        "id": rule.id,
        "name": rule.name,
        "shortDescription": {"text": rule.statement[:MAX_SARIF_DESCRIPTION]},
        "fullDescription": {"text": description[:MAX_SARIF_DESCRIPTION]},
        "help": {"text": "\n\n".join(filter(None, paragraphs))},
        "properties": {"tags": [rule.category], "priority": rule.priority},
    }


def _sarif_result(finding: Finding, rule_index: int) -> dict[str, Any]:
    end_line, end_column = _finding_end_position(finding)
    region = {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": end_line,
        "endColumn": end_column,
        "snippet": {"text": finding.quote},
    }
    path = Path(finding.path)
    uri = path.as_uri() if path.is_absolute() else quote(finding.path, errors="replace")
    return {
        "ruleId": finding.rule.id,
        "ruleIndex": rule_index,
        "level": "warning" if finding.exact else "note",
        "message": {"text": _describe_finding(finding)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        "partialFingerprints": {"kei/v1": finding.id},
        "properties": {"by": finding.by, "confidence": finding.confidence},
    }


def _github_annotation_location(finding: Finding) -> dict[str, object]:
    """Return a location. GitHub accepts columns only within one line, and includes the last."""
    end_line, end_column = _finding_end_position(finding)
    location: dict[str, object] = {"file": finding.path, "line": finding.line}
    if end_line > finding.line:
        return location | {"endLine": end_line}
    return location | {"col": finding.column, "endColumn": max(finding.column, end_column - 1)}


def _github_command(level: str, properties: dict[str, object], message: str) -> str:
    parameters = ",".join(
        f"{name}={_escape_github(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {parameters}::{_escape_github(message)}"


def _escape_github(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
