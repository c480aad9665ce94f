"""Check each new commit, and store a report per commit for the dashboard."""

from dataclasses import dataclass, replace

from kei_pipeline.check.changes import GitChangeChecker, commit_label
from kei_pipeline.check.checker import DEFAULT_OPTIONS, CheckOptions, save_check_report
from kei_pipeline.check.drift.reef import (
    ProjectAreaMap,
    load_project_area_map,
    parse_grid_coordinate,
)
from kei_pipeline.check.report import CheckReport, TargetCheckResult
from kei_pipeline.hashing import digest
from kei_pipeline.notices import Notice
from kei_pipeline.records import Commit, ignore_progress
from kei_pipeline.store import Store
from kei_pipeline.store.columns import encode_list_column
from kei_pipeline.store.reports import (
    CommitCheckReport,
    load_commit_reports,
    replace_dashboard_map_lanes,
    save_commit_report,
)
from kei_pipeline.store.rulebook import load_recent_commits
from kei_pipeline.workspace import Workspace

MAX_NEW_COMMITS = 50
FILE_BUDGETS_PER_COMMIT = 3  # a whole commit gets as much model time as this many files


@dataclass(frozen=True)
class CommitReportsResult:
    added: tuple[CommitCheckReport, ...]
    """The reports that this run added."""
    total: int
    """The number of stored reports."""
    version: str
    """A digest of all the stored reports and the reef."""
    warnings: tuple[Notice, ...]


def check_new_commits(
    store: Store,
    workspace: Workspace,
    options: CheckOptions = DEFAULT_OPTIONS,
    limit: int = MAX_NEW_COMMITS,
) -> CommitReportsResult:
    """Check those of the newest `limit` commits that have no report yet.

    Each report is saved at once, so an interrupted run loses at most one.
    """
    quiet_options = replace(options, progress=ignore_progress)
    reef = load_project_area_map(workspace) or ProjectAreaMap()
    _save_drift_lanes(store, reef)
    checked = {report.sha for report in load_commit_reports(store)}
    commits = [c for c in load_recent_commits(store, limit) if c.sha not in checked]
    added, warnings = [], list(reef.warnings)
    for done, commit in enumerate(commits):
        options.progress(done, len(commits), commit.subject)
        checker = GitChangeChecker(store, _with_commit_budget(workspace, commit), quiet_options)
        report = checker.check_commits(commit.sha)
        added.append(_save_commit_results(store, workspace, commit, report))
        warnings += report.warnings
    stored = load_commit_reports(store)
    version = digest(repr(stored), repr(reef.lanes))
    return CommitReportsResult(tuple(added), len(stored), version, tuple(dict.fromkeys(warnings)))


def _with_commit_budget(workspace: Workspace, commit: Commit) -> Workspace:
    """Divide a commit's model time between its message and its files."""
    share = min(1, FILE_BUDGETS_PER_COMMIT / (len(commit.paths) + 1))
    return workspace.with_settings(budget=workspace.settings.budget * share)


def _save_drift_lanes(store: Store, reef: ProjectAreaMap) -> None:
    rows = []
    for lane in reef.lanes:
        row, column = parse_grid_coordinate(lane.coord) or (None, None)
        rows.append(
            (lane.domain, lane.coord, row, column, lane.vocab, encode_list_column(lane.paths))
        )
    with store.transaction():
        replace_dashboard_map_lanes(store, rows)


def _save_commit_results(
    store: Store, workspace: Workspace, commit: Commit, report: CheckReport
) -> CommitCheckReport:
    label = commit_label(commit.sha)
    drift = report.drift.as_json() if report.drift else {}
    commit_report = CommitCheckReport(
        commit.sha,
        commit.committed_at,
        commit.subject,
        commit.paths,
        verdict=drift.get("verdict"),
        intent=drift.get("intent"),
        landed=drift.get("landed"),
        findings=len(report.findings),
        broken=tuple(dict.fromkeys(finding.rule.id for finding in report.findings)),
        coverage=report.coverage,
        report=label,
    )
    results = tuple(_prefix_path(label, result) for result in report.results)
    with store.transaction():
        save_check_report(store, workspace, replace(report, results=results))
        save_commit_report(store, commit_report)
    return commit_report


def _prefix_path(label: str, result: TargetCheckResult) -> TargetCheckResult:
    """Put the commit's label before the path, so an old version is never a file's latest report."""
    if result.target.path.startswith(label):
        return result
    return replace(result, target=replace(result.target, path=f"{label}:{result.target.path}"))
