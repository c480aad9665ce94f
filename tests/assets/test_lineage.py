"""The graph's edges are the real dependencies: an input changes its descendants, and no others."""

import json

import dagster as dg
import pytest

from kei_pipeline.assets.sources import DATA_VERSION_TAG, VERSION_READERS
from kei_pipeline.definitions import build_dagster_definitions
from tests.scripted_ollama import ScriptedOllama
from tests.sensors.support import manifest, rule

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ANALYTICS = "analytics_mirror dashboard"


def replace_in(project, pattern, old, new):
    file = min(project.root.glob(pattern))
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), encoding="utf-8")


def append_to(project, name, text):
    path = project.root / name
    project.write(name, (project.read(name) if path.exists() else "") + text)


def break_a_rule_in_a_hook(project):
    project.write("notes.md", "We simply use it.\n")
    call = {"tool_name": "Write", "tool_input": {"file_path": "notes.md"}}
    event = json.dumps({"hook_event_name": "PostToolUse", **call})
    assert "simply" in project.kei("hook", "--no-model", stdin=event).stdout


GUARD = '\n[[guard]]\nrule = "CLAUDE::words"\nterms = ["kumquat"]\n'
DECISION = "# Use figs\n\n## Status\n\nAccepted\n\n## Decision\n\nUse figs.\n"
REEF = '{"domains": [{"domain": "help", "coord": "A,A", "paths": ["docs/**"], "vocab": "page"}]}'

EDITS = {  # for each source, an edit and some assets that it must change
    "rules": (
        lambda p: append_to(p, "CLAUDE.md", "\n" + rule("waiting")),
        f"rule_files fragments registry agents guards audit embeddings check_reports {ANALYTICS}",
    ),
    "decisions": (
        lambda p: p.write("docs/adr/0099-figs.md", DECISION),
        "decision_files registry analytics_mirror",
    ),
    "agent_sources": (
        lambda p: p.write("_manifests/other.toml", manifest("other", "testing::*")),
        f"manifests agents {ANALYTICS}",
    ),
    "guards_toml": (
        lambda p: append_to(p, "guards.toml", GUARD),
        "guards audit analytics_mirror",
    ),
    "documents": (
        lambda p: p.write("drafts/new.md", "You simply press it.\n"),
        f"checked_files check_reports {ANALYTICS}",
    ),
    "baseline": (
        lambda p: p.kei("check", "--no-model", "--update-baseline"),
        f"check_reports {ANALYTICS}",
    ),
    "blueprint_files": (
        lambda p: p.remove(min(p.root.glob("blueprints/*.json"))),
        "blueprints section_rulesets analytics_mirror",
    ),
    "brands": (
        lambda p: replace_in(p, "brands/*/rules/rule_*.json", '"summary": "', '"summary": "Now, '),
        "brand_files registry section_rulesets analytics_mirror",
    ),
    "bibles": (
        lambda p: p.write("bibles/acme.md", "# Acme\n\n## Colour\n\nNever set text in red.\n"),
        "brand_bibles brand_kb brand_files registry analytics_mirror",
    ),
    "git": (
        lambda p: p.commit("Simply begin"),
        f"commits registry commit_reports audit {ANALYTICS}",
    ),
    "reef": (lambda p: p.write("reef.json", REEF), "commit_reports analytics_mirror"),
    "hook_events": (break_a_rule_in_a_hook, "analytics_mirror"),
    "settings": (
        lambda p: replace_in(p, "kei.toml", '"CLAUDE::*"', '"*::*"'),
        f"agents {ANALYTICS}",
    ),
}


def test_each_source_changes_its_descendants_and_nothing_else(project, monkeypatch):
    assert {key.path[-1] for key in VERSION_READERS} == EDITS.keys()
    project.kei("init", "--example")
    definitions = build_dagster_definitions(project.root)
    graph, job = definitions.resolve_asset_graph(), definitions.resolve_job_def("refresh_all")

    def run():
        events = job.execute_in_process().get_asset_materialization_events()
        assets = (event.materialization for event in events if not event.partition)
        return {each.asset_key.to_user_string(): each.tags[DATA_VERSION_TAG] for each in assets}

    with ScriptedOllama() as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.host)
        versions = run()
        assert run() == versions
        for source, (edit, expected) in EDITS.items():
            edit(project)
            before, versions = versions, run()
            changed = {name for name in versions if versions[name] != before[name]}
            downstream = dg.AssetSelection.assets(["source", source]).downstream().resolve(graph)
            assert changed <= {key.to_user_string() for key in downstream}, source
            assert changed >= set(expected.split()), source
