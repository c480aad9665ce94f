"""Each client's own events get an answer in its own format.

Cursor's and Copilot's events follow their manuals. tests/clients runs the other three clients.
"""

import json

import pytest

from tests.serve.hook.agent import BLOCKING, Agent, get_context, get_denial, send

FORCE_PUSH = "Never force-push"
CURSOR = {"conversation_id": "one", "cursor_version": "2.4"}
COPILOT = {"sessionId": "one", "timestamp": 1}
VS_CODE = {"session_id": "one", "timestamp": "2026-01-01T00:00:00Z"}


def cursor_event(name, **fields):
    return CURSOR | {"hook_event_name": name} | fields


def gemini_event(name, **fields):
    return {"hook_event_name": name, "session_id": "one", "timestamp": "now"} | fields


def patch_call(*lines):
    patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return {"tool_name": "apply_patch", "tool_input": {"command": patch}}


@pytest.mark.parametrize(
    "lines",
    [
        ["*** Add File: a.py", "+a = 1", "*** Update File: gen/api.py", "@@", "-1", "+2"],
        ["*** Delete File: gen/api.py"],
        ["*** Update File: gen/api.py", "*** Move to: api.py"],
        ["*** Update File: app.py\r", "*** Move to: gen/app.py\r"],
    ],
)
def test_every_file_of_a_codex_patch_is_checked_before_it(agent, lines):
    assert "generated" in get_denial(agent.send("PreToolUse", **patch_call(*lines)))


@pytest.mark.parametrize("context", ["limit = 1", "  limit = 1  "])
def test_the_added_lines_of_a_codex_patch_are_checked_after_it(agent, context):
    agent.project.write("app.py", "breakpoint()  # old\nlimit = 1\nbreakpoint(2)\n")
    agent.project.write("new.py", "\nbreakpoint()\n")
    update = ["*** Update File: app.py", "@@ def f():", f" {context}", "+breakpoint(2)"]
    call = patch_call(*update, "*** End of File", "*** Add File: new.py", "+", "+breakpoint()")
    context = get_context(agent.send("PostToolUse", **call))
    assert "app.py:3:1" in context
    assert "new.py:2:1" in context
    assert "app.py:1" not in context


def test_a_hunk_is_told_from_an_older_line_with_the_same_text(agent):
    call = patch_call("*** Update File: app.py", "@@", "-limit = 1", "+breakpoint()  # old")
    agent.send("PreToolUse", **call)
    agent.project.write("app.py", "breakpoint()  # old\n" * 2)
    assert get_context(agent.send("PostToolUse", **call)).count("app.py:") == 1


def test_a_file_that_cannot_be_read_does_not_hide_the_others_of_a_patch(agent):
    call = patch_call("*** Add File: a.ipynb", "+{", "*** Add File: new.py", "+breakpoint()")
    reply = agent.send("PostToolUse", **call)
    assert "new.py:1:1" in get_context(reply)
    assert "a.ipynb:1" in reply["systemMessage"]


@pytest.mark.parametrize(("code", "counts"), [(0, True), (1, False)])
def test_codex_s_exit_code_is_read_from_its_transcript(guarded, tmp_path, code, counts):
    item = {"id": "call-7", "aggregated_output": '{"exit_code":0}', "exit_code": code}
    (tmp_path / "log.jsonl").write_text(json.dumps({"item": item}) + "\n", encoding="utf-8")
    codex = Agent(guarded, turn_id="1", transcript_path=str(tmp_path / "log.jsonl"))
    codex.write("src/a.py", "a = 1\n")
    codex.report("pytest", tool_use_id="call-7", tool_response="")
    assert (codex.propose("git commit -m Fix") == {}) == counts


def test_gemini_gets_a_denial_at_the_top_level_and_advice_after_the_tool(guarded):
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "git push -f"}}
    denial = send(guarded, gemini_event("BeforeTool", **call), *BLOCKING)
    assert denial["decision"] == "deny"
    assert FORCE_PUSH in denial["reason"]
    assert list(send(guarded, gemini_event("BeforeTool", **call))) == ["systemMessage"]
    assert FORCE_PUSH in get_context(send(guarded, gemini_event("AfterTool", **call)))
    assert send(guarded, gemini_event("AfterTool", **call)) == {}


def test_cursor_is_denied_or_asked_and_otherwise_gets_no_output(guarded):
    def propose(command, *flags):
        return send(guarded, cursor_event("beforeShellExecution", command=command, cwd=""), *flags)

    denial = propose("git push -f", *BLOCKING)
    assert denial["permission"] == "deny"
    assert FORCE_PUSH in denial["agent_message"]
    assert propose("npm install a", *BLOCKING)["permission"] == "ask"
    assert propose("ls", *BLOCKING) == propose("git push -f") == {}
    delete = cursor_event("preToolUse", tool_name="Delete", tool_input={"file_path": "gen/api.py"})
    assert send(guarded, delete, *BLOCKING)["permission"] == "deny"


