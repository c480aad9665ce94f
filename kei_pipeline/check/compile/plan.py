"""Which rules still need a guard, and in which batches they are asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from kei_pipeline.check.compile.prompt import MAX_BODY, Wanted
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.records import Rule
from kei_pipeline.rulebook.guards.binding import bind
from kei_pipeline.rulebook.guards.file import guards_text
from kei_pipeline.rulebook.guards.loading import load_guards
from kei_pipeline.store import Store
from kei_pipeline.store.feedback import examples
from kei_pipeline.store.fragments import all_fragments
from kei_pipeline.store.guards import refusals
from kei_pipeline.store.rules import all_rules, current_name
from kei_pipeline.store.sources import all_sources
from kei_pipeline.workspace import Workspace

_BATCH_CHARACTERS = 20_000


def wanted_rules(store: Store, workspace: Workspace, names: Sequence[str]) -> list[Wanted]:
    """The rules with no current entry in `guards.toml`, and no derived guard that settles them."""
    bound, _ = bind(store, guards_text(workspace))
    done = {b.rule.id for b in bound if not b.stale and (b.guard or b.entry.table == "judgement")}
    done |= load_guards(store, workspace).settled
    fragments = {fragment.name: fragment for fragment in all_fragments(store)}
    sources, refused = all_sources(store), refusals(store)
    wanted = []
    for rule in with_feedback(store, _named(store, names)):
        source, fragment = sources.get(rule.source), fragments.get(rule.fragment)
        if rule.id in done or not source or not fragment or source.kind == "brand":
            continue
        if source.personal and not workspace.settings.export_personal:
            continue
        refusal = refused.get(rule.id)
        current = refusal if refusal and refusal.written_for == fragment.body_sha else None
        wanted.append(Wanted(rule, fragment, source.title, current))
    return wanted


def with_feedback(store: Store, rules: Sequence[Rule]) -> Iterator[Rule]:
    given = examples(store)
    for rule in rules:
        good, bad = given.get(rule.id, ((), ()))
        yield rule._replace(good=(*rule.good, *good), bad=(*rule.bad, *bad))


def _named(store: Store, names: Sequence[str]) -> list[Rule]:
    rules = all_rules(store)
    chosen: set[str] = set()
    for name in names:
        glob = current_name(store, name)
        matched = {r.id for r in rules if glob == r.id or fnmatchcase(r.fragment, glob)}
        if not matched:
            hint = did_you_mean(name, {rule.fragment for rule in rules})
            raise KeiError(f"no rule or fragment is named '{name}'{hint}")
        chosen |= matched
    return [rule for rule in rules if not names or rule.id in chosen]


def batches(wanted: Sequence[Wanted], size: int) -> list[list[Wanted]]:
    """First requests, then repairs.

    Where a batch ends depends only on what it holds, and a repair stays with its first batch. So
    an answer to one request changes no other, and those that wait in a folder remain valid.
    """
    fresh: list[list[Wanted]] = [[]]
    repairs = defaultdict(list)
    for each in wanted:
        if each.refusal:
            repairs[each.refusal.batch].append(each)
            continue
        fresh[-1].append(each)
        bodies = {w.fragment.name: min(len(w.fragment.body), MAX_BODY) for w in fresh[-1]}
        if len(fresh[-1]) >= size or sum(bodies.values()) >= _BATCH_CHARACTERS:
            fresh.append([])
    return [*filter(None, fresh), *repairs.values()]
