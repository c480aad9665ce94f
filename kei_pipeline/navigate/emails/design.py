"""Check an email's colours, fonts, sizes and alt text."""

import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property

from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.emails.brand_values import WHITE, BrandValues, find_colours
from kei_pipeline.navigate.emails.findings import Coverage, Fault
from kei_pipeline.navigate.emails.markup import Element, EmailDocument, Span
from kei_pipeline.navigate.emails.rule_text import split_statements
from kei_pipeline.navigate.emails.sections import EmailScope
from kei_pipeline.navigate.emails.styles import StyleValue, find_style_values
from kei_pipeline.navigate.emails.vocabulary import get_pattern, get_words
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.implicit_rules import make_implicit_rule
from kei_pipeline.sources.brands.rules import is_conditional_rule

_MAX_RESET_PIXELS = 2  # a font or an image this small is a spacer or a tracking pixel
_SIZE_TOLERANCE = 0.4  # pixels, for sizes in points
_MIN_CONTAINER_WIDTH = 480


class DesignCheck:
    """The design tests of one brand."""

    def __init__(self, kb: BrandKnowledgeBase, rules: list[Rule]) -> None:
        self._kb, self._rules, self._values = kb, rules, BrandValues(kb)
        self._allows_font = cache(self._values.allows_font)
        self._allows_colour = cache(self._values.allows_colour)
        self._find_text_ban = cache(self._values.find_rule_against_text_in)
        self._find_colour_rules = cache(self._values.find_rules_using_colour)
        self._colour_rule = self._choose_rule("brand_colour", "colour", _count_colours)
        self._font_rule = self._choose_rule("brand_font", "font", self._count_fonts)
        self._size_rule = self._choose_rule("brand_size", "size", _count_text_sizes)
        alt_text = get_pattern("design.alt_text")
        self._alt_rule = max(
            (rule for rule in rules if alt_text.search(rule.statement)),
            key=lambda r: (not is_conditional_rule(r), r.statement.lower().count("image")),
            default=make_implicit_rule("brand_alt_text", kb.source),
        )

    def run(
        self, document: EmailDocument, scope: EmailScope, coverage: Coverage
    ) -> Iterator[Fault]:
        self._record_coverage(coverage)
        # A locked component cannot be edited, so its values are reported only in its own file.
        is_template = _squeeze(document.original) in self._templates
        styles = list(find_style_values(document))
        for value in styles:
            fault = self._check_value(document, scope, value)
            if fault and (is_template or not self._is_from_template(document, value.element)):
                coverage.add(fault.rule)
                yield fault
        yield from self._check_backgrounds(styles, scope, coverage)
        yield from self._check_width(document)
        for image in document.find_all(*get_words("markup.images")):
            if why := self._check_alt_text(document, image):
                yield Fault(self._alt_rule, image.start_tag, why)

    def _check_value(
        self, document: EmailDocument, scope: EmailScope, style: StyleValue
    ) -> Fault | None:
        element = style.element
        is_for_text = style.kind in ("font", "size") or (
            style.property == "color" and not (element and element.tag.startswith(("v:", "hr")))
        )
        if is_for_text and element and not document.visible.read(element.span):
            return None
        if style.kind == "colour":
            return self._check_colour(scope, style)
        if style.kind == "size":
            return self._check_size(style)
        if style.kind == "radius":
            return self._check_radius(document, style)
        if not self._values.states_fonts or self._allows_font(style.value):
            return None
        why = f"{style.value} is not one of the brand's fonts for email"
        return Fault(self._font_rule, style.span, why)

    def _check_colour(self, scope: EmailScope, style: StyleValue) -> Fault | None:
        colour, name = style.value, style.value.upper()
        if not self._values.palette:
            return None
        if not self._allows_colour(colour):
            nearest = self._values.find_nearest_colour(colour).upper()
            why = f"{name} is not one of the brand's colours; the nearest is {nearest}"
            return Fault(self._colour_rule, style.span, why, nearest)
        if style.property == "color" and (rule := self._find_text_ban(colour)):
            return Fault(rule, style.span, f"text must not be set in {name}")
        rules = self._find_colour_rules(colour) if colour != WHITE else []
        if rules and all(map(scope.is_for_another_campaign, rules)):
            why = f"{name} belongs to a campaign that this email is not part of"
            return Fault(rules[0], style.span, why)
        return None

    def _check_backgrounds(
        self, styles: list[StyleValue], scope: EmailScope, coverage: Coverage
    ) -> Iterator[Fault]:
        """A section that has backgrounds must have the one that a rule for its type gives it."""
        fills = [
            style
            for style in styles
            if style.kind == "colour" and re.search("background|bgcolor", style.property)
        ]
        for rule in self._rules:
            wanted = self._values.list_section_backgrounds(rule)
            for section in scope.list_sections_of_type(rule) if wanted else ():
                coverage.add(rule)
                used = [fill for fill in fills if section.has(fill.span.start)]
                is_on_brand = used and self._allows_colour(used[0].value)  # or it has a finding
                if is_on_brand and wanted.isdisjoint(fill.value for fill in used):
                    expected = " or ".join(colour.upper() for colour in sorted(wanted))
                    why = f"this section's background must be {expected}"
                    yield Fault(rule, used[0].span, why, expected)

    def _check_size(self, style: StyleValue) -> Fault | None:
        size, sizes = float(style.value), sorted(self._values.font_sizes)
        if size <= _MAX_RESET_PIXELS or any(abs(size - each) < _SIZE_TOLERANCE for each in sizes):
            return None
        if sizes:
            nearest = min(sizes, key=lambda each: abs(each - size))
            why = f"{size:g}px is not one of the brand's font sizes; the nearest is {nearest:g}px"
            return Fault(self._size_rule, style.span, why, f"{nearest:g}px")
        if size < (minimum := self._values.minimum_font_size):
            why = f"{size:g}px is below the brand's smallest font size, {minimum:g}px"
            return Fault(self._size_rule, style.span, why)
        return None

    def _check_radius(self, document: EmailDocument, style: StyleValue) -> Fault | None:
        radii, rule = self._values.button_radii
        if not rule or float(style.value) in radii or not _is_button(document, style.element):
            return None
        return Fault(rule, style.span, f"{style.value}px is not one of the brand's corner radii")

    def _check_width(self, document: EmailDocument) -> Iterator[Fault]:
        """The email's width is that of its outermost container with a fixed width."""
        widths = self._values.email_widths
        for element in document.find_all("mj-body", "table") if document.is_complete else ():
            width = re.fullmatch(r"(\d{3,4})(?:px)?", element.get("width"))
            if widths and width and int(width[1]) >= _MIN_CONTAINER_WIDTH:
                expected = max(widths)
                if int(width[1]) > expected:
                    value, start = element.attributes["width"]
                    why = f"the email is {width[1]}px wide, and the brand's are {expected}px"
                    yield Fault(widths[expected], Span(start, start + len(value)), why)
                return

    def _check_alt_text(self, document: EmailDocument, image: Element) -> str | None:
        sizes = [image.get("width"), image.get("height")]
        sizes += re.findall(r"(?<![\w-])(?:width|height)\s*:\s*(\d+px)", image.get("style"))
        is_pixel = any(re.fullmatch(rf"[0-{_MAX_RESET_PIXELS}](?:px)?", size) for size in sizes)
        is_marked = (
            image.get("role") in ("presentation", "none") or image.get("aria-hidden") == "true"
        )
        if image.get("alt") or image.hidden or image.unread or is_pixel or is_marked:
            return None
        if "alt" not in image.attributes:
            return "the image has no alt text"
        link = next((each for each in image.iter_ancestors() if each.tag == "a"), None)
        if image.get("href") or (link and not document.visible.read(link.span)):
            return "the image is a link, so its alt text must not be empty"
        name = image.get("src").rpartition("/")[2]
        if (
            get_pattern("markup.meaningful_image").search(name)
            and not get_pattern("markup.decorative_image").search(name)
            and not get_pattern("design.empty_alt").search(self._alt_rule.statement)
        ):
            return "the alt text of a photograph or logo is empty"
        return None

    def _record_coverage(self, coverage: Coverage) -> None:
        """A sentence is covered if all it says is to use only the listed values."""
        values = self._values
        for rule, is_tested in (
            (self._colour_rule, values.palette),
            (self._font_rule, values.states_fonts),
            (self._size_rule, values.font_sizes or values.minimum_font_size),
        ):
            if is_tested:
                statements = split_statements(rule.statement)
                is_closed = get_pattern("design.closed_list").search
                coverage.add(
                    rule, (s for s in statements if is_closed(s.text) and ":" not in s.text)
                )
        is_simple = get_pattern("design.only_alt_text").fullmatch
        statements = split_statements(self._alt_rule.statement)
        coverage.add(self._alt_rule, (s for s in statements if is_simple(s.text)))
        for other in (values.button_radii[1], *values.email_widths.values()):
            if other:
                coverage.add(other)

    def _choose_rule(self, implicit_id: str, topic: str, count: Callable[[Rule], int]) -> Rule:
        """Return the rule that allows only the listed values, or else the one that has the most."""

        def rank(rule: Rule) -> tuple[bool, bool, int]:
            is_closed = any(
                get_pattern("design.closed_list").search(statement.text)
                and get_pattern(f"design.{topic}").search(statement.text)
                for statement in split_statements(rule.statement)
            )
            return is_closed, bool(count(rule)) and not is_conditional_rule(rule), count(rule)

        best = max(self._rules, key=rank, default=None)
        return (
            best if best and any(rank(best)) else make_implicit_rule(implicit_id, self._kb.source)
        )

    def _count_fonts(self, rule: Rule) -> int:
        tokens = (self._kb.tokens.get(name, {}) for name in rule.facets.entity.get("token_ids", ()))
        words = re.findall(r"(?i)\b(?:fonts?|typefaces?|serif|fallback)\b", rule.statement)
        return len(words) + sum(token.get("token_type") == "font" for token in tokens)

    @cached_property
    def _templates(self) -> list[str]:
        approved = (t for t in self._kb.templates.values() if t.get("approved") is not False)
        return [_squeeze(str(template.get("body") or "")) for template in approved]

    def _is_from_template(self, document: EmailDocument, element: Element | None) -> bool:
        if element is None:
            return False
        markup = _squeeze(document.original[element.start : element.end])
        return any(markup in template for template in self._templates)


def _count_colours(rule: Rule) -> int:
    return len({colour for colour, _ in find_colours(rule.statement)})


def _count_text_sizes(rule: Rule) -> int:
    is_about_text = rule.facets.rule_class == "typography"
    return len(set(re.findall(r"\d+ ?p[xt]\b", rule.statement))) if is_about_text else 0


def _is_button(document: EmailDocument, element: Element | None) -> bool:
    if element is None or not (label := document.visible.read(element.span)):
        return False
    links = (child for child in element.children if child.tag == "a")
    return element.tag in ("a", "mj-button") or any(
        document.visible.read(link.span) == label for link in links
    )


def _squeeze(markup: str) -> str:
    return "".join(markup.split())
