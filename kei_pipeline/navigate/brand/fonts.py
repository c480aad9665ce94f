"""Find the fonts that a brand's rules replace in a content type, and replace them in values."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import permutations
from typing import Any

from kei_pipeline import lexicon
from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.brand.surfaces import find_content_types
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.sources.brands.schema import to_snake_case


def first_font_family(stack: str) -> str:
    return stack.split(",")[0].strip("'\" ")


def substitute_fonts(kb: BrandKnowledgeBase, value: Any, content_type: str) -> Any:
    """Return a literal value with each font replaced that the content type does not use."""
    if isinstance(value, list):
        return [substitute_fonts(kb, item, content_type) for item in value]
    if isinstance(value, dict):
        return {key: substitute_fonts(kb, item, content_type) for key, item in value.items()}
    substitutes = find_font_substitutes(kb, content_type)
    if not substitutes or not isinstance(value, str):
        return value
    if new := substitutes.get(first_font_family(value)):
        return _list_font_stacks(kb).get(new, new)
    names = _any_of([*substitutes, *_list_font_stacks(kb)])
    return re.sub(rf"(?<![\w-])(?:{names})(?![\w-])", lambda m: substitutes.get(m[0], m[0]), value)


@lru_cache(maxsize=16)
def find_font_substitutes(kb: BrandKnowledgeBase, content_type: str) -> Mapping[str, str]:
    """Return the font to use for each font that a rule replaces throughout a content type."""
    rules = [rule for rule in kb.in_force if _holds_throughout(rule, content_type)]
    pairs = (
        *((old, new) for _, old, new in iter_stated_font_substitutions(kb, content_type)),
        *_iter_bound_substitutes(kb, rules, content_type),
    )
    return {old: new for old, new in reversed(pairs) if old != new}


def iter_stated_font_substitutions(
    kb: BrandKnowledgeBase, content_type: str
) -> Iterator[tuple[Rule, str, str]]:
    """Yield each rule that says that it replaces a font, with the old font and the new one."""
    for rule in kb.in_force:
        if _holds_throughout(rule, content_type):
            yield from ((rule, *pair) for pair in _iter_stated_substitutes(kb, rule, content_type))


def _holds_throughout(rule: Rule, content_type: str) -> bool:
    """Return whether a rule has no condition, other than one that names this content type."""
    return all(
        content_type in find_content_types(" ".join(values))
        for fact, values in rule.selector.when
        if fact != "brand"
    )


def _iter_stated_substitutes(
    kb: BrandKnowledgeBase, rule: Rule, content_type: str
) -> Iterator[tuple[str, str]]:
    """Yield the old and new font of each statement such as "Georgia replaces Alder in email"."""
    families = [name for name in _list_font_stacks(kb) if name in rule.statement]
    if len(families) < 2 or rule.facets.entity["polarity"] == "may":
        return
    weight = lexicon.expand_regex("style_values", "fonts.weight")
    font = rf"(?:{_any_of(families)})(?: (?:{weight})\b)*"
    for sentence in re.split(r"(?<=[.!?])\s+|\n", rule.statement):
        stated = find_content_types(sentence) or find_content_types(rule.statement)
        is_limited = any(fact != "brand" for fact, _ in rule.selector.when)
        if content_type not in stated and (stated or not is_limited):
            continue
        if lexicon.compile_named_regex("style_values", "fonts.fallback").search(sentence):
            continue
        for template in lexicon.load_toml("style_values")["fonts"]["substitutions"]:
            pattern = template.replace("OLD", "(?P<old>FONT)").replace("NEW", "(?P<new>FONT)")
            for match in re.finditer(pattern.replace("FONT", font), sentence, re.IGNORECASE):
                yield match["old"], match["new"]


def _iter_bound_substitutes(
    kb: BrandKnowledgeBase, rules: list[Rule], content_type: str
) -> Iterator[tuple[str, str]]:
    """Yield the fonts that a general rule and a rule about the content type give one element."""
    fonts: dict[tuple[str, ...], list[tuple[bool, str]]] = {}
    for rule in rules:
        if rule.facets.entity["polarity"] not in ("must", "should"):
            continue
        is_about_type = find_content_types(rule.statement) == {content_type}
        is_fallback = lexicon.compile_named_regex("style_values", "fonts.fallback").search
        if is_fallback(rule.statement) or (
            not is_about_type and content_type in find_content_types(rule.statement)
        ):
            continue
        for item in rule.facets.assignments:
            words = to_snake_case(item["element_path"]).split("_")
            element = tuple(word for word in words if find_content_types(word) != {content_type})
            if family := _find_token_family(kb, item.get("token_id")):
                fonts.setdefault(element, []).append((is_about_type, family))
    still_used = {family for entries in fonts.values() for is_about, family in entries if is_about}
    for entries in fonts.values():
        for (_, old), (is_about_type, new) in permutations(dict.fromkeys(entries), 2):
            if is_about_type and old not in still_used:
                yield old, new


def _find_token_family(kb: BrandKnowledgeBase, token_id: Any) -> str | None:
    for _ in range(MAX_DEPTH):
        if not isinstance(token_id, str) or token_id not in kb.tokens:
            break
        value = kb.tokens[token_id]["value"]["default"]
        if isinstance(value, str) and first_font_family(value) in _list_font_stacks(kb):
            return first_font_family(value)
        token_id = value.get("$ref") if isinstance(value, dict) else None
    return None


@lru_cache(maxsize=8)
def _list_font_stacks(kb: BrandKnowledgeBase) -> dict[str, str]:
    """Return the longest stack that starts with each font family."""
    values = (
        [token["value"]["default"], [v.get("value") for v in token["value"]["variants"] or ()]]
        for token in kb.tokens.values()
        if token.get("token_type") == "font"
    )
    texts = {text for value in values for text in iter_json_strings(value)} - kb.tokens.keys()
    stacks = {first_font_family(text): text for text in sorted(texts, key=lambda t: (len(t), t))}
    generic = lexicon.load_word_list("style_values", "fonts.generic")
    return {family: stack for family, stack in stacks.items() if family and family not in generic}


def _any_of(names: list[str]) -> str:
    """Return a pattern for these names, in which "Alder Text" is tried before "Alder"."""
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
