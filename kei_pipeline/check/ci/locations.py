"""Describe findings with paths from the top of the repository, which is where CI services start."""

from pathlib import Path

from kei_pipeline.check.report import CheckReport
from kei_pipeline.check.targets import COMMIT_LABEL_PREFIX, STDIN, CheckTarget
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding, Rule
from kei_pipeline.sources.git import find_repository_root
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace, real_path


class RepositoryLocations:
    """Converts a report's paths. Outside a repository, they start at the root of the workspace."""

    def __init__(self, workspace: Workspace, report: CheckReport) -> None:
        self._root, self._report = workspace.root, report
        self._top = find_repository_root(workspace.root) or workspace.root
        self._labels = {r.target.path for r in report.results if not is_file(r.target)}

    def path(self, reported: str) -> str:
        """Links are followed. A path outside the repository is absolute, and a label is kept."""
        if reported in self._labels:
            return reported
        location = self._root / reported
        for candidate in (real_path(location), location):
            if candidate.is_relative_to(self._top):
                return candidate.relative_to(self._top).as_posix()
        return location.as_posix()

    def file(self, reported: str | None) -> str | None:
        """Return the path if it names a file in the repository, and otherwise None."""
        if not reported or reported in self._labels:
            return None
        path = self.path(reported)
        return None if Path(path).is_absolute() else path

    def rule_location(self, rule: Rule) -> str:
        return f"{self.path(rule.source)}:{rule.line}"

    def describe_finding(self, finding: Finding) -> str:
        rule = f"{finding.rule.statement} ({self.rule_location(finding.rule)})"
        return f"“{finding.quote}”: {finding.why}\nRule: {rule}"

    def describe_notice(self, notice: Notice) -> str:
        return str(Notice(notice.path and self.path(notice.path), notice.line, notice.message))

    def describe_unchecked(self) -> list[str]:
        return [
            f"{self.path(entry.path)}: {pluralize(entry.rules, 'rule')} not checked: {entry.reason}"
            for entry in self._report.unchecked
        ]


def is_file(target: CheckTarget) -> bool:
    """Return whether a target's path is a file's, and not a label such as `commit:1a2b`."""
    return target.path != STDIN and not target.path.startswith(COMMIT_LABEL_PREFIX)


def find_end_position(finding: Finding) -> tuple[int, int]:
    """Return the line and column just after the quote, without a line break at its end."""
    *earlier, last = finding.quote.rstrip("\n").split("\n")
    return finding.line + len(earlier), len(last) + (1 if earlier else finding.column)
