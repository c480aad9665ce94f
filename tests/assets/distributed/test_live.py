"""A real sweep with Redis, Postgres, two workers and a model, run by `benchmarks/sweep.py`."""

import json
import subprocess
import sys

import pytest

from tests.support import REPOSITORY

pytestmark = [pytest.mark.slow, pytest.mark.live, pytest.mark.timeout(1800)]


def test_a_sweep_equals_one_process_also_when_a_worker_is_killed(live_ollama, servers_installed):
    command = [sys.executable, REPOSITORY / "benchmarks/sweep.py", "smollm2:135m", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as script:
        try:
            single, distributed, killed = json.load(script.stdout).values()
        except BaseException:
            script.terminate()  # unlike a kill, this lets it stop its servers
            raise

    assert len({candidates for _, _, candidates in single["verdicts"]}) == 8
    for run in (distributed, killed):
        for part in ("verdicts", "report"):
            assert run[part] == single[part]
        local, *workers = run["calls"]
        assert local == 0
        assert all(workers)
    assert sum(distributed["calls"]) == sum(single["calls"]) == 8 < sum(killed["calls"])
    assert killed["sweep"]["resent"] >= 1
    assert script.returncode == 0
