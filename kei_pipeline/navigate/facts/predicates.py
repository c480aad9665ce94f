"""Gather the `SelectorFacts` that a selector needs about a section.

Most facts have free-text values, such as a content tag, so they cannot be listed in advance.
Instead, each value that a selector allows is tested against the blueprint.
"""

import re
from collections.abc import Callable, Iterator

from kei_pipeline import lexicon
from kei_pipeline.errors import did_you_mean
from kei_pipeline.navigate.brand.tokens import resolve_token_colour
from kei_pipeline.navigate.facts.email_plan import EmailPlan, EmailSectionPlan
from kei_pipeline.navigate.facts.phrases import (
    PhraseIndex,
    load_email_lexicon_stems,
    split_into_word_stems,
)
from kei_pipeline.notices import Notice
from kei_pipeline.records import Answer, JsonObject, Rule, Selector, SelectorFacts
from kei_pipeline.sources.brands.rules import EMAIL_FACTS
from kei_pipeline.sources.brands.schema import to_snake_case
from kei_pipeline.text.words import stem, stem_content_words

_MARKED_NAME = re.compile(r"(\w+) ?[®™]")
_COLUMN_COUNT = re.compile(r"(\d)[- ]col", re.IGNORECASE)


def gather_selector_facts(
    selector: Selector, plan: EmailPlan, section: EmailSectionPlan
) -> SelectorFacts:
    """Return the facts of the email, and those of the section that the selector asks about."""
    known, possible = dict(plan.facts.known), {}
    for fact, values in selector.without(*EMAIL_FACTS).when:
        answers = {value: _TEST_BY_FACT[fact](value, plan, section) for value in values}
        known[fact] = frozenset(value for value in values if answers[value] == "yes")
        possible[fact] = frozenset(value for value in values if answers[value] == "unknown")
    return SelectorFacts(known=known, possible=possible)


def list_candidate_section_classes(plan: EmailPlan, section: EmailSectionPlan) -> set[str]:
    """Return the classes that a designer is free to build a section from."""
    return {
        class_id
        for class_id, entity in plan.kb.subtypes.items()
        if _class_fills_section_type(entity, plan, section) == "unknown"
    }


def check_campaign_name(plan: EmailPlan) -> tuple[Notice, ...]:
    """Warn about a campaign that no rule mentions. A typo would silently exclude its rules."""
    stated = _normalize_campaign(plan.blueprint.campaign or "none")
    values = (value for rule in plan.kb.in_force for value in rule.selector.allowed("campaign"))
    known = sorted(set(map(_normalize_campaign, values)))
    if not known or stated in ("none", *known):
        return ()
    hint = did_you_mean(stated, known) or f"; the brand has: {', '.join(known)}"
    return (Notice(plan.blueprint.path, None, f"no rule is for the campaign '{stated}'{hint}"),)


def _normalize_campaign(value: str) -> str:
    return to_snake_case(value.removeprefix("campaign:")).removesuffix("_campaign")


def _mentions_lexicon_word(value: str, word_list: str) -> bool:
    return bool(stem_content_words(value) & load_email_lexicon_stems(f"predicates.{word_list}"))


