"""Work out which roles or devices a rule is about, when it has no selector to say so."""

import re
from collections.abc import Iterable, Mapping

from kei_pipeline.navigate.facts.topics import Topic
from kei_pipeline.navigate.facts.words import Words, stems, telling, with_full_denials
from kei_pipeline.navigate.knowledge import FRAME, BrandRule, KnowledgeBase

_CLASS_TOPICS = {"iconography": "icon", "cta": "cta", "imagery": "image"}
_TEXT_PARTS = telling("headline heading subhead body title paragraph link")
_UNCLASSED = telling("logo wordmark trademark link")
"""Often classed with icons, images or buttons, and none of them."""
_COMMON_PARTS = _TEXT_PARTS | _UNCLASSED | telling("text copy footnote section background")
_PLACING = frozenset(stems("on in inside within over above below beside under"))
_SUBJECT_END = re.compile(
    r"[:;.(—]|\b(?:is|are|must|should|may|can|uses?|ha(?:s|ve)|never|always|sits?|follows?)\b"
)
_BAN = re.compile(
    r"(?:(?:never|do not) (?:use|add|include)|avoid|no) ([\w ,-]+)(?:[.;]|$)|([\w ,-]+) "
    r"(?:(?:is|are|must|should|may|can) (?:not|never) (?:be )?(?:permitted|allowed|used)|"
    r"(?:is|are) (?:prohibited|forbidden))(?:[.;]|$)"
)
_SUBJECT_WORDS = 6
_MOST_TOPICS = 2  # a rule that names more is a general one, with examples


def subjects_of(kb: KnowledgeBase, rule: BrandRule, topics: Mapping[str, Topic]) -> list[Topic]:
    """The topics that confine a rule; none if it may bind any section.

    Only what names the rule counts: its id, its element paths, the subject of its first sentence
    and its class. Its other words mention devices in passing.
    """
    slug, opening, known = kb.short_id(rule.id), _opening(rule.text), topics.values()
    if _is_general(rule, slug, opening, known):
        return []
    for name in (slug, rule.element_path, opening):
        if found := _named(name, known):
            confining = _confining(rule, found)
            return confining + _uses(rule, confining, topics)
    heads = [item["element_path"].partition(".")[0] for item in rule.assignments]
    if heads and all(_named(head, known) for head in heads):
        return _confining(rule, _named(", ".join(heads), known))
    if rule.rule_class in _CLASS_TOPICS and not telling(f"{slug} {opening}") & _UNCLASSED:
        return [topics[_CLASS_TOPICS[rule.rule_class]]]
    return []


def is_about_the_email(rule: BrandRule) -> bool:
    """Whether a rule counts things across sections, so that no one section can keep it."""
    return rule.data.get("constraint_type") == "cardinality" and rule.effect.get("per") == "email"


def is_about_the_frame(kb: KnowledgeBase, rule: BrandRule, topics: Mapping[str, Topic]) -> bool:
    """Whether a rule is for the header or the footer alone, by its selector or else its name."""
    if rule.section_types:
        return FRAME.issuperset(rule.section_types)
    names = (kb.short_id(rule.id), rule.element_path, _opening(rule.text))
    return any(found[0].name in FRAME for name in names if (found := _named(name, topics.values())))


def _is_general(rule: BrandRule, slug: str, opening: str, topics: Iterable[Topic]) -> bool:
    if is_about_the_email(rule) or rule.rule_class == "accessibility" or _bans(rule, topics):
        return True
    if any(_binds_more(name, _named(name, topics)) for name in (slug, opening)):
        return True
    whole = rule.data["evaluation_scope"] == "email" and rule.rule_class not in _CLASS_TOPICS
    # Those facets are often loosely given, so a device that heads both id and text outweighs them.
    devices = (topic for topic in _named(opening, topics) if topic.kind == "device")
    headed = any(_start(topic, stems(slug)) == 0 for topic in devices)
    return (whole or rule.rule_class == "assembly") and not headed


def _bans(rule: BrandRule, topics: Iterable[Topic]) -> bool:
    """A rule that forbids a device outright binds the sections that do not have it."""
    ban = _BAN.match(_first_line(rule.text))
    banned = {stems(item) for item in re.split(r",| or | and ", ban[1] or ban[2])} if ban else ()
    return any(stems(term) in banned for topic in topics for term in topic.terms)


def _named(text: str, topics: Iterable[Topic]) -> list[Topic]:
    """In the order in which the text names them."""
    words = Words(text)
    found = (topic for topic in topics if words.first_of(topic.terms))
    return sorted(found, key=lambda topic: _start(topic, stems(text)))


def _start(topic: Topic, words: tuple[str, ...]) -> int:
    terms = [stems(term) for term in topic.terms]
    starts = (n for n in range(len(words)) for term in terms if words[n : n + len(term)] == term)
    return next(starts, len(words))


def _first_line(text: str) -> str:
    line = re.sub(r"^\W*(?:\[[^\]]*\])?\W*", "", text.lower()).partition("\n")[0]
    return with_full_denials(line)


def _opening(text: str) -> str:
    subject = _SUBJECT_END.split(_first_line(text), maxsplit=1)[0]
    return subject if len(subject.split()) <= _SUBJECT_WORDS else ""


def _binds_more(name: str, found: list[Topic]) -> bool:
    """Any section has "buttons and links", but not "callout headlines" or "text on photos"."""
    if not found:
        return False
    words = stems(name.replace(",", " and "))
    before = words[: _start(found[0], words)]
    if _TEXT_PARTS.intersection(before) and _PLACING.isdisjoint(before):
        return True
    own = {word for topic in found for term in topic.terms for word in stems(term)}
    pairs = ({*words[n - 1 : n + 2]} for n, word in enumerate(words) if word in ("and", "or"))
    return any(pair & own and pair & _COMMON_PARTS for pair in pairs)


def _uses(rule: BrandRule, found: list[Topic], topics: Mapping[str, Topic]) -> list[Topic]:
    """A plan may name a brand's own device by what it is used for, which its rule tells."""
    if not found or not all(topic.own for topic in found):
        return []
    usual = (topic for topic in topics.values() if topic.kind == "device" and not topic.own)
    return _named(rule.text, usual)


def _confining(rule: BrandRule, named: list[Topic]) -> list[Topic]:
    found = [topic for topic in named if topic.name not in FRAME]  # a callout has a header too
    if len(found) > _MOST_TOPICS or named[0].name in FRAME:
        return []
    if rule.governance and any(topic.name == "safety" for topic in found):
        return []  # a duty to give the risks binds the sections that leave them out
    if "reserved_for" in rule.effect and not _named(str(rule.effect.get("subject")), found):
        return []  # what is reserved for a device is forbidden everywhere else
    return [topic for topic in found if topic.name != "image"] or found
