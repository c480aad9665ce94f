"""A conversation with a real coding client, in which the test plays the model.

Each action answers the client's waiting request with a tool call, and returns the text that the
client added to its next request: the tool's result, and whatever hooks and rule files contributed.
"""

import hashlib
import json
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from subprocess import STDOUT

import pytest

from tests.llm.offline_client import configure_clients, start_offline
from tests.llm.scripted_api import TOKENS_IN

REQUEST_TIMEOUT_SECONDS = 90
FULL_CONTEXT_TOKENS = 980_000
SUMMARY = "The work so far went well."
DELEGATED_TASK = "Take over from here."


class Session:
    """The actions that are the same in every client. A subclass has one client's tools."""

    name: str

    def __init__(self, root, log):
        self.root = root
        self.request = None
        """The request that is waiting for a reply, or the last one."""
        self._log = log
        self._requests = SimpleQueue()
        self._replies = None
        self._cleanup = ExitStack()

    def start(self, prompt):
        """Trust the project, as its user would, and start the client in it."""
        environment = configure_clients()
        environment |= self._trust_project() or {}
        output = self._cleanup.enter_context(self._log.open("w", encoding="utf-8"))
        options = {"cwd": self.root, "env": environment, "stdout": output, "stderr": STDOUT}
        client = start_offline(self._command(prompt), self._wait_for_reply, **options)
        self._process, self._server = self._cleanup.enter_context(client)
        return self._receive()

    def close(self):
        self._cleanup.close()
        if self._log.exists():
            print(self._log.read_text(encoding="utf-8"))  # pytest shows this if the test fails

    @property
    def context(self):
        """All the text that the model has now."""
        return "\n".join(self.request.strings)

    def call(self, tool, arguments):
        self._replies.put([(tool, arguments)])
        return self._receive()

    def end_turn(self):
        """Return what the model is told if it is sent back, or None if the client exits."""
        self._replies.put("Done.")
        return self._receive(may_exit=True)

    def compact(self):
        """Report a full context, and write the summary that the client then asks for."""
        self._server.context_tokens = FULL_CONTEXT_TOKENS
        self.run("true")
        self._server.context_tokens = TOKENS_IN
        while SUMMARY not in self.context or not self.request.tools:
            self._replies.put(f"<summary>{SUMMARY}</summary>")
            self._receive()

    def _wait_for_reply(self, request):
        replies = SimpleQueue()
        self._requests.put((request, replies))
        return replies.get()

    def _receive(self, may_exit=False):
        known = Counter(self.request.strings if self.request else ())
        deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
        while self._process.poll() is None:
            with suppress(Empty):
                self.request, self._replies = self._requests.get(timeout=0.05)
                return "\n".join((Counter(self.request.strings) - known).elements())
            if time.monotonic() > deadline:
                pytest.fail(f"{self.name} sent no request in {REQUEST_TIMEOUT_SECONDS} seconds")
        if self._process.returncode or not may_exit:
            pytest.fail(f"{self.name} exited with code {self._process.returncode}")
        return None


class ClaudeSession(Session):
    name = "claude"

    def _trust_project(self):
        """Without a terminal, Claude Code trusts the folder that it starts in."""

    def _command(self, prompt):
        permissions = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash", "mcp__kei"]
        return ["claude", "-p", prompt, *permissions]

    def run(self, command):
        return self.call("Bash", {"command": command})

    def read(self, path):
        return self.call("Read", {"file_path": str(self.root / path)})

    def create(self, path, text):
        return self.call("Write", {"file_path": str(self.root / path), "content": text})

    def replace_line(self, path, old, new):
        self.read(path)
        change = {"old_string": old, "new_string": new}
        return self.call("Edit", {"file_path": str(self.root / path), **change})

    def use_skill(self, name):
        return self.call("Skill", {"skill": name})

    def call_mcp(self, tool, arguments):
        self.call("ToolSearch", {"query": f"select:mcp__kei__{tool}"})  # waits for the server
        return self.call(f"mcp__kei__{tool}", arguments)

    def delegate(self, agent):
        task = {"description": "Help", "prompt": DELEGATED_TASK, "run_in_background": False}
        self.call("Agent", {"subagent_type": agent, **task})


class CodexSession(Session):
    name = "codex"

    def _trust_project(self):
        with (Path.home() / ".codex/config.toml").open("a", encoding="utf-8") as settings:
            settings.write(f'[projects."{self.root}"]\ntrust_level = "trusted"\n')

    def _command(self, prompt):
        trust_hooks = "--dangerously-bypass-hook-trust"  # stands for the user's review in /hooks
        # The sandbox puts a `.git` in each writable folder. In /tmp, other tests would find it.
        sandbox = ["-s", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"]
        return ["codex", "exec", trust_hooks, *sandbox, prompt]

    def run(self, command):
        return self.call("exec_command", {"cmd": command})

    def read(self, path):
        return self.run(f"cat {path}")

    def create(self, path, text):
        return self._patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))

    def replace_line(self, path, old, new):
        return self._patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")

    def _patch(self, *lines):
        return self.call("apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"]))

    def call_mcp(self, tool, arguments):
        self.call("list_mcp_resources", {"server": "kei"})  # waits for the server
        return self.call(f"mcp__kei.{tool}", arguments)

    def delegate(self, agent):
        self.call("multi_agent_v1.spawn_agent", {"agent_type": agent, "message": DELEGATED_TASK})
        while DELEGATED_TASK not in self.request.strings:  # the parent's request is left waiting
            self._receive()


class GeminiSession(Session):
    name = "gemini"

    def _trust_project(self):
        agents = (self.root / ".gemini/agents").glob("*.md")
        hashes = {file.stem: hashlib.sha256(file.read_bytes()).hexdigest() for file in agents}
        acknowledged = Path.home() / ".gemini/acknowledgments/agents.json"
        acknowledged.parent.mkdir(exist_ok=True)
        acknowledged.write_text(json.dumps({str(self.root): hashes}), encoding="utf-8")
        return {"GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def _command(self, prompt):
        return ["gemini", "--approval-mode", "yolo", "-p", prompt]

    def run(self, command):
        return self.call("run_shell_command", {"command": command})

    def read(self, path):
        return self.call("read_file", {"file_path": path})

    def create(self, path, text):
        return self.call("write_file", {"file_path": path, "content": text})

    def replace_line(self, path, old, new):
        change = {"instruction": "Replace a line.", "old_string": old, "new_string": new}
        return self.call("replace", {"file_path": path, **change})

    def use_skill(self, name):
        return self.call("activate_skill", {"name": name})

    def call_mcp(self, tool, arguments):
        return self.call(f"mcp_kei_{tool}", arguments)

    def delegate(self, agent):
        self.call("invoke_agent", {"agent_name": agent, "prompt": DELEGATED_TASK})


SESSIONS = {kind.name: kind for kind in (ClaudeSession, CodexSession, GeminiSession)}
