"""Record what the last build generated: the hashes of its files, and its agents.

With the hashes, the next build renders only the files whose inputs have changed.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from kei_pipeline.store.columns import IN_JSON_LIST, encode_list_column
from kei_pipeline.store.connection import Store

_STAT_CACHE_KEY = "outputs.sealed"
CUT_RULES_KEY = "agents.cut_rules"


class AgentRow(NamedTuple):
    """An agent as it was last built. Token counts are estimates."""

    name: str
    description: str
    manifest: str
    path: str
    tokens: int
    """The size of the whole prompt."""
    rule_tokens: int
    """The size of the fragments in the prompt."""
    rulebook_tokens: int
    """The size of all fragments in the rulebook, except those of brands."""
    token_budget: int | None


class AgentFragment(NamedTuple):
    """A fragment in an agent's prompt, with the reason why it was included."""

    agent: str
    fragment: str
    position: int
    reason: str
    tokens: int


class AgentFailure(NamedTuple):
    """An agent that the last build could not assemble."""

    manifest: str
    agent: str
    line: int | None
    message: str


def load_output_hashes(store: Store) -> dict[str, tuple[str, str]]:
    """Return (hash of the inputs, hash of the content) for each generated file, by path."""
    rows = store.execute("SELECT path, stamp, digest FROM outputs")
    return {path: (input_hash, content_hash) for path, input_hash, content_hash in rows}


def load_output_stat_cache(store: Store) -> Mapping[str, str]:
    """Return the content hash of each generated file, by a key made from its file status."""
    stat_cache: dict[str, str] = json.loads(store.get_meta(_STAT_CACHE_KEY) or "{}")
    return stat_cache


def save_output_hashes(
    store: Store, hashes: Mapping[str, tuple[str, str]], stat_cache: Mapping[str, str]
) -> None:
    """Replace the output hashes and the stat cache. Only the rows that changed are written."""
    store.set_meta(_STAT_CACHE_KEY, json.dumps(stat_cache))
    previous = load_output_hashes(store)
    removed = ((path,) for path in previous if path not in hashes)
    changed = ((path, *pair) for path, pair in hashes.items() if previous.get(path) != pair)
    store.execute_many("DELETE FROM outputs WHERE path = ?", removed)
    store.execute_many("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?)", changed)


def load_agents(store: Store) -> list[AgentRow]:
    return [AgentRow(*row) for row in store.execute("SELECT * FROM agents ORDER BY name")]


def load_agent_fragments(store: Store, agent: str) -> list[AgentFragment]:
    """Return the fragments of an agent, in the order of its prompt."""
    query = "SELECT * FROM agent_fragments WHERE agent = ? ORDER BY position"
    return [AgentFragment(*row) for row in store.execute(query, (agent,))]


def load_agent_failures(store: Store) -> list[AgentFailure]:
    query = "SELECT * FROM agent_failures ORDER BY manifest"
    return [AgentFailure(*row) for row in store.execute(query)]


def replace_agent_failures(store: Store, failures: Iterable[AgentFailure]) -> None:
    store.execute("DELETE FROM agent_failures")
    store.execute_many("INSERT INTO agent_failures VALUES (?, ?, ?, ?)", failures)


def find_agents_using_fragment(store: Store, fragment: str) -> list[AgentFragment]:
    query = "SELECT * FROM agent_fragments WHERE fragment = ? ORDER BY agent"
    return [AgentFragment(*row) for row in store.execute(query, (fragment,))]


def load_cut_rule_ids(store: Store) -> dict[str, list[str]]:
    """Return, by agent, the rules that it lacks although it has a part of their fragment."""
    by_agent: dict[str, list[str]] = json.loads(store.get_meta(CUT_RULES_KEY) or "{}")
    return by_agent


def save_cut_rule_ids(store: Store, by_agent: Mapping[str, Collection[str]]) -> None:
    """Call this after `replace_agents`. A stored agent that is not given keeps its old list."""
    merged = {**load_cut_rule_ids(store), **by_agent}
    names = (agent.name for agent in load_agents(store))
    current = {name: sorted(merged[name]) for name in names if merged.get(name)}
    store.set_meta(CUT_RULES_KEY, json.dumps(current))


def find_unused_fragments(store: Store) -> list[str]:
    """Return the names of the fragments that no agent includes. Brands are left out."""
    rows = store.execute(
        "SELECT name FROM fragments WHERE kind != 'brand'"
        " AND name NOT IN (SELECT fragment FROM agent_fragments) ORDER BY source, line"
    )
    return [name for (name,) in rows]


def load_fragment_priorities(store: Store, fragments: Collection[str]) -> dict[str, int]:
    """Return the highest rule priority in each fragment. Fragments without rules are left out."""
    rows = store.execute(
        f"SELECT fragment, max(priority) FROM rules WHERE fragment {IN_JSON_LIST}"
        " GROUP BY fragment",
        (encode_list_column(fragments),),
    )
    return dict(rows)


def replace_agents(
    store: Store,
    agents: Collection[AgentRow],
    fragments: Iterable[AgentFragment],
    kept: Collection[str],
) -> None:
    """Save `agents` and their fragments. Delete other agents, unless their manifest is `kept`."""
    store.execute(
        f"DELETE FROM agents WHERE NOT manifest {IN_JSON_LIST} OR name {IN_JSON_LIST}",
        (encode_list_column(kept), encode_list_column(agent.name for agent in agents)),
    )
    store.execute("DELETE FROM agent_fragments WHERE agent NOT IN (SELECT name FROM agents)")
    store.execute_many("INSERT INTO agents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", agents)
    store.execute_many("INSERT OR IGNORE INTO agent_fragments VALUES (?, ?, ?, ?, ?)", fragments)
