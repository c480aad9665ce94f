"""Render a knowledge base as the files that agents read: entities, indexes, graph and schema.

Everything is derived from the entities, so it is never out of date. The schema pages are also
part of the navigators' prompts.
"""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from kei_pipeline.navigate.brand.knowledge import (
    BrandKnowledgeBase,
    format_entity_counts,
    summarize_rule,
)
from kei_pipeline.records import JsonObject
from kei_pipeline.sources.brands import schema
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.text.display import pluralize

_STATIC_PAGES = {
    "conventions": f"""An id is `<prefix>_<brand>_<slug>`. A scoping field that is absent means all.
`status` is {" | ".join(schema.ENTITY_STATUSES)}; \
deprecated and superseded rules do not apply.
Where two rules disagree, the higher `precedence` wins. `rule_text` is the authority.""",
    "brand_token": """A primitive token (`tok_`) is one raw value. A semantic token says where a
value is used (`element_paths`) and when (`value.variants`, each with `when` and `value`). A value
may contain `{"$ref": id}` at any depth. `gated` limits a token to a campaign or a content tag.""",
    "design_asset": f"""An asset (`ast_`) is a file or a graphic: \
{" | ".join(schema.ASSET_TYPES)}.
`usage_conditions` names the content tags that it requires or forbids, and
`required_pairing_token_ids` what it must be shown with.""",
    "content_sub_type": """A class (`sub_`) is a component or a format that the bible defines. It
has the roles in `fills_section_types` and inherits their rules; `hosts_section_types` is only a
hint. A class whose `assembly.locked` is true is supplied ready-made.""",
    "design_template": """A template (`tpl_`) is one concrete block, whose body is in `file`. It
inherits rules from its class (`instance_of`) and from `fills_section_types`. An email uses one
member of a template group.""",
    "support_entities": """A rule group (`grp_`) is one passage, verbatim, in `original_text`.
A template group (`tgr_`) and an asset group (`agr_`) say in `semantics` how their members combine.
A relation joins `src_rule_id` to `dst_rule_id`.""",
}
_INDEX_KEYS = {
    "token": ("kind", "key", "element_paths", "aliases", "scope"),
    "asset": ("description", "uri", "group_id"),
    "subtype": ("name", "kind", "fills_section_types", "hosts_section_types"),
    "template": (
        "name", "source", "fills_section_types", "instance_of", "group_id", "usage_conditions",
        "file",
    ),
}  # fmt: skip
_EDGE_TYPES = {
    "rule": {
        "section_types": "applies_to_section",
        "token_ids": "references_token",
        "asset_ids": "references_asset",
        "content_sub_type_ids": "scoped_to_subtype",
        "group_id": "from_group",
    },
    "token": {"$ref": "resolves_to", "base_token_id": "derived_from"},
    "asset": {
        "contains_token_ids": "contains_token",
        "required_pairing_token_ids": "requires_pairing_token",
        "group_id": "member_of",
    },
    "subtype": {"fills_section_types": "fills_section", "hosts_section_types": "hosts_section"},
    "template": {
        "fills_section_types": "fills_section",
        "instance_of": "instance_of",
        "group_id": "member_of",
    },
}
"""For each kind of entity, the type of graph edge that each of its keys produces."""
_NODE_KINDS = (*_EDGE_TYPES, "passage", "asset_group", "template_group")
_LABEL_KEYS = ("summary", "rule_text", "key", "name", "description", "doc_ref", "id")
_MAX_LABEL_LENGTH = 80


def render_brand_files(kb: BrandKnowledgeBase) -> dict[str, str]:
    """Return the text of every file in the brand's folder, by path."""
    files = render_derived_brand_files(kb)
    for kind, folder in schema.ENTITY_FOLDERS.items():
        for entity_id, entity in kb.entities[kind].items():
            without_body = {key: value for key, value in entity.items() if key != "body"}
            files[f"{folder}/{entity_id}.json"] = format_json(without_body)
    for kind, file in schema.ENTITY_LIST_FILES.items():
        files[file] = format_json(list(kb.entities[kind].values()))
    for template_id, template in kb.templates.items():
        if "body" in template:
            files[f"templates/{template_id}.mjml"] = template["body"]
    return dict(sorted(files.items()))


