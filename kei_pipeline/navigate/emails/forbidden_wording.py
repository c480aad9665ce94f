"""Find the words and characters that a brand forbids."""

import re
from collections.abc import Iterator

from kei_pipeline.navigate.emails.conditions import find_evidence, list_subjects
from kei_pipeline.navigate.emails.findings import Coverage, Fault
from kei_pipeline.navigate.emails.markup import EmailDocument, MappedText, Span
from kei_pipeline.navigate.emails.required_wording import compile_wording
from kei_pipeline.navigate.emails.sections import EmailScope
from kei_pipeline.navigate.emails.vocabulary import get_pattern, get_words
from kei_pipeline.navigate.emails.wording_rules import Ban
from kei_pipeline.sources.brands.rules import is_conditional_rule
from kei_pipeline.text.sentences import sentence_spans

_MIN_SINGULAR_LENGTH = 5  # "customers" also forbids "customer", but "news" does not forbid "new"


class ForbiddenWordingCheck:
    """`approved` are the brand's names and required wording, in which a banned word is allowed."""

    def __init__(self, bans: list[Ban], approved: list[str]) -> None:
        self._bans = [(ban, _compile_ban(ban, approved)) for ban in bans]
        self._approved = approved

    def run(
        self, document: EmailDocument, scope: EmailScope, coverage: Coverage
    ) -> Iterator[Fault]:
        for ban, pattern in self._bans:
            places = _find_places(ban, document, scope)
            if places is None:
                continue
            is_complete = get_pattern("wording.only_a_ban").fullmatch(ban.statement.masked)
            coverage.add(ban.rule, [ban.statement] if is_complete else ())
            why = (
                f"the brand does not use {ban.phrase}"
                if ban.pattern
                else f'the brand does not write "{ban.phrase}"'
            )
            for text in (document.visible, document.unseen):
                for match in pattern.finditer(text.prose):
                    span = text.locate(*match.span())
                    if any(p.has(span.start) for p in places) and self._is_fault(ban, text, match):
                        yield Fault(ban.rule, span, why)

    def _is_fault(self, ban: Ban, text: MappedText, match: re.Match[str]) -> bool:
        start = text.prose.rfind("\n", 0, match.start()) + 1
        end = text.prose.find("\n", match.end())
        end = len(text.prose) if end < 0 else end
        for phrase in self._approved:
            for use in compile_wording(phrase).finditer(text.prose, start, end):
                if use.start() <= match.start() < use.end() and len(use[0]) > len(match[0]):
                    return False
        if not ban.subject:
            return True
        sentence = next(s for s in sentence_spans(text.prose, start, end) if s[1] > match.start())
        return bool(find_evidence(list_subjects(ban.subject), text.prose[slice(*sentence)]))


def _compile_ban(ban: Ban, approved: list[str]) -> re.Pattern[str]:
    """Case matters if it is what is wrong, or in an acronym. A plain word has its inflections."""
    phrase = ban.phrase.replace("’", "'")
    if ban.pattern:
        return re.compile(ban.pattern)
    names = [name.lower() for name in approved]
    only_case_is_wrong = phrase.lower() in names
    if only_case_is_wrong or phrase.isupper():
        return re.compile(rf"(?<![\w-]){re.escape(phrase)}(?![\w-])")
    ending = ""
    if phrase.islower() and phrase[-1].isalpha():
        if re.search(rf"\w{{{_MIN_SINGULAR_LENGTH - 1}}}[^s]s$", phrase):
            phrase = phrase[:-1]
        ending = "(?:s|es|ed|(?<=e)d)?"
    only_spacing_is_wrong = any(
        re.sub(r"[ -]", " ", n) == re.sub(r"[ -]", " ", phrase.lower()) for n in names
    )
    words = (
        [re.escape(phrase)] if only_spacing_is_wrong else map(re.escape, re.split(r"[ -]", phrase))
    )
    return re.compile(rf"(?<![\w-]){'[ -]'.join(words)}{ending}(?!\w|-\w)", re.IGNORECASE)


def _find_places(ban: Ban, document: EmailDocument, scope: EmailScope) -> list[Span] | None:
    """Return where a ban holds, or None if that is unknown."""
    rule, place = ban.rule, ban.place
    selector = rule.selector.without("first_mention", "breakpoint")
    if selector.allowed("section_type") == ("cta",):
        selector, place = selector.without("section_type"), place or "link"
    places = [document.root.span]
    if selector.allowed("audience") or is_conditional_rule(rule._replace(selector=selector)):
        places = scope.list_certain_sections(rule)
        if not selector.allowed("audience"):
            types = selector.allowed("section_type")
            names = selector.allowed("campaign") or (*selector.allowed("content_tag"), *types)
            subjects = list_subjects(" or ".join(names))
            places += (p for p in scope.parts if find_evidence(subjects, document.visible.read(p)))
            places += [scope.footer] if "end_matter" in types else []
        if not places:
            return None
    tags = {
        "link": ("a", "button", "mj-button"),
        "heading": tuple(get_words("markup.headings")),
        "subject": ("title", "mj-title"),
    }
    if not place:
        return places
    elements = document.find_all(*tags[place])
    return [element.span for element in elements if any(p.has(element.start) for p in places)]
