-- One row each time that a hook reports a broken rule. It has no command line and no quote, since
-- either may contain a secret.
CREATE TABLE agent_findings (
    id        TEXT PRIMARY KEY,
    found_at  TEXT NOT NULL,
    session   TEXT NOT NULL,
    client    TEXT NOT NULL, -- claude, codex, gemini, cursor or copilot
    agent     TEXT NOT NULL, -- a subagent's name; empty for the main agent
    stage     TEXT NOT NULL, -- before_command, before_edit, after_edit or turn_end
    response  TEXT NOT NULL, -- denied, asked, advised or sent_back
    rule      TEXT NOT NULL, -- may since have become an alias
    statement TEXT NOT NULL,
    path      TEXT NOT NULL, -- empty for a command
    finding   TEXT NOT NULL, -- for a finding in a text, its id, which repeated reports share
    complied  INTEGER        -- whether the next attempt kept the rule; NULL if there was none
);
