"""Topics are what a section can be or contain, such as a hero, safety information or a chart.

This module loads the built-in topics, adds those that a brand defines, and infers which topics a
rule is about when its selector does not say.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, get_args

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.knowledge import HEADER_AND_FOOTER, BrandKnowledgeBase
from kei_pipeline.navigate.facts.phrases import (
    PhraseIndex,
    load_email_lexicon_stems,
    split_into_word_stems,
)
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.schema import CORE_REGISTRIES
from kei_pipeline.sources.brands.vocabulary import BrandVocabulary
from kei_pipeline.text.words import expand_contractions, stem_content_words

TopicKind = Literal["place", "subject", "device"]
"""A section shows a place in its id, a subject also in its copy, and a device in its design."""

_TOPIC_LEXICONS = ("email", "pharma")
_LEADING_MARKUP = re.compile(r"^\W*(?:\[[^\]]*\])?\W*")
_SENTENCE_OR_ROW_END = re.compile(r"[.;]\s|\n")
_MIN_SHARE_OF_PARTS = 1 / 3
_MAX_SUBJECT_WORDS = 6
_MAX_RULE_TOPICS = 2  # a rule that names more is a general rule with examples


@dataclass(frozen=True)
class EmailContentTopic:
    name: str
    kind: TopicKind
    terms: tuple[str, ...] = ()
    """Its names. They identify it in both rules and sections."""
    signs: tuple[str, ...] = ()
    """Further phrases that identify it in a section."""
    id_words: tuple[str, ...] = ()
    """Words that identify it only in a section's id."""
    is_custom: bool = False
    """Whether the brand defines it. A blueprint may then use another name for it."""


def load_email_content_topics(kb: BrandKnowledgeBase) -> dict[str, EmailContentTopic]:
    """Return the built-in topics and the brand's own, by name."""
    is_health_care = BrandVocabulary.from_texts(r.statement for r in kb.in_force).is_health_care
    general = {topic.name: topic for topic in _load_builtin_topics(("email",))}
    builtin = [
        topic if is_health_care or topic.name in kb.section_types else general[topic.name]
        for topic in _load_builtin_topics()
        if is_health_care or topic.name in general or topic.name in kb.section_types
    ]
    topics = {topic.name: topic for topic in builtin}
    for name in kb.section_types:
        if name not in CORE_REGISTRIES["section_types"] and name not in topics:
            synonyms = (
                t
                for t in builtin
                if split_into_word_stems(name) in map(split_into_word_stems, t.terms)
            )
            synonym = next(synonyms, None)
            signs = (*synonym.terms, *synonym.signs) if synonym else ()
            topics[name] = EmailContentTopic(
                name, "device", (_name_to_search_term(name),), signs, is_custom=not synonym
            )
    paths = _list_design_element_paths(kb)
    for name in _iter_graphic_elements(kb, paths):
        if _is_custom_design_device(name):
            topics.setdefault(
                name,
                EmailContentTopic(name, "device", (_name_to_search_term(name),), is_custom=True),
            )
    for name, variety in _iter_design_element_variants(paths):
        if name in topics:
            topics[name] = replace(topics[name], signs=(*topics[name].signs, variety))
    return topics


def infer_rule_topics(
    kb: BrandKnowledgeBase, rule: Rule, topics: Mapping[str, EmailContentTopic]
) -> list[EmailContentTopic]:
    """Return the topics that a rule is limited to, or none if it can apply to any section.

    Only the rule's id, element paths, class and the subject of its first sentence are used. The
    rest of its text often mentions devices that the rule is not about.
    """
    short_id, subject = kb.short_id(rule.id), _sentence_subject(rule.statement)
    if _rule_applies_to_any_section(rule, short_id, subject, topics.values()):
        return []
    for label in (short_id, rule.facets.element_path, subject):
        if named := _find_topics_in_text(label, topics.values()):
            limiting = _keep_topics_limiting_rule(rule, named)
            return limiting + _find_mentioned_design_devices(rule, limiting, topics)
    elements = [item["element_path"].partition(".")[0] for item in rule.facets.assignments]
    if elements and all(_find_topics_in_text(element, topics.values()) for element in elements):
        return _keep_topics_limiting_rule(
            rule, _find_topics_in_text(", ".join(elements), topics.values())
        )
    is_misclassified = stem_content_words(f"{short_id} {subject}") & load_email_lexicon_stems(
        "subjects.misclassified"
    )
    if (name := _topic_for_rule_class(rule)) and not is_misclassified:
        return [topics[name]]
    return []


