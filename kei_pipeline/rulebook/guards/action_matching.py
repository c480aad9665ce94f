"""Test actions against guards: shell commands and changes to files."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from kei_pipeline.roots import find_nearest_with
from kei_pipeline.rulebook.guards.checked_text import CheckedText
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.shell import UNKNOWN_PATH_PREFIXES, ShellCommand
from kei_pipeline.rulebook.guards.text_matching import (
    GuardHit,
    compile_guard_regex,
    find_guard_violations,
)
from kei_pipeline.text.globs import path_matcher
from kei_pipeline.text.lines import LineIndex

MISSING_COMMAND = "a required command has not run since the last edit"

_ANY_FILE = "_"  # a placeholder for any file in a folder
_WILDCARDS = re.compile(r"\*+|\?")


class FileChange(NamedTuple):
    """A file that an agent writes, or that a commit changes."""

    path: str
    new: bool = False
    deleted: bool = False
    committed: bool = False
    changed_with: Collection[str] | None = None
    """All the paths that the commit changes, if they are known."""
    link_target: str = ""
    """The path that is really written, if a symbolic link redirects the write."""


def describe_file_write(root: Path, path: str, *, deleted: bool = False) -> FileChange:
    """Describe a write to a path relative to the root. A wildcard refers to existing files."""
    new = not (deleted or os.path.lexists(root / path) or _WILDCARDS.search(path))
    real = next(_relative_to_root(root, [os.path.realpath(root / path)]), path)
    return FileChange(path, new, deleted, link_target="" if deleted or real == path else real)


def expand_file_change(guard: Guard, change: FileChange) -> Iterator[FileChange]:
    """Yield the change, the write to a link's target, and guarded files in a deleted folder."""
    yield change
    if change.link_target:
        yield change._replace(path=change.link_target)
    if change.deleted and not change.committed:
        folder = change.path.removesuffix(f"/{_ANY_FILE}") + "/"
        inside = (glob for glob in guard.paths if glob.startswith(folder))
        yield from (change._replace(path=_WILDCARDS.sub(_ANY_FILE, glob)) for glob in inside)


def explain_path_violation(guard: Guard, change: FileChange) -> str | None:
    """Return why the change violates a path guard, or None if it does not."""
    event = _matching_file_event(guard, change)
    if event is None or not protects_path(guard, change.path):
        return None
    if guard.unless_changed:
        others = change.changed_with
        if others is None or any(map(path_matcher(guard.unless_changed), others)):
            return None
        return guard.why or f"changes without {' or '.join(guard.unless_changed)}"
    verb = "deletes" if change.deleted else {"edit": "writes"}.get(event, f"{event}s")
    return guard.why or f"{verb} {change.path}"


def protects_path(guard: Guard, path: str) -> bool:
    if not guard.covers(path) or _matches_any(guard.unless, [path]):
        return False
    return not guard.pattern or _matches_any(guard.pattern, [path])


def find_command_violations(
    guard: Guard, line: str, commands: Iterable[ShellCommand]
) -> Iterator[GuardHit]:
    """Yield the violations of a command guard in a shell line and its parsed commands."""
    tested = guard._replace(match_case=True, unless="")
    if guard.whole_text:
        if not _matches_any(guard.unless, [line]):
            yield from find_guard_violations(tested, CheckedText(line, "command"))
        return
    for command in commands:
        forms = _command_texts_to_match(guard, command)
        violates = any(
            find_guard_violations(tested, CheckedText(form, "command")) for form in forms
        )
        if violates and not _matches_any(guard.unless, forms):
            yield GuardHit(command.start, command.end, guard.why or f"runs `{forms[0][:60]}`")


def list_trigger_patterns(guard: Guard) -> list[str]:
    """Return patterns of which one matches each command that a command or sequence guard finds."""
    if guard.kind == ("sequence",):
        return [guard.before] if guard.before else []
    if guard.when and not guard.code_only:
        return [guard.when]
    if guard.code_only or guard.required or guard.must_match or guard.has_limits:
        return [""]
    words = (max(re.findall(r"\w+", term, re.ASCII), key=len, default="") for term in guard.terms)
    return [*words, guard.pattern] if guard.pattern else list(words)


