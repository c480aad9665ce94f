"""Open the store, run transactions on it, and turn SQLite's errors into messages for the user."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.store.migrate import apply_migrations

LOCK_TIMEOUT_SECONDS = 120
MIN_SQLITE_VERSION = (3, 26, 0)  # the first with `pragma_table_xinfo`

_EXTENSION_PROBES = {"FTS5": "SELECT fts5_source_id()", "JSON": "SELECT json('[]')"}
"""For each required extension, a statement that fails if SQLite was compiled without it."""

_PAGE_CACHE_KIB = 32_768  # a maximum; with less, a cold build writes pages and reads them back

_RECOVERY_ADVICE = "restore it from a backup, or move it away and run `kei build`"
_ERROR_MESSAGES = {
    "SQLITE_BUSY": f"another process has locked it for {LOCK_TIMEOUT_SECONDS} seconds; try again",
    "SQLITE_FULL": "the disk is full; nothing was changed, so free some space and try again",
    "SQLITE_IOERR": "a disk read or write failed; nothing was changed; check if the disk is full",
    "SQLITE_READONLY": "the file or its folder is read-only; make it writable",
    "SQLITE_CANTOPEN": "it cannot be opened; check if its folder is read-only",
    "SQLITE_NOTADB": f"it is damaged, or is not a SQLite database; {_RECOVERY_ADVICE}",
    "SQLITE_CORRUPT": f"it is damaged; {_RECOVERY_ADVICE}",
}

_POSSIBLE_DAMAGE_ERRORS = (
    sqlite3.DatabaseError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
)
"""What code may raise on a damaged row. SQLite has no checksums, so it returns most as data."""

_SELECT_ALL_COLUMNS = """
    SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'
