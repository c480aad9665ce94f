"""The assets that check files, commits and guards, and the embeddings that help the model.

They may be slow. None holds a lock while it waits for a model, or fails because there is none.
"""

from collections.abc import Iterable

import dagster as dg

from kei_pipeline import __version__
from kei_pipeline.app.audit import record_audit
from kei_pipeline.app.emails import make_brand_check
from kei_pipeline.assets import partitions, sources
from kei_pipeline.assets.inputs import commits
from kei_pipeline.assets.metadata import (
    Metadata,
    Row,
    describe_rows,
    describe_warnings,
    make_code_block,
)
from kei_pipeline.assets.partitions import FILE_PARTITIONS, LoggedMetadata
from kei_pipeline.assets.resources import (
    MODELS_POOL,
    OllamaResource,
    ProgressDisplay,
    StoreResource,
    WorkspaceResource,
)
from kei_pipeline.assets.rulebook import guards, registry
from kei_pipeline.check.checker import Checker, CheckOptions, save_check_report
from kei_pipeline.check.commit_reports import check_new_commits
from kei_pipeline.check.formats import format_report_as_text
from kei_pipeline.check.report import CheckReport, finding_to_json
from kei_pipeline.check.request import check_configured_files
from kei_pipeline.check.target_files import read_files_and_folders
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.hashing import digest
from kei_pipeline.navigate.brand.knowledge import list_brands, load_brand
from kei_pipeline.navigate.brand.vectors import embed_brand_rules
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding
from kei_pipeline.rulebook.embeddings import embed_rules
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace

GROUP = "checks"

_LAST = {"dagster/priority": -3}
_CHECK_SOURCES = [sources.SETTINGS, sources.BASELINE]


@dg.asset(
    deps=[registry, sources.SETTINGS],
    group_name=GROUP,
    kinds={"ollama"},
    code_version=__version__,
    pool=MODELS_POOL,
    op_tags={"dagster/priority": -2},
)
def embeddings(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceResource,
    store: StoreResource,
    ollama: OllamaResource,
    progress: dg.ResourceParam[ProgressDisplay],
) -> dg.MaterializeResult[None]:
    """An embedding for each rule, which lets a check judge the most relevant rules first."""
    configured = ollama.configure(workspace.open())
    with store.open_synced(context) as opened:
        brands = [load_brand(opened, name) for name in list_brands(opened)]
    with progress.show() as advance:
        embedded = embed_rules(configured, advance)
        skipped = [embedded.skipped, *(embed_brand_rules(configured, kb, advance) for kb in brands)]
    return dg.MaterializeResult(
        data_version=dg.DataVersion(embedded.version),
        metadata={
            "summary": f"{pluralize(embedded.total, 'rule')} embedded ({embedded.added} new)",
            "rules": embedded.total,
            "added": embedded.added,
            "removed": embedded.removed,
            "dagster/row_count": embedded.total,
            **describe_warnings(
                Notice(None, None, f"embeddings were skipped: {why}") for why in skipped if why
            ),
        },
    )


@dg.asset(
    deps=[registry, guards, embeddings, *_CHECK_SOURCES],
    group_name=GROUP,
    kinds={"ollama"},
    code_version=__version__,
    pool=MODELS_POOL,
    op_tags=_LAST,
)
def check_reports(
    context: dg.AssetExecutionContext,
    checked_files: list[CheckTarget] | None,
    workspace: WorkspaceResource,
    store: StoreResource,
    ollama: OllamaResource,
    progress: dg.ResourceParam[ProgressDisplay],
) -> dg.MaterializeResult[None]:
    """The findings of guards and a local model in each file, and the rules left unchecked."""
    inputs = workspace.read_inputs()
    targets = inputs.checked_files if checked_files is None else checked_files
    with store.open_synced(context) as opened, progress.show() as advance:
        checked = check_configured_files(
            opened, ollama.configure(inputs.workspace), targets, advance, make_brand_check()
        )
    report, version = checked.report, digest(repr(checked.report.as_json()))
    pages = _FilePages(report, inputs.workspace)
    partitions.update_partitions(context.instance, FILE_PARTITIONS, pages.versions)
    partitions.log_changed_partitions(
        context, file_report.key, FILE_PARTITIONS, pages.versions, pages.describe
    )
    return dg.MaterializeResult(
        data_version=dg.DataVersion(version),
        metadata={
            "summary": f"{report.summary}; see {inputs.workspace.relative(checked.files[0])}",
            "texts": len(report.results),
            "findings": len(report.findings),
            "coverage": report.coverage,
            "path": dg.MetadataValue.path(checked.files[0]),
            **describe_rows(_tabulate_findings(report.findings)),
            **describe_warnings([*report.warnings, *_explain_unchecked(report)]),
        },
    )


