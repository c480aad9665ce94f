"""List the style values that a rule requires, each with its element and its case."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.cases import (
    load_case_words,
    read_value_wording,
    split_element_words,
)
from kei_pipeline.navigate.brand.fonts import first_font_family
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.brand.literals import StyleLiteral, parse_style_literal
from kei_pipeline.navigate.brand.surfaces import EMAIL, split_variant_condition
from kei_pipeline.navigate.brand.tokens import (
    resolve_rule_token_bindings,
    resolve_token_for_content_type,
)
from kei_pipeline.records import JsonObject, Rule
from kei_pipeline.sources.brands.entities import iter_json_strings

_PIXELS = r"(?P<pixels>\d+(?:\.\d+)?) ?px"
_PLACE_FACTS = ("section_type", "class", "content_tag")
_BOX_PROPERTIES = {"padding", "margin"}


@dataclass(frozen=True)
class StyleRequirement:
    """The one value that a rule gives to a property of an element."""

    rule: Rule
    path: tuple[str, ...]
    """The element and its property, in standard words."""
    case: frozenset[str]
    """The words of the path and of every condition. Equal sets describe the same thing."""
    setting: frozenset[str]
    """The words for where the rule uses the element, even if they do not narrow its case."""
    value: StyleLiteral
    alternatives: tuple[StyleLiteral, ...]
    """The values that it takes under conditions of its own."""
    binding: str
    """The element path as the rule writes it."""
    is_absolute: bool
    """Whether the rule allows no exception."""
    side: str = ""
    """For a padding or a margin: top, right, bottom or left."""


def list_style_requirements(kb: BrandKnowledgeBase, rule: Rule) -> list[StyleRequirement]:
    """Return the values in a rule's assignments or, if it has none, in its text.

    Several values for one element are a list, such as a palette, of which none is required.
    """
    if rule.facets.entity["polarity"] not in ("must", "should"):
        return []
    bindings = resolve_rule_token_bindings(kb, rule)[: len(rule.facets.assignments)]
    values_by_path: dict[tuple[str, ...], set[str]] = {}
    for binding in bindings:
        path = split_element_words(binding["path"])
        values_by_path.setdefault(path, set()).add(str(binding["default"]).lower())
    single = [b for b in bindings if len(values_by_path[split_element_words(b["path"])]) == 1]
    return [
        requirement
        for binding in (single if bindings else _iter_values_in_text(rule.statement))
        for path in _list_binding_paths(rule, binding)
        for requirement in _iter_requirements(kb, rule, binding, path)
    ]


def _list_binding_paths(rule: Rule, binding: JsonObject) -> list[str]:
    """A rule for `body.size` that binds `legal.body.size` says that the two are equal."""
    path, subject = binding["path"], rule.facets.element_path
    says_equal = lexicon.compile_named_regex("email", "conflicts.equality").search(rule.statement)
    return [path, subject] if says_equal and subject and path.endswith(f".{subject}") else [path]


def _iter_requirements(
    kb: BrandKnowledgeBase, rule: Rule, binding: JsonObject, written_path: str
) -> Iterator[StyleRequirement]:
    usual = _find_default_kinds(rule.statement)
    words = split_element_words(written_path)
    words = words[:1] + tuple(word for word in words[1:] if word not in usual)
    path = tuple(word for word in words if word not in ("min", "max"))
    token_id = binding.get("token")
    chain = resolve_token_for_content_type(kb, token_id).chain if token_id else []
    tokens = [kb.tokens[token_id] for token_id in chain]
    literal = str(binding["default"])
    names = (name for token in tokens for name in _iter_names(token))
    spellings = [literal, first_font_family(literal), *names]
    wording = read_value_wording(kb, rule.statement, spellings, path)
    if not path or not wording.is_required:
        return
    conditions = {*wording.conditions, *_iter_conditions(rule, tokens)}
    if binding.get("variants"):  # the text describes them too
        conditions -= wording.conditions & load_case_words("unusual")
    places = set(_iter_places(rule))
    if tokens and written_path == binding["path"]:
        places |= _find_token_owner(tokens[0])
    setting = frozenset(places | wording.places)
    if _defines_component(rule, written_path):
        places &= {"header", "footer"}  # the others only say where the component is used
    is_common = not _find_component(written_path)
    places |= wording.places if is_common else wording.places & load_case_words("components")
    variants = [
        variant["value"]
        for variant in binding.get("variants", ())
        if conditions or "breakpoint" not in str(variant["when"])
    ]
    bound = next((word for word in words if word not in path), wording.bound)
    element = set(path) - set(_load_sides()) if _BOX_PROPERTIES & set(path) else set(path)
    for side, side_path, text in _expand_shorthand(path, binding["default"]):
        if (value := parse_style_literal(text, path)) is None:
            continue
        if bound and not value.names:
            value = value.as_minimum() if bound == "min" else value.as_maximum()
        others = (t for v in variants for s, _, t in _expand_shorthand(path, v) if s == side)
        yield StyleRequirement(
            rule,
            side_path,
            frozenset(element | conditions | (places - usual)),
            setting - usual - element,
            value,
            tuple(filter(None, (parse_style_literal(other, path) for other in others))),
            binding["path"] if rule.facets.assignments else "",
            wording.is_absolute,
            side,
        )


def _find_default_kinds(statement: str) -> set[str]:
    """Return each kind that a text marks "(default)", and that is therefore no special case."""
    return set(split_element_words(" ".join(re.findall(r"(\w+) \((?:the )?default\)", statement))))


def _iter_names(token: JsonObject) -> Iterator[str]:
    """Yield the names by which a text can refer to a primitive token."""
    if not token.get("element_paths"):
        yield from filter(None, iter_json_strings(token.get("aliases")))
        if token.get("token_type") == "color" and (key := str(token.get("key", ""))):
            yield key.rpartition(".")[2]


def _iter_conditions(rule: Rule, tokens: list[JsonObject]) -> Iterator[str]:
    """Yield the conditions of a rule and its tokens, other than those that every email meets."""
    for fact, values in rule.selector.without("brand", "content_type", *_PLACE_FACTS).when:
        if EMAIL not in split_variant_condition({fact: list(values)})[0]:
            yield from set(split_element_words(" ".join(values))) - load_case_words("usual")
    for token in tokens:
        if ":" in (scope := str(token.get("scope", ""))):
            yield from split_element_words(scope.partition(":")[2])


def _iter_places(rule: Rule) -> Iterator[str]:
    for fact in _PLACE_FACTS:
        yield from split_element_words(" ".join(rule.selector.allowed(fact)))
    yield from _find_component(rule.facets.element_path)


def _find_token_owner(token: JsonObject) -> set[str]:
    """Return the component that a semantic token was defined for."""
    return _find_component(str(token.get("key", ""))) if token.get("element_paths") else set()


def _find_component(path: str) -> set[str]:
    """Return the first part of a path, unless it is an element that many components have."""
    words = set(split_element_words(path.partition(".")[0]))
    return set() if words <= load_case_words("common_elements") else words


def _defines_component(rule: Rule, path: str) -> bool:
    """Return whether all of a rule's values are for the component that this path starts with."""
    component = _find_component(path) if "." in path else set()
    paths = (item["element_path"] for item in rule.facets.assignments)
    return bool(component) and all(_find_component(other) == component for other in paths)


