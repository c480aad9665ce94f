"""Decide, without a model, which sections a rule applies to, and whether it is email-wide.

A rule's selector is evaluated against the facts of each section. The reasons that are produced
here appear in results, briefs and prompts.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.knowledge import HEADER_AND_FOOTER
from kei_pipeline.navigate.facts.email_plan import EmailPlan, EmailSectionPlan
from kei_pipeline.navigate.facts.evidence import Evidence, find_cues
from kei_pipeline.navigate.facts.predicates import (
    gather_selector_facts,
    list_candidate_section_classes,
    list_first_mention_terms,
)
from kei_pipeline.navigate.facts.stated import is_stated_absent
from kei_pipeline.navigate.facts.topics import (
    find_topics_of_whole_rule,
    infer_rule_topics,
    is_general_rule,
    rule_sets_email_wide_limit,
)
from kei_pipeline.records import Answer, Rule, Selector, SelectorFacts
from kei_pipeline.rulebook.selectors import evaluate_selector
from kei_pipeline.sources.brands.rules import (
    ACTIVE_STATUSES,
    EMAIL_FACTS,
    get_brand_rule_conditions,
    is_conditional_rule,
)

_HEADER_AND_FOOTER_FACTS = (*EMAIL_FACTS, "campaign", "content_tag")
"""A blueprint does not describe the header or footer, so no other fact can exclude their rules."""
_CONTENT_FACTS = ("section_type", "subject", "content_tag")
_STRONGEST_FIRST = ("yes", "unknown", "no")


@dataclass(frozen=True)
class RuleApplicability:
    """Whether a rule applies to a section, and why."""

    answer: Answer
    reason: str
    email_wide: bool = False
    highlighted: bool = False
    """Whether an email-wide rule matters more in this section than in others."""
    is_precaution: bool = False
    """Whether nothing suggests that the rule applies, and it is kept only because it is hard."""


def evaluate_rule_applicability(
    plan: EmailPlan, rule: Rule, assigned_types: Mapping[str, Collection[str]] | None = None
) -> dict[str, RuleApplicability]:
    """Return a rule's verdict for each section id.

    `assigned_types` has, by section id, further section types that a navigator has chosen.
    """
    if successor := plan.kb.successors.get(rule.id):
        return dict.fromkeys(plan.sections, RuleApplicability("no", f"superseded by {successor}"))
    if rule.facets.status not in ACTIVE_STATUSES:
        return dict.fromkeys(
            plan.sections, RuleApplicability("no", f"the rule is {rule.facets.status}")
        )
    selector = _refine_rule_selector(plan, rule)
    sections = {
        name: replace(section, assigned_types=frozenset((assigned_types or {}).get(name, ())))
        for name, section in plan.sections.items()
    }
    evidence = _find_evidence(plan, rule)
    guesses = {
        name: _guess_applicability(plan, rule, selector, section, evidence.get(name))
        for name, section in sections.items()
    }
    shared = _find_email_wide_verdict(plan, rule, selector, list(guesses.values()))
    if shared:
        is_for_no_section = rule_sets_email_wide_limit(rule) or _selects_header_or_footer(
            rule, plan
        )
        highlights = {} if is_for_no_section else _choose_highlights(plan, rule, evidence)
        return _make_email_wide(dict.fromkeys(sections, shared), highlights)
    if not rule.is_hard:
        return guesses
    verdicts = {
        name: _keep_unless_ruled_out(plan, rule, selector, sections[name], guess)
        for name, guess in guesses.items()
    }
    if verdicts == guesses or any(verdict.answer == "no" for verdict in verdicts.values()):
        return verdicts
    likely = {
        name: guess.reason
        for name, guess in guesses.items()
        if guess.answer == "yes" or (guess.answer == "unknown" and name in evidence)
    }
    return _make_email_wide(verdicts, likely)


def _find_evidence(plan: EmailPlan, rule: Rule) -> dict[str, Evidence]:
    """Return the sections that a rule's cues, or else its own words, point to."""
    if rule.id not in plan.cues:
        return plan.shared_words.find_sections(rule)
    return find_cues(plan.cues[rule.id], {name: s.phrases for name, s in plan.sections.items()})


def _choose_highlights(
    plan: EmailPlan, rule: Rule, evidence: Mapping[str, Evidence]
) -> dict[str, str]:
    reasons = {name: each.reason for name, each in evidence.items()}
    if rule.id in plan.cues:
        return reasons
    if is_general_rule(plan.kb, rule):
        return {}
    if reasons:
        return reasons
    topics = find_topics_of_whole_rule(plan.kb, rule, plan.topics)
    return {
        name: section.topics[topic]
        for name, section in plan.sections.items()
        for topic in topics
        if topic in section.topics
    }


