"""Audit a workspace: which rules are enforced, and which possible rule files are not read."""

from dataclasses import dataclass, replace
from typing import Any

from kei_pipeline.app.context import ContextReport, build_context_report
from kei_pipeline.check.audit import AuditReport, audit_rules
from kei_pipeline.llm.command import find_installed_coding_agents
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.sources.scan import scan_sources
from kei_pipeline.sources.unread import UnreadRuleFile, list_unread_rule_files
from kei_pipeline.workspace import Workspace


@dataclass(frozen=True)
class WorkspaceAuditResult:
    report: AuditReport
    unread: list[UnreadRuleFile]
    context: ContextReport

    def as_json(self) -> dict[str, Any]:
        return self.report.as_json() | {
            "unread": [file.path for file in self.unread],
            "context": self.context.as_json(),
        }


def audit_workspace(
    workspace: Workspace, *, write: bool = False, progress: ProgressCallback = ignore_progress
) -> WorkspaceAuditResult:
    """Audit every rule. With `write`, record newly muted guards in `guards.toml`."""
    with open_synced_store(workspace) as (store, warnings):
        report = audit_rules(store, workspace, write=write, progress=progress)
        report = replace(report, warnings=(*warnings, *report.warnings))
    files = scan_sources(workspace).files
    unread = list_unread_rule_files(workspace, {file.path: file.text for file in files})
    return WorkspaceAuditResult(report, unread, build_context_report(workspace, files))


def find_unconfigured_rule_files(workspace: Workspace) -> list[UnreadRuleFile]:
    """Return the files that may contain rules but are not sources."""
    source_texts = {file.path: file.text for file in scan_sources(workspace).files}
    return list_unread_rule_files(workspace, source_texts)


def suggest_compile_command(workspace: Workspace) -> str:
    """Return a `kei compile` command that uses the configured model or an installed client."""
    if workspace.settings.strong_model:
        return "kei compile"
    return f"kei compile --model {next(iter(find_installed_coding_agents()), 'client:claude')}"
