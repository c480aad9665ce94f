"""`kei score`."""

import click

from kei_pipeline.cli.options import current_workspace, json_option, resolve_existing_path
from kei_pipeline.cli.output import echo_json, echo_table, echo_warnings


@click.command("score")
@click.argument("run")
@click.argument("file", required=False, metavar="[LABELS]")
@click.option(
    "--labels",
    default="labels.json",
    show_default=True,
    metavar="FILE",
    help="The labels file, if LABELS is not given.",
)
@json_option
def command(run: str, file: str | None, labels: str, as_json: bool) -> None:
    """Measure the recall and precision of a run of `kei navigate`.

    RUN is the output folder of the run. LABELS is a JSON file that lists the correct rules for
    each section.
    """
    from kei_pipeline.navigate.runs.evaluate import score_navigation_run, warn_about_partial_run
    from kei_pipeline.navigate.runs.run_store import read_saved_navigation_run

    workspace = current_workspace()
    saved_run = read_saved_navigation_run(resolve_existing_path(workspace, run))
    labels_file = resolve_existing_path(workspace, file or labels)
    scores = score_navigation_run(saved_run, labels_file)
    echo_warnings(warn_about_partial_run(saved_run, labels_file))
    if as_json:
        echo_json({name: score.as_json() for name, score in scores.items()})
        return
    rows = []
    for name, score in scores.items():
        percentages = map(
            _format_percent,
            (score.all_rules.recall, score.hard_rules.recall, score.all_rules.precision),
        )
        rows.append(
            (name, *percentages, len(score.all_rules.missed), len(score.all_rules.unexpected))
        )
    echo_table(("rules", "recall", "hard-rule recall", "precision", "missed", "surplus"), rows)


def _format_percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"
