"""One adapter per coding client, between its JSON and kei's `HookEvent` and `HookReply`.

The other clients' formats derive from Claude Code's, so each adapter has only its differences.
"""

import json
import os
import re
from contextlib import suppress
from typing import Any, ClassVar

from kei_pipeline.app.hooks.events import EventKind, HookEvent, HookReply
from kei_pipeline.serve.hook.tool_calls import (
    JsonObject,
    get_field,
    get_text,
    read_command,
    read_edits,
    resolve_path,
)

_TRANSCRIPT_TAIL_BYTES = 4_000_000


class ClaudeCode:
    name = "claude"
    events: ClassVar[dict[str, EventKind]] = {
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before_tool",
        "PostToolUse": "after_tool",
        "PostToolUseFailure": "after_tool",
        "Stop": "turn_end",
        "SubagentStop": "turn_end",
        "SessionStart": "compaction",
    }
    kinds_with_context: tuple[EventKind, ...] = (
        "prompt",
        "before_tool",
        "after_tool",
        "compaction",
    )
    """The events whose reply can add to the model's context."""
    can_ask = True

    def __init__(self, data: JsonObject) -> None:
        self.data = data
        self.event_name = self.read_event_name()

    def read_event(self, default_folder: str = "") -> HookEvent | None:
        """Return the event, or None if kei has nothing to do with it."""
        kind = self.events.get(self.event_name)
        if kind is None or self.is_ignored():
            return None
        data, (tool, arguments) = self.data, self.read_tool_call()
        project_dir = self.read_project_dir()
        cwd = resolve_path(default_folder or project_dir, get_text(data, "cwd"))
        command = read_command(tool, arguments)
        edits = read_edits(tool, arguments, data.get("tool_response"), cwd)
        if kind == "before_tool" and not (command or edits):
            return None
        folder = get_text(arguments, "dir_path", "working_directory", "workdir") if command else ""
        return HookEvent(
            kind,
            self.name,
            session=get_text(data, "conversation_id", "session_id", "sessionId"),
            cwd=resolve_path(cwd, folder),
            project_dir=project_dir,
            agent_id=get_text(data, "agent_id"),
            agent_name=get_text(data, "agent_type"),
            prompt=get_text(data, "prompt"),
            command=command,
            edits=edits,
            has_failed=self.has_failed,
            compactions=self.count_compactions() if kind in ("prompt", "after_tool") else 0,
            accepts_context=kind in self.kinds_with_context,
            can_ask=self.can_ask,
        )

    def format_reply(self, reply: HookReply) -> dict[str, Any]:
        specific = {"additionalContext": reply.context}
        if reply.decision in ("deny", "ask"):
            specific |= _format_permission(reply)
        output: dict[str, Any] = {"systemMessage": reply.user_message}
        if specific := _drop_empty(specific):
            output["hookSpecificOutput"] = {"hookEventName": self.event_name, **specific}
        if reply.decision == "send_back":
            output |= {"decision": "block", "reason": reply.reason}
        return _drop_empty(output)

    def read_event_name(self) -> str:
        return get_text(self.data, "hook_event_name")

    def is_ignored(self) -> bool:
        if self.event_name == "SessionStart":
            return self.data.get("source") != "compact"
        return self.event_name == "SubagentStop" and not self.data.get("agent_id")

    def read_tool_call(self) -> tuple[str, JsonObject]:
        return get_text(self.data, "tool_name"), get_field(self.data, dict, "tool_input") or {}

    def read_project_dir(self) -> str:
        return os.environ.get("CLAUDE_PROJECT_DIR", "")  # Gemini CLI and Copilot set it too

    def has_failed(self) -> bool:
        is_failure_event = self.event_name.endswith("Failure")
        return is_failure_event or _reports_failure(self.data.get("tool_response"))

    def count_compactions(self) -> int:
        return 0

    def read_transcript(self, limit: int | None = None) -> bytes:
        """Return the client's log of the conversation, or its last bytes."""
        path = get_text(self.data, "transcript_path")
        with suppress(OSError, ValueError), open(path, "rb") as stream:
            stream.seek(max(os.path.getsize(path) - limit, 0) if limit else 0)
            return stream.read()
        return b""


class Codex(ClaudeCode):
    name = "codex"
    can_ask = False  # it takes `ask` for a failed hook, and runs the command

    def read_project_dir(self) -> str:
        return get_text(self.data, "workspace_cwd")

    def has_failed(self) -> bool:
        """The event of a command has only its output. The exit code is in the transcript."""
        call_id = get_text(self.data, "tool_use_id").encode()
        lines = self.read_transcript(_TRANSCRIPT_TAIL_BYTES).split(b"\n") if call_id else []
        for line in reversed(lines):
            if call_id in line and (code := re.search(rb'(?<!\\)"exit_code": ?(-?\d+)', line)):
                return code[1] != b"0"
        return super().has_failed()


class GeminiCli(ClaudeCode):
    name = "gemini"
    events: ClassVar[dict[str, EventKind]] = {
        "BeforeAgent": "prompt",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "AfterAgent": "turn_end",
    }
    kinds_with_context = ("prompt", "after_tool")
    can_ask = False  # without a terminal, it waits for an answer forever

    def format_reply(self, reply: HookReply) -> dict[str, Any]:
        if reply.decision == "deny":
            denial = {"decision": "deny", "reason": reply.reason}
            return _drop_empty({**denial, "systemMessage": reply.user_message})
        return super().format_reply(reply)

    def count_compactions(self) -> int:
        """`PreCompress` fires before every request, but only a real one restarts the transcript."""
        return self.read_transcript().count(b'\n{"$set":{"sessionId"')


