"""List and search the rulebook, giving the JSON that the CLI, MCP and the API all return."""

from typing import Any

from kei_pipeline.records import Decision, Fragment, Rule
from kei_pipeline.rulebook import search as searching
from kei_pipeline.rulebook.guards.refreshing import with_derived
from kei_pipeline.rulebook.opening import as_built
from kei_pipeline.store import Store
from kei_pipeline.store.agents import all_agents, held_by
from kei_pipeline.store.blocks import active_versions
from kei_pipeline.store.decisions import all_decisions
from kei_pipeline.store.fragments import all_fragments
from kei_pipeline.store.rules import Sort, all_rules
from kei_pipeline.workspace import Workspace

Json = dict[str, Any]


def search(workspace: Workspace, query: str, limit: int = 20) -> list[Json]:
    with as_built(workspace) as store:
        return matches(store, query, limit)


def matches(store: Store, query: str, limit: int) -> list[Json]:
    found = searching.search(store, query, limit)
    return [
        {"id": m.id, "fragment": m.fragment, "snippet": " ".join(m.snippet.split())} for m in found
    ]


def listing(workspace: Workspace, what: str, sort: Sort = "source") -> list[Json]:
    """Fragments, rules, decisions or agents: as written, or the newest or most important first."""
    with as_built(workspace) as store:
        if what == "rules":
            with with_derived(store) as ready:
                return list(map(rule_json, all_rules(ready, sort)))
        if what == "decisions":
            return list(map(decision_json, all_decisions(store, sort)))
        if what == "fragments":
            return list(map(fragment_json, _sorted_fragments(store, sort)))
        return _agents(store, sort)


def fragment_json(fragment: Fragment) -> Json:
    plain = _fields(fragment, without=("selector", "body_line"))
    scope = {"paths": list(fragment.selector.paths), "on_request": fragment.selector.on_request}
    return plain | scope | {"body_sha": fragment.body_sha}


def rule_json(rule: Rule) -> Json:
    return _fields(rule, without=("selector", "wording")) | {"paths": list(rule.selector.paths)}


def decision_json(decision: Decision) -> Json:
    return _fields(decision, without=("replaces", "replaced_by")) | {"in_force": decision.in_force}


def _fields(record: Fragment | Rule | Decision, without: tuple[str, ...]) -> Json:
    values = {name: value for name, value in record._asdict().items() if name not in without}
    return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def _ranks(store: Store, names: list[str], sort: Sort) -> dict[str, int]:
    """A fragment is as new as its active version, and as important as its first rule in rank."""
    if sort == "time":
        return {name: version.created for name, version in active_versions(store, names).items()}
    if sort == "priority":
        return {rule.fragment: rule.priority for rule in reversed(all_rules(store, "priority"))}
    return {}


def _sorted_fragments(store: Store, sort: Sort) -> list[Fragment]:
    fragments = all_fragments(store)
    ranks = _ranks(store, [fragment.name for fragment in fragments], sort)
    return sorted(fragments, key=lambda fragment: -ranks.get(fragment.name, 0))


def _agents(store: Store, sort: Sort) -> list[Json]:
    """An agent ranks as the highest of its fragments."""
    agents = [
        agent._asdict() | {"fragments": [held.fragment for held in held_by(store, agent.name)]}
        for agent in all_agents(store)
    ]
    ranks = _ranks(store, [name for agent in agents for name in agent["fragments"]], sort)
    return sorted(agents, key=lambda a: -max((ranks.get(n, 0) for n in a["fragments"]), default=0))
