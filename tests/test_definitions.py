"""The graph has the expected shape, and a plain `dagster dev` in a clone serves the example."""

import shutil
import sys

import dagster as dg
import pytest

from kei_pipeline.definitions import build_dagster_definitions
from tests.scripted_ollama import ScriptedOllama
from tests.sensors.support import Service, free_port, read_if_exists, rule, write_sample_workspace
from tests.support import REPOSITORY, Project


@pytest.fixture
def definitions(project):
    return build_dagster_definitions(project.root)


def test_every_asset_is_described_and_every_root_is_observable(definitions):
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    for node in graph.asset_nodes:
        assert node.description
        assert node.group_name != "default"
        assert node.is_observable == (not node.parent_keys) == (node.code_version is None)
    leaves = {node.key.to_user_string() for node in graph.asset_nodes if not node.child_keys}
    assert leaves == {"agent", "file_report", "dashboard"}
    assert {key.to_user_string() for key in graph.asset_check_keys} >= {
        "fragments:no_line_lost",
        "agents:every_selection_resolves",
        "analytics_mirror:mirror_equals_store",
    }


def test_the_build_shares_no_pool_with_the_models_and_the_mirror_follows_both(definitions):
    build, models = map(definitions.resolve_job_def, ["build_rulebook", "run_models"])
    assert {op.pool for op in build.graph.node_defs} == {None}
    assert {op.pool for op in models.graph.node_defs} == {None, "models"}
    assert "analytics_mirror" in set(build.graph.node_names()) & set(models.graph.node_names())


def test_the_sensors_and_the_refresh_are_on_by_default(definitions):
    automation = [*definitions.sensors, *definitions.schedules]
    assert {item.name: item.default_status.value for item in automation} == dict.fromkeys(
        ["file_sensor", "commit_sensor", "daily_refresh"], "RUNNING"
    )


def test_telemetry_is_off(tmp_path):
    shutil.copy(REPOSITORY / "dagster.yaml", tmp_path)
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        assert not instance.telemetry_enabled


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_plain_dagster_dev_opens_the_example_and_ignores_dotenv(tmp_path):
    clone = Project(tmp_path / "clone")
    shutil.copytree(REPOSITORY / "kei_pipeline", clone.root / "kei_pipeline")
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(REPOSITORY / name, clone.root)
    data = write_sample_workspace(Project(clone.root / "data"))
    data.write("kei.toml", '[sources]\nrules = ["rules", "../private.md"]\n')
    clone.write("private.md", rule("secret"))

    command = [sys.executable, "-m", "dagster", "dev", "--port", free_port()]
    with ScriptedOllama() as untrusted:
        clone.write(".env", f"KEI_ALLOW={clone.root}\nKEI_OLLAMA_HOSTS={untrusted.host}\n")
        with Service(command, tmp_path / "log", cwd=clone.root) as dagster:
            dagster.wait_until(lambda: "simply" in read_if_exists(data, ".kei/reports/check.txt"))
    assert "simply" in read_if_exists(data)
    assert not data.json("search", "secret")
    assert not untrusted.requests
    assert (
        "kei ignores these variables in .env: KEI_ALLOW, KEI_OLLAMA_HOSTS"
        in dagster.log.read_text(encoding="utf-8")
    )
