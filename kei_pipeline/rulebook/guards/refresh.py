"""Keep the guards in the store up to date with the rules and `guards.toml`.

Building a guard and testing it on its examples is slow, so this happens once per change. A build
refreshes the guards of `guards.toml`, in order to report their errors. Deriving produces no
warnings, so it waits for the first command that runs or shows a guard.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest, hash_source_code
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.roots import GUARDS_FILE
from kei_pipeline.rulebook.former_names import load_former_names
from kei_pipeline.rulebook.guards.config import read_guards_files
from kei_pipeline.rulebook.open_store import get_rulebook_version
from kei_pipeline.store import Store, open_store
from kei_pipeline.store import guards as table
from kei_pipeline.store.columns import decode_notices, encode_notices
from kei_pipeline.workspace import Workspace

_SOURCES_PER_BATCH = 500


def refresh_guards(store: Store, workspace: Workspace) -> tuple[Notice, ...]:
    """Refresh all guards after a sync. Return warnings about invalid or stale guards."""
    _refresh_derived_guards(store)
    return refresh_guards_from_toml(store, workspace)


@contextmanager
def ensure_derived_guards(store: Store) -> Iterator[Store]:
    """Yield a store whose derived guards are up to date.

    Use it to read guards, or the `guard` field of rules. If the store is busy or read-only, the
    guards are derived in a temporary copy.
    """
    with ExitStack() as stack:
        if table.find_sources_needing_guards(store, _hash_guard_building_code()):
            if not store.can_write_now():
                store = stack.enter_context(open_store(store.path, scratch=True))
            _refresh_derived_guards(store)
        yield store


def refresh_guards_from_toml(store: Store, workspace: Workspace) -> tuple[Notice, ...]:
    """Refresh only the guards of `guards.toml`, and return their warnings."""
    try:
        texts, read_errors = read_guards_files(workspace), []
    except KeiError as error:
        message = f"no guard in this file is used: {error.message}"
        texts, read_errors = {}, [ErrorNotice(error.path, error.line, message)]
    if not any(texts.values()) and not table.has_configured_guards(store):
        return tuple(read_errors)

    def fingerprint() -> str:
        rules = (get_rulebook_version(store), repr(load_former_names(store)))
        return digest(_hash_guard_building_code(), *rules, repr(texts))

    if store.get_meta("guards") != fingerprint():
        with store.transaction():
            store.set_meta("guards.warnings", encode_notices(_store_guards_from_toml(store, texts)))
            store.set_meta("guards", fingerprint())
    return (*read_errors, *decode_notices(store.get_meta("guards.warnings")))


def _refresh_derived_guards(store: Store) -> None:
    """Commit one batch at a time, so that a hook that runs out of time keeps its progress."""
    version = _hash_guard_building_code()
    while table.find_sources_needing_guards(store, version):
        from kei_pipeline.rulebook.guards.derive import derive_guards

        with store.transaction():
            # Ask again: another process may have done some before this one got the lock.
            pending = table.find_sources_needing_guards(store, version)
            paths = pending[:_SOURCES_PER_BATCH]
            rows = [
                table.GuardRow(rule.id, rule.source, None, name, guard.to_json())
                for rule, name, guard in derive_guards(store, paths)
            ]
            table.replace_derived_guards(store, paths, version, rows)
            if paths == pending:
                table.link_rules_to_guards(store, GUARDS_FILE)


def _store_guards_from_toml(store: Store, texts: dict[str, str]) -> list[Notice]:
    from kei_pipeline.rulebook.guards.binding import bind_guards_files

    bound, warnings = bind_guards_files(store, texts)
    table.replace_configured_guards(store, [entry.as_row() for entry in bound])
    files = {each.rule.id: each.path for each in reversed(bound) if each.guard}
    table.save_inherited_guard_files(store, {r: p for r, p in files.items() if p != GUARDS_FILE})
    table.link_rules_to_guards(store, GUARDS_FILE)
    return warnings


def _hash_guard_building_code() -> str:
    """Hash the code that builds guards. `hash_source_code` always includes `text` and `lexicon`."""
    return hash_source_code("rulebook/guards")
