"""Derive guards from the wording of rules, without `guards.toml` or a model.

Nobody reviews these guards, so a rule whose scope or meaning is uncertain gets none.

`rule_context` works out what a rule is about, and `bans` parses what it forbids. `terms`,
`code_spans`, `source_code`, `commands`, `lengths` and `detectors` propose guards, and `scope`
limits each one to where the rule applies. The vocabulary is in `lexicon/`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kei_pipeline.records import Fragment, Rule, Source
from kei_pipeline.rulebook.guards.derive.bans import ParsedRule
from kei_pipeline.rulebook.guards.derive.code_spans import (
    derive_banned_code_guards,
    derive_generated_file_guards,
    derive_test_folder_guards,
)
from kei_pipeline.rulebook.guards.derive.commands import (
    derive_banned_tool_guards,
    derive_command_prefix_guards,
    derive_git_convention_guards,
    derive_pull_request_word_guards,
    derive_required_option_guards,
    derive_wrapper_command_guards,
)
from kei_pipeline.rulebook.guards.derive.detectors import derive_prose_detector_guards
from kei_pipeline.rulebook.guards.derive.lengths import derive_length_limit_guards
from kei_pipeline.rulebook.guards.derive.rule_context import RuleContext, RuleFileContext
from kei_pipeline.rulebook.guards.derive.scope import apply_surrounding_scope
from kei_pipeline.rulebook.guards.derive.source_code import derive_naming_case_guards
from kei_pipeline.rulebook.guards.derive.terms import (
    derive_banned_word_guards,
    derive_spelling_guards,
)
from kei_pipeline.rulebook.guards.derive.vocabulary import compile_phrase_regex
from kei_pipeline.rulebook.guards.examples import flags_example
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import load_source_fragments, load_source_rules, load_sources


class DerivedGuard(NamedTuple):
    rule: Rule
    name: str
    """The name of the detector or derivation that produced the guard."""
    guard: Guard


def derive_guards(store: Store, sources: Collection[str]) -> list[DerivedGuard]:
    """Return the guards for the rules of these sources, without duplicates in a fragment."""
    fragments = {fragment.name: fragment for fragment in load_source_fragments(store, sources)}
    by_source = defaultdict(list)
    for fragment in fragments.values():
        by_source[fragment.source].append(fragment)
    known = load_sources(store)
    files = {path: RuleFileContext(known[path], group) for path, group in by_source.items()}
    unique: dict[tuple[str, str], DerivedGuard] = {}
    for rule in load_source_rules(store, sources):
        context = RuleContext(rule, fragments[rule.fragment], files[rule.source])
        for derived in _derive_verified_guards(context):
            spec = derived.guard._replace(partial=False).to_json()
            unique.setdefault((rule.fragment, spec), derived)
    return _drop_lower_limits(list(unique.values()))


def derive_rule_guards(rule: Rule, fragment: Fragment, source: Source) -> list[Guard]:
    """Return the guards for one rule that is not in the store."""
    context = RuleContext(rule, fragment, RuleFileContext(source, [fragment]))
    return [derived.guard for derived in _derive_verified_guards(context)]


def _derive_verified_guards(context: RuleContext) -> Iterator[DerivedGuard]:
    """Yield the proposed guards that fit their surroundings and pass the rule's examples."""
    rule = context.rule
    for name, proposed in _propose_guards(context):
        guard = apply_surrounding_scope(proposed, context)
        if guard and not any(flags_example(guard, sample) for sample in rule.good):
            partial = guard.partial or not all(flags_example(guard, sample) for sample in rule.bad)
            yield DerivedGuard(rule, name, guard._replace(partial=partial, bad=(), good=()))


def _propose_guards(context: RuleContext) -> Iterator[tuple[str, Guard]]:
    """Yield each guard that the rule's wording suggests, with the name of its derivation."""
    if context.headwords or compile_phrase_regex("{ban_cue}").search(
        context.statement + context.rule.wording
    ):
        parsed = ParsedRule(context.statement, context)
        yield from (("terms", guard) for guard in derive_banned_word_guards(parsed))
        yield from derive_banned_code_guards(parsed)
        yield from (("path", guard) for guard in derive_generated_file_guards(parsed))
        yield from (("command", guard) for guard in derive_required_option_guards(parsed))
        yield from (("command", guard) for guard in derive_pull_request_word_guards(parsed))
    yield from (
        ("tool", guard)
        for guard in (*derive_banned_tool_guards(context), *derive_command_prefix_guards(context))
    )
    yield from ((guard.kind[0], guard) for guard in derive_git_convention_guards(context))
    yield from (("tool", guard) for guard in derive_wrapper_command_guards(context))
    yield from (("path", guard) for guard in derive_test_folder_guards(context))
    yield from (("naming", guard) for guard in derive_naming_case_guards(context))
    yield from (("length", guard) for guard in derive_length_limit_guards(context))
    yield from (("spelling", guard) for guard in derive_spelling_guards(context))
    yield from derive_prose_detector_guards(context)


def _drop_lower_limits(guards: list[DerivedGuard]) -> list[DerivedGuard]:
    """If a file sets two limits for the same text, keep the higher: the lower is only a goal."""

    def subject(derived: DerivedGuard) -> object:
        guard = derived.guard
        return derived.rule.source, guard.kind, guard.language, guard.part, bool(guard.max_lines)

    def limit(derived: DerivedGuard) -> int:
        return derived.guard.max_chars or derived.guard.max_lines

    highest = {subject(derived): limit(derived) for derived in sorted(guards, key=limit)}
    return [derived for derived in guards if limit(derived) in (0, highest[subject(derived)])]
