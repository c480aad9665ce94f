"""Note how the files are at the start of a turn, and check all that has changed at its end."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from kei_pipeline.app.hooks import messages
from kei_pipeline.app.hooks.events import HookReply
from kei_pipeline.app.hooks.findings import (
    check_texts,
    make_edit_target,
    record_findings,
    record_outcomes,
)
from kei_pipeline.app.hooks.originals import read_original, remove_originals, save_original
from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.app.hooks.session import LOG_FILE, SESSIONS_FOLDER, TURN_SUBJECT, Entry
from kei_pipeline.check.changes import make_diff_targets
from kei_pipeline.check.edited_texts import list_edited_texts
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.markers import is_generated
from kei_pipeline.records import Finding
from kei_pipeline.sources.file_times import read_change_time
from kei_pipeline.sources.git import read_head_commit_hash
from kei_pipeline.sources.git.diffs import ChangedFile
from kei_pipeline.sources.git.working_tree import (
    StartingPoint,
    list_recent_branches,
    list_uncommitted_files,
    read_changes_since,
)
from kei_pipeline.store.agent_findings import Response
from kei_pipeline.text.file_types import NOTEBOOK_SUFFIX

MAX_TIMES_SENT_BACK = 2

_MAX_SECONDS_TO_SAVE = 1
_SESSION_LIFETIME_SECONDS = 30 * 24 * 3600


def start_turn(run: HookRun) -> None:
    """Note what the files contain now, so that the agent is not blamed for it."""
    root, session = run.workspace.opened.root, run.session
    if session.find("edit", since="turn") and not session.find("turn_checked", since="turn"):
        # The user interrupted the last turn, and may have edited other files since.
        findings = _find_turn_findings(run, only_logged_edits=True)
        session.add("note", text=_format_new_findings(run, findings))
        _record_turn_findings(run, findings, "advised")
    remove_originals(run)
    _remove_old_sessions(Path(run.workspace.locate_state(SESSIONS_FOLDER)))
    head = read_head_commit_hash(root)
    uncommitted = list_uncommitted_files(root, head)
    deleted = [path for path in uncommitted if not os.path.lexists(os.path.join(root, path))]
    session.add("turn", head=head, branches=list_recent_branches(root), deleted=deleted)
    deadline = time.monotonic() + _MAX_SECONDS_TO_SAVE
    for path in takewhile(lambda _: time.monotonic() < deadline, uncommitted):
        save_original(run, path)


def check_turn(run: HookRun) -> HookReply:
    """Agents share their files, so a subagent answers only for those that it is seen to edit."""
    session, is_subagent = run.session, bool(run.event.agent_id)
    if session.turn is None or (is_subagent and not session.find("edit", since="turn", own=True)):
        return HookReply()
    findings = _find_turn_findings(run, only_logged_edits=is_subagent)
    if not is_subagent:
        session.add("turn_checked")

    times_sent_back = len(session.find("sent_back", since="turn", own=True))
    if run.blocks and times_sent_back < MAX_TIMES_SENT_BACK and not all(f.ask for f in findings):
        session.add("sent_back")
        _record_turn_findings(run, findings, "sent_back")
        return HookReply("send_back", messages.format_findings(messages.SEND_BACK_TITLE, findings))
    reply = HookReply(
        context=_format_new_findings(run, findings),
        user_message=messages.format_findings(messages.TURN_END_TITLE, findings),
    )
    _record_turn_findings(run, findings, "advised")
    return reply


def read_turn_changes(run: HookRun, *, only_logged_edits: bool = False) -> list[ChangedFile]:
    """Return the turn's changes, and log those that no event has reported."""
    session, root, turn = run.session, run.workspace.opened.root, run.session.turn
    if turn is None:
        return []
    logged = {edit["path"]: edit["time"] for edit in _list_logged_edits(run)}
    start = StartingPoint(
        turn["time"],
        turn.get("head", ""),
        turn.get("branches", ()),
        partial(read_original, run),
        turn.get("deleted", ()),
    )
    changes = read_changes_since(root, start, logged)
    if only_logged_edits:
        return [change for change in changes if change.path in logged]
    for change in changes:
        changed = max(read_change_time(str(root / change.path)) or 0, turn["time"] + 1)
        if changed > logged.get(change.path, 0):
            session.add("edit", path=change.path, time=changed)
    return changes


def _find_turn_findings(run: HookRun, *, only_logged_edits: bool) -> list[Finding]:
    """Return the findings on the turn, and record whether earlier ones have been fixed."""
    session, guards = run.session, run.index.guards
    changes = read_turn_changes(run, only_logged_edits=only_logged_edits)
    texts = check_texts(run, list(_make_targets(run, changes)))
    # A file that the agent made and removed again needs no command.
    is_deleted = {edit["path"]: edit.get("deleted") for edit in _list_logged_edits(run)}
    in_this_turn = {p for p in is_deleted if not is_deleted[p]} | {each.path for each in changes}
    on_files = [
        *guards.find_missing_commands(
            lambda pattern: filter(in_this_turn.__contains__, session.list_edits_since_run(pattern))
        ),
        *(f for change in changes if change.new for f in guards.run_on_new_file(change.path)),
    ]
    broken = {finding.rule.id for finding in on_files}
    earlier = session.list_open_findings(TURN_SUBJECT, *session.list_edits())
    record_outcomes(run, earlier, lambda f: f["rule"] in broken or texts.still_breaks(f))
    return [*on_files, *texts.reported]


def _list_logged_edits(run: HookRun) -> list[Entry]:
    return run.session.find("edit", since="turn", own=bool(run.event.agent_id))


def _record_turn_findings(run: HookRun, findings: Sequence[Finding], response: Response) -> None:
    """Only a finding in a text has a fingerprint. The others are checked again with the turn."""
    record_findings(run, findings, response, lambda f: f.path if f.fingerprint else TURN_SUBJECT)


def _format_new_findings(run: HookRun, findings: Sequence[Finding]) -> str:
    """List what the agent has not been told yet. It has stopped, so this has to wait."""
    known = {(entry["rule"], entry["id"]) for entry in run.session.find("finding")}
    new = [f for f in findings if (f.rule.id, f.id if f.fingerprint else "") not in known]
    return messages.format_findings(messages.LAST_TURN_TITLE, new, quote=False)


def _make_targets(
    run: HookRun, changes: Sequence[ChangedFile]
) -> Iterator[tuple[CheckTarget, int | None]]:
    checked = [
        change
        for change in changes
        if change.lines
        and not run.index.is_rule_file(os.path.join(run.workspace.root, change.path))
        and not is_generated(change.text)
    ]
    for target in make_diff_targets(checked, changes):
        if not target.path.endswith(NOTEBOOK_SUFFIX):
            yield target, None
            continue
        with suppress(KeiError):  # a notebook that is not valid JSON has no cells to check
            for cell in list_edited_texts(target.path, target.text, target.lines):
                yield replace(make_edit_target(cell), new=target.new), cell.cell


def _remove_old_sessions(folder: Path) -> None:
    for log in folder.glob(f"*/{LOG_FILE}"):
        with suppress(OSError):
            if log.stat().st_mtime < time.time() - _SESSION_LIFETIME_SECONDS:
                shutil.rmtree(log.parent)
