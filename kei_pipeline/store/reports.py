"""Load and save the results of checks: reports, findings, feedback and cached model verdicts.

Reports, findings and feedback cannot be rebuilt from files, so they are never deleted. They are
stored under the id that their rule had at the time, and are returned under its current id.

The `spot` column is the fingerprint of a finding, which does not depend on its line number.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from kei_pipeline.records import Finding
from kei_pipeline.store.columns import IN_JSON_LIST, decode_list_column, encode_list_column
from kei_pipeline.store.connection import Store

_SELECT_FINDINGS = """
    SELECT f.id, f.spot, coalesce(a.target, f.rule) AS ruleId, f.rule_name AS ruleName, f.path,
        f.line, f.col AS "column", f.quote, f.excerpt, f.why, f.found_by AS "by", f.confidence,
        max(r.checked_at) AS checked_at
    FROM findings AS f JOIN reports AS r ON r.key = f.report
    LEFT JOIN aliases AS a ON a.alias = f.rule
"""
_SELECT_LATEST_FEEDBACK = """
    SELECT key, spot, coalesce(target, rule) AS rule_id, verdict, excerpt
    FROM feedback LEFT JOIN aliases ON alias = rule WHERE latest
"""


FindingStatus = Literal["open", "fixed", "silenced", "deleted", "dropped", "seen"]


class TrackedFinding(NamedTuple):
    """One finding across all reports, as last reported. It is a row of `tracked_findings`."""

    key: int | None
    """None until it is saved."""
    id: str
    spot: str
    rule: str
    statement: str
    path: str
    kind: str
    line: int
    quote: str
    excerpt: str
    found_by: str
    status: FindingStatus
    first_found_at: str
    closed_at: str | None


class CommitCheckReport(NamedTuple):
    """The result of checking one commit. It is a row of the `panels` table."""

    sha: str
    committed_at: str
    subject: str
    paths: tuple[str, ...]
    verdict: str | None
    """One of `in_lane`, `off_lane` and `unplaceable`. None if the project has no reef."""
    intent: str | None
    """The lane that the commit message refers to."""
    landed: str | None
    """The lane that the changes are in."""
    findings: int
    broken: tuple[str, ...]
    """The ids of the rules that the commit breaks."""
    coverage: float
    report: str
    """The prefix of `path` in this commit's rows of the `reports` table."""


# Reports and findings


def is_latest_check_report(store: Store, digest: str) -> bool:
    return bool(store.fetch_value("SELECT latest FROM reports WHERE digest = ?", (digest,)))


def insert_check_report(
    store: Store, report: Mapping[str, Any], findings: Iterable[tuple[Finding, str]]
) -> None:
    """Save a report as the latest one for its path.

    `report` contains the value of each column, and `findings` contains (finding, excerpt) pairs.
    If an identical report exists, it becomes the latest again and keeps its original time.
    """
    store.execute("UPDATE reports SET latest = 0 WHERE path = :path AND latest", report)
    store.execute("UPDATE reports SET latest = 1 WHERE digest = :digest", report)
    if store.fetch_value("SELECT changes()"):
        return
    store.execute(
        "INSERT INTO reports VALUES (NULL, :digest, :path, :kind, 1, :checked_at, :model,"
        " :coverage, :grade, :unchecked, :silenced, :hidden)",
        report,
    )
    report_key = store.fetch_value("SELECT last_insert_rowid()")
    store.execute_many(
        "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        ((report_key, *_finding_to_row(finding, excerpt)) for finding, excerpt in findings),
    )


def find_findings_by_id_prefix(store: Store, prefix: str) -> list[dict[str, Any]]:
    """Return the most recent occurrence of each finding whose id starts with `prefix`."""
    query = f"{_SELECT_FINDINGS} WHERE f.id >= ? AND f.id < ? GROUP BY f.id"
    return list(map(dict, store.execute(query, (prefix, prefix + "z"))))  # ids are hexadecimal


def find_findings_by_rule(store: Store, names: Collection[str]) -> list[dict[str, Any]]:
    """Return the findings for these rule ids or fragment names and their aliases, newest first."""
    rows = store.execute(
        f"{_SELECT_FINDINGS} LEFT JOIN aliases AS b ON b.alias = f.fragment"
        f" WHERE ruleId {IN_JSON_LIST} OR coalesce(b.target, f.fragment) {IN_JSON_LIST}"
        " GROUP BY f.spot, ruleId ORDER BY checked_at DESC, f.path, f.line, f.col",
        (encode_list_column(names), encode_list_column(names)),
    )
    return list(map(dict, rows))


# Findings across reports


def load_tracked_findings(store: Store, rule_ids: Collection[str]) -> list[TrackedFinding]:
    """Return the open findings, then the other findings of these rules, each by path and line."""
    rows = store.execute(
        "SELECT key, id, spot, coalesce(target, rule) AS current_rule, statement, path, kind, line,"
        " quote, excerpt, found_by, status, first_found_at, closed_at"
        " FROM tracked_findings LEFT JOIN aliases ON alias = rule"
        f" WHERE status = 'open' OR current_rule {IN_JSON_LIST}"
        " ORDER BY status != 'open', path, line, key",
        (encode_list_column(rule_ids),),
    )
    return list(map(TrackedFinding._make, rows))


def load_tracked_finding_keys(store: Store, finding_ids: Collection[str]) -> dict[str, int]:
    """Return the key of the tracked finding that has or had each of these ids."""
    query = f"SELECT id, tracked FROM tracked_finding_ids WHERE id {IN_JSON_LIST}"
    return dict(store.execute(query, (encode_list_column(finding_ids),)))


