"""Print text, JSON, tables and progress bars. Control codes in users' text are never printed."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from kei_pipeline.notices import Notice
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.text.display import format_json, strip_control_codes

_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True},
    "guard": {"fg": "red", "bold": True},
    "model": {"fg": "yellow"},
    "aside": {"dim": True},
}


def replace_unencodable_output() -> None:
    """Print `?` for a character that the console's encoding lacks, instead of failing."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors in ("strict", "surrogateescape"):
            stream.reconfigure(errors="replace")


def echo(text: str = "") -> None:
    click.echo(strip_control_codes(text))


def echo_error(text: str) -> None:
    """Print to standard error."""
    click.echo(strip_control_codes(text), err=True)


def echo_styled(lines: Iterable[tuple[str, str]], *, err: bool = False) -> None:
    """Print `(text, style name)` pairs. Styles are used only on a terminal, without NO_COLOR."""
    text = "".join(
        click.style(strip_control_codes(line), **_STYLES.get(style, {})) + "\n"
        for line, style in lines
    )
    click.echo(text, nl=False, err=err, color=False if os.environ.get("NO_COLOR") else None)


def echo_warnings(notices: Iterable[Notice]) -> None:
    """Print each warning that this command has not printed yet."""
    printed: set[Notice] = click.get_current_context().meta.setdefault("kei.warnings", set())
    for notice in notices:
        if notice not in printed:
            printed.add(notice)
            echo_error(f"warning: {notice}")


def echo_utf8(text: str) -> None:
    """Print output that a program reads. It is UTF-8, whatever the console's encoding is."""
    click.echo(strip_control_codes(text).encode())


def echo_json(value: Any) -> None:
    echo_utf8(format_json(value))


def echo_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print an aligned table on a terminal, and one tab-separated line per row in a pipe."""
    cells = [[" ".join(strip_control_codes(str(cell)).split()) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        click.echo("\n".join("\t".join(row) for row in (columns, *cells)))
        return
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.description}", markup=False)
    columns = (label, progress.BarColumn(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, description: bar.update(
            task, completed=done, total=total, description=strip_control_codes(description)
        )
