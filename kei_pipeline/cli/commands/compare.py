"""`kei compare`."""

import click

from kei_pipeline.cli.given_paths import existing
from kei_pipeline.cli.shell import current_workspace, json_option, say, say_json, say_table, warn

_COSTS = ("llm_calls", "input_tokens", "output_tokens", "cost_usd", "wall_s")


@click.command("compare")
@click.argument("runs", nargs=-1, required=True, metavar="RUN RUN...")
@json_option
def command(runs: tuple[str, ...], as_json: bool) -> None:
    """Set runs of `kei navigate` side by side; write comparison.json into the first."""
    from kei_pipeline.navigate.compare import compare

    workspace = current_workspace()
    comparison = compare([existing(workspace, run) for run in runs])
    warn(comparison.warnings)
    if as_json:
        say_json(comparison.as_json())
        return
    pairs = ((place, f"{a} ~ {b}", f"{index:.2f}") for place, a, b, index in comparison.agreement())
    say_table(("section", "runs", "jaccard"), pairs)
    say()
    costs = ((label, *(r.stats.get(k, "") for k in _COSTS)) for label, r in comparison.runs.items())
    say_table(("run", *_COSTS), costs)
    say(f"\nWrote {workspace.relative(comparison.path)}")
