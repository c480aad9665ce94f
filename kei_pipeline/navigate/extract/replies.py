"""The schemas of a model's replies: `Primitives`, `Catalogue` and `Rules`, one per stage.

Fields with a fixed set of values are plain strings here, so that an unknown value causes a warning
and the rest of the reply is kept.

A request is about several passages, and the reply has one entry for each. The JSON schema is the
model's only description of an entry. Like the prompts, it is part of each cached reply's key.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Named(BaseModel):
    """The base of items that become entities. An entity's id is made from its slug."""

    slug: str


class Gate(BaseModel):
    is_gated: bool
    gate: str | None = None


class Derivation(BaseModel):
    base_token_id: str
    op: str
    amount: float | str | None = None


class Token(Named):
    key: str = Field(min_length=1)
    token_type: str
    value: str | int | float | list[Any] | dict[str, Any]
    aliases: list[str] | None = None
    tier: str | None = None
    scope: str | None = None
    audience: str | None = None
    usage_ratio: float | None = None
    gated: Gate | None = None
    notes: str | None = None


class Variant(BaseModel):
    when: dict[str, str]
    value: str | int | float | list[Any] | dict[str, Any]


class SemanticToken(Token):
    derived_from: Derivation | None = None
    element_paths: list[str]
    variants: list[Variant] | None = None


class UsageConditions(BaseModel):
    requires_content_tags: list[str] | None = None
    forbidden_content_tags: list[str] | None = None
    max_per_email: int | None = None


class Asset(Named):
    asset_type: str
    description: str
    uri: str | None = None
    mime: str | None = None
    dims: dict[str, Any] | None = None
    alt_text: str | None = None
    contains_token_ids: list[str] | None = None
    required_pairing_token_ids: list[str] | None = None
    usage_conditions: UsageConditions | None = None
    slot_compatibility: list[str] | None = None
    group_id: str | None = None
    group_order: int | None = None


class Assembly(BaseModel):
    position: str | None = None
    repeatable: bool = True
    locked: bool = False


class SubType(Named):
    name: str
    kind: str | None = None
    best_for: str | None = None
    audience: str | None = None
    slots: list[str] | None = None
    reference_dims: dict[str, Any] | None = None
    assembly: Assembly | None = None
    fills_section_types: list[str] | None = None
    hosts_section_types: list[str] | None = None
    notes: str | None = None


class Group(Named):
    name: str
    semantics: str


class Template(Named):
    name: str = Field(min_length=1)
    body: str
    description: str | None = None
    instance_of: str | None = None
    fills_section_types: list[str] | None = None
    group_id: str | None = None
    group_order: int | None = None
    usage_conditions: UsageConditions | None = None


class RuleSelector(BaseModel):
    section_types: list[str] | None = None
    element_path: str | None = None


class Predicate(BaseModel):
    kind: str
    value: str


class Governance(BaseModel):
    gov_type: str | None = None
    verdict: str
    severity: str
    preferred_form: str | None = None
    match: dict[str, str] | None = None


class RuleReply(Named):
    rule_text: str
    summary: str | None = None
    intent: str | None = None
    cues: list[str] | None = None
    rule_class: str
    tags: list[str] | None = None
    selector: RuleSelector | None = None
    applies_when: list[Predicate] | None = None
    audience: list[str] | str | None = None
    content_types: list[str] | None = None
    content_sub_type_ids: list[str] | None = None
    scope: str | None = None
    evaluation_scope: str | None = None
    hardness: str | None = None
    polarity: str | None = None
    precedence: int = 0
    constraint_type: str | None = None
    effect: dict[str, Any] | None = None
    governance: Governance | None = None
    snippets: list[str] | None = None


class Relation(BaseModel):
    src: str
    dst: str
    relation: str
    note: str | None = None


class Primitives(BaseModel):
    primitives: list[Token]


class Catalogue(BaseModel):
    semantic_tokens: list[SemanticToken] = []
    assets: list[Asset] = []
    asset_groups: list[Group] = []
    classes: list[SubType] = []
    templates: list[Template] = []
    template_groups: list[Group] = []
    audiences: list[str] = []


class Rules(BaseModel):
    rules: list[RuleReply]
    relations: list[Relation] = []


class PassageReply(BaseModel):
    """The part of a reply that is about one passage. Its other keys depend on the stage."""

    model_config = ConfigDict(extra="allow")

    ref: str


class BatchReply(BaseModel):
    passages: list[PassageReply]


def build_reply_schema(reply_model: type[BaseModel]) -> dict[str, Any]:
    """Return a short JSON schema for a `BatchReply` whose passages are each a `reply_model`."""
    passage = _shorten_schema(reply_model.model_json_schema())
    definitions = passage.pop("$defs")
    passage["properties"] = {"ref": {"type": "string"}} | passage["properties"]
    passage["required"] = ["ref", *passage.get("required", ())]
    return {
        "type": "object",
        "properties": {"passages": {"type": "array", "items": passage}},
        "required": ["passages"],
        "$defs": definitions,
    }


def _shorten_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Remove annotations, and the alternative of null: an optional key can be left out instead."""
    short: dict[str, Any] = {}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            short[key] = {name: _shorten_schema(item) for name, item in value.items()}
        elif key == "anyOf":
            options = [_shorten_schema(item) for item in value if item != {"type": "null"}]
            short |= options[0] if len(options) == 1 else {key: options}
        elif key not in ("title", "description", "default"):
            short[key] = value
    return short
