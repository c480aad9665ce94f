"""Tell what a blueprint states from what kei only guesses. A guess never excludes a hard rule."""

from kei_pipeline import lexicon
from kei_pipeline.navigate.facts.email_plan import EmailPlan, EmailSectionPlan
from kei_pipeline.navigate.facts.phrases import PhraseIndex
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.schema import to_snake_case


def is_stated_absent(
    rule: Rule, fact: str, values: tuple[str, ...], plan: EmailPlan, section: EmailSectionPlan
) -> bool:
    """Return whether the blueprint rules out all the values of a fact that the section lacks."""
    match fact:
        case "audience":
            return bool(plan.blueprint.audience)
        case "campaign":
            return bool(plan.blueprint.campaign)
        case "content_tag":
            return all(map(section.phrases.negates, values))
        case "subject":  # kei inferred it, so it counts only if the rule plainly names it
            text = PhraseIndex(rule.statement)
            return all(
                text.find_first(terms) and any(map(section.phrases.negates, terms))
                for terms in (plan.topics[name].terms for name in values)
            )
        case "section_type":
            return all(_is_type_ruled_out(name, plan, section) for name in values)
        case "class":
            return all(_is_class_ruled_out(name, plan) for name in values)
    return True


def _is_class_ruled_out(name: str, plan: EmailPlan) -> bool:
    content_type = plan.blueprint.content_type
    return bool(plan.kb.subtypes.get(name, {}).get("content_type", content_type) != content_type)


def _is_type_ruled_out(name: str, plan: EmailPlan, section: EmailSectionPlan) -> bool:
    topic = plan.topics.get(name)
    if topic is None:
        return False
    if topic.kind == "place" or any(map(section.phrases.negates, topic.terms)):
        return True
    pharma = lexicon.load_toml("pharma")
    if section.section.clinical_fact and name in pharma["registries"]["section_types"]:
        return name not in pharma["implied_by_clinical_fact"]
    return name in map(to_snake_case, plan.sections)  # the blueprint says which section that is
