"""Save the last audit, and the history of its totals. Migration 0008 explains each column."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kei_pipeline.hashing import digest
from kei_pipeline.store.connection import Store

AUDITED_RULEBOOK_KEY = "audit.sources"
"""The key in `meta` of the version of the rulebook that was audited."""

_VERSION_KEY = "audit"
_STATUSES = ("enforced", "muted", "judgement", "unguarded")


class AuditedRule(NamedTuple):
    rule: str
    statement: str
    source: str
    line: int
    status: str
    reason: str
    commits: int


class AuditedCommit(NamedTuple):
    sha: str
    committed_at: str
    subject: str


class CommitViolation(NamedTuple):
    rule: str
    sha: str
    path: str
    line: int | None


class SessionFile(NamedTuple):
    tool: str
    title: str
    path: str
    tokens: int


class AuditTables(NamedTuple):
    """The rows of one audit. Each field is named after its table."""

    audited_rules: Sequence[AuditedRule]
    audited_commits: Sequence[AuditedCommit]
    commit_violations: Sequence[CommitViolation]
    session_files: Sequence[SessionFile]

    @property
    def version(self) -> str:
        """A digest of the rows."""
        return digest(json.dumps(self))


def save_audit(store: Store, tables: AuditTables, rulebook_version: str, audited_at: str) -> bool:
    """Replace the last audit. Return False, and take no lock, if the store already has this one."""
    meta = {_VERSION_KEY: tables.version, AUDITED_RULEBOOK_KEY: rulebook_version}
    if all(store.get_meta(key) == value for key, value in meta.items()):
        return False
    with store.transaction():
        for table, rows in tables._asdict().items():
            store.execute(f"DELETE FROM {table}")
            if rows:
                marks = ", ".join("?" * len(rows[0]))
                store.execute_many(f"INSERT INTO {table} VALUES ({marks})", rows)
        _extend_audit_history(store, tables, audited_at)
        for key, value in meta.items():
            store.set_meta(key, value)
    return True


def _extend_audit_history(store: Store, tables: AuditTables, audited_at: str) -> None:
    statuses = {row.rule: row.status for row in tables.audited_rules}
    counts = Counter(statuses.values())
    broken = {row.sha for row in tables.commit_violations if statuses[row.rule] == "enforced"}
    tokens: Counter[str] = Counter()
    for file in tables.session_files:
        tokens[file.tool] += file.tokens
    totals = (
        *(counts[status] for status in _STATUSES),
        len(tables.audited_commits),
        len(broken),
        json.dumps(tokens),
    )
    last = store.execute("SELECT * FROM audit_history ORDER BY key DESC LIMIT 1")
    if not last or last[0][2:] != totals:
        insert = "INSERT INTO audit_history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
        store.execute(insert, (audited_at, *totals))
