"""Put each entity of a brand in one shape: nulls gone, defaults in, lists as lists."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.records import Notice
from kei_pipeline.sources import brand_schema as schema
from kei_pipeline.sources.brand_links import nesting
from kei_pipeline.sources.brand_schema import OTHER, slugged

Data = dict[str, Any]

_RULE_CHOICES = {
    "rule_class": (schema.RULE_CLASSES, "layout"),
    "scope": (schema.SCOPES, "brand"),
    "evaluation_scope": (schema.EVALUATION_SCOPES, "section"),
    "hardness": (schema.HARDNESS, "strong_default"),
    "polarity": (schema.POLARITIES, "must"),
    "constraint_type": (schema.CONSTRAINT_TYPES, None),
}
_GOVERNANCE_CHOICES = {
    "gov_type": (schema.GOV_TYPES, None),
    "verdict": (schema.VERDICTS, None),
    "severity": (schema.SEVERITIES, None),
}
_TEXTS = (
    "rule_text", "intent", "summary", "doc_ref", "group_id", "key", "name", "description", "notes",
    "instance_of", "file", "original_text", "semantics", "element_path", "preferred_form",
    "src_rule_id", "dst_rule_id", "relation", "token_type", "asset_type", "kind", "content_type",
)  # fmt: skip
_LISTS = (
    "tags", "content_types", "content_sub_type_ids", "token_ids", "asset_ids", "supersedes",
    "aliases", "element_paths", "contains_token_ids", "required_pairing_token_ids",
    "section_types", "fills_section_types", "hosts_section_types", "requires_content_tags",
    "forbidden_content_tags",
)  # fmt: skip
_OBJECTS = ("selector", "governance", "usage_conditions", "assembly", "derived_from", "gated")
_WHOLE = re.compile(r"(-?\d{1,9})(?:\.0)?")


def one_of_kind(kind: str) -> str:
    """`an asset group`, for a message."""
    noun = "class" if kind == "subtype" else kind.replace("_", " ")
    return f"{'an' if noun.startswith('a') else 'a'} {noun}"


class Shaper:
    """Shapes the entities of one brand, growing its registries and collecting warnings."""

    def __init__(self, brand: str, registries: Mapping[str, Any], path: str) -> None:
        self.path = path
        """The file being read."""
        self.warnings: list[Notice] = []
        self.registries = {
            name: dict.fromkeys(core, "") | self._registered(brand, registries.get(name))
            for name, core in schema.CORE.items()
        }
        """Each registry's names, with their notes."""
        self._complete = bool(registries)

    def shaped(self, kind: str, given: Any) -> Data:
        data = self._tidy(given, one_of_kind(kind), strict=kind == "rule")
        if kind in schema.FOLDERS:
            self._choose(data, {"status": (schema.STATUSES, "active")})
            data.setdefault("version", 1)
        for holder in (data, data.get("selector", {})):
            for key, registry in schema.REGISTRY_OF.items():
                if isinstance(written := holder.get(key), list):
                    holder[key] = [self._register(registry, name) for name in written]
                elif written:
                    holder[key] = self._register(registry, written)
        if kind == "rule":
            self._shape_rule(data)
        if kind == "token":
            self._shape_token(data)
        return data

    def warn(self, message: str) -> None:
        self.warnings.append(Notice(self.path, None, message))

    def _tidy(self, given: Any, what: str, *, strict: bool = True) -> Data:
        """Unless `strict`, a field of the wrong type is left out, with a warning."""
        if not isinstance(given, dict):
            raise KeiError(f"{what} must be a JSON object", self.path)
        data = {}
        for key, value in given.items():
            try:
                if value not in (None, "", [], {}):
                    data[key] = self._field(key, value)
            except KeiError as error:
                if strict:
                    raise
                self.warn(f"{error.message}, and is ignored")
        return data

    def _field(self, key: str, value: Any) -> Any:
        if key in _TEXTS and not isinstance(value, str):
            raise KeiError(f"'{key}' must be a string", self.path)
        if key == "gated" and isinstance(value, bool):
            return {"is_gated": value}
        if key in _OBJECTS:
            return self._tidy(value, f"'{key}'")
        return self._strings(key, value) if key in _LISTS else value

    def _strings(self, key: str, value: Any) -> list[str]:
        listed = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in listed):
            raise KeiError(f"'{key}' must be a list of strings", self.path)
        return listed

    def _shape_rule(self, data: Data) -> None:
        if not data.get("rule_text", "").strip():
            raise KeiError("a rule needs 'rule_text'", self.path)
        if not (whole := _WHOLE.fullmatch(str(data.get("precedence", 0)).strip())):
            raise KeiError("'precedence' must be a whole number", self.path)
        data["precedence"] = int(whole[1])
        if "rule_class" not in data:
            self.warn("the rule has no 'rule_class'; it is taken as 'layout'")
        self._choose(data, _RULE_CHOICES)
        self._choose(data.get("governance", {}), _GOVERNANCE_CHOICES)
        if "audience" in data:
            audiences = self._known("audience", self._strings("audience", data.pop("audience")))
            data |= {"audience": audiences[0] if len(audiences) == 1 else audiences or None}
        data["content_types"] = self._known("content type", data.get("content_types", []))
        data["applies_when"] = list(self._predicates(data.get("applies_when", [])))
        scoped = data.get("content_sub_type_ids", [])
        for wrong in (name for name in scoped if name.startswith(("tpl_", "tgr_"))):
            self.warn(f"'{wrong}' is a template, not a class, so it does not scope the rule")
        data["content_sub_type_ids"] = [n for n in scoped if not n.startswith(("tpl_", "tgr_"))]
        for key in [key for key, value in data.items() if value in (None, [], {})]:
            del data[key]

    def _shape_token(self, data: Data) -> None:
        value = data.get("value")
        if nesting(value) > MAX_DEPTH:
            raise KeiError(f"'value' is nested past the limit of {MAX_DEPTH} levels", self.path)
        if not (isinstance(value, dict) and value.keys() & {"default", "variants"}):
            value = {"default": value}
        variants = value.get("variants") or []
        if not isinstance(variants, list) or not all(isinstance(v, dict) for v in variants):
            raise KeiError("'variants' must be a list of {when, value} objects", self.path)
        data["value"] = {"default": value.get("default"), "variants": variants or None}
        data.setdefault("kind", "semantic" if "element_paths" in data else "primitive")

    def _predicates(self, given: Any) -> Iterator[Data]:
        for predicate in given if isinstance(given, list) else [given]:
            if not isinstance(predicate, dict):
                raise KeiError("'applies_when' must be a list of {kind, value} objects", self.path)
            for kind in self._known("predicate", [str(predicate.get("kind"))]):
                yield {"kind": kind, "value": predicate.get("value")}

    def _known(self, what: str, values: list[str]) -> list[str]:
        """Dropping an unknown condition widens a rule, which loses less than narrowing it."""
        known: Collection[str] = {
            "audience": schema.AUDIENCES,
            "content type": schema.CONTENT_TYPES,
            "predicate": schema.PREDICATE_KINDS,
        }[what]
        for value in values:
            if slugged(value) not in known:
                self.warn(f"unknown {what} '{value}' is ignored{did_you_mean(value, known)}")
        return [slugged(value) for value in values if slugged(value) in known]

    def _choose(self, data: Data, choices: Mapping[str, tuple[Collection[str], Any]]) -> None:
        for key, (known, default) in choices.items():
            given = data.pop(key, None)
            value = slugged(str(given))
            if given is not None and value not in known:
                instead = f"is taken as '{default}'" if default else "is ignored"
                self.warn(f"unknown {key} '{given}' {instead}{did_you_mean(value, known)}")
            if chosen := value if value in known else default:
                data[key] = chosen

    def _register(self, registry: str, written: str) -> str:
        """The name in a registry, which grows. Without `other.`, a new name may be a slip."""
        names, name = self.registries[registry], slugged(written.removeprefix(OTHER))
        if name not in names and self._complete and not written.startswith(OTHER):
            advice = did_you_mean(name, names) or f"; write '{OTHER}{name}' for a new one"
            self.warn(f"'{written}' is not among the registered {registry}{advice}")
        names.setdefault(name, "")
        return name

    def _registered(self, brand: str, given: Any) -> dict[str, str]:
        registry = self._tidy(given or {}, "a registry")
        names = dict.fromkeys(self._strings("core", registry.get("core", [])), "")
        discovered = registry.get("discovered", {})
        if not isinstance(discovered, dict):
            raise KeiError("'discovered' must be a JSON object", self.path)
        for name, about in discovered.items():
            entry = self._tidy(about or {}, f"'{name}'")
            if brand in self._strings("brands", entry.get("brands", [brand])):
                names[name] = str(entry.get("note", ""))
        return names