def _load_sides() -> dict[str, list[str]]:
    return dict(lexicon.load_toml("style_values")["sides"])


def _expand_shorthand(
    path: tuple[str, ...], value: Any
) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    """Yield the side, path and value: one for each side of a padding or margin, or else one."""
    if not _BOX_PROPERTIES & set(path):
        yield "", path, value
    elif named := [side for word in path for side in _load_sides().get(word, ())]:
        yield from ((side, path, value) for side in named)
    else:
        lengths = re.sub(r"(?<=\d) (?=px)", "", str(value)).split()
        if 1 <= len(lengths) <= 4 and all(parse_style_literal(length, ()) for length in lengths):
            top, right = (lengths * 2)[:2]
            bottom, left = (*lengths[2:], *(top, right)[len(lengths[2:]) :])
            yield "top", (*path, "vertical"), top
            yield "bottom", (*path, "vertical"), bottom
            yield "left", (*path, "sides"), left
            yield "right", (*path, "sides"), right


def _iter_values_in_text(text: str) -> Iterator[JsonObject]:
    """Yield plain statements of size in the form of bindings."""
    for pattern in _compile_statement_patterns():
        for match in pattern.finditer(text.lower()):
            is_text = match["element"] in lexicon.load_word_list("email", "conflicts.text_elements")
            if name := match["property"] or ("size" if is_text else None):
                parts = [match["owner"], match["element"], *reversed(name.split())]
                yield {"path": ".".join(filter(None, parts)), "default": f"{match['pixels']}px"}


@cache
def _compile_statement_patterns() -> tuple[re.Pattern[str], ...]:
    def words(key: str) -> str:
        return lexicon.expand_regex("email", f"conflicts.{key}")

    element = rf"\b(?:(?P<owner>{words('owner')})(?:'s)? )?(?P<element>{words('element')})s?(?:'s)?"
    name = rf"(?P<property>{words('property')})"
    statements = (
        # "Body text is 16px"
        rf"{element} (?:(?:{words('element_part')}) )*(?:{name} )?"
        rf"(?:(?:{words('linking_word')}) |[=:] ?)*{_PIXELS}(?! (?:{words('length_qualifier')}))",
        # "Every section has 12px of padding"
        rf"{element} {words('has')}{_PIXELS} "
        rf"{words('property_prefix')}{name}(?! {words('special_case')})",
        # "Use 12px padding in every section"
        rf"{_PIXELS} (?:of )?{name} {words('in_every')}{element}",
    )
    return tuple(map(re.compile, statements))
