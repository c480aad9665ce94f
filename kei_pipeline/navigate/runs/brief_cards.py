"""Build the card that shows one rule in a brief: its strength, text, values and reason."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kei_pipeline.navigate.brand.knowledge import HEADER_AND_FOOTER
from kei_pipeline.navigate.brand.tokens import HEX_COLOR, resolve_rule_token_bindings
from kei_pipeline.navigate.runs.brief_wording import BriefWording, capitalize_first
from kei_pipeline.navigate.runs.result import NavigationResult
from kei_pipeline.records import JsonObject, Rule

_STRENGTHS = {"hard_constraint": "Must", "strong_default": "Default", "soft_guidance": "Guidance"}


@dataclass(frozen=True)
class BriefStyleValue:
    label: str
    text: str
    notes: tuple[str, ...] = ()
    is_chosen: bool = False
    """Whether it has variants, and the section's facts determine which one applies."""


@dataclass(frozen=True)
class BriefRuleCard:
    id: str
    title: str
    text: str
    why: str
    is_uncertain: bool
    group: str = "Passages"
    strength: str = ""
    marks: tuple[str, ...] = ()
    values: tuple[BriefStyleValue, ...] = ()
    source: str = ""
    asset_ids: tuple[str, ...] = ()
    places: frozenset[str] = frozenset()
    """The section types of the header and footer, if the rule is only about them."""
    rank: tuple[int, ...] = ()
    """The order of cards: by strength, compliance and precedence."""


