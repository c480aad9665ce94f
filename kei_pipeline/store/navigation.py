"""Load and save the rule sets that navigators selected for the sections of blueprints."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from kei_pipeline.store.columns import IN_JSON_LIST, encode_list_column
from kei_pipeline.store.connection import Store


class NavigationRunRow(NamedTuple):
    """The latest run of one navigator on one blueprint."""

    brand: str
    blueprint: str
    arch: str
    navigated_at: str
    folder: str
    conflicts: int
    findings: int


class SectionRuleRow(NamedTuple):
    """What a run decided about one rule for one section."""

    section_id: str
    position: int
    rule_id: str
    bucket: str
    """One of `targeted`, `email_wide` and `excluded`."""
    why: str
    unknown: bool


def load_navigation_runs(store: Store) -> list[NavigationRunRow]:
    rows = store.execute("SELECT * FROM navigations ORDER BY brand, blueprint, arch")
    return [NavigationRunRow(*row[1:]) for row in rows]


def find_sections_using_rules(
    store: Store, brand: str, rule_ids: Collection[str]
) -> list[dict[str, str]]:
    """Return the blueprint, section id and rule id of each selection of one of these rules."""
    rows = store.execute(
        "SELECT DISTINCT blueprint, section_id, rule_id FROM section_rulesets"
        f" WHERE brand = ? AND bucket != 'excluded' AND rule_id {IN_JSON_LIST}"
        " ORDER BY blueprint, position, rule_id",
        (brand, encode_list_column(rule_ids)),
    )
    return [dict(row) for row in rows]


def replace_navigation_run(
    store: Store,
    run: NavigationRunRow,
    rows: Iterable[SectionRuleRow],
    skipped_sections: Collection[str] = (),
) -> None:
    """Replace the previous run. The sections that this run skipped keep their rule sets.

    If only the time differs, nothing is written, so that the mirror keeps its version.
    """
    rows = list(rows)
    if _is_stored(store, run, rows):
        return
    store.execute(
        "INSERT INTO navigations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (brand, blueprint, arch) DO UPDATE SET"
        " navigated_at = excluded.navigated_at, folder = excluded.folder,"
        " conflicts = excluded.conflicts, findings = excluded.findings",
        run,
    )
    run_id = _find_navigation_run_id(store, run)
    store.execute(
        f"DELETE FROM section_rules WHERE navigation = ? AND section_id NOT {IN_JSON_LIST}",
        (run_id, encode_list_column(skipped_sections)),
    )
    store.execute_many(
        "INSERT INTO section_rules VALUES (?, ?, ?, ?, ?, ?, ?)", ((run_id, *row) for row in rows)
    )


def delete_navigation_run(store: Store, run: NavigationRunRow) -> None:
    run_id = _find_navigation_run_id(store, run)
    store.execute("DELETE FROM section_rules WHERE navigation = ?", (run_id,))
    store.execute("DELETE FROM navigations WHERE id = ?", (run_id,))


def _is_stored(store: Store, run: NavigationRunRow, rows: Iterable[SectionRuleRow]) -> bool:
    runs = (each._replace(navigated_at=run.navigated_at) for each in load_navigation_runs(store))
    query = "SELECT * FROM section_rules WHERE navigation = ?"
    stored = store.execute(query, (_find_navigation_run_id(store, run),))
    return run in runs and {tuple(row)[1:] for row in stored} == set(rows)


def _find_navigation_run_id(store: Store, run: NavigationRunRow) -> int | None:
    # `RETURNING id` would save this query, but it needs SQLite 3.35, which RHEL 9 does not have.
    query = "SELECT id FROM navigations WHERE (brand, blueprint, arch) = (?, ?, ?)"
    run_id: int | None = store.fetch_value(query, (run.brand, run.blueprint, run.arch))
    return run_id
