"""Design tokens: resolve them to literal values, follow their references, and compare colours."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.navigate.brand.derivations import Derivation, parse_derivation
from kei_pipeline.navigate.brand.fonts import substitute_fonts
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.brand.surfaces import EMAIL, split_variant_condition
from kei_pipeline.records import JsonObject, Rule
from kei_pipeline.sources.brands.entities import find_base_design_tokens, iter_json_strings
from kei_pipeline.sources.brands.schema import to_snake_case

HEX_COLOR = re.compile(r"#(?:[0-9a-fA-F]{6}|[0-9a-fA-F]{3})\b")

_HEX_COLOR_WITH_ALPHA = re.compile(r"#(?:[0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3,4})\b", re.IGNORECASE)
_CSS_COLOUR = re.compile(r"#[0-9a-f]{3,8}|(?:rgb|hsl)a?\([^()]*\)", re.IGNORECASE)
_MAX_REFERENCES = 2_000  # references that branch can multiply without forming a cycle


@dataclass
class ResolvedDesignToken:
    default: Any = None
    variants: list[dict[str, Any]] = field(default_factory=list)
    """The token's own variants, then those of the tokens that its default refers to."""
    chain: list[str] = field(default_factory=list)
    """The ids of the tokens that were visited."""
    colour_on_white: str | None = None
    """For a translucent colour, or the opacity of a colour, the solid colour that it shows."""


def resolve_token_for_content_type(
    kb: BrandKnowledgeBase, token_id: str, content_type: str = EMAIL
) -> ResolvedDesignToken:
    """Return a token's value in a content type: `.default` is the literal to use.

    The variant for the content type is chosen, tints are computed, and fonts that a rule replaces
    are replaced. `.variants` keeps the conditions that remain, such as a dark background.
    """
    resolved = _TokenResolver(kb, content_type).resolve(token_id)
    resolved.default = substitute_fonts(kb, resolved.default, content_type)
    for variant in resolved.variants:
        variant["value"] = substitute_fonts(kb, variant["value"], content_type)
    return resolved


def resolve_token_value(kb: BrandKnowledgeBase, token_id: str) -> ResolvedDesignToken:
    """Return a token's default and all its variants as literals, whatever the content type.

    A reference that is missing, cyclic or too deep becomes `{"unresolved_ref": id}`.
    """
    return _TokenResolver(kb, None).resolve(token_id)


class _TokenResolver:
    """Follows the references of one token."""

    def __init__(self, kb: BrandKnowledgeBase, content_type: str | None) -> None:
        self._kb, self._content_type = kb, content_type
        self._visited: list[str] = []

    def resolve(self, token_id: str) -> ResolvedDesignToken:
        resolved = self._resolve_token(token_id, ())
        resolved.chain = list(dict.fromkeys(self._visited))
        return resolved

    def _resolve_token(self, token_id: str, ancestors: tuple[str, ...]) -> ResolvedDesignToken:
        is_over_limit = len(ancestors) > MAX_DEPTH or len(self._visited) > _MAX_REFERENCES
        if token_id in ancestors or token_id not in self._kb.tokens or is_over_limit:
            return ResolvedDesignToken({"unresolved_ref": token_id})
        self._visited.append(token_id)
        token, ancestors = self._kb.tokens[token_id], (*ancestors, token_id)
        default, variants = self._select_content_type(token["value"])
        own = []
        for when, value in variants:
            variant = self._resolve_value(value, ancestors)
            own.append({"when": when, "value": variant.default, **_describe_translucency(variant)})
        resolved = self._derive(token, self._resolve_value(default, ancestors), ancestors)
        inherited, resolved.variants = resolved.variants, []
        for entry in (*own, *inherited):
            if all(entry["when"] != earlier["when"] for earlier in resolved.variants):
                resolved.variants.append(entry)
        return resolved

    def _resolve_value(self, value: Any, ancestors: tuple[str, ...]) -> ResolvedDesignToken:
        if isinstance(value, list):
            return ResolvedDesignToken([self._resolve_value(v, ancestors).default for v in value])
        if not isinstance(value, dict):
            return ResolvedDesignToken(value)
        if isinstance(reference := value.get("$ref"), str):
            base = self._resolve_token(reference, ancestors)
            return _apply_derivation(parse_derivation(value), base.default) or base
        items = value.items()
        return ResolvedDesignToken({k: self._resolve_value(v, ancestors).default for k, v in items})

    def _select_content_type(self, value: JsonObject) -> tuple[Any, list[tuple[Any, Any]]]:
        """Return the default in the content type, and the variants that can apply in it."""
        variants = [(v.get("when"), v.get("value")) for v in value["variants"] or ()]
        if self._content_type is None:
            return value["default"], variants
        split = [(*split_variant_condition(when), item) for when, item in variants]
        # A variant for email comes before one for all digital media, and that before any other.
        split.sort(key=lambda entry: len(entry[0]) or math.inf)
        possible = [entry for entry in split if not entry[0] or self._content_type in entry[0]]
        defaults = (item for content_types, rest, item in possible if content_types and not rest)
        remaining = [(rest, item) for types, rest, item in possible if rest or not types]
        return next(defaults, value["default"]), remaining

    def _derive(
        self, token: JsonObject, own: ResolvedDesignToken, ancestors: tuple[str, ...]
    ) -> ResolvedDesignToken:
        """Apply a token's derivation, unless the token already states the result."""
        source, stated = token.get("derived_from") or {}, own.default
        is_colour = token.get("token_type") == "color"
        if isinstance(base_id := source.get("base_token_id"), str):
            base = self._resolve_token(base_id, ancestors).default
        elif is_colour and isinstance(stated, str) and "%" in stated:
            base = self._find_named_colour(stated)
        else:
            return own
        derived = _apply_derivation(parse_derivation(source, stated), base)
        if derived is None:
            return own
        if stated is None or _is_same_literal(stated, base):
            return derived
        if token.get("token_type") == "opacity":
            return replace(own, colour_on_white=derived.colour_on_white or derived.default)
        states_result = not _is_hex_colour(base) or _CSS_COLOUR.fullmatch(str(stated))
        return own if states_result else derived

    def _find_named_colour(self, text: str) -> str | None:
        """Return the one colour that a text such as "Moss at 20% tint" gives or names."""
        if colours := HEX_COLOR.findall(text):
            return str(colours[0]) if len(colours) == 1 else None
        named = {
            name: token["value"]["default"]
            for token_id, token in self._kb.tokens.items()
            if _is_hex_colour(token["value"]["default"])
            for alias in (
                token_id,
                str(token.get("key", "")).rpartition(".")[2],
                *iter_json_strings(token.get("aliases")),
            )
            if (name := to_snake_case(alias)) and f"_{name}_" in f"_{to_snake_case(text)}_"
        }
        return named[max(named, key=len)] if named else None