@dg.asset(
    deps=[check_reports],
    partitions_def=FILE_PARTITIONS,
    backfill_policy=dg.BackfillPolicy.single_run(),
    is_virtual=True,
    group_name=GROUP,
    kinds={"ollama"},
    code_version=__version__,
    pool=MODELS_POOL,
)
def file_report(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceResource,
    store: StoreResource,
    ollama: OllamaResource,
) -> dg.MaterializeResult[None]:
    """One partition per checked file, with its findings."""
    configured = ollama.configure(workspace.open())
    # `locate` refuses a key that leads out of the workspace.
    targets = read_files_and_folders(configured, map(configured.locate, context.partition_keys))
    with store.open_synced(context) as opened:
        options = CheckOptions(brand_check=make_brand_check())
        report = Checker(opened, configured, options).check(targets)
        save_check_report(opened, configured, report)
    pages = _FilePages(report, configured)
    return partitions.add_partition_metadata(context, pages.versions, pages.describe)


@dg.asset(
    deps=[registry, commits, guards, embeddings, sources.REEF, *_CHECK_SOURCES],
    group_name=GROUP,
    kinds={"ollama"},
    code_version=__version__,
    pool=MODELS_POOL,
    op_tags=_LAST,
)
def commit_reports(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceResource,
    store: StoreResource,
    ollama: OllamaResource,
    progress: dg.ResourceParam[ProgressDisplay],
) -> dg.MaterializeResult[None]:
    """A report on each new commit: its stated intent, the areas it changed, and its findings."""
    configured = ollama.configure(workspace.open())
    with store.open_synced(context) as opened, progress.show() as advance:
        options = CheckOptions(progress=advance, brand_check=make_brand_check())
        reports = check_new_commits(opened, configured, options)
    rows: list[Row] = [
        {"commit": p.sha[:7], "subject": p.subject, "drift": p.verdict, "findings": p.findings}
        for p in reports.added
    ]
    return dg.MaterializeResult(
        data_version=dg.DataVersion(reports.version),
        metadata={
            "summary": f"{pluralize(reports.total, 'commit report')} ({len(rows)} new)",
            "panels": reports.total,
            "new": len(rows),
            **describe_rows(rows),
            "dagster/row_count": reports.total,
            **describe_warnings(reports.warnings),
        },
    )


@dg.asset(
    deps=[registry, guards, commits, "agents", sources.BASELINE],
    group_name=GROUP,
    code_version=__version__,
    op_tags={"dagster/priority": -2},
)
def audit(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceResource,
    store: StoreResource,
    progress: dg.ResourceParam[ProgressDisplay],
) -> dg.MaterializeResult[None]:
    """Which rules are enforced, which ones recent commits broke, and what each session loads."""
    with store.open_synced(context) as opened, progress.show() as advance:
        recorded = record_audit(opened, workspace.open(), progress=advance)
    report = recorded.report
    most_broken_first = sorted(report.rules, key=lambda each: -len(each.violations))
    rows: list[Row] = [
        {"rule": a.rule.id, "status": a.status, "broken": len(a.violations), "reason": a.reason}
        for a in most_broken_first
    ]
    enforced = f"{report.counts['enforced']:,} of {pluralize(len(rows), 'rule')} enforced"
    return dg.MaterializeResult(
        data_version=dg.DataVersion(recorded.version),
        metadata={
            "summary": f"{enforced}, tested on {pluralize(report.commits, 'commit')}",
            "note": "As in `registry`, the rules include those of brands.",
            **{str(status): count for status, count in report.counts.items()},
            **describe_rows(rows),
            **describe_warnings(report.warnings),
        },
    )


class _FilePages:
    """A file's page changes with its text, findings or gaps, and not with every new rule."""

    def __init__(self, report: CheckReport, workspace: Workspace) -> None:
        self._workspace = workspace
        self._results = {result.target.path: result for result in report.results}
        self.versions = {
            path: digest(
                result.target.text,
                result.target.unreadable,
                repr(list(map(finding_to_json, result.findings))),
                *(entry.reason for entry in result.unchecked),
            )
            for path, result in self._results.items()
        }

    def describe(self, path: str, previous: LoggedMetadata) -> Metadata:
        result = self._results[path]
        report = CheckReport((result,))
        return {
            "summary": report.summary,
            "findings": len(result.findings),
            "coverage": result.coverage,
            **describe_warnings(_explain_unchecked(report)),
            "path": dg.MetadataValue.path(self._workspace.absolute(path)),
            **describe_rows(_tabulate_findings(result.findings)),
            **make_code_block("report", format_report_as_text(report) if result.findings else ""),
        }


def _explain_unchecked(report: CheckReport) -> list[Notice]:
    reasons = (entry.reason for entry in report.unchecked)
    return [Notice(None, None, f"some rules were not checked: {reason}") for reason in reasons]


def _tabulate_findings(findings: Iterable[Finding]) -> list[Row]:
    return [
        {"path": f.path, "line": f.line, "rule": f.rule.id, "quote": f.quote, "by": f.by}
        for f in findings
    ]
