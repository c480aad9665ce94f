"""`kei hook`. With the usual arguments, `__main__` runs the hook without loading this module."""

import click

from kei_pipeline.app.hooks.dispatch import HookOptions
from kei_pipeline.cli.options import current_workspace, global_options
from kei_pipeline.serve.hook.clients import CLIENTS
from kei_pipeline.serve.hook.main import print_to_stderr, run_hook


class _HookCommand(click.Command):
    """A client takes exit code 2 for a denial, so a usage error must not cause it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            print_to_stderr(f"kei hook: nothing was checked: {error.format_message()}")
            ctx.exit(0)


@click.command(
    "hook",
    cls=_HookCommand,
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
)
@click.option(
    "--fail-on",
    type=click.Choice(["guard"]),
    help="Stop the agent if a guard has findings. Without this, it only gets advice.",
)
@click.option(
    "--client",
    type=click.Choice(list(CLIENTS)),
    help="The client that sends the event.  [default: detected from the event]",
)
@click.option(
    "--no-model", is_flag=True, help="Do not have the model check edits in the background."
)
@click.option("--work", is_flag=True, hidden=True)  # runs the background worker
def command(fail_on: str | None, client: str | None, no_model: bool, work: bool) -> None:
    """Handle a hook event from a coding agent.

    Reads the event from standard input, and prints the rules that the agent's command, edit or
    turn breaks. For a prompt, it prints the relevant rules. It always exits with 0.

    `kei install` sets up a client to run this command.
    """
    options = global_options()
    if work:
        from kei_pipeline.app.hooks.model_queue import run_queued_model_checks
        from kei_pipeline.app.hooks.workspace import LazyWorkspace

        run_queued_model_checks(LazyWorkspace(str(current_workspace().root), options.allow))
    else:
        run_hook(HookOptions(options.root, options.allow, client, bool(fail_on), not no_model))
