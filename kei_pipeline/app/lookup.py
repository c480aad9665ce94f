"""List, search and show what the store contains, as the JSON that every interface returns."""

from collections.abc import Iterator
from typing import Any

from kei_pipeline.agents.outline import FragmentOutline, split_part_name
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.records import Decision, Fragment, Rule
from kei_pipeline.rulebook import search as rulebook_search
from kei_pipeline.rulebook.guards.refresh import ensure_derived_guards
from kei_pipeline.rulebook.open_store import open_last_built_rulebook
from kei_pipeline.sources.brands.folders import BRANDS_DIR
from kei_pipeline.sources.git import format_timestamp
from kei_pipeline.store import Store
from kei_pipeline.store.fragment_versions import (
    FragmentVersion,
    find_fragment_name_by_dna,
    load_active_fragment_versions,
    load_fragment_history,
)
from kei_pipeline.store.outputs import (
    find_agents_using_fragment,
    load_agent_fragments,
    load_agents,
    load_cut_rule_ids,
)
from kei_pipeline.store.reports import find_findings_by_rule
from kei_pipeline.store.rulebook import (
    SortOrder,
    find_fragment,
    load_decisions,
    load_fragment_names,
    load_fragment_pieces,
    load_fragment_rules,
    load_fragments,
    load_rules,
    load_rules_by_id,
    resolve_alias,
)
from kei_pipeline.text.encoding import replace_surrogates
from kei_pipeline.workspace import Workspace

Json = dict[str, Any]


def search_rulebook(workspace: Workspace, query: str, limit: int = 20) -> list[Json]:
    """Search the rulebook as of the last build."""
    with open_last_built_rulebook(workspace) as store:
        return search_store(store, query, limit)


def search_store(store: Store, query: str, limit: int) -> list[Json]:
    return [
        {"id": match.id, "fragment": match.fragment, "snippet": " ".join(match.snippet.split())}
        for match in rulebook_search.search_store(store, query, limit)
    ]


def list_rulebook_items(workspace: Workspace, kind: str, sort: SortOrder = "source") -> list[Json]:
    """List the fragments, rules, decisions or agents of the last build."""
    with open_last_built_rulebook(workspace) as store:
        if kind == "rules":
            with ensure_derived_guards(store) as store_with_guards:
                return list(map(rule_to_json, load_rules(store_with_guards, sort)))
        if kind == "decisions":
            return list(map(decision_to_json, load_decisions(store, sort)))
        if kind == "fragments":
            return _list_fragments(store, sort)
        return _list_agents(store, sort)


def show_rulebook_item(workspace: Workspace, name: str) -> Json:
    """Describe one item as of the last build."""
    with open_last_built_rulebook(workspace) as store:
        return describe_rulebook_item(store, workspace, name)


def describe_rulebook_item(opened: Store, workspace: Workspace, name: str) -> Json:
    """Return all that is known about a rule, fragment, subsection, decision, agent or entity.

    `name` may also be a former id or name, or the DNA (version id) of any version of a fragment.
    The key "type" says which kind of item was found.
    """
    name = replace_surrogates(name).strip()
    describers = (
        _describe_rule,
        _describe_fragment,
        _describe_subsection,
        _describe_decision,
        _describe_agent,
    )
    with ensure_derived_guards(opened) as store, store.transaction(write=False):
        item = next(filter(None, (describe(store, name) for describe in describers)), {})
        if not item or item.get("source", "").startswith(f"{BRANDS_DIR}/"):
            item = _describe_brand_entity(store, workspace, name) | item
        if item:
            return item
        advice = (
            did_you_mean(name.partition("#")[0], _list_rulebook_item_names(store, name))
            or "; try `kei search`"
        )
    raise KeiError(f"nothing in the rulebook is called '{name}'{advice}")


def fragment_to_json(fragment: Fragment) -> Json:
    return _record_to_json(fragment, without=("selector", "body_line")) | {
        "paths": list(fragment.selector.paths),
        "on_request": fragment.selector.on_request,
        "body_sha": fragment.body_sha,
    }


def rule_to_json(rule: Rule) -> Json:
    fields = _record_to_json(rule, without=("selector", "wording", "facets"))
    return fields | {"paths": list(rule.selector.paths)}


def decision_to_json(decision: Decision) -> Json:
    fields = _record_to_json(decision, without=("replaces", "replaced_by"))
    return fields | {"in_force": decision.in_force}


def _record_to_json(record: Fragment | Rule | Decision, without: tuple[str, ...]) -> Json:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in record._asdict().items()
        if name not in without
    }


def _fragment_version_to_json(version: FragmentVersion) -> Json:
    return {
        "dna": version.dna,
        "created_at": format_timestamp(version.created),
        "superseded_by": version.superseded_by,
        "heading": version.heading,
        "body": version.body,
        "body_sha": version.body_sha,
    }


def _list_fragments(store: Store, sort: SortOrder) -> list[Json]:
    fragments = load_fragments(store)
    ranks = _rank_fragments(store, [fragment.name for fragment in fragments], sort)
    return list(map(fragment_to_json, sorted(fragments, key=lambda f: -ranks.get(f.name, 0))))