def find_topics_of_whole_rule(
    kb: BrandKnowledgeBase, rule: Rule, topics: Mapping[str, EmailContentTopic]
) -> list[str]:
    """Return the topics that run through a rule's text, tables and token paths.

    One that a long rule mentions in passing does not count, and nor do any if it lists many.
    """
    tokens = (kb.tokens.get(name, {}) for name in rule.facets.entity.get("token_ids", ()))
    paths = [path for token in tokens for path in token.get("element_paths", ())]
    paths += (assignment["element_path"] for assignment in rule.facets.assignments)
    parts = [*filter(str.strip, _SENTENCE_OR_ROW_END.split(rule.statement)), *paths]
    counts = Counter(t.name for part in parts for t in _find_topics_in_text(part, topics.values()))
    named = [name for name in counts if name not in HEADER_AND_FOOTER]
    frequent = [name for name in named if counts[name] >= _MIN_SHARE_OF_PARTS * len(parts)]
    return frequent if len(named) <= _MAX_RULE_TOPICS else []


def is_general_rule(kb: BrandKnowledgeBase, rule: Rule) -> bool:
    """Return whether a rule is named after what every section has, such as type or spacing."""
    words = stem_content_words(kb.short_id(rule.id))
    return not words.isdisjoint(load_email_lexicon_stems("subjects.general"))


def rule_sets_email_wide_limit(rule: Rule) -> bool:
    """Return whether a rule counts things across sections, so that no one section can obey it."""
    is_count = rule.facets.entity.get("constraint_type") == "cardinality"
    return is_count and rule.facets.effect.get("per") == "email"


def is_about_header_or_footer(
    kb: BrandKnowledgeBase, rule: Rule, topics: Mapping[str, EmailContentTopic]
) -> bool:
    """Return whether a rule is only for the header or footer, by its selector or else its name."""
    if section_types := rule.selector.allowed("section_type"):
        return HEADER_AND_FOOTER.issuperset(section_types)
    labels = (kb.short_id(rule.id), rule.facets.element_path, _sentence_subject(rule.statement))
    named = (_find_topics_in_text(label, topics.values()) for label in labels)
    return any(found[0].name in HEADER_AND_FOOTER for found in named if found)


# Loading topics


@cache
def _load_builtin_topics(files: tuple[str, ...] = _TOPIC_LEXICONS) -> list[EmailContentTopic]:
    """Return the topics of the lexicon: first places, then subjects, then devices."""
    topics: dict[str, EmailContentTopic] = {}
    for file in files:
        for name, entry in lexicon.load_toml(file)["topics"].items():
            topic = topics.get(name, EmailContentTopic(name, entry["kind"]))
            topics[name] = replace(
                topic,
                terms=(*topic.terms, *entry.get("terms", ())),
                signs=(*topic.signs, *entry.get("signs", ())),
                id_words=(*topic.id_words, *entry.get("id_words", ())),
            )
    return sorted(topics.values(), key=lambda topic: get_args(TopicKind).index(topic.kind))


def _name_to_search_term(name: str) -> str:
    return name.replace("_", " ")


