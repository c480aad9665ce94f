"""Audit a workspace: which rules are enforced, and which possible rule files are not read."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from kei_pipeline.agents.session_context import SessionContext, measure_session_contexts
from kei_pipeline.app.context import ContextReport, build_context_report
from kei_pipeline.check.audit import AuditReport, audit_rules
from kei_pipeline.check.backtest import RECENT_COMMITS
from kei_pipeline.check.suppression import read_baseline
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest, hash_source_code
from kei_pipeline.llm.command import find_installed_coding_agents
from kei_pipeline.notices import Notice
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.rulebook.guards.config import read_guards_files
from kei_pipeline.rulebook.open_store import (
    get_rulebook_version,
    open_last_built_rulebook,
    open_synced_store,
)
from kei_pipeline.sources.git import format_timestamp
from kei_pipeline.sources.git.commits import read_recent_commits
from kei_pipeline.sources.scan import scan_sources
from kei_pipeline.sources.unread import UnreadRuleFile, list_unread_rule_files
from kei_pipeline.store import Store
from kei_pipeline.store.audits import (
    AuditedCommit,
    AuditedRule,
    AuditInputs,
    AuditRecord,
    CommitViolation,
    SessionFile,
    count_feedback,
    has_audit_of,
    save_audit,
)
from kei_pipeline.workspace import Workspace


@dataclass(frozen=True)
class RecordedAudit:
    report: AuditReport
    contexts: list[SessionContext]
    version: str
    """A digest of the results, without the time of the audit."""
    written: bool
    """False if the store already had this audit, or is read-only."""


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
    """Sync, audit every rule and save the results. With `write`, record newly muted guards."""
    with open_synced_store(workspace) as (store, warnings):
        report = record_audit(store, workspace, write=write, progress=progress).report
    report = replace(report, warnings=(*warnings, *report.warnings))
    files = scan_sources(workspace).files
    unread = list_unread_rule_files(workspace, {file.path: file.text for file in files})
    return WorkspaceAuditResult(report, unread, build_context_report(workspace, files))


def record_audit(
    store: Store,
    workspace: Workspace,
    *,
    write: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> RecordedAudit:
    """Audit the rules that the store has, measure what each tool loads, and save the results.

    The sources are not scanned. With `write`, record newly muted guards in `guards.toml`.
    """
    contexts = measure_session_contexts(workspace)
    inputs = _hash_audit_inputs(store, workspace, contexts)
    report = audit_rules(store, workspace, write=write, progress=progress)
    record = AuditRecord(
        list(_list_audited_rules(report)),
        [AuditedCommit(each.sha, each.date, each.subject) for each in report.tested_commits],
        list(_list_commit_violations(report)),
        list(_list_session_files(contexts)),
        report.warnings,
    )
    written = store.is_writable and save_audit(store, record, inputs, format_timestamp(time.time()))
    return RecordedAudit(report, contexts, record.version, written)


def audit_last_build(workspace: Workspace, progress: ProgressCallback) -> Notice | None:
    """Audit the rules as last built, unless the saved audit is current. Return any error."""
    with open_last_built_rulebook(workspace) as store:
        try:
            inputs = _hash_audit_inputs(store, workspace, measure_session_contexts(workspace))
            if not has_audit_of(store, inputs):
                record_audit(store, workspace, progress=progress)
        except KeiError as error:
            return Notice.from_error(error)
    return None


def find_unconfigured_rule_files(workspace: Workspace) -> list[UnreadRuleFile]:
    """Return the files that may contain rules but are not sources."""
    source_texts = {file.path: file.text for file in scan_sources(workspace).files}
    return list_unread_rule_files(workspace, source_texts)


def suggest_compile_command(workspace: Workspace) -> str:
    """Return a `kei compile` command that uses the configured model or an installed client."""
    if workspace.settings.strong_model:
        return "kei compile"
    return f"kei compile --model {next(iter(find_installed_coding_agents()), 'client:claude')}"


def _hash_audit_inputs(
    store: Store, workspace: Workspace, contexts: list[SessionContext]
) -> AuditInputs:
    version = get_rulebook_version(store)
    inputs = (
        read_guards_files(workspace),
        read_baseline(workspace),
        count_feedback(store),
        [commit.sha for commit in read_recent_commits(workspace.root, RECENT_COMMITS)],
        list(_list_session_files(contexts)),
    )
    code = hash_source_code("check", "rulebook")
    return AuditInputs(version, digest(version, code, repr(inputs)))


def _list_audited_rules(report: AuditReport) -> Iterator[AuditedRule]:
    for audit in report.rules:
        rule, result = audit.rule, (audit.status, audit.reason, audit.commits)
        yield AuditedRule(rule.id, rule.statement, rule.source, rule.line, *result)


def _list_commit_violations(report: AuditReport) -> Iterator[CommitViolation]:
    for audit in report.rules:
        for finding, target, commit in audit.violations:
            if commit:
                path = "" if target.kind == "commit" else finding.path
                line = finding.line if path and not target.is_action else None
                yield CommitViolation(audit.rule.id, commit.sha, path, line)


def _list_session_files(contexts: list[SessionContext]) -> Iterator[SessionFile]:
    for tool, files, skill_tokens in contexts:
        for path, tokens in (*files.items(), ("", skill_tokens)):
            yield SessionFile(tool.name, tool.title, path, tokens)
