"""Report to GitHub Actions: annotations, of which it shows ten per level, and a job summary."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kei_pipeline.check.ci.locations import RepositoryLocations, find_end_position
from kei_pipeline.check.report import CheckReport
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding
from kei_pipeline.text.display import pluralize, shorten_to_one_line, strip_control_codes
from kei_pipeline.workspace import Workspace

MAX_SUMMARY_BYTES = 1024 * 1024  # GitHub drops the whole summary of a step that writes more
MAX_CELL_CHARACTERS = 500

_CLOSING_NOTE_BYTES = 300


def format_annotations(workspace: Workspace, report: CheckReport) -> list[str]:
    """Return one workflow command per line. User text is escaped, so it cannot start a command."""
    locations = RepositoryLocations(workspace, report)
    commands = [_annotate_error(locations, error) for error in report.errors]
    for result in report.results:
        commands += [_annotate_finding(locations, result.target, f) for f in result.findings]
    if report.drift:
        commands.append(_format_command("notice", {"title": "kei"}, report.drift.summary))
    if unchecked := "\n".join(locations.describe_unchecked()):
        commands.append(_format_command("notice", {"title": "kei: unchecked"}, unchecked))
    return commands


def append_job_summary(workspace: Workspace, report: CheckReport) -> list[Notice]:
    """Append the report to the file in `GITHUB_STEP_SUMMARY`, if that is set. Return warnings."""
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return []
    try:
        with open(path, "ab") as file:
            room = MAX_SUMMARY_BYTES - os.path.getsize(path)
            summary = _format_summary(RepositoryLocations(workspace, report), report, room).encode()
            if len(summary) > room:
                return [Notice(path, None, "the job summary is full, so the report is not in it")]
            file.write(summary)
    except OSError as error:
        return [Notice(path, None, f"cannot write the job summary: {error.strerror}")]
    return []


# Annotations


def _annotate_error(locations: RepositoryLocations, error: Notice) -> str:
    properties: dict[str, object] = {}
    if file := locations.file(error.path):
        properties = {"file": file, "line": error.line or 1}
    properties["title"] = "kei could not check"
    return _format_command("error", properties, locations.describe_notice(error))


def _annotate_finding(locations: RepositoryLocations, target: CheckTarget, finding: Finding) -> str:
    text = locations.describe_finding(finding)
    properties: dict[str, object] = {}
    if target.kind != "commit" and (file := locations.file(finding.path)):
        properties = {"file": file, **_format_span(target, finding)}
    else:
        text = f"{locations.path(finding.path)}: {text}"
    properties["title"] = finding.rule.id
    return _format_command("warning" if finding.exact else "notice", properties, text)


def _format_span(target: CheckTarget, finding: Finding) -> dict[str, int]:
    """GitHub accepts columns only within one line, and includes the last."""
    if target.kind == "edit":  # the quote is the file's path, not a part of its text
        return {"line": 1}
    end_line, end_column = find_end_position(finding)
    if end_line > finding.line:
        return {"line": finding.line, "endLine": end_line}
    last_column = max(finding.column, end_column - 1)
    return {"line": finding.line, "col": finding.column, "endColumn": last_column}


def _format_command(level: str, properties: Mapping[str, object], message: str) -> str:
    parameters = ",".join(
        f"{name}={_escape_command(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {parameters}::{_escape_command(message)}"


def _escape_command(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


# The job summary


class _Table(NamedTuple):
    row_noun: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def _format_summary(locations: RepositoryLocations, report: CheckReport, max_bytes: int) -> str:
    """Return Markdown. The rows that do not fit are counted in a closing note."""
    parts = [f"\n## kei{' could not check everything' if report.errors else ''}\n"]
    parts.append(f"\n{_escape_markdown(report.summary)}\n")
    if report.drift and report.drift.has_message:
        parts.append(f"\n{_escape_markdown(report.drift.summary)}\n")
    room = max_bytes - len("".join(parts).encode()) - _CLOSING_NOTE_BYTES
    left_out = []
    for noun, columns, rows in _make_tables(locations, report):
        header = f"\n{_format_row(columns)}{'|---' * len(columns)}|\n"
        for index, row in enumerate(rows):
            text = ("" if index else header) + _format_row(row)
            room -= len(text.encode())
            if room < 0:
                left_out.append(pluralize(len(rows) - index, noun))
                break
            parts.append(text)
    if left_out:
        parts.append(
            f"\nLeft out because GitHub limits a summary to 1 MiB: {', '.join(left_out)}."
            " The step's log has them all.\n"
        )
    return "".join(parts)


def _make_tables(locations: RepositoryLocations, report: CheckReport) -> list[_Table]:
    """Return the tables. What can fail the job comes first, so that it is the last to be cut."""
    errors = [[locations.describe_notice(error)] for error in report.errors]
    findings = [
        [
            f"{locations.path(finding.path)}:{finding.line}",
            finding.quote,
            f"{finding.why} ({finding.origin_label})",
            finding.rule.statement,
            locations.rule_location(finding.rule),
            finding.id,
        ]
        for finding in sorted(report.findings, key=lambda finding: not finding.exact)
    ]
    unchecked = [[text] for text in locations.describe_unchecked()]
    return [
        _Table("error", ["Error"], errors),
        _Table("finding", ["Location", "Text", "Finding", "Rule", "From", "Id"], findings),
        _Table("unchecked-rules note", ["Not checked"], unchecked),
    ]


def _format_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escape_markdown, cells))} |\n"


def _escape_markdown(text: str) -> str:
    """Put text on one line, and escape what GitHub reads as inline markup or the end of a cell."""
    line = shorten_to_one_line(strip_control_codes(text), MAX_CELL_CHARACTERS)
    return re.sub(r"[\\`*_~\[\]<>&|$]", r"\\\g<0>", line)
