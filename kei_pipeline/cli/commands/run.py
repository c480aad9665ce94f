"""`kei run`."""

from functools import partial

import click

from kei_pipeline.cli.options import current_workspace, json_option


@click.command("run")
@json_option
def command(as_json: bool) -> None:
    """Run the whole Dagster pipeline once.

    This materializes every asset, which updates the agents, the check reports and the dashboard.
    It exits with 2 if an asset or its check fails. An unavailable model is no failure.
    """
    # This comes first, to report invalid settings before Dagster's slow import.
    workspace = current_workspace()

    from kei_pipeline.assets.launch import materialize_all_assets
    from kei_pipeline.cli.run_summary import TerminalProgress, print_asset, print_outcome

    on_asset = partial(print_asset, as_json=as_json)
    outcome = materialize_all_assets(workspace, TerminalProgress(), on_asset)
    if not print_outcome(outcome, as_json=as_json):
        raise click.exceptions.Exit(2)
