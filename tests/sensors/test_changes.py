"""What the file sensor requests after an edit, and when it waits."""

from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest
from filelock import FileLock

from kei_pipeline.app.freshness import WorkspaceInputs
from kei_pipeline.assets import history, leases
from kei_pipeline.assets.jobs import BUILD_JOB_NAME, REFRESHED_ASSETS, console_log_config
from kei_pipeline.assets.metadata import read_table
from kei_pipeline.assets.partitions import (
    AGENT_PARTITIONS,
    FILE_PARTITIONS,
    list_failed_partitions,
    load_latest_metadata,
)
from kei_pipeline.assets.sources import DATA_VERSION_TAG, RULES
from kei_pipeline.definitions import build_dagster_definitions
from kei_pipeline.sensors import changes
from kei_pipeline.sensors.changes import file_sensor
from tests.sensors.support import AGENT, manifest, rule, write_sample_workspace

pytestmark = pytest.mark.slow


class SensorHarness:
    """The file sensor on a real instance, with an adjustable clock."""

    def __init__(self, project, instance, monkeypatch):
        self.definitions, self.instance = (
            build_dagster_definitions(write_sample_workspace(project).root),
            instance,
        )
        self._monkeypatch = monkeypatch

    def tick_after(self, seconds):
        """Evaluate the sensor this many seconds after the latest run's last update."""
        updated = self.instance.get_run_records(limit=1)[0].update_timestamp.timestamp()
        clock = SimpleNamespace(time=lambda: updated + seconds)
        for module in (changes, leases):
            self._monkeypatch.setattr(module, "time", clock)
        return self.tick()

    def tick(self):
        """Return the run request, or the reason for skipping."""
        options = {"instance": self.instance, "definitions": self.definitions}
        if self.instance.is_persistent:  # a request for a partition needs this
            options["instance_ref"] = options.pop("instance").get_ref()
        options["resources"] = {"workspace": self.definitions.resources["workspace"]}
        with dg.build_sensor_context(sensor_name=file_sensor.name, **options) as context:
            result = file_sensor.evaluate_tick(context)
        return result.run_requests[0] if result.run_requests else result.skip_message

    def start(self):
        tags = {**self.tick().tags, "dagster/sensor_name": file_sensor.name}
        job = self.definitions.resolve_job_def(BUILD_JOB_NAME)
        return self.instance.create_run_for_job(job, tags=tags, status=dg.DagsterRunStatus.STARTED)

    def execute(self, request):
        """Run what a tick has requested, as the daemon would."""
        return self.definitions.resolve_job_def(request.job_name).execute_in_process(
            console_log_config("CRITICAL"),
            self.instance,
            partition_key=request.partition_key,
            raise_on_error=False,
            asset_selection=request.asset_selection,
            tags={**request.tags, "dagster/sensor_name": file_sensor.name},
        )

    def settle(self):
        """Run until nothing is stale. Return the assets and partitions that were materialized."""
        events = []
        for _ in range(6):
            if (request := self.tick()) == "Nothing has changed.":
                return {e.partition or e.asset_key.to_user_string() for e in events}
            events += self.execute(request).get_asset_materialization_events()
        pytest.fail(f"the sensor keeps requesting {request}")

    def read_metadata(self, asset):
        event = self.instance.get_latest_materialization_event(dg.AssetKey(asset))
        return event.asset_materialization.metadata

    def read_table(self, asset, name):
        return read_table(self.read_metadata(asset), name)

    def fail(self):
        self.instance.report_run_failed(self.start())


@pytest.fixture
def sensor(project, monkeypatch):
    """On an instance in memory, which is several times as fast."""
    with dg.DagsterInstance.ephemeral() as instance:
        yield SensorHarness(project, instance, monkeypatch)


@pytest.fixture
def sensor_on_disk(project, monkeypatch):
    home = project.write(".kei/dagster/dagster.yaml", "").parent
    with dg.instance_for_test(temp_dir=str(home)) as instance:
        yield SensorHarness(project, instance, monkeypatch)


def test_failures_are_retried_with_back_off_and_then_only_after_a_change(project, sensor):
    for wait in changes.RETRY_DELAYS_SECONDS:
        sensor.fail()
        assert "trying again in 1 s" in sensor.tick_after(wait - 1)
        assert sensor.tick_after(wait + 1).job_name == BUILD_JOB_NAME
    sensor.fail()
    assert "waiting for a change" in sensor.tick_after(86_400)
    project.write("rules/style.md", rule("apple"))
    assert sensor.tick().job_name == BUILD_JOB_NAME


def test_a_run_that_holds_its_lease_may_take_any_time(sensor):
    run = sensor.start()
    with FileLock(Path(sensor.instance.root_directory, "leases", run.run_id)):
        assert sensor.tick_after(86_400) == f"Waiting for {BUILD_JOB_NAME} to end."


@pytest.mark.parametrize("restarted", [False, True])
def test_a_run_killed_before_it_took_a_lease_is_failed_in_time(sensor, monkeypatch, restarted):
    run = sensor.start()
    if restarted:
        monkeypatch.setattr(leases, "_LOADED_AT", float("inf"))
    grace = leases.GRACE_AFTER_RESTART_SECONDS if restarted else leases.GRACE_SECONDS
    assert sensor.tick_after(grace - 1) == f"Waiting for {BUILD_JOB_NAME} to end."
    sensor.tick_after(grace + 100)
    assert sensor.instance.get_run_by_id(run.run_id).is_failure


