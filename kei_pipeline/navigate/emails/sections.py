"""Divide an email into parts, match them to a blueprint's sections, and say where a rule holds."""

from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from kei_pipeline.navigate.emails.markup import Element, EmailDocument, Span
from kei_pipeline.navigate.emails.vocabulary import get_pattern, get_words
from kei_pipeline.navigate.resolve import OVERRIDE_REASON, ResolvedRuleSets
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.blueprints import Blueprint, BlueprintSection
from kei_pipeline.text.words import split_words

_MAX_PART_SHARE = 0.6  # of the email's text; an element with more is a wrapper
_MIN_HEADLINE_SIMILARITY = 0.8
_NAMING_ATTRIBUTES = ("id", "data-section", "data-section-id", "css-class", "class")
_PARAGRAPHS = frozenset({"p", "ul", "ol", "blockquote", "h3", "h4", "h5", "h6"})


class NavigatedBlueprint(NamedTuple):
    blueprint: Blueprint
    resolved: ResolvedRuleSets
    section_types: Mapping[str, Collection[str]]
    """By section id, the types that the blueprint itself names."""


class EmailScope:
    """The parts of one email, and the rules that its blueprint, if it has one, gives to each."""

    def __init__(self, document: EmailDocument, plan: NavigatedBlueprint | None = None) -> None:
        self._document, self.plan = document, plan
        self._elements = list(_find_parts(document))
        starts = [0, *(element.start for element in self._elements[1:]), len(document.source)]
        self.parts = [Span(*pair) for pair in pairwise(starts)]
        self._footer = next(filter(self._is_footer, self._elements[1:][-3:]), None)
        self.sections = self._match_sections(plan.blueprint) if plan else {}
        """The place of each section of the blueprint that was found."""

    @property
    def footer(self) -> Span:
        """From the footer to the end of the file. It is empty if no footer was found."""
        end = len(self._document.source)
        return Span(self._footer.start if self._footer else end, end)

    @property
    def closing_tag(self) -> Span:
        """Where to report what is missing from the footer, or from the whole email."""
        last = self._footer or (self._elements or self._document.elements)[-1]
        return last.start_tag

    def find_section(self, offset: int) -> str:
        return next((name for name, span in self.sections.items() if span.has(offset)), "")

    def excludes(self, rule: Rule) -> bool:
        """Return whether the blueprint gives a rule to no section."""
        if self.plan is None:
            return False
        resolved = self.plan.resolved
        return not any(resolved.find_choice(name, rule.id) for name in resolved.packs)

    def is_overridden(self, rule: Rule) -> bool:
        """Return whether a reviewer has excluded a rule."""
        packs = self.plan.resolved.packs.values() if self.plan else ()
        reasons = (c.reason for pack in packs for c in pack.left_out if c.item == rule.id)
        return any(reason.startswith(OVERRIDE_REASON) for reason in reasons) and self.excludes(rule)

    def is_for_another_campaign(self, rule: Rule) -> bool:
        return bool(rule.selector.allowed("campaign")) and self.excludes(rule)

    def list_certain_sections(self, rule: Rule, *, targeted: bool = False) -> list[Span]:
        """Return the sections that the blueprint gives a rule to without a doubt."""
        return [
            span
            for name, span in self.sections.items()
            if self.plan and (choice := self.plan.resolved.find_choice(name, rule.id))
            if not choice.uncertain and not (targeted and choice.shared)
        ]

    def list_sections_of_type(self, rule: Rule) -> list[Span]:
        """Return those of a rule's certain sections whose plan names the rule's section type."""
        types = set(rule.selector.allowed("section_type"))
        certain = self.list_certain_sections(rule, targeted=True)
        return [
            span
            for name, span in self.sections.items()
            if self.plan and span in certain and types.intersection(self.plan.section_types[name])
        ]

    def _is_footer(self, element: Element) -> bool:
        markup = self._document.original[element.start : element.end]
        return element.tag == "footer" or bool(get_pattern("markup.footer").search(markup))

    def _match_sections(self, blueprint: Blueprint) -> dict[str, Span]:
        """A section runs to the next one or to the footer, unless an element is named after it."""
        found: dict[str, Span] = {}
        for find in (self._find_by_name, self._find_by_comment, self._find_by_headline):
            for section in blueprint.sections:
                taken = {span.start for span in found.values()}
                if section.id not in found and (span := find(section)) and span.start not in taken:
                    found[section.id] = span
        starts = sorted({*(span.start for span in found.values()), *self.footer})
        return {
            name: Span(start, min([end, *(other for other in starts if other > start)]))
            for name, (start, end) in found.items()
        }

    def _find_by_name(self, section: BlueprintSection) -> Span | None:
        wanted = _to_name(section.id)
        for attribute in _NAMING_ATTRIBUTES:
            for element in self._document.elements:
                is_part = "class" not in attribute or element in self._elements
                if is_part and wanted in map(_to_name, element.get(attribute).split()):
                    has_text = self._document.visible.read(element.span)
                    is_label = not has_text or element.tag in get_words("markup.headings")
                    return Span(element.start, self.footer.end) if is_label else element.span
        return None

    def _find_by_comment(self, section: BlueprintSection) -> Span | None:
        wanted = _to_name(section.id)
        for offset, comment in self._document.comments:
            if wanted in map(_to_name, (comment, *comment.split(":"))):
                return Span(offset, self.footer.end)
        return None

    def _find_by_headline(self, section: BlueprintSection) -> Span | None:
        matcher = SequenceMatcher(b=" ".join(split_words(section.headline)))

        def similarity(part: Span) -> float:
            ratios = [0.0]
            for line in self._document.visible.read(part).split("\n"):
                matcher.set_seq1(" ".join(split_words(line)))
                if matcher.real_quick_ratio() >= _MIN_HEADLINE_SIMILARITY:
                    ratios.append(matcher.ratio())
            return max(ratios)

        best = max(self.parts, key=similarity)
        is_found = section.headline and similarity(best) >= _MIN_HEADLINE_SIMILARITY
        return Span(best.start, self.footer.end) if is_found else None


def _to_name(text: str) -> list[str]:
    """Return the words of a name. `<!-- Section 2: Hero -->` and `id="hero-section"` give one."""
    words = split_words(text)
    return [
        w for w in words if w not in get_words("markup.label_words") and not w.isdigit()
    ] or words


def _find_parts(document: EmailDocument) -> Iterator[Element]:
    """Yield the element that starts each part: MJML's sections, or the blocks inside wrappers."""
    if sections := document.find_all("mj-section", "mj-hero"):
        yield from (section for section in sections if not section.unread)
        return
    headings = [heading.start for heading in document.find_all("h1", "h2")]
    pending = [document.root]
    while pending:
        element = pending.pop()
        size = len(document.visible.read(element.span))
        is_wrapper = size > _MAX_PART_SHARE * len(document.visible.text)
        if element.children and (is_wrapper or sum(map(element.span.has, headings)) > 1):
            pending += reversed(element.children)
        elif size and element.tag not in _PARAGRAPHS | get_words("markup.inline"):
            yield element
