"""Load and save the rulebook: sources, entities, active fragments, rules, decisions and commits.

Earlier versions of fragments are in `fragment_versions`.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal

from kei_pipeline.records import (
    BrandEntity,
    Commit,
    Decision,
    Fragment,
    ParsedSource,
    Rule,
    Selector,
    Source,
)
from kei_pipeline.store.columns import (
    IN_JSON_LIST,
    decode_list_column,
    decode_notices,
    decode_selector,
    encode_list_column,
    encode_notices,
    encode_selector,
)
from kei_pipeline.store.connection import Store
from kei_pipeline.store.search import replace_indexed_rows

SortOrder = Literal["source", "time", "priority"]

_SELECT_SOURCES = """
    SELECT path, kind, slug, place, digest, personal, title, description, header, selector, warnings
    FROM sources
"""

_SELECT_FRAGMENTS = """
    SELECT name, source, line, heading, body, body_line, selector, kind, imports, dna
    FROM fragment_texts
"""
_FRAGMENT_ORDER = "ORDER BY source, line, key"

_RULE_COLUMNS = (
    "id, name, statement, fragment, source, line, category, priority, rationale, incident, guard,"
    " created_at, wording, good, bad, selector"
)
"""The fields of `Rule`, in order. The `facets` of a brand rule are stored with its entities."""
_CREATED_AT_INDEX = Rule._fields.index("created_at")
_RULE_ORDERS = {
    "source": "source, line, key",
    "time": "created_at DESC, priority DESC, source, line, key",
    "priority": "priority DESC, created_at DESC, source, line, key",
}

_DECISION_COLUMNS = ", ".join(Decision._fields)
_DECISION_ORDERS = {
    "source": "source, line, id",
    "time": "decided_at DESC, priority DESC, id DESC",
    "priority": "priority DESC, decided_at DESC, id DESC",
}


# Sources and their entities


def load_sources(store: Store) -> dict[str, Source]:
    """Return the sources that the store was built from, by path."""
    rows = store.execute(f"{_SELECT_SOURCES} ORDER BY path")
    return {row["path"]: _row_to_source(row) for row in rows}


def load_brand_entities(store: Store, source: str) -> list[BrandEntity]:
    """Return the entities of a source, in the order in which they were read."""
    rows = store.execute(
        "SELECT kind, id, data FROM entities WHERE source = ? ORDER BY rowid", (source,)
    )
    return [
        BrandEntity(source, kind, entity_id, json.loads(data)) for kind, entity_id, data in rows
    ]


def load_entities_of_kind(store: Store, kind: str) -> list[BrandEntity]:
    rows = store.execute("SELECT source, id, data FROM entities WHERE kind = ?", (kind,))
    return [BrandEntity(source, kind, name, json.loads(data)) for source, name, data in rows]


def replace_sources(
    store: Store, paths: Collection[str], parsed_sources: Collection[ParsedSource]
) -> None:
    """Delete the sources at `paths` with their entities, and insert the newly parsed ones."""
    store.execute(f"DELETE FROM sources WHERE path {IN_JSON_LIST}", (encode_list_column(paths),))
    store.execute(f"DELETE FROM entities WHERE source {IN_JSON_LIST}", (encode_list_column(paths),))
    store.execute_many(
        "INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (_source_to_row(parsed.source) for parsed in parsed_sources),
    )
    store.execute_many(
        "INSERT OR REPLACE INTO entities VALUES (?, ?, ?, ?)",
        (
            (entity.source, entity.kind, entity.id, json.dumps(entity.data))
            for parsed in parsed_sources
            for entity in parsed.entities
        ),
    )


# Fragments


def load_fragments(store: Store) -> list[Fragment]:
    """Return all active fragments, ordered by source and line."""
    return list(map(_row_to_fragment, store.execute(f"{_SELECT_FRAGMENTS} {_FRAGMENT_ORDER}")))


def load_source_fragments(store: Store, sources: Collection[str]) -> list[Fragment]:
    query = f"{_SELECT_FRAGMENTS} WHERE source {IN_JSON_LIST} {_FRAGMENT_ORDER}"
    return list(map(_row_to_fragment, store.execute(query, (encode_list_column(sources),))))


def find_fragment(store: Store, name: str) -> Fragment | None:
    rows = store.execute(f"{_SELECT_FRAGMENTS} WHERE name = ?", (name,))
    return _row_to_fragment(rows[0]) if rows else None


def load_fragment_pieces(store: Store, name: str) -> list[Fragment]:
    """Return a fragment, and then the pieces that `kei move` has cut from it."""
    # These bounds select the names that start with `name/`, since "0" is the character after "/".
    query = f"{_SELECT_FRAGMENTS} WHERE name = ? OR (name > ? AND name < ?) ORDER BY name"
    return list(map(_row_to_fragment, store.execute(query, (name, f"{name}/", f"{name}0"))))


def load_fragment_names(store: Store) -> list[str]:
    return [name for (name,) in store.execute(f"SELECT name FROM fragments {_FRAGMENT_ORDER}")]


def load_fragment_names_by_source(store: Store) -> dict[str, list[str]]:
    """Return the fragment names of each source, ordered by line. Brands are left out."""
    query = f"SELECT source, name FROM fragments WHERE kind != 'brand' {_FRAGMENT_ORDER}"
    names: dict[str, list[str]] = {}
    for source, name in store.execute(query):
        names.setdefault(source, []).append(name)
    return names


def count_fragments(store: Store, sources: Collection[str]) -> int:
    query = f"SELECT count(*) FROM fragments WHERE source {IN_JSON_LIST}"
    return int(store.fetch_value(query, (encode_list_column(sources),)))


def count_by_source(store: Store, table: Literal["fragments", "rules"]) -> dict[str, int]:
    return dict(store.execute(f"SELECT source, count(*) FROM {table} GROUP BY source"))


def load_fragment_version_ids(store: Store) -> dict[str, str]:
    """Return the id of each fragment's current version, by name."""
    return dict(store.execute("SELECT name, dna FROM fragments"))


