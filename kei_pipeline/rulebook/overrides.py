"""List the inherited rules that a project has switched off or replaced."""

from collections.abc import Iterator
from typing import NamedTuple

from kei_pipeline.errors import did_you_mean
from kei_pipeline.notices import Notice
from kei_pipeline.records import OVERRIDE_ENTITY, Rule, RuleOverride
from kei_pipeline.roots import SETTINGS_FILE, get_shared_rulebook_name
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import load_entities_of_kind, load_rules
from kei_pipeline.workspace import Workspace


class OverriddenRule(NamedTuple):
    rule: Rule
    override: RuleOverride

    @property
    def explanation(self) -> str:
        text = self.override.text
        action = f"replaced with “{text}”" if text else "switched off"
        return f"{action} in {SETTINGS_FILE}: {self.override.why}"


def load_overridden_rules(store: Store) -> list[OverriddenRule]:
    return [
        OverriddenRule(
            Rule(name, name, data["statement"], data["fragment"], source, data["line"]),
            RuleOverride(*(data[key] for key in RuleOverride._fields)),
        )
        for source, _, name, data in load_entities_of_kind(store, OVERRIDE_ENTITY)
    ]


def warn_about_unused_overrides(store: Store, workspace: Workspace) -> Iterator[Notice]:
    overrides = workspace.settings.overrides
    overridden = load_overridden_rules(store) if overrides else []
    used = {name for each in overridden for name in (each.rule.id, each.rule.fragment)}
    for name in (override.rule for override in overrides if override.rule not in used):
        rules = [rule for rule in load_rules(store) if get_shared_rulebook_name(rule.source)]
        hint = did_you_mean(name, (n for rule in rules for n in (rule.id, rule.fragment)))
        yield Notice(
            SETTINGS_FILE, None, f"[[override]]: no inherited rule is named '{name}'{hint}"
        )
