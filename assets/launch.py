"""Start Dagster on a workspace: one run for `kei run`, or the UI and daemon for `kei ui`.

Both use the workspace's own Dagster home, so the runs of `kei run` appear in the UI.
"""

import os
import signal
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from kei_pipeline.app.freshness import WorkspaceInputs
from kei_pipeline.assets.history import prune_run_history
from kei_pipeline.assets.jobs import (
    REFRESH_JOB_NAME,
    REFRESHED_ASSETS,
    asset_definitions,
    console_log_config,
)
from kei_pipeline.assets.metadata import read_table
from kei_pipeline.assets.resources import ProgressDisplay
from kei_pipeline.assets.sources import DATA_VERSION_TAG, VERSION_READERS, observe_changed_sources
from kei_pipeline.errors import KeiError, format_error
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import make_state_dir, write_file
from kei_pipeline.workspace import Workspace

UI_HOST = "127.0.0.1"
DEFAULT_UI_PORT = 3000

_INSTANCE_SETTINGS = Path(__file__).with_name("dagster.yaml")

_POLL_SECONDS = 0.25
_SHUTDOWN_SECONDS = 10


class AssetSummary(NamedTuple):
    name: str
    summary: str
    version: str
    counts: dict[str, int | float]
    warnings: list[Notice]


class RunOutcome(NamedTuple):
    """Everything is by the name of its asset."""

    assets: dict[str, AssetSummary]
    problems: dict[str, list[Notice]]
    """What the failed asset checks found. A check that only warns is not included."""
    errors: dict[str, str]
    """One line for bad input, and a traceback for a bug."""


def materialize_all_assets(
    workspace: Workspace, progress: ProgressDisplay, on_asset: Callable[[AssetSummary], None]
) -> RunOutcome:
    """Materialize every asset in this process, and call `on_asset` as each one is done."""
    outcome = RunOutcome({}, {}, {})

    @dg.success_hook
    def report_assets(context: dg.HookContext) -> None:
        kind = dg.DagsterEventType.ASSET_MATERIALIZATION
        logged = context.instance.get_records_for_run(context.run_id, of_type=kind).records
        for event in (record.asset_materialization for record in logged):
            name = event.asset_key.to_user_string() if event else ""
            if event and name in REFRESHED_ASSETS and name not in outcome.assets:
                outcome.assets[name] = _summarize_asset(name, event)
                on_asset(outcome.assets[name])

    @dg.failure_hook
    def report_error(context: dg.HookContext) -> None:
        outputs = [name for name in context.op.output_dict if name in REFRESHED_ASSETS]
        for name in outputs or [context.op.name]:
            outcome.errors[name] = _describe_error(context.op_exception)

    definitions = asset_definitions(workspace.root, workspace.allowed, progress)
    job = definitions.resolve_job_def(REFRESH_JOB_NAME).with_hooks({report_assets, report_error})
    with _open_dagster_instance(workspace) as instance:
        observe_changed_sources(instance, WorkspaceInputs(workspace), VERSION_READERS)
        config = console_log_config("CRITICAL")
        result = job.execute_in_process(config, instance, raise_on_error=False)
        prune_run_history(instance)
    for check in result.get_asset_check_evaluations():
        if not check.passed and check.severity == dg.AssetCheckSeverity.ERROR:
            problems = [Notice(**row) for row in read_table(check.metadata, "problems")]
            outcome.problems.setdefault(check.asset_key.to_user_string(), []).extend(problems)
    if not result.success and not outcome.errors:
        outcome.errors[REFRESH_JOB_NAME] = str(
            result.get_run_failure_event().job_failure_data.error
        )
    return outcome


def choose_port(requested: int | None) -> int:
    """Return the requested port. Without one, return the default port, or else any free port."""
    try:
        return _probe_port(DEFAULT_UI_PORT if requested is None else requested)
    except OSError as error:
        if requested is None:
            return _probe_port(0)
        reason = str(error.strerror).partition(" (while attempting")[0]
        raise KeiError(f"cannot use port {requested}: {reason}") from None


