"""Replace stored sources with newly parsed ones, keeping ids, dates and history.

A rule's id changes with its wording and its heading. This module finds such renames and stores them
as aliases, so that feedback and earlier findings still find the rule.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import TypeVar

from kei_pipeline.grouping import group_by
from kei_pipeline.records import Fragment, ParsedSource, Rule, make_rule_id
from kei_pipeline.rulebook.search import extract_query_words
from kei_pipeline.rulebook.versions import BlockPath, FragmentChanges, register_fragment_versions
from kei_pipeline.sources.git.blame import BlameDates
from kei_pipeline.sources.moved_sections import get_base_name
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import (
    add_rule_aliases,
    count_rules,
    load_rules,
    load_rules_by_id,
    load_source_fragments,
    load_source_rules,
    replace_rules,
    replace_sources,
)
from kei_pipeline.text.sentences import split_sentences
from kei_pipeline.text.slugs import make_unique_name

Named = TypeVar("Named", Rule, Fragment)

_MIN_SIMILARITY = 0.5  # the share of words that a reworded rule keeps
_ONLY_RULE_SIMILARITY = 0.2  # enough if the section has no other rule
_MIN_KEPT_WORDS = 3
_MAX_PAIRS = 250_000  # a larger rewrite of one section gets no aliases

_OLD_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.) (?=[^a-z])")
_MAX_PARTS = 12


def store_parsed_sources(
    store: Store,
    sources: Collection[str],
    keiseikit_fragments: list[str],
    parsed: Sequence[ParsedSource],
    blame: BlameDates,
    block_path: BlockPath,
) -> FragmentChanges:
    """Delete `sources` and the named KeiSeiKit fragments, and store `parsed` instead."""
    old_fragments = load_source_fragments(store, sources)
    old_rules = load_source_rules(store, sources)
    fragments = [fragment for each in parsed for fragment in each.fragments]
    rules = _make_ids_unique(store, [rule for each in parsed for rule in each.rules], sources)
    renamed = find_rule_and_fragment_renames(old_fragments, fragments, old_rules, rules)
    dates = {renamed.get(rule.id, rule.id): rule.created_at for rule in old_rules}

    def get_date(rule: Rule) -> str:
        return dates.get(rule.id) or blame.get_date(rule.source, rule.line)

    old_names = [fragment.name for fragment in old_fragments] + keiseikit_fragments
    changes = register_fragment_versions(store, old_names, fragments, block_path)
    replace_sources(store, sources, parsed)
    replace_rules(store, sources, rules, get_date)
    add_rule_aliases(store, dict(find_truncated_ids(rules)) | renamed)
    return changes


def _make_ids_unique(store: Store, rules: list[Rule], replaced: Collection[str]) -> list[Rule]:
    """Add a number to an id that is taken. Brands choose their own ids, so they can clash."""
    ids = {rule.id for rule in rules}
    stored = load_rules_by_id(store, ids).values() if count_rules(store) else ()
    clashing = any(rule.source not in replaced for rule in stored)
    if not clashing and len(ids) == len(rules):
        return rules
    taken = {rule.id for rule in load_rules(store) if rule.source not in replaced}
    unique = []
    for rule in rules:
        unique.append(
            rule._replace(id=make_unique_name(rule.id, taken)) if rule.id in taken else rule
        )
        taken.add(unique[-1].id)
    return unique


def find_truncated_ids(rules: Iterable[Rule]) -> Iterator[tuple[str, str]]:
    """Yield each id that release 0.1.0 may have given a rule, with its current id.

    That release ended a sentence at an abbreviation such as `U.S.`, so it hashed only a part of
    the statement. A fresh clone has no store that remembers the id, so it is computed again.
    """
    for rule in rules:
        parts = _OLD_SENTENCE_BREAK.split(rule.statement) if ". " in rule.statement else []
        if 1 < len(parts) <= _MAX_PARTS and len(parts) > len(split_sentences(rule.statement)):
            for start, end in combinations(range(len(parts) + 1), 2):
                yield (
                    make_rule_id(get_base_name(rule.fragment), " ".join(parts[start:end])),
                    rule.id,
                )


def find_rule_and_fragment_renames(
    old_fragments: Sequence[Fragment],
    new_fragments: Sequence[Fragment],
    old_rules: Sequence[Rule],
    new_rules: Sequence[Rule],
) -> dict[str, str]:
    """Map each old fragment name and rule id to its new one, where there is one."""
    if not old_fragments:
        return {}
    removed_fragments = _exclude_by_name(old_fragments, {f.name for f in new_fragments})
    added_fragments = _exclude_by_name(new_fragments, {f.name for f in old_fragments})
    removed = _exclude_by_name(old_rules, {rule.id for rule in new_rules})
    added = _exclude_by_name(new_rules, {rule.id for rule in old_rules})

    moved = _pair_by_key(removed, added, lambda rule: (rule.source, rule.statement))
    moved |= _pair_by_key(
        _exclude_by_name(removed, moved),
        _exclude_by_name(added, set(moved.values())),
        _get_statement,
    )
    sections = _find_moved_fragments(removed, added, moved, removed_fragments)
    sections |= _pair_by_key(removed_fragments, added_fragments, lambda fragment: fragment.body)

    candidates = group_by(_exclude_by_name(added, set(moved.values())), lambda rule: rule.fragment)
    old_counts = Counter(rule.fragment for rule in old_rules)
    new_counts = Counter(rule.fragment for rule in new_rules)
    for fragment, rules in group_by(
        _exclude_by_name(removed, moved), lambda rule: rule.fragment
    ).items():
        successor = sections.get(fragment, fragment)
        threshold = (
            _ONLY_RULE_SIMILARITY
            if old_counts[fragment] == new_counts[successor] == 1
            else _MIN_SIMILARITY
        )
        moved |= _pair_reworded_rules(rules, candidates[successor], threshold)

    # A section may have been renamed and reworded at once, so that none of its text is left.
    lost = {f.name for f in removed_fragments if f.name not in sections}
    new = {f.name for f in added_fragments} - set(sections.values())
    moved |= _pair_reworded_rules(
        [rule for rule in _exclude_by_name(removed, moved) if rule.fragment in lost],
        [rule for rule in _exclude_by_name(added, set(moved.values())) if rule.fragment in new],
        _MIN_SIMILARITY,
    )
    return _find_moved_fragments(removed, added, moved, removed_fragments) | sections | moved


def _get_name(item: Rule | Fragment) -> str:
    return item.id if isinstance(item, Rule) else item.name


def _get_statement(rule: Rule) -> str:
    return rule.statement


def _exclude_by_name(items: Iterable[Named], names: Collection[str]) -> list[Named]:
    return [item for item in items if _get_name(item) not in names]


def _pair_by_key(
    removed: list[Named], added: list[Named], key: Callable[[Named], Hashable]
) -> dict[str, str]:
    """Pair removed and added items that have the same key. Each is used at most once."""
    unpaired = group_by(added, key)
    return {
        _get_name(old): _get_name(same.pop(0)) for old in removed if (same := unpaired[key(old)])
    }


def _find_moved_fragments(
    removed: list[Rule], added: list[Rule], moved: dict[str, str], fragments: list[Fragment]
) -> dict[str, str]:
    """Map each removed fragment to the one that received at least half of its rules."""
    new_fragment = {rule.id: rule.fragment for rule in added}
    by_fragment = group_by(removed, lambda rule: rule.fragment)
    successors = {}
    for fragment in fragments:
        rules = by_fragment[fragment.name]
        destinations = Counter(
            new_fragment[moved[rule.id]] for rule in rules if rule.id in moved
        ).most_common(1)
        if destinations and destinations[0][1] * 2 >= len(rules):
            successors[fragment.name] = destinations[0][0]
    return successors


def _pair_reworded_rules(
    removed: list[Rule], added: list[Rule], threshold: float
) -> dict[str, str]:
    """Pair the rules of one section by their shared words, the most similar first."""
    if len(removed) * len(added) > _MAX_PAIRS:
        return {}
    words = {rule.id: set(extract_query_words(rule.statement)) for rule in removed + added}
    similarities = {
        (old.id, new.id): _measure_similarity(words[old.id], words[new.id])
        for old in removed
        for new in added
    }
    pairs: dict[str, str] = {}
    for (old_id, new_id), similarity in sorted(similarities.items(), key=lambda pair: -pair[1]):
        if similarity >= threshold and old_id not in pairs and new_id not in pairs.values():
            pairs[old_id] = new_id
    return pairs


def _measure_similarity(old: set[str], new: set[str]) -> float:
    """A rule that keeps all of its words has been reworded, however many it has gained."""
    shared = 2 * len(old & new) / (len(old) + len(new) or 1)
    return max(shared, _MIN_SIMILARITY) if len(old) >= _MIN_KEPT_WORDS and old <= new else shared
