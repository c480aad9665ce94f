"""Have the local model check an agent's edits in the background.

The model is too slow for a hook, so its check is queued as a file in `.kei/hook/`. One worker at a
time takes these requests and saves the model's findings, which are delivered with the next event of
the same listener (one agent in one session).
"""

import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from kei_pipeline.app.hooks import messages
from kei_pipeline.app.hooks.events import FileEdit, HookEvent
from kei_pipeline.app.hooks.workspace import MODEL_FINDINGS_FOLDER, LazyWorkspace
from kei_pipeline.check.edited_texts import EditedText
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import short_digest
from kei_pipeline.outputs.filesystem import remove_file, write_file
from kei_pipeline.sources.read_file import read_json, read_text

_REQUESTS_FOLDER = "asked"
_FINDINGS_LIFETIME_SECONDS = 24 * 3600
_WORKER_LOCK_SECONDS = 2  # a worker that is about to exit may have missed the newest request


def queue_model_checks(
    workspace: LazyWorkspace, event: HookEvent, edited: Iterable[tuple[FileEdit, EditedText]]
) -> None:
    """Save requests and start a worker. Each line has its text, since later edits may move it."""
    listener = _name_listener(event)
    requests = [
        {
            "listener": listener,
            "path": text.path,
            "added": lines,
            "removed": _list_removed_lines(edit, text.text),
        }
        for edit, text in edited
        if text.cell is None and (lines := _list_changed_lines(text))
    ]
    for request in requests:
        _write_entry(workspace, _REQUESTS_FOLDER, listener, request)
    if requests:
        _start_worker(workspace)


def run_queued_model_checks(workspace: LazyWorkspace) -> None:
    """Run queued model checks until none is left. Do nothing if another worker is running."""
    from filelock import FileLock, Timeout

    lock = FileLock(workspace.locate_state("worker.lock"), timeout=_WORKER_LOCK_SECONDS)
    with suppress(Timeout), lock:
        while requests := _pop_requests(workspace):
            for (listener, path), edits in requests.items():
                with suppress(KeiError):  # for example, the file has been deleted
                    _check_with_model(workspace, listener, path, edits)
        for file in Path(workspace.locate_state(MODEL_FINDINGS_FOLDER)).glob("*.json"):
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _FINDINGS_LIFETIME_SECONDS:
                    remove_file(file)


def pop_model_findings(workspace: LazyWorkspace, event: HookEvent) -> str:
    """Remove an agent's saved findings, and list each with its current line number.

    A finding is dropped if its text is no longer in the file.
    """
    items = []
    prefix = short_digest(_name_listener(event))
    for finding in _pop_entries(workspace, MODEL_FINDINGS_FOLDER, prefix):
        with suppress(KeiError):
            text = read_text(workspace.opened.locate(finding["path"]), finding["path"])
            # A sentence is not judged again if only its neighbours have changed.
            starts = (text.find(finding[key]) for key in ("passage", "quote") if key in finding)
            if (start := next((each for each in starts if each >= 0), None)) is not None:
                line = text.count("\n", 0, start) + 1
                items.append(f"{finding['path']}:{line}: {finding['said']}")
    return messages.format_list(messages.MODEL_TITLE, items)


def _name_listener(event: HookEvent) -> str:
    return f"{event.session} {event.agent_id}"


def _list_changed_lines(text: EditedText) -> list[tuple[int, str]]:
    numbered = enumerate(text.text.split("\n"), 1)
    return [
        (n, line)
        for n, line in numbered
        if line.strip() and (text.lines is None or n in text.lines)
    ]


def _list_removed_lines(edit: FileEdit, text: str) -> list[str]:
    """Return the former text of the changed lines, as far as the client has reported it."""
    former = text
    for old, new in reversed(edit.replacements or ()):
        former = former.replace(new, old) if new else former
    kept = set(text.split("\n"))
    return [line for line in (edit.original or former).splitlines() if line not in kept]


def _start_worker(workspace: LazyWorkspace) -> None:
    import subprocess

    allow_flags = [word for allowed in workspace.allow for word in ("--allow", allowed)]
    kei = [sys.executable, "-P", "-m", "kei_pipeline", "-C", workspace.root, *allow_flags]
    # The client waits until the hook's output is closed, so the worker must not inherit it.
    subprocess.Popen(
        [*kei, "hook", "--work"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # detaches it on POSIX, as the flag below does on Windows
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _pop_requests(workspace: LazyWorkspace) -> dict[tuple[str, str], list[Any]]:
    """Remove the queued requests, and return them by listener and path."""
    requests: dict[tuple[str, str], list[Any]] = {}
    for request in _pop_entries(workspace, _REQUESTS_FOLDER):
        if "added" in request:  # an earlier version of kei may have left one in another format
            requests.setdefault((request["listener"], request["path"]), []).append(request)
    return requests


def _locate_lines(text: str, lines: Iterable[tuple[int, str]]) -> Iterator[int]:
    """Yield where each line is now. Of equal lines, the nearest to its old number is taken."""
    numbers_by_text = defaultdict(list)
    for number, line in enumerate(text.split("\n"), 1):
        numbers_by_text[line].append(number)
    for old_number, line in lines:
        if numbers := numbers_by_text[line]:
            yield min(numbers, key=lambda number: abs(number - old_number))


def _check_with_model(workspace: LazyWorkspace, listener: str, path: str, edits: list[Any]) -> None:
    from dataclasses import replace

    from kei_pipeline.check.checker import check_targets
    from kei_pipeline.check.targets import make_check_target

    text = read_text(workspace.opened.locate(path), path)
    added = [line for edit in edits for line in edit["added"]]
    unjudged = {line for _, line in added}
    removed = (line for edit in edits for line in edit["removed"] if line not in unjudged)
    target = replace(
        make_check_target(path, text, _locate_lines(text, added)),
        removed=(make_check_target(path, "\n".join(removed)),),
    )
    for finding in check_targets(workspace.opened, [target]).findings:
        if finding.by == "model":
            passage = finding.quote.join(target.surrounding_text(finding))
            said = messages.explain_finding(finding)
            entry = {"path": path, "passage": passage, "quote": finding.quote, "said": said}
            _write_entry(workspace, MODEL_FINDINGS_FOLDER, listener, entry)


def _write_entry(workspace: LazyWorkspace, folder: str, listener: str, entry: Any) -> None:
    name = f"{short_digest(listener)}-{time.time_ns()}-{os.getpid()}.json"
    write_file(Path(workspace.locate_state(folder, name)), json.dumps(entry))


def _pop_entries(workspace: LazyWorkspace, folder: str, prefix: str = "") -> Iterator[Any]:
    """Remove and yield the entries whose file names start with a prefix."""
    for file in sorted(Path(workspace.locate_state(folder)).glob(f"{prefix}*.json")):
        try:
            entry = read_json(workspace.opened.locate(file), file.name)
        except KeiError:  # another process took it first
            continue
        finally:
            remove_file(file)
        yield entry
