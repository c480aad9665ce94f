import json

import pytest

from kei_pipeline.app.audit import record_audit
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.store.outputs import load_agent_failures

RULES = '## Words\n\n- Never write "obviously".\n- Keep functions small.\n'


@pytest.fixture
def team(project):
    project.write("AGENTS.md", RULES)
    project.commit("Add rules")
    project.write("docs/page.md", "Fine.\n\nObviously so.\n")
    project.commit("Add a page")
    project.json("build")
    return project


def select(project, sql):
    with open_workspace_store(project.workspace) as store:
        return list(map(tuple, store.execute(sql)))


def record(project):
    with open_workspace_store(project.workspace) as store:
        return record_audit(store, project.workspace)


def test_kei_audit_saves_what_it_prints(team):
    audit = team.json("audit")

    statuses = select(team, "SELECT rule, status, commits FROM audited_rules")
    assert statuses == [(rule["id"], rule["status"], rule["commits"]) for rule in audit["rules"]]
    broken = "SELECT subject, path, line FROM commit_violations JOIN audited_commits USING (sha)"
    assert select(team, broken) == [("Add a page", "docs/page.md", 3)]
    tokens = {tool["tool"]: tool["tokens"] for tool in audit["context"]["tools"]}
    assert dict(select(team, "SELECT tool, sum(tokens) FROM session_files GROUP BY 1")) == tokens
    [(_, _, *totals, saved_tokens)] = select(team, "SELECT * FROM audit_history")
    assert (totals, json.loads(saved_tokens)) == ([1, 0, 0, 1, 2, 1], tokens)


def test_an_audit_writes_only_what_has_changed(team):
    first, second = record(team), record(team)
    assert (first.written, second.written, second.version) == (True, False, first.version)

    team.write("AGENTS.md", RULES.replace("small", "short"))
    assert record(team).version == first.version  # the sources are not read
    team.json("build")
    reworded = record(team)
    assert reworded.written
    assert reworded.version != first.version
    assert select(team, "SELECT enforced FROM audit_history") == [(1,)]

    team.write("AGENTS.md", RULES + '- Never write "simply".\n')
    team.json("audit")
    assert select(team, "SELECT enforced FROM audit_history ORDER BY key") == [(1,), (2,)]


def test_the_store_names_the_agents_that_the_last_build_failed_on(project):
    manifest = 'name = "writer"\ndescription = "Writes."\nrole = "You write."\n'
    project.write("_manifests/a.toml", manifest + 'blocks = ["missing"]\n')
    project.write("_manifests/b.toml", "\nname = \n")
    project.kei("build", exit_code=2)
    with open_workspace_store(project.workspace) as store:
        first, second = load_agent_failures(store)
    assert (first.manifest, first.agent) == ("_manifests/a.toml", "writer")
    assert "block 'missing' not found" in first.message
    assert (second.agent, second.line) == ("b", 2)

    project.write("_manifests/a.toml", manifest)
    project.kei("build", exit_code=2)
    assert select(project, "SELECT agent FROM agent_failures") == [("b",)]
