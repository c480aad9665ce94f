"""`kei hook`, given events as Claude Code sends them."""

import json
import subprocess
import threading
import time

import pytest
from click.testing import CliRunner
from filelock import FileLock

from kei_pipeline.app.hooks.edits import find_edited_lines
from kei_pipeline.cli.main import main
from kei_pipeline.serve.hook.tool_calls import read_edits
from tests.scripted_ollama import ScriptedOllama
from tests.support import KEI, Project

RULES = """\
## Debugging

Never commit a call to `breakpoint()`.

## Secrets

Keep every password in the vault.

## Words

Never write "leverage".
"""


@pytest.fixture(autouse=True)
def rulebook(project):
    project.write("rules/team.md", RULES)


def run_hook(project, event, flags=("--no-model",)):
    result = project.kei("hook", *flags, stdin=json.dumps(event))
    assert result.stderr == ""
    if not result.stdout:
        return ""
    output = json.loads(result.stdout)["hookSpecificOutput"]
    assert output["hookEventName"] == event["hook_event_name"]
    return output["additionalContext"]


def prompt_event(text, session="one"):
    return {"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": text}


def edit_event(file, tool="Write", **tool_input):
    call = {"tool_name": tool, "tool_input": {"file_path": str(file), **tool_input}}
    return {"hook_event_name": "PostToolUse", "session_id": "one", **call}


def test_after_an_edit_only_its_lines_are_reported(project):
    file = project.write("app.py", "breakpoint()\r\nx = 1\r\nbreakpoint()  # new\r\n")
    context = run_hook(
        project, edit_event(file, "Edit", old_string="x = 1", new_string="x = 1\nbreakpoint()")
    )
    assert "app.py:3:1" in context
    assert "Never commit a call to" in context
    assert "app.py:1:" not in context
    assert "app.py:1:1" in run_hook(project, edit_event(file))
    assert run_hook(project, edit_event(file, "Edit", old_string="x = 0", new_string="x = 1")) == ""


@pytest.mark.parametrize(
    ("tool_input", "response", "lines"),
    [
        ({"content": "…"}, {"type": "create", "structuredPatch": []}, None),
        ({"content": "…"}, {"originalFile": "a\r\nc\r\nb\r\n"}, {2}),
        (
            {"new_string": "b"},
            {"structuredPatch": [{"newStart": 3, "lines": [" c", "-x", "+b"]}]},
            {4},
        ),
        ({"old_string": "x", "new_string": "b"}, None, {2, 4}),
        ({"old_string": "x", "new_string": ""}, "done", set()),
        ({"edits": [{"new_string": "a"}, {"old_string": "b", "new_string": "b\nc"}]}, {}, {1, 3}),
    ],
)
def test_the_lines_that_a_tool_changed(tool_input, response, lines):
    (edit,) = read_edits("Edit", {"file_path": "a", **tool_input}, response, "/")
    assert find_edited_lines("a\nb\nc\nb\n", edit) == lines


def test_an_edit_to_a_rule_file_is_not_checked_and_counts_at_once(project):
    page = project.write("page.md", "We utilize it.\n")
    assert run_hook(project, edit_event(page)) == ""
    assert (
        run_hook(
            project, edit_event(project.write("rules/more.md", "Do not use the word utilize.\n"))
        )
        == ""
    )
    assert "page.md:1:4" in run_hook(project, edit_event(page))


def test_a_file_outside_the_workspace_is_not_read(project, tmp_path):
    (tmp_path / "private.md").write_text("We leverage it.\n", encoding="utf-8")
    (project.root / "link.md").symlink_to(tmp_path / "private.md")
    assert run_hook(project, edit_event(project.root / "link.md")) == ""


@pytest.mark.usefixtures("case_insensitive_paths")
def test_a_path_that_differs_from_the_root_in_case_is_checked(project):
    file = project.root.with_name("PROJECT") / "page.md"
    assert "- page.md:1:4" in run_hook(project, edit_event(file, content="We leverage it.\n"))


def test_many_findings_are_cut_to_the_limit_and_counted(project):
    context = run_hook(
        project, edit_event(project.write("page.md", "🙂 We leverage it.\n\n" * 300))
    )
    assert 8000 < len(context.encode("utf-16-le")) // 2 <= 10_000
    assert f"and {300 - context.count('page.md:')} more" in context


def test_a_prompt_gets_the_relevant_rules_and_current_decisions(project):
    record = "# {0}\n\n## Status\n\n{1}\n\n## Decision\n\n{0}.\n"
    project.write("docs/adr/0001-a.md", record.format("Hash a password with MD5", "Superseded"))
    project.write("docs/adr/0002-b.md", record.format("Hash a password with scrypt", "Accepted"))
    context = run_hook(project, prompt_event('Where do "passwords" go? (NOT*'))
    assert "in the vault" in context
    assert "scrypt" in context
    assert "MD5" not in context
    assert "breakpoint" not in context
    assert run_hook(project, prompt_event("Yes, do it")) == ""


@pytest.mark.parametrize(
    "stdin",
    ["", "[]", "{", b"\xff\xfe\0", '{"hook_event_name": "PostToolUse", "tool_input": 3}', "{}"],
)
def test_invalid_input_exits_0_with_no_output(project, stdin):
    assert project.kei("hook", "--unknown", stdin=stdin).stdout == ""


@pytest.mark.parametrize(
    ("event", "message"),
    [(prompt_event(3), "'prompt' must be a string"), (edit_event("a\0"), "NUL character")],
)
def test_an_invalid_field_is_reported_with_exit_0(project, event, message):
    assert message in project.kei("hook", "--no-model", stdin=json.dumps(event)).stderr


