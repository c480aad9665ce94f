"""Validate and normalize the entities of a brand, and find the references between them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.notices import Notice
from kei_pipeline.sources.brands import schema
from kei_pipeline.sources.brands.schema import KIND_BY_ID_PREFIX, NEW_TERM_PREFIX, to_snake_case
from kei_pipeline.sources.brands.vocabulary import is_health_care_term

EntityData = dict[str, Any]
"""A rule, token, asset, class, template, group or relation, as it is in its JSON file."""

_Choices = Mapping[str, tuple[Collection[str], str | None]]
"""The allowed values and the default value, by field."""

_STATUS_CHOICES: _Choices = {"status": (schema.ENTITY_STATUSES, "active")}
_RULE_CHOICES: _Choices = {
    "rule_class": (schema.RULE_CLASSES, "layout"),
    "scope": (schema.RULE_SCOPES, "brand"),
    "evaluation_scope": (schema.EVALUATION_SCOPES, "section"),
    "hardness": (schema.HARDNESS_LEVELS, "strong_default"),
    "polarity": (schema.POLARITIES, "must"),
    "constraint_type": (schema.CONSTRAINT_TYPES, None),
}
_GOVERNANCE_CHOICES: _Choices = {
    "gov_type": (schema.GOVERNANCE_TYPES, None),
    "verdict": (schema.GOVERNANCE_VERDICTS, None),
    "severity": (schema.GOVERNANCE_SEVERITIES, None),
}
_STRING_FIELDS = (
    "rule_text", "intent", "summary", "doc_ref", "group_id", "key", "name", "description", "notes",
    "instance_of", "file", "original_text", "semantics", "element_path", "preferred_form",
    "src_rule_id", "dst_rule_id", "relation", "token_type", "asset_type", "kind", "content_type",
)  # fmt: skip
_LIST_FIELDS = (
    "tags", "content_types", "content_sub_type_ids", "token_ids", "asset_ids", "supersedes",
    "aliases", "element_paths", "contains_token_ids", "required_pairing_token_ids",
    "section_types", "fills_section_types", "hosts_section_types", "requires_content_tags",
    "forbidden_content_tags",
)  # fmt: skip
_OBJECT_FIELDS = ("selector", "governance", "usage_conditions", "assembly", "derived_from", "gated")
_REFERENCE_FIELDS = (
    "token_ids", "asset_ids", "content_sub_type_ids", "group_id", "instance_of", "supersedes",
    "contains_token_ids", "required_pairing_token_ids", "src_rule_id", "dst_rule_id",
)  # fmt: skip
_NESTED_REFERENCE_FIELDS = ("$ref", "token_id", "base_token_id")
_TEMPLATE_ID_PREFIXES = ("tpl_", "tgr_")

_ENTITY_ID = re.compile(rf"(?:{'|'.join(KIND_BY_ID_PREFIX)})_[^\W_]+_\w+")
_INTEGER = re.compile(r"(-?\d{1,9})(?:\.0)?")


class BrandEntityNormalizer:
    """Gives the entities of one brand a uniform shape.

    It removes empty fields, fills in defaults and wraps single values in lists. New terms are
    added to the registries. A problem that has a safe fallback becomes a warning, and any other
    raises `KeiError`.
    """

    def __init__(self, brand: str, terms: Mapping[str, Iterable[str]], path: str) -> None:
        self.path = path
        """The file that errors and warnings name."""
        self.warnings: list[Notice] = []
        self.registries = {name: dict.fromkeys(known, "") for name, known in terms.items()}
        """The terms of each registry, each with its note."""
        self._brand = brand
        self._has_registries_file = False

    def add_registries(self, registries: Mapping[str, Any]) -> None:
        """Register the terms of a registries file that are available to the brand."""
        for name, terms in self.registries.items():
            terms |= self._parse_registry(name, registries.get(name))
        self._has_registries_file |= bool(registries)

    def add_new_audiences(self, raw: Any) -> None:
        """Register the audiences that an entity adds, so that earlier entities can use them too."""
        for name in iter_json_strings(raw, "audience"):
            is_built_in = is_health_care_term("audiences", to_snake_case(name))
            if is_built_in or name.startswith(NEW_TERM_PREFIX):
                self._register_term("audiences", name)

    def normalize(self, kind: str, raw: Any) -> EntityData:
        """Return a normalized copy of an entity."""
        data = self._parse_object(raw, describe_entity_kind(kind), strict=kind == "rule")
        if kind in schema.ENTITY_FOLDERS:
            self._normalize_choices(data, _STATUS_CHOICES)
            data.setdefault("version", 1)
        for fields in (data, data.get("selector", {})):
            for key, registry in schema.REGISTRY_BY_FIELD.items():
                if isinstance(value := fields.get(key), list):
                    fields[key] = [self._register_term(registry, term) for term in value]
                elif value:
                    fields[key] = self._register_term(registry, value)
        if kind == "rule":
            self._normalize_rule(data)
        if kind == "token":
            self._normalize_token(data)
        return data

    def warn(self, message: str) -> None:
        self.warnings.append(Notice(self.path, None, message))

    def _parse_object(self, raw: Any, label: str, *, strict: bool = True) -> EntityData:
        """Return the fields that are not empty. Unless `strict`, skip invalid ones and warn."""
        if not isinstance(raw, dict):
            raise KeiError(f"{label} must be a JSON object", self.path)
        data = {}
        for key, value in raw.items():
            try:
                if not _is_unset(key, value):
                    data[key] = self._parse_field(key, value)
            except KeiError as error:
                if strict:
                    raise
                self.warn(f"{error.message}; the field is ignored")
        return data

    def _parse_field(self, key: str, value: Any) -> Any:
        if key in _STRING_FIELDS and not isinstance(value, str):
            raise KeiError(f"'{key}' must be a string", self.path)
        if key == "gated" and isinstance(value, bool):
            return {"is_gated": value}
        if key in _OBJECT_FIELDS:
            return self._parse_object(value, f"'{key}'")
        return self._parse_string_list(key, value) if key in _LIST_FIELDS else value

    def _parse_string_list(self, key: str, value: Any) -> list[str]:
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise KeiError(f"'{key}' must be a list of strings", self.path)
        return items

    def _normalize_rule(self, rule: EntityData) -> None:
        if not rule.get("rule_text", "").strip():
            raise KeiError("a rule needs a 'rule_text' that is not empty", self.path)
        if not (precedence := _INTEGER.fullmatch(str(rule.get("precedence", 0)).strip())):
            raise KeiError("'precedence' must be a whole number", self.path)
        rule["precedence"] = int(precedence[1])
        if "rule_class" not in rule:
            self.warn("the rule has no 'rule_class', so 'layout' is used")
        self._normalize_choices(rule, _RULE_CHOICES)
        self._normalize_choices(rule.get("governance", {}), _GOVERNANCE_CHOICES)
        if "audience" in rule:
            self.add_new_audiences(rule)
            names = self._parse_string_list("audience", rule.pop("audience"))
            audiences = self._filter_known(
                "audience",
                [name.removeprefix(NEW_TERM_PREFIX) for name in names],
                self.registries["audiences"],
                f"; to add an audience, write '{NEW_TERM_PREFIX}' before its name",
            )
            rule["audience"] = audiences[0] if len(audiences) == 1 else audiences
        if isinstance(effect := rule.get("effect"), dict) and effect.get("forbidden_terms"):
            terms = self._parse_string_list("forbidden_terms", effect["forbidden_terms"])
            rule["effect"] = effect | {"forbidden_terms": terms}
        rule["content_types"] = self._filter_known(
            "content type", rule.get("content_types", []), schema.CONTENT_TYPES
        )
        rule["applies_when"] = list(self._parse_predicates(rule.get("applies_when", [])))
        rule["content_sub_type_ids"] = list(
            self._filter_class_ids(rule.get("content_sub_type_ids", []))
        )
        for key in [key for key, value in rule.items() if _is_unset(key, value)]:
            del rule[key]

    def _normalize_token(self, token: EntityData) -> None:
        value = token.get("value")
        if json_nesting_depth(value) > MAX_DEPTH:
            raise KeiError(f"'value' exceeds the limit of {MAX_DEPTH} levels of nesting", self.path)
        if not (isinstance(value, dict) and value.keys() & {"default", "variants"}):
            value = {"default": value}
        variants = value.get("variants") or []
        if not isinstance(variants, list) or not all(isinstance(v, dict) for v in variants):
            raise KeiError("'variants' must be a list of {when, value} objects", self.path)
        token["value"] = {"default": value.get("default"), "variants": variants or None}
        token.setdefault("kind", "semantic" if "element_paths" in token else "primitive")

    def _parse_predicates(self, raw: Any) -> Iterator[EntityData]:
        for predicate in raw if isinstance(raw, list) else [raw]:
            if not isinstance(predicate, dict):
                raise KeiError("'applies_when' must be a list of {kind, value} objects", self.path)
            raw_kind = str(predicate.get("kind"))
            for kind in self._filter_known("predicate", [raw_kind], schema.PREDICATE_KINDS):
                yield {"kind": kind, "value": predicate.get("value")}

    def _filter_class_ids(self, ids: list[str]) -> Iterator[str]:
        for entity_id in ids:
            if entity_id.startswith(_TEMPLATE_ID_PREFIXES):
                self.warn(
                    f"'{entity_id}' in 'content_sub_type_ids' is a template, not a class,"
                    " so it is ignored"
                )
            else:
                yield entity_id

    def _filter_known(
        self, label: str, values: list[str], known: Collection[str], advice: str = ""
    ) -> list[str]:
        """Return the known values of a condition, and warn about the others.

        Without an unknown condition, a rule applies more widely. That is safer than hiding it.
        """
        for value in values:
            if to_snake_case(value) not in known:
                self.warn(
                    f"unknown {label} '{value}' is ignored{did_you_mean(value, known) or advice}"
                )
        return [value for value in map(to_snake_case, values) if value in known]

    def _normalize_choices(self, data: EntityData, choices: _Choices) -> None:
        """Replace each missing or unknown value with the field's default, if it has one."""
        for key, (allowed, default) in choices.items():
            raw = data.pop(key, None)
            value = to_snake_case(str(raw))
            if raw is not None and value not in allowed:
                fallback = f"is replaced by '{default}'" if default else "is ignored"
                self.warn(f"unknown {key} '{raw}' {fallback}{did_you_mean(value, allowed)}")
            if chosen := value if value in allowed else default:
                data[key] = chosen

    def _register_term(self, registry: str, raw: str) -> str:
        """Add a term to a registry and return it. A new term without `other.` may be a typo."""
        terms = self.registries[registry]
        term = to_snake_case(raw.removeprefix(NEW_TERM_PREFIX))
        is_known = term in terms or is_health_care_term(registry, term)
        if not is_known and self._has_registries_file and not raw.startswith(NEW_TERM_PREFIX):
            advice = did_you_mean(term, terms) or f"; to add it, write '{NEW_TERM_PREFIX}{term}'"
            self.warn(f"'{raw}' is not one of the registered {registry}{advice}")
        terms.setdefault(term, "")
        return term

    def _parse_registry(self, name: str, raw: Any) -> dict[str, str]:
        """Return the terms of a registry that are available to a brand, each with its note."""
        registry = self._parse_object(raw or {}, "a registry")
        core = self._parse_string_list("core", registry.get("core", []))
        # Older files list the health-care terms as core terms, whatever the brand's trade.
        terms = {to_snake_case(term): "" for term in core if not is_health_care_term(name, term)}
        discovered = registry.get("discovered", {})
        if not isinstance(discovered, dict):
            raise KeiError("'discovered' must be a JSON object", self.path)
        for term, raw_entry in discovered.items():
            entry = self._parse_object(raw_entry or {}, f"'{term}'")
            if self._brand in self._parse_string_list("brands", entry.get("brands", [self._brand])):
                terms[to_snake_case(term)] = str(entry.get("note", ""))
        return terms


