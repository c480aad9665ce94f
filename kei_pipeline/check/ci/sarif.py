"""Format a report as SARIF 2.1.0, with the fields that GitHub's code scanning requires."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kei_pipeline import __version__
from kei_pipeline.check.ci.line_hashes import compute_line_hashes
from kei_pipeline.check.ci.locations import RepositoryLocations, find_end_position, is_file
from kei_pipeline.check.report import CheckReport
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.errors import KeiError
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding, Rule
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.workspace import Workspace

MAX_DESCRIPTION = 1024  # GitHub's limit
SCHEMA_URL = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def format_sarif(workspace: Workspace, report: CheckReport) -> dict[str, Any]:
    locations = RepositoryLocations(workspace, report)
    rules = {finding.rule.id: finding.rule for finding in report.findings}
    indexes = {rule_id: index for index, rule_id in enumerate(rules)}
    descriptors = [_format_rule(locations, rule) for rule in rules.values()]
    notifications = [
        *(_format_error(locations, error) for error in report.errors),
        *({"level": "warning", "message": {"text": t}} for t in locations.describe_unchecked()),
    ]
    summary = report.as_json()
    run = {
        "tool": {"driver": {"name": "kei", "version": __version__, "rules": descriptors}},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {"executionSuccessful": not report.errors, "toolExecutionNotifications": notifications}
        ],
        "results": list(_format_results(workspace, report, locations, indexes)),
        "properties": {key: summary[key] for key in ("coverage", "grade", "drift")},
    }
    return {"$schema": SCHEMA_URL, "version": "2.1.0", "runs": [run]}


def _format_rule(locations: RepositoryLocations, rule: Rule) -> dict[str, Any]:
    origin = f"From {locations.rule_location(rule)}"
    paragraphs = (rule.statement, rule.rationale, rule.incident, origin)
    description = f"{rule.statement} {rule.rationale}".strip()
    return {
        "id": rule.id,
        "name": rule.name,
        "shortDescription": {"text": rule.statement[:MAX_DESCRIPTION]},
        "fullDescription": {"text": description[:MAX_DESCRIPTION]},
        "help": {"text": "\n\n".join(filter(None, paragraphs))},
        "properties": {"tags": [rule.category], "priority": rule.priority},
    }


def _format_error(locations: RepositoryLocations, error: Notice) -> dict[str, Any]:
    notification = {"level": "error", "message": {"text": locations.describe_notice(error)}}
    if (file := locations.file(error.path)) is None:
        return notification
    return notification | {"locations": [_format_location(file, {"startLine": error.line or 1})]}


def _format_results(
    workspace: Workspace,
    report: CheckReport,
    locations: RepositoryLocations,
    rule_indexes: Mapping[str, int],
) -> Iterator[dict[str, Any]]:
    for result in report.results:
        if not result.findings:
            continue
        hashes = dict(enumerate(compute_line_hashes(_read_raw_text(workspace, result.target)), 1))
        for finding in result.findings:
            fingerprints = {"kei/v1": finding.id}
            if finding.line in hashes:
                fingerprints["primaryLocationLineHash"] = hashes[finding.line]
            region = _format_region(result.target, finding)
            yield {
                "ruleId": finding.rule.id,
                "ruleIndex": rule_indexes[finding.rule.id],
                "level": "warning" if finding.exact else "note",
                "message": {"text": locations.describe_finding(finding)},
                "locations": [_format_location(locations.path(finding.path), region)],
                "partialFingerprints": fingerprints,
                "properties": {"by": finding.by, "confidence": finding.confidence},
            }


def _read_raw_text(workspace: Workspace, target: CheckTarget) -> str:
    """Return a target's text as GitHub reads it: as UTF-8, with any byte-order mark.

    The file on disk is not used if it differs from the checked text, as it can with `--commit`.
    """
    if is_file(target):
        with suppress(KeiError):
            data = read_bytes(workspace.locate(target.path), target.path)
            if target.kind == "edit" or decode_file_text(data, target.path) == target.text:
                return data.decode(errors="replace")
    return target.text


def _format_region(target: CheckTarget, finding: Finding) -> dict[str, Any]:
    if target.kind == "edit":  # the quote is the file's path, not a part of its text
        return {"startLine": 1}
    end_line, end_column = find_end_position(finding)
    return {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": end_line,
        "endColumn": end_column,
        "snippet": {"text": finding.quote},
    }


def _format_location(path: str, region: Mapping[str, Any]) -> dict[str, Any]:
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="replace")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
