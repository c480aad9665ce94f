"""`kei run` materializes the whole graph, and reports what each asset did."""

import json
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import pytest

from kei_pipeline.assets.jobs import REFRESHED_ASSETS
from kei_pipeline.sources import file_set, readers
from tests.sensors.support import AGENT, manifest, rule, write_sample_workspace
from tests.support import KEI

pytestmark = pytest.mark.slow


def get_statuses(run):
    return {name: asset["status"] for name, asset in run["assets"].items()}


def query_mirror(project, sql):
    with duckdb.connect(project.root / ".kei/mirror.duckdb", read_only=True) as mirror:
        return mirror.execute(sql).fetchall()


def test_without_ollama_it_writes_agents_reports_and_the_mirror(project):
    write_sample_workspace(project).write(
        "rules/tone.md", "## Tone\n\n- Address the reader as a peer.\n"
    )
    result = subprocess.run([*KEI, "run"], cwd=project.root, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    lines = dict(line.split(maxsplit=1) for line in result.stdout.splitlines())
    assert len(result.stdout.splitlines()) == len(REFRESHED_ASSETS) == len(lines)
    assert lines["registry"].startswith("Decomposed 2 rule files into 2 fragments (2 new,")
    assert "`ollama serve`" in result.stderr
    assert all(line.startswith("warning: ") for line in result.stderr.splitlines())

    assert "simply" in project.read(AGENT)
    assert json.loads(project.read(".kei/reports/check.json"))["findings"][0]["quote"] == "simply"
    assert query_mirror(project, "SELECT quote FROM findings") == [("simply",)]


def test_an_empty_folder_runs(project):
    assert set(get_statuses(project.json("run")).values()) == {"ok"}


def test_sources_are_parsed_once_and_read_only_to_observe_and_to_parse(project, monkeypatch):
    calls = []

    def count_calls(module, name):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a: calls.append(name) or original(*a))

    count_calls(readers, "read_source")
    count_calls(file_set, "read_text")
    write_sample_workspace(project).kei("run")
    assert sorted(calls) == ["read_source", "read_text", "read_text"]


def test_an_invalid_blueprint_fails_its_checks_and_loses_its_brief(project):
    project.kei("init", "--example")
    project.kei("run")
    blueprint = min(project.root.glob("blueprints/*.json"))
    brief = project.root / ".kei/briefs/blueprints" / blueprint.stem / "brief.html"
    assert brief.exists()
    blueprint.write_text('{\n  "sections": [,]\n}', encoding="utf-8")
    run = project.json("run", exit_code=2)
    failed = {name for name, status in get_statuses(run).items() if status != "ok"}
    assert failed == {"blueprints", "section_rulesets"}
    assert [(e["path"], e["line"]) for e in run["errors"]] == [(f"blueprints/{blueprint.name}", 2)]
    assert not brief.exists()


def test_one_failed_agent_fails_its_check_and_stops_nothing(project):
    write_sample_workspace(project).write(
        "_manifests/other.toml", manifest("other", "style::wrods")
    )
    run = project.json("run", exit_code=2)
    assert {name for name, status in get_statuses(run).items() if status != "ok"} == {"agents"}
    (error,) = run["errors"]
    assert error["path"] == "_manifests/other.toml"
    assert "did you mean 'style::words'" in error["message"]
    assert query_mirror(project, "SELECT agent FROM agent_sizes") == [("writer",)]


def test_a_lost_line_fails_its_check_with_a_location(project):
    write_sample_workspace(project).write(
        "rules/style.md", f"{rule('simply')}\n## Last\n\nA line.\n"
    )
    project.kei("build")
    with closing(sqlite3.connect(project.workspace.store_path)) as store, store:
        store.execute("DELETE FROM fragments WHERE name = 'style::last'")
    errors = project.json("run", exit_code=2)["errors"]
    assert [(e["path"], e["line"]) for e in errors] == [
        ("rules/style.md", 5),
        ("rules/style.md", 7),
    ]


def test_bad_input_fails_a_stage_in_one_line(project):
    write_sample_workspace(project).write(".kei/substrate.sqlite", "not a database" * 100)
    result = project.kei("run", "--json", exit_code=2)
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: registry failed: ")
    assert "damaged" in line
    assert get_statuses(json.loads(result.stdout))["agents"] == "skipped"


def test_a_new_bible_reaches_the_registry_in_one_run(project):
    project.write("bibles/acme.md", "# Acme\n\n## Colour\n\nNever set text in red.\n")
    project.kei("run")
    assert query_mirror(project, "SELECT count(*) > 0 FROM fragments WHERE kind = 'brand'") == [
        (True,)
    ]


def test_neither_a_dotenv_nor_a_cloned_dagster_home_is_trusted(project, tmp_path):
    (tmp_path / "private.md").write_text(rule("secret"), encoding="utf-8")
    write_sample_workspace(project).write(
        "kei.toml", '[sources]\nrules = ["rules", "../private.md"]\n'
    )
    project.write(".env", f"KEI_ALLOW={tmp_path}\n")
    project.write(".kei/dagster/dagster.yaml", "telemetry: {enabled: true}\n")
    project.kei("run")
    assert not project.json("search", "secret")
    assert "telemetry:\n  enabled: false" in project.read(".kei/dagster/dagster.yaml")
    project.kei("--allow", tmp_path, "run")
    assert project.json("search", "secret")


@pytest.mark.live
@pytest.mark.timeout(900)
def test_a_real_model_judges_rules_without_a_guard(project, live_ollama):
    write_sample_workspace(project).write(
        "rules/tone.md", "## Tone\n\n- Address the reader as a peer.\n"
    )
    project.write("kei.toml", '[check]\nmodel = "smollm2:135m"\nbudget = 600\n')
    assets = project.json("run")["assets"]
    assert assets["embeddings"]["counts"]["rules"] == 2
    assert query_mirror(project, "SELECT DISTINCT model FROM reports") == [("smollm2:135m",)]
    assert query_mirror(project, "SELECT count(*) > 0 FROM verdicts") == [(True,)]
