"""Each finding is recorded, with whether the agent's next attempt complied."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.serve.hook.agent import RULES, Agent, send
from tests.support import KEI


def query(project, sql):
    return [tuple(row.values()) for row in project.json("sql", sql)]


def test_findings_are_recorded_with_their_outcome(agent):
    reviewer = Agent(agent.project, agent_id="7", agent_type="reviewer")
    agent.propose("git push -f")
    reviewer.write("gen/api.py", "VERSION = 2\n")
    agent.propose("git push origin --force")
    agent.propose("git push")
    agent.write("tool.py", "breakpoint()\n")
    agent.stop()
    agent.write("tool.py", "a = 1\n")
    columns = "client, agent, stage, response, path, complied"
    assert query(agent.project, f"SELECT {columns} FROM agent_findings ORDER BY id") == [
        ("claude", "", "before_command", "denied", "", 0),
        ("claude", "reviewer", "before_edit", "denied", "gen/api.py", None),
        ("claude", "", "before_command", "denied", "", 1),
        ("claude", "", "after_edit", "advised", "tool.py", 0),
        ("claude", "", "turn_end", "sent_back", "tool.py", 1),
    ]


def test_the_audit_and_the_mirror_show_the_rules_that_agents_break(agent):
    project = agent.project
    for command in ("git push -f", "git push --force", "git push"):
        agent.propose(command)
    agent.write("tool.py", "breakpoint()\n")
    agent.stop()
    reworded = "Never force-push any shared branch."
    project.write("rules/team.md", RULES.replace("Never force-push a shared branch.", reworded))

    counts = {rule["statement"]: rule["agents"] for rule in project.json("audit")["rules"]}
    expected = {"broken": 2, "stopped": 2, "attempts": 2, "complied": 1, "clients": ["claude"]}
    assert counts[reworded] == expected
    summary = project.kei("audit").stdout
    assert "Agents broke 2 rules" in summary
    assert "stopped 2 times; 1 of 2 next attempts complied; claude" in summary
    assert query(project, "SELECT statement, broken, complied FROM most_broken_by_agents") == [
        (reworded, 2, 1),
        ("Never commit a call to `breakpoint()`.", 1, 0),
    ]


def test_parallel_hooks_lose_no_record(agent):
    event = {"hook_event_name": "PreToolUse", "session_id": "one", "tool_name": "Bash"}
    stdin = json.dumps(event | {"tool_input": {"command": "git push -f"}}).encode()
    run = partial(subprocess.run, input=stdin, cwd=agent.project.root, capture_output=True)
    with ThreadPoolExecutor() as pool:
        assert all(b"force-push" in each.stdout for each in pool.map(run, [[*KEI, "hook"]] * 4))
    agent.stop()
    assert query(agent.project, "SELECT count(*) FROM agent_findings") == [(4,)]


def test_no_command_line_or_text_is_kept(agent):
    agent.project.write("private.txt", "s3cret\n")
    adviser = Agent(agent.project, flags=(), session_id="two")
    adviser.prompt()
    adviser.run("echo 'breakpoint(\"s3cret\")' > tool.py")
    adviser.stop()
    command = "git push -f https://me:s3cret@example.org && pytest --token s3cret"
    agent.propose(command)
    agent.report(command)
    gemini = {"hook_event_name": "BeforeTool", "tool_name": "run_shell_command"}
    send(agent.project, gemini | {"tool_input": {"command": command}})
    assert query(agent.project, "SELECT count(*) FROM agent_findings") == [(3,)]
    files = [file for file in (agent.project.root / ".kei").rglob("*") if file.is_file()]
    assert not [file for file in files if b"s3cret" in file.read_bytes()]
