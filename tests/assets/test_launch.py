"""How `kei ui` starts Dagster. tests/sensors runs the real server."""

import signal
import socket
import sys

import pytest

from kei_pipeline.assets import launch
from tests.sensors.support import free_port


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def test_a_requested_port_that_is_in_use_is_an_error(project, taken_port):
    stderr = project.kei("ui", "--port", taken_port, exit_code=2).stderr
    assert stderr == f"error: cannot use port {taken_port}: Address already in use\n"


def test_a_free_port_replaces_a_default_port_that_is_in_use(taken_port, monkeypatch):
    monkeypatch.setattr(launch, "DEFAULT_UI_PORT", taken_port)
    assert launch.choose_port(None) not in (0, taken_port)


@pytest.fixture
def fake_dagster(tmp_path, monkeypatch):
    """Return a function that sets the code that `python -m dagster` runs in a child process."""

    def install(code):
        script = tmp_path / "python"
        script.write_text(f"#!{sys.executable}\n{code}", encoding="utf-8")
        script.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(script))

    return install


def test_it_does_not_start_beside_a_dotenv_that_came_with_a_clone(project, fake_dagster):
    fake_dagster("")
    project.write(".kei/dagster/empty/.env", "KEI_ALLOW=/\n")
    assert "must be empty" in project.kei("ui", "--port", 0, exit_code=2).stderr


def test_a_server_that_stops_by_itself_is_an_error_that_names_its_log(project, fake_dagster):
    fake_dagster("raise SystemExit('No space left')")
    result = project.kei("ui", "--port", 0, exit_code=2)
    assert "http" not in result.stdout
    assert ".kei/dagster/server.log: Dagster has stopped" in result.stderr
    assert project.read(".kei/dagster/server.log") == "No space left\n"


@pytest.mark.parametrize(
    ("is_terminal", "flags", "opens"),
    [(True, [], True), (True, ["--no-browser"], False), (False, [], False)],
)
def test_a_browser_opens_the_graph_from_a_terminal(project, monkeypatch, is_terminal, flags, opens):
    def serve(workspace, port, on_ready):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
        on_ready("address")

    opened = []
    monkeypatch.setattr(launch, "run_dagster_dev_server", serve)
    monkeypatch.setattr("webbrowser.open", opened.append)
    assert project.kei("ui", "--port", 0, *flags).stdout.endswith(" is at address\n")
    assert opened == ["address"] * opens


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_kei_alone_stops_the_server(project, fake_dagster, monkeypatch, number):
    fake_dagster(
        "import signal, socket, sys\n"
        "signal.signal(signal.SIGTERM, lambda *_: sys.exit('Stopped'))\n"
        "server = socket.create_server(('127.0.0.1', int(sys.argv[sys.argv.index('-p') + 1])))\n"
        "signal.pause()\n"
    )
    monkeypatch.setattr(launch, "_SHUTDOWN_SECONDS", 1)
    launch.run_dagster_dev_server(
        project.workspace, free_port(), lambda _: signal.raise_signal(number)
    )
    assert project.read(".kei/dagster/server.log") == "Stopped\n"
