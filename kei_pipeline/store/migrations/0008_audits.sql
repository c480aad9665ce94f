-- Each rule as the last audit found it.
CREATE TABLE audited_rules (
    rule      TEXT PRIMARY KEY, -- may since have become an alias
    statement TEXT NOT NULL,
    source    TEXT NOT NULL,
    line      INTEGER NOT NULL,
    status    TEXT NOT NULL,    -- enforced, muted, judgement or unguarded
    reason    TEXT NOT NULL,
    commits   INTEGER NOT NULL  -- how many commits its guards were tested on
);

-- The recent commits that the last audit read, whether or not they broke a rule.
CREATE TABLE audited_commits (
    sha          TEXT PRIMARY KEY,
    committed_at TEXT NOT NULL,
    subject      TEXT NOT NULL
);

-- The first place where a commit broke a rule. It has no quote, since that may contain a secret.
CREATE TABLE commit_violations (
    rule TEXT NOT NULL,
    sha  TEXT NOT NULL,
    path TEXT NOT NULL, -- empty for the commit's message
    line INTEGER,       -- NULL for a message or a protected file
    PRIMARY KEY (rule, sha)
);

-- What each coding tool loads in every session. Tokens are estimates.
CREATE TABLE session_files (
    tool   TEXT NOT NULL,
    title  TEXT NOT NULL, -- the tool's name for display
    path   TEXT NOT NULL, -- empty for the list of skills, which every tool has a row for
    tokens INTEGER NOT NULL,
    PRIMARY KEY (tool, path)
);

-- One row each time that an audit finds different totals. Rows are never deleted. The counts of
-- each status leave out the rules of brands, as the dashboard does.
CREATE TABLE audit_history (
    key            INTEGER PRIMARY KEY,
    audited_at     TEXT NOT NULL,
    enforced       INTEGER NOT NULL,
    muted          INTEGER NOT NULL,
    judgement      INTEGER NOT NULL,
    unguarded      INTEGER NOT NULL,
    commits        INTEGER NOT NULL,
    broken_commits INTEGER NOT NULL, -- those that broke an enforced rule
    session_tokens TEXT NOT NULL     -- JSON: {tool: tokens}
);

-- The agents that the last build could not assemble. `agents` may still have an earlier version.
CREATE TABLE agent_failures (
    manifest TEXT PRIMARY KEY,
    agent    TEXT NOT NULL, -- the name of the file, if the manifest cannot be read
    line     INTEGER,
    message  TEXT NOT NULL
);
