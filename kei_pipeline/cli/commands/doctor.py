"""`kei doctor`."""

import click

from kei_pipeline.cli.options import current_workspace, json_option
from kei_pipeline.cli.output import echo, echo_json
from kei_pipeline.text.display import pluralize

_MAX_LISTED = 5


@click.command("doctor")
@click.option(
    "--all",
    "show_all",
    is_flag=True,
    help=f"List every problem, instead of {_MAX_LISTED} per check.",
)
@json_option
def command(show_all: bool, as_json: bool) -> None:
    """Diagnose the workspace and suggest fixes."""
    from kei_pipeline.app.doctor import diagnose_workspace
    from kei_pipeline.app.install.client_setup import list_installed_clients

    workspace = current_workspace()
    diagnoses, clients = diagnose_workspace(workspace), list_installed_clients(workspace)
    if as_json:
        checks = [diagnosis.as_json() for diagnosis in diagnoses]
        hooks = [client._asdict() for client in clients]
        echo_json({"ok": all(check["ok"] for check in checks), "checks": checks, "hooks": hooks})
        return
    for diagnosis in diagnoses:
        problems = diagnosis.problems
        count = pluralize(len(problems), "problem")
        warning = f"warn  {diagnosis.title}: {count}; {diagnosis.advice}"
        echo(warning if problems else f"ok    {diagnosis.title}")
        shown = problems if show_all else problems[:_MAX_LISTED]
        for line in (*diagnosis.details, *shown):
            echo(f"        {line}")
        if omitted := len(problems) - len(shown):
            echo(f"        and {omitted} more (`kei doctor --all`)")
    installed = ", ".join(f"{client.title} ({client.mode})" for client in clients)
    echo(f"\nInstalled hooks: {installed or 'none; `kei install` adds them to a coding client'}")
