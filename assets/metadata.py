"""Build the metadata that Dagster's UI shows, and that `kei run` prints."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import dagster as dg

from kei_pipeline.notices import Notice
from kei_pipeline.text.display import pluralize

MAX_ROWS = 200  # Dagster stores the metadata of every run
MAX_NOTICES = 5000
MAX_TEXT_CHARS = 200_000

Row = Mapping[str, str | int | float | bool | None]
Metadata = dict[str, Any]

_COLUMN_TYPES = {bool: "bool", int: "int", float: "float"}


def describe_rows(rows: Sequence[Row]) -> Metadata:
    """Return the row count, schema and first rows of what an asset holds."""
    if not rows:
        return {"dagster/row_count": 0}
    schema = {"dagster/row_count": len(rows), "dagster/column_schema": _infer_schema(rows)}
    return schema | make_table("details", rows)


def describe_warnings(warnings: Iterable[Notice]) -> Metadata:
    return make_table("warnings", list(map(asdict, dict.fromkeys(warnings))), MAX_NOTICES)


def make_table(name: str, rows: Sequence[Row], limit: int = MAX_ROWS) -> Metadata:
    """Return a table under a name, with a note if it is cut. Without rows, return nothing."""
    if not rows:
        return {}
    records = [dg.TableRecord(dict(row)) for row in rows[:limit]]
    note = {f"{name} note": f"The first {limit:,} of {len(rows):,} rows."} if rows[limit:] else {}
    return note | {name: dg.MetadataValue.table(records, _infer_schema(rows))}


def read_table(metadata: Mapping[str, dg.MetadataValue[Any]], name: str) -> list[dict[str, Any]]:
    table = metadata.get(name)
    return [dict(r.data) for r in table.records] if isinstance(table, dg.TableMetadataValue) else []


def make_code_block(name: str, text: str) -> Metadata:
    """Indent the text, so that its images and markup are not rendered."""
    if not text:
        return {}
    lines = [f"    {line}" for line in text[:MAX_TEXT_CHARS].split("\n")]
    if text[MAX_TEXT_CHARS:]:
        lines += ["", f"The first {MAX_TEXT_CHARS:,} of {len(text):,} characters."]
    return {name: dg.MetadataValue.md("\n".join(lines))}


def read_code_block(metadata: Mapping[str, dg.MetadataValue[Any]], name: str) -> str:
    lines = str(metadata[name].value).split("\n") if name in metadata else []
    return "\n".join(line[4:] for line in lines if line.startswith("    "))


def make_check_result(
    name: str,
    problems: Sequence[Notice],
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR,
) -> dg.AssetCheckResult:
    """Return a result that fails if there are problems, and names the first with its line."""
    return dg.AssetCheckResult(
        check_name=name,
        passed=not problems,
        severity=severity,
        description=f"{pluralize(len(problems), 'problem')}. {problems[0]}" if problems else None,
        metadata=make_table("problems", list(map(asdict, problems)), MAX_NOTICES),
    )


def _infer_schema(rows: Sequence[Row]) -> dg.TableSchema:
    def infer_type(column: str) -> str:
        value = next((row[column] for row in rows if row[column] is not None), None)
        return _COLUMN_TYPES.get(type(value), "string")

    return dg.TableSchema([dg.TableColumn(column, infer_type(column)) for column in rows[0]])
