"""`kei navigate`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from kei_pipeline.cli.architecture_options import architecture_options
from kei_pipeline.cli.given_paths import existing
from kei_pipeline.cli.shell import (
    complain,
    current_workspace,
    json_option,
    progress_bar,
    say,
    say_json,
    say_table,
    warn,
)
from kei_pipeline.navigate.architectures import navigate_with
from kei_pipeline.navigate.architectures.tuning import Tuning
from kei_pipeline.sources.brand_schema import AUDIENCES
from kei_pipeline.workspace import Workspace
from kei_pipeline.workspace.model import real_path

if TYPE_CHECKING:
    from kei_pipeline.navigate.keeping import Run

_ARCHES = click.Choice(["select", "a", "b", "c", "d", "e", "all"], case_sensitive=False)


@click.command("navigate")
@click.option("--blueprint", required=True, metavar="FILE", help="The plan of the email.")
@click.option("--brand", help="By default, the one that the blueprint names.")
@click.option("--arch", type=_ARCHES, default="select", help="The navigator; `all` is A to C.")
@click.option("--model", help="By default, the strong model, or else the checker's.")
@click.option("--no-model", is_flag=True, help="Include and mark what the facts leave unknown.")
@click.option("--out", metavar="DIR", help="By default, a new folder in .kei/outputs/.")
@click.option("--audience", type=click.Choice(AUDIENCES), help="Whom the email is for.")
@click.option("--campaign", help="The email's campaign, or `none`.")
@click.option("--content-tag", "content_tags", multiple=True, help="A tag of the email's content.")
@click.option("--design-concept", type=click.Choice(["on", "off"]), default="on", help="Read them?")
@click.option("--sections", multiple=True, metavar="ID...", help="Navigate only these sections.")
@click.argument("more_sections", nargs=-1, metavar="")
@architecture_options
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
    tuning: Tuning,
    as_json: bool,
    **stated: Any,
) -> None:
    """Give each section of a planned email its brand rules, and write a designer's brief."""
    from kei_pipeline.navigate.runs import Options, navigate
    from kei_pipeline.navigate.select import select

    if no_model and (model or arch != "select"):
        raise click.UsageError(
            f"--no-model cannot go with {'--model' if model else '--arch ' + arch}"
        )
    if more_sections and not sections:
        raise click.UsageError(f"unexpected argument '{more_sections[0]}'")
    workspace = current_workspace()
    file, folder = existing(workspace, blueprint), real_path(out) if out else None
    workspace = workspace.allowing(file, *filter(None, [folder]))
    if arch == "select" and not no_model:
        model = model or workspace.settings.strong_model or workspace.settings.model
    stated |= {"sections": sections + more_sections, "design_concept": design_concept == "on"}
    runs = []
    for name in "abc" if arch == "all" else [arch]:
        navigator = select if name == "select" else partial(navigate_with, name, tuning=tuning)
        place = folder / name if folder and arch == "all" else folder
        with progress_bar() as progress:
            options = Options(model=model, progress=progress, **stated)
            runs.append(navigate(workspace, file, options, navigator, place))
        _report(workspace, runs[-1], as_json)
    if as_json:
        results = [run.result.as_json() for run in runs]
        say_json(results if arch == "all" else results[0])


def _report(workspace: Workspace, run: "Run", as_json: bool) -> None:
    result, settled = run.result, run.result.settled
    warn(result.warnings)
    rows = []
    for done in result.outcome.sections:
        name = done.section.id
        if done.ruleset:
            targeted = settled.targeted(name)
            unknown = sum(settled.is_unknown(name, choice.item) for choice in targeted)
            rows.append((name, ", ".join(done.ruleset.section_types), len(targeted), unknown))
        else:
            complain(f"warning: section '{name}' failed: {done.error}")
    if not as_json:
        say_table(("section", "types", "targeted", "unknown"), rows)
        undecided = sum(conflict.winner is None for conflict in settled.conflicts)
        decided = len(settled.conflicts) - undecided
        say(
            f"Email-wide rules: {len(settled.email_wide)}. Conflicts to decide: {undecided}"
            f"{f' (and {decided} that the brand settles)' if decided else ''}."
            f" Copy findings: {len(result.findings)}."
        )
    (complain if as_json else say)(f"Brief: {workspace.relative(run.folder / 'brief.html')}")