def save_tracked_finding(store: Store, finding: TrackedFinding, reported_id: str | None) -> None:
    """Add or update a tracked finding, and record that `reported_id` refers to it."""
    store.execute(
        "INSERT OR REPLACE INTO tracked_findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        finding,
    )
    if reported_id:
        store.execute(
            "INSERT OR REPLACE INTO tracked_finding_ids VALUES (?, last_insert_rowid())",
            (reported_id,),
        )


# Feedback on findings


def add_finding_feedback(
    store: Store,
    finding_id: str,
    fingerprint: str,
    rule_id: str,
    verdict: str,
    excerpt: str,
    given_at: str,
) -> None:
    """Record the user's latest verdict on a finding. Repeating the same verdict adds no row."""
    query = f"{_SELECT_LATEST_FEEDBACK} AND spot = ? AND rule_id = ?"
    previous = store.execute(query, (fingerprint, rule_id))
    if [row["verdict"] for row in previous] == [verdict]:
        return
    store.execute_many(
        "UPDATE feedback SET latest = 0 WHERE key = ?", ((row["key"],) for row in previous)
    )
    store.execute(
        "INSERT INTO feedback VALUES (NULL, ?, ?, ?, ?, 1, ?, ?)",
        (finding_id, fingerprint, rule_id, verdict, excerpt, given_at),
    )


def load_false_positives(store: Store) -> set[tuple[str, str]]:
    """Return (rule id, fingerprint) for each finding that a user marked as wrong."""
    rows = store.execute(f"{_SELECT_LATEST_FEEDBACK} AND verdict = 'wrong'")
    return {(row["rule_id"], row["spot"]) for row in rows}


def load_false_positive_quotes(store: Store) -> set[tuple[str, str, str]]:
    """Return (rule id, path, quote) for each finding that a user marked as wrong."""
    query = """
        SELECT DISTINCT coalesce(target, feedback.rule), path, quote
        FROM feedback JOIN findings ON findings.id = feedback.finding
        LEFT JOIN aliases ON alias = feedback.rule WHERE latest AND verdict = 'wrong'
    """
    return {(rule_id, path, quote) for rule_id, path, quote in store.execute(query)}


def load_feedback_examples(store: Store) -> dict[str, tuple[tuple[str, ...], tuple[str, ...]]]:
    """Return, by rule id, the excerpts that follow the rule and those that break it, newest first.

    An excerpt follows the rule if its finding was marked as wrong.
    """
    excerpts: dict[str, tuple[list[str], list[str]]] = {}
    for row in store.execute(f"{_SELECT_LATEST_FEEDBACK} ORDER BY key DESC"):
        good, bad = excerpts.setdefault(row["rule_id"], ([], []))
        (good if row["verdict"] == "wrong" else bad).append(row["excerpt"])
    return {rule_id: (tuple(good), tuple(bad)) for rule_id, (good, bad) in excerpts.items()}


def count_model_feedback(store: Store) -> dict[str, int]:
    """Return, by rule id, the model's findings that were marked wrong, less those marked right."""
    query = f"""
        SELECT rule_id, sum(CASE verdict WHEN 'wrong' THEN 1 ELSE -1 END)
        FROM ({_SELECT_LATEST_FEEDBACK}
            AND EXISTS (SELECT 1 FROM findings WHERE id = finding AND found_by = 'model'))
        GROUP BY rule_id
    """
    return dict(store.execute(query))


# Cached model verdicts


def load_cached_verdicts(store: Store, cache_key: str) -> dict[str, list[list[Any]]]:
    """Return a model's candidate findings for one chunk of text, by question.

    `cache_key` is a hash of the chunk, the prompt and the model.
    """
    rows = store.execute("SELECT question, candidates FROM verdicts WHERE asked = ?", (cache_key,))
    return {question: json.loads(candidates) for question, candidates in rows}


def save_cached_verdicts(
    store: Store, verdicts: Mapping[tuple[str, str], Sequence[Sequence[Any]]]
) -> None:
    """Save candidate findings by cache key and question."""
    rows = ((*keys, json.dumps(found)) for keys, found in verdicts.items())
    store.execute_many("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?)", rows)


# Commit reports


def load_commit_reports(store: Store) -> list[CommitCheckReport]:
    """Return all commit reports, newest first."""
    rows = store.execute("SELECT * FROM panels ORDER BY committed_at DESC, sha")
    return list(map(_row_to_commit_report, rows))


def save_commit_report(store: Store, report: CommitCheckReport) -> None:
    row = [encode_list_column(value) if isinstance(value, tuple) else value for value in report]
    store.execute("INSERT OR REPLACE INTO panels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def replace_dashboard_map_lanes(store: Store, rows: Iterable[tuple[object, ...]]) -> None:
    """Save the lanes for the dashboard's map. Each row is (domain, coord, y, x, vocab, paths)."""
    store.execute("DELETE FROM lanes")
    store.execute_many("INSERT INTO lanes VALUES (?, ?, ?, ?, ?, ?)", rows)


def _finding_to_row(finding: Finding, excerpt: str) -> tuple[Any, ...]:
    rule = finding.rule
    return (
        *(finding.id, finding.fingerprint),
        *(rule.id, rule.name, rule.fragment, rule.statement),
        *(finding.path, finding.line, finding.column, finding.quote, excerpt),
        *(finding.why, finding.by, finding.confidence, encode_list_column(finding.decisions)),
    )


def _row_to_commit_report(row: Any) -> CommitCheckReport:
    fields = dict(row)
    for name in ("paths", "broken"):
        fields[name] = decode_list_column(fields[name])
    return CommitCheckReport(**fields)
