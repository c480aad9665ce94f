"""What a blueprint states or implies: the audience, and each section's topics and background."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.knowledge import HEADER_AND_FOOTER, BrandKnowledgeBase
from kei_pipeline.navigate.brand.scopes import CuesByRule
from kei_pipeline.navigate.brand.tokens import (
    HEX_COLOR,
    normalize_colour,
    perceived_brightness,
    resolve_token_colour,
)
from kei_pipeline.navigate.facts.audiences import find_audiences
from kei_pipeline.navigate.facts.evidence import SharedWords
from kei_pipeline.navigate.facts.phrases import PhraseIndex, load_email_lexicon_stems
from kei_pipeline.navigate.facts.topics import EmailContentTopic, load_email_content_topics
from kei_pipeline.records import SelectorFacts
from kei_pipeline.sources.brands.blueprints import Blueprint, BlueprintSection
from kei_pipeline.text.words import stem_content_words

_BULLETS = re.compile(r"•|^ *[-*] .*\n *[-*] ", re.MULTILINE)
_CLAUSE_END = re.compile(r"[;,]|\.\s")
_MIN_LIGHT_BRIGHTNESS = 150  # of 255


@dataclass(frozen=True)
class SectionBackground:
    groups: frozenset[str] = frozenset()
    """`dark` or `light`, and also `white` if it is white. Empty if the background is unknown."""
    colour: str | None = None


@dataclass(frozen=True)
class EmailSectionPlan:
    """A section of a blueprint, with what was inferred from its text."""

    section: BlueprintSection
    position: str
    phrases: PhraseIndex
    background: SectionBackground
    topics: dict[str, str]
    """The topics that the section has, each with its evidence."""
    possible_topics: frozenset[str]
    """The topics that the blueprint says too little about to rule out."""
    assigned_types: frozenset[str] = frozenset()
    """The section types that a navigator has given it."""


class EmailPlan:
    """A blueprint, interpreted with the vocabulary of its brand."""

    def __init__(
        self, kb: BrandKnowledgeBase, blueprint: Blueprint, cues: CuesByRule | None = None
    ) -> None:
        self.cues = cues or {}
        self.kb = kb
        self.blueprint = blueprint
        self.topics = load_email_content_topics(kb)
        self.summary = PhraseIndex(blueprint.summary)
        self.sections = {section.id: self._read_section(section) for section in blueprint.sections}

    @cached_property
    def audiences(self) -> frozenset[str] | None:
        """The stated audience, or else those that the summary or the copy addresses."""
        return find_audiences(self.kb, self.blueprint)

    @cached_property
    def facts(self) -> SelectorFacts:
        """The facts that are the same for every section."""
        known = {
            "brand": frozenset({self.kb.name}),
            "content_type": frozenset({self.blueprint.content_type}),
        }
        if self.audiences:
            known["audience"] = self.audiences
        return SelectorFacts(known=known)

    @cached_property
    def shared_words(self) -> SharedWords:
        names = " ".join([self.kb.name, *_list_colour_names(self.kb)])
        phrases = {name: section.phrases for name, section in self.sections.items()}
        return SharedWords(self.kb, phrases, stem_content_words(names))

    def section_types(self, section: BlueprintSection) -> tuple[str, ...]:
        """Return those of the brand's section types that the blueprint gives to a section."""
        topics = self.sections[section.id].topics
        return tuple(name for name in self.kb.section_types if name in topics)

    def _read_section(self, section: BlueprintSection) -> EmailSectionPlan:
        summary, concept = map(_remove_other_sections, (section.summary, section.design_concept))
        design = (section.id, summary, concept, section.copy)
        message = [summary, section.headline, section.copy, section.clinical_fact]
        price = lexicon.compile_named_regex("email", "blueprint.price", re.NOFLAG)
        if price.search(f"{section.headline} {section.copy}"):
            message.append("price")
        if lexicon.compile_named_regex("email", "blueprint.percentage").search(" ".join(message)):
            message.append("percent")
        payment_card = lexicon.compile_named_regex("email", "blueprint.payment_card")
        phrases_by_kind = {
            "place": PhraseIndex(section.id),
            "subject": PhraseIndex(section.id, *message),
            "device": PhraseIndex(
                *(self._remove_colours(payment_card.sub("", text)) for text in design)
            ),
        }
        topics = self._find_implied_topics(section)
        for topic in self.topics.values():
            if phrase := _find_topic_evidence(topic, phrases_by_kind[topic.kind], section):
                topics[topic.name] = f'the plan says "{phrase}"'
        phrases = PhraseIndex(*design, *message)
        possible_topics = frozenset(
            topic.name
            for topic in self.topics.values()
            if topic.name not in topics
            and not any(map(phrases.negates, topic.terms))
            and self._may_have(section, topic)
        )
        position = self.blueprint.position(section)
        background = _infer_section_background(self.kb, concept)
        return EmailSectionPlan(section, position, phrases, background, topics, possible_topics)

    def _remove_colours(self, text: str) -> str:
        """A colour may be named after a device, as "Wave Blue" is."""
        context = lexicon.load_toml("email")["blueprint"]["colour_context"]
        for name in (name for name in _list_colour_names(self.kb) if name in text.lower()):
            word = re.escape(name)
            used_as_colour = rf"{word}(?= {context['after']})|{context['before']} {word}"
            text = re.sub(rf"(?i)\b(?:{word if ' ' in name else used_as_colour})\b", "", text)
        return text

    def _find_implied_topics(self, section: BlueprintSection) -> dict[str, str]:
        topics = {}
        if section.has_image:
            topics["image"] = "it has an image"
        if _BULLETS.search(section.copy):
            topics["list"] = "its copy has bullets"
        if section == self._opening_section:
            topics |= dict.fromkeys(("hero", "intro"), "it opens the email")
        for name in ("hero", "intro"):
            if phrase := PhraseIndex(section.summary).find_first(self.topics[name].terms):
                topics[name] = f'the plan says "{phrase}"'
        return topics

    def _may_have(self, section: BlueprintSection, topic: EmailContentTopic) -> bool:
        """Return whether a section may have a topic that it does not mention.

        A device is ruled out only if the design is described. A button is also part of the copy.
        """
        if topic.name == "cta" and section.copy and self._copy_mentions_buttons:
            return False
        if topic.kind == "subject":
            return not (section.summary or section.copy)
        if topic.kind == "place":
            return False
        return not section.design_concept or (
            topic.is_custom and _section_hints_at_topic(section, topic)
        )

    @cached_property
    def _opening_section(self) -> BlueprintSection | None:
        """The first section that is neither header nor footer."""
        terms = [term for name in HEADER_AND_FOOTER for term in self.topics[name].terms]
        sections = self.blueprint.sections
        return next((s for s in sections if not PhraseIndex(s.id).find_first(terms)), None)

    @cached_property
    def _copy_mentions_buttons(self) -> bool:
        copy = PhraseIndex(*(section.copy for section in self.blueprint.sections))
        return copy.find_first(self.topics["cta"].terms) is not None