def test_invalid_settings_are_reported_with_exit_0(project):
    project.write("kei.toml", "nonsense")
    assert "kei.toml:1" in project.kei("hook", stdin=json.dumps(prompt_event("password"))).stderr


def test_it_finds_the_root_from_the_event_and_imports_nothing_slow(project, tmp_path):
    project.commit("Start")
    file = project.write("src/app.py", "breakpoint()\n")
    event = json.dumps(edit_event(file) | {"cwd": str(file.parent)})
    argv = [KEI[0], "-X", "importtime", *KEI[1:], "hook", "--no-model"]
    process = subprocess.run(argv, input=event, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert "src/app.py:1:1" in process.stdout
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert not imported & {"dagster", "polars", "duckdb", "ollama", "httpx", "pydantic", "rich"}


def run_hook_without_root(event, cwd):
    event = json.dumps(event | {"cwd": str(cwd)})
    result = CliRunner().invoke(main, ["hook", "--no-model"], input=event)
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("found_by", ["git", "kei.toml", "CLAUDE_PROJECT_DIR"])
def test_an_edit_is_checked_when_cwd_is_outside(project, tmp_path, monkeypatch, found_by):
    if found_by == "git":
        project.commit("Start")
    elif found_by == "kei.toml":
        project.write("kei.toml", "")
    else:
        monkeypatch.setenv(found_by, str(project.root))
    outside = Project(tmp_path / "outside").root
    file = project.write("src/app.py", "breakpoint()\n")
    assert "- src/app.py:1:1" in run_hook_without_root(edit_event(file), outside)
    assert list(outside.iterdir()) == []


def test_a_folder_that_is_no_project_gets_no_store(tmp_path):
    stray = Project(tmp_path / "stray")
    file = stray.write("app.py", "breakpoint()\n")
    assert run_hook_without_root(edit_event(file), stray.root) == ""
    assert run_hook_without_root(prompt_event("password"), stray.root) == ""
    assert list(stray.root.iterdir()) == [file]


def test_another_repository_counts_only_if_it_uses_kei(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root))
    other = Project(tmp_path / "other")
    other.write("AGENTS.md", 'Never write "simply".\n')
    event = edit_event(other.write("page.md", "We simply go.\n"))
    other.commit("Start")
    assert run_hook_without_root(event, other.root) == ""
    assert "in the vault" in run_hook_without_root(prompt_event("password"), other.root)
    assert not (other.root / ".kei").exists()
    other.write("kei.toml", "")
    assert "- page.md:1:4" in run_hook_without_root(event, project.root)


def test_a_repository_inside_the_project_has_the_project_s_rules(project, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root))
    project.commit("Start")
    inner = Project(project.root / "engine")
    event = edit_event(inner.write("app.py", "breakpoint()\n"))
    inner.commit("Start")
    assert "- engine/app.py:1:1" in run_hook_without_root(event, inner.root)
    assert not (inner.root / ".kei").exists()


@pytest.mark.parametrize("location", ["../feature", ".claude/worktrees/feature"])
def test_a_worktree_has_its_own_rules(project, monkeypatch, location):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root))
    project.commit("Start")
    project.write("kei.toml", "")
    project.git("worktree", "add", location)
    worktree = Project((project.root / location).resolve())
    worktree.write("rules/more.md", 'Never write "simply".\n\nRotate the certificate yearly.\n')
    event = edit_event(worktree.write("page.md", "We simply go.\n"))
    assert "- page.md:1:4" in run_hook_without_root(event, project.root)
    assert "yearly" in run_hook_without_root(prompt_event("certificate"), worktree.root)


def test_model_findings_arrive_with_a_later_event_without_blocking(project, monkeypatch):
    answering = threading.Event()

    def judge(rule, sentence):
        answering.wait(60)
        return 0.9 if "vault" in rule and "wiki" in sentence else 0

    old = "The old password is in the wiki.\n\n"
    new = "The new password is in the wiki.\n\nThe spare password is in the wiki.\n"
    page = project.write("page.md", old + new)
    folder = project.workspace.state_dir / "hook"
    with ScriptedOllama(judge) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        assert (
            run_hook(project, edit_event(page, "Edit", old_string="", new_string=new), flags=())
            == ""
        )
        answering.set()
        deadline = time.monotonic() + 120
        while not list(folder.glob("found/*.json")) and time.monotonic() < deadline:
            time.sleep(0.05)
        with FileLock(folder / "worker.lock"):
            project.write("page.md", "# Title\n\n" + old + new.replace("spare password", "map"))

    assert run_hook(project, prompt_event("Go", session="another")) == ""
    context = run_hook(project, prompt_event("Go"))
    assert "page.md:5: “The new password is in the wiki.”" in context
    assert context.count("page.md:") == 1
    assert run_hook(project, prompt_event("Go")) == ""


def test_the_model_judges_only_the_sentence_that_an_edit_changed(project, monkeypatch):
    monkeypatch.setattr("kei_pipeline.app.hooks.model_queue._start_worker", lambda workspace: None)
    line = "Sign in. Ask for the key.\n"
    page = project.write("page.md", f"{line}\nOr else:\n\n{line}")
    edit = {
        "old_string": "else:\n\nSign in. Wait.",
        "new_string": "else:\n\nSign in. Ask for the key.",
    }
    run_hook(project, edit_event(page, "Edit", **edit), flags=())
    with ScriptedOllama(lambda rule, sentence: 0.9) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        project.kei("hook", "--work")
    assert {text for _, text in server.questions} == {"Ask for the key."}
    project.write("page.md", "Log in. Ask for the key.\n")
    assert run_hook(project, prompt_event("Go")).count("page.md:") == 1
