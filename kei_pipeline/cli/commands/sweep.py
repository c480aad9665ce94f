"""`kei sweep`."""

from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import Any

import click

from kei_pipeline.cli.options import current_workspace, json_option, judge_model_option
from kei_pipeline.cli.output import echo, echo_error, echo_json, echo_warnings, progress_bar
from kei_pipeline.errors import KeiError
from kei_pipeline.text.display import pluralize

_REQUIRED_PACKAGES = ("dagster_celery", "dagster_postgres", "redis")


@click.command("sweep")
@click.option("--worker", is_flag=True, help="Run as a worker that uses this machine's Ollama.")
@click.option(
    "--broker",
    metavar="URL",
    help="The Redis server that passes work and results.  [default: the sweep.broker setting]",
)
@click.option(
    "--database",
    metavar="URL",
    help="The Postgres database for Dagster's runs.  [default: the sweep.database setting]",
)
@judge_model_option
@click.option(
    "--parcel",
    "batch_size",
    type=click.IntRange(1, 1024),
    default=32,
    show_default=True,
    metavar="N",
    help="The number of shards, of up to eight questions each, that a worker takes at a time.",
)
@json_option
def command(worker: bool, batch_size: int, as_json: bool, **flags: str | None) -> None:
    """Check many files, and spread the model's work over several machines.

    Run `kei sweep --worker` on each machine, and then `kei sweep` in the workspace. It checks the
    files in the check.paths setting.
    """
    if not all(map(find_spec, _REQUIRED_PACKAGES)):
        raise KeiError("`kei sweep` needs more packages: run pip install 'kei-pipeline[celery]'")
    settings = {name: value for name, value in flags.items() if value is not None}
    if worker:
        _run_distributed_worker(settings)
    else:
        _run_distributed_check(settings, batch_size, as_json)


def _run_distributed_worker(settings: dict[str, Any]) -> None:
    from kei_pipeline.assets.distributed.services import load_user_settings
    from kei_pipeline.assets.distributed.worker import run_celery_worker

    raise click.exceptions.Exit(
        run_celery_worker(replace(load_user_settings(), **settings), echo_error)
    )


def _run_distributed_check(settings: dict[str, Any], batch_size: int, as_json: bool) -> None:
    from kei_pipeline.app.emails import make_brand_check
    from kei_pipeline.assets.distributed.job import send_checks_to_workers
    from kei_pipeline.check.request import check_workspace

    workspace = current_workspace().with_settings(**settings)
    with progress_bar() as progress:
        counts = send_checks_to_workers(workspace, batch_size, progress)
        result = check_workspace(workspace, progress, make_brand_check())
    echo_warnings(result.report.warnings)
    if as_json:
        echo_json(result.report.as_json() | {"sweep": asdict(counts)})
        return
    shards, rounds = pluralize(counts.shards, "shard"), pluralize(counts.rounds, "round")
    resent = f", {counts.resent:,} sent again" if counts.resent else ""
    echo(f"{shards} answered in {rounds}{resent}")
    echo(f"{result.report.summary}; see {workspace.relative(result.files[0])}")