def describe_entity_kind(kind: str) -> str:
    """Return the name of a kind for a message, such as `an asset group`."""
    noun = "class" if kind == "subtype" else kind.replace("_", " ")
    return f"{'an' if noun.startswith('a') else 'a'} {noun}"


def get_entity_id_prefix(entity: Mapping[str, Any]) -> str:
    """Return the part of an entity's id that identifies its kind, such as `tok`."""
    return str(entity["id"]).partition("_")[0]


def iter_json_strings(value: Any, key: str | None = None) -> Iterator[str]:
    """Yield the strings in a JSON value, at any depth. With `key`, only the values of that key."""
    return (
        item
        for name, item in _walk_json_scalars(value)
        if isinstance(item, str) and key in (None, name)
    )


def iter_json_scalars(value: Any) -> Iterator[str]:
    """Yield the strings and numbers in a JSON value, at any depth, as text."""
    return (str(item) for _, item in _walk_json_scalars(value) if not isinstance(item, bool | None))


def find_entity_ids(value: Any) -> list[str]:
    """Return the words in a JSON value that have the form of an id, including those in prose."""
    ids = (entity_id for text in iter_json_strings(value) for entity_id in _ENTITY_ID.findall(text))
    return list(dict.fromkeys(ids))


def find_referenced_entity_ids(entity: Mapping[str, Any]) -> list[str]:
    """Return the ids that the fields of an entity refer to. Prose is not searched."""
    ids = [
        entity_id for key in _REFERENCE_FIELDS for entity_id in iter_json_strings(entity.get(key))
    ]
    for key in _NESTED_REFERENCE_FIELDS:
        ids += iter_json_strings(entity, key)
    ids += filter(
        _ENTITY_ID.fullmatch, iter_json_strings([entity.get("effect"), entity.get("applies_when")])
    )
    return list(dict.fromkeys(ids))


