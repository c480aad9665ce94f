"""A coding agent that sends `kei hook` the events that Claude Code would."""

import json
import subprocess

from tests.support import Project

RULES = """\
## Pushing

Never force-push a shared branch.

## Dependencies

Ask before you add a dependency.

## Generated code

The API client is generated, so it must stay as the generator wrote it.

## Scripts

New shell scripts are not welcome.

## Tests

Run the tests before you commit.

## Types

Check the types before you finish.

## Subjects

Start each commit subject with a capital.

## Debugging

Never commit a call to `breakpoint()`.
"""

GUARDS = """\
[[guard]]
rule = "team::pushing"
kind = "command"
pattern = '^git push\\b.* (?:--force|-f)(?: |$)'
bad = ["git push -f"]
good = ["git push --force-with-lease"]

[[guard]]
rule = "team::dependencies"
kind = "command"
pattern = '^npm install \\S'
ask = true

[[guard]]
rule = "team::generated-code"
kind = "path"
paths = ["gen/**"]
why = "change api.yaml and run `make gen`"

[[guard]]
rule = "team::scripts"
kind = "path"
paths = ["**/*.sh"]
on = ["create"]

[[guard]]
rule = "team::tests"
kind = "sequence"
paths = ["src/**"]
run = '^pytest\\b'
before = '^git commit\\b'

[[guard]]
rule = "team::types"
kind = "sequence"
paths = ["lib/**"]
run = '^mypy\\b'

[[guard]]
rule = "team::subjects"
part = "subject"
pattern = '^[a-z]'
match_case = true
"""

BLOCKING = ("--fail-on", "guard")


def send(project, event, *flags):
    """Return the hook's reply to an event. Anything on standard error is a fault."""
    result = project.kei("hook", "--no-model", *flags, stdin=json.dumps(event))
    assert "kei hook:" not in result.stderr
    return json.loads(result.stdout or "{}")


def get_context(reply):
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


def get_denial(reply):
    output = reply.get("hookSpecificOutput", {})
    return output["permissionDecisionReason"] if output.get("permissionDecision") == "deny" else ""


class Agent:
    def __init__(self, project: Project, flags=BLOCKING, **fields):
        self.project, self.flags = project, flags
        self.fields = {"session_id": "one", "cwd": str(project.root)} | fields

    def send(self, name, **fields):
        return send(self.project, {"hook_event_name": name} | self.fields | fields, *self.flags)

    def prompt(self, text="Go on"):
        return get_context(self.send("UserPromptSubmit", prompt=text))

    def propose(self, command, **fields):
        return self.send("PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields)

    def report(self, command, event="PostToolUse", **fields):
        """Say that a command has run, without running it."""
        return self.send(event, tool_name="Bash", tool_input={"command": command}, **fields)

    def run(self, command):
        assert not get_denial(self.propose(command))
        subprocess.run(command, shell=True, cwd=self.project.root, check=True, capture_output=True)
        self.report(command)

    def write(self, name, text):
        """Write a file unless that is denied. Return the denial, or the context afterwards."""
        call = {"tool_name": "Write", "tool_input": {"file_path": name, "content": text}}
        if denial := get_denial(self.send("PreToolUse", **call)):
            return denial
        self.project.write(name, text)
        return get_context(self.send("PostToolUse", **call))

    def stop(self):
        """Return why the agent is sent back, or "" if its turn ends."""
        reply = self.send("SubagentStop" if "agent_id" in self.fields else "Stop")
        return reply["reason"] if reply.get("decision") == "block" else ""