def _list_design_element_paths(kb: BrandKnowledgeBase) -> list[str]:
    paths = [path for token in kb.tokens.values() for path in token.get("element_paths", ())]
    for rule in kb.in_force:
        paths.append(rule.facets.element_path)
        paths += (assignment["element_path"] for assignment in rule.facets.assignments)
    return list(dict.fromkeys(paths))


def _iter_graphic_elements(kb: BrandKnowledgeBase, paths: list[str]) -> Iterator[str]:
    """Yield the elements that have a fill, border or shape, and the brand's graphic assets."""
    for path in paths:
        if stem_content_words(path) & load_email_lexicon_stems("devices.drawing_properties"):
            yield path.partition(".")[0]
    colour_keys = (
        token.get("key", "")
        for token in kb.tokens.values()
        if token["kind"] == "primitive" and token.get("token_type") == "color"
    )
    colour_words = stem_content_words(" ".join(colour_keys)) - load_email_lexicon_stems(
        "devices.qualifiers"
    )
    ignored = (
        load_email_lexicon_stems("devices.generic")
        | load_email_lexicon_stems("devices.variants")
        | colour_words
    )
    for asset_id, asset in kb.assets.items():
        if asset.get("asset_type") in ("graphic_device", "svg_shape"):
            words = filter(str.isalpha, kb.short_id(asset_id).split("_"))
            yield "_".join(word for word in words if not stem_content_words(word) & ignored)


def _is_custom_design_device(name: str) -> bool:
    """Return whether a name is specific enough for a device, and is not a built-in topic."""
    words, generic = stem_content_words(name), load_email_lexicon_stems("devices.generic")
    vague_lists = ("devices.drawing_properties", "devices.qualifiers")
    if any(words <= generic | load_email_lexicon_stems(key) for key in vague_lists):
        return False
    builtin_terms = (term for topic in _load_builtin_topics() for term in topic.terms)
    return not any(words.issuperset(split_into_word_stems(term)) for term in builtin_terms)


def _iter_design_element_variants(paths: list[str]) -> Iterator[tuple[str, str]]:
    """Yield elements with their varieties: `callout.tip_strip.fill` makes a tip strip a callout."""
    for element, variety, *_ in (path.split(".") for path in paths if path.count(".") > 1):
        if len(stem_content_words(variety) - load_email_lexicon_stems("devices.generic")) > 1:
            yield element, _name_to_search_term(variety)


# Inferring the subjects of a rule


def _topic_for_rule_class(rule: Rule) -> str | None:
    by_class: dict[str, str] = lexicon.load_toml("email")["subjects"]["topic_by_rule_class"]
    return by_class.get(rule.facets.rule_class)


def _rule_applies_to_any_section(
    rule: Rule, short_id: str, subject: str, topics: Iterable[EmailContentTopic]
) -> bool:
    """Return whether a rule can apply to any section, whichever topics it names."""
    facets = rule.facets
    if (
        rule_sets_email_wide_limit(rule)
        or facets.rule_class == "accessibility"
        or _rule_forbids_topic(rule, topics)
    ):
        return True
    if any(_names_generic_section_part(label, topics) for label in (short_id, subject)):
        return True
    is_email_scoped = facets.entity["evaluation_scope"] == "email" and not _topic_for_rule_class(
        rule
    )
    # These facets are often set loosely. A device that starts both id and text overrides them.
    devices = (topic for topic in _find_topics_in_text(subject, topics) if topic.kind == "device")
    starts_with_device = any(
        _first_topic_mention_index(topic, split_into_word_stems(short_id)) == 0 for topic in devices
    )
    return (is_email_scoped or facets.rule_class == "assembly") and not starts_with_device


def _rule_forbids_topic(rule: Rule, topics: Iterable[EmailContentTopic]) -> bool:
    """Return whether a rule forbids a device. It then also applies to sections without one."""
    ban = lexicon.compile_named_regex("email", "subjects.ban").match(_first_line(rule.statement))
    if not ban:
        return False
    banned_list = "".join(ban.groups(""))
    banned = set(map(split_into_word_stems, re.split(r",| or | and ", banned_list)))
    return any(split_into_word_stems(term) in banned for topic in topics for term in topic.terms)


