"""`kei fix`."""

import click

from kei_pipeline.cli.options import (
    blueprint_option,
    brand_option,
    current_workspace,
    json_option,
    judge_model_option,
    resolve_and_allow_path,
    resolve_path,
    time_budget_option,
)
from kei_pipeline.cli.output import echo, echo_error, echo_json, echo_warnings, progress_bar
from kei_pipeline.settings import Settings


@click.command("fix")
@click.argument("file")
@click.option(
    "--write", is_flag=True, help="Save the best version, instead of only showing a diff."
)
@click.option(
    "--fixer",
    metavar="MODEL",
    help="The model that rewrites the file."
    f"  [default: the models.fixer setting, or {Settings().fixer}]",
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    metavar="N",
    help="The maximum number of rewrites.",
)
@brand_option
@blueprint_option
@judge_model_option
@click.option(
    "--no-model", is_flag=True, help="Check with guards only. The fixer model is still used."
)
@time_budget_option("version of the file")
@json_option
def command(
    file: str,
    write: bool,
    fixer: str | None,
    rounds: int,
    brand: str | None,
    blueprint: str | None,
    model: str | None,
    no_model: bool,
    budget: float | None,
    as_json: bool,
) -> None:
    """Have a model rewrite a file until it passes `kei check`."""
    from kei_pipeline.app.emails import make_brand_check
    from kei_pipeline.check.checker import CheckOptions
    from kei_pipeline.check.fix import fix_file
    from kei_pipeline.check.formats import format_report_as_text

    workspace = current_workspace().with_settings(fixer=fixer, model=model, budget=budget)
    path = resolve_path(workspace, file)
    workspace, blueprint_file = resolve_and_allow_path(workspace, blueprint)
    with progress_bar() as progress:
        options = CheckOptions(
            model=not no_model,
            progress=progress,
            brand_check=make_brand_check(brand, blueprint_file),
        )
        result = fix_file(workspace, path, options, rounds=rounds, write=write)
    echo_warnings(result.report.warnings)
    if as_json:
        echo_json(result.as_json())
    else:
        remaining = format_report_as_text(result.report) if result.after.findings else ""
        echo(result.diff + remaining + result.summary)
        if result.diff:
            echo("Saved." if result.written else "Nothing was saved; add --write to save it.")
    if result.failed:
        echo_error(f"error: {result.stopped}")
        raise click.exceptions.Exit(2)