def run_dagster_dev_server(
    workspace: Workspace, port: int, on_ready: Callable[[str], None]
) -> None:
    """Run `dagster dev` until a signal stops it. Once it answers, pass on the graph's address.

    Its output goes to a file, because the UI shows every run and every error.
    """
    home = _prepare_dagster_home(workspace)
    folder = _require_empty_folder(workspace, home / "empty")
    log = workspace.locate(home / "server.log")
    write_file(log, b"")
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "KEI_ROOT": str(workspace.root),
        "KEI_ALLOW": os.pathsep.join(map(str, workspace.allowed)),
    }
    command = [
        *(sys.executable, "-m", "dagster", "dev"),
        *("--log-level", "warning", "-h", UI_HOST, "-p", str(port)),
        *("-m", "kei_pipeline.definitions"),
    ]
    with (
        suppress(KeyboardInterrupt),
        log.open("ab") as output,
        _run_until_signal(command, folder, environment, output) as server,
    ):
        if _wait_for_port(server, port):
            on_ready(_format_graph_address(workspace, port))
        server.wait()
        raise KeiError("Dagster has stopped; this log may say why", workspace.relative(log))


@contextmanager
def _run_until_signal(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], output: BinaryIO
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command, and stop it when the block ends. SIGTERM ends the block as Ctrl-C does."""

    def terminate(*_: object) -> None:
        process.terminate()
        raise KeyboardInterrupt

    # A shell ignores SIGINT for a background job. If Dagster inherits that, it ignores SIGTERM.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    previous_handler = signal.signal(signal.SIGTERM, terminate)
    try:
        yield process
    finally:
        # Ctrl-C reaches the command too, and a second signal would cut its shutdown short.
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            process.wait(_SHUTDOWN_SECONDS)
        process.terminate()
        process.wait()
        signal.signal(signal.SIGTERM, previous_handler)


def _wait_for_port(server: subprocess.Popen[bytes], port: int) -> bool:
    """Return whether the server accepts a connection before it exits."""
    while server.poll() is None:
        with suppress(OSError), socket.create_connection((UI_HOST, port)):
            return True
        time.sleep(_POLL_SECONDS)
    return False


def _format_graph_address(workspace: Workspace, port: int) -> str:
    """Dagster hides the assets and edges of each group that the address does not expand."""
    specs = asset_definitions(workspace.root).resolve_all_asset_specs()
    groups = sorted({f"global@global:{spec.group_name}" for spec in specs})
    return f"http://{UI_HOST}:{port}/asset-groups?expanded={','.join(groups)}"


def _prepare_dagster_home(workspace: Workspace) -> Path:
    """Create the Dagster home. Its settings are always overwritten.

    They name code to run, so settings that came with a cloned repository cannot be trusted.
    """
    home = workspace.locate(make_state_dir(workspace.state_dir) / "dagster")
    write_file(workspace.locate(home / _INSTANCE_SETTINGS.name), _INSTANCE_SETTINGS.read_bytes())
    return home


@contextmanager
def _open_dagster_instance(workspace: Workspace) -> Iterator[dg.DagsterInstance]:
    home = _prepare_dagster_home(workspace)
    try:
        # Without the lock, two first runs would both try to create the database.
        with FileLock(workspace.locate(home / "creation.lock")):
            instance = dg.DagsterInstance.from_config(str(home))
        with instance:
            yield instance
    except DatabaseError as error:
        raise KeiError(
            f"Dagster cannot use its database: {error.orig}; free some disk space, or delete this"
            " folder, which contains only the log of past runs",
            workspace.relative(home),
        ) from error


def _summarize_asset(name: str, event: dg.AssetMaterialization) -> AssetSummary:
    values = {key: entry.value for key, entry in event.metadata.items() if "/" not in key}
    return AssetSummary(
        name,
        str(values["summary"]),
        (event.tags or {})[DATA_VERSION_TAG],
        {key: value for key, value in values.items() if isinstance(value, int | float)},
        [Notice(**row) for row in read_table(event.metadata, "warnings")],
    )


def _describe_error(error: BaseException | None) -> str:
    if isinstance(error, dg.RetryRequested):  # it wraps the error of the last attempt
        error = error.__cause__
    if isinstance(error, KeiError | OSError):
        return format_error(error)
    return "".join(traceback.format_exception(error))


def _probe_port(port: int) -> int:
    """Bind to a port and return its number. Port 0 selects a free one."""
    with socket.create_server((UI_HOST, port)) as server:
        return int(server.getsockname()[1])


def _require_empty_folder(workspace: Workspace, folder: Path) -> Path:
    """Create Dagster's working folder, from which it would load a `.env` and Python modules."""
    workspace.locate(folder).mkdir(exist_ok=True)
    if any(folder.iterdir()):
        message = "this folder must be empty, because Dagster loads files from it; delete it"
        raise KeiError(message, workspace.relative(folder))
    return folder
