"""`kei doctor` finds each kind of problem, and changes nothing."""

import pytest


def find_problems(project):
    checks = project.json("doctor")["checks"]
    return {c["check"]: [p["message"] for p in c["problems"]] for c in checks if not c["ok"]}


@pytest.fixture
def healthy(project):
    project.write("rules/a.md", "---\npaths: ['*.py']\n---\n## Hype\nAvoid hype in comments.")
    project.write("main.py", "")
    manifest = "name = 'x'\ndescription = 'd'\nrole = 'r'\nrule_blocks = ['a::*']"
    project.write("_manifests/x.toml", manifest)
    project.kei("init")
    project.kei("build")
    return project


def test_a_healthy_workspace_reports_only_the_missing_model(healthy):
    found = find_problems(healthy)
    assert list(found) == ["model"]
    assert "ollama serve" in found["model"][0]


def test_an_empty_folder_gets_the_rule_locations_and_stays_empty(project):
    assert "rules, .claude/rules, CLAUDE.md" in project.kei("doctor").stdout
    assert list(project.root.iterdir()) == []


def test_each_kind_of_problem_is_found(healthy):
    sha = healthy.json("list", "fragments")[0]["body_sha"]
    guard = f"[[guard]]\nrule = 'a::hype'\nkind = 'code'\nterms = ['epic']\nwritten_for = '{sha}'"
    healthy.write("guards.toml", guard)
    healthy.write("rules/a.md", "---\npaths: ['*.rb']\n---\n## Hype\nAvoid hype in all comments.")
    healthy.write("rules/b.md", "## B\n- Always indent code with tabs.\n- Never push to main.")
    healthy.write("rules/c.md", "## C\n- Never indent code with tabs.\n- Never push to main.")
    healthy.write("CLAUDE.md", "Be kind.")
    healthy.write("api/AGENTS.md", "Be brief.")
    healthy.write("kei.toml", "[sources]\nrules = ['rules']")
    healthy.write("_manifests/y.toml", "name = 'y'")
    healthy.write("reef.json", "{")
    found = {check: " ".join(messages) for check, messages in find_problems(healthy).items()}
    assert "kei.toml does not list it" in found["sources"]
    assert found["unread"] == "a rule file that sources.rules does not list"
    assert "description" in found["agents"]
    assert found["outputs"] == "is stale"
    assert found["duplicates"] == "“Never push to main.” repeats the rule at rules/b.md:3"
    assert "Always indent code with tabs." in found["contradictions"]
    assert found["globs"] == "no file matches *.rb, so its rules never apply"
    assert found["unheld"] == "no agent uses b::b no agent uses c::c"
    assert "stale" in found["guards"]
    assert "not valid JSON" in found["reef"]


def test_globs_are_reported_as_written(project):
    project.write(".claude/rules/a.md", "---\npaths: [main.py, '*.rb', './*.py']\n---\nBe kind.")
    project.write("main.py", "")
    assert find_problems(project)["globs"] == [
        "no file matches *.rb",
        "Claude Code matches no file with ./*.py; remove the ./",
    ]


@pytest.mark.live
def test_a_model_that_is_missing_or_untested(healthy, live_ollama, monkeypatch):
    assert "ollama pull qwen2.5:7b" in find_problems(healthy)["model"][0]
    monkeypatch.setenv("KEI_MODEL", "smollm2:135m")
    assert "is unfinished" in find_problems(healthy)["model"][0]


def test_a_command_model_is_not_looked_up_in_ollama(healthy, monkeypatch):
    monkeypatch.setenv("KEI_MODEL", "command:cat")
    assert find_problems(healthy)["model"][0].startswith("the calibration of command:cat")


def test_a_long_duplicate_is_quoted_even_if_it_has_no_spaces(healthy):
    for name in "bc":
        healthy.write(f"rules/{name}.md", f"## {name}\n\nNever 推送{'到主分支' * 30}.\n")
    assert "推送到主分支" in find_problems(healthy)["duplicates"][0]