def _make_email_wide(
    verdicts: Mapping[str, RuleApplicability], highlights: Mapping[str, str]
) -> dict[str, RuleApplicability]:
    """A rule that matters in every section is highlighted in none."""
    highlights = highlights if len(highlights) < len(verdicts) else {}
    return {
        name: replace(
            verdict,
            reason=highlights.get(name, verdict.reason),
            email_wide=True,
            highlighted=name in highlights,
        )
        for name, verdict in verdicts.items()
    }


def _guess_applicability(
    plan: EmailPlan,
    rule: Rule,
    selector: Selector,
    section: EmailSectionPlan,
    evidence: Evidence | None,
) -> RuleApplicability:
    """Evidence can stand in for a condition about content that the plan has in other words."""
    verdict = _evaluate_rule_selector(selector, plan, section)
    if verdict.answer == "yes":
        return verdict
    if evidence:
        content = [f for f in _CONTENT_FACTS if not _must_match_exactly(f, selector, plan, section)]
        rest = _evaluate_rule_selector(selector.without(*content), plan, section)
        if rest.answer == "yes" and evidence.is_strong:
            return RuleApplicability("yes", evidence.reason)
        if rest.answer == "yes" and verdict.answer == "no":
            return RuleApplicability("unknown", f"may apply, since {evidence.reason}")
    elif plan.cues.get(rule.id) and _has_part_of_tag(selector, plan, section):
        return RuleApplicability("no", "the plan has none of the rule's cues")
    return verdict


def _has_part_of_tag(selector: Selector, plan: EmailPlan, section: EmailSectionPlan) -> bool:
    tags = Selector(when=tuple(each for each in selector.when if each[0] == "content_tag"))
    return _evaluate_rule_selector(tags, plan, section).answer == "unknown"


def _must_match_exactly(
    fact: str, selector: Selector, plan: EmailPlan, section: EmailSectionPlan
) -> bool:
    """Return whether cues and shared words are not enough to meet a condition.

    That is so for a position such as the hero, for an element that plans name when they have it,
    and for anything that this section's plan negates.
    """
    topics = [plan.topics.get(value) for value in selector.allowed(fact)]
    terms = [*selector.allowed(fact), *(term for t in topics if t for term in t.terms)]
    is_place = fact != "content_tag" and all(topic and topic.kind == "place" for topic in topics)
    always_named = lexicon.load_word_list("email", "devices.always_named")
    is_named = fact != "content_tag" and always_named.issuperset(selector.allowed(fact))
    return is_place or is_named or any(map(section.phrases.negates, terms))


def _keep_unless_ruled_out(
    plan: EmailPlan,
    rule: Rule,
    selector: Selector,
    section: EmailSectionPlan,
    guess: RuleApplicability,
) -> RuleApplicability:
    """Return the verdict for a hard rule, which only what the blueprint states can exclude."""
    if guess.answer != "no":
        return guess
    answers = {
        condition[0]: _evaluate_rule_selector(Selector(when=(condition,)), plan, section).answer
        for condition in selector.when
    }
    unmet = {fact: values for fact, values in selector.when if answers[fact] == "no"}
    if any(is_stated_absent(rule, fact, values, plan, section) for fact, values in unmet.items()):
        return guess
    # A described design with neither the component nor its content is as good as a statement.
    lacks_content = "content_tag" in unmet or answers.get("campaign", "yes") != "yes"
    if "section_type" in unmet and lacks_content and section.section.design_concept:
        return guess
    unknown = Selector(when=tuple(unmet.items())) if unmet else selector.without(*EMAIL_FACTS)
    reason = evaluate_selector(unknown, SelectorFacts())[1]
    return RuleApplicability("unknown", reason, is_precaution=True)


def is_mandatory_brand_rule(rule: Rule, plan: EmailPlan) -> bool:
    """Return whether a rule is hard, and has no condition except ones that the email may meet."""
    return rule.is_hard and not is_conditional_rule(rule) and _may_apply_to_email(rule, plan)


def _may_apply_to_email(rule: Rule, plan: EmailPlan) -> bool:
    return evaluate_selector(rule.selector, plan.facts)[0] != "no"


