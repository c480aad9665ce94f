"""`kei install`."""

import click

from kei_pipeline.cli.options import current_workspace, json_option
from kei_pipeline.cli.output import echo, echo_json, echo_warnings

_TOOLS = ("claude", "codex", "gemini", "cursor", "copilot", "git")


@click.command("install")
@click.argument("tool", type=click.Choice(_TOOLS))
@click.option("--undo", is_flag=True, help="Remove what `kei install` added.")
@click.option(
    "--fail-on",
    type=click.Choice(["guard"]),
    help="Stop an action or a commit if a guard has findings. Without this, kei only advises.",
)
@json_option
def command(tool: str, undo: bool, fail_on: str | None, as_json: bool) -> None:
    """Set up a coding client or git to run kei automatically.

    For a coding client, adds hooks and an MCP server to its project files, which you can commit.
    For git, adds pre-commit and commit-msg hooks, through husky or lefthook if the repository
    uses one. Existing hooks keep working. Run it again to update kei's entries.
    """
    from kei_pipeline.app.install.client_setup import install_client, uninstall_client
    from kei_pipeline.app.install.git_hooks import install_git_hooks, uninstall_git_hooks

    workspace = current_workspace()
    if undo:
        result = (
            uninstall_git_hooks(workspace) if tool == "git" else uninstall_client(workspace, tool)
        )
    elif tool == "git":
        result = install_git_hooks(workspace, block_commits=bool(fail_on))
    else:
        result = install_client(workspace, tool, deny=bool(fail_on))
    echo_warnings(result.warnings)
    if as_json:
        echo_json({"changed": result.changed, "trust_steps": result.trust_steps})
        return
    if result.changed:
        *others, last = result.changed
        files = f"{', '.join(others)} and {last}" if others else last
        echo(f"{'Removed kei from' if undo else 'Added kei to'} {files}")
    else:
        echo(f"Nothing to do: kei is {'not' if undo else 'already'} installed for {tool}")
    if result.trust_steps:
        echo(
            "The hooks deny an action if a guard has findings."
            if fail_on
            else "The hooks only advise. To deny actions, add --fail-on guard."
        )
        echo("Before they run, each user must do this:")
        for number, step in enumerate(result.trust_steps, 1):
            echo(f"  {number}. {step}")
