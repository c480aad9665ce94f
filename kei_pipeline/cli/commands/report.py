"""`kei report`."""

import os
from pathlib import Path

import click

from kei_pipeline.cli.options import current_workspace, json_option
from kei_pipeline.cli.output import echo, echo_json, echo_warnings, progress_bar


@click.command("report")
@click.option("--out", metavar="FILE", help="The file to write.  [default: .kei/dashboard.html]")
@json_option
def command(out: str | None, as_json: bool) -> None:
    """Write a dashboard as one HTML page that works offline.

    It shows the last build, an audit of its rules, and all checks and commit reports so far. The
    audit and the DuckDB copy of the store are updated first if necessary.
    """
    from kei_pipeline.analytics.dashboard.page import write_dashboard
    from kei_pipeline.app.audit import audit_last_build

    path = None if out is None else Path(os.path.expanduser(out))
    workspace = current_workspace()
    with progress_bar() as progress:
        audit_error = audit_last_build(workspace, progress)
    echo_warnings([audit_error] if audit_error else [])
    dashboard = write_dashboard(workspace, path, audit_error=audit_error)
    if as_json:
        echo_json(dashboard.as_json())
    else:
        echo(f"wrote {dashboard.path}" if dashboard.written else f"{dashboard.path} is up to date")