def test_cursor_s_write_of_a_whole_file_is_checked_on_its_changed_lines(guarded):
    text = "breakpoint()  # old\nbreakpoint()  # new\n"
    call = {"tool_name": "Write", "tool_input": {"file_path": "app.py", "content": text}}
    send(guarded, cursor_event("preToolUse", **call))
    guarded.write("app.py", text)
    context = send(guarded, cursor_event("postToolUse", **call))["additional_context"]
    assert "app.py:2:1" in context
    assert "app.py:1:1" not in context
    assert send(guarded, cursor_event("stop", status="aborted"), *BLOCKING) == {}
    reply = send(guarded, cursor_event("stop", status="completed"), *BLOCKING)
    assert "app.py:2:1" in reply["followup_message"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("bash", {"command": "rm gen/api.py"}),
        ("bash", '{"command": "rm gen/api.py"}'),
        ("create", {"path": "gen/new.py", "file_text": ""}),
        ("edit", {"path": "gen/api.py", "old_str": "1", "new_str": "2"}),
        ("apply_patch", "*** Begin Patch\n*** Delete File: gen/api.py\n*** End Patch"),
    ],
)
def test_copilot_gets_a_denial_at_the_top_level(guarded, tool, arguments):
    reply = send(guarded, COPILOT | {"toolName": tool, "toolArgs": arguments}, *BLOCKING)
    assert reply.keys() == {"permissionDecision", "permissionDecisionReason"}
    assert reply["permissionDecision"] == "deny"


def test_copilot_may_view_a_protected_file(guarded):
    call = {"toolName": "str_replace_editor", "toolArgs": {"command": "view", "path": "gen/api.py"}}
    assert send(guarded, COPILOT | call, *BLOCKING) == {}


def test_copilot_and_vs_code_get_findings_and_are_sent_back(guarded):
    guarded.write("tool.py", "breakpoint()\n")
    call = {"toolName": "create", "toolArgs": {"path": "tool.py"}, "toolResult": {}}
    assert "tool.py:1:1" in send(guarded, COPILOT | call)["additionalContext"]
    assert send(guarded, COPILOT | {"stopReason": "end_turn"}, *BLOCKING)["decision"] == "block"
    reply = send(guarded, VS_CODE | {"hook_event_name": "Stop"}, *BLOCKING)
    assert reply["decision"] == reply["hookSpecificOutput"]["decision"] == "block"


def make_shell_results(code):
    call = {"tool_input": {"command": "pytest"}}
    gemini_text = f"Output: Exit code: 9\nExit Code: {code}\nProcess Group PGID: 5"
    copilot_result = {"textResultForLlm": f"ok\n<shellId: 0 completed with exit code {code}>"}
    return {
        "gemini": gemini_event(
            "AfterTool",
            tool_name="run_shell_command",
            tool_response={"llmContent": gemini_text},
            **call,
        ),
        "cursor": cursor_event(
            "postToolUse", tool_name="Shell", tool_output=json.dumps({"exitCode": code}), **call
        ),
        "copilot": COPILOT
        | {"toolName": "bash", "toolArgs": call["tool_input"], "toolResult": copilot_result},
    }


@pytest.mark.parametrize("client", ["gemini", "cursor", "copilot"])
def test_a_run_counts_unless_it_reports_failure(agent, client):
    agent.write("src/a.py", "a = 1\n")
    send(agent.project, make_shell_results(3)[client])
    assert get_denial(agent.propose("git commit -m Fix"))
    send(agent.project, make_shell_results(0)[client])
    assert agent.propose("git commit -m Fix") == {}


@pytest.mark.parametrize(
    ("client", "compaction"),
    [("cursor", cursor_event("preCompact")), ("copilot", COPILOT | {"trigger": "auto"})],
)
def test_rules_are_restored_with_the_first_event_that_can_carry_them(guarded, client, compaction):
    assert send(guarded, compaction) == {}
    assert FORCE_PUSH in json.dumps(send(guarded, make_shell_results(0)[client]))
    assert send(guarded, make_shell_results(0)[client]) == {}


@pytest.mark.parametrize(
    ("client", "event"),
    [
        ("cursor", cursor_event("preToolUse", tool_name="Write")),
        ("copilot", VS_CODE | {"hook_event_name": "PreToolUse", "tool_name": "Write"}),
    ],
)
def test_a_client_that_also_runs_claude_s_hooks_is_answered_once(guarded, client, event):
    event = event | {"tool_input": {"path": "gen/api.py"}}
    guarded.kei("install", "claude", *BLOCKING)
    assert "deny" in json.dumps(send(guarded, event, *BLOCKING))
    guarded.kei("install", client, *BLOCKING)
    assert send(guarded, event, *BLOCKING) == {}
    assert "deny" in json.dumps(send(guarded, event, *BLOCKING, "--client", client))
    assert get_denial(Agent(guarded).propose("git push -f"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_event_that_powershell_has_piped_is_read(guarded, encoding):
    event = json.dumps(cursor_event("beforeShellExecution", command="git push -f é\ud800"))
    assert '"deny"' in guarded.kei("hook", *BLOCKING, stdin=event.encode(encoding)).stdout
