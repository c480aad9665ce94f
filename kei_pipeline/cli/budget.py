"""The `--budget` flag of the commands that put texts to the judge."""

import math
from collections.abc import Callable
from typing import Any

import click


def budget_option(about: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option("--budget", type=float, metavar="SECONDS", callback=_a_time, help=about)


def _a_time(context: click.Context, option: click.Parameter, seconds: float | None) -> float | None:
    """`click.FloatRange` would let `nan` and `inf` through."""
    if seconds is not None and not 0 < seconds < math.inf:
        raise click.UsageError("--budget must be a number of seconds above 0")
    return seconds
