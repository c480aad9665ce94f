"""`kei watch`."""

import signal
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from kei_pipeline.cli.commands.build import lines_of
from kei_pipeline.cli.shell import complain, current_workspace, invocation, say
from kei_pipeline.errors import worded
from kei_pipeline.records import Notice
from kei_pipeline.workspace import open_workspace

if TYPE_CHECKING:
    from kei_pipeline.app.build import Built


@click.command("watch")
def command() -> None:
    """Build now, and again on every save, until Ctrl-C. No Dagster, no model."""
    from kei_pipeline.app.watch import builds

    workspace = current_workspace()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    say(f"Watching {workspace.root}. Ctrl-C stops it.")
    standing = workspace.warnings
    with suppress(KeyboardInterrupt):
        for outcome in builds(partial(open_workspace, workspace.root, invocation().allow)):
            if isinstance(outcome, Exception):
                complain(f"error: {worded(outcome)}")
            else:
                _show(outcome, standing)
                standing = outcome.warnings


def _show(built: "Built", standing: tuple[Notice, ...]) -> None:
    """A warning that stands from the last build is not repeated."""
    for warning in built.warnings:
        if warning not in standing:
            complain(f"warning: {warning}")
    say(f"{time.strftime('%H:%M:%S')} " + "\n".join(lines_of(built)))
    for failure in built.failures:
        complain(f"error: {failure}")
