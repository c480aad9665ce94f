"""Save the last audit, and the history of its totals. Migration 0008 explains each column."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kei_pipeline.hashing import digest
from kei_pipeline.notices import Notice
from kei_pipeline.store.columns import encode_notices
from kei_pipeline.store.connection import Store

AUDITED_RULEBOOK_KEY = "audit.sources"
"""The key in `meta` of the version of the rulebook that was audited."""
AUDIT_WARNINGS_KEY = "audit.warnings"

_VERSION_KEY = "audit"
_INPUTS_KEY = "audit.inputs"
_STATUSES = ("enforced", "muted", "judgement", "unguarded")
_SELECT_BRAND_RULES = """
    SELECT id FROM rules JOIN fragments ON fragments.name = fragment WHERE kind = 'brand'
"""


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


class AuditRecord(NamedTuple):
    """The results of one audit."""

    rules: Sequence[AuditedRule]
    commits: Sequence[AuditedCommit]
    violations: Sequence[CommitViolation]
    session_files: Sequence[SessionFile]
    warnings: Sequence[Notice]
    """The problems in `guards.toml`."""

    @property
    def tables(self) -> dict[str, Sequence[Sequence[object]]]:
        return {
            "audited_rules": self.rules,
            "audited_commits": self.commits,
            "commit_violations": self.violations,
            "session_files": self.session_files,
        }

    @property
    def version(self) -> str:
        """A digest of the results."""
        return digest(json.dumps(self.tables), encode_notices(self.warnings))


class AuditInputs(NamedTuple):
    rulebook_version: str
    digest: str
    """A digest of everything that the results depend on."""


def has_audit_of(store: Store, inputs: AuditInputs) -> bool:
    return store.get_meta(_INPUTS_KEY) == inputs.digest


def count_feedback(store: Store) -> int:
    """Feedback is never changed or deleted, so this tells whether there is any that is new."""
    return int(store.fetch_value("SELECT count(*) FROM feedback"))


def save_audit(store: Store, audit: AuditRecord, inputs: AuditInputs, audited_at: str) -> bool:
    """Replace the last audit. Return False, and take no lock, if the store already has this one."""
    meta = {
        _VERSION_KEY: audit.version,
        _INPUTS_KEY: inputs.digest,
        AUDITED_RULEBOOK_KEY: inputs.rulebook_version,
        AUDIT_WARNINGS_KEY: encode_notices(audit.warnings),
    }
    if all(store.get_meta(key) == value for key, value in meta.items()):
        return False
    with store.transaction():
        for table, rows in audit.tables.items():
            store.execute(f"DELETE FROM {table}")
            if rows:
                marks = ", ".join("?" * len(rows[0]))
                store.execute_many(f"INSERT INTO {table} VALUES ({marks})", rows)
        _extend_audit_history(store, audit, audited_at)
        for key, value in meta.items():
            store.set_meta(key, value)
    return True


def _extend_audit_history(store: Store, audit: AuditRecord, audited_at: str) -> None:
    statuses = {row.rule: row.status for row in audit.rules}
    of_brands = {rule for (rule,) in store.execute(_SELECT_BRAND_RULES)}
    counts = Counter(status for rule, status in statuses.items() if rule not in of_brands)
    broken = {row.sha for row in audit.violations if statuses[row.rule] == "enforced"}
    tokens: Counter[str] = Counter()
    for file in audit.session_files:
        tokens[file.tool] += file.tokens
    totals = (
        *(counts[status] for status in _STATUSES),
        len(audit.commits),
        len(broken),
        json.dumps(tokens),
    )
    last = store.execute("SELECT * FROM audit_history ORDER BY key DESC LIMIT 1")
    if not last or last[0][2:] != totals:
        insert = "INSERT INTO audit_history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
        store.execute(insert, (audited_at, *totals))
