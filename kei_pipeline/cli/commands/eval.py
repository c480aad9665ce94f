"""`kei eval`."""

from typing import Any

import click

from kei_pipeline.cli.options import (
    current_workspace,
    json_option,
    judge_model_option,
    no_model_option,
    resolve_path,
    time_budget_option,
)
from kei_pipeline.cli.output import echo, echo_json, echo_table, echo_warnings, progress_bar

# Each column's heading, with its JSON key and number format.
_COLUMNS = {
    "cases": ("cases", "d"),
    "recall": ("recall", ".1%"),
    "false alarms": ("falseAlarms", ".1%"),
    "balanced": ("balancedAccuracy", ".1%"),
    "other rules": ("otherRules", ".2f"),
    "ms per case": ("msPerCase", ",.1f"),
    "unchecked": ("unchecked", "d"),
}


@click.command("eval")
@click.argument("folder", metavar="DIR")
@judge_model_option
@no_model_option
@click.option(
    "--sample",
    type=click.IntRange(1),
    metavar="N",
    help="Give the model only N cases of each test set.  [default: all]",
)
@click.option(
    "--seed", type=int, default=0, show_default=True, help="The random seed for --sample."
)
@time_budget_option("case")
@json_option
def command(
    folder: str,
    model: str | None,
    no_model: bool,
    sample: int | None,
    seed: int,
    budget: float | None,
    as_json: bool,
) -> None:
    """Measure the accuracy and speed of the guards and the model on labeled cases.

    DIR is a test set, or a folder of test sets. A test set contains cases.jsonl, rule files (or a
    files.json), and optionally guards.toml.
    """
    from kei_pipeline.check.evaluation import evaluate_checker

    workspace = current_workspace().with_settings(model=model, budget=budget)
    path = resolve_path(workspace, folder)
    with progress_bar() as progress:
        result = evaluate_checker(
            workspace, path, model=not no_model, sample=sample, seed=seed, progress=progress
        )
    echo_warnings(result.warnings)
    if as_json:
        echo_json(result.as_json())
        return
    guides = list(result.guides.items())
    if len(guides) > 1:
        guides.append(("all", result.layers))
    rows = [
        (guide, layer, *_format_score_table_cells(score.as_json()))
        for guide, scores in guides
        for layer, score in scores.items()
    ]
    echo_table(["guide", "layer", *_COLUMNS], rows)
    if result.calibration:
        echo(f"The model is {result.model}: {result.calibration.summary}.")


def _format_score_table_cells(score: dict[str, Any]) -> list[str]:
    return ["-" if score[key] is None else format(score[key], f) for key, f in _COLUMNS.values()]
