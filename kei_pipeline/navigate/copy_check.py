"""Check a blueprint's copy against the brand's required wording and names.

A blueprint is JSON, so a finding is located by its section rather than by its line.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from kei_pipeline.navigate.brand.names import BrandNames
from kei_pipeline.navigate.facts.email_plan import EmailPlan
from kei_pipeline.navigate.facts.topics import is_about_header_or_footer
from kei_pipeline.navigate.resolve import ResolvedRuleSets
from kei_pipeline.records import Finding, PackItemChoice, Rule
from kei_pipeline.rulebook.guards.checked_text import CheckedText
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.text_matching import find_guard_violations
from kei_pipeline.sources.brands.blueprints import BlueprintSection
from kei_pipeline.sources.brands.implicit_rules import IMPLICIT_RULES
from kei_pipeline.text.sentences import split_sentences

BRAND_NAME_RULE = Rule(
    id="brand_name",
    name="Brand names",
    statement=IMPLICIT_RULES["brand_name"],
    fragment="",
    source="",
    line=1,
)
"""The implicit rule that a finding about a name cites."""

_WORD = re.compile(r"[^\W_]+")
_ELLIPSIS = re.compile(r"…|\.\.\.")
PLACEHOLDER = re.compile(rf"\[[^\]]*\]|\{{+[^}}]*\}}+|<[^>]*>|\b[Xx]{{1,4}}\b|{_ELLIPSIS.pattern}")
"""What stands for any text in required wording."""
_MIN_STATEMENT_WORDS = 4  # shorter wording is a term, which a section does not have to use
_MIN_STATEMENT_SIMILARITY = 0.75
_MIN_TERM_SIMILARITY = 0.85


def check_email_copy(plan: EmailPlan, resolved: ResolvedRuleSets) -> list[Finding]:
    """Return the findings about the whole email, then those of each section in order."""
    sections = [section for section in plan.blueprint.sections if section.id in resolved.packs]
    findings = list(_check_brand_name_spelling(plan, sections))
    for rule in plan.kb.in_force:
        for wording in list_required_wordings(rule):
            choices = {s: c for s in sections if (c := resolved.find_choice(s.id, rule.id))}
            findings += _RequiredWordingCheck(plan, rule).run(wording, choices)
    order = {section.id: index for index, section in enumerate(sections)}
    return sorted(dict.fromkeys(findings), key=lambda finding: order.get(finding.section, -1))


def copy_finding_to_json(finding: Finding) -> dict[str, Any]:
    """Return a finding as an entry of `copy_findings` in `result.json`."""
    is_about_name = finding.rule is BRAND_NAME_RULE
    return {
        "section_id": finding.section or None,
        "kind": "brand_name" if is_about_name else "near_miss" if finding.quote else "missing",
        "rule_id": None if is_about_name else finding.rule.id,
        "expected": finding.expected,
        "quote": finding.quote or None,
        "why": finding.why,
    }


class _RequiredWordingCheck:
    """Checks the wording that one rule requires. A finding with no quote means it is missing."""

    def __init__(self, plan: EmailPlan, rule: Rule) -> None:
        self._plan = plan
        self._rule = rule

    def run(
        self, wording: str, choices: dict[BlueprintSection, PackItemChoice[str]]
    ) -> Iterator[Finding]:
        """Check the sections that were given the rule.

        A targeted statement must be in each section, and an email-wide one in any section.
        """
        if len(wording.split()) < _MIN_STATEMENT_WORDS:
            for section in choices:
                yield from self._check_term(wording, section)
            return
        is_alike = len({choice.uncertain for choice in choices.values()}) == 1
        is_email_wide = is_alike and any(choice.shared for choice in choices.values())
        for group in [list(choices)] if is_email_wide else [[section] for section in choices]:
            is_certain = not all(choices[section].uncertain for section in group)
            for finding in self._check_statement(wording, group):
                if finding.quote or (is_certain and self._must_be_present()):
                    yield finding

    def _check_term(self, term: str, section: BlueprintSection) -> Iterator[Finding]:
        for quote in _find_similar_wording_spans(
            term, _visible_section_text(section), _MIN_TERM_SIMILARITY
        ):
            if not self._contains(quote, term):
                yield self._report_near_miss(section.id, term, quote)

    def _check_statement(self, wording: str, group: list[BlueprintSection]) -> list[Finding]:
        """Check the whole wording, but report single sentences if only some are wrong."""
        if any(self._contains(_visible_section_text(section), wording) for section in group):
            return []
        sentences = split_sentences(wording)
        by_sentence = []
        if len(sentences) > 1:
            by_sentence = [f for part in sentences for f in self._check_statement(part, group)]
        missing_count = sum(not finding.quote for finding in by_sentence)
        for section in () if missing_count else group:
            copy = _visible_section_text(section)
            if quotes := _find_similar_wording_spans(wording, copy, _MIN_STATEMENT_SIMILARITY):
                return [self._report_near_miss(section.id, wording, quotes[0])]
        if len(sentences) > 1 and missing_count < len(sentences):
            return by_sentence
        return [self._report_missing(group[0].id if len(group) == 1 else "", wording)]

    def _contains(self, copy: str, wording: str) -> bool:
        """Run the wording as a guard. A placeholder such as `[Name]` matches anything."""
        match = self._rule.facets.governance.get("match")
        is_exact = not isinstance(match, dict) or match.get("method", "exact") == "exact"
        parts = (part.strip(" *†‡§") for part in PLACEHOLDER.split(wording))
        required = tuple(part for part in parts if _WORD.search(part))
        guard = Guard(required=required, match_case=is_exact, in_code=True, whole_text=True)
        return not find_guard_violations(guard, CheckedText(copy, "prose", None))

    def _must_be_present(self) -> bool:
        """The header and footer supply their own wording, and an approved claim is optional."""
        is_supplied = is_about_header_or_footer(self._plan.kb, self._rule, self._plan.topics)
        return not is_supplied and not is_optional_wording(self._rule)

    def _report_missing(self, section_id: str, wording: str) -> Finding:
        why = "required wording is missing"
        if trigger := self._rule.facets.effect.get("trigger"):
            why += f" (required when: {trigger})"
        return _make_email_copy_finding(self._plan, self._rule, section_id, wording, "", why)

    def _report_near_miss(self, section_id: str, wording: str, quote: str) -> Finding:
        why = "nearly the required wording"
        if _WORD.findall(wording.lower()) == _WORD.findall(quote.lower()):
            why += ", except for case or punctuation"
        return _make_email_copy_finding(self._plan, self._rule, section_id, wording, quote, why)


def _check_brand_name_spelling(
    plan: EmailPlan, sections: list[BlueprintSection]
) -> Iterator[Finding]:
    """Report misspellings anywhere in the blueprint, but wrong case only in what readers see."""
    texts = [("", "", plan.blueprint.summary)]
    for section in sections:
        notes = f"{section.summary}\n{section.clinical_fact}\n{section.design_concept}"
        texts.append((section.id, _visible_section_text(section), notes))
    brand_names = BrandNames(plan.kb)
    for name in brand_names.names:
        for section_id, copy, notes in texts:
            for quote in brand_names.find_misspellings(name, f"{copy}\n\n{notes}"):
                why = f"looks like a misspelling of {name}"
                yield _make_email_copy_finding(plan, BRAND_NAME_RULE, section_id, name, quote, why)
            for quote in brand_names.find_wrong_forms(name, copy):
                why = f"the brand writes {name}"
                yield _make_email_copy_finding(plan, BRAND_NAME_RULE, section_id, name, quote, why)


def _make_email_copy_finding(
    plan: EmailPlan, rule: Rule, section_id: str, expected: str, quote: str, why: str
) -> Finding:
    path = plan.blueprint.path
    return Finding(rule, path, 1, 1, quote, why, "guard", section=section_id, expected=expected)


def list_required_wordings(rule: Rule) -> list[str]:
    """Return the rule's required wording. An ellipsis matches anything, so it is split there."""
    wording = rule.facets.governance.get("preferred_form")
    if not wording and rule.facets.entity.get("constraint_type") == "verbatim_content":
        wording = rule.facets.effect.get("content")
    parts = _ELLIPSIS.split(wording) if isinstance(wording, str) else []
    return [part.strip() for part in parts if _WORD.search(PLACEHOLDER.sub("", part))]


