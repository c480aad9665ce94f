"""The tools with which a model queries a brand's knowledge base, in navigators and over MCP.

A tool is a plain function. Its name, docstring and type annotations are what the model sees, so the
limits that the docstrings state must match the constants below.
"""

import inspect
import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.navigate.brand.documents import (
    build_brand_entity_graph,
    build_entity_index_row,
    render_brand_files,
    render_brand_schema_pages,
)
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase, summarize_rule
from kei_pipeline.navigate.brand.tokens import find_rules_using_token, resolve_token_value
from kei_pipeline.navigate.brand.vectors import VectorCollection, rank_rules_by_similarity
from kei_pipeline.records import JsonObject, Rule, T
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.rulebook.search import extract_query_words, score_relevance
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.store.rulebook import load_source_rules
from kei_pipeline.store.search import rank_texts_by_bm25
from kei_pipeline.text.globs import make_name_glob_matcher
from kei_pipeline.workspace import Workspace

_MAX_READ_CHARACTERS = 40_000
_MAX_GREP_MATCHES = 80
_MAX_GREP_LINE_LENGTH = 300
_MAX_FETCHED_RULES = 50
_RULES_PER_PAGE = 80
_MAX_RULE_RESULTS = 25
_MAX_SIBLING_RULES = 30
_MAX_TOKEN_ROWS = 100
_MAX_TOKEN_RESULTS = 30
_MAX_EDGES = 150

FilterValues = list[str] | None


class ToolCallError(KeiError):
    """A tool rejected a call. The message is returned to the model, which can try again."""


@dataclass(frozen=True)
class ModelTool:
    """A function that a model can call with JSON arguments."""

    name: str
    description: str
    function: Callable[..., Any]
    format_result: Callable[[Any], Any] | None = None
    """If set, `call` passes the function's result through this."""

    @classmethod
    def from_function(cls, function: Callable[..., Any]) -> "ModelTool":
        """Return a tool with the function's name, and its docstring as the description."""
        return cls(function.__name__, inspect.getdoc(function) or "", function)

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON schema of the arguments."""
        schema: dict[str, Any] = self._adapter.json_schema()
        return schema

    def call(self, arguments: Mapping[str, Any]) -> Any:
        """Validate the arguments and call the function. A null argument counts as omitted."""
        from pydantic import ValidationError

        arguments = {name: value for name, value in arguments.items() if value is not None}
        try:
            result = self._adapter.validate_python(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolCallError(f"bad arguments for {self.name}: {'; '.join(problems)}") from None
        except KeiError as error:
            raise ToolCallError(str(error)) from None
        return self.format_result(result) if self.format_result else result

    @cached_property
    def _adapter(self) -> Any:
        from pydantic import TypeAdapter

        function: Any = self.function  # pydantic accepts a function, but its type hints do not
        return TypeAdapter(function)


def build_brand_tools(workspace: Workspace, kb: BrandKnowledgeBase) -> dict[str, ModelTool]:
    """Return all tools for a brand, by name. They can be called from any thread."""
    groups = (
        BrandFileTools(kb),
        BrandRuleTools(workspace, kb),
        DesignTokenTools(kb),
        BrandGraphTools(kb),
    )
    tools = (
        ModelTool.from_function(method) for group in groups for method in list_public_methods(group)
    )
    return {tool.name: tool for tool in tools}


def list_public_methods(group: object) -> list[Callable[..., Any]]:
    """Return the public methods that an object's own class defines, in source order."""
    return [getattr(group, name) for name in vars(type(group)) if not name.startswith("_")]


