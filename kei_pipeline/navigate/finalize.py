"""The tool with which an agent submits a section's rules.

It rejects an answer that has unknown ids, excludes a hard rule against the facts, or overlooks a
rule. It reports each rule that it moves.
The tool's docstring and its rejection messages are sent to the model.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

from kei_pipeline.llm.types import ModelUsage
from kei_pipeline.navigate.brand.conflicts import find_brand_rule_conflicts
from kei_pipeline.navigate.facts.email_plan import EmailPlan
from kei_pipeline.navigate.facts.verdicts import (
    RuleApplicability,
    evaluate_rule_applicability,
    is_mandatory_brand_rule,
)
from kei_pipeline.navigate.navigator import (
    DEFAULT_REASON,
    NavigationJob,
    NavigatorSectionOutput,
    RuleMove,
    build_section_rule_pack,
    shorten_reason,
)
from kei_pipeline.navigate.tools import ModelTool, ToolCallError
from kei_pipeline.records import JsonObject, Pack
from kei_pipeline.sources.brands.blueprints import BlueprintSection

_POSITIONAL_FACTS = ("adjacent_section_state", "position_in_email")
_MAX_LISTED = 40


class SectionRuleSubmissionTool:
    """The finalize tool for one section. `output` has no pack until a call is accepted."""

    def __init__(self, job: NavigationJob, section: BlueprintSection) -> None:
        self._kb = job.kb
        self._plan = EmailPlan(job.kb, job.blueprint)
        self._section = section
        self.output = NavigatorSectionOutput(section, None)
        self.tool = ModelTool.from_function(self.finalize_section_ruleset)

    def list_mandatory_rules(self) -> dict[str, RuleApplicability]:
        """Return the rules that the section gets whatever its agent submits, by id."""
        return {
            rule_id: verdict
            for rule_id, verdict in self._evaluate_rules(()).items()
            if verdict.answer != "no" and self._is_required(rule_id, verdict)
        }

    def finalize_section_ruleset(
        self,
        targeted_rule_ids: list[str],
        email_wide_rule_ids: list[str],
        section_type_mapping: list[str],
        excluded: dict[str, str] | None = None,
        rationale: dict[str, str] | None = None,
    ) -> dict[str, Any]:
        """Submit the section's rules, and finish. Every rule that selects one of its types, has no
        selector, or depends on position must be included, or be in `excluded` with a reason. A hard
        rule can be excluded only if the facts allow it. A mandatory rule that you omit is added.
        `rationale` gives a reason for each rule id. If the call is rejected, fix the problems and
        call again."""
        types = tuple(dict.fromkeys(section_type_mapping))
        included = [*dict.fromkeys(targeted_rule_ids), *dict.fromkeys(email_wide_rule_ids)]
        excluded = {rule_id: shorten_reason(why) for rule_id, why in (excluded or {}).items()}
        raise_tool_error_if_problems(self._check_form(included, excluded, types))

        verdicts = self._evaluate_rules(types)
        raise_tool_error_if_problems(self._check_exclusions(included, excluded, verdicts))
        omitted = {r: v for r, v in verdicts.items() if r not in included and r not in excluded}
        required = {r: v for r, v in omitted.items() if self._is_required(r, v)}
        raise_tool_error_if_problems(self._check_coverage(omitted.keys() - required.keys(), types))

        def explain(rule_ids: list[str]) -> dict[str, str]:
            return {
                r: _choose_rule_selection_reason((rationale or {}).get(r, ""), verdicts[r])
                for r in rule_ids
            }

        # A required rule whose verdict is no is about a device that only another section has.
        to_add = {r: verdict.reason for r, verdict in required.items() if verdict.answer != "no"}
        displaced, disputed = self._find_contested(to_add, included)
        added = {
            r: f"mandatory: {why}" for r, why in to_add.items() if r not in displaced | disputed
        }
        for_section = {r: why for r, why in added.items() if not verdicts[r].email_wide}
        for_email = {r: why for r, why in added.items() if r not in for_section}
        pack = build_section_rule_pack(
            self._section.id,
            explain(targeted_rule_ids) | for_section,
            explain(email_wide_rule_ids) | for_email | disputed,
            excluded | displaced,
        )
        moves = (
            *(RuleMove(r, "omitted", "targeted", why) for r, why in for_section.items()),
            *(RuleMove(r, "omitted", "email_wide", w) for r, w in (for_email | disputed).items()),
            *(RuleMove(r, "omitted", "excluded", why) for r, why in displaced.items()),
        )
        self.output = replace(
            self.output, pack=pack, section_types=types, auto_included=(*for_email,), moves=moves
        )
        return {
            "accepted": True,
            "auto_included_email_wide": list(for_email),
            "moved_rules": [asdict(move) for move in moves],
        }

    def build_output(
        self, error: str | None, usage: ModelUsage, stats: JsonObject
    ) -> NavigatorSectionOutput:
        """Return the section's output once its agents have stopped. An error discards the pack."""
        output = NavigatorSectionOutput(self._section, None, error) if error else self.output
        return replace(output, usage=usage, stats=stats)

    def _evaluate_rules(self, types: Collection[str]) -> dict[str, RuleApplicability]:
        section_id = self._section.id
        return {
            rule.id: evaluate_rule_applicability(self._plan, rule, {section_id: types})[section_id]
            for rule in self._kb.in_force
        }

    def _is_required(self, rule_id: str, verdict: RuleApplicability) -> bool:
        """Return whether a rule is mandatory, or is hard and may apply to the whole email."""
        rule = self._kb.rules[rule_id]
        return is_mandatory_brand_rule(rule, self._plan) or (rule.is_hard and verdict.email_wide)

    def _check_form(
        self, included: list[str], excluded: Mapping[str, str], types: Collection[str]
    ) -> Iterator[str]:
        kb, mentioned = self._kb, [*included, *excluded]
        inactive = kb.rules.keys() - {rule.id for rule in kb.in_force}
        problems = {
            "unknown section types": [name for name in types if name not in kb.section_types],
            "unknown rule ids": [rule_id for rule_id in mentioned if rule_id not in kb.rules],
            "no longer in force": sorted(inactive.intersection(included)),
            "in more than one bucket": find_duplicate_names(mentioned),
            "excluded with no reason": [rule_id for rule_id, why in excluded.items() if not why],
        }
        for problem, names in problems.items():
            yield from format_problem_with_names(problem, names)
        if not included:
            yield "no rule is included"

    def _check_exclusions(
        self,
        included: list[str],
        excluded: Collection[str],
        verdicts: Mapping[str, RuleApplicability],
    ) -> Iterator[str]:
        """Allow a hard rule that applies to be excluded only for an included rule that it
        conflicts with and does not outrank."""
        may_give_way = {
            rule_id
            for conflict in find_brand_rule_conflicts(self._kb, {*included, *excluded})
            for rule_id in conflict.suspended_rule_ids
            if conflict.other_rule_id(rule_id) in included
        }
        for rule_id in excluded:
            verdict = verdicts.get(rule_id)
            if not verdict or verdict.answer == "no" or rule_id in may_give_way:
                continue
            if self._is_required(rule_id, verdict):
                yield f"{rule_id} is mandatory, and cannot be excluded"
            elif verdict.answer == "yes" and self._kb.rules[rule_id].is_hard:
                yield f"hard rule {rule_id} must stay, because it applies: {verdict.reason}"

    def _check_coverage(self, omitted: Collection[str], types: Collection[str]) -> Iterator[str]:
        """Report the omitted rules that needed a decision. The blueprint's own types count too."""
        all_types = {*types, *self._plan.section_types(self._section)}
        overlooked = []
        for rule in self._kb.in_force:
            rule_types = rule.selector.allowed("section_type")
            matches_type = not rule_types or all_types.intersection(rule_types)
            is_positional = any(map(rule.selector.allowed, _POSITIONAL_FACTS))
            if rule.id in omitted and (matches_type or is_positional):
                overlooked.append(rule.id)
        return format_problem_with_names("include these, or exclude each with a reason", overlooked)

    def _find_contested(
        self, to_add: Mapping[str, str], included: list[str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Find the rules to add that are in an unresolved conflict, and so must not be forced.

        Return two mappings of rule id to reason: the rules that are displaced because the navigator
        chose their rival, and the rules that are disputed because both sides were omitted.
        """
        rivals = [
            (rule_id, conflict.other_rule_id(rule_id))
            for conflict in find_brand_rule_conflicts(self._kb, {*included, *to_add})
            for rule_id in conflict.rules
            if not conflict.winner and rule_id in to_add
        ]
        displaced = {
            rule_id: f"contradicts {rival}, which the navigator chose"
            for rule_id, rival in rivals
            if rival in included
        }
        disputed = {rule_id: to_add[rule_id] for rule_id, _ in rivals if rule_id not in displaced}
        return displaced, disputed


def record_moves_between_sections(
    outputs: Sequence[NavigatorSectionOutput],
) -> Iterator[NavigatorSectionOutput]:
    """Add a move for each targeted or excluded rule that another section has as email-wide."""
    voters: dict[str, list[str]] = {}
    for output in outputs:
        for choice in output.pack.taken if output.pack else ():
            if choice.shared:
                voters.setdefault(choice.item, []).append(output.section.id)
    for output in outputs:
        moves = {move.id: move for move in output.moves}
        pack = output.pack or Pack(output.section.id, ())
        for choice in (*pack.taken, *pack.left_out):
            if choice.item in voters and not choice.shared:
                why = f"email-wide in {', '.join(voters[choice.item])}"
                submitted_as: Literal["targeted", "excluded", "omitted"]
                if choice.item in moves:
                    submitted_as = moves[choice.item].submitted_as
                else:
                    submitted_as = "targeted" if choice in pack.taken else "excluded"
                moves[choice.item] = RuleMove(choice.item, submitted_as, "email_wide", why)
        yield replace(output, moves=tuple(moves.values()))


def find_duplicate_names(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def format_problem_with_names(problem: str, names: Sequence[str]) -> Iterator[str]:
    """Yield the problem with the names that have it, or nothing if there are no names."""
    if names:
        more = f", and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
        yield f"{problem}: {', '.join(names[:_MAX_LISTED])}{more}"


def raise_tool_error_if_problems(problems: Iterable[str]) -> None:
    """Raise a `ToolCallError` that lists the problems, so that the model can try again."""
    if messages := list(problems):
        raise ToolCallError("rejected: " + "; ".join(messages[:_MAX_LISTED]))


def _choose_rule_selection_reason(model_reason: str, verdict: RuleApplicability) -> str:
    fallback = DEFAULT_REASON if verdict.answer == "no" else verdict.reason
    return shorten_reason(model_reason) or fallback