def render_derived_brand_files(kb: BrandKnowledgeBase) -> dict[str, str]:
    """Return the text of the schema pages, the indexes and the graph, by path."""
    files = {f"schema/{name}.md": text for name, text in render_brand_schema_pages(kb).items()}
    for kind, file in schema.INDEX_FILES.items():
        rows = [build_entity_index_row(kb, kind, entity_id) for entity_id in kb.entities[kind]]
        files[file] = format_json(rows)
    return files | {schema.GRAPH_FILE: format_json(build_brand_entity_graph(kb))}


def render_brand_schema_pages(kb: BrandKnowledgeBase) -> dict[str, str]:
    """Return the Markdown pages that explain the knowledge base, by name."""
    pages = {
        "overview": _render_brand_overview_page(kb),
        "brand_rule": _render_rule_page(kb),
        **_STATIC_PAGES,
        "section_vocab": _render_section_types_page(kb),
        "predicate_registry": _render_rule_predicates_page(kb),
    }
    return {name: f"# {name}\n\n{text}\n" for name, text in pages.items()}


def build_entity_index_row(kb: BrandKnowledgeBase, kind: str, entity_id: str) -> dict[str, Any]:
    entity = kb.entities[kind][entity_id]
    if kind == "rule":
        scoping = {key: entity.get(key) for key in ("evaluation_scope", "audience")}
        return summarize_rule(kb.rules[entity_id]) | scoping
    copied = {key: entity.get(key) for key in _INDEX_KEYS[kind]}
    return {"id": entity_id, **copied, **_compute_entity_index_fields(kind, entity)}


def build_brand_entity_graph(kb: BrandKnowledgeBase) -> dict[str, list[dict[str, Any]]]:
    """Return the nodes and edges. The brand's own `graph.json` adds only edges of custom types."""
    nodes = [{"id": f"sec_{t}", "kind": "section_type", "label": t} for t in kb.section_types]
    for kind in _NODE_KINDS:
        node_kind = "rule_group" if kind == "passage" else kind
        for entity_id, entity in kb.entities[kind].items():
            nodes.append({"id": entity_id, "kind": node_kind, "label": _graph_node_label(entity)})
    derived_types = {edge_type for by_key in _EDGE_TYPES.values() for edge_type in by_key.values()}
    derived_types.update(kb.entities["registry"]["relations"])
    custom = (e for e in kb.entities["graph"]["graph"]["edges"] if e["type"] not in derived_types)
    node_ids = {node["id"] for node in nodes}
    edges = [
        edge
        for edge in (*_iter_brand_graph_edges(kb), *custom)
        if {edge["src"], edge["dst"]} <= node_ids
    ]
    return {"nodes": nodes, "edges": edges}


def format_json(value: Any) -> str:
    """Format JSON for a file that people read and compare."""
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def _render_brand_overview_page(kb: BrandKnowledgeBase) -> str:
    classes = Counter(rule.facets.rule_class for rule in kb.in_force).most_common()
    unselective = sum(not rule.selector.allowed("section_type") for rule in kb.in_force)
    return (
        f"The knowledge base of {kb.name}: {format_entity_counts(kb.counts)}.\n"
        f"Rules by class: {', '.join(f'{name} {count}' for name, count in classes)}.\n"
        f"Rules with no section selector: {unselective}.\n"
        "`rules/`, `tokens/`, `assets/`, `subtypes/` and `templates/` each have an `_index.json`; "
        "`groups/` has passages and relations, and `schema/` explains each entity."
    )


