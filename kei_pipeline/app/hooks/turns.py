"""Note how the files are at the start of a turn, and check all that has changed at its end."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kei_pipeline.app.hooks import messages
from kei_pipeline.app.hooks.events import HookReply
from kei_pipeline.app.hooks.findings import (
    check_texts,
    make_edit_target,
    record_findings,
    record_outcomes,
)
from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.app.hooks.session import SESSIONS_FOLDER, TURN_SUBJECT, Entry
from kei_pipeline.check.changes import make_diff_targets
from kei_pipeline.check.edited_texts import list_edited_texts
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import remove_file
from kei_pipeline.outputs.markers import is_generated
from kei_pipeline.records import Finding
from kei_pipeline.sources.file_times import read_change_time
from kei_pipeline.sources.git import read_head_commit_hash
from kei_pipeline.sources.git.diffs import ChangedFile
from kei_pipeline.sources.git.working_tree import (
    StartingPoint,
    list_uncommitted_files,
    read_changes_since,
)
from kei_pipeline.text.file_types import NOTEBOOK_SUFFIX

MAX_TIMES_SENT_BACK = 2

_MAX_SAVED_FILES = 500
_MAX_SAVED_BYTES = 20_000_000
_SESSION_LIFETIME_SECONDS = 30 * 24 * 3600


def start_turn(run: HookRun) -> None:
    """Save the uncommitted files, so that the agent is not blamed for what they contain."""
    root, session = run.workspace.opened.root, run.session
    for copy in session.locate_originals().values():
        remove_file(Path(copy))
    _remove_old_sessions(Path(run.workspace.locate_state(SESSIONS_FOLDER)))
    head = read_head_commit_hash(root)
    uncommitted = list_uncommitted_files(root, head)
    deleted = [path for path in uncommitted if not os.path.lexists(root / path)]
    session.add("turn", head=head, deleted=deleted)
    for path in _select_smallest_files(root, uncommitted):
        session.save_original(path)


def check_turn(run: HookRun) -> HookReply:
    session, turn = run.session, run.session.turn
    if turn is None:
        return HookReply()
    changes = _read_turn_changes(run, turn)
    texts = check_texts(run, list(_make_targets(run, changes)))
    missing_commands = run.index.guards.find_missing_commands(_list_edits_since_run(run))
    created = [f for c in changes if c.new for f in run.index.guards.run_on_new_file(c.path)]
    findings = [*missing_commands, *created, *texts.reported]

    broken = {finding.rule.id for finding in missing_commands}
    earlier = session.list_open_findings(TURN_SUBJECT, *session.list_edits())
    texts.reported.extend(created)
    record_outcomes(run, earlier, lambda f: f["rule"] in broken or texts.still_breaks(f))

    times_sent_back = len(session.find("sent_back", since="turn", own=True))
    may_send_back = run.blocks and times_sent_back < MAX_TIMES_SENT_BACK
    sends_back = may_send_back and not all(finding.ask for finding in findings)
    reply = _send_back(run, findings) if sends_back else _advise(run, findings)
    record_findings(
        run,
        findings,
        "sent_back" if sends_back else "advised",
        lambda finding: TURN_SUBJECT if finding in missing_commands else finding.path,
    )
    return reply


def _send_back(run: HookRun, findings: Sequence[Finding]) -> HookReply:
    run.session.add("sent_back")
    return HookReply("send_back", messages.format_findings(messages.SEND_BACK_TITLE, findings))


def _advise(run: HookRun, findings: Sequence[Finding]) -> HookReply:
    """Tell the user. The agent has stopped, so it gets what is new to it with the next event."""
    known = {(entry["rule"], entry["id"]) for entry in run.session.find("finding")}
    new = [f for f in findings if (f.rule.id, f.id if f.fingerprint else "") not in known]
    return HookReply(
        context=messages.format_findings(messages.LAST_TURN_TITLE, new),
        user_message=messages.format_findings(messages.TURN_END_TITLE, findings),
    )


def _read_turn_changes(run: HookRun, turn: Entry) -> list[ChangedFile]:
    """Return the turn's changes, and log those that no event reported.

    Agents share their files, so a subagent answers only for those that it is known to have edited.
    """
    session, root = run.session, run.workspace.opened.root
    is_subagent = bool(run.event.agent_id)
    edits = session.find("edit", since="turn", own=is_subagent)
    logged = {edit["path"]: edit["time"] for edit in edits}
    if is_subagent and not logged:
        return []
    originals = {path: Path(copy) for path, copy in session.locate_originals().items()}
    start = StartingPoint(turn["time"], turn.get("head", ""), originals, turn.get("deleted", ()))
    changes = [
        change
        for change in read_changes_since(root, start, logged)
        if change.path in logged or not is_subagent
    ]
    for change in changes:
        changed = read_change_time(str(root / change.path)) or turn["time"] + 1
        if changed > logged.get(change.path, 0):
            session.add("edit", path=change.path, time=max(changed, turn["time"] + 1))
    return changes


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


def _list_edits_since_run(run: HookRun) -> Callable[[str], list[str]]:
    """An edit from an earlier turn does not hold up this one."""
    edits = run.session.find("edit", since="turn", own=bool(run.event.agent_id))
    paths = {edit["path"] for edit in edits}
    return lambda pattern: [p for p in run.session.list_edits_since_run(pattern) if p in paths]


def _select_smallest_files(root: Path, paths: Sequence[str]) -> Iterator[str]:
    sizes = {}
    for path in paths:
        with suppress(OSError):
            sizes[path] = os.path.getsize(root / path)
    total = 0
    for path in sorted(sizes, key=sizes.__getitem__)[:_MAX_SAVED_FILES]:
        if (total := total + sizes[path]) <= _MAX_SAVED_BYTES:
            yield path


def _remove_old_sessions(folder: Path) -> None:
    for log in folder.glob("*/log.jsonl"):
        with suppress(OSError):
            if log.stat().st_mtime < time.time() - _SESSION_LIFETIME_SECONDS:
                shutil.rmtree(log.parent)