def _apply_derivation(derivation: Derivation | None, base: Any) -> ResolvedDesignToken | None:
    if derivation is None:
        return None
    if not _is_hex_colour(base):
        length = derivation.apply_to_length(base)
        return ResolvedDesignToken(length) if length else None
    if colours := derivation.apply_to_colour(normalize_colour(base)):
        value, solid = colours
        return ResolvedDesignToken(value, colour_on_white=None if solid == value else solid)
    return None


def _describe_translucency(resolved: ResolvedDesignToken) -> dict[str, str]:
    return {"colour_on_white": resolved.colour_on_white} if resolved.colour_on_white else {}


def _is_hex_colour(value: Any) -> bool:
    return isinstance(value, str) and bool(HEX_COLOR.fullmatch(value))


def _is_same_literal(one: Any, other: Any) -> bool:
    return expand_short_hex_colours(str(one)) == expand_short_hex_colours(str(other))


def resolve_token_colour(kb: BrandKnowledgeBase, token_id: str) -> str | None:
    """Return a token's value in an email as a normalized colour, or None if it is not a colour."""
    value = resolve_token_for_content_type(kb, token_id).default
    return normalize_colour(value) if _is_hex_colour(value) else None


def resolve_rule_token_bindings(kb: BrandKnowledgeBase, rule: Rule) -> list[dict[str, Any]]:
    """Return the values that a rule sets in an email: its assignments, then its other tokens."""
    bindings = [
        _build_token_binding(kb, item["element_path"], item.get("token_id"), item.get("value"))
        for item in rule.facets.assignments
    ]
    assigned = {binding["token"] for binding in bindings}
    for token_id in rule.facets.entity.get("token_ids", ()):
        if token_id not in assigned:
            bindings.append(
                _build_token_binding(kb, kb.tokens[token_id].get("key", token_id), token_id)
            )
    return bindings


def find_rules_using_token(kb: BrandKnowledgeBase, token_id: str) -> list[Rule]:
    """Return the rules that name a token or one that depends on it, or that contain its colour."""
    token_ids = _find_dependent_tokens(kb, token_id)
    value = kb.tokens[token_id]["value"]["default"]
    colours = _find_colours(value) if isinstance(value, str) and value.startswith("#") else set()
    return [
        rule
        for rule in kb.in_force
        if token_ids.intersection(rule.facets.entity.get("token_ids", ()))
        or colours & _find_colours(rule.statement)
    ]


def normalize_colour(colour: str) -> str:
    """Return a hex colour as six lowercase digits without alpha: `#FA0` becomes `#ffaa00`."""
    digits = colour[1:].lower()
    if len(digits) < 6:
        digits = "".join(2 * digit for digit in digits)
    return f"#{digits[:6]}"


def expand_short_hex_colours(text: str) -> str:
    """Normalize each hex colour that has no alpha, so that equal colours compare equal."""
    return HEX_COLOR.sub(lambda match: normalize_colour(match[0]), text)


def perceived_brightness(colour: str) -> float:
    """Return the brightness of a normalized colour, from 0 to 255."""
    red, green, blue = bytes.fromhex(colour[1:])
    return 0.299 * red + 0.587 * green + 0.114 * blue


def _build_token_binding(
    kb: BrandKnowledgeBase, path: str, token_id: Any, value: Any = None
) -> dict[str, Any]:
    if not isinstance(token_id, str):
        return {"path": path, "token": None, "default": substitute_fonts(kb, value, EMAIL)}
    token, general = kb.tokens.get(token_id, {}), resolve_token_value(kb, token_id)
    resolved = resolve_token_for_content_type(kb, token_id)
    binding = {"path": path, "token": token_id, "default": resolved.default}
    binding |= _describe_translucency(resolved)
    if general.default != resolved.default:
        binding["replaces"] = general.default
    if general.variants or resolved.variants:
        binding["variants"] = resolved.variants
    if token.get("gated", {}).get("is_gated"):
        binding["gated"] = token["gated"]
    if token.get("notes"):
        binding["note"] = token["notes"]
    return binding


def _find_dependent_tokens(kb: BrandKnowledgeBase, token_id: str) -> set[str]:
    """Return a token and every token whose value would change with it."""
    dependents: dict[str, list[str]] = {}
    for dependent_id, token in kb.tokens.items():
        for base_id in find_base_design_tokens(token):
            dependents.setdefault(base_id, []).append(dependent_id)
    reached, pending = {token_id}, [token_id]
    while pending:
        new = set(dependents.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return reached


def _find_colours(text: str) -> set[str]:
    return set(map(normalize_colour, _HEX_COLOR_WITH_ALPHA.findall(text)))
