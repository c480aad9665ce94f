"""The entry point: find the command, and turn an error into a message and an exit code."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from kei_pipeline import __version__
from kei_pipeline.cli.options import GlobalOptions
from kei_pipeline.cli.output import echo_error, replace_unencodable_output
from kei_pipeline.errors import KeiError, did_you_mean, format_error

_COMMANDS_FOLDER = Path(__file__).with_name("commands")
_HELP_SECTIONS = {
    "Set up and build": ("init", "compile", "audit", "build", "update", "doctor", "watch"),
    "Read and add rules": ("list", "search", "show", "pack", "add", "move"),
    "Check work against the rules": ("check", "fix", "feedback", "eval", "sweep"),
    "Connect to other tools": ("install", "hook", "mcp"),
    "Apply brand rules to emails": ("brand", "navigate", "compare", "score"),
    "Pipeline and analytics": ("run", "ui", "sql", "report"),
    "KeiSeiKit compatibility": ("decompose-rules", "assemble"),
}


class _LazyCommandGroup(click.Group):
    """A command group that imports only the command that is run."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        replace_unencodable_output()
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(file.stem.replace("_", "-") for file in _COMMANDS_FOLDER.glob("[a-z]*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        names = self.list_commands(ctx)
        if cmd_name not in names:
            ctx.fail(f"no such command '{cmd_name}'{did_you_mean(cmd_name, names)}")
        module = import_module(f"kei_pipeline.cli.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands by purpose, with whole summaries: click would cut them to one line."""
        width = max(map(len, self.list_commands(ctx)))
        for title, names in _HELP_SECTIONS.items():
            rows = [
                (name.ljust(width), self.get_command(ctx, name).get_short_help_str(limit=200))
                for name in names
            ]
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly when the reader of a pipe has closed it
        except (KeiError, OSError) as error:
            echo_error(f"error: {format_error(error)}")
        raise click.exceptions.Exit(2)


@click.group(
    "kei",
    cls=_LazyCommandGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with `kei init`. Run `kei COMMAND --help` for the options of a command.",
)
@click.option(
    "-C",
    "root",
    metavar="DIR",
    help="Use DIR as the root of the workspace.  [default: KEI_ROOT, or the nearest folder with a"
    " kei.toml, or the root of the git repository, or the current folder]",
)
@click.option(
    "--allow",
    multiple=True,
    metavar="DIR",
    help="Allow kei to use a folder outside the workspace. Can be repeated.",
)
@click.version_option(__version__, prog_name="kei")
@click.pass_context
def main(context: click.Context, root: str | None, allow: tuple[str, ...]) -> None:
    """Keep one rulebook for your coding agents, and check work against it.

    kei splits your rule files, such as AGENTS.md, into fragments (sections) and rules (single
    statements). It gives each agent the fragments that it needs, and enforces rules with guards
    (exact tests).
    """
    context.obj = GlobalOptions(root, allow)
