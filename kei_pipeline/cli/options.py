"""What several commands take in the same way: global options, common flags and path arguments."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from kei_pipeline.cli.output import echo_warnings
from kei_pipeline.errors import KeiError
from kei_pipeline.settings import Settings
from kei_pipeline.workspace import Workspace, open_workspace, real_path

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class GlobalOptions(NamedTuple):
    """The options before the command's name: `-C` and `--allow`."""

    root: str | None
    allow: tuple[str, ...]


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
judge_model_option = click.option(
    "--model",
    metavar="NAME",
    help="The model that judges the rules that have no guard."
    f"  [default: the check.model setting, or {Settings().model}]",
)
no_model_option = click.option(
    "--no-model", is_flag=True, help="Check with guards (exact tests) only, without a model."
)
brand_option = click.option(
    "--brand", metavar="NAME", help="Check HTML and MJML emails against this brand."
)
blueprint_option = click.option(
    "--blueprint",
    metavar="FILE",
    help="The plan of the email. Each section is also checked against its own brand rules.",
)


def time_budget_option(unit: str) -> Decorator:
    """Return the `--budget` option. `unit` is what the time limit applies to, such as "file"."""
    return click.option(
        "--budget",
        type=float,
        metavar="SECONDS",
        callback=_validate_time_budget,
        help=f"Time limit for the model per {unit}."
        f"  [default: the check.budget setting, or {Settings().budget:g}]",
    )


def global_options() -> GlobalOptions:
    options: GlobalOptions = click.get_current_context().obj
    return options


def current_workspace() -> Workspace:
    """Open the workspace of the running command, and print the warnings about its settings."""
    workspace = open_workspace(global_options().root, global_options().allow)
    echo_warnings(workspace.warnings)
    return workspace


def resolve_path(workspace: Workspace, argument: str) -> Path:
    """Make a path argument absolute, without following links.

    The path is looked for in the current folder and then in the root. With `-C` the root comes
    first, as in git. If it exists in neither, the first of the two is returned.
    """
    first, second = _list_candidate_paths(workspace, argument)
    return second if os.path.lexists(second) and not os.path.lexists(first) else first


def resolve_new_path(workspace: Workspace, argument: str) -> Path:
    """Make the path of a file to be written absolute. Whether it exists makes no difference."""
    return _list_candidate_paths(workspace, argument)[0]


def resolve_existing_path(workspace: Workspace, argument: str) -> Path:
    """Resolve a path argument that must exist, and follow its links.

    The user may name a path outside the root, but a link inside the root may not lead outside.
    """
    path = resolve_path(workspace, argument)
    if not path.exists():
        raise KeiError("no such file or folder", argument)
    is_inside = any(workspace.contains(real_path(folder)) for folder in path.parents)
    return real_path(workspace.locate(path) if is_inside else path)


def resolve_and_allow_path(
    workspace: Workspace, argument: str | None
) -> tuple[Workspace, Path | None]:
    """Resolve the path of an option, and return it with a workspace that may read it."""
    if not argument:
        return workspace, None
    path = resolve_existing_path(workspace, argument)
    return workspace.with_allowed_paths(path), path


def _list_candidate_paths(workspace: Workspace, argument: str) -> tuple[Path, Path]:
    from_current_folder = workspace.absolute(os.path.abspath(os.path.expanduser(argument)))
    from_root = workspace.absolute(argument)
    if global_options().root:
        return from_root, from_current_folder
    return from_current_folder, from_root


def _validate_time_budget(
    context: click.Context, option: click.Parameter, seconds: float | None
) -> float | None:
    """Reject a budget that is not a positive number. `click.FloatRange` accepts `nan` and `inf`."""
    if seconds is not None and not 0 < seconds < math.inf:
        raise click.UsageError("--budget must be a number of seconds above 0")
    return seconds
