"""Run every test of a brand on one email."""

from collections.abc import Iterable
from typing import NamedTuple

from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.emails.design import DesignCheck
from kei_pipeline.navigate.emails.findings import Coverage, Fault
from kei_pipeline.navigate.emails.forbidden_wording import ForbiddenWordingCheck
from kei_pipeline.navigate.emails.markup import EmailDocument
from kei_pipeline.navigate.emails.names import NameCheck
from kei_pipeline.navigate.emails.required_wording import RequiredWordingCheck
from kei_pipeline.navigate.emails.rule_text import split_statements
from kei_pipeline.navigate.emails.sections import EmailScope, NavigatedBlueprint
from kei_pipeline.navigate.emails.wording_rules import read_bans, read_requirements
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding, Rule
from kei_pipeline.text.lines import LineIndex


class EmailCheckResult(NamedTuple):
    findings: list[Finding]
    rules: list[Rule]
    """The rules that may apply to the email."""
    coverage: Coverage
    warnings: list[Notice]


class EmailChecker:
    """Checks any number of emails against one brand."""

    def __init__(self, kb: BrandKnowledgeBase) -> None:
        self._rules = [rule for rule in kb.in_force if _is_for_email(rule)]
        bans = [ban for rule in self._rules for ban in read_bans(rule)]
        self._requirements = [each for rule in self._rules for each in read_requirements(rule)]
        self._design = DesignCheck(kb, self._rules)
        self._names = NameCheck(kb, self._rules, bans)
        banned = {ban.phrase for ban in bans}
        quotes = (q for r in self._rules for s in split_statements(r.statement) for q in s.quotes)
        approved = [quote for quote in quotes if quote.strip(" ,.;…") not in banned]
        approved += (*self._names.names, *(each.wording for each in self._requirements))
        self._forbidden = ForbiddenWordingCheck(bans, list(dict.fromkeys(approved)))

    def check(
        self, path: str, text: str, plan: NavigatedBlueprint | None = None
    ) -> EmailCheckResult:
        document, coverage = EmailDocument(text), Coverage()
        scope = EmailScope(document, plan)
        wording = _drop_overlaps(
            [*self._forbidden.run(document, scope, coverage), *self._names.run(document, coverage)]
        )
        faults = [
            *self._design.run(document, scope, coverage),
            *wording,
            *RequiredWordingCheck(document, scope, self._requirements).run(coverage),
        ]
        faults = [fault for fault in faults if not scope.is_overridden(fault.rule)]
        lines = LineIndex(text)
        findings = [
            Finding(
                fault.rule,
                path,
                *lines.position(fault.span.start),
                quote=text[slice(*fault.span)],
                why=fault.why,
                by="guard",
                section=scope.find_section(fault.span.start),
                expected=fault.expected,
            )
            for fault in _join_faults_in_one_place(faults)
        ]
        rules = [r for r in self._rules if r.id in coverage.tested or not scope.excludes(r)]
        return EmailCheckResult(findings, rules, coverage, _list_warnings(path, document, scope))


def _is_for_email(rule: Rule) -> bool:
    return "email" in (rule.selector.allowed("content_type") or ("email",))


def _drop_overlaps(faults: Iterable[Fault]) -> list[Fault]:
    """Report each word once, although it may be both forbidden and a misspelled name."""
    kept, covered = [], set[int]()
    for fault in faults:
        if covered.isdisjoint(range(*fault.span)):
            covered.update(range(*fault.span))
            kept.append(fault)
    return kept


def _join_faults_in_one_place(faults: Iterable[Fault]) -> list[Fault]:
    """A report has one finding for a rule at a place, so it must give all the reasons."""
    joined: dict[tuple[str, int], Fault] = {}
    for fault in faults:
        first = joined.setdefault((fault.rule.id, fault.span.start), fault)
        if fault.why not in first.why:
            joined[fault.rule.id, fault.span.start] = first._replace(
                why=f"{first.why}; {fault.why}"
            )
    return list(joined.values())


def _list_warnings(path: str, document: EmailDocument, scope: EmailScope) -> list[Notice]:
    messages = [
        f"the section '{section.id}' of the blueprint was not found, so its own rules were not"
        " applied; give an element that id, or put it in a comment"
        for section in (scope.plan.blueprint.sections if scope.plan else ())
        if section.id not in scope.sections
    ]
    if not document.is_complete:
        messages.append("this is only a part of an email, so missing wording is not reported")
    return [Notice(path, None, message) for message in messages]
