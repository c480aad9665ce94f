"""Read rows from the mirror for the dashboard, and hide the text of personal fragments."""

import re
from typing import Any

import duckdb

Row = dict[str, Any]

_PERSONAL_PLACEHOLDER = "(personal: not shown)"

# A deleted source has lost its `personal` flag, so its path decides. An absolute one is personal.
_PERSONAL_FRAGMENTS_SQL = r"""
    SELECT name FROM blocks LEFT JOIN sources ON sources.path = split_part(blocks.path, '::', 1)
    WHERE coalesce(
        personal = 1,
        regexp_matches(blocks.path, '^([A-Za-z]:)?[/\\]|\.local\.md::|(^|/)(feedback|project)_')
    )
    EXCEPT SELECT name FROM fragments LEFT JOIN sources ON path = source
        WHERE personal IS DISTINCT FROM 1
    EXCEPT SELECT fragment FROM agent_fragments
"""


class DuckDbMirrorReader:
    def __init__(self, mirror: duckdb.DuckDBPyConnection, *, share_personal: bool) -> None:
        self._mirror = mirror
        rows = [] if share_personal else self.query(_PERSONAL_FRAGMENTS_SQL)
        self.private_fragments = {row["name"] for row in rows}
        """Personal fragments that are not exported. They are hidden, as the page may be shared."""

    def query(self, sql: str) -> list[Row]:
        cursor = self._mirror.execute(sql)
        columns = [name for name, *_ in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]

    def query_rules(self, sql: str) -> list[Row]:
        """Run a query for `rule` and `statement`, and hide the statement of each private rule."""
        rows = self.query(sql)
        for row in rows:
            # A guard can cite a fragment that has no rules. The id is then the fragment's name.
            if re.sub(r"#[0-9a-f]+$", "", row["rule"]) in self.private_fragments:
                row["statement"] = _PERSONAL_PLACEHOLDER
        return rows

    def get_meta(self, key: str) -> str:
        """Return a value from the store's key-value table, or "" if the key is not set."""
        return "".join(row["value"] for row in self.query(f"FROM meta WHERE key = '{key}'"))


def group_rows(rows: list[Row], column: str) -> dict[Any, list[Row]]:
    """Group rows by their value in a column, keeping their order."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups
