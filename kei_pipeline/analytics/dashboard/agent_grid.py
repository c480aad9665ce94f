"""The Agents and Rules by agent sections: each agent's size, and which rules it gets."""

import json
from collections import Counter
from dataclasses import dataclass

from kei_pipeline.analytics.dashboard.mirror_reader import DuckDbMirrorReader, Row, group_rows
from kei_pipeline.store.outputs import CUT_RULES_KEY

_AGENT_SIZES_SQL = """
    SELECT agent_sizes.* EXCLUDE (share), description, token_budget,
           agents.rule_tokens / greatest(agents.rulebook_tokens, 1) AS share,
           (SELECT count(*) FROM agent_fragments AS selected JOIN rules USING (fragment)
            WHERE selected.agent = agent_sizes.agent) AS rules
    FROM agent_sizes JOIN agents ON name = agent
    ORDER BY agent_sizes.rule_tokens DESC, agent
"""
_FRAGMENTS_SQL = """
    SELECT name, source FROM fragments
    LEFT JOIN (SELECT fragment AS name, count(*) AS agent_count
               FROM agent_fragments GROUP BY ALL) USING (name)
    WHERE kind != 'brand'
    ORDER BY max(agent_count) OVER (PARTITION BY source) DESC NULLS LAST, source, line, name
"""
_RULES_SQL = "SELECT id, statement, fragment FROM rules ORDER BY line, key"

_GridCell = tuple[int, float, str]
"""An agent's column, the share of the row's fragments that it gets, and a tooltip."""


@dataclass(frozen=True)
class AgentFragmentGrid:
    agents: list[str]
    fragments: list[Row]
    """Grouped by source, those with the most agents first. Each has a list of its `rules`."""
    sources: list[Row]
    patterns: list[tuple[_GridCell, ...]]
    """The distinct rows of cells. The `pattern` of a rule, fragment or source is an index here."""

    @property
    def rule_count(self) -> int:
        return sum(len(fragment["rules"]) for fragment in self.fragments)

    @property
    def unused_count(self) -> int:
        """The number of fragments that no agent gets."""
        return sum(not self.patterns[fragment["pattern"]] for fragment in self.fragments)


def load_agent_sizes(reader: DuckDbMirrorReader) -> list[Row]:
    cut = _load_cut_rule_ids(reader)
    agents = reader.query(_AGENT_SIZES_SQL)
    return [row | {"rules": row["rules"] - len(cut.get(row["agent"], ()))} for row in agents]


def load_agent_fragment_grid(reader: DuckDbMirrorReader) -> AgentFragmentGrid:
    agents = [row["name"] for row in reader.query("SELECT name FROM agents ORDER BY name")]
    columns = {agent: column for column, agent in enumerate(agents)}
    selections = group_rows(reader.query("FROM agent_fragments ORDER BY agent"), "fragment")
    rules = group_rows(reader.query(_RULES_SQL), "fragment")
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
        fragment["pattern"] = find_pattern(fragment["name"])
        fragment["rules"] = [
            {
                "id": rule["id"],
                "statement": reader.redact_statement(rule["id"], rule["statement"]),
                "pattern": find_pattern(fragment["name"], rule["id"]),
            }
            for rule in rules.get(fragment["name"], [])
        ]

    sources = []
    for path, group in group_rows(fragments, "source").items():
        counts = Counter(row["agent"] for each in group for row in selections.get(each["name"], []))
        cells = tuple(
            (columns[agent], round(count / len(group), 2), f"{count} of {len(group)}")
            for agent, count in counts.items()
        )
        source = {
            "path": path,
            "pattern": patterns.setdefault(cells, len(patterns)),
            "fragments": len(group),
            "rules": sum(len(each["rules"]) for each in group),
        }
        sources.append(source)
    return AgentFragmentGrid(agents, fragments, sources, list(patterns))


def _load_cut_rule_ids(reader: DuckDbMirrorReader) -> dict[str, set[str]]:
    """Return, by agent, the rules that it lacks although it has a part of their fragment."""
    rows = reader.query(f"SELECT value FROM meta WHERE key = '{CUT_RULES_KEY}'")
    current = {row["id"] for row in reader.query("SELECT id FROM rules")} if rows else set()
    by_agent = json.loads(rows[0]["value"]) if rows else {}
    return {agent: current.intersection(ids) for agent, ids in by_agent.items()}
