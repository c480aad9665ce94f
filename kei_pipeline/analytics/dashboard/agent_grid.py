"""The Agents and Rules sections: each agent's size, and each rule's status and agents."""

import json
from collections import Counter
from dataclasses import dataclass

from kei_pipeline.analytics.dashboard.mirror_reader import DuckDbMirrorReader, Row, group_rows
from kei_pipeline.store.audits import AUDITED_RULEBOOK_KEY
from kei_pipeline.store.outputs import CUT_RULES_KEY

_AGENT_SIZES_SQL = """
    SELECT agent_sizes.* EXCLUDE (share), description, token_budget, manifest,
           agents.rule_tokens / greatest(agents.rulebook_tokens, 1) AS share,
           (SELECT count(*) FROM agent_fragments AS selected JOIN rules USING (fragment)
            WHERE selected.agent = agent_sizes.agent) AS rules
    FROM agent_sizes JOIN agents ON name = agent
    ORDER BY agent_sizes.rule_tokens DESC, agent
"""
_FAILURES_SQL = "FROM agent_failures ORDER BY agent, manifest"
_COLUMNS_SQL = """
    SELECT name, manifest IN (SELECT manifest FROM agent_failures) AS is_failing
    FROM agents ORDER BY name
"""
_FRAGMENTS_SQL = """
    SELECT name, source FROM fragments
    LEFT JOIN (SELECT fragment AS name, count(*) AS agent_count
               FROM agent_fragments GROUP BY ALL) USING (name)
    WHERE kind != 'brand'
    ORDER BY max(agent_count) OVER (PARTITION BY source) DESC NULLS LAST, source, line, name
"""
# A guard may cite a passage from which no rule was extracted. The audit counts it as a rule. In an
# outdated audit, such a row may instead be a rule that has since been removed.
_RULES_SQL = f"""
    WITH cited AS (
        SELECT rule AS id, statement, regexp_replace(rule, '#[0-9a-f]+$', '') AS fragment, line
        FROM audited_rules ANTI JOIN rules ON id = rule
        WHERE (SELECT value FROM meta WHERE key = '{AUDITED_RULEBOOK_KEY}')
            = (SELECT value FROM meta WHERE key = 'sources')
    )
    SELECT id AS rule, listed.statement, fragment, key IS NOT NULL AS is_extracted, status, reason
    FROM (
        SELECT id, statement, fragment, line, key FROM rules UNION ALL BY NAME FROM cited
    ) AS listed
    LEFT JOIN audited_rules ON audited_rules.rule = id
    ORDER BY listed.line, key, id
"""

_GridCell = tuple[int, float, str]
"""An agent's column, the share of the row's fragments that it gets, and a tooltip."""


@dataclass(frozen=True)
class AgentFragmentGrid:
    agents: list[Row]
    fragments: list[Row]
    """Grouped by source, those with the most agents first. Each has a list of its `rules`."""
    sources: list[Row]
    patterns: list[tuple[_GridCell, ...]]
    """The distinct rows of cells. The `pattern` of a rule, fragment or source is an index here."""

    @property
    def rules(self) -> list[Row]:
        return [rule for fragment in self.fragments for rule in fragment["rules"]]

    @property
    def unused_rules(self) -> int:
        """The number of rules that no agent gets."""
        return sum(not self.patterns[rule["pattern"]] for rule in self.rules)


def load_agent_sizes(reader: DuckDbMirrorReader) -> list[Row]:
    cut = _load_cut_rule_ids(reader)
    agents = reader.query(_AGENT_SIZES_SQL)
    return [row | {"rules": row["rules"] - len(cut.get(row["agent"], ()))} for row in agents]


def load_failing_agents(reader: DuckDbMirrorReader) -> list[Row]:
    return reader.query(_FAILURES_SQL)


def list_agents(sizes: list[Row], failures: list[Row]) -> list[Row]:
    """Return each agent's `name`, `size` and `failure`, with the failing agents first."""
    built = {size["manifest"]: size for size in sizes}
    failing = [
        {"name": failure["agent"], "size": built.pop(failure["manifest"], None), "failure": failure}
        for failure in failures
    ]
    return failing + [{"name": s["agent"], "size": s, "failure": None} for s in built.values()]


def load_agent_fragment_grid(reader: DuckDbMirrorReader) -> AgentFragmentGrid:
    agents = reader.query(_COLUMNS_SQL)
    columns = {agent["name"]: column for column, agent in enumerate(agents)}
    selections = group_rows(reader.query("FROM agent_fragments ORDER BY agent"), "fragment")
    rules = group_rows(reader.query_rules(_RULES_SQL), "fragment")
    patterns: dict[tuple[_GridCell, ...], int] = {}

    cut = _load_cut_rule_ids(reader)

    def find_pattern(fragment: str, rule_id: str = "") -> int:
        cells = tuple(
            (columns[row["agent"]], 1.0, row["reason"])
            for row in selections.get(fragment, [])
            if rule_id not in cut.get(row["agent"], ())
        )
        return patterns.setdefault(cells, len(patterns))

    fragments = reader.query(_FRAGMENTS_SQL)
    for fragment in fragments:
        name = fragment["name"]
        fragment["pattern"] = find_pattern(name)
        fragment["rules"] = [
            rule | {"pattern": find_pattern(name, rule["rule"])} for rule in rules.get(name, [])
        ]

    sources = []
    for path, group in group_rows(fragments, "source").items():
        counts = Counter(row["agent"] for each in group for row in selections.get(each["name"], []))
        cells = tuple(
            (columns[agent], round(count / len(group), 2), f"{count} of {len(group)} fragments")
            for agent, count in sorted(counts.items())
        )
        source = {
            "path": path,
            "pattern": patterns.setdefault(cells, len(patterns)),
            "fragments": len(group),
            "rules": [rule for each in group for rule in each["rules"]],
        }
        sources.append(source)
    return AgentFragmentGrid(agents, fragments, sources, list(patterns))


def _load_cut_rule_ids(reader: DuckDbMirrorReader) -> dict[str, set[str]]:
    """Return, by agent, the rules that it lacks although it has a part of their fragment."""
    by_agent = json.loads(reader.get_meta(CUT_RULES_KEY) or "{}")
    current = {row["id"] for row in reader.query("SELECT id FROM rules")} if by_agent else set()
    return {agent: current.intersection(ids) for agent, ids in by_agent.items()}
