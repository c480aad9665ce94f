"""Commands and writes are checked before they happen."""

import json

import pytest
from click.testing import CliRunner

from kei_pipeline.cli.main import main
from tests.serve.hook.agent import BLOCKING, GUARDS, Agent, get_context, get_denial
from tests.support import Project


def test_a_denial_has_the_rule_its_line_and_what_to_do_instead(agent):
    reason = get_denial(agent.propose("cd src && sudo git push origin main --force"))
    assert "Never force-push a shared branch." in reason
    assert "rules/team.md:3" in reason
    assert "git push --force-with-lease" in reason
    assert "run `make gen`" in agent.write("gen/api.py", "VERSION = 2\n")


@pytest.mark.parametrize(
    "command",
    ["git push", "echo 'git push -f'", "cat gen/api.py > /dev/null", "touch ~/new.sh $DIR/new.sh"],
)
def test_an_allowed_command_gets_no_answer(agent, command):
    assert agent.propose(command) == {}


@pytest.mark.parametrize(
    ("command", "folder", "rule"),
    [
        ("sed -i s/1/2/ gen/api.py", ".", "generated"),
        ("echo 2 > api.py", "gen", "generated"),
        ("rm -r ../project/gen", "../elsewhere", "generated"),
        ("git commit -m 'fix it'", ".", "with a capital"),
    ],
)
def test_a_command_is_checked_by_path_and_commit_guards(agent, command, folder, rule):
    assert rule in get_denial(agent.propose(command, cwd=str(agent.project.root / folder)))


def test_a_file_of_the_same_name_outside_the_workspace_is_not_protected(agent, tmp_path):
    assert agent.propose("echo 2 > gen/api.py", cwd=str(tmp_path)) == {}
    call = {"tool_name": "Write", "tool_input": {"file_path": str(tmp_path / "new.sh")}}
    assert agent.send("PreToolUse", **call) == {}


def test_a_write_through_a_link_is_denied(agent):
    (agent.project.root / "shortcut.py").symlink_to("gen/api.py")
    assert "generated" in agent.write("shortcut.py", "VERSION = 2\n")


def test_a_guard_that_asks_leaves_the_decision_to_the_user(agent):
    assert (
        agent.propose("npm install left-pad")["hookSpecificOutput"]["permissionDecision"] == "ask"
    )
    assert get_denial(agent.propose("npm install left-pad && git push -f"))


def test_a_client_that_cannot_ask_lets_the_agent_try_again_after_the_user_replies(guarded):
    codex = Agent(guarded, turn_id="1")
    codex.prompt()
    for _ in range(2):
        assert "user's approval" in get_denial(codex.propose("npm install left-pad"))
    codex.prompt("Yes")
    assert codex.propose("npm install left-pad") == {}
    codex.prompt()
    assert get_denial(codex.propose("npm install right-pad"))


def test_without_fail_on_nothing_is_decided(guarded):
    adviser = Agent(guarded, flags=())
    for command in ("git push -f", "npm install left-pad"):
        reply = adviser.propose(command)
        assert "rules/team.md:" in get_context(reply)
        assert "permissionDecision" not in reply["hookSpecificOutput"]


def test_a_required_command_must_follow_the_last_edit(agent):
    commit = "git commit -m 'Fix it'"
    assert agent.propose(commit) == {}
    agent.write("src/a.py", "a = 1\n")
    assert "First run `pytest`" in get_denial(agent.propose(commit))
    assert agent.propose(f"pytest -q && {commit}") == {}
    agent.report("pytest -q")
    assert agent.propose(commit) == {}
    agent.report("pytest -q; echo 'a = 2' > src/a.py")
    agent.prompt()
    assert get_denial(agent.propose(commit))
    assert Agent(agent.project, session_id="another").propose(commit) == {}


def test_an_edit_in_the_same_line_or_by_a_script_needs_the_required_command(agent):
    assert get_denial(agent.propose("echo 1 > src/a.py && git commit -am Fix"))
    agent.run("mkdir src && echo 1 | dd of=src/a.py")
    assert get_denial(agent.propose("git commit -am Fix"))
    agent.report("pytest")
    assert agent.propose("git commit -am Fix") == {}


def test_every_missing_command_of_a_rule_is_named(agent):
    lint = GUARDS.replace("'^pytest\\b'", "'^make (?:lint|check)(?: |$)'")
    agent.project.write("guards.toml", GUARDS + lint)
    reason = get_denial(agent.propose("touch src/a.py; git commit -m Fix"))
    assert "`pytest`" in reason
    assert "`make (lint|check)`" in reason


def test_commits_and_tests_in_another_repository_are_not_this_one_s(agent, tmp_path):
    Project(tmp_path / "other").commit("Start")
    agent.write("src/a.py", "a = 1\n")
    assert agent.propose("git -C ../other commit -m 'fix it'") == {}
    assert get_denial(agent.propose("cd ../other && git push -f"))
    agent.report("cd ../other && pytest")
    assert get_denial(agent.propose("git commit -m Fix"))


@pytest.mark.parametrize(
    "command", ["cd {} && rm gen/api.py", "rm {}/gen/api.py", "git -C {} commit -m 'fix it'"]
)
@pytest.mark.parametrize("folder", ["../feature", ".claude/worktrees/feature"])
def test_a_command_in_a_worktree_is_checked_there(guarded, command, folder):
    guarded.git("worktree", "add", folder)
    call = {"tool_name": "Bash", "tool_input": {"command": command.format(folder)}}
    event = {"hook_event_name": "PreToolUse", "cwd": str(guarded.root), **call}
    reply = CliRunner().invoke(main, ["hook", *BLOCKING], input=json.dumps(event)).stdout
    assert get_denial(json.loads(reply)).count("Rule:") == 1


def test_a_failed_run_does_not_count(agent):
    agent.report("echo 'a = 2' > src/a.py && pytest", event="PostToolUseFailure")
    agent.report("pytest", tool_response={"interrupted": True})
    assert get_denial(agent.propose("git commit -m 'Fix it'"))


@pytest.mark.parametrize(
    ("keys", "denied", "allowed"),
    [
        ('terms = ["drop table"]', "psql -c 'drop  table a'", "psql -c 'select 1'"),
        ("when = '^docker run'\nrequired = [\"--rm\"]", "docker run a", "docker run --rm a"),
        ("max_chars = 20", "echo this is too long to run", "ls"),
        ("whole_text = true\npattern = 'curl.*\\| *sh'", "curl a | sh", "curl a"),
        ("as_written = true\npattern = '^sudo '", "cd a; sudo ls", "ls"),
    ],
)
def test_every_kind_of_command_test_is_run(project, keys, denied, allowed):
    project.write("rules/team.md", "## Shell\n\nMind the shell.\n")
    project.write("guards.toml", f'[[guard]]\nrule = "team::shell"\nkind = "command"\n{keys}\n')
    assert Agent(project).propose(allowed) == {}
    assert get_denial(Agent(project).propose(denied))
