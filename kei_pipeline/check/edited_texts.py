"""The texts to check in a file that an agent has changed: the file, or a notebook's cells."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kei_pipeline.records import TextKind
from kei_pipeline.rulebook.guards.guard_set import GuardSet
from kei_pipeline.rulebook.guards.languages import canonical_language
from kei_pipeline.text.file_types import NOTEBOOK_SUFFIX, detect_language, detect_text_kind
from kei_pipeline.text.lines import find_changed_lines
from kei_pipeline.text.tables import parse_json


class EditedText(NamedTuple):
    path: str
    text: str
    kind: TextKind
    language: str
    lines: frozenset[int] | None
    """The numbers of the changed lines, or None if all are new."""
    cell: int | None = None
    """For a notebook, the number of the cell, counted from 1."""

    def may_break(self, guards: GuardSet) -> bool:
        """Return whether a guard has a finding on the changed lines, before any is suppressed."""
        findings = guards.run(
            self.text,
            path=self.path,
            kind=self.kind,
            language=self.language,
            added_line=max(self.lines) if self.lines else None,
        )
        return any(self.lines is None or not self.lines.isdisjoint(f.lines) for f in findings)


def list_edited_texts(
    path: str,
    text: str,
    lines: frozenset[int] | None,
    replacements: Iterable[tuple[str, str]] = (),
) -> list[EditedText]:
    """`lines` are the file's changed lines. A replacement may have a cell's old and new source."""
    if path.endswith(NOTEBOOK_SUFFIX):
        return list(_list_edited_cells(path, text, lines, replacements))
    kind = detect_text_kind(path, text)
    language = detect_language(path, text) if kind == "code" else ""
    return [EditedText(path, text, kind, language, lines)]


def _list_edited_cells(
    path: str, text: str, lines: frozenset[int] | None, replacements: Iterable[tuple[str, str]]
) -> Iterator[EditedText]:
    language, cells = _parse_notebook(path, text)
    former_sources = {new: old for old, new in replacements}
    numbered = enumerate(text.split("\n"), 1)
    changed_json = "\n".join(line for n, line in numbered if lines is None or n in lines)
    for number, (cell_type, source) in enumerate(cells, 1):
        if source in former_sources:
            changed = find_changed_lines(former_sources[source], source)
        elif any(each in former_sources for _, each in cells):
            continue
        else:
            changed = frozenset(_find_lines_in_json(source, changed_json))
        if cell_type == "code":
            yield EditedText(path, source, "code", language, changed, number)
        elif cell_type == "markdown":
            yield EditedText(path, source, "prose", "", changed, number)


def _find_lines_in_json(source: str, json_text: str) -> Iterator[int]:
    """Yield the numbers of the lines of a cell that occur in part of a notebook's file."""
    for number, line in enumerate(source.split("\n"), 1):
        spellings = (json.dumps(line, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
        if line.strip() and any(spelling in json_text for spelling in spellings):
            yield number


def _parse_notebook(path: str, text: str) -> tuple[str, list[tuple[str, str]]]:
    """Return the notebook's language, and the type and source of each cell."""
    notebook: Any = parse_json(text or "{}", path)
    try:
        metadata = notebook.get("metadata", {})
        language = metadata.get("language_info", {}).get("name")
        language = language or metadata.get("kernelspec", {}).get("language") or "python"
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in notebook["cells"]]
        return canonical_language(language), cells
    except (AttributeError, LookupError, TypeError):  # valid JSON, but not a notebook
        return "", []
