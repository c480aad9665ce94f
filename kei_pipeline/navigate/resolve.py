"""Combine the rule sets of the sections into one consistent set for the email.

Email-wide rules are given to every section, overrides are applied, and conflicts are listed.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from kei_pipeline.navigate.brand.conflicts import RuleConflict, find_brand_rule_conflicts
from kei_pipeline.navigate.brand.overrides import BrandRuleOverride, brand_overrides_path
from kei_pipeline.navigate.facts.email_plan import EmailPlan
from kei_pipeline.navigate.facts.verdicts import (
    evaluate_rule_applicability,
    is_mandatory_brand_rule,
)
from kei_pipeline.navigate.navigator import NavigatorOutput, NavigatorSectionOutput
from kei_pipeline.notices import Notice
from kei_pipeline.records import Pack, PackItemChoice

OVERRIDE_REASON = "a reviewer's override: "


@dataclass(frozen=True)
class ResolvedRuleSets:
    """The final rules of an email. In its methods, a section id of None means the whole email."""

    packs: Mapping[str, Pack[str]]
    """The rule set of each section that was navigated successfully, by section id."""
    email_wide: Mapping[str, list[str]]
    """Each email-wide rule with the sections that chose it, the most often chosen first."""
    conflicts: Mapping[RuleConflict, list[str]]
    """Each conflict with the sections that both of its rules apply to."""
    passage_by_rule: Mapping[str, str]
    """If the packs contain passages instead of rules, the passage of each rule."""
    warnings: tuple[Notice, ...]
    highlighted: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By section id, the email-wide rules that matter most there, each with the reason."""

    def targeted(self, section_id: str) -> list[PackItemChoice[str]]:
        """Return the rules of a section that are not email-wide."""
        return [choice for choice in self.packs[section_id].taken if not choice.shared]

    def email_wide_choices(self) -> list[PackItemChoice[str]]:
        """Return each email-wide rule as it was chosen by the first section that chose it.

        It is uncertain only if no section is known to need it.
        """
        choices = {(pack.target, c.item): c for pack in self.packs.values() for c in pack.taken}
        result = []
        for rule_id, voters in self.email_wide.items():
            choice = choices[voters[0], rule_id]
            certain = [section for section in self.packs if not choices[section, rule_id].uncertain]
            if choice.uncertain and certain:
                reason = f"applies to {', '.join(certain)}, and may apply to other sections"
                choice = choice._replace(reason=reason, uncertain=False)
            result.append(choice)
        return result

    def find_choice(self, section_id: str, rule_id: str) -> PackItemChoice[str] | None:
        """Return the choice that gives a section this rule, or the passage that contains it."""
        item = self.passage_by_rule.get(rule_id, rule_id)
        return next((c for c in self.packs[section_id].taken if c.item == item), None)

    def conflicts_in(self, section_id: str | None) -> list[RuleConflict]:
        return [c for c, sections in self.conflicts.items() if section_id in (None, *sections)]

    def suspending_conflicts(self, section_id: str | None) -> list[RuleConflict]:
        """Return the conflicts that put a value out of use.

        An exception for only some sections does not suspend the value for the whole email.
        """
        return [
            conflict
            for conflict in self.conflicts_in(section_id)
            if section_id or not conflict.winner or len(self.conflicts[conflict]) == len(self.packs)
        ]


def resolve_email_rule_sets(
    plan: EmailPlan, output: NavigatorOutput, overrides: Iterable[BrandRuleOverride]
) -> ResolvedRuleSets:
    passage_by_rule = {
        rule_id: ref
        for ref, passage in (output.passages or {}).items()
        for rule_id in passage["rule_ids"]
    }
    builder, warnings = _RuleSetBuilder(plan, output.sections), []
    if output.passages is None:
        builder.decide_unmentioned_rules()
    # The most specific override is applied last, so it wins.
    for override in sorted(overrides, key=lambda o: (bool(o.blueprint), bool(o.section))):
        if output.passages is None:
            builder.apply_override(override)
        elif _override_applies_to_passage(override, passage_by_rule):
            builder.apply_override(replace(override, rule=passage_by_rule[override.rule]))
        else:
            message = (
                f"'{override.rule}' is not a whole passage, so architecture E cannot"
                f" {override.action} it"
            )
            warnings.append(Notice(brand_overrides_path(plan.kb), None, message))
    email_wide = sorted(builder.voters.items(), key=lambda entry: (-len(entry[1]), entry[0]))
    conflicts = builder.find_conflicts(passage_by_rule)
    packs, highlighted = builder.build_packs(), builder.list_highlights()
    return ResolvedRuleSets(
        packs, dict(email_wide), conflicts, passage_by_rule, tuple(warnings), highlighted
    )


def _override_applies_to_passage(
    override: BrandRuleOverride, passage_by_rule: Mapping[str, str]
) -> bool:
    """Including a rule includes its passage. Excluding one works only if it is the only rule."""
    rule_count = list(passage_by_rule.values()).count(passage_by_rule.get(override.rule, ""))
    return rule_count == 1 or (rule_count > 1 and override.action == "include")


