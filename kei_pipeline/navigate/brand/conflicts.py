"""Find the rules of a brand that contradict each other, and which of them wins.

Two rules conflict if a relation says so, or if no value satisfies both for the same element in the
same case. An override, or the replacement of a font, is an exception and not a contradiction.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, product

from kei_pipeline.navigate.brand.cases import states_condition
from kei_pipeline.navigate.brand.fonts import iter_stated_font_substitutions
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.brand.requirements import StyleRequirement, list_style_requirements
from kei_pipeline.navigate.brand.surfaces import EMAIL
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.rules import get_brand_rule_conditions, is_conditional_rule


@dataclass(frozen=True)
class RuleConflict:
    rules: tuple[str, str]
    about: str
    values: tuple[str, str] = ("", "")
    """The value that each rule requires, if the conflict is about a value."""
    winner: str | None = None
    """None if a person has to decide."""
    because: str = ""
    bindings: frozenset[tuple[str, str]] = frozenset()
    """The rule id and element path of each disputed value."""
    is_exception: bool = False
    """Whether the winner only makes an exception to the other rule, so that nothing is wrong."""

    @property
    def suspended_rule_ids(self) -> tuple[str, ...]:
        """The rules that do not apply on this point: the loser, or both if there is no winner."""
        return tuple(rule_id for rule_id in self.rules if rule_id != self.winner)

    def suspends(self, rule_id: str, path: str) -> bool:
        """Return whether the value that a rule gives to a path must not be used."""
        return rule_id in self.suspended_rule_ids and (rule_id, path) in self.bindings

    def other_rule_id(self, rule_id: str) -> str:
        first, second = self.rules
        return second if rule_id == first else first


def find_brand_rule_conflicts(
    kb: BrandKnowledgeBase, rule_ids: Collection[str]
) -> list[RuleConflict]:
    """Return one conflict or exception per pair of these rules, the unresolved ones first."""
    conflicts = (c for c in _find_all_conflicts(kb) if all(r in rule_ids for r in c.rules))
    return sorted(conflicts, key=lambda conflict: conflict.winner is not None)


@lru_cache(maxsize=8)
def _find_all_conflicts(kb: BrandKnowledgeBase) -> list[RuleConflict]:
    by_pair: dict[frozenset[str], RuleConflict] = {}
    for find in (_iter_declared_conflicts, _iter_font_exceptions, _iter_value_conflicts):
        for conflict in find(kb):
            first = by_pair.get(pair := frozenset(conflict.rules), conflict)
            by_pair[pair] = replace(first, bindings=first.bindings | conflict.bindings)
    return list(by_pair.values())


def _iter_declared_conflicts(kb: BrandKnowledgeBase) -> Iterator[RuleConflict]:
    for relation in kb.relations:
        source, target, kind = (relation[k] for k in ("src_rule_id", "dst_rule_id", "relation"))
        if source == target or source not in kb.rules or target not in kb.rules:
            continue
        one, other = kb.rules[source], kb.rules[target]
        if _never_apply_together(one, other):
            continue
        about = str(relation.get("note") or kind.replace("_", " "))
        if kind == "overrides":
            because = "it is an override"
            yield RuleConflict(
                (source, target), about, winner=source, because=because, is_exception=True
            )
        elif kind == "conflicts" or (
            kind == "mutually_exclusive" and _is_always_required(one) and _is_always_required(other)
        ):
            yield _choose_declared_winner(one, other, about)


def _is_always_required(rule: Rule) -> bool:
    """Rules that exclude each other are alternatives, unless both must always be followed."""
    is_required = rule.facets.entity["polarity"] in ("must", "should")
    return is_required and not is_conditional_rule(rule) and not states_condition(rule.statement)


def _iter_font_exceptions(kb: BrandKnowledgeBase) -> Iterator[RuleConflict]:
    """Set each rule that replaces a font in email against the rules that name only that font."""
    for rule, old, new in iter_stated_font_substitutions(kb, EMAIL):
        for other in kb.in_force:
            names_only_old = old in other.statement and new not in other.statement
            if names_only_old and other.facets.rule_class == "typography":
                pair, because = (rule.id, other.id), f"it replaces {old} in email"
                yield RuleConflict(pair, "font", (new, old), rule.id, because, is_exception=True)


def _iter_value_conflicts(kb: BrandKnowledgeBase) -> Iterator[RuleConflict]:
    by_kind: dict[tuple[str, str], list[StyleRequirement]] = {}
    for rule in kb.in_force:
        for requirement in list_style_requirements(kb, rule):
            by_kind.setdefault((requirement.value.kind, requirement.side), []).append(requirement)
    for requirements in by_kind.values():
        for ours, theirs in combinations(requirements, 2):
            if _requirements_clash(ours, theirs):
                one, other = ours.rule, theirs.rule
                about = min(".".join(ours.path), ".".join(theirs.path), key=len)
                yield replace(
                    _choose_conflict_winner(one, other, about),
                    values=(ours.value.text, theirs.value.text),
                    bindings=frozenset({(one.id, ours.binding), (other.id, theirs.binding)}),
                )


def _requirements_clash(one: StyleRequirement, other: StyleRequirement) -> bool:
    are_set_apart = one.setting and other.setting and one.setting.isdisjoint(other.setting)
    if one.rule is other.rule or are_set_apart:
        return False
    if not (
        one.case == other.case or _forbids_exception(one, other) or _forbids_exception(other, one)
    ):
        return False
    pairs = product((one.value, *one.alternatives), (other.value, *other.alternatives))
    is_unsatisfiable = all(ours.contradicts(theirs) for ours, theirs in pairs)
    return is_unsatisfiable and not _never_apply_together(one.rule, other.rule)


def _forbids_exception(general: StyleRequirement, special: StyleRequirement) -> bool:
    """A value for a narrower case is an exception, unless the general rule allows none."""
    return general.is_absolute and general.case < special.case and general.path == special.path


def _never_apply_together(one: Rule, other: Rule) -> bool:
    """Return whether two rules are for different cases, such as mobile and desktop."""
    facts = (*get_brand_rule_conditions(one), "content_type", "audience", "class")
    allowed = ((one.selector.allowed(fact), other.selector.allowed(fact)) for fact in facts)
    return any(ours and theirs and set(ours).isdisjoint(theirs) for ours, theirs in allowed)


def _choose_declared_winner(one: Rule, other: Rule, about: str) -> RuleConflict:
    """If nothing else decides, a rule for a special case is an exception to a general default."""
    conflict = _choose_conflict_winner(one, other, about)
    for rule, default in ((one, other), (other, one)):
        is_default = not is_conditional_rule(default) and not default.is_hard
        if not conflict.winner and is_conditional_rule(rule) and is_default:
            because = "it is more specific"
            return replace(conflict, winner=rule.id, because=because, is_exception=True)
    return conflict


def _choose_conflict_winner(one: Rule, other: Rule, about: str) -> RuleConflict:
    """Return the conflict of two rules, with a winner if one of them outranks the other.

    Being hard does not win: it often records only that a passage used the word "must".
    """
    pair = (one.id, other.id)
    for because, ours, theirs in (
        ("it has the higher precedence", one.facets.precedence, other.facets.precedence),
        ("the other is only guidance", _is_guidance_rule(other), _is_guidance_rule(one)),
    ):
        if ours != theirs:
            winner = one if ours > theirs else other
            return RuleConflict(pair, about, winner=winner.id, because=because)
    return RuleConflict(pair, about)


def _is_guidance_rule(rule: Rule) -> bool:
    return rule.facets.hardness == "soft_guidance" and not rule.is_hard