def _names_generic_section_part(label: str, topics: Iterable[EmailContentTopic]) -> bool:
    """Return whether a label names, besides a topic, something that any section has.

    "Buttons and links" does. "Callout headlines" and "text on photos" do not.
    """
    if not (named := _find_topics_in_text(label, topics)):
        return False
    text_parts = load_email_lexicon_stems("subjects.text_parts")
    words = split_into_word_stems(label.replace(",", " and "))
    before = words[: _first_topic_mention_index(named[0], words)]
    if text_parts.intersection(before) and load_email_lexicon_stems(
        "subjects.prepositions"
    ).isdisjoint(before):
        return True
    topic_words = {
        word for topic in named for term in topic.terms for word in split_into_word_stems(term)
    }
    common_parts = text_parts.union(
        load_email_lexicon_stems("subjects.misclassified"),
        load_email_lexicon_stems("subjects.other_common_parts"),
    )
    pairs = ({*words[n - 1 : n + 2]} for n, word in enumerate(words) if word in ("and", "or"))
    return any(pair & topic_words and pair & common_parts for pair in pairs)


def _keep_topics_limiting_rule(
    rule: Rule, named: list[EmailContentTopic]
) -> list[EmailContentTopic]:
    """Return those of the topics that a rule names that really limit where it applies."""
    # A callout has a header too, so a later mention of one is not the email's header.
    topics = [topic for topic in named if topic.name not in HEADER_AND_FOOTER]
    if len(topics) > _MAX_RULE_TOPICS or named[0].name in HEADER_AND_FOOTER:
        return []
    if rule.facets.governance and any(topic.name == "safety" for topic in topics):
        return []  # a duty to state the risks also applies to the sections that omit them
    effect = rule.facets.effect
    if "reserved_for" in effect and not _find_topics_in_text(str(effect.get("subject")), topics):
        return []  # what is reserved for a device is forbidden everywhere else
    return [topic for topic in topics if topic.name != "image"] or topics


def _find_mentioned_design_devices(
    rule: Rule, subjects: list[EmailContentTopic], topics: Mapping[str, EmailContentTopic]
) -> list[EmailContentTopic]:
    """Return the built-in devices that a rule about custom devices mentions.

    A blueprint may refer to a brand's own device by what it is used for.
    """
    if not subjects or not all(topic.is_custom for topic in subjects):
        return []
    builtin = (topic for topic in topics.values() if topic.kind == "device" and not topic.is_custom)
    return _find_topics_in_text(rule.statement, builtin)


def _find_topics_in_text(text: str, topics: Iterable[EmailContentTopic]) -> list[EmailContentTopic]:
    """Return the topics that a text names, in the order in which it names them."""
    phrases = PhraseIndex(text)
    named = (topic for topic in topics if phrases.find_first(topic.terms))
    return sorted(
        named, key=lambda topic: _first_topic_mention_index(topic, split_into_word_stems(text))
    )


def _first_topic_mention_index(topic: EmailContentTopic, words: tuple[str, ...]) -> int:
    """Return the index of the topic's first mention, or the number of words if there is none."""
    terms = [split_into_word_stems(term) for term in topic.terms]
    starts = (n for n in range(len(words)) for term in terms if words[n : n + len(term)] == term)
    return next(starts, len(words))


def _first_line(text: str) -> str:
    return expand_contractions(_LEADING_MARKUP.sub("", text.lower()).partition("\n")[0])


def _sentence_subject(text: str) -> str:
    """Return the grammatical subject of the first sentence, or "" if it is too long to be one."""
    subject = lexicon.compile_named_regex("email", "subjects.end").split(
        _first_line(text), maxsplit=1
    )[0]
    return subject if len(subject.split()) <= _MAX_SUBJECT_WORDS else ""
