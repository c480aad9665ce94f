"""The decisions."""

from collections.abc import Collection
from typing import Any

from kei_pipeline.records import Decision
from kei_pipeline.store import fts
from kei_pipeline.store.columns import IN_LIST, dump_list, load_list
from kei_pipeline.store.connection import Store
from kei_pipeline.store.rules import Sort

_COLUMNS = ", ".join(Decision._fields)
_ORDERS = {
    "source": "source, line, id",
    "time": "decided_at DESC, priority DESC, id DESC",
    "priority": "priority DESC, decided_at DESC, id DESC",
}


def all_decisions(store: Store, sort: Sort = "source") -> list[Decision]:
    rows = store.rows(f"SELECT {_COLUMNS} FROM decisions ORDER BY {_ORDERS[sort]}")
    return list(map(_decision, rows))


def count_decisions(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM decisions"))


def any_decided_in(store: Store, sources: Collection[str]) -> bool:
    return bool(
        store.value(f"SELECT 1 FROM decisions WHERE source {IN_LIST}", [dump_list(sources)])
    )


def replace_decisions(store: Store, ids: Collection[str], fresh: Collection[Decision]) -> None:
    rows = ([dump_list(v) if isinstance(v, tuple) else v for v in d] for d in fresh)
    with fts.replacing(store, "decisions", "id", ids):
        store.each(
            f"INSERT INTO decisions ({_COLUMNS}) VALUES ({', '.join('?' * len(Decision._fields))})",
            rows,
        )


def _decision(row: Any) -> Decision:
    references: dict[str, Any] = {
        name: load_list(row[name]) for name in ("replaces", "replaced_by")
    }
    return Decision(**(dict(row) | references))
