"""The format of a brand's knowledge base: the allowed values of fields, and the file layout."""

import re

from kei_pipeline import lexicon

_PHARMA = lexicon.load_toml("pharma")

# Fields with a fixed set of values

RULE_CLASSES = (
    "typography", "color_application", "cta", "layout", "spacing", "imagery", "iconography",
    "copy_editorial", "voice_tone", "accessibility", "assembly",
)  # fmt: skip
PREDICATE_KINDS = (
    "background_group", "background_token", "theme", "content_tag", "campaign", "breakpoint",
    "adjacent_section_state", "position_in_email", "first_mention",
)  # fmt: skip
CONTENT_TYPES = ("email", "banner", "social", "print", "web", "ppt")
RULE_SCOPES = ("org_baseline", "brand", "campaign")
EVALUATION_SCOPES = ("element", "sentence", "section", "email")
HARDNESS_LEVELS = ("hard_constraint", "strong_default", "soft_guidance")
POLARITIES = ("must", "must_not", "should", "should_not", "may")
CONSTRAINT_TYPES = (
    "binding", "cardinality", "ordering", "pairing", "exclusivity", "verbatim_content",
)  # fmt: skip
GENERAL_GOVERNANCE_TYPES = ("regulatory", "legal", "disclosure", "trademark")
GOVERNANCE_TYPES = (*GENERAL_GOVERNANCE_TYPES, *_PHARMA["governance_types"])
GOVERNANCE_VERDICTS = (
    "allowed", "forbidden", "allowed_with_disclosure", "requires_qualifier", "verbatim_only",
)  # fmt: skip
GOVERNANCE_SEVERITIES = ("info", "warn", "block")
ENTITY_STATUSES = ("active", "draft", "deprecated", "superseded")
ASSET_TYPES = (
    "photo", "icon", "logo_lockup", "svg_shape", "graphic_device", "background",
    "campaign_lockup", "cta_image",
)  # fmt: skip

# Fields whose values come from a registry, which a brand can extend

CORE_REGISTRIES = {
    "section_types": ("hero", "intro", "cta", "callout", "chart", "top_matter", "end_matter"),
    "relations": (
        "refines", "conflicts", "cross_reference", "cluster", "co_applies", "overrides",
        "mutually_exclusive", "depends_on",
    ),
    "token_types": (
        "color", "gradient", "opacity", "font", "type_scale", "weight", "line_height",
        "letter_spacing", "case", "spacing", "padding", "margin", "size", "dimension", "radius",
        "border", "shadow", "ratio", "breakpoint", "alignment", "icon_style", "image_treatment",
        "motion",
    ),
    "audiences": (),
}  # fmt: skip
"""The terms that each registry contains for every brand."""
HEALTH_CARE_TERMS: dict[str, list[str]] = _PHARMA["registries"]
"""Further terms, by registry. Any other brand has only those of them that it uses."""
NEW_TERM_PREFIX = "other."
"""A brand adds a term to a registry by writing it as `other.<name>`."""
REGISTRY_BY_FIELD = {
    "section_types": "section_types",
    "fills_section_types": "section_types",
    "hosts_section_types": "section_types",
    "token_type": "token_types",
    "relation": "relations",
}

# Entities and their files, by path in the brand's folder

KIND_BY_ID_PREFIX = {
    "rule": "rule",
    "tok": "token",
    "ast": "asset",
    "sub": "subtype",
    "tpl": "template",
    "grp": "passage",
    "agr": "asset_group",
    "tgr": "template_group",
}
"""An id has the form `<prefix>_<brand>_<slug>`. Messages call a subtype a class."""
ENTITY_FOLDERS = {
    "rule": "rules",
    "token": "tokens",
    "asset": "assets",
    "subtype": "subtypes",
    "template": "templates/_meta",
}
"""The folder of each kind that has one file per entity."""
INDEX_FILES = {
    kind: f"{folder.removesuffix('/_meta')}/_index.json" for kind, folder in ENTITY_FOLDERS.items()
}
ENTITY_LIST_FILES = {
    "passage": "groups/rule_groups.json",
    "asset_group": "groups/asset_groups.json",
    "template_group": "groups/template_groups.json",
    "relation": "groups/relations.json",
}
"""The file of each kind whose entities are stored together in a JSON array."""
GRAPH_FILE = "graph/graph.json"
REGISTRIES_FILE = "registries.json"
SHARED_REGISTRIES_FILE = f"../{REGISTRIES_FILE}"
"""It is in `brands/`, and is read for every brand."""
BIBLE_FILE = "design_bible.json"
DESIGN_TOKENS_FOLDER = "design_tokens"
OVERRIDES_FILE = "overrides.toml"
SCOPES_FILE = "scopes.toml"


def to_snake_case(text: str) -> str:
    """Convert `Flip the Script` or `flip-the-script` to `flip_the_script`."""
    return "_".join(re.findall(r"[^\W_]+", text.lower()))