class Cursor(ClaudeCode):
    name = "cursor"
    events: ClassVar[dict[str, EventKind]] = ClaudeCode.events | {
        "BeforeSubmitPrompt": "prompt",
        "BeforeShellExecution": "before_tool",
        "AfterShellExecution": "after_tool",
        "AfterFileEdit": "after_tool",
        "PreCompact": "compaction",
    }

    def __init__(self, data: JsonObject) -> None:
        super().__init__(data)
        self.can_ask = self.event_name == "BeforeShellExecution"  # elsewhere it is not enforced
        self.kinds_with_context = ("after_tool",) if self.event_name == "PostToolUse" else ()

    def format_reply(self, reply: HookReply) -> dict[str, Any]:
        if reply.decision == "send_back":
            return {"followup_message": reply.reason}
        if reply.decision:
            messages = {"agent_message": reply.reason, "user_message": reply.reason}
            return {"permission": reply.decision, **messages}
        # Before an action, Cursor takes any output without a permission for a denial.
        return _drop_empty({"additional_context": reply.context})

    def read_event_name(self) -> str:
        name = super().read_event_name()
        return name[:1].upper() + name[1:]

    def is_ignored(self) -> bool:
        return self.data.get("status") in ("aborted", "error") or super().is_ignored()

    def read_tool_call(self) -> tuple[str, JsonObject]:
        if self.event_name.endswith("ShellExecution"):
            return "Shell", self.data
        return (
            ("Edit", self.data) if self.event_name == "AfterFileEdit" else super().read_tool_call()
        )

    def read_project_dir(self) -> str:
        roots = get_field(self.data, list, "workspace_roots") or [""]
        return os.environ.get("CURSOR_PROJECT_DIR") or str(roots[0])

    def has_failed(self) -> bool:
        return super().has_failed() or _reports_failure(_decode_json(self.data.get("tool_output")))


class Copilot(ClaudeCode):
    """Copilot's CLI reads the top level of a reply, and VS Code reads `hookSpecificOutput`."""

    name = "copilot"
    events: ClassVar[dict[str, EventKind]] = ClaudeCode.events | {"PreCompact": "compaction"}
    kinds_with_context = ("after_tool",)
    _EVENTS_BY_KEY = (
        ("toolResult", "PostToolUse"),
        ("toolName", "PreToolUse"),
        ("agentName", "SubagentStop"),
        ("stopReason", "Stop"),
        ("trigger", "PreCompact"),
        ("prompt", "UserPromptSubmit"),
    )

    def format_reply(self, reply: HookReply) -> dict[str, Any]:
        output = super().format_reply(reply)
        specific = output.pop("hookSpecificOutput", {})
        output |= {key: value for key, value in specific.items() if key != "hookEventName"}
        if reply.decision == "send_back":
            specific = {
                "hookEventName": self.event_name,
                "decision": "block",
                "reason": reply.reason,
            }
        may_be_vs_code = "hook_event_name" in self.data or "hookEventName" in self.data
        return output | ({"hookSpecificOutput": specific} if specific and may_be_vs_code else {})

    def read_event_name(self) -> str:
        """The CLI's events have no name, so it is inferred from their keys."""
        name = get_text(self.data, "hook_event_name", "hookEventName")
        if name in self.events:
            return name
        return next((event for key, event in self._EVENTS_BY_KEY if key in self.data), name)

    def read_tool_call(self) -> tuple[str, JsonObject]:
        arguments = _decode_json(self.data.get("toolArgs", self.data.get("tool_input")))
        if not isinstance(arguments, dict):  # `apply_patch` gets the bare patch
            arguments = {"patch": arguments}
        return get_text(self.data, "toolName", "tool_name"), arguments

    def has_failed(self) -> bool:
        return _reports_failure(self.data.get("toolResult", self.data.get("tool_result")))


CLIENTS = {client.name: client for client in (ClaudeCode, Codex, GeminiCli, Cursor, Copilot)}


def detect_client(data: JsonObject) -> str:
    if data.keys() & {"cursor_version", "conversation_id", "workspace_roots"}:
        return Cursor.name
    if get_text(data, "hook_event_name") in GeminiCli.events:
        return GeminiCli.name
    if data.keys() & {"sessionId", "toolName", "timestamp"} and "permission_mode" not in data:
        return Copilot.name
    if "turn_id" in data or data.get("tool_name") == "apply_patch":
        return Codex.name
    return ClaudeCode.name


def _format_permission(reply: HookReply) -> dict[str, Any]:
    return {"permissionDecision": reply.decision, "permissionDecisionReason": reply.reason}


def _drop_empty(fields: JsonObject) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _decode_json(value: Any) -> Any:
    """Some clients send an object as a string of JSON."""
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value


def _reports_failure(result: Any) -> bool:
    """Return whether a tool's result has a failure flag, or the client's line with an exit code."""
    if isinstance(result, dict):
        flags = map(result.get, ("exit_code", "exitCode", "error", "is_error", "interrupted"))
        if any(flags) or result.get("resultType", result.get("result_type")) == "failure":
            return True
        texts = map(result.get, ("llmContent", "textResultForLlm", "text_result_for_llm"))
        return any(map(_reports_failure, texts))
    exit_code = r"(?im)^(?:exit code:|process exited with code|<.* with exit code) (-?\d+)>?$"
    return isinstance(result, str) and re.findall(exit_code, result)[-1:] not in ([], ["0"])