def _render_rule_page(kb: BrandKnowledgeBase) -> str:
    governance_types = kb.entities["registry"].get("governance_types", schema.GOVERNANCE_TYPES)
    return f"""A rule (`rule_`) is one topic of one passage of the design bible.
- `rule_text`, `intent`, `summary`; `doc_ref` and `group_id` name its passage
- `rule_class` and `tags`: {" | ".join(schema.RULE_CLASSES)}
- `selector`: `section_types` and `element_path`; `applies_when`: see predicate_registry
- `audience`: {" | ".join(kb.audiences) or "this brand has none"}; \
`content_types`: {" | ".join(schema.CONTENT_TYPES)}
- `content_sub_type_ids`: the classes that it is limited to
- `scope`: {" | ".join(schema.RULE_SCOPES)}; \
`evaluation_scope`: {" | ".join(schema.EVALUATION_SCOPES)}
- `hardness`: {" | ".join(schema.HARDNESS_LEVELS)}; `polarity`: {" | ".join(schema.POLARITIES)}
- `constraint_type`, which types `effect`: {" | ".join(schema.CONSTRAINT_TYPES)}
- `governance`: `gov_type` ({" | ".join(governance_types)}), \
`verdict` ({" | ".join(schema.GOVERNANCE_VERDICTS)}),
  `severity` ({" | ".join(schema.GOVERNANCE_SEVERITIES)}), \
and the exact wording as `preferred_form`
- `effect.forbidden_terms`: the words that a rule with the verdict `forbidden` bans"""


def _render_section_types_page(kb: BrandKnowledgeBase) -> str:
    counts = Counter(name for rule in kb.in_force for name in rule.selector.allowed("section_type"))
    lines = ["A section has several types: its role, and each device inside it.\n"]
    for name, description in kb.section_types.items():
        lines.append(f"- `{name}` ({pluralize(counts[name], 'rule')}) {description}".rstrip())
    return "\n".join(lines)


def _render_rule_predicates_page(kb: BrandKnowledgeBase) -> str:
    lines = ["A rule's predicates of one kind are alternatives; every kind must be satisfied.\n"]
    for kind in schema.PREDICATE_KINDS:
        values = sorted({value for rule in kb.in_force for value in rule.selector.allowed(kind)})
        lines.append(f"- `{kind}`: {', '.join(values) or 'no rule uses it'}")
    return "\n".join(lines)


def _compute_entity_index_fields(kind: str, entity: JsonObject) -> dict[str, Any]:
    if kind == "token":
        conditions = (variant.get("when") for variant in entity["value"]["variants"] or ())
        facts = sorted({fact for when in conditions if isinstance(when, dict) for fact in when})
        return {
            "type": entity.get("token_type"),
            "default": entity["value"]["default"],
            "variants_by": facts or None,
            "gated": bool(entity.get("gated", {}).get("is_gated")),
        }
    if kind == "template":
        return {"approved": entity.get("approved", entity.get("is_approved"))}
    if kind == "subtype":
        return {"locked": bool(entity.get("assembly", {}).get("locked"))}
    return {"type": entity.get("asset_type")}


def _iter_brand_graph_edges(kb: BrandKnowledgeBase) -> Iterator[dict[str, Any]]:
    for kind, by_key in _EDGE_TYPES.items():
        for entity_id, entity in kb.entities[kind].items():
            for key, edge_type in by_key.items():
                order = {"order": entity.get("group_order")} if edge_type == "member_of" else {}
                prefix = "sec_" if key.endswith("section_types") else ""
                for target in dict.fromkeys(iter_json_strings(entity, key)):
                    yield {"src": entity_id, "dst": prefix + target, "type": edge_type, **order}
    for relation in kb.relations:
        ends = {"src": relation["src_rule_id"], "dst": relation["dst_rule_id"]}
        yield {**ends, "type": relation["relation"]}


def _graph_node_label(entity: JsonObject) -> str:
    return next(str(entity[key]) for key in _LABEL_KEYS if key in entity)[:_MAX_LABEL_LENGTH]