def _remove_other_sections(text: str) -> str:
    return lexicon.compile_named_regex("email", "blueprint.neighbour").sub("", text)


def _find_topic_evidence(
    topic: EmailContentTopic, phrases: PhraseIndex, section: BlueprintSection
) -> str | None:
    """Return the phrase that shows that a section has a topic."""
    title = f"{section.id} {section.summary}"
    words = stem_content_words(topic.name)
    if topic.is_custom and words and words <= stem_content_words(title):
        return topic.terms[0]
    phrase = phrases.find_first((*topic.terms, *topic.signs))
    return phrase or PhraseIndex(section.id).find_first(topic.id_words)


def _section_hints_at_topic(section: BlueprintSection, topic: EmailContentTopic) -> bool:
    """Return whether a section's design or id has part of a topic's name."""
    noun = stem_content_words(topic.name.rpartition("_")[2]) - load_email_lexicon_stems(
        "devices.generic"
    )
    in_design = noun & stem_content_words(section.design_concept)
    return bool(in_design or stem_content_words(topic.name) & stem_content_words(section.id))


def _infer_section_background(kb: BrandKnowledgeBase, design_concept: str) -> SectionBackground:
    """Infer a background from the first colour in the first clause that mentions a surface."""
    concept = design_concept.lower()
    mentions_surface = lexicon.compile_named_regex("email", "blueprint.surface").search
    clause = next(filter(mentions_surface, _CLAUSE_END.split(concept)), "")
    colour = _find_first_colour(clause, _list_colour_names(kb))
    mentions = lexicon.compile_named_regex("email", "blueprint.background_group").finditer(concept)
    groups = [match[1] for match in mentions if PhraseIndex(concept).has(match[0])][:1]
    if colour and not groups:
        groups.append("dark" if perceived_brightness(colour) < _MIN_LIGHT_BRIGHTNESS else "light")
    if colour == "#ffffff":
        groups.append("white")
    return SectionBackground(frozenset(groups), colour)


@lru_cache(maxsize=8)
def _list_colour_names(kb: BrandKnowledgeBase) -> dict[str, str]:
    """Return the hex value of each common colour name, and of each of the brand's names."""
    colours = dict(lexicon.load_toml("email")["blueprint"]["colours"])
    for token_id, token in kb.tokens.items():
        if token["kind"] == "primitive" and (colour := resolve_token_colour(kb, token_id)):
            key = token.get("key", "").rpartition(".")[2].replace("_", " ")
            colours |= {name.lower(): colour for name in (*token.get("aliases", ()), key) if name}
    return colours


def _find_first_colour(clause: str, colours: dict[str, str]) -> str | None:
    surface = re.split(r"\bwith\b", clause)[0]  # the rest describes what is on the surface
    if match := HEX_COLOR.search(surface):
        return normalize_colour(match[0])
    phrases = PhraseIndex(surface)
    names = [name for name in colours if name in surface and phrases.has(name)]
    if not names:
        return None
    return colours[min(names, key=lambda name: (surface.index(name), -len(name)))]
