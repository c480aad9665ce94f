"""The Findings section: what checks have found, by rule and over time."""

from kei_pipeline.analytics.dashboard.mirror_reader import DuckDbMirrorReader, Row, group_rows
from kei_pipeline.analytics.dashboard.timeline import Timeline, build_timeline

MAX_EXAMPLES = 10

_SERIES = {"guard": "By a guard", "model": "By the model", "wrong": "Marked wrong"}

# `most_broken` omits a rule whose findings were all marked wrong, but that rule needs a fix most.
_BROKEN_RULES_SQL = """
    SELECT rule, coalesce(most_broken.statement, judged.statement, cited.statement) AS statement,
           coalesce(findings, 0) AS findings, coalesce(still_open, 0) AS still_open,
           cited.fixed, reported, judged.precision, marked_right, marked_wrong
    FROM (
        SELECT rule, max(statement) AS statement, count(*) AS reported,
               count(*) FILTER (status = 'fixed' AND verdict IS DISTINCT FROM 'wrong') AS fixed
        FROM finding_history GROUP BY rule
    ) AS cited
    LEFT JOIN most_broken USING (rule) LEFT JOIN rule_precision AS judged USING (rule)
    ORDER BY coalesce(findings, 0) DESC, rule
"""
_EXAMPLE_FINDINGS_SQL = f"""
    SELECT *, row_number() OVER (
        PARTITION BY rule
        ORDER BY is_open DESC, status = 'fixed' DESC, last_found_at DESC, path, line, finding
    ) AS position
    FROM finding_history
    QUALIFY position <= {MAX_EXAMPLES}
    ORDER BY position
"""
# Old commits are all checked on the day that kei is set up, so a finding gets its commit's date.
_DAILY_FINDINGS_SQL = """
    SELECT try_cast(left(least(first_found_at, first_committed_at), 10) AS DATE) AS day,
           if(verdict = 'wrong', 'wrong', found_by) AS series, count(*) AS count
    FROM finding_history
    WHERE day IS NOT NULL
    GROUP BY ALL
"""


def load_violated_rules(reader: DuckDbMirrorReader) -> list[Row]:
    """Return each rule that has findings, with some `examples`, most findings first."""
    examples = group_rows(reader.query(_EXAMPLE_FINDINGS_SQL), "rule")
    rules = reader.query_rules(_BROKEN_RULES_SQL)
    return [rule | {"examples": examples[rule["rule"]]} for rule in rules]


def load_findings_timeline(reader: DuckDbMirrorReader) -> Timeline | None:
    return build_timeline(reader.query(_DAILY_FINDINGS_SQL), _SERIES)
