"""The saved index makes an event quick, and never makes its answer wrong."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tests.serve.hook.agent import GUARDS, RULES, Agent, get_denial
from tests.support import KEI, Project

NO_YARN = "Never run `yarn`.\n"


@pytest.fixture
def indexed(guarded):
    """An agent whose events use the saved index, because no file is too new for it."""
    guarded.write("web/.claude/rules/first.md", "Be brief.\n")
    guarded.write("kei.toml", '[sources]\nextra_rules = ["team/*.md"]\n')
    guarded.write("team/first.md", "Be exact.\n")
    guarded.write("CLAUDE.md", "@docs/imported.md\n")
    guarded.write("docs/imported.md", "Be kind.\n")
    time.sleep(0.05)
    agent = Agent(guarded)
    assert agent.propose("yarn add a") == {}
    return agent


def run_process(project, event, *arguments, python=KEI):
    argv = [*python, *(arguments or ("hook", "--no-model", "--fail-on", "guard"))]
    text = json.dumps(event)
    return subprocess.run(argv, input=text, cwd=project.root, capture_output=True, encoding="utf-8")


def command_event(command):
    return {
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }


@pytest.mark.parametrize(
    "name",
    [
        "rules/team.md",
        "rules/new/deep.md",
        "AGENTS.md",
        "team/second.md",
        "docs/imported.md",
        "web/.claude/rules/second.md",
        "web/AGENTS.md",
    ],
)
def test_a_new_rule_takes_effect_on_the_next_event(indexed, name):
    indexed.project.write(name, NO_YARN)
    assert "yarn" in get_denial(
        indexed.propose("yarn add a", cwd=str(indexed.project.root / "web"))
    )


def test_a_rule_file_in_a_folder_that_the_agent_has_not_entered_counts_from_the_next_prompt(
    indexed,
):
    indexed.project.write("api/AGENTS.md", NO_YARN)
    indexed.prompt()
    assert get_denial(indexed.propose("yarn add a"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("guards.toml", GUARDS.replace("'^npm", "'^nqm")),  # of the same size
        ("rules/team.md", RULES.replace("## Dependencies\n\nAsk before you add a dependency.", "")),
        ("kei.toml", '[sources]\nexclude = ["rules/**"]\n'),
    ],
)
def test_a_removed_guard_stops_on_the_next_event(indexed, name, text):
    assert "hookSpecificOutput" in indexed.propose("npm install a")
    indexed.project.write(name, text)
    assert "hookSpecificOutput" not in indexed.propose("npm install a")


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"environment": []}'])
def test_a_damaged_index_or_log_is_no_fault(indexed, content):
    for file in (indexed.project.root / ".kei/hook").rglob("*.json*"):
        file.write_text(content[:-1] if file.suffix == ".jsonl" else content, encoding="utf-8")
    assert get_denial(indexed.propose("git push -f"))


def test_a_copied_workspace_does_not_use_the_original_s_index(indexed, tmp_path):
    copy = Project(shutil.copytree(indexed.project.root, tmp_path / "copy"))
    copy.write("rules/team.md", NO_YARN)
    assert get_denial(Agent(copy).propose("yarn add a"))


def test_a_busy_store_delays_no_denial_and_loses_no_record(indexed):
    project = indexed.project
    project.write("AGENTS.md", NO_YARN)
    with closing(sqlite3.connect(project.workspace.store_path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert get_denial(indexed.propose("yarn add a"))
        other.rollback()
        indexed.stop()
        assert other.execute("SELECT response FROM agent_findings").fetchall() == [("denied",)]


@pytest.mark.parametrize(
    ("event", "also_unused"),
    [
        (command_event("cd a && npm test 2>&1 | tail"), {"kei_pipeline.records"}),
        (command_event("ls > list.txt"), {"tomllib"}),
        (
            {
                "hook_event_name": "PostToolUse",
                "tool_name": "Write",
                "tool_input": {"path": "a.md"},
            },
            set(),
        ),
    ],
)
def test_an_event_without_findings_imports_nothing_slow(indexed, event, also_unused):
    process = run_process(indexed.project, event, python=[KEI[0], "-X", "importtime", *KEI[1:]])
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.stdout == ""
    assert "kei_pipeline.app.hooks.handler" in imported
    assert not imported & {"click", "sqlite3", "dataclasses", "subprocess", *also_unused}


@pytest.mark.parametrize(
    "arguments",
    [
        ("hook", "--fail-on", "guard", "--client", "claude"),
        ("-C", ".", "hook", "--fail-on=guard"),
        ("--allow", "..", "hook", "--fail-on", "guard", "--later-flag"),
    ],
)
def test_both_argument_parsers_give_the_same_reply(indexed, arguments):
    process = run_process(indexed.project, command_event("git push -f"), *arguments)
    assert json.loads(process.stdout) == indexed.propose("git push -f")


def test_a_usage_error_denies_nothing(guarded):
    process = run_process(guarded, command_event("git push -f"), "hook", "--fail-on", "all")
    assert (process.returncode, process.stdout) == (0, "")
    assert "nothing was checked" in process.stderr


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("kei.toml", "nonsense", "kei.toml:1"),
        ("guards.toml", "[[guard]\n", "guards.toml:1"),
        (".kei/substrate.sqlite", "not a database" * 100, "it is damaged"),
    ],
)
def test_a_fault_lets_the_action_through_and_tells_the_user(guarded, name, text, cause):
    guarded.write(name, text)
    process = run_process(guarded, command_event("rm gen/api.py"))
    reply = json.loads(process.stdout)
    assert (process.returncode, list(reply)) == (0, ["systemMessage"])
    assert cause in reply["systemMessage"]
    assert "Traceback" not in process.stderr


def test_it_gives_up_before_the_client_s_timeout(guarded):
    with_no_time = (
        "from kei_pipeline.serve.hook import main; main.MAX_SECONDS = 0\n"
        "from kei_pipeline.__main__ import main; main()"
    )
    python = [sys.executable, "-c", with_no_time]
    process = run_process(guarded, command_event("git push -f"), python=python)
    assert process.returncode == 0
    assert "gave up" in json.loads(process.stdout)["systemMessage"]


def test_nothing_is_written_through_a_link_that_leaves_the_workspace(guarded, tmp_path):
    outside = Project(tmp_path / "outside").root
    guarded.write(".kei/.gitignore", "*\n")
    (guarded.root / ".kei/hook").symlink_to(outside)
    assert "leads outside" in run_process(guarded, command_event("ls")).stdout
    assert list(outside.iterdir()) == []
