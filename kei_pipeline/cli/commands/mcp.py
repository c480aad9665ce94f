"""`kei mcp`."""

import os

import click

from kei_pipeline.cli.options import current_workspace


@click.command("mcp")
def command() -> None:
    """Run an MCP server that lets an agent search, check and add rules.

    The server uses standard input and output. `kei install` sets up a coding client to start it.
    """
    from kei_pipeline.serve.mcp import create_mcp_server

    if os.path.isdir(project_dir := os.environ.get("KEI_PROJECT_DIR", "")):
        os.chdir(project_dir)
    create_mcp_server(current_workspace()).run()
