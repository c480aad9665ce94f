"""One `kei ui`, with Dagster's real daemon, serves test_browser.py and then test_daemon.py."""

import os
import time
from contextlib import contextmanager
from threading import Event

import dagster as dg
import duckdb
import pytest
from filelock import FileLock

from tests.scripted_ollama import ScriptedOllama
from tests.sensors.support import Service, free_port, read_if_exists, rule
from tests.support import KEI, Project


class StallingOllama(ScriptedOllama):
    """Delays embedding requests until `answering` is set."""

    def __init__(self):
        super().__init__()
        self.stalled, self.answering = Event(), Event()
        self.answering.set()

    def reply(self, path, body):
        if path == "/api/embed" and not self.answering.is_set():
            self.stalled.set()
            self.answering.wait()
        return super().reply(path, body)


class Daemon(Service):
    def __init__(self, folder, ollama):
        self.project, self.ollama = Project(folder / "project"), ollama
        self.project.kei("init", "--example")
        self.project.commit("Begin")
        port = free_port()
        self.address = f"http://127.0.0.1:{port}"
        command = [*KEI, "-C", self.project.root, "ui", "--port", port]
        environment = os.environ | {"OLLAMA_HOST": ollama.host}
        super().__init__(command, folder / "log", env=environment)

    def attach(self):
        self.wait_until(lambda: read_if_exists(self.project, ".kei/reports/check.txt"))
        self.instance = dg.DagsterInstance.from_config(str(self.project.root / ".kei/dagster"))

    def clear_workspace(self):
        """Delete the inputs, and keep the store and the history of runs."""
        self.project.write("kei.toml", 'store = "substrate.sqlite"\n')
        for path in self.project.root.iterdir():
            if not path.name.startswith((".", "kei.toml", "substrate.sqlite")):
                self.project.remove(path.name)

    def forbid(self, word):
        """Make the rule file forbid a word, and wait until the agent does."""
        self.project.write("rules/style.md", rule(word))
        self.until_agent_forbids(word)

    def until_agent_forbids(self, word):
        self.wait_until(lambda: f'"{word}"' in read_if_exists(self.project))

    def until_mirrored(self, sql, *values):
        """Wait until a query returns rows. `kei sql` is not used, because it refreshes."""

        def rows():
            with duckdb.connect(self.project.root / ".kei/mirror.duckdb", read_only=True) as mirror:
                return mirror.execute(sql, values).fetchall()

        return self.wait_until(rows)

    def runs(self, job=None, status=None):
        """Return the sensors' runs, newest first. The daily refresh may run at any time."""
        found = self.instance.get_runs(dg.RunsFilter(job_name=job, statuses=status and [status]))
        return [run for run in found if "dagster/sensor_name" in run.tags]

    def until_idle(self, ticks=1):
        """Wait until each sensor has found nothing to do in this many new ticks."""
        since = time.time()

        def is_idle(sensor):
            ids = (sensor.instigator_origin_id, sensor.selector_id)
            reasons = [tick.skip_reason for tick in self.instance.get_ticks(*ids, after=since)]
            return reasons.count("Nothing has changed.") >= ticks

        states = self.instance.all_instigator_state()
        sensors = [state for state in states if state.instigator_name.endswith("_sensor")]
        assert len(sensors) == 2
        self.wait_until(lambda: all(map(is_idle, sensors)))

    @contextmanager
    def stalled_model(self, word):
        """Edit a rule, and keep the run that embeds it waiting for the model."""
        self.ollama.stalled.clear()
        self.ollama.answering.clear()
        try:
            self.forbid(word)
            self.wait_until(self.ollama.stalled.is_set)
            yield self.runs("run_models", dg.DagsterRunStatus.STARTED)[0]
        finally:
            self.ollama.answering.set()

    def lock_mirror(self):
        """Keep the next run from ending, once it has written the agents."""
        self.until_idle()
        return FileLock(self.project.root / ".kei/mirror.lock")

    def status_of(self, run):
        return self.instance.get_run_by_id(run.run_id).status


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    with StallingOllama() as ollama, Daemon(tmp_path_factory.mktemp("daemon"), ollama) as daemon:
        daemon.attach()
        with daemon.instance:
            yield daemon