def _list_agents(store: Store, sort: SortOrder) -> list[Json]:
    """List the agents. Each is ranked by its highest-ranked fragment."""
    agents = [
        agent._asdict() | {"fragments": _list_agent_fragments(store, agent.name)}
        for agent in load_agents(store)
    ]
    ranks = _rank_fragments(store, [name for agent in agents for name in agent["fragments"]], sort)
    return sorted(agents, key=lambda a: -max((ranks.get(n, 0) for n in a["fragments"]), default=0))


def _list_agent_fragments(store: Store, agent: str) -> list[str]:
    return [entry.fragment for entry in load_agent_fragments(store, agent)]


def _rank_fragments(store: Store, names: list[str], sort: SortOrder) -> dict[str, int]:
    """Return sort keys by name: the time of the active version, or the highest rule priority."""
    if sort == "time":
        versions = load_active_fragment_versions(store, names)
        return {name: version.created for name, version in versions.items()}
    if sort == "priority":
        return {rule.fragment: rule.priority for rule in reversed(load_rules(store, "priority"))}
    return {}


def _describe_rule(store: Store, name: str) -> Json | None:
    name = resolve_alias(store, name)
    rule = load_rules_by_id(store, [name]).get(name)
    if rule is None:
        return None
    fragment = find_fragment(store, rule.fragment)
    return {
        "type": "rule",
        **rule_to_json(rule),
        "heading": fragment.heading if fragment else "",
        "body": fragment.body if fragment else "",
        **_describe_fragment_usage(store, rule.fragment, cited_as=rule.id),
    }


def _describe_fragment(store: Store, name_or_dna: str) -> Json | None:
    """Describe the version with this DNA, or else the last version, even if it is retired."""
    name = find_fragment_name_by_dna(store, name_or_dna) or name_or_dna
    versions = load_fragment_history(store, name)
    if not versions:
        return None
    version = next((each for each in versions if each.dna == name_or_dna), versions[-1])
    fragment = find_fragment(store, name)
    current_name = resolve_alias(store, name)
    outline = _load_fragment_outline(store, name)
    return {
        "type": "fragment",
        **(fragment_to_json(fragment) if fragment else {"name": name}),
        **_fragment_version_to_json(version),
        "renamed_to": current_name if current_name != name else None,
        "subsections": [each._asdict() for each in outline.subsections.values()] if outline else [],
        "rules": [rule_to_json(rule) for rule in load_fragment_rules(store, name)],
        **_describe_fragment_usage(store, name, cited_as=name),
    }


def _describe_subsection(store: Store, name: str) -> Json | None:
    """Describe a subsection. Its body is the text that an agent gets by selecting it."""
    pieces = load_fragment_pieces(store, split_part_name(name)[0])
    outlines = (FragmentOutline(each, load_fragment_rules(store, each.name)) for each in pieces)
    outline = next((each for each in outlines if name in each.subsections), None)
    if outline is None:
        return None
    units = outline.add_context(outline.find_subsection_units(name))
    return {
        "type": "subsection",
        "name": name,
        "fragment": outline.fragment.name,
        "source": outline.fragment.source,
        "line": outline.subsections[name].line,
        "body": outline.make_excerpt(units).markdown,
        "rules": [rule_to_json(rule) for rule in outline.list_rules(units)],
    }


def _load_fragment_outline(store: Store, name: str) -> FragmentOutline | None:
    fragment = find_fragment(store, name)
    return FragmentOutline(fragment, load_fragment_rules(store, name)) if fragment else None


def _describe_fragment_usage(store: Store, fragment: str, cited_as: str) -> Json:
    """Return a fragment's history and agents, and the findings that cite a rule or fragment."""
    cut_rule_ids = load_cut_rule_ids(store)
    agents = (entry.agent for entry in find_agents_using_fragment(store, fragment))
    return {
        "history": list(map(_fragment_version_to_json, load_fragment_history(store, fragment))),
        "agents": [agent for agent in agents if cited_as not in cut_rule_ids.get(agent, ())],
        "findings": find_findings_by_rule(store, [cited_as]),
    }


def _describe_decision(store: Store, name: str) -> Json | None:
    for decision in load_decisions(store):
        if decision.id == name:
            return {"type": "decision", **decision_to_json(decision)}
    return None


def _describe_agent(store: Store, name: str) -> Json | None:
    for agent in load_agents(store):
        if agent.name == name:
            fragments = _list_agent_fragments(store, name)
            return {"type": "agent", **agent._asdict(), "fragments": fragments}
    return None


def _describe_brand_entity(store: Store, workspace: Workspace, name: str) -> Json:
    """Describe a brand's rule, token or other entity, and the sections that depend on it."""
    # Imported here so that other lookups do not load the navigator.
    from kei_pipeline.navigate.runs.impact import find_brand_change_impact

    impact = find_brand_change_impact(store, workspace, name)
    if impact is None:
        return {}
    return {
        "type": impact.kind,
        "id": name,
        "brand": impact.brand,
        "entity": impact.entity,
        "resolved": impact.resolved,
        "used_by": [rule for rule in impact.rules if rule != name],
        "sections": impact.sections,
    }


def _list_rulebook_item_names(store: Store, near: str) -> Iterator[str]:
    if outline := _load_fragment_outline(store, split_part_name(near)[0]):
        yield from outline.subsections
    yield from load_fragment_names(store)
    yield from (decision.id for decision in load_decisions(store))
    yield from (agent.name for agent in load_agents(store))