def is_optional_wording(rule: Rule) -> bool:
    """Return whether a rule's wording need not appear, as with an approved claim."""
    governance = rule.facets.governance
    verdict = governance.get("verdict")
    is_claim = governance.get("gov_type") == "mlr_claim" and verdict == "verbatim_only"
    return is_claim or verdict in ("forbidden", "allowed")


def _visible_section_text(section: BlueprintSection) -> str:
    return f"{section.headline}\n\n{section.copy}"


def _find_similar_wording_spans(wording: str, copy: str, min_similarity: float) -> list[str]:
    """Return the parts of the copy that resemble the wording, best first, without overlaps."""
    wanted = _WORD.findall(PLACEHOLDER.sub("", wording).lower())
    by_letter = len(wanted) <= _MIN_STATEMENT_WORDS
    matcher = SequenceMatcher(b=list(" ".join(wanted)) if by_letter else wanted, autojunk=False)
    words, candidates = list(_WORD.finditer(copy)), []
    for first in range(len(words)):
        for size in range(max(len(wanted) - 2, 1), len(wanted) + 3):
            window = words[first : first + size]
            lowercase = [word[0].lower() for word in window]
            matcher.set_seq1(list(" ".join(lowercase)) if by_letter else lowercase)
            if matcher.quick_ratio() >= min_similarity and matcher.ratio() >= min_similarity:
                candidates.append((-matcher.ratio(), window[0].start(), window[-1].end()))
    spans: list[tuple[int, int]] = []
    for _, start, end in sorted(candidates):
        if all(end <= other_start or other_end <= start for other_start, other_end in spans):
            has_final_punctuation = copy.startswith(wording[-1], end)
            spans.append((start, end + has_final_punctuation))
    return [copy[start:end] for start, end in spans]
