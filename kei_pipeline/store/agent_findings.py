"""Save and count the findings that hooks report to coding agents."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from kei_pipeline.store.connection import Store

Response = Literal["denied", "asked", "advised", "sent_back"]

_COUNT_BY_RULE = """
    SELECT coalesce(aliases.target, rule) AS current_rule,
           count(DISTINCT CASE finding WHEN '' THEN id ELSE session || finding END),
           sum(response IN ('denied', 'sent_back')),
           count(complied),
           coalesce(sum(complied), 0),
           group_concat(DISTINCT client)
    FROM agent_findings LEFT JOIN aliases ON aliases.alias = rule
    GROUP BY current_rule
"""


class AgentFinding(NamedTuple):
    """A row of `agent_findings`. The migration that creates the table explains each column."""

    id: str
    found_at: str
    session: str
    client: str
    agent: str
    stage: str
    response: Response
    rule: str
    statement: str
    path: str
    finding: str
    complied: bool | None


class AgentFindingCounts(NamedTuple):
    """How agents have fared with one rule."""

    broken: int = 0
    """A finding that is reported again in the same session counts once."""
    stopped: int = 0
    """How often an action was denied or the agent was sent back."""
    attempts: int = 0
    """The number of reports that were followed by another attempt."""
    complied: int = 0
    clients: tuple[str, ...] = ()


NO_AGENT_FINDINGS = AgentFindingCounts()


def save_agent_findings(store: Store, findings: Iterable[AgentFinding]) -> None:
    """Add findings, and the outcomes of those that are already stored."""
    marks = ", ".join("?" * len(AgentFinding._fields))
    with store.transaction():
        store.execute_many(
            f"INSERT INTO agent_findings VALUES ({marks})"
            " ON CONFLICT (id) DO UPDATE SET complied = coalesce(excluded.complied, complied)",
            findings,
        )


def count_agent_findings(store: Store) -> dict[str, AgentFindingCounts]:
    """Return the counts by the current id of each rule."""
    rows = store.execute(_COUNT_BY_RULE)
    return {
        rule: AgentFindingCounts._make((*counts, tuple(sorted(clients.split(",")))))
        for rule, *counts, clients in rows
    }
