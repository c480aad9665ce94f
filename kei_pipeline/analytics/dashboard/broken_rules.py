"""The rules that agents and commits break most, and whether that is falling."""

from dataclasses import dataclass
from datetime import date

from kei_pipeline.analytics.dashboard.mirror_reader import DuckDbMirrorReader, Row, group_rows
from kei_pipeline.analytics.dashboard.timeline import Timeline, Trend, build_timeline

MAX_EXAMPLES = 10
MIN_TREND_COMMITS = 20
TREND_DAYS = 7

_AGENT_SERIES = {"stopped": "Stopped", "advised": "Advised or asked"}
_COMMIT_SERIES = {"broken": "Broke a rule", "clean": "Broke none"}

# The page has no clock, so that the same data gives the same page. Its newest date stands in.
_LAST_ACTIVITY_SQL = """
    SELECT max(try_cast(left(time, 10) AS DATE)) AS day FROM (
        SELECT found_at AS time FROM agent_findings
        UNION ALL SELECT checked_at FROM reports
        UNION ALL SELECT audited_at FROM audit_history
    )
"""
# One row for each finding that `most_broken_by_agents` counts.
_AGENT_VIOLATIONS_SQL = """
    SELECT coalesce(target, rule) AS current_rule, left(min(found_at), 10)::DATE AS day,
           if(bool_or(response IN ('denied', 'sent_back')), 'stopped', 'advised') AS series,
           1 AS count
    FROM agent_findings LEFT JOIN aliases ON alias = rule
    GROUP BY current_rule, if(finding = '', id, session || finding)
"""
_COMMITS_SQL = """
    SELECT sha, try_cast(left(committed_at, 10) AS DATE) AS day, 1 AS count
    FROM audited_commits ORDER BY committed_at DESC, rowid
"""
# As in `kei audit`, muted guards are left out, since they may be wrong.
_COMMIT_VIOLATIONS_SQL = """
    SELECT rule, statement, sha, committed_at, subject, path, commit_violations.line
    FROM commit_violations JOIN audited_rules USING (rule) JOIN audited_commits USING (sha)
    WHERE status = 'enforced'
    ORDER BY committed_at DESC, audited_commits.rowid, rule
"""


@dataclass(frozen=True)
class BrokenRules:
    rules: list[Row]
    """The most often `broken` first. Each has its own `trend`."""
    total: int
    timeline: Timeline | None
    trend: Trend | None
    """None if the history is too short."""
    until: date | None = None
    """The last day of a trend over days."""


def load_rules_broken_by_agents(reader: DuckDbMirrorReader) -> BrokenRules:
    """A trend compares the last `TREND_DAYS` days with as many days before them."""
    violations = reader.query(_AGENT_VIOLATIONS_SQL)
    if not violations:
        return BrokenRules([], 0, None, None)
    today: date = reader.query(_LAST_ACTIVITY_SQL)[0]["day"]
    days_recorded = (today - min(row["day"] for row in violations)).days + 1

    def measure_trend(rows: list[Row]) -> Trend | None:
        periods = [(today - row["day"]).days // TREND_DAYS for row in rows]
        has_both_periods = days_recorded >= 2 * TREND_DAYS
        return Trend(periods.count(1), periods.count(0)) if has_both_periods else None

    by_rule = group_rows(violations, "current_rule")
    rules = [
        rule | {"trend": measure_trend(by_rule[rule["rule"]])}
        for rule in reader.query_rules("FROM most_broken_by_agents")
    ]
    timeline = build_timeline(violations, _AGENT_SERIES, until=today)
    return BrokenRules(rules, len(violations), timeline, measure_trend(violations), today)


def load_rules_broken_by_commits(reader: DuckDbMirrorReader) -> BrokenRules:
    """`total` counts commits. A trend compares the newer half of them with the older half."""
    commits, violations = reader.query(_COMMITS_SQL), reader.query_rules(_COMMIT_VIOLATIONS_SQL)
    shas, half = [commit["sha"] for commit in commits], len(commits) // 2

    def measure_trend(rows: list[Row]) -> Trend | None:
        if len(commits) < MIN_TREND_COMMITS:
            return None
        broken = {row["sha"] for row in rows}
        older, newer = broken.intersection(shas[half : 2 * half]), broken.intersection(shas[:half])
        return Trend(len(older), len(newer), limit=half)

    by_rule = sorted(group_rows(violations, "rule").values(), key=len, reverse=True)
    rules = [
        rows[0]
        | {"broken": len(rows), "examples": rows[:MAX_EXAMPLES], "trend": measure_trend(rows)}
        for rows in by_rule
    ]
    broken = {row["sha"] for row in violations}
    for commit in commits:
        commit["series"] = "broken" if commit["sha"] in broken else "clean"
    timeline = build_timeline([commit for commit in commits if commit["day"]], _COMMIT_SERIES)
    return BrokenRules(rules, len(broken), timeline, measure_trend(violations))
