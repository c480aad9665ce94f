"""Keep the full-text indexes in step with their tables, and query them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from kei_pipeline.store.columns import IN_LIST, dump_list
from kei_pipeline.store.connection import Store

Indexed = Literal["fragments", "rules", "decisions"]


class _Index(NamedTuple):
    content: str
    columns: str
    weights: str
    identity: str
    """SQL for a match's id and its fragment."""
    text: str
    """The column that a snippet comes from."""


_INDEXES = {
    "fragments": _Index(
        "fragment_texts", "name, heading, body", "2, 3, 1", "c.name, c.name", "body"
    ),
    "rules": _Index(
        "rules",
        "statement, fragment, rationale, incident",
        "3, 2, 1, 1",
        "c.id, c.fragment",
        "statement",
    ),
    "decisions": _Index(
        "decisions",
        "title, choice, why, alternatives_rejected, scope",
        "4, 3, 1, 1, 1",
        "c.id, NULL",
        "choice",
    ),
}


class Match(NamedTuple):
    id: str
    fragment: str | None
    snippet: str
    score: float
    """BM25; higher is better."""


@contextmanager
def replacing(store: Store, table: Indexed, column: str, values: Collection[str]) -> Iterator[None]:
    """Delete the rows whose `column` is one of `values`; index the rows inserted meanwhile.

    Done in bulk, not by triggers: FTS5 flushes after every statement that touches it.
    """
    index, name = _INDEXES[table], f"{table}_fts"
    chosen, listed = f"WHERE {column} {IN_LIST}", (dump_list(values),)
    store.rows(
        f"INSERT INTO {name} ({name}, rowid, {index.columns})"
        f" SELECT 'delete', key, {index.columns} FROM {index.content} {chosen} ORDER BY key",
        listed,
    )
    store.rows(f"DELETE FROM {table} {chosen}", listed)
    last = store.value(f"SELECT max(key) FROM {table}") or 0
    yield
    store.rows(
        f"INSERT INTO {name} (rowid, {index.columns})"
        f" SELECT key, {index.columns} FROM {index.content} WHERE key > ? ORDER BY key",
        (last,),
    )


def quoted(words: Sequence[str], joiner: Literal["AND", "OR"]) -> str:
    """An FTS5 query in which every word is only a word."""
    return f" {joiner} ".join('"' + word.replace('"', '""') + '"' for word in words)


def matches(store: Store, table: Indexed, query: str, limit: int) -> list[Match]:
    """The best rows for a query from `quoted`, with snippets."""
    index, name = _INDEXES[table], f"{table}_fts"
    column = index.columns.split(", ").index(index.text)
    rows = store.rows(
        f"SELECT {index.identity}, snippet, -rank FROM ("
        f"  SELECT rowid, snippet({name}, {column}, '', '', '…', 32) AS snippet, rank FROM {name}"
        f"  WHERE {name} MATCH ? AND rank MATCH 'bm25({index.weights})' ORDER BY rank LIMIT ?"
        f") AS m JOIN {index.content} AS c ON c.key = m.rowid ORDER BY rank, 1",
        (query, limit),
    )
    return [Match(*row) for row in rows]


def scores(store: Store, table: Indexed, query: str) -> dict[str, float]:
    """The BM25 score of every row that matches a query from `quoted`, by id, best first."""
    index, name = _INDEXES[table], f"{table}_fts"
    rows = store.rows(
        f"SELECT {index.identity}, -bm25({name}, {index.weights}) AS score FROM {name}"
        f" JOIN {table} AS c ON c.key = {name}.rowid WHERE {name} MATCH ? ORDER BY score DESC, 1",
        (query,),
    )
    return {row[0]: row["score"] for row in rows}


def containing(store: Store, table: Indexed, text: str, limit: int) -> list[Match]:
    """Rows that hold `text` exactly: for symbols, and for scripts written without spaces."""
    index = _INDEXES[table]
    whole = " || ' ' || ".join(index.columns.split(", "))
    snippet = f"substr({index.text}, max(1, instr({index.text}, :text) - 40), 160)"
    rows = store.rows(
        f"SELECT {index.identity}, {snippet}, 0.0 FROM {index.content} AS c"
        f" WHERE instr({whole}, :text) ORDER BY 1 LIMIT :limit",
        {"text": text, "limit": limit},
    )
    return [Match(*row) for row in rows]
