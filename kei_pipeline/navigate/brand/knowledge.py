"""A brand's knowledge base in memory, and the functions that load it from the store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.notices import Notice
from kei_pipeline.records import BrandEntity, JsonObject, Rule
from kei_pipeline.sources.brands.entities import find_supersede_cycles
from kei_pipeline.sources.brands.folders import BRANDS_DIR
from kei_pipeline.sources.brands.rules import ACTIVE_STATUSES, build_brand_rule
from kei_pipeline.sources.brands.schema import (
    ENTITY_FOLDERS,
    ENTITY_LIST_FILES,
    REGISTRIES_FILE,
    to_snake_case,
)
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import load_brand_entities, load_sources

ENTITY_PLURALS = {
    "passage": "passages",
    "rule": "rules",
    "token": "tokens",
    "asset": "assets",
    "subtype": "classes",
    "template": "templates",
    "relation": "relations",
}
"""The name that users see for each kind of entity."""

HEADER_AND_FOOTER = frozenset({"top_matter", "end_matter"})
"""The section types that every email has, although blueprints seldom list them."""


@dataclass(frozen=True, eq=False)
class BrandKnowledgeBase:
    """The rules, tokens and other entities of one brand. It is safe to share between threads."""

    name: str
    entities: Mapping[str, Mapping[str, JsonObject]]
    """By kind, then by id."""
    rules: Mapping[str, Rule]
    """By id, including the rules that are no longer in force."""
    tokens: Mapping[str, JsonObject]
    assets: Mapping[str, JsonObject]
    subtypes: Mapping[str, JsonObject]
    templates: Mapping[str, JsonObject]
    passages: Mapping[str, JsonObject]
    relations: tuple[JsonObject, ...]
    section_types: Mapping[str, str]
    """The description of each section type."""

    @classmethod
    def from_entities(cls, name: str, entities: Iterable[BrandEntity]) -> "BrandKnowledgeBase":
        by_kind: dict[str, dict[str, JsonObject]] = {}
        for entity in entities:
            by_kind.setdefault(entity.kind, {})[entity.id] = entity.data
        for kind in (*ENTITY_FOLDERS, *ENTITY_LIST_FILES):
            by_kind.setdefault(kind, {})
        return cls(
            name=name,
            entities=by_kind,
            rules={
                rule_id: build_brand_rule(data, name, _brand_source_path(name))
                for rule_id, data in sorted(by_kind["rule"].items())
            },
            tokens=by_kind["token"],
            assets=by_kind["asset"],
            subtypes=by_kind["subtype"],
            templates=by_kind["template"],
            passages=by_kind["passage"],
            relations=tuple(by_kind["relation"].values()),
            section_types=by_kind["registry"]["section_types"],
        )

    @property
    def source(self) -> str:
        """The path of the brand's folder."""
        return _brand_source_path(self.name)

    @property
    def audiences(self) -> Mapping[str, str]:
        """The description of each audience that the brand has."""
        return self.entities["registry"].get("audiences", {})

    @property
    def counts(self) -> dict[str, int]:
        """The number of entities of each kind, by the kind's plural."""
        return {plural: len(self.entities[kind]) for kind, plural in ENTITY_PLURALS.items()}

    @cached_property
    def successors(self) -> dict[str, str]:
        """For each superseded rule, the active rule that supersedes it. Cycles are ignored."""
        active = {rule.id: rule.facets.entity for rule in self._active_rules}
        in_cycle = {rule_id for cycle in find_supersede_cycles(active) for rule_id in cycle}
        pairs = ((old, new) for new, data in active.items() for old in data.get("supersedes", ()))
        return {old: new for old, new in pairs if not in_cycle >= {old, new}}

    @cached_property
    def in_force(self) -> list[Rule]:
        """The rules that are active and not superseded."""
        return [rule for rule in self._active_rules if rule.id not in self.successors]

    @property
    def _active_rules(self) -> list[Rule]:
        return [rule for rule in self.rules.values() if rule.facets.status in ACTIVE_STATUSES]

    def find(self, entity_id: str) -> tuple[str, JsonObject] | None:
        """Return the kind and data of the entity that has this id."""
        for kind, entities in self.entities.items():
            if kind not in ("registry", "graph") and entity_id in entities:
                return kind, entities[entity_id]
        return None

    def short_id(self, entity_id: str) -> str:
        """Return an id without its prefix and brand: `rule_acme_one_h1` becomes `one_h1`."""
        found = self.find(entity_id)
        brand = str(found[1].get("brand_id", self.name)) if found else self.name
        rest = entity_id.partition("_")[2]
        if not rest.startswith(f"{brand}_"):
            brand = to_snake_case(brand)
        return rest.removeprefix(f"{brand}_") or entity_id


def list_brands(store: Store) -> list[str]:
    sources = (source for source in load_sources(store).values() if source.kind == "brand")
    return [source.path.removeprefix(f"{BRANDS_DIR}/") for source in sources]


def load_brand(store: Store, name: str) -> BrandKnowledgeBase:
    if entities := load_brand_entities(store, _brand_source_path(name)):
        return BrandKnowledgeBase.from_entities(name, entities)
    brands = list_brands(store)
    hint = (
        f"; the brands are: {', '.join(brands)}" if brands else "; add one with `kei brand import`"
    )
    raise KeiError(f"no brand '{name}'{did_you_mean(name, brands) or hint}")


def load_synced_brand(
    store: Store, name: str, sync_warnings: tuple[Notice, ...]
) -> tuple[BrandKnowledgeBase, tuple[Notice, ...]]:
    """Load a brand after a sync, and return it with the sync's warnings about it.

    If the brand's files have errors, its last valid version is used. If there is none, the first
    error is raised.
    """
    path = _brand_source_path(name)
    shared_paths = (BRANDS_DIR, f"{BRANDS_DIR}/{REGISTRIES_FILE}")
    warnings = tuple(
        warning
        for warning in sync_warnings
        if f"{warning.path}/".startswith(f"{path}/") or warning.path in shared_paths
    )
    source = load_sources(store).get(path)
    errors = [warning for warning in warnings if not source or warning not in source.warnings]
    if errors and not source:
        raise KeiError(errors[0].message, errors[0].path, errors[0].line)
    if errors:
        warnings += (Notice(path, None, "has errors, so its last valid version is used"),)
    return load_brand(store, name), warnings


def summarize_rule(rule: Rule) -> dict[str, Any]:
    """Return the short JSON form in which tools, indexes and results list a rule."""
    facets, entity = rule.facets, rule.facets.entity
    copied_keys = ("scope", "hardness", "polarity", "constraint_type", "applies_when")
    governance = {key: facets.governance.get(key) for key in ("gov_type", "verdict", "severity")}
    return {
        "id": rule.id,
        "rule_class": facets.rule_class,
        "tags": entity.get("tags"),
        "sections": list(rule.selector.allowed("section_type")) or None,
        "element_path": facets.element_path or None,
        **{key: entity.get(key) for key in copied_keys},
        "summary": facets.summary,
        "governance": governance if facets.governance else None,
        "status": facets.status,
        "precedence": facets.precedence,
    }


def format_entity_counts(counts: Mapping[str, int]) -> str:
    """Format counts that are keyed by plural, for example as `12 rules, 1 class`."""
    return ", ".join(
        f"1 {_singular(plural)}" if count == 1 else f"{count:,} {plural}"
        for plural, count in counts.items()
    )


def _singular(plural: str) -> str:
    return plural.removesuffix("es" if plural.endswith("sses") else "s")


def _brand_source_path(brand: str) -> str:
    return f"{BRANDS_DIR}/{brand}"
