"""Load the active guards from the store."""

from kei_pipeline.errors import KeiError
from kei_pipeline.records import Rule
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.guard_set import ActiveGuard, GuardSet
from kei_pipeline.rulebook.guards.refresh import ensure_derived_guards, refresh_guards_from_toml
from kei_pipeline.store import Store
from kei_pipeline.store import guards as table
from kei_pipeline.store.rulebook import load_rules_by_id
from kei_pipeline.workspace import Workspace


def load_guards(store: Store, workspace: Workspace) -> GuardSet:
    """Return the active guards. The result stays valid after the store is closed."""
    with ensure_derived_guards(store) as ready:
        warnings = refresh_guards_from_toml(ready, workspace)
        with ready.transaction(write=False):
            return GuardSet(_to_active_guards(ready, table.load_active_guard_rows(ready)), warnings)


def load_derived_guards(store: Store) -> GuardSet:
    """Return the guards that would be active without `guards.toml`, as of the last refresh."""
    return GuardSet(_to_active_guards(store, table.load_derived_guard_rows(store)))


def _to_active_guards(store: Store, rows: list[table.GuardRow]) -> tuple[ActiveGuard, ...]:
    rules = load_rules_by_id(store, {row.rule for row in rows})
    return tuple(
        ActiveGuard(Guard.from_json(row.spec), rule, "derived" if row.source else "file")
        for row in rows
        if (rule := rules.get(row.rule) or _resolve_unstored_rule(store, row.rule))
    )


def _resolve_unstored_rule(store: Store, name: str) -> Rule | None:
    """Resolve a guard that cites a whole fragment, or a statement that yielded no rule."""
    from kei_pipeline.rulebook.guards.binding import resolve_rule

    try:
        return resolve_rule(store, name, suggest=False)[0]
    except KeiError:
        return None