"""


class Store:
    """An open store. Only the modules of this package pass SQL to it."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self.path = path

    def execute(self, sql: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        """Run one statement and return its rows, which can be indexed by position or by name."""
        return self._connection.execute(sql, values).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run one statement once for each row of values."""
        self._connection.executemany(sql, rows)

    def fetch_value(self, sql: str, values: Sequence[Any] = ()) -> Any:
        """Return the first column of the first row, or None if there are no rows."""
        rows = self.execute(sql, values)
        return rows[0][0] if rows else None

    def get_meta(self, key: str) -> str:
        """Return a value from the store's key-value table, or "" if the key is not set."""
        return self.fetch_value("SELECT value FROM meta WHERE key = ?", (key,)) or ""

    def set_meta(self, key: str, value: str) -> None:
        """Set a value in the store's key-value table. An unchanged value causes no write."""
        if self.get_meta(key) != value:
            self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """Run a block in a transaction. A nested transaction joins the outer one.

        A write transaction takes the workspace's only lock, which is released if the process
        dies. With `write=False`, the block sees a consistent snapshot and blocks no other process.
        """
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self._connection.commit()
        finally:
            self._connection.rollback()

    @property
    def is_writable(self) -> bool:
        """Whether the permissions of the file and its folder allow a write."""
        return all(os.access(path, os.W_OK) for path in (self.path, self.path.parent))

    def can_write_now(self, wait_seconds: float = 0) -> bool:
        """Return whether the store is writable and not locked by another process."""
        in_memory = not self.execute("PRAGMA database_list")[0]["file"]
        if in_memory or self._connection.in_transaction:
            return True
        if not self.is_writable:
            return False
        self.execute(f"PRAGMA busy_timeout = {round(wait_seconds * 1000)}")
        try:
            with self.transaction():
                return True
        except sqlite3.OperationalError:
            return False
        finally:
            self.execute(f"PRAGMA busy_timeout = {LOCK_TIMEOUT_SECONDS * 1000}")

    def verify(self) -> None:
        """Read the whole store, and raise `KeiError` if any part of it is damaged."""
        if _is_database_corrupt(self._connection):
            raise _make_database_error("SQLITE_CORRUPT", self.path)


@contextmanager
def open_store(path: Path, *, scratch: bool = False) -> Iterator[Store]:
    """Open a store, and create or migrate it if necessary.

    With `scratch`, the store is a copy in memory, and no file is changed. An error in the block
    becomes a `KeiError` if the store or the disk caused it. Any other error is a bug, and is
    raised unchanged.
    """
    _check_sqlite_library()
    try:
        with closing(_copy_database_to_memory(path) if scratch else _connect(path)) as connection:
            connection.row_factory = sqlite3.Row
            try:
                connection.execute(f"PRAGMA cache_size = -{_PAGE_CACHE_KIB}")
                apply_migrations(connection, path, back_up=not scratch)
                yield Store(connection, path)
            except _POSSIBLE_DAMAGE_ERRORS as error:
                has_message = _sqlite_error_code(error) in _ERROR_MESSAGES
                if not has_message and _is_database_corrupt(connection, error):
                    raise _make_database_error("SQLITE_CORRUPT", path) from error
                raise
    except sqlite3.DatabaseError as error:
        if (code := _sqlite_error_code(error)) not in _ERROR_MESSAGES:
            raise
        raise _make_database_error(code, path) from error


def _check_sqlite_library() -> None:
    """Raise `KeiError` if Python's SQLite is too old or lacks a required extension."""
    if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
        raise _unsupported_sqlite_error("is too old")
    with closing(sqlite3.connect(":memory:")) as connection:
        for extension, probe in _EXTENSION_PROBES.items():
            try:
                connection.execute(probe)
            except sqlite3.OperationalError:
                raise _unsupported_sqlite_error(f"lacks the {extension} extension") from None


def _unsupported_sqlite_error(problem: str) -> KeiError:
    minimum = ".".join(map(str, MIN_SQLITE_VERSION))
    return KeiError(
        f"this Python uses SQLite {sqlite3.sqlite_version}, which {problem}; kei needs SQLite"
        f" {minimum} or later with {' and '.join(_EXTENSION_PROBES)}, so reinstall kei with a"
        " Python from python.org, Homebrew or uv"
    )


def _connect(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KeiError(f"cannot create the store's folder: {error.strerror}", str(path)) from None
    uri = path.absolute().as_uri()
    if not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists():
        # Otherwise SQLite would have to create its write-ahead log, even to read.
        uri += "?mode=ro&immutable=1"
    return sqlite3.connect(uri, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None, uri=True)


def _copy_database_to_memory(path: Path) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:", isolation_level=None)
    if path.exists():
        with closing(_connect(path)) as original:
            original.backup(copy)
    return copy


def _sqlite_error_code(error: Exception) -> str:
    """Return the name of SQLite's primary result code, or "" for any other kind of error."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _make_database_error(code: str, path: Path) -> KeiError:
    return KeiError(f"cannot use the store: {_ERROR_MESSAGES[code]}", str(path))


def _is_database_corrupt(connection: sqlite3.Connection, error: Exception | None = None) -> bool:
    """Return whether the store is damaged. This reads all of it, so it is slow."""
    try:
        if connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
            return True
        columns = _list_database_columns(connection)
        if _has_missing_columns(connection, columns):
            return True
        return _has_corrupt_json_values(connection, {table for table, _ in columns}, error)
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return True


def _list_database_columns(connection: sqlite3.Connection) -> set[tuple[str, str]]:
    return {(table, column) for table, column in connection.execute(_SELECT_ALL_COLUMNS)}


def _has_missing_columns(connection: sqlite3.Connection, columns: set[tuple[str, str]]) -> bool:
    """Return whether a fully migrated store lacks a column that a new store has."""
    if ("migrations", "name") not in columns:
        return False
    count = "SELECT count(*) FROM migrations"
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as new:
        apply_migrations(new, Path(), back_up=False)
        is_migrated = connection.execute(count).fetchone()[0] == new.execute(count).fetchone()[0]
        return is_migrated and not _list_database_columns(new) <= columns


def _has_corrupt_json_values(
    connection: sqlite3.Connection, tables: set[str], error: Exception | None
) -> bool:
    """Return whether the JSON that `error` could not parse is a stored value.

    Every row is read, so text that is not UTF-8 raises `sqlite3.OperationalError`.
    """
    invalid_json = {error.doc} if isinstance(error, json.JSONDecodeError) else set()
    return any(
        not invalid_json.isdisjoint(row)
        for table in tables
        for row in connection.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
    )
