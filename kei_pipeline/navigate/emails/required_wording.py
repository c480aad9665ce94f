"""Check that an email has the wording that its brand requires, word for word."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from kei_pipeline.navigate.copy_check import PLACEHOLDER
from kei_pipeline.navigate.emails.conditions import find_evidence, is_unconditional, list_subjects
from kei_pipeline.navigate.emails.findings import Coverage, Fault
from kei_pipeline.navigate.emails.markup import MASK, EmailDocument, Span
from kei_pipeline.navigate.emails.sections import EmailScope
from kei_pipeline.navigate.emails.vocabulary import get_pattern
from kei_pipeline.navigate.emails.wording_rules import MIN_STATEMENT_WORDS, Requirement
from kei_pipeline.text.sentences import sentence_spans, split_sentences
from kei_pipeline.text.words import split_words

_WORD = re.compile(r"[^\W_]+")
_MIN_SIMILARITY = 0.75
_MIN_SIMILARITY_IF_REQUIRED = 0.55  # it is a fault anyway, so this only chooses the place
_MIN_SIMILAR_WORDS = 5  # shorter wording resembles too much by chance
_MAX_SENTENCES = 8


@lru_cache(maxsize=4096)
def compile_wording(wording: str) -> re.Pattern[str]:
    """Match the words in order, in any case and with any punctuation. `[Name]` is any text."""
    parts = (_WORD.findall(part) for part in PLACEHOLDER.split(wording))
    body = r"\b[^\n]{0,120}?\b".join(r"[\W_]+".join(words) for words in parts if words)
    return re.compile(rf"(?<![^\W_]){body}(?![^\W_])" if body else r"(?!)", re.IGNORECASE)


class RequiredWordingCheck:
    def __init__(
        self, document: EmailDocument, scope: EmailScope, requirements: list[Requirement]
    ) -> None:
        self._document, self._scope, self._requirements = document, scope, requirements
        self._visible = document.visible
        # Approved wording is no evidence of a claim, and no altered form of other wording.
        self._copy = self._visible.text
        for each in requirements:
            if len(split_words(each.wording)) >= MIN_STATEMENT_WORDS and not each.is_optional:
                self._copy = compile_wording(each.wording).sub(
                    lambda m: " " * len(m[0]), self._copy
                )

    def run(self, coverage: Coverage) -> Iterator[Fault]:
        reported = set()
        for each in self._requirements:
            is_term = len(split_words(each.wording)) < MIN_STATEMENT_WORDS
            if is_term and not (self._is_always_required(each) and each.statement):
                continue
            text = self._visible.text
            if get_pattern("wording.hidden_place").search(each.rule.statement):
                text += f"\n{self._document.unseen.text}"
            is_present = compile_wording(each.wording).search(text)
            fault = self._check_place(each) if is_present else self._check_absent(each)
            # Words cannot prove that an email makes no claim, so such a rule is not complete.
            is_decided = fault or (is_present and not _rule_says_where(each))
            coverage.add(each.rule, [each.statement] if each.statement and is_decided else ())
            if fault and (key := tuple(split_words(each.wording))) not in reported:
                reported.add(key)
                yield fault

    def _check_absent(self, each: Requirement) -> Fault | None:
        place = self._find_trigger(each)
        is_long = len(split_words(each.wording)) >= _MIN_SIMILAR_WORDS
        threshold = _MIN_SIMILARITY_IF_REQUIRED if place else _MIN_SIMILARITY
        if (place or is_long) and (span := self._find_altered(each.wording, threshold)):
            why = f'the required wording is altered; it must read "{each.wording}"'
            return Fault(each.rule, span, why, each.wording)
        why = f'required wording is missing: "{each.wording}"'
        return Fault(each.rule, place, why, each.wording) if place else None

    def _check_place(self, each: Requirement) -> Fault | None:
        """With a blueprint, wording that belongs next to something must be in its section."""
        if each.is_optional or not _rule_says_where(each) or self._is_always_required(each):
            return None
        for section in self._scope.list_certain_sections(each.rule, targeted=True):
            evidence = self._find_evidence(each, section)
            if evidence and not compile_wording(each.wording).search(self._visible.read(section)):
                why = f'required wording is missing from this section: "{each.wording}"'
                return Fault(each.rule, evidence, why, each.wording)
        return None

    def _find_trigger(self, each: Requirement) -> Span | None:
        """Return the part of the email that makes the wording required, if any does."""
        document, scope = self._document, self._scope
        if each.is_optional or not document.is_complete or not self._is_in_campaign(each):
            return None
        is_address = "address" in each.rule.statement.lower() and re.search(r"\d", each.wording)
        if is_address and get_pattern("markup.address_value").search(document.original):
            return None
        if each.rule.selector.allowed("audience") and not scope.list_certain_sections(each.rule):
            return None
        if self._is_always_required(each):
            return scope.closing_tag
        for part in (*scope.sections.values(), *scope.parts):
            if not scope.footer.has(part.start) and (evidence := self._find_evidence(each, part)):
                return evidence
        if each.rule.selector.allowed("content_tag") or each.rule.selector.allowed("section_type"):
            sections = scope.list_certain_sections(each.rule, targeted=True)
            return next(filter(None, map(self._locate_first_line, sections)), None)
        return None

    def _is_always_required(self, each: Requirement) -> bool:
        if each.campaign:
            return not any(list_subjects(c, each.campaign) for c in each.conditions)
        return any(map(is_unconditional, each.conditions))

    def _is_in_campaign(self, each: Requirement) -> bool:
        """Without a blueprint, an email is in a campaign if it has the name in capitals."""
        plan = self._scope.plan
        if not each.campaign:
            return True
        name = compile_wording(each.campaign)
        if plan and plan.blueprint.campaign:
            return bool(name.search(plan.blueprint.campaign))
        uses = name.finditer(f"{self._visible.text}\n{self._document.unseen.text}")
        return any(not use[0].islower() for use in uses)

    def _find_evidence(self, each: Requirement, part: Span) -> Span | None:
        start, end = self._visible.find_range(part)
        for condition in each.conditions:
            if found := find_evidence(
                list_subjects(condition, each.campaign), self._copy[start:end]
            ):
                return self._visible.locate(start + found[0], start + found[1])
        return None

    def _locate_first_line(self, part: Span) -> Span | None:
        line = re.compile(r"\S.*").search(self._visible.text, *self._visible.find_range(part))
        return self._visible.locate(*line.span()) if line else None

    def _find_altered(self, wording: str, threshold: float) -> Span | None:
        """Return the sentences that are most like the wording, or that are a whole part of it."""
        wanted = split_words(PLACEHOLDER.sub(" ", wording))
        counts, matcher = Counter(wanted), SequenceMatcher(b=wanted, autojunk=False)
        own_sentences = [split_words(sentence) for sentence in split_sentences(wording)]
        best, found = threshold, None
        for start, end in self._iter_passages(len(own_sentences) + 1):
            words = split_words(self._copy[start:end])
            if not counts.keys() & words:
                continue
            matcher.set_seq1(words)
            ratio = matcher.ratio() if matcher.quick_ratio() >= best else 0
            if MASK in self._copy[start:end] and not Counter(words) - counts and ratio:
                return None  # a merge tag supplies the rest
            if words in own_sentences and len(words) >= _MIN_SIMILAR_WORDS - 1:
                ratio = max(ratio, threshold)
            if ratio > best or (ratio == best and not found):
                best, found = ratio, self._visible.locate(start, end)
        return found

    def _iter_passages(self, max_sentences: int) -> Iterator[tuple[int, int]]:
        """Yield each run of sentences in the copy."""
        spans = [
            sentence.span()
            for line in re.finditer(r"[^\n]+", self._copy)
            for span in sentence_spans(self._copy, *line.span())
            if (sentence := re.compile(r"\w(?:.*\S)?").search(self._copy, *span))
        ]
        for index, (start, _) in enumerate(spans):
            for _, end in spans[index : index + min(max_sentences, _MAX_SENTENCES)]:
                yield start, end


def _rule_says_where(each: Requirement) -> bool:
    prose = compile_wording(each.wording).sub("", each.rule.statement)
    return bool(get_pattern("wording.placement").search(prose))
