"""The result of a stage, and its conversion to Dagster metadata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import dagster as dg

from kei_pipeline.notices import Notice

MAX_ROWS = 200
MAX_PREVIEW_CHARS = 4000

MetadataRow = Mapping[str, str | int | float | bool | None]


@dataclass(frozen=True)
class StageResult:
    """What a stage reports to Dagster's UI and to the terminal."""

    version: str
    """A hash of the content, which becomes the asset's data version."""
    summary: str
    counts: Mapping[str, int | float] = field(default_factory=dict)
    rows: Sequence[MetadataRow] = ()
    """A table of what the stage read or changed."""
    preview: str = ""
    warnings: Sequence[Notice] = ()
    problems: Sequence[Notice] = ()
    """If there are any, the stage's asset check fails."""

    def metadata(self) -> dict[str, Any]:
        optional = {
            "details": rows_to_dagster_metadata(self.rows) if self.rows else None,
            "warnings": notices_to_dagster_metadata(self.warnings) if self.warnings else None,
            "preview": _code_block_metadata(self.preview) if self.preview else None,
        }
        return {"summary": self.summary, **self.counts} | {k: v for k, v in optional.items() if v}


def rows_to_dagster_metadata(rows: Iterable[MetadataRow]) -> dg.TableMetadataValue:
    """Keep only the first rows, because Dagster stores the metadata of every run."""
    records = [dg.TableRecord(dict(row)) for row in islice(rows, MAX_ROWS)]
    columns = [dg.TableColumn(name) for name in records[0].data]
    return dg.MetadataValue.table(records, dg.TableSchema(columns))


def notices_to_dagster_metadata(notices: Iterable[Notice]) -> dg.TableMetadataValue:
    return rows_to_dagster_metadata(
        {"path": n.path, "line": n.line, "message": n.message} for n in notices
    )


def _code_block_metadata(text: str) -> dg.MarkdownMetadataValue:
    """Format text as a code block, so that its images and markup are not rendered."""
    lines = text[:MAX_PREVIEW_CHARS].splitlines()
    return dg.MetadataValue.md("\n".join(f"    {line}" for line in lines))
