"""Load and save guards, and the proposed guards that `kei compile` rejected.

A guard is either derived from the wording of a rule, or configured in `guards.toml`.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from kei_pipeline.store.columns import IN_JSON_LIST, encode_list_column
from kei_pipeline.store.connection import Store

QUESTION_ROW = "question"
"""The name of a row that holds a question for the judge, whose trigger is a guard."""
_INHERITED_FILES_KEY = "guards.inherited"

# A configured entry named 'final' replaces the derived guards of its rule.
_SELECT_ACTIVE_GUARDS = f"""
    SELECT * FROM guards WHERE spec != '' AND name != '{QUESTION_ROW}' AND (
        source = '' OR rule NOT IN (SELECT rule FROM guards WHERE source = '' AND name = 'final')
    )
    ORDER BY source, rowid
"""


class GuardRow(NamedTuple):
    rule: str
    source: str
    """The rule's source for a derived guard. Empty for a configured one."""
    line: int | None
    """The line of a configured guard in `guards.toml`."""
    name: str
    """How the guard was derived. For a configured one, `final`, `added` or `question`."""
    spec: str
    """The serialized guard. Empty for an entry that leaves its rule to a model's judgement."""


class RejectedGuard(NamedTuple):
    """A rejected proposal, saved so that the next `kei compile` can ask for a fix."""

    rule: str
    written_for: str
    batch: str
    rounds: int
    answer: str
    problem: str


def load_active_guard_rows(store: Store) -> list[GuardRow]:
    """Return the guards that apply: the configured ones first, then the derived ones by source."""
    return [GuardRow(*row) for row in store.execute(_SELECT_ACTIVE_GUARDS)]


def load_derived_guard_rows(store: Store) -> list[GuardRow]:
    """Return all derived guards, including those that a configured entry replaces."""
    rows = store.execute("SELECT * FROM guards WHERE source != '' ORDER BY source, rowid")
    return [GuardRow(*row) for row in rows]


def load_question_rows(store: Store) -> list[GuardRow]:
    query = "SELECT * FROM guards WHERE source = '' AND name = ? ORDER BY rowid"
    return [GuardRow(*row) for row in store.execute(query, (QUESTION_ROW,))]


def has_configured_guards(store: Store) -> bool:
    return bool(store.fetch_value("SELECT 1 FROM guards WHERE source = '' LIMIT 1"))


def find_sources_needing_guards(store: Store, code_hash: str) -> list[str]:
    """Return the sources whose guards have not been derived by this version of the code."""
    rows = store.execute(
        "SELECT path FROM sources"
        " WHERE path NOT IN (SELECT source FROM derived_sources WHERE stamp = ?)",
        (code_hash,),
    )
    return [path for (path,) in rows]


def replace_derived_guards(
    store: Store, sources: Collection[str], code_hash: str, rows: Iterable[GuardRow]
) -> None:
    """Replace the guards of `sources`, and record which version of the code derived them."""
    _replace_guards(store, sources, rows)
    store.execute_many(
        "INSERT OR REPLACE INTO derived_sources VALUES (?, ?)",
        ((source, code_hash) for source in sources),
    )


def replace_configured_guards(store: Store, rows: Iterable[GuardRow]) -> None:
    _replace_guards(store, [""], rows)


def save_inherited_guard_files(store: Store, files: Mapping[str, str]) -> None:
    """Save, by rule id, the file of each first guard that comes from a shared rulebook."""
    store.set_meta(_INHERITED_FILES_KEY, json.dumps(files) if files else "")


def link_rules_to_guards(store: Store, guards_file: str) -> None:
    """Set `rules.guard` to each rule's first active guard, unless the rule's author cites one."""
    files = json.loads(store.get_meta(_INHERITED_FILES_KEY) or "{}")
    new_links = {
        row.rule: f"derived:{row.name}"
        if row.source
        else f"{files.get(row.rule, guards_file)}:{row.line or 1}"
        for row in reversed(load_active_guard_rows(store))
    }
    query = "SELECT id, guard FROM rules WHERE guard GLOB 'derived:*' OR guard GLOB ? || ':[0-9]*'"
    old_links = dict(store.execute(query, (f"*{guards_file}",)))
    store.execute_many(
        "UPDATE rules SET guard = ? WHERE id = ? AND guard = ?",
        (
            (new_links.get(rule_id, ""), rule_id, old_links.get(rule_id, ""))
            for rule_id in new_links.keys() | old_links.keys()
            if new_links.get(rule_id) != old_links.get(rule_id)
        ),
    )


def load_rejected_guards(store: Store) -> dict[str, RejectedGuard]:
    """Return the rejected proposals, by rule id."""
    rows = store.execute("SELECT * FROM refused_guards")
    return {row["rule"]: RejectedGuard(*row) for row in rows}


def save_rejected_guards(store: Store, rejected: Iterable[RejectedGuard]) -> None:
    store.execute_many("INSERT OR REPLACE INTO refused_guards VALUES (?, ?, ?, ?, ?, ?)", rejected)


def delete_rejected_guards(store: Store, rule_ids: Collection[str]) -> None:
    store.execute(
        f"DELETE FROM refused_guards WHERE rule {IN_JSON_LIST}", (encode_list_column(rule_ids),)
    )


def _replace_guards(store: Store, sources: Collection[str], rows: Iterable[GuardRow]) -> None:
    store.execute(f"DELETE FROM guards WHERE source {IN_JSON_LIST}", (encode_list_column(sources),))
    store.execute_many("INSERT INTO guards VALUES (?, ?, ?, ?, ?)", rows)
