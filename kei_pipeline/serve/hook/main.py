"""Run the hook on standard input and output.

A client takes some exit codes for a denial, or erases the user's prompt. So whatever goes wrong,
the hook exits with 0, lets the action through and tells the user.
"""

import json
import os
import re
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from kei_pipeline.app.hooks.dispatch import HookOptions, dispatch_event
from kei_pipeline.app.hooks.events import HookEvent, HookReply
from kei_pipeline.app.hooks.root import find_event_root
from kei_pipeline.errors import KeiError, format_error
from kei_pipeline.limits import MAX_FILE_BYTES
from kei_pipeline.serve.hook.clients import CLIENTS, ClaudeCode, detect_client

MAX_SECONDS = 8.0  # `kei install` sets a timeout of 10

_MAX_EVENT_BYTES = 4 * MAX_FILE_BYTES  # an event has a file's old text, new text and their patch
_CLAUDE_SETTINGS_FILES = (".claude/settings.json", ".claude/settings.local.json")
_OWN_HOOK_FILES = {"cursor": ".cursor/hooks.json", "copilot": ".github/hooks/kei.json"}
"""The clients that also run the hooks in Claude Code's settings."""


def parse_usual_arguments(arguments: Sequence[str]) -> HookOptions | None:
    """Return the options of `kei [-C DIR] hook …`, or None if the arguments need the full parser.

    Importing click would take as long as the rest of a usual event.
    """
    options = HookOptions()
    if arguments[:1] == ["-C"] and arguments[1:]:
        options, arguments = HookOptions(root=arguments[1]), arguments[2:]
    if arguments[:1] != ["hook"]:
        return None
    words = iter(arguments[1:])
    for word in words:
        if word == "--no-model":
            options = options._replace(use_model=False)
        elif word == "--fail-on" and next(words, None) == "guard":
            options = options._replace(blocks=True)
        elif word == "--client" and (client := next(words, None)) in CLIENTS:
            options = options._replace(client=client)
        else:
            return None
    return options


def run_hook(options: HookOptions) -> None:
    options = options._replace(root=options.root or os.environ.get("KEI_ROOT"))
    try:
        adapter = _read_adapter(options.client)
        event = adapter.read_event(options.root or "") if adapter else None
    except Exception as error:
        return print_to_stderr(f"kei hook: the event cannot be read: {_describe(error)}")
    if adapter is None or event is None:
        return None
    # A thread enforces the time limit, because no signal interrupts SQLite or a regular expression.
    replies: list[HookReply] = []
    thread = threading.Thread(target=lambda: replies.append(_reply(options, event)), daemon=True)
    thread.start()
    thread.join(MAX_SECONDS)
    advice = "to prepare a large rulebook, run `kei audit` once"
    reply = replies[0] if replies else _fault(f"gave up after {MAX_SECONDS:g} s; {advice}")
    output = adapter.format_reply(reply)
    if reply.user_message and "systemMessage" not in output:
        print_to_stderr(reply.user_message)
    if output:
        with suppress(OSError):
            sys.stdout.buffer.write(_encode_json(output))
            sys.stdout.buffer.flush()
    if thread.is_alive():
        os._exit(0)
    return None


def print_to_stderr(message: str) -> None:
    from kei_pipeline.text.display import strip_control_codes

    with suppress(OSError):
        print(strip_control_codes(message), file=sys.stderr, flush=True)


def _read_adapter(client: str | None) -> ClaudeCode | None:
    raw = sys.stdin.buffer.read(_MAX_EVENT_BYTES + 1)
    if len(raw) > _MAX_EVENT_BYTES:
        raise KeiError("it is over the limit of 40 MB")
    if not raw.strip():  # Cursor's CLI gives no input to a command with a `;`
        return None
    data = json.loads(raw.decode(json.detect_encoding(raw), errors="replace"))
    if not isinstance(data, dict):
        raise KeiError("it is not a JSON object")
    return CLIENTS[client or detect_client(data)](data)


def _reply(options: HookOptions, event: HookEvent) -> HookReply:
    try:
        if options.client is None and _is_second_call(event, options):
            return HookReply()
        return dispatch_event(event, options)
    except Exception as error:
        return _fault(_describe(error))


def _is_second_call(event: HookEvent, options: HookOptions) -> bool:
    """Return whether a client runs this hook from Claude Code's settings, besides its own."""
    if event.client not in _OWN_HOOK_FILES:
        return False
    folder = event.project_dir or options.root or find_event_root(event) or event.cwd
    is_installed = _has_kei_hook(folder, _OWN_HOOK_FILES[event.client], f"--client {event.client}")
    return is_installed and any(_has_kei_hook(folder, name) for name in _CLAUDE_SETTINGS_FILES)


def _has_kei_hook(folder: str, name: str, flags: str = "") -> bool:
    with suppress(OSError), open(os.path.join(folder, name), errors="replace") as stream:
        return re.search(rf"\bkei.* hook\b.*{flags}", stream.read(MAX_FILE_BYTES)) is not None
    return False


def _fault(problem: str) -> HookReply:
    print_to_stderr(f"kei hook: {problem}")
    return HookReply(user_message=f"kei could not check this step, and let it through: {problem}")


def _describe(error: Exception) -> str:
    if isinstance(error, KeiError | OSError):
        return format_error(error)
    return f"{type(error).__name__}: {error}"


def _encode_json(value: object) -> bytes:
    from kei_pipeline.text.display import format_json

    return f"{format_json(value)}\n".encode()