def find_sources_with_fragments(store: Store) -> list[str]:
    return [source for (source,) in store.execute("SELECT DISTINCT source FROM fragments")]


def find_sources_with_imports(store: Store) -> set[str]:
    rows = store.execute("SELECT source FROM fragments WHERE imports != '[]'")
    return {source for (source,) in rows}


def replace_fragments(
    store: Store, old_names: Collection[str], fragments: Collection[Fragment]
) -> None:
    """Deactivate the fragments with `old_names`, and activate `fragments`, which must have DNA."""
    names = {*old_names, *(fragment.name for fragment in fragments)}
    with replace_indexed_rows(store, "fragments", "name", names):
        store.execute_many(
            "INSERT OR REPLACE INTO bodies VALUES (?, ?, ?)",
            ((fragment.dna, fragment.heading, fragment.body) for fragment in fragments),
        )
        store.execute_many(
            "INSERT INTO fragments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            map(_fragment_to_row, fragments),
        )


# Rules and their aliases


def load_rules(store: Store, sort: SortOrder = "source") -> list[Rule]:
    return _select_rules(store, "1", sort=sort)


def load_high_priority_rules(store: Store, min_priority: int) -> list[Rule]:
    """Return the rules of at least this priority, and any others with the same statements."""
    condition = "statement IN (SELECT statement FROM rules WHERE priority >= ?)"
    return _select_rules(store, condition, min_priority, sort="priority")


def load_source_rules(store: Store, sources: Collection[str]) -> list[Rule]:
    return _select_rules(store, f"source {IN_JSON_LIST}", encode_list_column(sources))


def load_fragment_rules(store: Store, fragment: str) -> list[Rule]:
    return _select_rules(store, "fragment = ?", fragment)


def load_rules_by_id(store: Store, ids: Collection[str]) -> dict[str, Rule]:
    return {
        rule.id: rule
        for rule in _select_rules(store, f"id {IN_JSON_LIST}", encode_list_column(ids))
    }


def load_rule_ids_by_selector(store: Store) -> dict[Selector, list[str]]:
    """Group the rule ids by selector. This is enough to count the rules that apply to a path."""
    rows = store.execute("SELECT selector, json_group_array(id) FROM rules GROUP BY selector")
    return {decode_selector(selector): json.loads(ids) for selector, ids in rows}


def find_first_rule_of_fragment(store: Store, fragment: str) -> Rule | None:
    """Return the rule that a fragment's name stands for: the first one extracted from it."""
    query = f"SELECT {_RULE_COLUMNS} FROM rules WHERE fragment = ? ORDER BY key LIMIT 1"
    rows = store.execute(query, (fragment,))
    return _row_to_rule(rows[0]) if rows else None


def count_rules(store: Store) -> int:
    return int(store.fetch_value("SELECT count(*) FROM rules"))


def replace_rules(
    store: Store,
    sources: Collection[str],
    rules: Iterable[Rule],
    default_date: Callable[[Rule], str],
) -> None:
    """Delete the rules of `sources`, and insert `rules`. Undated ones get `default_date(rule)`."""
    rows = (_rule_to_row(rule, rule.created_at or default_date(rule)) for rule in rules)
    with replace_indexed_rows(store, "rules", "source", sources):
        store.execute_many(_build_insert_sql("rules", _RULE_COLUMNS), rows)


def resolve_alias(store: Store, name: str) -> str:
    """Return the current form of a rule id or fragment name that may have been renamed."""
    return store.fetch_value("SELECT target FROM aliases WHERE alias = ?", (name,)) or name


def load_aliases(store: Store) -> dict[str, str]:
    """Return the current name for each former rule id and fragment name."""
    return dict(store.execute("SELECT alias, target FROM aliases"))


def add_rule_aliases(store: Store, renames: Mapping[str, str]) -> None:
    """Point each old name, and its own aliases, to the new name.

    An alias is deleted when a rule or fragment has that name again.
    """
    store.execute_many(
        "UPDATE aliases SET target = ? WHERE target = ?",
        ((new, old) for old, new in renames.items()),
    )
    store.execute_many("INSERT OR REPLACE INTO aliases VALUES (?, ?)", renames.items())
    store.execute(
        "DELETE FROM aliases WHERE EXISTS (SELECT 1 FROM rules WHERE id = alias)"
        " OR EXISTS (SELECT 1 FROM fragments WHERE name = alias)"
    )


