"""`kei navigate`."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from kei_pipeline.cli.options import current_workspace, json_option, resolve_existing_path
from kei_pipeline.cli.output import (
    echo,
    echo_error,
    echo_json,
    echo_table,
    echo_warnings,
    progress_bar,
)
from kei_pipeline.navigate.architectures import run_navigator_architecture
from kei_pipeline.navigate.architectures.options import THINKING_EFFORTS, ArchitectureOptions
from kei_pipeline.workspace import Workspace, real_path

if TYPE_CHECKING:
    from kei_pipeline.navigate.runs.run_store import NavigationRun

_ARCHITECTURES = ("select", "a", "b", "c", "d", "e", "all")

# The type, metavar and help text of the flag for each field of `ArchitectureOptions`.
_POSITIVE = click.IntRange(min=1)
_ARCHITECTURE_FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "section_concurrency": (_POSITIVE, "N", "For a to d: sections to process at the same time."),
    "thinking_effort": (click.Choice(THINKING_EFFORTS), None, "For a: the reasoning effort."),
    "max_tokens": (_POSITIVE, "N", "For a: the maximum length of a reply, in tokens."),
    "d_tools": (
        click.Choice(["fs", "full"]),
        None,
        "For d: give the agent file tools only (fs), or kei's tools as well (full).",
    ),
    "d_max_turns": (_POSITIVE, "N", "For d: the maximum number of model turns per section."),
    "e_max_turns": (_POSITIVE, "N", "For e: the maximum number of model turns per blueprint."),
    "max_turns": (
        _POSITIVE,
        "N",
        "For a to e: the maximum number of turns of every agent.  [default: each has its own]",
    ),
    "max_cost": (
        click.FloatRange(min=0, min_open=True),
        "USD",
        "For a to e: the maximum cost of a run, in dollars.  [default: no limit]",
    ),
}


def _add_navigator_tuning_flags(function: Callable[..., None]) -> Callable[..., None]:
    """Add one flag per field of `ArchitectureOptions` to a command."""
    for field in reversed(fields(ArchitectureOptions)):
        flag_type, metavar, help_text = _ARCHITECTURE_FLAGS[field.name]
        function = click.option(
            f"--{field.name.replace('_', '-')}",
            type=flag_type,
            metavar=metavar,
            default=field.default,
            show_default=True,
            help=help_text,
        )(function)
    return function


@click.command("navigate")
@click.option(
    "--blueprint",
    required=True,
    metavar="FILE",
    help="The blueprint: a Markdown, YAML or JSON file that describes the email's sections.",
)
@click.option("--brand", metavar="NAME", help="The brand.  [default: the one in the blueprint]")
@click.option(
    "--arch",
    type=click.Choice(_ARCHITECTURES, case_sensitive=False),
    default="select",
    show_default=True,
    help="How to select rules. 'select' evaluates each rule's conditions, and asks a model only"
    " about unknown ones. In a to e, a model explores the brand. 'all' runs a, b and c.",
)
@click.option(
    "--model",
    metavar="NAME",
    help="The model to use.  [default: the models.strong setting, or check.model]",
)
@click.option(
    "--no-model",
    is_flag=True,
    help="Use no model. A rule that may or may not apply is included and marked as unknown.",
)
@click.option(
    "--out", metavar="DIR", help="The output folder.  [default: a new folder in .kei/outputs/]"
)
@click.option(
    "--audience",
    metavar="NAME",
    help="The readers of the email: one of the brand's audiences.  [default: from the blueprint]",
)
@click.option(
    "--campaign",
    metavar="NAME",
    help="The campaign of the email, or 'none'.  [default: from the blueprint]",
)
@click.option(
    "--content-tag",
    "content_tags",
    multiple=True,
    metavar="TAG",
    help="A tag that describes the content of the email. Can be repeated.",
)
@click.option(
    "--design-concept",
    type=click.Choice(["on", "off"]),
    default="on",
    show_default=True,
    help="Whether to use each section's design concept from the blueprint.",
)
@click.option(
    "--sections",
    multiple=True,
    metavar="ID...",
    help="Select rules only for these sections.  [default: all]",
)
@click.argument(
    "more_sections", nargs=-1, metavar=""
)  # click options take a fixed number of values
@_add_navigator_tuning_flags
@json_option
def command(
    blueprint: str,
    arch: str,
    model: str | None,
    no_model: bool,
    out: str | None,
    design_concept: str,
    sections: tuple[str, ...],
    more_sections: tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Select the brand rules for each section of a planned email, and write a design brief."""
    from kei_pipeline.llm.providers import qualify_model_flag
    from kei_pipeline.navigate.runs.runner import NavigationOptions, navigate_blueprint
    from kei_pipeline.navigate.select import select_brand_rules

    if no_model and (model or arch != "select"):
        other = "--model" if model else f"--arch {arch}"
        raise click.UsageError(f"--no-model and {other} cannot be used together")
    if more_sections and not sections:
        raise click.UsageError(f"unexpected argument '{more_sections[0]}'")
    workspace = current_workspace()
    file, folder = resolve_existing_path(workspace, blueprint), real_path(out) if out else None
    workspace = workspace.with_allowed_paths(file, *filter(None, [folder]))
    model = qualify_model_flag(model)
    if arch == "select" and not no_model:
        model = model or workspace.settings.strong_model or workspace.settings.model
    arch_options = ArchitectureOptions(**{name: flags.pop(name) for name in _ARCHITECTURE_FLAGS})
    flags |= {"sections": sections + more_sections, "design_concept": design_concept == "on"}

    results = []
    for name in ("a", "b", "c") if arch == "all" else (arch,):
        navigator = (
            select_brand_rules
            if name == "select"
            else partial(run_navigator_architecture, name, options=arch_options)
        )
        run_folder = folder / name if folder and arch == "all" else folder
        with progress_bar() as progress:
            options = NavigationOptions(model=model, progress=progress, **flags)
            run = navigate_blueprint(workspace, file, options, navigator, run_folder)
        _print_navigation_run(workspace, run, as_json)
        results.append(run.result)
    if as_json:
        echo_json([each.as_json() for each in results] if arch == "all" else results[0].as_json())


def _print_navigation_run(workspace: Workspace, run: "NavigationRun", as_json: bool) -> None:
    """Print a run's warnings and summary. With `as_json`, nothing goes to standard output."""
    result, resolved = run.result, run.result.resolved
    echo_warnings(result.warnings)
    rows = []
    for output in result.output.sections:
        name = output.section.id
        if output.pack:
            targeted = resolved.targeted(name)
            unknown = sum(choice.uncertain for choice in targeted)
            types, highlighted = ", ".join(output.section_types), resolved.highlighted.get(name, ())
            rows.append((name, types, len(targeted), unknown, len(highlighted)))
        else:
            echo_error(f"warning: section '{name}' failed: {output.error}")
    brief = f"Brief: {workspace.relative(run.folder / 'brief.html')}"
    if as_json:
        echo_error(brief)
        return
    undecided = sum(conflict.winner is None for conflict in resolved.conflicts)
    decided = sum(not conflict.is_exception for conflict in resolved.conflicts) - undecided
    note = f" (and {decided} resolved by the brand's rules)" if decided else ""
    echo_table(("section", "types", "targeted", "unknown", "highlighted"), rows)
    echo(
        f"Email-wide rules: {len(resolved.email_wide)}. Conflicts to decide: {undecided}{note}."
        f" Copy findings: {len(result.findings)}."
    )
    echo(brief)
