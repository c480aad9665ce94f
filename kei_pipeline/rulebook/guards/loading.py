"""Load the active guards, and the questions for the judge, from the store."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kei_pipeline.errors import KeiError
from kei_pipeline.records import Rule
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.guard_set import ActiveGuard, GuardSet
from kei_pipeline.rulebook.guards.refresh import ensure_derived_guards, refresh_guards_from_toml
from kei_pipeline.store import Store
from kei_pipeline.store import guards as table
from kei_pipeline.store.rulebook import load_rules_by_id
from kei_pipeline.workspace import Workspace

if TYPE_CHECKING:
    from kei_pipeline.rulebook.guards.question import Question


def load_guards(store: Store, workspace: Workspace) -> GuardSet:
    """Return the active guards. The result stays valid after the store is closed."""
    with ensure_derived_guards(store) as ready:
        warnings = refresh_guards_from_toml(ready, workspace)
        with ready.transaction(write=False):
            return GuardSet(_to_active_guards(ready, table.load_active_guard_rows(ready)), warnings)


def load_derived_guards(store: Store) -> GuardSet:
    """Return the guards that would be active without `guards.toml`, as of the last refresh."""
    return GuardSet(_to_active_guards(store, table.load_derived_guard_rows(store)))


def load_questions(store: Store) -> "list[tuple[Rule, Question]]":
    """Return the current questions of `guards.toml` with their rules, as of the last refresh."""
    from kei_pipeline.rulebook.guards.question import Question  # only the judge needs it

    rows = _pair_with_rules(store, table.load_question_rows(store))
    return [(rule, Question.from_json(row.spec)) for rule, row in rows]


def _to_active_guards(store: Store, rows: list[table.GuardRow]) -> tuple[ActiveGuard, ...]:
    return tuple(
        ActiveGuard(Guard.from_json(row.spec), rule, "derived" if row.source else "file")
        for rule, row in _pair_with_rules(store, rows)
    )


def _pair_with_rules(
    store: Store, rows: list[table.GuardRow]
) -> Iterator[tuple[Rule, table.GuardRow]]:
    rules = load_rules_by_id(store, {row.rule for row in rows})
    for row in rows:
        if rule := rules.get(row.rule) or _resolve_unstored_rule(store, row.rule):
            yield rule, row


def _resolve_unstored_rule(store: Store, name: str) -> Rule | None:
    """Resolve a guard that cites a whole fragment, or a statement that yielded no rule."""
    from kei_pipeline.rulebook.guards.binding import resolve_rule

    try:
        return resolve_rule(store, name, suggest=False)[0]
    except KeiError:
        return None
