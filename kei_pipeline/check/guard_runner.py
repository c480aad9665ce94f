"""Run guards on a target of any kind, and create the targets for actions.

An action is a shell command or a write to a file. Only guards check actions; the model never does.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kei_pipeline.check.targets import STDIN, CheckTarget
from kei_pipeline.records import Finding
from kei_pipeline.rulebook.guards.action_matching import FileChange, describe_file_write
from kei_pipeline.rulebook.guards.guard_set import GuardSet
from kei_pipeline.sources.git import list_committed_files
from kei_pipeline.text.encoding import replace_surrogates
from kei_pipeline.workspace import Workspace, real_path

if TYPE_CHECKING:
    from kei_pipeline.sources.git.diffs import ChangedFile

GUARD_KINDS_BY_ACTION = {"command": ("command", "path", "sequence", "commit"), "edit": ("path",)}
"""The kinds of guard that apply to each kind of action."""

_MOVED_CONTEXT_LINES = 2  # neighbouring lines that must move with a violation


@dataclass(frozen=True, kw_only=True)
class ShellCommandTarget(CheckTarget):
    """A shell command. Its text is the command line."""

    root: Path
    folder: str = ""
    """The command's working folder, relative to the root."""


@dataclass(frozen=True, kw_only=True)
class FileChangeTarget(CheckTarget):
    """A file being written, deleted or committed. Its text is the file's path."""

    change: FileChange = field(compare=False)


def run_guards(guards: GuardSet, target: CheckTarget) -> list[Finding]:
    """Return the guards' findings on a target, including those on lines that did not change."""
    if isinstance(target, FileChangeTarget):
        is_outside_root = Workspace.is_outside_root(target.path)
        return [] if is_outside_root else guards.run_on_change(target.change)
    if isinstance(target, ShellCommandTarget):
        return guards.run_on_command(
            target.text,
            path=target.path,
            root=target.root,
            folder=target.folder,
            edited=target.edited,
        )
    findings = guards.run(
        target.text,
        path=target.path,
        kind=target.kind,
        language=target.language,
        facts=target.facts,
        new=target.new,
        added_line=max(target.lines) if target.lines and target.adds_lines else None,
        changed=target.edited,
    )
    if findings and target.removed:
        return _drop_moved_findings(guards, target, findings)
    return findings


def make_command_target(
    workspace: Workspace, line: str, *, edited: Iterable[Path] = (), folder: Path | None = None
) -> CheckTarget:
    """Return the target for a command line that runs in `folder` after edits to some files.

    All paths are absolute. A folder outside the root counts as the root.
    """
    working_folder = real_path(folder) if folder else workspace.root
    is_inside_root = folder is not None and workspace.contains(working_folder)
    return ShellCommandTarget(
        STDIN,
        line,
        "command",
        edited=tuple(_relative_to_root(workspace, path) for path in edited),
        root=workspace.root,
        folder=workspace.relative(working_folder) if is_inside_root else "",
    )


def make_file_edit_target(workspace: Workspace, path: Path) -> CheckTarget:
    """Return the target for a write to an absolute path. The file need not exist."""
    change = describe_file_write(workspace.root, _relative_to_root(workspace, path))
    return _make_file_change_target(change)


def find_protected_changes(guards: GuardSet, files: Sequence["ChangedFile"]) -> list[CheckTarget]:
    """Return a target for each change in a commit that breaks a path guard.

    Moving a file also counts as deleting its former path.
    """
    if not guards.of_kind("path"):
        return []
    paths = [file.path for file in files]
    committed = partial(FileChange, committed=True, changed_with=paths)
    changes = [committed(file.path, new=file.new, deleted=file.deleted) for file in files]
    changes += [committed(file.former_path, deleted=True) for file in files if file.former_path]
    return [_make_file_change_target(change) for change in changes if guards.run_on_change(change)]


def mark_new_files(
    workspace: Workspace, guards: GuardSet, targets: Iterable[CheckTarget]
) -> list[CheckTarget]:
    """Set `new` on the targets where it is unknown. A file is new if it is not in git's HEAD.

    Git is run only if some guard is limited to new files.
    """
    if not any(active.guard.on and not active.guard.checks_actions for active in guards.active):
        return list(targets)
    committed = list_committed_files(workspace.root)
    return [replace(t, new=t.path not in committed) if t.new is None else t for t in targets]


def _make_file_change_target(change: FileChange) -> CheckTarget:
    return FileChangeTarget(change.path, change.path, "edit", lines=frozenset({1}), change=change)


def _relative_to_root(workspace: Workspace, path: Path) -> str:
    if not workspace.contains(path):  # it may lead to the root through a link
        path = real_path(path)
    return replace_surrogates(workspace.relative(path))


def _drop_moved_findings(
    guards: GuardSet, target: CheckTarget, findings: list[Finding]
) -> list[Finding]:
    """Drop the violations that a change only moves or re-indents.

    A violation has moved if the change removes the same lines elsewhere, and they broke the same
    rule there. Each removed violation cancels one finding, so a second copy is still reported.
    """
    lines = _strip_lines(target.text)
    removals = [(removal, _join_lines(_strip_lines(removal.text))) for removal in target.removed]
    removed_violations: dict[str, Counter[tuple[str, str]]] = {}

    def has_moved(finding: Finding) -> bool:
        key, blocks = _violation_key(finding), list(_line_windows_around_finding(finding, lines))
        for removal, text in removals:
            if not any(block in text for block in blocks):
                continue
            if removal.path not in removed_violations:
                keys = map(_violation_key, run_guards(guards, removal))
                removed_violations[removal.path] = Counter(keys)
            if removed_violations[removal.path][key] > 0:
                removed_violations[removal.path][key] -= 1
                return True
        return False

    return [f for f in findings if not (target.checks_finding(f) and has_moved(f))]


def _line_windows_around_finding(finding: Finding, lines: list[str]) -> Iterator[str]:
    """Yield each run of lines that consists of a finding's lines and enough neighbours."""
    size = len(finding.lines) + _MOVED_CONTEXT_LINES
    for start in range(max(finding.line - 1 - _MOVED_CONTEXT_LINES, 0), finding.line):
        block = lines[start : start + size]
        if len(block) == size and block[0] and block[-1]:
            yield _join_lines(block)


def _violation_key(finding: Finding) -> tuple[str, str]:
    return finding.rule.id, " ".join(finding.quote.split())


def _strip_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n")]


def _join_lines(lines: list[str]) -> str:
    """Join lines with a line break at each end, so that a search matches only whole lines."""
    return "\n".join(["", *lines, ""])
