"""The assets that check files and commits, and the embeddings that help them.

They may call a model. None holds a lock while it waits, or fails because the model is missing.
"""

from kei_pipeline.app import freshness
from kei_pipeline.assets.metadata import MetadataRow, StageResult
from kei_pipeline.assets.resources import PipelineRunReporter
from kei_pipeline.assets.rulebook import registry
from kei_pipeline.assets.sources import checked_files, commits
from kei_pipeline.assets.stage import FAST_PRIORITY, MODELS_LAYER, SLOW_PRIORITY, pipeline_stage
from kei_pipeline.check.checker import CheckOptions
from kei_pipeline.check.commit_reports import check_new_commits
from kei_pipeline.check.formats import format_report_as_text
from kei_pipeline.check.request import check_workspace
from kei_pipeline.hashing import digest
from kei_pipeline.navigate.brand.knowledge import list_brands, load_brand
from kei_pipeline.navigate.brand.vectors import embed_brand_rules
from kei_pipeline.notices import Notice
from kei_pipeline.rulebook.embeddings import embed_rules
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace


@pipeline_stage(
    MODELS_LAYER,
    deps=[registry],
    kinds=["ollama"],
    fingerprint=freshness.fingerprint_embeddings,
    priority=FAST_PRIORITY,
)
def embeddings(workspace: Workspace, reporter: PipelineRunReporter) -> StageResult:
    """An embedding for each rule, which lets a check judge the most relevant rules first."""
    with open_workspace_store(workspace) as store:
        brands = [load_brand(store, name) for name in list_brands(store)]
    with reporter.progress() as progress:
        embedded = embed_rules(workspace, progress)
        skipped = [embedded.skipped, *(embed_brand_rules(workspace, kb, progress) for kb in brands)]
    return StageResult(
        embedded.version,
        f"{pluralize(embedded.total, 'rule')} embedded ({embedded.added} new)",
        {"rules": embedded.total, "added": embedded.added, "removed": embedded.removed},
        warnings=[
            Notice(None, None, f"embeddings were skipped: {reason}")
            for reason in dict.fromkeys(skipped)
            if reason
        ],
    )


@pipeline_stage(
    MODELS_LAYER,
    deps=[registry, checked_files],
    kinds=["ollama"],
    fingerprint=freshness.fingerprint_check_reports,
    priority=SLOW_PRIORITY,
)
def check_reports(workspace: Workspace, reporter: PipelineRunReporter) -> StageResult:
    """The findings of guards and a local model in each file, and the rules left unchecked."""
    with reporter.progress() as progress:
        checked = check_workspace(workspace, progress)
    report = checked.report
    rows: list[MetadataRow] = [
        {"path": f.path, "line": f.line, "rule": f.rule.id, "quote": f.quote, "by": f.by}
        for f in report.findings
    ]
    reasons = dict.fromkeys(entry.reason for entry in report.unchecked)
    return StageResult(
        digest(repr(report.as_json())),
        f"{report.summary}; see {workspace.relative(checked.files[0])}",
        {"texts": len(report.results), "findings": len(rows), "coverage": report.coverage},
        rows,
        preview=format_report_as_text(report),
        warnings=[
            *report.warnings,
            *(Notice(None, None, f"some rules were not checked: {reason}") for reason in reasons),
        ],
    )


@pipeline_stage(
    MODELS_LAYER,
    deps=[registry, commits],
    kinds=["ollama"],
    fingerprint=freshness.fingerprint_commit_reports,
    priority=SLOW_PRIORITY,
)
def commit_reports(workspace: Workspace, reporter: PipelineRunReporter) -> StageResult:
    """A report on each new commit: its stated intent, the areas it changed, and its findings."""
    with reporter.progress() as progress:
        reports = check_new_commits(workspace, CheckOptions(progress=progress))
    rows: list[MetadataRow] = [
        {"commit": p.sha[:7], "subject": p.subject, "drift": p.verdict, "findings": p.findings}
        for p in reports.added
    ]
    return StageResult(
        reports.version,
        f"{pluralize(reports.total, 'commit report')} ({len(rows)} new)",
        {"panels": reports.total, "new": len(rows)},
        rows,
        warnings=reports.warnings,
    )
