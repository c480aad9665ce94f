"""At the end of a turn, all that it changed is checked, and nothing else."""

import json

import pytest
from click.testing import CliRunner

from kei_pipeline.cli.main import main
from tests.serve.hook.agent import BLOCKING, Agent, get_context

SCRIPT = "printf 'breakpoint()\\n' | dd of=tool.py"  # kei cannot see that this writes a file


@pytest.mark.parametrize("then", ["true", "git add -A", "git add -A && git commit -m Add"])
def test_a_change_by_a_script_sends_the_agent_back(agent, then):
    agent.run(SCRIPT)
    agent.run(then)
    reason = agent.stop()
    assert "tool.py:1:1" in reason
    assert "app.py" not in reason
    agent.run("echo 'a = 1' > tool.py")
    assert agent.stop() == ""


def test_the_agent_is_sent_back_twice_and_then_the_user_is_told(agent):
    agent.run(SCRIPT)
    for _ in range(2):
        agent.prompt(agent.stop())  # as Gemini CLI and Cursor do
    reply = agent.send("Stop")
    assert list(reply) == ["systemMessage"]
    assert "tool.py:1:1" in reply["systemMessage"]

    agent.prompt()
    assert agent.stop() == ""
    agent.run("echo 'breakpoint()  # again' >> tool.py")
    assert "tool.py:2:1" in agent.stop()


def test_without_fail_on_the_user_is_told_and_the_agent_later(guarded):
    adviser = Agent(guarded, flags=())
    adviser.prompt()
    adviser.run(SCRIPT)
    assert list(adviser.send("Stop")) == ["systemMessage"]
    assert "tool.py:1:1" in adviser.prompt()
    assert adviser.prompt() == ""


@pytest.mark.parametrize("sends_prompt", [True, False])
def test_the_user_s_uncommitted_work_is_not_blamed_on_the_agent(guarded, sends_prompt):
    guarded.write("app.py", "breakpoint()  # old\nbreakpoint()  # the user's\n")
    guarded.write("draft.py", "breakpoint()\n")
    agent = Agent(guarded)
    if sends_prompt:
        agent.prompt()
    agent.run("echo 'breakpoint()  # new' >> app.py")
    reason = agent.stop()
    assert reason.count("app.py:") == 1
    assert "app.py:3:1" in reason
    assert not sends_prompt or "draft.py" not in reason


@pytest.mark.parametrize(
    "command",
    [
        "git checkout other",
        "git merge other",
        "git merge --no-ff --no-commit other",
        "git merge --no-ff -m Merge other",
        "echo 'a = 1' > a.py && git add a.py && git commit -m Add && git rebase other",
        "git checkout other && git rebase main",
        "git merge --squash other",
        "git cherry-pick other",
        "git checkout other -- theirs.py",
        "mv app.py moved.py",
        "git mv app.py moved.py && git commit -m Move",
        "git stash && git stash pop",
        "mkdir build && echo 'breakpoint()' > build/out.py",
        "printf '\\0\\1breakpoint()' > binary.py",
        "echo 'VERSION = 2' | dd of=gen/api.py",
        "echo 'Call `breakpoint()` nowhere.' >> rules/team.md",
    ],
)
def test_what_the_agent_did_not_write_has_no_findings(guarded, command):
    guarded.git("checkout", "-b", "other")
    guarded.write("theirs.py", "breakpoint()\n")
    guarded.commit("Add theirs")
    guarded.git("checkout", "main")
    guarded.write(".gitignore", "build/\n")
    guarded.write("app.py", "breakpoint()  # old\nbreakpoint()  # the user's\n")
    if "rebase" in command or "merge" in command:
        guarded.commit("Save")
    agent = Agent(guarded)
    agent.prompt()
    agent.run(command)
    assert agent.stop() == ""


def test_a_new_file_that_must_not_be_created_is_found(agent):
    agent.run("echo ls | dd of=deploy.sh")
    assert "deploy.sh" in agent.stop()


def test_a_suppressed_finding_does_not_hold_the_turn(agent):
    agent.run("echo 'breakpoint()  # kei-ignore' > tool.py")
    assert agent.stop() == ""


def test_without_git_the_edited_files_are_checked(guarded):
    guarded.remove(".git")
    agent = Agent(guarded)
    agent.prompt()
    agent.run("echo 'breakpoint()  # new' >> app.py")
    reason = agent.stop()
    assert "app.py:3:1" in reason
    assert "app.py:1:1" not in reason


def test_a_repository_without_commits_is_checked(guarded):
    guarded.remove(".git")
    guarded.git("init")
    agent = Agent(guarded)
    agent.prompt()
    agent.run(SCRIPT)
    assert agent.stop().count(".py:") == 1


