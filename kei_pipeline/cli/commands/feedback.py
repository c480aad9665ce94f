"""`kei feedback`."""

from dataclasses import asdict
from typing import Literal

import click

from kei_pipeline.cli.options import current_workspace, json_option
from kei_pipeline.cli.output import echo, echo_json


@click.command("feedback")
@click.argument("finding")
@click.argument("verdict", type=click.Choice(["right", "wrong"], case_sensitive=False))
@json_option
def command(finding: str, verdict: Literal["right", "wrong"], as_json: bool) -> None:
    """Mark a finding as right or wrong.

    FINDING is the id that `kei check` prints in brackets. A wrong finding is not reported again.
    In both cases, its text becomes an example for the rule. For a finding of the model, the rule's
    cut-off also moves: up if it was wrong, and down if it was right.
    """
    from kei_pipeline.check.suppression import record_feedback

    result = record_feedback(current_workspace(), finding, verdict)
    if as_json:
        echo_json(asdict(result))
        return
    quote = " ".join(result.quote.split())
    effect = "will not be reported again" if verdict == "wrong" else "is confirmed"
    echo(f'Finding {result.finding} ("{quote}" in {result.path}) {effect}.')
    echo(f"{result.rule}: {result.right} right, {result.wrong} wrong so far.")