# Decisions and commits


def load_decisions(store: Store, sort: SortOrder = "source") -> list[Decision]:
    query = f"SELECT {_DECISION_COLUMNS} FROM decisions ORDER BY {_DECISION_ORDERS[sort]}"
    return list(map(_row_to_decision, store.execute(query)))


def count_decisions(store: Store) -> int:
    return int(store.fetch_value("SELECT count(*) FROM decisions"))


def sources_have_decisions(store: Store, sources: Collection[str]) -> bool:
    query = f"SELECT 1 FROM decisions WHERE source {IN_JSON_LIST}"
    return bool(store.fetch_value(query, (encode_list_column(sources),)))


def replace_decisions(
    store: Store, old_ids: Collection[str], decisions: Collection[Decision]
) -> None:
    """Delete the decisions with `old_ids`, and insert `decisions`."""
    with replace_indexed_rows(store, "decisions", "id", old_ids):
        store.execute_many(
            _build_insert_sql("decisions", _DECISION_COLUMNS), map(_decision_to_row, decisions)
        )


def load_recent_commits(store: Store, limit: int) -> list[Commit]:
    """Return the most recent commits, newest first."""
    query = "SELECT * FROM commits ORDER BY committed_at DESC, rowid DESC LIMIT ?"
    return list(map(_row_to_commit, store.execute(query, (limit,))))


def find_commit(store: Store, sha: str) -> Commit | None:
    rows = store.execute("SELECT * FROM commits WHERE sha = ?", (sha,))
    return _row_to_commit(rows[0]) if rows else None


def add_commits(store: Store, commits: Iterable[Commit]) -> None:
    """Insert commits, which must be ordered oldest first. Known ones are ignored."""
    rows = (
        (
            commit.sha,
            commit.committed_at,
            commit.subject,
            commit.body,
            encode_list_column(commit.paths),
        )
        for commit in commits
    )
    store.execute_many("INSERT OR IGNORE INTO commits VALUES (?, ?, ?, ?, ?)", rows)


def delete_commits(store: Store) -> None:
    store.execute("DELETE FROM commits")


# Conversion between records and rows


def _build_insert_sql(table: str, columns: str) -> str:
    placeholders = ", ".join("?" for _ in columns.split(","))
    return f"INSERT INTO {table} ({columns}) VALUES ({placeholders})"


def _source_to_row(source: Source) -> tuple[Any, ...]:
    return (*source[:-2], encode_selector(source.selector), encode_notices(source.warnings))


def _row_to_source(row: Any) -> Source:
    path, kind, slug, place, digest, personal, title, description, header, selector, warnings = row
    details = (title, description, header, decode_selector(selector), decode_notices(warnings))
    return Source(path, kind, slug, place, digest, bool(personal), *details)


def _fragment_to_row(fragment: Fragment) -> tuple[Any, ...]:
    return (
        fragment.name,
        fragment.dna,
        fragment.source,
        fragment.kind,
        fragment.line,
        fragment.body_line,
        encode_selector(fragment.selector),
        encode_list_column(fragment.imports),
    )


def _row_to_fragment(row: Any) -> Fragment:
    name, source, line, heading, body, body_line, selector, kind, imports, dna = row
    selector, imports = decode_selector(selector), decode_list_column(imports)
    return Fragment(name, source, line, heading, body, body_line, selector, kind, imports, dna)


def _select_rules(
    store: Store, where: str, *values: str | int, sort: SortOrder = "source"
) -> list[Rule]:
    query = f"SELECT {_RULE_COLUMNS} FROM rules WHERE {where} ORDER BY {_RULE_ORDERS[sort]}"
    return list(map(_row_to_rule, store.execute(query, values)))


def _rule_to_row(rule: Rule, created_at: str) -> tuple[Any, ...]:
    encoded = (
        encode_list_column(rule.good),
        encode_list_column(rule.bad),
        encode_selector(rule.selector),
    )
    return (*rule[:_CREATED_AT_INDEX], created_at, rule.wording, *encoded)


def _row_to_rule(row: Any) -> Rule:
    *fields, good, bad, selector = row
    fields += (decode_list_column(good), decode_list_column(bad), decode_selector(selector))
    return Rule(*fields)


def _row_to_commit(row: Any) -> Commit:
    sha, committed_at, subject, body, paths = row
    return Commit(sha, committed_at, subject, body, decode_list_column(paths))


def _decision_to_row(decision: Decision) -> list[Any]:
    return [encode_list_column(value) if isinstance(value, tuple) else value for value in decision]


def _row_to_decision(row: Any) -> Decision:
    fields = dict(row)
    for name in ("replaces", "replaced_by"):
        fields[name] = decode_list_column(fields[name])
    return Decision(**fields)
