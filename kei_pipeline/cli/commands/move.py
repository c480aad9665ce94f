"""`kei move`."""

import click

from kei_pipeline.cli.options import current_workspace, json_option
from kei_pipeline.cli.output import echo, echo_json, echo_warnings


@click.command("move")
@click.argument("fragment")
@click.argument("globs", nargs=-1, metavar="[GLOB]...")
@click.option(
    "--paths",
    is_flag=True,
    help="Load the section only for files that match the globs, which start at the root.",
)
@click.option("--skill", is_flag=True, help="Load the section only when a task needs it.")
@click.option(
    "--description",
    default="",
    metavar="TEXT",
    help="With --skill, say when to use the skill.  [default: from the section's headings]",
)
@click.option("--write", is_flag=True, help="Save the changes, instead of only showing them.")
@json_option
def command(
    fragment: str,
    globs: tuple[str, ...],
    paths: bool,
    skill: bool,
    description: str,
    write: bool,
    as_json: bool,
) -> None:
    """Move a section out of always-loaded context, to a path-scoped rule or a skill.

    FRAGMENT may also name a subsection or a chapter, as `kei show` lists them. Names and rule ids
    do not change. `kei pack` suggests sections to move.
    """
    from kei_pipeline.app.context import move_section

    if paths == skill or paths != bool(globs):
        raise click.UsageError("use either --paths with one or more globs, or --skill")
    if description and not skill:
        raise click.UsageError("--description needs --skill")
    workspace = current_workspace()
    result = move_section(workspace, fragment, globs, description=description, write=write)
    echo_warnings(result.warnings)
    if as_json:
        echo_json(result.as_json())
        return
    plan = result.plan
    echo(result.diff)
    for tool in plan.tools:
        echo(f"{tool.title} {plan.describe_access(tool)}.")
    if paths:
        echo("kei checks its rules only in the matching files.")
    if write:
        echo(f"Moved to {plan.destination.path}. Run `kei build` to update generated files.")
    else:
        echo("Nothing was saved; add --write to save it.")
