"""Read and update `guards.toml`.

An invalid entry produces a warning and does not affect the other entries. An update never changes
what a person wrote.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.hashing import short_digest
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.outputs.filesystem import write_user_file
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.roots import GUARDS_FILE
from kei_pipeline.sources.read_file import read_text_or_empty
from kei_pipeline.text.tables import find_toml_key_line, parse_toml
from kei_pipeline.workspace import Workspace

ENTRY_TABLES = ("guard", "judgement", "question", "mute", "reviewed")

_TABLE_HEADER = lazy_pattern(r"""^[ \t]*\[\[[ \t]*["']?(\w+)["']?[ \t]*\]\]""", re.MULTILINE)


_NEW_FILE_COMMENT = """\
# Review these as you would code. `compiled` is a checksum of the entry as kei wrote it.
# Once you edit an entry, kei never replaces it.
"""


class GuardsFileEntry(NamedTuple):
    """One table of the file. docs/guards.md explains the kinds in `ENTRY_TABLES`."""

    table: str
    keys: Mapping[str, Any]
    line: int | None
    text: str = ""
    """The source text, from the entry's header to the next header."""

    @property
    def names(self) -> list[object]:
        """The values of the `rule` key, which may be a single name or a list."""
        value = self.keys.get("rule")
        return value if isinstance(value, list) and value else [value]


def read_guards_file(workspace: Workspace) -> str:
    """Return the text of `guards.toml`, or "" if the file does not exist."""
    return read_text_or_empty(workspace.locate(GUARDS_FILE), GUARDS_FILE)


def list_guards_files(workspace: Workspace) -> list[str]:
    """Return the path of each shared rulebook's `guards.toml`, and last the project's own."""
    return [*(f"{each.folder}/{GUARDS_FILE}" for each in workspace.settings.extends), GUARDS_FILE]


def read_guards_files(workspace: Workspace) -> dict[str, str]:
    paths = list_guards_files(workspace)
    return {path: read_text_or_empty(workspace.locate(path), path) for path in paths}


def parse_guards_file_entries(text: str) -> tuple[list[GuardsFileEntry], list[Notice]]:
    """Return the entries that are valid TOML, and a warning for each of the others."""
    pieces = list(_split_at_toml_headers(text))
    entries, warnings = _parse_toml_sections(pieces)
    if warnings:  # a header inside a string splits a valid file in the wrong place
        whole, problems = _parse_toml_sections([(1, text)])
        if not problems:
            return whole, []
    return entries, warnings


def format_guards_file_entry(table: str, keys: Mapping[str, Any]) -> str:
    """Format an entry with one key per line, and a checksum that reveals later edits."""
    lines = [
        f"[[{table}]]",
        *(f"{key} = {_to_inline_toml(value).as_string()}" for key, value in keys.items()),
    ]
    return "\n".join([*lines, f'compiled = "{_guard_entry_checksum(lines)}"', ""])


def is_guard_entry_unedited(entry: GuardsFileEntry) -> bool:
    """Return whether kei wrote the entry and nobody has edited it since."""
    lines = [line for line in entry.text.split("\n") if _is_content_line(line)]
    return bool(lines) and lines[-1] == f'compiled = "{_guard_entry_checksum(lines[:-1])}"'


def update_guards_file(
    workspace: Workspace, added: Sequence[str], outdated: Collection[GuardsFileEntry] = ()
) -> None:
    """Append the formatted entries that are new, and remove unedited `outdated` ones."""
    text = read_guards_file(workspace)
    parse_toml(text, GUARDS_FILE)  # an entry after an unclosed string would never be read
    for entry in filter(is_guard_entry_unedited, outdated):
        comments = [line for line in entry.text.split("\n") if line.lstrip().startswith("#")]
        text = text.replace(entry.text, "".join(f"{line}\n" for line in comments), 1)
    present = list(map(_entry_content, parse_guards_file_entries(text)[0]))
    added = [new for new in added if _entry_content(_parse_toml_section(new, 1)[0]) not in present]
    text = "\n".join([(text or _NEW_FILE_COMMENT).rstrip("\n") + "\n", *added]).lstrip("\n")
    parse_toml(text, GUARDS_FILE)
    write_user_file(workspace.locate(GUARDS_FILE), text)


def _split_at_toml_headers(text: str) -> Iterator[tuple[int, str]]:
    """Split the text before each header. Yield each piece with its first line number."""
    line = 1
    starts = [0, *(header.start() for header in _TABLE_HEADER.finditer(text)), len(text)]
    for start, end in pairwise(starts):
        yield line, text[start:end]
        line += text.count("\n", start, end)


def _parse_toml_sections(
    pieces: list[tuple[int, str]],
) -> tuple[list[GuardsFileEntry], list[Notice]]:
    entries: list[GuardsFileEntry] = []
    warnings: list[Notice] = []
    for line, piece in pieces:
        try:
            entries += _parse_toml_section(piece, line)
        except KeiError as error:
            error_line = line + (error.line or 1) - 1
            warnings.append(
                ErrorNotice(GUARDS_FILE, error_line, f"guard not used: {error.message}")
            )
    return entries, warnings


def _parse_toml_section(piece: str, line: int) -> list[GuardsFileEntry]:
    found = []
    for name, tables in parse_toml(piece, GUARDS_FILE).items():
        if name not in ENTRY_TABLES:
            message = f"unknown table or key '{name}'{did_you_mean(name, ENTRY_TABLES)}"
            raise KeiError(message, line=find_toml_key_line(piece, name))
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise KeiError(
                f"write [[{name}]], with two brackets", line=find_toml_key_line(piece, name)
            )
        found += [(name, table) for table in tables]
    if len(found) == 1 and _TABLE_HEADER.match(piece):
        return [GuardsFileEntry(*found[0], line, piece)]
    return [GuardsFileEntry(name, table, None) for name, table in found]


def _is_content_line(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _guard_entry_checksum(lines: Sequence[str]) -> str:
    return short_digest("\n".join(lines))


def _to_inline_toml(value: Any) -> Any:
    """Convert a value so that tomlkit writes it on one line."""
    import tomlkit  # slow to import, and most commands only read the file

    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _to_inline_toml(item) for key, item in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_to_inline_toml, value))
        return array
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True)  # this keeps a pattern's backslashes readable
    return tomlkit.item(value)


def _entry_content(entry: GuardsFileEntry) -> tuple[str, dict[str, Any]]:
    """Return what an entry says, without its checksum, which depends on the formatting."""
    return entry.table, {key: value for key, value in entry.keys.items() if key != "compiled"}
