"""The brand tools as a navigating agent gets them: short results, with the email's token values.

Every result stays in the conversation, and is paid for again in each later turn. The MCP server
offers the same tools with their full results.
"""

import re
from dataclasses import replace
from typing import Any

from kei_pipeline.navigate.brand.tokens import (
    ResolvedDesignToken,
    resolve_rule_token_bindings,
    resolve_token_for_content_type,
)
from kei_pipeline.navigate.brand.vectors import can_embed_rules
from kei_pipeline.navigate.facts.email_plan import EmailPlan
from kei_pipeline.navigate.tools import ModelTool, build_brand_tools
from kei_pipeline.records import JsonObject, Rule
from kei_pipeline.text.display import collapse_whitespace
from kei_pipeline.workspace import Workspace

_MAX_SUMMARY_LENGTH = 200
_BOOKKEEPING_KEYS = frozenset({"brand_id", "version", "source", "doc_ref", "score"})
_REDUNDANT_RULE_KEYS = frozenset({"summary", "token_ids"})
_UNRESOLVED_TOKEN_KEYS = frozenset(
    {"default", "value", "resolved_default", "variants", "variants_by", "resolution_chain"}
)


def build_agent_tools(workspace: Workspace, plan: EmailPlan) -> dict[str, ModelTool]:
    """Return the tools that can run for this brand on this machine, by name."""
    kb = plan.kb
    requirements = {
        "vector_search": can_embed_rules(workspace),
        "query_tokens search_tokens resolve_token rules_for_token": kb.tokens,
        "list_templates rules_for_template": kb.templates,
        "rules_for_subtype": kb.subtypes,
    }
    unusable = {name for names, met in requirements.items() if not met for name in names.split()}
    shorten = _ResultShortener(plan).shorten
    return {
        name: replace(tool, format_result=shorten)
        for name, tool in build_brand_tools(workspace, kb).items()
        if name not in unusable
    }


class _ResultShortener:
    """Rewrites the rules and tokens in a tool's result, wherever they are in it."""

    def __init__(self, plan: EmailPlan) -> None:
        self._plan = plan
        self._kb = plan.kb

    def shorten(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.shorten(item) for item in value]
        if not isinstance(value, dict):
            return value
        entity_id = str(value.get("id"))
        if rule := self._kb.rules.get(entity_id):
            if "rule_text" in value:
                return self._shorten_full_rule(rule, value)
            if "summary" in value:
                return self._format_rule_line(rule)
        if entity_id in self._kb.tokens and _UNRESOLVED_TOKEN_KEYS.intersection(value):
            return self._shorten_token(entity_id, value)
        return {key: self.shorten(item) for key, item in value.items() if item is not None}

    def _format_rule_line(self, rule: Rule) -> str:
        """Return `id [strength; conditions] summary`, without conditions that the email meets."""
        known = self._plan.facts.known
        notes = ["hard" if rule.is_hard else rule.facets.hardness]
        notes += (
            f"{fact}={'|'.join(values)}"
            for fact, values in rule.selector.when
            if known.get(fact, frozenset()).isdisjoint(values)
        )
        if rule not in self._kb.in_force:
            notes.append("not in force")
        summary = re.sub(r"\w+", self._replace_token_id, rule.facets.summary)
        return f"{rule.id} [{'; '.join(notes)}] {collapse_whitespace(summary, _MAX_SUMMARY_LENGTH)}"

    def _replace_token_id(self, word: re.Match[str]) -> str:
        """Replace a token's id with its value, if it has one plain value."""
        if word[0] in self._kb.tokens:
            resolved = self._resolve(word[0])
            if isinstance(resolved.default, str) and not resolved.variants:
                return resolved.default
        return word[0]

    def _resolve(self, token_id: str) -> ResolvedDesignToken:
        return resolve_token_for_content_type(self._kb, token_id, self._plan.blueprint.content_type)

    def _shorten_full_rule(self, rule: Rule, entity: JsonObject) -> dict[str, Any]:
        values = [
            _without(binding, frozenset({"note", "replaces"}))
            for binding in resolve_rule_token_bindings(self._kb, rule)
        ]
        effect = entity.get("effect")
        if rule.facets.assignments and isinstance(effect, dict):
            effect = _without(effect, frozenset({"assignments"}))
        return _without({**entity, "effect": effect, "values": values}, _REDUNDANT_RULE_KEYS)

    def _shorten_token(self, token_id: str, row: JsonObject) -> dict[str, Any]:
        resolved = self._resolve(token_id)
        shortened = _without(row, _UNRESOLVED_TOKEN_KEYS) | {"value": resolved.default}
        if not shortened.get("gated"):
            shortened.pop("gated", None)
        return shortened | ({"variants": resolved.variants} if resolved.variants else {})


def _without(fields: JsonObject, keys: frozenset[str]) -> dict[str, Any]:
    """Drop these keys, the keys that are only for bookkeeping, and the empty values."""
    dropped = keys | _BOOKKEEPING_KEYS
    return {k: v for k, v in fields.items() if k not in dropped and v not in (None, [], {}, "")}
