"""What the last audit found: how much of the rulebook is enforced, and what each session loads."""

import json
from dataclasses import dataclass

from kei_pipeline.analytics.dashboard.mirror_reader import DuckDbMirrorReader, Row
from kei_pipeline.notices import Notice
from kei_pipeline.store.audits import AUDIT_WARNINGS_KEY, AUDITED_RULEBOOK_KEY
from kei_pipeline.store.columns import decode_notices

STATUSES = {
    "enforced": "checked exactly by a guard",
    "muted": "its guard is off",
    "judgement": "no exact test is possible",
    "unguarded": "no guard has been written yet",
}

_HISTORY_SQL = """
    SELECT *, enforced + muted + judgement + unguarded AS rules,
           enforced / greatest(rules, 1) AS share
    FROM audit_history ORDER BY key DESC
"""
_TOOLS_SQL = """
    SELECT tool, title, sum(tokens) AS total FROM session_files
    GROUP BY ALL ORDER BY total DESC, title
"""
_FILES_SQL = """
    SELECT *, sum(tokens) OVER (PARTITION BY tool) AS total FROM session_files
    WHERE tokens > 0 ORDER BY total DESC, title, tokens DESC, path
"""
_TESTED_RULES_SQL = "SELECT rule FROM audited_rules WHERE status = 'enforced' AND commits > 0"
_MUTED_VIOLATIONS_SQL = """
    SELECT count(DISTINCT rule) AS rules, count(DISTINCT sha) AS commits
    FROM commit_violations JOIN audited_rules USING (rule) WHERE status = 'muted'
"""


@dataclass(frozen=True)
class AuditResults:
    history: list[Row]
    """The totals of each audit that changed them, newest first."""
    tested_rules: int
    """The number of enforced rules that a commit can break."""
    muted: Row
    """The number of muted `rules` whose guards fired, and of the `commits` that they fired on."""
    tools: list[Row]
    """Each has the `total` of the tokens that it loads, the largest first."""
    files: list[Row]
    warnings: tuple[Notice, ...]
    is_outdated: bool
    """Whether the rulebook has changed since."""

    @property
    def latest(self) -> Row:
        return self.history[0]

    @property
    def first(self) -> Row:
        return self.history[-1]


def load_audit_results(reader: DuckDbMirrorReader) -> AuditResults | None:
    """Return None if there has been no audit."""
    if not (history := reader.query(_HISTORY_SQL)):
        return None
    for audit in history:
        audit["session_tokens"] = json.loads(audit["session_tokens"])
    return AuditResults(
        history,
        tested_rules=len(reader.query(_TESTED_RULES_SQL)),
        muted=reader.query(_MUTED_VIOLATIONS_SQL)[0],
        tools=reader.query(_TOOLS_SQL),
        files=reader.query(_FILES_SQL),
        warnings=decode_notices(reader.get_meta(AUDIT_WARNINGS_KEY)),
        is_outdated=reader.get_meta(AUDITED_RULEBOOK_KEY) != reader.get_meta("sources"),
    )