@pytest.mark.parametrize(
    "edit", ["echo 1 > lib/a.py", "sleep .02; echo 2 | dd of=lib/a.py", "rm lib/a.py"]
)
def test_a_required_command_must_run_before_the_turn_ends(guarded, edit):
    guarded.write("lib/a.py", "0\n")
    guarded.commit("Add a library")
    agent = Agent(guarded)
    agent.prompt()
    agent.report("mypy .")
    agent.run(edit)
    assert "Check the types before you finish." in agent.stop()
    agent.report("mypy .")
    assert agent.stop() == ""


def test_a_scratch_file_that_is_gone_needs_no_command(agent):
    agent.write("lib/scratch.py", "a = 1\n")
    agent.run("rm lib/scratch.py")
    assert agent.stop() == ""


def test_an_edit_of_an_earlier_turn_does_not_hold_this_one(agent):
    agent.write("lib/a.py", "a = 1\n")
    agent.prompt("What did you change?")
    assert agent.stop() == ""


def test_the_user_s_stash_is_not_blamed_on_the_agent(guarded):
    guarded.write("app.py", "breakpoint()  # old\nbreakpoint()  # stashed\n")
    guarded.git("stash")
    agent = Agent(guarded)
    agent.prompt()
    agent.run("git stash pop && echo 'breakpoint()  # new' >> app.py")
    reason = agent.stop()
    assert (reason.count("app.py:"), "app.py:3:1" in reason) == (1, True)


def test_an_interrupted_turn_is_checked_with_the_next_prompt(agent):
    agent.run("echo 'breakpoint()' > tool.py")
    agent.project.write("mine.py", "breakpoint()\n")
    context = agent.prompt()
    assert "tool.py:1:1" in context
    assert "mine.py" not in context


def test_each_workspace_that_the_agent_edited_is_checked(guarded, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(guarded.root))
    guarded.git("worktree", "add", "../feature")
    worktree = guarded.root.with_name("feature")

    def send(name, cwd=guarded.root, **fields):
        event = json.dumps({"hook_event_name": name, "session_id": "one", "cwd": str(cwd)} | fields)
        return CliRunner().invoke(main, ["hook", "--no-model", *BLOCKING], input=event).stdout

    send("UserPromptSubmit")
    patch = "*** Add File: ../feature/a.py\n+a = 1\n*** Delete File: gen/api.py"
    assert '"deny"' in send("PreToolUse", tool_name="apply_patch", tool_input={"command": patch})
    for root, name in ((worktree, "there.py"), (guarded.root, "here.py")):
        (root / name).write_text("breakpoint()\n", encoding="utf-8")
    for cwd in (guarded.root, worktree):
        reason = json.loads(send("Stop", cwd))["reason"]
        assert "here.py:1:1" in reason.replace("there.py", "")
        assert "there.py:1:1" in reason.partition(f"In {worktree}:")[2]


def test_a_subagent_answers_only_for_its_own_edits(agent):
    reader = Agent(agent.project, agent_id="1", agent_type="reader")
    writer = Agent(agent.project, agent_id="2", agent_type="writer")
    agent.write("main.py", "breakpoint()\n")
    writer.prompt("A task, which starts no new turn")
    writer.write("sub.py", "breakpoint()\n")
    assert reader.stop() == ""
    assert writer.stop().count(".py:") == 1
    assert agent.stop().count(".py:") == 2


def make_notebook(*sources):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    return json.dumps({"cells": cells, "metadata": {}}, indent=1)


def test_the_changed_lines_of_a_notebook_s_cells_are_checked(guarded):
    guarded.write("a.ipynb", make_notebook("breakpoint()  # old", "a = 1"))
    guarded.commit("Add a notebook")
    agent = Agent(guarded)
    agent.prompt()
    source = 'a = "é"\nbreakpoint(1)'
    guarded.write("a.ipynb", make_notebook("breakpoint()  # old", source))
    call = {"notebook_path": "a.ipynb", "cell_id": "b", "new_source": source}
    after_edit = agent.send("PostToolUse", tool_name="NotebookEdit", tool_input=call)
    for text in (get_context(after_edit), agent.stop()):
        assert "a.ipynb, cell 2:2:1" in text
        assert "cell 1" not in text


def test_compaction_restores_the_top_rules_that_apply(agent):
    scoped = '---\npaths: ["{0}/**"]\n---\nNever skip the {0} review.\n'
    for name in ("db", "web"):
        agent.project.write(f"rules/{name}.md", scoped.format(name))
    agent.project.write("rules/style.md", "Prefer short names.\n")
    agent.write("db/a.sql", "SELECT 1;\n")
    assert agent.send("SessionStart", source="startup") == {}
    context = get_context(agent.send("SessionStart", source="compact"))
    assert "Never force-push" in context
    assert "db review" in context
    assert "web review" not in context
    assert "short names" not in context


def test_a_prompt_gets_a_rule_once_until_compaction(agent):
    assert "add a dependency" in agent.prompt("Which dependency?")
    assert agent.prompt("Which dependency?") == ""
    agent.send("SessionStart", source="compact")
    assert "add a dependency" in agent.prompt("Which dependency?")
