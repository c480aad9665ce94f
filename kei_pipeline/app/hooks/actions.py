"""Check a command or a write before it happens, and record a command after it has run."""

import os
from pathlib import Path

from kei_pipeline.app.hooks.events import HookReply
from kei_pipeline.app.hooks.originals import save_original
from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.app.hooks.session import ACTION_SUBJECT
from kei_pipeline.records import Finding
from kei_pipeline.rulebook.guards.action_matching import (
    FileChange,
    describe_file_write,
    find_files_changed_by_command,
    runs_dependent_command,
    runs_required_command,
    select_commands_for_root,
)
from kei_pipeline.rulebook.guards.shell import parse_shell
from kei_pipeline.sources.file_times import read_change_time

COMMAND_LABEL = "<command>"


def check_action(run: HookRun) -> HookReply:
    changes, findings = _check_command(run) if run.event.command else _check_writes(run)
    if findings or run.session.list_open_findings(ACTION_SUBJECT):
        from kei_pipeline.app.hooks.findings import report_action

        reply = report_action(run, findings)
    else:
        reply = HookReply()
    if reply.decision != "deny":
        _save_originals(run, changes)
    return reply


def record_command(run: HookRun) -> None:
    """Record the files that a shell line wrote and the required commands that it ran, in order."""
    required = {active.guard.run: active.guard for active in run.index.guards.of_kind("sequence")}
    root = Path(run.workspace.root)
    commands = parse_shell(run.event.command, _find_working_folder(run))
    local = select_commands_for_root(commands, root)
    for command in commands:
        for change in find_files_changed_by_command(command, root):
            if not change.committed:
                run.session.add("edit", path=change.path, deleted=change.deleted)
        for pattern, guard in required.items() if command in local else ():
            if runs_required_command(guard, [command]) and not run.event.has_failed():
                run.session.add("run", pattern=pattern)


def _check_command(run: HookRun) -> tuple[list[FileChange], list[Finding]]:
    line, root, folder = run.event.command, Path(run.workspace.root), _find_working_folder(run)
    commands = parse_shell(line, folder)
    if any(runs_dependent_command(a.guard, commands) for a in run.index.guards.of_kind("sequence")):
        from kei_pipeline.app.hooks.turns import read_turn_changes

        read_turn_changes(run)  # logs what scripts have edited
    findings = run.index.guards.run_on_command(
        line,
        path=COMMAND_LABEL,
        root=root,
        folder=folder,
        edited=run.session.list_edits(),
        edited_since_run=run.session.list_edits_since_run,
    )
    return [c for each in commands for c in find_files_changed_by_command(each, root)], findings


def _check_writes(run: HookRun) -> tuple[list[FileChange], list[Finding]]:
    changes = [
        describe_file_write(Path(run.workspace.root), path, deleted=edit.deleted)
        for edit in run.event.edits
        if (path := run.workspace.relative(edit.path)) and not os.path.isabs(path)
    ]
    return changes, [f for change in changes for f in run.index.guards.run_on_change(change)]


def _find_working_folder(run: HookRun) -> str:
    """Return the command's folder. It stays absolute, so that one outside the root is outside."""
    return Path(os.path.realpath(run.event.cwd)).as_posix()


def _save_originals(run: HookRun, changes: list[FileChange]) -> None:
    """Save each file that this turn is about to change for the first time."""
    turn = run.session.turn
    for change in changes:
        path = change.link_target or change.path
        changed = read_change_time(os.path.join(run.workspace.root, path))
        if turn and changed and changed < turn["time"] and not change.committed:
            save_original(run, path)