def test_bad_settings_fail_every_asset_once_and_the_fix_builds_them_again(project, sensor):
    sensor.settle()
    project.write("kei.toml", "stoer = 1\n")
    error = "kei.toml:1: unknown key 'stoer'; did you mean 'store'?"
    result = sensor.execute(sensor.tick())
    assert not result.get_asset_materialization_events()
    assert error in str(result.get_step_failure_events()[0].step_failure_data.error)
    assert sensor.tick() == error
    project.remove("kei.toml")
    assert sensor.settle() == set(REFRESHED_ASSETS) - {"commits"}  # the other sensor's
    project.write("kei.toml", "stoer = 1\n")
    assert sensor.tick().job_name == "refresh_all"


def test_an_edit_that_a_run_has_read_is_followed_up_when_it_is_undone(project, sensor):
    sensor.settle()
    project.write("guards.toml", "# A\n")
    request = sensor.tick()
    project.write("guards.toml", "[[guard]\n")
    sensor.execute(request)
    project.write("guards.toml", "# A\n")
    assert dg.AssetKey("guards") in sensor.tick().asset_selection


def test_only_what_an_edit_reaches_is_materialized(project, sensor):
    project.write("rules/other.md", rule("fig"))
    project.write("_manifests/other.toml", manifest("other", "other::*"))
    project.write("docs/second.md", "Press the button.\n")
    sensor.settle()
    analytics = {"analytics_mirror", "dashboard"}

    project.write("docs/second.md", "Simply press the button.\n")
    assert sensor.settle() == {"checked_files", "check_reports", "docs/second.md", *analytics}
    project.write("_manifests/other.toml", manifest("other", "*::*"))
    assert sensor.settle() == {"manifests", "agents", "other", "audit", *analytics}
    project.write("rules/other.md", rule("grape"))
    reached = sensor.settle()
    assert reached >= {"rule_files", "fragments", "registry", "guards", "other", "writer"}
    assert reached.isdisjoint({"manifests", "checked_files", "brand_kb", "docs/second.md"})
    assert sensor.read_table("agents", "changed fragments") == [
        {"fragment": "other::words", "change": "edited", "agents": "other, writer"}
    ]
    project.remove(AGENT)
    assert "agents" in sensor.settle()
    assert "grape" in project.read(AGENT)


def test_partitions_follow_agents_and_files_and_a_failed_agent_is_red(project, sensor_on_disk):
    sensor = sensor_on_disk

    def list_partitions():
        names = (AGENT_PARTITIONS.name, FILE_PARTITIONS.name)
        return [key for name in names for key in sensor.instance.get_dynamic_partitions(name)]

    def list_failed():
        return list_failed_partitions(sensor.instance, dg.AssetKey("agent"), AGENT_PARTITIONS)

    sensor.settle()
    project.write("_manifests/other.toml", manifest("other", "style::wrods"))
    project.write("docs/[...slug] é.md", "Press the button.\n")
    project.remove("docs/guide.md")
    sensor.settle()
    assert list_partitions() == ["writer", "other", "docs/[...slug] é.md"]
    assert list_failed() == {"other"}
    assert "1 failed: other" in sensor.read_metadata("agents")["summary"].value
    every_agent = {
        "dagster/asset_partition_range_start": "writer",
        "dagster/asset_partition_range_end": "other",
    }
    sensor.execute(dg.RunRequest(job_name="build_agent", tags=every_agent))
    assert list_failed() == {"other"}
    project.write("_manifests/other.toml", manifest("other", "style::words"))
    sensor.settle()
    assert list_failed() == set()


@pytest.mark.parametrize(
    ("asset", "partition", "output"),
    [("agents", None, AGENT), ("agent", "writer", AGENT), ("file_report", "docs/guide.md", None)],
)
def test_an_asset_that_is_materialized_alone_sees_an_edit(
    project, sensor, asset, partition, output
):
    sensor.settle()
    project.write("rules/style.md", rule("button"))
    job = sensor.definitions.resolve_implicit_global_asset_job_def()
    selection = [dg.AssetKey(asset)]
    job.execute_in_process(
        instance=sensor.instance, asset_selection=selection, partition_key=partition
    )
    if output:
        assert "button" in project.read(output)
    else:
        assert [row["quote"] for row in sensor.read_table(asset, "details")] == ["button"]
    observed = sensor.instance.fetch_observations(RULES, limit=1).records[0].asset_observation
    assert observed.tags[DATA_VERSION_TAG] == WorkspaceInputs(project.workspace).hash_rules()


def test_old_runs_are_pruned_unless_a_page_shows_them(project, sensor_on_disk, monkeypatch):
    sensor = sensor_on_disk
    monkeypatch.setattr(history, "RUNS_KEPT", 1)
    sensor.settle()
    for word in ("apple", "banana"):
        project.write("_manifests/other.toml", manifest("other").replace("Writes.", word))
        sensor.settle()
        if word == "apple":
            count = sensor.instance.get_runs_count()
    assert sensor.instance.get_runs_count() == count
    assert len(list(project.root.glob(".kei/dagster/history/runs/*-*.db"))) == count
    assert set(load_latest_metadata(sensor.instance, dg.AssetKey("agent"))) == {"writer", "other"}
