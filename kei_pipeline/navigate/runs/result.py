"""The result of navigating one blueprint, and its form in `result.json`."""

from dataclasses import asdict, dataclass
from typing import Any

from kei_pipeline.hashing import digest
from kei_pipeline.llm.types import ModelUsage
from kei_pipeline.navigate.brand.conflicts import RuleConflict
from kei_pipeline.navigate.brand.knowledge import summarize_rule
from kei_pipeline.navigate.brand.tokens import resolve_rule_token_bindings
from kei_pipeline.navigate.copy_check import copy_finding_to_json
from kei_pipeline.navigate.facts.email_plan import EmailPlan
from kei_pipeline.navigate.navigator import NavigatorOutput, NavigatorSectionOutput
from kei_pipeline.navigate.resolve import ResolvedRuleSets
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding, Pack, PackItemChoice, Rule


@dataclass(frozen=True)
class NavigationResult:
    plan: EmailPlan
    output: NavigatorOutput
    """What the navigator answered."""
    resolved: ResolvedRuleSets
    """The final rule sets, after overrides."""
    findings: tuple[Finding, ...]
    design_concept_used: bool
    seconds: float
    warnings: tuple[Notice, ...]

    def trace_files(self) -> dict[str, str]:
        """Return the text of each trace, by its path in the run's folder."""
        traces = self.output.traces.items()
        return {f"traces/{name}.jsonl": trace.to_json_lines() for name, trace in traces}

    def as_json(self) -> dict[str, Any]:
        resolved, blueprint, audiences = self.resolved, self.plan.blueprint, self.plan.audiences
        return {
            "arch": self.output.arch,
            "brand": self.plan.kb.name,
            "blueprint_path": blueprint.path,
            "design_concept_used": self.design_concept_used,
            "facts": {
                "audience": sorted(audiences) if audiences else None,
                "campaign": blueprint.campaign,
                "content_tags": list(blueprint.content_tags),
            },
            "conflicts": [_conflict_to_json(*entry) for entry in resolved.conflicts.items()],
            "copy_findings": [copy_finding_to_json(finding) for finding in self.findings],
            "sections": [self._section_to_json(section) for section in self.output.sections],
            "email_wide_rules": [
                self._choice_to_json(choice, None) | {"voted_by": resolved.email_wide[choice.item]}
                for choice in resolved.email_wide_choices()
            ],
            "stats": self._stats_to_json(),
            "rules": self._rules_to_json(),
            "traces": {path: digest(text) for path, text in self.trace_files().items()},
            "warnings": [asdict(warning) for warning in self.warnings],
        }

    def _section_to_json(self, output: NavigatorSectionOutput) -> dict[str, Any]:
        section_id, voters = output.section.id, self.resolved.email_wide
        pack = self.resolved.packs.get(section_id, Pack(section_id, ()))
        targeted = [choice for choice in pack.taken if not choice.shared]
        highlighted = self.resolved.highlighted.get(section_id, {})
        shared = (choice for choice in pack.taken if choice.shared)
        voted_for = [c for c in shared if section_id in voters[c.item] or c.item in highlighted]
        if self.output.passages is not None:
            voted_for = []  # email-wide passages are chosen once, not by each section
        return {
            "section_id": section_id,
            "section_types": list(output.section_types),
            "targeted_rules": [self._choice_to_json(choice, section_id) for choice in targeted],
            "email_wide_rules": [self._choice_to_json(choice, section_id) for choice in voted_for],
            "highlighted_rules": [
                {"id": rule_id, "why": why} for rule_id, why in highlighted.items()
            ],
            "excluded_rules": [{"id": c.item, "why": c.reason} for c in pack.left_out],
            "auto_included_email_wide": list(output.auto_included),
            "moved_rules": [asdict(move) for move in output.moves],
            "stats": {**output.stats, **asdict(output.usage)},
            "error": output.error,
        }

    def _choice_to_json(
        self, choice: PackItemChoice[str], section_id: str | None
    ) -> dict[str, Any]:
        """A rule that does not win a conflict is still listed, but is marked as not binding."""
        rule_id = choice.item
        conflicts = [
            c for c in self.resolved.conflicts_in(section_id) if rule_id in c.suspended_rule_ids
        ]
        why = "; ".join([choice.reason, *(_explain_rule_conflict(c, rule_id) for c in conflicts)])
        entry: dict[str, Any] = {"id": rule_id, "why": why}
        if choice.uncertain:
            entry["unknown"] = True
        if conflicts:
            entry["conflicts_with"] = [conflict.other_rule_id(rule_id) for conflict in conflicts]
        return entry

    def _stats_to_json(self) -> dict[str, Any]:
        sections = self.output.sections
        usage = self.output.usage or sum((section.usage for section in sections), ModelUsage())
        return {
            **asdict(usage),
            "wall_s": round(self.seconds, 3),
            "model": None,
            "sections_ok": sum(section.error is None for section in sections),
            **self.output.stats,
        }

    def _rules_to_json(self) -> dict[str, Any]:
        items = sorted({item for pack in self.resolved.packs.values() for item in pack.items})
        if (passages := self.output.passages) is not None:
            return {ref: dict(passages[ref]) for ref in items}
        return {rule_id: self._rule_to_json(self.plan.kb.rules[rule_id]) for rule_id in items}

    def _rule_to_json(self, rule: Rule) -> dict[str, Any]:
        bindings = resolve_rule_token_bindings(self.plan.kb, rule)
        for binding in bindings:
            conflicts = (c for c in self.resolved.conflicts if c.suspends(rule.id, binding["path"]))
            if rivals := [conflict.other_rule_id(rule.id) for conflict in conflicts]:
                binding["conflicts_with"] = rivals
        return {
            **{key: value for key, value in summarize_rule(rule).items() if key != "id"},
            "governance": dict(rule.facets.governance) or None,
            "doc_ref": rule.facets.doc_ref or None,
            "rule_text": rule.statement,
            "bindings": bindings or None,
        }


def _explain_rule_conflict(conflict: RuleConflict, rule_id: str) -> str:
    point = f"on {conflict.about}" if any(conflict.values) else "where they differ"
    if conflict.winner:
        return f"gives way to {conflict.winner} {point}"
    rival = conflict.other_rule_id(rule_id)
    return f"in conflict with {rival}: neither applies {point} until someone decides"


def _conflict_to_json(conflict: RuleConflict, section_ids: list[str]) -> dict[str, Any]:
    return {
        "rules": list(conflict.rules),
        "about": conflict.about,
        "values": list(conflict.values) if any(conflict.values) else None,
        "winner": conflict.winner,
        "because": conflict.because or None,
        "sections": section_ids,
        "is_exception": conflict.is_exception,
    }