class BrandFileTools:
    """Reads the knowledge base as files. They are in memory, so no path can reach the disk."""

    def __init__(self, kb: BrandKnowledgeBase) -> None:
        self._kb = kb

    def list_dir(self, path: str = "") -> dict[str, Any]:
        """List a folder of the knowledge base. The names of folders end in `/`."""
        prefix = f"{_normalize_path(path)}/".removeprefix("./")
        names = (name.removeprefix(prefix) for name in self._files if name.startswith(prefix))
        entries = sorted({"".join(name.partition("/")[:2]) for name in names})
        if not entries:
            raise ToolCallError(f"no folder '{path}' in the knowledge base")
        return {"path": prefix, "entries": entries}

    def read_file(self, path: str, offset: int = 0) -> dict[str, Any]:
        """Read up to 40,000 characters of a file in the knowledge base, starting at `offset`."""
        text = _get_or_raise(self._files, _normalize_path(path), "file")
        start = max(offset, 0)
        end = start + _MAX_READ_CHARACTERS
        return {"path": path, "content": text[start:end], **_pagination_fields(end, len(text))}

    def grep(self, pattern: str, glob: str = "*") -> dict[str, Any]:
        """Find up to 80 lines that match a regular expression, ignoring case."""
        import re2

        options = re2.Options()
        options.case_sensitive = options.log_errors = False
        try:
            regex = re2.compile(pattern, options)
        except re2.error as error:
            raise ToolCallError(f"'{pattern}' is not a regular expression: {error}") from None
        all_matches = (
            {"path": path, "line": number, "text": line.strip()[:_MAX_GREP_LINE_LENGTH]}
            for path in filter(make_name_glob_matcher(glob), self._files)
            for number, line in enumerate(self._files[path].split("\n"), 1)
            if regex.search(line)
        )
        matches = list(islice(all_matches, _MAX_GREP_MATCHES))
        return {"matches": matches, "truncated": next(all_matches, None) is not None}

    def describe_entity(self, entity: str) -> str:
        """Return a page of the schema's documentation. `entity` is one of: overview, conventions,
        brand_rule, brand_token, design_asset, content_sub_type, design_template, support_entities.
        """
        return _get_or_raise(render_brand_schema_pages(self._kb), entity, "page")

    def get_section_vocab(self) -> str:
        """List the section types of this brand."""
        return self.describe_entity("section_vocab")

    def get_predicate_registry(self) -> str:
        """List the kinds of condition that rules can have, with the values that are in use."""
        return self.describe_entity("predicate_registry")

    @cached_property
    def _files(self) -> dict[str, str]:
        return render_brand_files(self._kb)


