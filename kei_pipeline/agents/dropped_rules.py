"""Warn when `omitClaudeMd` takes high-priority rules away from an agent."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from kei_pipeline.agents.manifest import AgentManifest
from kei_pipeline.agents.selection import FragmentCatalog
from kei_pipeline.agents.targets.loaded_files import LoadedSources, ToolFiles
from kei_pipeline.agents.targets.tools import CLAUDE
from kei_pipeline.notices import Notice
from kei_pipeline.records import ALWAYS, Fragment, Pack, Rule
from kei_pipeline.store.rulebook import load_high_priority_rules
from kei_pipeline.text.display import pluralize, shorten_to_one_line
from kei_pipeline.workspace import Workspace

MIN_CRITICAL_PRIORITY = 9

_MAX_QUOTED_RULES = 5  # further rules are named only by their ids
_MAX_QUOTE_LENGTH = 80


class CriticalRule(NamedTuple):
    """A high-priority rule that Claude Code loads in every session."""

    rule: Rule
    copies: list[Rule]
    """Every rule with the same statement, this one included. An agent needs only one of them."""


def find_critical_rules(
    workspace: Workspace, catalog: FragmentCatalog, *, exports_to_claude: bool
) -> list[CriticalRule]:
    """Return the always-loaded rules of priority 9 or more, the highest first."""
    files = ToolFiles(workspace)
    loaded = LoadedSources(files, catalog)
    sources = {path for path in catalog.sources if loaded.loads(CLAUDE, files.reader.resolve(path))}
    if exports_to_claude:
        sources |= catalog.names_by_source.keys() - catalog.private_sources
    by_statement: dict[str, list[Rule]] = {}
    critical: dict[str, Rule] = {}
    for rule in load_high_priority_rules(catalog.store, MIN_CRITICAL_PRIORITY) if sources else ():
        by_statement.setdefault(rule.statement, []).append(rule)
        is_always_loaded = rule.source in sources and rule.selector == ALWAYS
        if is_always_loaded and rule.priority >= MIN_CRITICAL_PRIORITY:
            critical.setdefault(rule.statement, rule)
    return [CriticalRule(rule, by_statement[statement]) for statement, rule in critical.items()]


def warn_about_dropped_rules(
    manifest: AgentManifest,
    pack: Pack[Fragment],
    cut_rule_ids: Container[str],
    critical_rules: Iterable[CriticalRule],
) -> Iterator[Notice]:
    """Yield one warning that names the critical rules that are not in an agent's pack."""
    selected = {fragment.name for fragment in pack.items}
    dropped = [
        rule
        for rule, copies in critical_rules
        if not any(each.fragment in selected and each.id not in cut_rule_ids for each in copies)
    ]
    if dropped:
        names = [
            f'{rule.id} "{shorten_to_one_line(rule.statement, _MAX_QUOTE_LENGTH)}"'
            for rule in dropped[:_MAX_QUOTED_RULES]
        ]
        names += [rule.id for rule in dropped[_MAX_QUOTED_RULES:]]
        message = (
            f"agent '{manifest.name}' does not get {pluralize(len(dropped), 'always-loaded rule')}"
            f" of priority {MIN_CRITICAL_PRIORITY} or more: {', '.join(names)};"
            " select each by its id in rule_blocks, or set omit_claude_md = false"
        )
        yield Notice(manifest.path, None, message)