def find_base_design_tokens(token: Mapping[str, Any]) -> Iterator[str]:
    """Yield the ids of the tokens that a token refers to or is derived from."""
    yield from iter_json_strings(token["value"], "$ref")
    for base in iter_json_strings(token.get("derived_from"), "base_token_id"):
        if base != token.get("id"):  # merging can leave a token that is derived from itself
            yield base


def find_supersede_cycles(rules: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """Return each cycle of rules that supersede one another, as a list of ids."""
    cycles, _ = _toposort({rule_id: rule.get("supersedes", ()) for rule_id, rule in rules.items()})
    return cycles


def find_token_reference_errors(
    tokens: Mapping[str, Mapping[str, Any]],
) -> Iterator[tuple[str, str]]:
    """Yield (token id, message) for each cycle of references, and each chain that is too long."""
    bases = {token_id: list(find_base_design_tokens(token)) for token_id, token in tokens.items()}
    cycles, order = _toposort(bases)
    for cycle in cycles:
        yield cycle[0], f"there is a cycle of token references: {' -> '.join(cycle)}"
    depths: dict[str, int] = {}
    for token_id in order:
        depth = max((depths.get(base, 0) + 1 for base in bases.get(token_id, ())), default=0)
        depths[token_id] = depth
        if depth == MAX_DEPTH + 1:
            yield (
                token_id,
                f"{token_id} exceeds the limit of {MAX_DEPTH} levels of token references",
            )


def _walk_json_scalars(value: Any) -> Iterator[tuple[str | None, Any]]:
    """Yield each scalar in a JSON value with its nearest key. Deep nesting causes no recursion."""
    stack: list[tuple[str | None, Any]] = [(None, value)]
    while stack:
        key, item = stack.pop()
        if isinstance(item, dict):
            stack += reversed(item.items())
        elif isinstance(item, list):
            stack += ((key, element) for element in reversed(item))
        else:
            yield key, item


def json_nesting_depth(value: Any) -> int:
    """Return the number of levels of arrays and objects in a JSON value."""
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [item for c in containers for item in (c.values() if isinstance(c, dict) else c)]
    return depth


def _toposort(dependencies: Mapping[str, Sequence[str]]) -> tuple[list[list[str]], list[str]]:
    """Return the cycles, and all ids with dependencies first. One edge of each cycle is ignored."""
    graph = dict(dependencies)
    cycles: list[list[str]] = []
    while True:
        try:
            return cycles, list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            cycles.append(cycle)
            graph[cycle[0]] = [target for target in graph[cycle[0]] if target != cycle[1]]


def _is_unset(key: str, value: Any) -> bool:
    """Return whether a field is empty. `cues = []` is kept: the rule applies to every section."""
    return value in (None, "", [], {}) and (key, value) != ("cues", [])
