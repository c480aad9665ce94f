"""Faults of a sweep on real Redis and Postgres, forced by a scripted Ollama."""

import json
import signal
import subprocess
import threading
import time

import pytest

from benchmarks.cluster import TIMEOUT_SECONDS, start_cluster
from kei_pipeline.rulebook.open_store import open_workspace_store
from tests.scripted_ollama import DIE, HANG, ScriptedOllama, is_calibration
from tests.support import KEI

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

MODEL = "qwen2.5:7b"


@pytest.fixture
def services(servers_installed):
    with start_cluster() as started:
        yield started


@pytest.fixture
def ollama(services):
    with ScriptedOllama(lambda rule, sentence: 0.9 if "You broke" in sentence else 0) as server:
        yield server


@pytest.fixture
def sweep(project, home, services, ollama):
    """Start a sweep of four shards, each of which asks one rule about two sentences."""
    rules = "".join(f"- Do not blame the reader of page {n}.\n" for n in range(4))
    project.write("AGENTS.md", f"## Tone\n\n{rules}")
    project.write("docs/a.md", "You broke the upload.\n\nIt is sunny.\n")
    started = []

    def start(*flags, **variables):
        command = [*KEI, "-C", project.root, "sweep", "--json", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = services.make_environment(home, ollama.host) | variables
        started.append(
            subprocess.Popen(command, env=environment, preexec_fn=_restore_sigint, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def count_verdicts(project):
    with open_workspace_store(project.workspace) as store:
        return store.fetch_value("SELECT count(*) FROM verdicts")


def _restore_sigint():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_worker_whose_ollama_fails_leaves_the_work_to_another(
    services, ollama, sweep, closed_port
):
    failed = threading.Event()
    with ScriptedOllama() as broken:
        broken.script = lambda body: failed.set() or DIE
        ollama.script = lambda body: (
            None if is_calibration(body) or failed.wait(TIMEOUT_SECONDS) else DIE
        )
        bad, good = services.start_workers(MODEL, [broken.host, ollama.host])
        ignored = f"redis://127.0.0.1:{closed_port}/0"
        process = sweep("--parcel", "2", CELERY_BROKER_URL=ignored, CELERY_RESULT_BACKEND=ignored)
        stdout, stderr = process.communicate()
    assert (process.returncode, stderr) == (0, "")
    report = json.loads(stdout)
    assert (len(report["findings"]), report["coverage"]) == (4, 1)
    assert report["sweep"]["resent"] >= 2
    bad.wait_for_output("stopped in mid-reply").kill()
    assert list(good.home.iterdir()) == []


def test_a_sweep_checks_emails_against_their_brand(project, services, ollama, sweep):
    project.write("brands/acme/rules/rule_acme_alt.json", '{"rule_text": "Images have alt text."}')
    project.write("kei.toml", '[check.emails]\nacme = ["emails"]\n')
    project.write("emails/a.html", '<img src="a.png">')
    services.start_workers(MODEL, [ollama.host])
    findings = json.loads(sweep().communicate(timeout=TIMEOUT_SECONDS)[0])["findings"]
    assert [f["ruleId"] for f in findings if f["by"] == "guard"] == ["rule_acme_alt"]


@pytest.mark.parametrize("fault", ["Ctrl-C", "Redis stops"])
def test_an_interrupted_sweep_keeps_its_verdicts_and_reports_one_line(
    project, services, ollama, sweep, fault
):
    stuck = threading.Event()
    ollama.script = lambda body: (stuck.set() or HANG) if len(ollama.questions) > 4 else None
    (worker,) = services.start_workers(MODEL, [ollama.host])
    process = sweep()
    assert stuck.wait(TIMEOUT_SECONDS)
    while count_verdicts(project) < 4:
        time.sleep(0.1)
    process.send_signal(signal.SIGINT) if fault == "Ctrl-C" else services.redis.stop()
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    worker.kill()  # it is still in its step, so it would be slow to stop
    (line,) = stderr.strip().splitlines()
    assert line.startswith("Aborted" if fault == "Ctrl-C" else "error: cannot use Redis")