class BriefCardBuilder:
    """Builds the cards of one result. A section id of None means the whole email."""

    def __init__(self, result: NavigationResult, wording: BriefWording) -> None:
        self._result, self._wording = result, wording

    def targeted(self, section_id: str) -> list[BriefRuleCard]:
        return _sort_cards(
            self._build_card(section_id, c.item, self._wording.reason(c.reason), c.uncertain)
            for c in self._result.resolved.targeted(section_id)
        )

    def highlighted(self, section_id: str) -> list[BriefRuleCard]:
        """Return the email-wide rules highlighted in a section, with its values and reasons."""
        resolved, cards = self._result.resolved, {}
        for rule_id, reason in resolved.highlighted.get(section_id, {}).items():
            choice = resolved.find_choice(section_id, rule_id)
            if choice and choice.shared:
                uncertain = choice.uncertain
                # The reason for an uncertain rule states the condition under which it applies.
                reasons = dict.fromkeys([choice.reason, reason] if uncertain else [reason])
                why = "; ".join(filter(None, map(self._wording.reason, reasons)))
                cards[choice.item] = self._build_card(section_id, choice.item, why, uncertain)
        return _sort_cards(cards.values())

    def email_wide(self) -> list[BriefRuleCard]:
        return _sort_cards(
            self._build_card(None, c.item, self._explain_email_wide(c.item), c.uncertain)
            for c in sorted(self._result.resolved.email_wide_choices())
        )

    def chosen_colours(self, section_id: str) -> list[BriefStyleValue]:
        """Return the colours that a section's facts select, one per element."""
        if self._result.output.passages is not None:
            return []
        taken = self._result.resolved.packs[section_id].taken
        rules = (self._result.plan.kb.rules[c.item] for c in taken if not c.uncertain)
        colours = {
            value.label: value.text
            for rule in rules
            if not self._find_header_and_footer(rule)
            for value in self._list_style_values(section_id, rule)
            if value.is_chosen and HEX_COLOR.fullmatch(value.text)
        }
        return [BriefStyleValue(label, colour) for label, colour in colours.items()]

    def _explain_email_wide(self, item: str) -> str:
        """Return the reason for an email-wide rule, or each section's reason if they differ."""
        resolved = self._result.resolved
        sections_by_reason: dict[str, list[str]] = {}
        highlighting = (name for name, rules in resolved.highlighted.items() if item in rules)
        for voter in dict.fromkeys([*resolved.email_wide[item], *highlighting]):
            if choice := resolved.find_choice(voter, item):
                reason = self._wording.reason(choice.reason)
                sections_by_reason.setdefault(reason, []).append(self._wording.heading(voter))
        if len(sections_by_reason) == 1:
            return next(iter(sections_by_reason))
        entries = sections_by_reason.items()
        return " · ".join(f"{', '.join(names)}: {reason}" for reason, names in entries if reason)

    def _build_card(
        self, section_id: str | None, item: str, why: str, is_uncertain: bool
    ) -> BriefRuleCard:
        wording, why = self._wording, capitalize_first(why)
        if (passages := self._result.output.passages) is not None:
            title, text = passages[item]["title"], wording.text(passages[item]["rule_text"])
            return BriefRuleCard(item, wording.reason(title), text, why, is_uncertain)
        rule = self._result.plan.kb.rules[item]
        facets = rule.facets
        hardness = "hard_constraint" if rule.is_hard else facets.hardness
        conflicts = self._result.resolved.conflicts_in(section_id)
        winners = [conflict.winner for conflict in conflicts if item in conflict.suspended_rule_ids]
        marks = {
            "Compliance": bool(facets.governance),
            "In conflict": not all(winners),
            "Has exception": any(winners),
            "May apply": is_uncertain,
            "Draft": facets.status == "draft",
        }
        return BriefRuleCard(
            id=item,
            title=wording.title(item),
            text=wording.rule_text(item),
            why=why,
            is_uncertain=is_uncertain,
            group=wording.rule_class(facets.rule_class),
            strength=_STRENGTHS[hardness],
            marks=tuple(mark for mark, applies in marks.items() if applies),
            values=tuple(self._list_style_values(section_id, rule)),
            source=wording.title(facets.doc_ref) if facets.doc_ref else "",
            asset_ids=tuple(facets.entity.get("asset_ids", ())),
            places=self._find_header_and_footer(rule),
            rank=(list(_STRENGTHS).index(hardness), not facets.governance, -facets.precedence),
        )

    def _find_header_and_footer(self, rule: Rule) -> frozenset[str]:
        """Read a rule's place from its section types or classes, or else from its path or id."""
        plan = self._result.plan
        classes = [plan.kb.subtypes.get(name, {}) for name in rule.selector.allowed("class")]
        types = set(rule.selector.allowed("section_type")) or {
            name for entity in classes for name in entity.get("fills_section_types", [""])
        }
        if types:
            return frozenset(types if types <= HEADER_AND_FOOTER else ())
        names = (rule.facets.element_path, plan.kb.short_id(rule.id))
        phrases = [re.sub(r"[._]", " ", name) + " " for name in names]
        terms = {term: place for place in HEADER_AND_FOOTER for term in plan.topics[place].terms}
        if not any(phrase.startswith(f"{term} ") for phrase in phrases for term in terms):
            return frozenset()
        return frozenset(place for term, place in terms.items() if f"{term} " in "".join(phrases))

    def _list_style_values(self, section_id: str | None, rule: Rule) -> list[BriefStyleValue]:
        plan = self._result.plan
        facts = {("audience", name) for name in plan.audiences or ()}
        if len(campaigns := rule.selector.allowed("campaign")) == 1:
            facts.add(("campaign", campaigns[0]))  # true wherever the rule applies
        if section_id:
            groups = plan.sections[section_id].background.groups
            facts |= {("background_group", name) for name in groups}
        conflicts = self._result.resolved.suspending_conflicts(section_id)
        values = []
        for binding in resolve_rule_token_bindings(plan.kb, rule):
            value = self._choose_variant(binding, facts)
            if any(conflict.suspends(rule.id, binding["path"]) for conflict in conflicts):
                notes = (f"this rule says {value.text}",)
                value = replace(value, text="see Conflicts", notes=notes, is_chosen=False)
            values.append(value)
        return list(dict.fromkeys(values))

    def _choose_variant(self, binding: JsonObject, facts: set[tuple[str, str]]) -> BriefStyleValue:
        """Return the variant that the facts select, or else the default with a note per variant."""
        wording, kb, path = self._wording, self._result.plan.kb, binding["path"]
        label = wording.heading(kb.short_id(path) if path in kb.tokens else path)
        notes, conditions = [], []
        for variant in binding.get("variants", ()):
            when = variant["when"] if isinstance(variant["when"], dict) else {"": variant["when"]}
            text, case = self._format_value(variant, "value"), wording.variant_condition(when)
            if when and {(fact, str(value)) for fact, value in when.items()} <= facts:
                return BriefStyleValue(label, text, (case,), is_chosen=True)
            if variant["value"] != binding["default"]:
                notes.append(f"{text} {case}")
            conditions.append(tuple(when))
        # If only the background matters and no variant matches it, the facts select the default.
        knows_background = any(fact == "background_group" for fact, _ in facts)
        is_chosen = knows_background and set(conditions) == {("background_group",)}
        default = self._format_value(binding, "default")
        return BriefStyleValue(label, default, () if is_chosen else tuple(notes), is_chosen)

    def _format_value(self, entry: JsonObject, key: str) -> str:
        text, solid = self._wording.value(entry[key]), entry.get("colour_on_white")
        return f"{text} ({solid} on white)" if solid else text


def _sort_cards(cards: Iterable[BriefRuleCard]) -> list[BriefRuleCard]:
    return sorted(cards, key=lambda card: card.rank)