class BrandRuleTools:
    """Fetches, filters and searches rules."""

    def __init__(self, workspace: Workspace, kb: BrandKnowledgeBase) -> None:
        self._workspace = workspace
        self._kb = kb

    def get_rules(self, ids: list[str], view: Literal["short", "full"] = "short") -> dict[str, Any]:
        """Fetch up to 50 rules by id. The full view has the authoritative text and the effect."""
        known = self._kb.rules
        rules = [known[rule_id] for rule_id in ids[:_MAX_FETCHED_RULES] if rule_id in known]
        result: dict[str, Any] = {
            "rules": [
                summarize_rule(rule) if view == "short" else dict(rule.facets.entity)
                for rule in rules
            ],
            "unknown_ids": [rule_id for rule_id in ids if rule_id not in known],
        }
        if over_limit := ids[_MAX_FETCHED_RULES:]:
            result["not_fetched"] = over_limit
        return result

    def get_entity(self, id: str) -> dict[str, Any]:
        """Fetch any rule, token, asset, class, template or group by id."""
        if found := self._kb.find(id):
            kind, entity = found
            return {"kind": kind, "entity": dict(entity)}
        raise ToolCallError(f"no entity has the id '{id}'")

    def query_rules(
        self,
        rule_class: FilterValues = None,
        tags: FilterValues = None,
        section_types: FilterValues = None,
        content_sub_type_ids: FilterValues = None,
        scope: FilterValues = None,
        constraint_type: FilterValues = None,
        audience: FilterValues = None,
        hardness: FilterValues = None,
        evaluation_scope: FilterValues = None,
        gov_type: FilterValues = None,
        verdict: FilterValues = None,
        has_governance: bool | None = None,
        include_all_section_rules: bool = True,
        include_all_subtype_rules: bool = True,
        offset: int = 0,
    ) -> dict[str, Any]:
        """List the current rules that match every filter, 80 per page.

        A filter matches if any of its values does. `rule_class` also matches tags. Rules that apply
        to all sections or to all classes match, unless the corresponding `include_all_` is false.
        """
        field_filters = {
            "scope": scope,
            "constraint_type": constraint_type,
            "hardness": hardness,
            "evaluation_scope": evaluation_scope,
            "gov_type": gov_type,
            "verdict": verdict,
        }
        rules = [
            rule
            for rule in self._kb.in_force
            if _matches_filter(rule_class, _rule_class_and_tags(rule))
            and _matches_filter(tags, rule.facets.entity.get("tags", ()))
            and _rule_selector_matches_filter(
                section_types, rule, "section_type", include_all_section_rules
            )
            and _rule_selector_matches_filter(
                content_sub_type_ids, rule, "class", include_all_subtype_rules
            )
            and _rule_selector_matches_filter(audience, rule, "audience")
            and has_governance in (None, bool(rule.facets.governance))
            and _rule_matches_field_filters(field_filters, rule)
        ]
        start = max(offset, 0)
        end = start + _RULES_PER_PAGE
        page = {"count": len(rules), "offset": start, "rules": _summarize_rules(rules[start:end])}
        return page | _pagination_fields(end, len(rules))

    def keyword_search(self, query: str, k: int = 10) -> dict[str, Any]:
        """Search rules by the words in their text, summary, intent and required wording."""
        with open_workspace_store(self._workspace) as store:
            stored_rules = load_source_rules(store, [self._kb.source])
            scores = score_relevance(store, "rules", query)
        # The store's ids are unique across brands. A stored rule's name is its id in its brand.
        current = {rule.id: rule for rule in self._kb.in_force}
        by_stored_id = {
            rule.id: current[rule.name] for rule in stored_rules if rule.name in current
        }
        results = [
            summarize_rule(by_stored_id[stored_id]) | {"score": score}
            for stored_id, score in scores.items()
            if stored_id in by_stored_id
        ]
        return {"rules": results[: _clamp(k, _MAX_RULE_RESULTS)]}

    def vector_search(
        self,
        query: str,
        collection: VectorCollection = "rule_summary",
        k: int = 10,
        section_type: str | None = None,
        rule_class: str | None = None,
    ) -> dict[str, Any]:
        """Search rules by meaning. The query is compared with their summary, intent or text."""
        rules = {
            rule.id: rule
            for rule in self._kb.in_force
            if (
                not section_type
                or _rule_selector_matches_filter([section_type], rule, "section_type")
            )
            and (not rule_class or rule_class in _rule_class_and_tags(rule))
        }
        ranked = rank_rules_by_similarity(self._workspace, self._kb, collection, query, rules)
        results = [
            summarize_rule(rules[rule_id]) | {"similarity": round(similarity, 4)}
            for rule_id, similarity in ranked.items()
        ]
        return {"rules": results[: _clamp(k, _MAX_RULE_RESULTS)]}


class DesignTokenTools:
    """Filters, searches and resolves design tokens."""

    def __init__(self, kb: BrandKnowledgeBase) -> None:
        self._kb = kb

    def query_tokens(
        self,
        token_type: list[str] | None = None,
        kind: Literal["primitive", "semantic"] | None = None,
        gated: bool | None = None,
        key_contains: str = "",
        element_path_contains: str = "",
        scope_contains: str = "",
    ) -> dict[str, Any]:
        """List up to 100 design tokens that match every filter."""
        rows = [
            row
            for row in map(self._index_row, self._kb.tokens)
            if (not token_type or row["type"] in token_type)
            and kind in (None, row["kind"])
            and gated in (None, row["gated"])
            and _contains_text(row["key"], key_contains)
            and _contains_text(row["element_paths"], element_path_contains)
            and _contains_text(row["scope"], scope_contains)
        ]
        truncated = len(rows) > _MAX_TOKEN_ROWS
        return {"count": len(rows), "tokens": rows[:_MAX_TOKEN_ROWS], "truncated": truncated}

    def search_tokens(self, query: str, k: int = 10) -> dict[str, Any]:
        """Search design tokens by the words in their key, aliases, paths, notes and value."""
        texts = {
            token_id: _design_token_search_text(token)
            for token_id, token in self._kb.tokens.items()
        }
        scores = rank_texts_by_bm25(texts, extract_query_words(query))
        best = islice(scores.items(), _clamp(k, _MAX_TOKEN_RESULTS))
        rows = [self._index_row(token_id) | {"score": score} for token_id, score in best]
        return {"tokens": rows}

    def resolve_token(self, token_id: str) -> dict[str, Any]:
        """Follow a token's references, and return its literal value and conditional variants."""
        token = _get_or_raise(self._kb.tokens, token_id, "token")
        resolved = resolve_token_value(self._kb, token_id)
        return {
            "id": token_id,
            "resolved_default": resolved.default,
            "variants": resolved.variants,
            "resolution_chain": resolved.chain,
            **{key: token.get(key) for key in ("key", "element_paths", "gated", "derived_from")},
        }

    def rules_for_token(self, token_id: str) -> dict[str, Any]:
        """List the rules that use a token, directly or through other tokens that refer to it."""
        _get_or_raise(self._kb.tokens, token_id, "token")
        rules = find_rules_using_token(self._kb, token_id)
        return {"token_id": token_id, "rules": _summarize_rules(rules)}

    def _index_row(self, token_id: str) -> dict[str, Any]:
        return build_entity_index_row(self._kb, "token", token_id)