def _refine_rule_selector(plan: EmailPlan, rule: Rule) -> Selector:
    """Return the rule's selector with its implied conditions, and without meaningless ones."""
    selector = rule.selector
    if _is_about_section_next_to_header_or_footer(rule):
        return selector.without("section_type", "class")
    if _selects_header_or_footer(rule, plan):
        return Selector(when=tuple(c for c in selector.when if c[0] in _HEADER_AND_FOOTER_FACTS))
    if selector.allowed("first_mention"):
        terms = list_first_mention_terms(rule, plan.kb.name)
        others = selector.without("first_mention").when
        selector = Selector(when=(*others, ("first_mention", terms)) if terms else others)
    if {"dark", "light"}.issubset(selector.allowed("background_group")):
        selector = selector.without("background_group")  # every background is one or the other
    if selector.allowed("section_type") or plan.cues.get(rule.id) == ():
        return selector
    subjects = tuple(dict.fromkeys(t.name for t in infer_rule_topics(plan.kb, rule, plan.topics)))
    # A reason lists conditions in order, so the subject goes where the section type would be.
    last = (("subject", subjects), ("class", selector.allowed("class")))
    return Selector(when=(*selector.without("class").when, *(c for c in last if c[1])))


def _is_about_section_next_to_header_or_footer(rule: Rule) -> bool:
    """A rule for the header and the first content section is about where the two meet."""
    types, positions = map(rule.selector.allowed, ("section_type", "position_in_email"))
    is_header_or_footer = bool(types) and HEADER_AND_FOOTER.issuperset(types)
    return is_header_or_footer and any("content" in position for position in positions)


def _selects_header_or_footer(rule: Rule, plan: EmailPlan) -> bool:
    """Return whether a rule is only for the header or footer, or is hard and includes them."""
    if _is_about_section_next_to_header_or_footer(rule):
        return False
    if types := rule.selector.allowed("section_type"):
        includes_them = not HEADER_AND_FOOTER.isdisjoint(types)
        return HEADER_AND_FOOTER.issuperset(types) or (includes_them and rule.is_hard)
    classes = (plan.kb.subtypes.get(class_id, {}) for class_id in rule.selector.allowed("class"))
    filled_types = (entity.get("fills_section_types", ()) for entity in classes)
    return any(types and HEADER_AND_FOOTER.issuperset(types) for types in filled_types)


def _evaluate_rule_selector(
    selector: Selector, plan: EmailPlan, section: EmailSectionPlan
) -> RuleApplicability:
    if classes := selector.allowed("class"):
        candidates = list_candidate_section_classes(plan, section)
        if len(candidates) > 1 and candidates.issubset(classes):
            selector = selector.without("class")  # it applies whichever the designer chooses
    facts = gather_selector_facts(selector, plan, section)
    answer, reason = evaluate_selector(selector, facts)
    if answer != "yes":
        return RuleApplicability(answer, reason)
    # Explain a yes only by what is particular to the section.
    local = selector.without(*EMAIL_FACTS)
    reason = evaluate_selector(local, facts)[1] if local.when else "binds every section"
    topics = {*facts.known.get("section_type", ()), *facts.known.get("subject", ())}
    if with_evidence := topics & section.topics.keys():
        reason += f" ({section.topics[min(with_evidence)]})"
    return RuleApplicability("yes", reason)


def _find_email_wide_verdict(
    plan: EmailPlan, rule: Rule, selector: Selector, verdicts: list[RuleApplicability]
) -> RuleApplicability | None:
    """Return one verdict for all sections, if the rule belongs to the email as a whole."""
    answers = {verdict.answer for verdict in verdicts}
    best = min(verdicts, key=lambda verdict: _STRONGEST_FIRST.index(verdict.answer))
    subjects = selector.allowed("subject")
    if subjects and len(answers) == 1 and "yes" not in answers and _may_apply_to_email(rule, plan):
        return _keep_rule_matching_no_section(plan, rule, subjects, answers)
    if best.answer == "no":
        return None
    if _selects_header_or_footer(rule, plan):
        reason = "about the header or footer, which every email has"
    elif rule_sets_email_wide_limit(rule):
        reason = "sets a limit for the whole email"
    elif selector.allowed("section_type") or subjects or "no" in answers:
        return None
    elif all(verdict.reason == best.reason for verdict in verdicts):
        reason = best.reason
    elif answers == {"yes"}:
        reason = "its conditions hold in every section"
    else:
        return None
    return RuleApplicability(best.answer, reason, email_wide=True)


def _keep_rule_matching_no_section(
    plan: EmailPlan, rule: Rule, subjects: tuple[str, ...], answers: set[Answer]
) -> RuleApplicability | None:
    """Keep a rule about something that no section is known to have, if dropping it is risky."""
    things = " or ".join(subjects).replace("_", " ")
    may_have_another_name = not get_brand_rule_conditions(rule) and any(
        plan.topics[name].is_custom and name not in plan.kb.section_types for name in subjects
    )
    if answers != {"unknown"} and not may_have_another_name:
        return None
    reason = f"applies if the email has any {things}, which is unknown"
    return RuleApplicability("unknown", reason, email_wide=True)
