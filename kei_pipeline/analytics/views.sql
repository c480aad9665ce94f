-- The mirror's views. `kei sql` lists each with its comment. `aliases` maps former names to current
-- ones, so a reworded rule or a renamed heading keeps its history.

CREATE VIEW fragment_versions AS
    SELECT coalesce(aliases.target, blocks.name) AS fragment,
           row_number() OVER (PARTITION BY fragment ORDER BY blocks.id) AS version,
           dna,
           strftime(make_timestamp(created * 1000000), '%Y-%m-%dT%H:%M:%SZ') AS created_at,
           superseded_by, heading, body
    FROM blocks LEFT JOIN bodies USING (dna) LEFT JOIN aliases ON aliases.alias = blocks.name
    WHERE block_type = 'rule'
    ORDER BY fragment, version;
COMMENT ON VIEW fragment_versions IS 'Every version of every fragment, including retired ones';

CREATE VIEW agent_holdings AS
    SELECT agent, fragment, source, tokens, reason
    FROM agent_fragments LEFT JOIN fragments ON fragments.name = fragment
    ORDER BY agent, position;
COMMENT ON VIEW agent_holdings IS 'The fragments of each agent, and why each was selected';

CREATE VIEW agent_sizes AS
    SELECT name AS agent,
           (SELECT count(*) FROM agent_fragments WHERE agent = name) AS fragments,
           tokens, rule_tokens, rulebook_tokens,
           round(rule_tokens / nullif(rulebook_tokens, 0), 3) AS share
    FROM agents
    ORDER BY rule_tokens DESC, agent;
COMMENT ON VIEW agent_sizes IS 'Each agent''s size compared with the whole rulebook';

CREATE VIEW unheld_fragments AS
    SELECT name AS fragment, source, line,
           (SELECT count(*) FROM rules WHERE rules.fragment = fragments.name) AS rules
    FROM fragments ANTI JOIN agent_fragments ON agent_fragments.fragment = name
    WHERE kind != 'brand'
    ORDER BY source, line;
COMMENT ON VIEW unheld_fragments IS 'Fragments that no agent includes';

CREATE VIEW most_edited AS
    SELECT fragment, source,
           count(*) - 1 AS edits,
           max(created_at) AS last_edited_at,
           (SELECT count(*) FROM rules WHERE rules.fragment = versions.fragment) AS rules
    FROM fragment_versions AS versions JOIN fragments ON fragments.name = fragment
    GROUP BY fragment, source
    HAVING edits > 0
    ORDER BY edits DESC, last_edited_at DESC, fragment;
COMMENT ON VIEW most_edited IS 'Active fragments by how often they were edited';

CREATE VIEW rule_precision AS
    WITH judged AS (
        SELECT coalesce(aliases.target, feedback.rule) AS rule,
               count(*) FILTER (verdict = 'right') AS marked_right,
               count(*) FILTER (verdict = 'wrong') AS marked_wrong
        FROM feedback LEFT JOIN aliases ON aliases.alias = feedback.rule
        WHERE latest = 1
        GROUP BY ALL
    )
    SELECT rule, statement, marked_right, marked_wrong,
           round(marked_right / (marked_right + marked_wrong), 3) AS precision
    FROM judged LEFT JOIN rules ON rules.id = rule
    ORDER BY precision, marked_wrong DESC, rule;
COMMENT ON VIEW rule_precision IS 'The share of each rule''s findings that were marked right';

-- Feedback and the removal of a rule close a finding at once, without waiting for the next check.
CREATE VIEW finding_history AS
    WITH reported AS (
        SELECT tracked AS key, max(checked_at) AS last_found_at,
               min(committed_at) AS first_committed_at
        FROM tracked_finding_ids JOIN findings USING (id) JOIN reports ON reports.key = report
        LEFT JOIN panels ON panels.report = regexp_extract(reports.path, '^commit:[0-9a-f]+')
        GROUP BY tracked
    ), marked AS (
        -- A check honours `wrong` only while the path and the text around the quote are the same.
        SELECT tracked AS key,
               arg_max(verdict, feedback.key) AS verdict,
               arg_max(given_at, feedback.key) AS given_at
        FROM feedback JOIN tracked_finding_ids ON tracked_finding_ids.id = finding
        JOIN tracked_findings ON tracked_findings.key = tracked
        WHERE latest = 1 AND (verdict = 'right' OR feedback.spot = tracked_findings.spot)
        GROUP BY tracked
    ), history AS (
        SELECT *, coalesce(target, rule) AS current_rule,
               CASE WHEN status != 'open' THEN status
                    WHEN verdict = 'wrong' THEN 'silenced'
                    WHEN current_rule IN (SELECT id FROM rules UNION SELECT name FROM fragments)
                        THEN 'open'
                    ELSE 'dropped' END AS current_status
        FROM tracked_findings LEFT JOIN reported USING (key) LEFT JOIN marked USING (key)
        LEFT JOIN aliases ON alias = rule
    )
    SELECT id AS finding, current_rule AS rule, statement, path, line, quote, found_by,
           first_found_at, greatest(first_found_at, last_found_at) AS last_found_at,
           current_status = 'open' AS is_open, verdict, current_status AS status,
           if(current_status = 'silenced', coalesce(closed_at, given_at), closed_at) AS closed_at,
           first_committed_at
    FROM history
    ORDER BY first_found_at, path, line, key;
COMMENT ON VIEW finding_history IS 'One row per finding, across all reports';

CREATE VIEW most_broken AS
    WITH broken AS (
        SELECT rule,
               arg_max(statement, last_found_at) AS cited_as,
               count(*) AS findings,
               count(*) FILTER (is_open) AS still_open,
               count(DISTINCT path) AS paths
        FROM finding_history
        WHERE verdict IS DISTINCT FROM 'wrong'
        GROUP BY rule
    )
    SELECT rule, coalesce(rules.statement, cited_as) AS statement,
           findings, still_open, paths, precision
    FROM broken LEFT JOIN rules ON rules.id = rule LEFT JOIN rule_precision USING (rule)
    ORDER BY findings DESC, rule;
COMMENT ON VIEW most_broken IS 'Rules by number of findings, excluding those marked wrong';

CREATE VIEW most_broken_by_agents AS
    WITH counts AS (
        SELECT coalesce(aliases.target, rule) AS current_rule,
               arg_max(statement, found_at) AS cited_as,
               count(DISTINCT if(finding = '', id, session || finding)) AS broken,
               count(*) FILTER (response IN ('denied', 'sent_back')) AS stopped,
               count(complied) AS attempts,
               count(*) FILTER (complied = 1) AS complied,
               string_agg(DISTINCT client, ', ' ORDER BY client) AS clients,
               max(found_at) AS last_found_at
        FROM agent_findings LEFT JOIN aliases ON aliases.alias = rule
        GROUP BY current_rule
    )
    SELECT current_rule AS rule, coalesce(rules.statement, cited_as) AS statement,
           broken, stopped, attempts, complied, clients, last_found_at
    FROM counts LEFT JOIN rules ON rules.id = current_rule
    ORDER BY broken DESC, current_rule;
COMMENT ON VIEW most_broken_by_agents IS 'Rules by how often hooks found an agent breaking them';
