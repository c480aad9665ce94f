"""`kei init` sets up a workspace, and overwrites nothing."""

import json
import re
import tomllib

import pytest
from click.testing import CliRunner

from kei_pipeline.cli.main import main
from kei_pipeline.workspace import user_settings_path
from tests.support import CASES, Project


def test_rules_added_after_init_are_found(project):
    assert project.json("init")["written"] == ["kei.toml"]
    assert project.json("build")["warnings"] == []
    project.write("CLAUDE.md", "Never push to main.")
    assert project.json("build")["rules"] == 1


def test_the_settings_list_the_existing_sources(project):
    for name in ("CLAUDE.md", ".cursorrules", "api/AGENTS.md", "vendor/x/CLAUDE.md"):
        project.write(name, "Never push to main.")
    project.write("doc/adr/0001-use-tabs.md", "# Use tabs\n\n## Decision\n\nWe will use tabs.")
    project.commit("Start")
    assert project.json("init")["found"] == {"files": 3, "rules": 3, "decisions": 1}
    assert tomllib.loads(project.read("kei.toml"))["sources"] == {
        "extra_rules": [],
        "decisions": ["doc/adr"],
    }
    assert project.json("build")["fragments"]["new"] == 3


def test_existing_settings_are_left_alone(project):
    project.write("kei.toml", "# mine\n")
    assert project.json("init")["written"] == []
    assert project.read("kei.toml") == "# mine\n"


def test_a_reef_is_proposed_from_the_repository(project):
    for lane, word in (("billing", "invoice"), ("search", "ranking")):
        for number in range(4):
            project.write(f"{lane}/{word}_{number}.py", f"def {word}(): ...")
        project.commit(f"Add {word}")
    project.kei("init")
    lanes = json.loads(project.read("reef.json"))["domains"]
    assert project.read("reef.json").count("\n") == len(lanes) + 4
    assert {lane["domain"] for lane in lanes} == {"billing", "search"}


def test_the_example_builds_with_no_warning(project):
    project.kei("init", "--example")
    built = project.json("build")
    assert (len(built["outputs"]["written"]), built["warnings"]) == (5, [])


def test_each_command_in_the_examples_guards_file_shows_its_guard(project):
    assert "guards.toml" in project.kei("init", "--example").stdout
    commands = re.findall(r"^# (?:echo '(.*)' \| )?kei (.*)", project.read("guards.toml"), re.M)
    reports = [project.json(*arguments.split(), stdin=line) for line, arguments in commands]
    assert [finding["statement"] for report in reports for finding in report["findings"]] == [
        "Ask before you add a dependency.",
        "The Header and the Footer are locked components: do not edit them.",
        "Every migration must have a way back.",
    ]


def test_the_example_overwrites_nothing(project):
    project.write("CLAUDE.md", "Mine.")
    assert "CLAUDE.md: already exists" in project.kei("init", "--example", exit_code=2).stderr
    assert [path.name for path in project.root.iterdir()] == ["CLAUDE.md"]


def test_the_user_workspace_has_the_keiseikit_layout(home):
    user = Project(home / ".claude")
    user.write("rules/tone.md", "## Tone\nAnswer first.")
    manifest = "name = 'a'\ndescription = 'd'\nrole = 'r'\nrule_blocks = ['tone::*']"
    user.write("agents/_manifests/a.toml", manifest)
    assert CliRunner().invoke(main, ["init", "--user"]).exit_code == 0
    assert user.json("build")["outputs"]["written"] == ["agents/a.md"]
    assert (user.root / "registry.sqlite").exists()


@pytest.fixture
def claude_notes(project, home):
    notes = Project(home / ".claude/projects" / re.sub(r"\W|_", "-", str(project.root)) / "memory")
    notes.write("feedback_tests.md", "Never mock the database.")


def test_memory_notes_are_offered_and_read_only_on_request(project, claude_notes):
    offered = project.json("init")
    assert (offered["found"]["rules"], "--memory" in offered["offers"][0]) == (0, True)
    assert project.json("init", "--memory")["found"]["rules"] == 1
    assert project.json("build")["warnings"] == []


def test_adding_memory_notes_keeps_the_default_folder_as_a_source(project, claude_notes):
    project.kei("init")
    project.write("memory/feedback_git.md", "Never push to main.")
    assert project.json("init", "--memory")["found"]["rules"] == 2


def test_settings_keep_their_link_and_line_ends(project, home, claude_notes):
    target = Project(home).write("dotfiles/kei.toml", "# Mine\r\n")
    link = user_settings_path()
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target)
    project.kei("init", "--memory")
    assert link.is_symlink()
    assert re.fullmatch(rb"# Mine\r\nallow = [^\n]*\r\n", target.read_bytes())


def test_a_manifest_keeps_its_link_and_line_ends(project):
    project.write("rules/invoices.md", "## Rounding totals\nRound an invoice's total once.")
    text = 'name = "invoice-checker"\r\ndescription = "Invoices"\r\nrole = "Check invoices."\r\n'
    target = project.write("shared/checker.toml", text)
    link = project.root / project.workspace.settings.agents_root / "_manifests/checker.toml"
    link.parent.mkdir(parents=True)
    link.symlink_to(target)
    project.kei("init", "--accept")
    assert link.is_symlink()
    assert target.read_bytes().startswith(f"{text}rule_blocks".encode())


def test_agents_are_adopted_and_given_rules_only_on_request(project):
    project.copy(CASES / "crlf-colon/agents", ".claude/agents")
    project.write("rules/invoices.md", "## Rounding totals\nRound an invoice's total once.")
    project.write("rules/css.md", "## Colours\nTake colours from the theme.")
    assert "--adopt" in project.json("init")["offers"][0]
    proposed = project.json("init", "--adopt")["proposals"]
    assert [(p["agent"], p["entry"]) for p in proposed] == [("invoice-checker", "invoices::*")]
    project.kei("init", "--accept")
    project.kei("build")
    assert project.json("list", "agents")[0]["fragments"] == ["invoices::rounding-totals"]