def find_script_violations(
    guard: Guard, script: str, commands: Iterable[ShellCommand]
) -> Iterator[GuardHit]:
    """In a script, `whole_text` reads only the lines that have a command, and skips comments."""
    if not guard.whole_text:
        yield from find_command_violations(guard, script, commands)
        return
    lines = LineIndex(script)
    spans = dict.fromkeys(lines.expand_to_lines(command.start, command.end) for command in commands)
    for start, end in spans:
        for hit in find_command_violations(guard, script[start:end], ()):
            yield hit._replace(start=start + hit.start, end=start + hit.end)


def find_command_order_violations(
    guard: Guard, commands: Iterable[ShellCommand], editing: Collection[ShellCommand], due: bool
) -> Iterator[GuardHit]:
    """Yield the commands that run before the guard's required command.

    `editing` lists the commands that edit guarded files. `due` is true if an earlier edit already
    requires the command.
    """
    for command in commands:
        if _matches_any(guard.run, _command_texts_to_match(guard, command)):
            due = False
        elif due and _matches_any(guard.before, _command_texts_to_match(guard, command)):
            why = guard.why or MISSING_COMMAND
            yield GuardHit(command.start, command.end, why)
        else:
            due = due or command in editing


def runs_required_command(guard: Guard, commands: Iterable[ShellCommand]) -> bool:
    return any(
        _matches_any(guard.run, _command_texts_to_match(guard, command)) for command in commands
    )


def runs_dependent_command(guard: Guard, commands: Iterable[ShellCommand]) -> bool:
    """Return whether one of the commands has to wait for the guard's required command."""
    return any(
        _matches_any(guard.before, _command_texts_to_match(guard, command)) for command in commands
    )


def select_commands_for_root(commands: Iterable[ShellCommand], root: Path) -> list[ShellCommand]:
    """Leave out the commands that run in another repository, whose commits are not this one's."""
    own = find_nearest_with(".git", str(root))
    return [
        command
        for command in commands
        if find_nearest_with(".git", os.path.realpath(root / command.working_folder)) in (own, None)
    ]


def find_files_changed_by_command(command: ShellCommand, root: Path) -> list[FileChange]:
    """Return the files under the root that a command writes, deletes or stages."""
    changes = []
    for write in command.writes:
        is_folder = write.path.endswith("/") or _is_folder(root, write.path)
        inside = write.names or (_ANY_FILE,)
        paths = [posixpath.join(write.path, name) for name in inside] if is_folder else [write.path]
        for path in _relative_to_root(root, paths):
            file = f"{path}/{_ANY_FILE}" if _is_folder(root, path) else path
            changes.append(describe_file_write(root, file, deleted=write.deleted))
    for path in _relative_to_root(root, command.staged_paths):
        if not _is_folder(root, path):
            changes.append(FileChange(path, committed=True))
    return changes


def _matching_file_event(guard: Guard, change: FileChange) -> str | None:
    on = guard.on or (("commit",) if guard.unless_changed else ("edit",))
    if change.committed:
        events = {
            # Deleting a file that must not be committed is the fix, unless edits are also banned.
            "commit": not change.deleted or "edit" in on,
            "create": change.new and not guard.ask,  # by now, the user has approved it
        }
    else:
        events = {"create": change.new, "edit": True}
    return next((event for event, happens in events.items() if happens and event in on), None)


def _command_texts_to_match(guard: Guard, command: ShellCommand) -> list[str]:
    return [command.as_written] if guard.as_written and command.words else command.forms


def _relative_to_root(root: PurePath, paths: Sequence[str]) -> Iterator[str]:
    """Skip paths outside the root, and paths that start with a variable and so are unknown."""
    prefix = root.as_posix().rstrip("/") + "/"
    for path in paths:
        absolute = posixpath.normpath((root / path).as_posix())
        if absolute.startswith(prefix) and not path.startswith(UNKNOWN_PATH_PREFIXES):
            yield absolute.removeprefix(prefix)


def _is_folder(root: Path, path: str) -> bool:
    return os.path.isdir(root / path)


def _matches_any(pattern: str, texts: Iterable[str]) -> bool:
    return bool(pattern) and any(map(compile_guard_regex(pattern, True).search, texts))
