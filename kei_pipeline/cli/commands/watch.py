"""`kei watch`."""

import signal
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from kei_pipeline.cli.commands.build import format_build_summary
from kei_pipeline.cli.options import current_workspace, global_options
from kei_pipeline.cli.output import echo, echo_error
from kei_pipeline.errors import format_error
from kei_pipeline.notices import Notice
from kei_pipeline.workspace import open_workspace

if TYPE_CHECKING:
    from kei_pipeline.app.build import WorkspaceBuildResult


@click.command("watch")
def command() -> None:
    """Run `kei build` now and whenever a source changes.

    It needs neither Dagster nor a model. Press Ctrl-C to stop.
    """
    from kei_pipeline.app.watch import watch_and_build

    workspace = current_workspace()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.default_int_handler)
    echo(f"Watching {workspace.root}. Press Ctrl-C to stop.")
    previous_warnings = workspace.warnings
    reopen = partial(open_workspace, workspace.root, global_options().allow)
    with suppress(KeyboardInterrupt):
        for result in watch_and_build(reopen):
            if isinstance(result, Exception):
                echo_error(f"error: {format_error(result)}")
            else:
                _print_build_result(result, previous_warnings)
                previous_warnings = result.warnings


def _print_build_result(
    result: "WorkspaceBuildResult", previous_warnings: tuple[Notice, ...]
) -> None:
    for warning in result.warnings:
        if warning not in previous_warnings:
            echo_error(f"warning: {warning}")
    echo(f"{time.strftime('%H:%M:%S')} " + "\n".join(format_build_summary(result)))
    for failure in result.failures:
        echo_error(f"error: {failure}")
