"""Turn a model's reply into entities: words checked, new ones registered, ids settled."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from pydantic import BaseModel

from kei_pipeline.errors import KeiError
from kei_pipeline.navigate.extract.ids import make_id, renamed, settle_ids, snake
from kei_pipeline.navigate.extract.record import Entity
from kei_pipeline.sources.brand_entities import Shaper
from kei_pipeline.sources.brand_schema import KINDS, OTHER, REGISTRY_OF

_PREFIXES = {
    "primitives": "tok",
    "semantic_tokens": "tok",
    "assets": "ast",
    "asset_groups": "agr",
    "classes": "sub",
    "templates": "tpl",
    "template_groups": "tgr",
    "rules": "rule",
}
"""Of the ids of each list in a reply."""


class Validator:
    """Reads one reply. What is wrong in it becomes a warning, and the rest is kept."""

    def __init__(self, brand: str, registries: Mapping[str, Collection[str]]) -> None:
        self._brand = brand
        self._registries = registries
        self.warnings: list[str] = []
        self.discovered: list[tuple[str, str]] = []
        """Each new word, after the name of its registry."""

    def read(
        self, reply: BaseModel, earlier: Sequence[Entity], taken: set[str]
    ) -> tuple[list[Entity], list[Entity]]:
        """The reply's entities and relations. New ids are added to `taken`."""
        lists = reply.model_dump(exclude_none=True)
        relations = lists.pop("relations", [])
        entities = [e for name, items in lists.items() for e in self._entities(name, items)]
        ids = settle_ids(entities, earlier, taken)
        own = dict(reversed([(e["id"], id_) for e, id_ in zip(entities, ids, strict=True)]))
        settled = [self._linked(e, own) | {"id": id_} for e, id_ in zip(entities, ids, strict=True)]
        return settled, list(self._relations(relations, own))

    def _entities(self, name: str, items: list[Entity]) -> Iterator[Entity]:
        prefix = _PREFIXES[name]
        for item in items:
            entity_id = make_id(prefix, self._brand, item.pop("slug"))
            entity = {"id": entity_id} | self._registered(item, entity_id)
            if prefix == "tok":
                entity["kind"] = "primitive" if name == "primitives" else "semantic"
                entity["value"] = {"default": item["value"], "variants": entity.pop("variants", [])}
            shaper = Shaper(self._brand, {}, entity_id)
            try:
                yield shaper.shaped(KINDS[prefix], entity)
            except KeiError as error:
                self.warnings.append(f"{error}, so it is dropped")
            self.warnings += map(str, shaper.warnings)
            if entity.get("constraint_type") and not entity.get("effect"):
                self.warnings.append(f"{entity_id}: has a constraint_type but no effect")

    def _registered(self, fields: Entity, owner: str) -> Entity:
        """The fields, less each word that its registry lacks and that is not marked as new."""
        checked = dict(fields)
        if "selector" in fields:
            checked["selector"] = self._registered(fields["selector"], owner)
        for field in filter(fields.__contains__, REGISTRY_OF):
            registry, given = REGISTRY_OF[field], fields[field]
            if isinstance(given, list):
                checked[field] = [w for raw in given if (w := self._word(registry, raw, owner))]
            else:
                checked[field] = self._word(registry, given, owner)
        return checked

    def _word(self, registry: str, raw: str, owner: str) -> str | None:
        word = snake(raw.removeprefix(OTHER))
        if word in self._registries[registry]:
            return word
        if word and raw.startswith(OTHER):
            self.discovered.append((registry, word))
            return word
        self.warnings.append(f"{owner}: '{raw}' is not among the {registry}, so it is dropped")
        return None

    def _linked(self, entity: Entity, own: dict[str, str]) -> Entity:
        """Point at the ids that the reply's own slugs were given."""
        group = "agr" if entity["id"].startswith("ast_") else "tgr"
        for field, prefix in (("group_id", group), ("instance_of", "sub")):
            if field in entity:
                entity[field] = make_id(prefix, self._brand, entity[field])
        # A token id in a reply names a known primitive, even if a new token has the same slug.
        return dict(renamed(entity, {k: v for k, v in own.items() if not k.startswith("tok_")}))

    def _relations(self, relations: list[Entity], own: dict[str, str]) -> Iterator[Entity]:
        for given in relations:
            label = f"{given['src']} to {given['dst']}"
            src, dst = (own.get(make_id("rule", self._brand, given.pop(e))) for e in ("src", "dst"))
            if not (src and dst) or src == dst:
                self.warnings.append(f"{label}: the relation joins no two rules, so it is dropped")
            elif (relation := self._registered(given, label))["relation"]:
                yield {"src_rule_id": src, "dst_rule_id": dst} | relation
