"""Under `kei ui`, with Dagster's real daemon, every kind of change reaches the outputs."""

import os
import signal

import dagster as dg
import pytest

from tests.sensors.support import AGENT, rule, write_sample_workspace

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("daemon"), pytest.mark.timeout(900)]

FAILURE, STARTED = dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.STARTED


@pytest.fixture(scope="module", autouse=True)
def sample_workspace(daemon):
    daemon.clear_workspace()
    write_sample_workspace(daemon.project)
    daemon.until_agent_forbids("simply")


def test_a_commit_gets_a_report(daemon):
    sha = daemon.project.commit("Simply say more")
    assert daemon.until_mirrored("SELECT subject FROM panels WHERE sha = ?", sha) == [
        ("Simply say more",)
    ]
    assert "commit_sensor" in {run.tags["dagster/sensor_name"] for run in daemon.runs()[:3]}


def test_an_idle_workspace_starts_no_run(daemon):
    daemon.until_idle()
    assert "docs/guide.md" in daemon.project.read(".kei/reports/check.txt")
    before = daemon.runs()
    daemon.project.write("notes/not-an-input.md", "## Later\n")
    (daemon.project.root / "rules/style.md").touch()
    daemon.until_idle(ticks=2)
    assert daemon.runs() == before


def test_a_new_file_that_is_deleted_during_its_run(daemon):
    """This also undoes an edit: the inputs are again those of an earlier run."""
    with daemon.lock_mirror():
        daemon.project.write("rules/new/extra.md", rule("cherry"))
        daemon.until_agent_forbids("cherry")
        (held,) = daemon.runs("build_rulebook", STARTED)
        daemon.project.remove("rules/new")
        assert daemon.status_of(held) == STARTED
    daemon.wait_until(lambda: "cherry" not in daemon.project.read(AGENT))
    daemon.until_mirrored("FROM blocks WHERE name LIKE 'new/%' AND superseded_by = 'retired'")


def test_a_failed_run_is_retried_with_no_further_edit(daemon):
    earlier = daemon.runs("build_rulebook", FAILURE)
    with daemon.lock_mirror():
        obstacle = daemon.project.root / ".kei/mirror.duckdb.draft"
        obstacle.mkdir()
        daemon.forbid("fig")
    daemon.wait_until(lambda: daemon.runs("build_rulebook", FAILURE) != earlier)
    obstacle.rmdir()
    daemon.until_mirrored("FROM rules WHERE statement LIKE '%fig%'")


def test_a_slow_model_delays_no_agent_and_a_restart_after_a_kill_catches_up(daemon):
    with daemon.stalled_model("hazel") as killed:
        daemon.forbid("juniper")
        assert daemon.status_of(killed) == STARTED
        daemon.kill()
    daemon.project.write("rules/style.md", rule("button"))
    daemon.start()
    daemon.until_agent_forbids("button")
    daemon.until_mirrored("FROM findings WHERE quote = 'button'")
    assert daemon.status_of(killed) == FAILURE


def test_ctrl_c_stops_it_and_it_has_printed_only_its_address(daemon):
    """This test must be last, because it stops the daemon."""
    os.killpg(daemon.process.pid, signal.SIGINT)
    assert daemon.process.wait(timeout=240) == 0
    for line in daemon.log.read_text(encoding="utf-8").splitlines():
        assert line.startswith(("Starting Dagster for ", "The asset graph is at "))