class BrandGraphTools:
    """Follows the links between rules, section types, classes and templates."""

    def __init__(self, kb: BrandKnowledgeBase) -> None:
        self._kb = kb

    def rules_for_section(
        self, section_type: str, include_all_section_rules: bool = False
    ) -> dict[str, Any]:
        """List the rules of a section type, and the classes and templates that fill or host it."""
        _get_or_raise(self._kb.section_types, section_type, "section type")
        rules = self._rules_limited_to("section_type", [section_type])
        if include_all_section_rules:
            rules += _summarize_rules(
                rule for rule in self._kb.in_force if not rule.selector.allowed("section_type")
            )
        components = {**self._kb.subtypes, **self._kb.templates}
        filled_by, hosted_by = (
            [name for name, data in components.items() if section_type in data.get(key, ())]
            for key in ("fills_section_types", "hosts_section_types")
        )
        return {"rules": rules, "filled_by": filled_by, "can_be_hosted_by": hosted_by}

    def rules_for_subtype(self, subtype_id: str) -> dict[str, Any]:
        """List the rules of a class, and the rules of the section types that it fills."""
        subtype = _get_or_raise(self._kb.subtypes, subtype_id, "class")
        return {
            "directly_scoped_rules": self._rules_limited_to("class", [subtype_id]),
            "rules_via_filled_sections": self._rules_of_filled_sections(subtype),
            "template_instances": self._find_templates("instance_of", subtype_id),
        }

    def list_templates(
        self, fills_section_type: str | None = None, group_id: str | None = None
    ) -> dict[str, Any]:
        """List templates and their groups. An email uses one template from a group."""
        rows = [
            build_entity_index_row(self._kb, "template", template_id)
            for template_id, template in self._kb.templates.items()
            if fills_section_type in (None, *template.get("fills_section_types", ()))
            and group_id in (None, template.get("group_id"))
        ]
        return {"templates": rows, "groups": list(self._kb.entities["template_group"].values())}

    def rules_for_template(self, template_id: str) -> dict[str, Any]:
        """List the rules that a template inherits, its usage conditions and its alternatives."""
        template = _get_or_raise(self._kb.templates, template_id, "template")
        group_id = template.get("group_id")
        members = self._find_templates("group_id", group_id) if group_id else []
        return {
            "rules_via_class": self._rules_limited_to("class", [template.get("instance_of")]),
            "rules_via_filled_sections": self._rules_of_filled_sections(template),
            "usage_conditions": template.get("usage_conditions"),
            "approved": build_entity_index_row(self._kb, "template", template_id)["approved"],
            "alternates": [member for member in members if member != template_id],
        }

    def neighbors(
        self, node_id: str, edge_types: list[str] | None = None, depth: Literal[1, 2] = 1
    ) -> dict[str, Any]:
        """List up to 150 edges of the graph around a node, in both directions.

        The node id of a section type is `sec_<type>`.
        """
        nodes = {node["id"]: node for node in self._graph["nodes"]}
        _get_or_raise(nodes, node_id, "node")
        allowed = [e for e in self._graph["edges"] if not edge_types or e["type"] in edge_types]
        reached = {node_id}
        visited: dict[int, dict[str, Any]] = {}
        for _ in range(depth):
            visited |= {i: e for i, e in enumerate(allowed) if reached & {e["src"], e["dst"]}}
            reached |= {edge[end] for edge in visited.values() for end in ("src", "dst")}
        edges = list(visited.values())[:_MAX_EDGES]
        node_ids = dict.fromkeys(edge[end] for edge in edges for end in ("src", "dst"))
        return {
            "edges": edges,
            "nodes": [nodes[name] for name in node_ids],
            "truncated": len(visited) > _MAX_EDGES,
        }

    def related_rules(self, rule_id: str) -> dict[str, Any]:
        """List the explicit relations of a rule, and the other rules from the same passage."""
        group_id = _get_or_raise(self._kb.rules, rule_id, "rule").facets.entity.get("group_id")
        siblings = [
            rule
            for rule in self._kb.in_force
            if group_id and rule.facets.entity.get("group_id") == group_id and rule.id != rule_id
        ]
        return {
            "explicit_relations": [
                dict(relation)
                for relation in self._kb.relations
                if rule_id in (relation["src_rule_id"], relation["dst_rule_id"])
            ],
            "same_source_group": _summarize_rules(siblings[:_MAX_SIBLING_RULES]),
        }

    @cached_property
    def _graph(self) -> dict[str, list[dict[str, Any]]]:
        return build_brand_entity_graph(self._kb)

    def _rules_limited_to(self, fact: str, values: Collection[Any]) -> list[dict[str, Any]]:
        """Summarize the rules whose selector names any of these values of a fact."""
        return _summarize_rules(
            rule
            for rule in self._kb.in_force
            if any(value in values for value in rule.selector.allowed(fact))
        )

    def _rules_of_filled_sections(self, component: JsonObject) -> list[dict[str, Any]]:
        return self._rules_limited_to("section_type", component.get("fills_section_types", ()))

    def _find_templates(self, key: str, value: str) -> list[str]:
        return [name for name, template in self._kb.templates.items() if template.get(key) == value]