def _section_has_topic(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    return "yes" if value in section.assigned_types else _section_plan_has_topic(value, section)


def _section_plan_has_topic(topic: str, section: EmailSectionPlan) -> Answer:
    if topic in section.topics:
        return "yes"
    return "unknown" if topic in section.possible_topics else "no"


def _section_has_class(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    """The designer chooses the class of a section, unless the blueprint names a layout."""
    classes, candidates = plan.kb.subtypes, list_candidate_section_classes(plan, section)
    named = {c for c in candidates if section.phrases.find_first(_iter_layout_names(classes[c]))}
    if named and value in candidates:
        return "yes" if value in named else "no"
    return _class_fills_section_type(classes.get(value, {}), plan, section)


def _class_fills_section_type(
    entity: JsonObject, plan: EmailPlan, section: EmailSectionPlan
) -> Answer:
    """Test whether a section has one of the section types that a class fills."""
    if entity.get("content_type", plan.blueprint.content_type) != plan.blueprint.content_type:
        return "no"
    answers = {
        _section_plan_has_topic(role, section) for role in entity.get("fills_section_types", ())
    }
    if "yes" in answers:
        return "yes"
    return "no" if answers == {"no"} else "unknown"


def _iter_layout_names(entity: JsonObject) -> Iterator[str]:
    """Yield the phrases that a blueprint may use for a class such as "Primary 2 Column"."""
    name = entity.get("name", "").rpartition("/")[2].strip()
    if " " in name:
        yield name
    if match := _COLUMN_COUNT.search(name):
        in_words = lexicon.load_toml("email")["blueprint"]["column_counts"].get(match[1], ())
        yield from (f"{count} column" for count in (match[1], *in_words))


def _section_is_in_campaign(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    """An email in a campaign names it exactly. A looser mention leaves that section unknown."""
    name, blueprint = _normalize_campaign(value), plan.blueprint
    if blueprint.campaign:
        return "yes" if _normalize_campaign(blueprint.campaign) == name else "no"
    texts = [blueprint.summary, *blueprint.content_tags]
    for other in blueprint.sections:
        texts += (other.headline, other.copy, other.summary, other.design_concept)
    if any(f"_{name}_" in f"_{to_snake_case(t)}_" and PhraseIndex(t).has(name) for t in texts):
        return "yes"
    return "unknown" if section.phrases.has(name) else "no"


def _email_has_content_tag(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    """A tag in the email's summary may be in any section, unless some section clearly has it."""
    answer = _section_has_tag(value, plan, section)
    if answer == "no" and plan.summary.has(value) and not section.phrases.negates(value):
        answers = (_section_has_tag(value, plan, other) for other in plan.sections.values())
        return "no" if "yes" in answers else "unknown"
    return answer


def _section_has_tag(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    """A tag is true if the section has all of its words, and unknown if it has at least half."""
    if to_snake_case(value) in (*plan.blueprint.content_tags, *section.section.content_tags):
        return "yes"
    if section.phrases.negates(value) and not section.phrases.has(value):
        return "no"
    wanted = stem_content_words(value) - load_email_lexicon_stems(
        "predicates.tag_filler"
    ) or stem_content_words(value)
    terms = (term for name in section.topics for term in plan.topics[name].terms)
    present = wanted & section.phrases.stems.union(*map(split_into_word_stems, terms))
    if present == wanted:
        return "yes"
    brand = stem_content_words(plan.kb.name)  # any section may name the brand
    has_half = present - brand and 2 * len(present - brand) >= len(wanted - brand)
    return "unknown" if has_half else "no"


def _section_has_background_group(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    background = section.background
    wanted = {"dark", "light", "white"}.intersection(split_into_word_stems(value))
    if not background.groups or not wanted:
        return "yes" if PhraseIndex(section.section.design_concept).has(value) else "unknown"
    if wanted & background.groups:
        return "yes"
    may_be_white = wanted == {"white"} and "light" in background.groups and not background.colour
    return "unknown" if may_be_white else "no"


def _section_has_background_token(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    """A section can contain panels in other colours, so any colour that it names stays unknown."""
    colour = resolve_token_colour(plan.kb, value)
    if not colour or not section.background.colour:
        return "unknown"
    if colour == section.background.colour:
        return "yes"
    token = plan.kb.tokens[value]
    names = (colour, token.get("key", value).rpartition(".")[2], *token.get("aliases", ()))
    return "unknown" if PhraseIndex(section.section.design_concept).find_first(names) else "no"


def _section_has_theme(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    if plan.blueprint.content_type in to_snake_case(value).split("_") or plan.summary.has(value):
        return "yes"
    return "yes" if _section_has_background_group(value, plan, section) == "yes" else "unknown"


def _section_is_at_position(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    wanted = {
        position
        for position in ("first", "middle", "last")
        if _mentions_lexicon_word(value, position)
    }
    if not wanted or _mentions_lexicon_word(value, "relative_position"):
        return "unknown"
    is_only_section = len(plan.sections) == 1 and wanted != {"middle"}
    opens_email = "first" in wanted and "hero" in section.topics
    return "yes" if section.position in wanted or is_only_section or opens_email else "no"


def _has_adjacent_section(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    """Every section has edges, but the first has no section above it, and the last none below."""
    missing_side = {"first": "previous_section", "last": "next_section"}.get(section.position)
    if missing_side and _mentions_lexicon_word(value, missing_side):
        return "no" if _mentions_lexicon_word(value, "needs_neighbour") else "unknown"
    return "yes" if _mentions_lexicon_word(value, "any_neighbour") else "unknown"


def _has_first_mention(term: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    """A term that the plan lacks may still be in the finished copy."""
    texts = ((s.id, PhraseIndex(s.headline, s.copy).stems) for s in plan.blueprint.sections)
    wanted = set(split_into_word_stems(term))
    first = next((section_id for section_id, stems in texts if wanted <= stems), None)
    if first is None:
        return "unknown"
    return "yes" if first == section.section.id else "no"


def list_first_mention_terms(rule: Rule, brand: str) -> tuple[str, ...]:
    """Return the terms that a rule's `first_mention` is about: as given, or else from its text."""
    filler = load_email_lexicon_stems("predicates.first_mention_filler")
    values = (to_snake_case(value).split("_") for value in rule.selector.allowed("first_mention"))
    given = [" ".join(w for w in words if stem(w) not in filler) for words in values]
    in_text = [brand.replace("-", " ")] if PhraseIndex(rule.statement).has(brand) else []
    marked = _MARKED_NAME.findall(rule.statement)
    return tuple(dict.fromkeys(filter(None, given))) or tuple(dict.fromkeys(marked or in_text))


def _always_true(value: str, plan: EmailPlan, section: EmailSectionPlan) -> Answer:
    """Every email is read at every width."""
    return "yes"


_TEST_BY_FACT: dict[str, Callable[[str, EmailPlan, EmailSectionPlan], Answer]] = {
    "section_type": _section_has_topic,
    "subject": _section_has_topic,
    "class": _section_has_class,
    "campaign": _section_is_in_campaign,
    "content_tag": _email_has_content_tag,
    "background_group": _section_has_background_group,
    "background_token": _section_has_background_token,
    "theme": _section_has_theme,
    "position_in_email": _section_is_at_position,
    "adjacent_section_state": _has_adjacent_section,
    "breakpoint": _always_true,
    "first_mention": _has_first_mention,
}
