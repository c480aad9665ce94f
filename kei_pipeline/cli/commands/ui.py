"""`kei ui`."""

import sys

import click

from kei_pipeline.cli.options import current_workspace
from kei_pipeline.cli.output import echo


@click.command("ui")
@click.option(
    "-p",
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="The port to listen on.  [default: 3000, or a free port if that is in use]",
)
@click.option("--no-browser", is_flag=True, help="Do not open the asset graph in a browser.")
def command(port: int | None, no_browser: bool) -> None:
    """Start Dagster's web interface, which reruns the pipeline when files change.

    It also runs a daily refresh. It accepts connections only from this machine.
    """
    import webbrowser

    from kei_pipeline.assets.launch import choose_port, run_dagster_dev_server

    def show_graph(address: str) -> None:
        echo(f"The asset graph is at {address}")
        if sys.stdout.isatty() and not no_browser:
            webbrowser.open(address)

    workspace = current_workspace()
    port = choose_port(port)
    echo(f"Starting Dagster for {workspace.root}. Press Ctrl-C to stop.")
    run_dagster_dev_server(workspace, port, show_graph)
