"""What the hook remembers of one conversation: its edits, required commands and findings.

A client may run several hooks at once, so the state is a log to which each appends whole lines. It
never contains a command line or a file's text, since either may have a secret in it.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from kei_pipeline.app.hooks.events import HookEvent
from kei_pipeline.app.hooks.workspace import LazyWorkspace
from kei_pipeline.errors import KeiError

SESSIONS_FOLDER = "sessions"
LOG_FILE = "log.jsonl"

# A finding's subject says which later event is its next attempt. It is a path, or one of these.
ACTION_SUBJECT = "<action>"
TURN_SUBJECT = "<turn>"

EntryType = Literal[
    "turn",  # the user sent a prompt
    "edit",
    "run",  # a command that a sequence guard requires succeeded
    "turn_checked",
    "sent_back",
    "other_workspace",  # the agent also works there
    "approval_requested",
    "context",  # rules or decisions were added to a prompt
    "compaction",
    "note",  # text for the agent is waiting for an event that can deliver it
    "notes_delivered",
    "warning",
    "finding",
    "outcome",  # the next attempt after a finding complied, or did not
    "findings_saved",
]
Entry = dict[str, Any]


class Session:
    """Every entry has the keys `type`, `time` (in nanoseconds) and `agent`."""

    def __init__(self, workspace: LazyWorkspace, event: HookEvent) -> None:
        self._workspace, self._agent = workspace, event.agent_id
        self.name = re.sub(r"[^A-Za-z0-9-]", "_", event.session)[:100] or "_"
        self._entries = list(self._read_log())

    def add(self, entry_type: EntryType, **fields: Any) -> Entry:
        """Append an entry. In a read-only workspace it is remembered only for this event."""
        # The clock on Windows is too coarse to order the entries of one event.
        now = max([time.time_ns(), *(entry["time"] + 1 for entry in self._entries[-1:])])
        entry = {"type": entry_type, "time": now, "agent": self._agent, **fields}
        self._entries.append(entry)
        self._append_to_log(entry)
        return entry

    def find(
        self, entry_type: EntryType, *, since: EntryType | None = None, own: bool = False
    ) -> list[Entry]:
        """Return the entries of a type, oldest first.

        With `since`, only those after the last entry of that type. With `own`, only this agent's.
        """
        found = []
        for entry in reversed(self._entries):
            if own and entry["agent"] != self._agent and entry["type"] != "turn":
                continue
            if entry["type"] == since:
                break
            if entry["type"] == entry_type:
                found.append(entry)
        return found[::-1]

    @property
    def turn(self) -> Entry | None:
        """The start of the current turn."""
        return next(reversed(self.find("turn")), None)

    def list_open_findings(self, *subjects: str) -> list[Entry]:
        """Return this agent's findings on some subjects that have had no next attempt yet."""
        closed = {outcome["finding"] for outcome in self.find("outcome")}
        return [
            finding
            for finding in self.find("finding", own=True)
            if finding["subject"] in subjects and finding["time"] not in closed
        ]

    def list_edits(self, after: int = 0) -> list[str]:
        return [*dict.fromkeys(edit["path"] for edit in self.find("edit") if edit["time"] > after)]

    def list_edits_since_run(self, pattern: str) -> list[str]:
        """Return the files that were edited after the last command that matched a pattern."""
        runs = (run["time"] for run in self.find("run") if run["pattern"] == pattern)
        return self.list_edits(after=max(runs, default=0))

    def locate(self, *names: str) -> str:
        """Return a path in the session's folder."""
        return self._workspace.locate_state(SESSIONS_FOLDER, self.name, *names)

    def _append_to_log(self, entry: Entry) -> None:
        path = self.locate(LOG_FILE)
        with suppress(OSError, KeiError):
            self._workspace.make_state_folder()
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "ab", buffering=0) as stream:
                stream.write(f"{json.dumps(entry)}\n".encode())

    def _read_log(self) -> Iterator[Entry]:
        with suppress(OSError), open(self.locate(LOG_FILE), "rb") as stream:
            for line in stream:
                with suppress(ValueError):  # a full disk or a kill left half a line
                    yield json.loads(line)
