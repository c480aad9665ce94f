-- One row for each finding, followed through edits and renames, which change its id. The columns
-- from `id` to `found_by` describe it as it was last reported. Rows are never deleted.
CREATE TABLE tracked_findings (
    key            INTEGER PRIMARY KEY,
    id             TEXT NOT NULL,
    spot           TEXT NOT NULL,
    rule           TEXT NOT NULL, -- may since have become an alias
    statement      TEXT NOT NULL,
    path           TEXT NOT NULL,
    kind           TEXT NOT NULL, -- prose, code or commit
    line           INTEGER NOT NULL,
    quote          TEXT NOT NULL,
    excerpt        TEXT NOT NULL,
    found_by       TEXT NOT NULL,
    status         TEXT NOT NULL, -- open, fixed, silenced, deleted, dropped or seen
    first_found_at TEXT NOT NULL,
    closed_at      TEXT
);

-- Every id that a tracked finding has had in `findings`.
CREATE TABLE tracked_finding_ids (
    id      TEXT PRIMARY KEY,
    tracked INTEGER NOT NULL REFERENCES tracked_findings(key)
) WITHOUT ROWID;

-- Earlier reports do not say why a finding went away, so none of theirs is marked as fixed.
INSERT INTO tracked_findings
SELECT NULL, id, spot, rule, statement, path, kind, line, quote, excerpt, found_by,
       CASE WHEN NOT in_file THEN 'seen' WHEN latest THEN 'open' ELSE 'dropped' END,
       first_found_at, NULL
FROM (
    SELECT *,
           min(checked_at) OVER same AS first_found_at,
           row_number() OVER (same ORDER BY in_file DESC, latest DESC, report DESC) AS recency
    FROM (
        SELECT findings.*, kind, latest, checked_at, coalesce(target, rule) AS current_rule,
               kind != 'commit' AND reports.path = findings.path
                   AND reports.path != '<stdin>' AS in_file
        FROM findings JOIN reports ON key = report LEFT JOIN aliases ON alias = rule
    )
    WINDOW same AS (PARTITION BY spot, current_rule)
)
WHERE recency = 1;

INSERT OR IGNORE INTO tracked_finding_ids
SELECT findings.id, tracked.key
FROM findings JOIN tracked_findings AS tracked USING (spot)
LEFT JOIN aliases AS a ON a.alias = findings.rule
LEFT JOIN aliases AS b ON b.alias = tracked.rule
WHERE coalesce(a.target, findings.rule) = coalesce(b.target, tracked.rule);