def _get_or_raise(known: Mapping[str, T], name: str, kind: str) -> T:
    if name not in known:
        raise ToolCallError(f"unknown {kind} '{name}'{did_you_mean(name, known)}")
    return known[name]


def _clamp(count: int, maximum: int) -> int:
    return max(1, min(count, maximum))


def _pagination_fields(end: int, total: int) -> dict[str, Any]:
    return {"truncated": True, "next_offset": end} if end < total else {}


def _normalize_path(path: str) -> str:
    normalized = posixpath.normpath(path)
    if normalized.startswith("/") or normalized.partition("/")[0] == "..":
        raise ToolCallError(f"'{path}' is outside the knowledge base")
    return normalized


def _summarize_rules(rules: Iterable[Rule]) -> list[dict[str, Any]]:
    return [summarize_rule(rule) for rule in rules]


def _rule_class_and_tags(rule: Rule) -> list[str]:
    return [rule.facets.rule_class, *rule.facets.entity.get("tags", ())]


def _matches_filter(wanted: FilterValues, values: Collection[Any]) -> bool:
    return not wanted or any(value in wanted for value in values)


def _rule_selector_matches_filter(
    wanted: FilterValues, rule: Rule, fact: str, include_unrestricted: bool = True
) -> bool:
    allowed = rule.selector.allowed(fact)
    return _matches_filter(wanted, allowed) or (include_unrestricted and not allowed)


def _rule_matches_field_filters(filters: Mapping[str, FilterValues], rule: Rule) -> bool:
    fields = {**rule.facets.entity, **rule.facets.governance}
    return all(_matches_filter(wanted, [fields.get(key)]) for key, wanted in filters.items())


def _contains_text(value: Any, text: str) -> bool:
    return text.lower() in " ".join(iter_json_strings(value)).lower()


def _design_token_search_text(token: JsonObject) -> str:
    fields = [token.get(key) for key in ("key", "aliases", "element_paths", "notes")]
    return " ".join([*iter_json_strings(fields), str(token["value"]["default"])])
