"""Read a section's background from its design concept, with the brand's own colours."""

import re
from dataclasses import dataclass
from functools import lru_cache

from kei_pipeline.navigate.colours import HEX, brightness, long_form
from kei_pipeline.navigate.facts.words import Words
from kei_pipeline.navigate.knowledge import KnowledgeBase
from kei_pipeline.navigate.tokens import resolve

_SURFACE = re.compile(r"\b(?:background|bg|panel|section|band|hero|backdrop|full-bleed)\b")
_GROUP = re.compile(r"\b(dark|light)[- ](?:background|bg|group|theme|section|panel)\b")
_COMMON = {"white": "#ffffff", "black": "#000000", "navy": "#000080", "cream": "#fffdd0"}
_DARK_BELOW = 150  # of 255, in perceived brightness


@dataclass(frozen=True)
class Background:
    groups: frozenset[str] = frozenset()
    """Dark or light, and white too; empty if unknown."""
    colour: str | None = None


@lru_cache(maxsize=256)
def background_of(kb: KnowledgeBase, design_concept: str) -> Background:
    """The first colour in the first clause that speaks of a surface."""
    concept, names = design_concept.lower(), _colour_names(kb)
    surfaces = [clause for clause in re.split(r"[;,]|\.\s", concept) if _SURFACE.search(clause)]
    colour = _first_colour(surfaces[0], names) if surfaces else None
    stated = [found[1] for found in _GROUP.finditer(concept) if Words(concept).has(found[0])]
    groups = set(stated[:1])
    if colour and not groups:
        groups = {"dark" if brightness(colour) < _DARK_BELOW else "light"}
    return Background(frozenset(groups | ({"white"} if colour == "#ffffff" else set())), colour)


def colour_of(kb: KnowledgeBase, token_id: str) -> str | None:
    value = resolve(kb, token_id).default
    return long_form(value) if isinstance(value, str) and HEX.fullmatch(value) else None


@lru_cache(maxsize=8)
def _colour_names(kb: KnowledgeBase) -> dict[str, str]:
    names = dict(_COMMON)
    for name, token in kb.tokens.items():
        if token["kind"] == "primitive" and (colour := colour_of(kb, name)):
            key = token.get("key", "").rpartition(".")[2].replace("_", " ")
            names |= {alias.lower(): colour for alias in (*token.get("aliases", ()), key) if alias}
    return names


def _first_colour(clause: str, names: dict[str, str]) -> str | None:
    surface = re.split(r"\bwith\b", clause)[0]
    if written := HEX.search(surface):
        return long_form(written[0])
    words = Words(surface)
    named = [name for name in names if name in surface and words.has(name)]
    return names[min(named, key=lambda name: (surface.index(name), -len(name)))] if named else None
