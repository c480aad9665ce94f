"""A build's fingerprint changes with its inputs, and with nothing else."""

from kei_pipeline.app.freshness import (
    fingerprint_build,
    run_with_fingerprint,
)
from kei_pipeline.sources import scan
from tests.sensors.support import rule, write_sample_workspace


def test_an_upgrade_of_kei_does_not_change_the_fingerprint(project, monkeypatch):
    before = fingerprint_build(write_sample_workspace(project).workspace)
    monkeypatch.setattr(scan, "hash_source_code", lambda *packages: "newer")
    assert fingerprint_build(project.workspace) == before


def test_a_setting_changes_the_fingerprint(project):
    before = fingerprint_build(write_sample_workspace(project).workspace)
    project.write("kei.toml", '[agents.rule_blocks]\n"*" = ["style::*"]\n')
    assert fingerprint_build(project.workspace) != before


def test_the_digest_is_empty_if_inputs_change_during_the_work(project):
    workspace = write_sample_workspace(project).workspace
    assert run_with_fingerprint(workspace, lambda: None)[1] == fingerprint_build(workspace).digest
    _, digest = run_with_fingerprint(
        workspace, lambda: project.write("rules/style.md", rule("fig"))
    )
    assert digest == ""