class _RuleSetBuilder:
    """The editable rule sets of an email. A rule that any section makes email-wide goes to all."""

    def __init__(self, plan: EmailPlan, outputs: Iterable[NavigatorSectionOutput]) -> None:
        self.voters: dict[str, list[str]] = {}
        """Each email-wide rule with the sections that chose it."""
        self._plan = plan
        self._types: dict[str, tuple[str, ...]] = {}
        self._taken: dict[str, dict[str, PackItemChoice[str]]] = {}
        self._left_out: dict[str, dict[str, PackItemChoice[str]]] = {}
        self._overridden: set[tuple[str, str]] = set()
        for output in outputs:
            if output.pack:
                self._add_section(output.section.id, output.pack, output.section_types)
        self._highlighted = {
            section_id: {r for r in taken if r in self.voters and not taken[r].shared}
            for section_id, taken in self._taken.items()
        }
        for rule_id, voters in self.voters.items():
            first = self._taken[voters[0]][rule_id]
            for taken in self._taken.values():
                taken.setdefault(rule_id, first)

    def list_highlights(self) -> dict[str, dict[str, str]]:
        """A rule is highlighted where it was targeted, if another section made it email-wide."""
        return {
            section_id: {
                rule_id: taken[rule_id].reason
                for rule_id in sorted(self._highlighted[section_id])
                if rule_id in taken and rule_id in self.voters
            }
            for section_id, taken in self._taken.items()
        }

    def decide_unmentioned_rules(self) -> None:
        """Take each mandatory rule that the navigator did not mention, and explain the others."""
        for rule_id, rule in self._plan.kb.rules.items():
            sections = [
                section_id
                for section_id, taken in self._taken.items()
                if rule_id not in taken and rule_id not in self._left_out[section_id]
            ]
            verdicts = (
                evaluate_rule_applicability(self._plan, rule, self._types) if sections else {}
            )
            for section_id in sections:
                verdict = verdicts[section_id]
                if verdict.answer == "no":
                    choices, prefix = self._left_out, ""
                elif is_mandatory_brand_rule(rule, self._plan):
                    choices, prefix = self._taken, "mandatory: "
                else:
                    choices, prefix = self._left_out, "not chosen by the navigator; "
                choices[section_id][rule_id] = PackItemChoice(rule_id, prefix + verdict.reason)

    def apply_override(self, override: BrandRuleOverride) -> None:
        rule_id, includes = override.rule, override.action == "include"
        choice = PackItemChoice(rule_id, OVERRIDE_REASON + override.why)
        sections = [
            section_id for section_id in self._taken if override.section in ("", section_id)
        ]
        for section_id in sections:
            self._overridden.add((section_id, rule_id))
            self._taken[section_id].pop(rule_id, None)
            (self._taken if includes else self._left_out)[section_id][rule_id] = choice
        if sections and not includes:
            self.voters.pop(rule_id, None)  # the other sections keep it as a targeted rule
        elif sections and not override.section:
            self.voters[rule_id] = sections

    def find_conflicts(self, passage_by_rule: Mapping[str, str]) -> dict[RuleConflict, list[str]]:
        """Return each conflict with its sections, the unresolved conflicts first."""
        conflicts: dict[RuleConflict, list[str]] = {}
        for section_id, taken in self._taken.items():
            in_passages = (rule_id for rule_id, ref in passage_by_rule.items() if ref in taken)
            rule_ids = {*taken, *in_passages, *self._iter_dropped_rivals(section_id)}
            rule_ids -= set(self._iter_precautions(section_id))
            for conflict in find_brand_rule_conflicts(self._plan.kb, rule_ids):
                conflicts.setdefault(conflict, []).append(section_id)
        return dict(sorted(conflicts.items(), key=lambda entry: entry[0].winner is not None))

    def build_packs(self) -> dict[str, Pack[str]]:
        packs = {}
        for section_id, choices in self._taken.items():
            taken = (c._replace(shared=c.item in self.voters) for c in choices.values())
            left_out = (c for c in self._left_out[section_id].values() if c.item not in choices)
            packs[section_id] = Pack(section_id, tuple(sorted(taken)), tuple(sorted(left_out)))
        return packs

    def _add_section(self, section_id: str, pack: Pack[str], types: tuple[str, ...]) -> None:
        self._types[section_id] = types
        self._taken[section_id] = {choice.item: choice for choice in pack.taken}
        self._left_out[section_id] = {choice.item: choice for choice in pack.left_out}
        for choice in pack.taken:
            if choice.shared:
                self.voters.setdefault(choice.item, []).append(section_id)

    @cached_property
    def _rules_in_conflicts(self) -> set[str]:
        kb = self._plan.kb
        return {rule_id for c in find_brand_rule_conflicts(kb, kb.rules) for rule_id in c.rules}

    def _iter_precautions(self, section_id: str) -> Iterator[str]:
        """Yield the hard rules that are kept with no sign that they apply, so cause no conflict."""
        taken, plan = self._taken[section_id], self._plan
        for rule_id in (
            name for name in self._rules_in_conflicts & taken.keys() if taken[name].uncertain
        ):
            if evaluate_rule_applicability(plan, plan.kb.rules[rule_id])[section_id].is_precaution:
                yield rule_id

    def _iter_dropped_rivals(self, section_id: str) -> Iterator[str]:
        """Yield the rules of any conflict that clearly apply but were left out by the navigator.

        Leaving out one side does not resolve a conflict, so a person must still see it.
        """
        kb, types = self._plan.kb, {section_id: self._types[section_id]}
        for rule_id in self._rules_in_conflicts & (
            self._left_out[section_id].keys() - self._taken[section_id].keys()
        ):
            verdict = evaluate_rule_applicability(self._plan, kb.rules[rule_id], types)[section_id]
            if verdict.answer == "yes" and (section_id, rule_id) not in self._overridden:
                yield rule_id
