"""`kei audit`."""

import click

from kei_pipeline.cli.options import current_workspace, json_option
from kei_pipeline.cli.output import echo_json, echo_styled, echo_warnings, progress_bar


@click.command("audit")
@click.option(
    "--write",
    is_flag=True,
    help="Mute the derived guards that flag too many past commits, and record that in guards.toml.",
)
@click.option(
    "--all",
    "show_all",
    is_flag=True,
    help="List every rule with the reason for its status, instead of a few per status.",
)
@json_option
def command(write: bool, show_all: bool, as_json: bool) -> None:
    """Show which rules are enforced, and which ones commits and agents broke most often."""
    from kei_pipeline.app.audit import audit_workspace
    from kei_pipeline.cli.audit_summary import format_audit_summary

    workspace = current_workspace()
    with progress_bar() as progress:
        result = audit_workspace(workspace, write=write, progress=progress)
    echo_warnings(result.report.warnings)
    if as_json:
        echo_json(result.as_json())
    else:
        echo_styled(format_audit_summary(result, workspace, show_all=show_all, written=write))
