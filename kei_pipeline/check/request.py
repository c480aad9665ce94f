"""The entry points of checking: one `kei check` command, and a check of the whole workspace."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from kei_pipeline.check.brand_rules import BrandCheckFactory
from kei_pipeline.check.checker import (
    Checker,
    CheckOptions,
    check_and_save,
    check_targets,
    save_check_report,
)
from kei_pipeline.check.formats import format_report_as_text
from kei_pipeline.check.guard_runner import make_command_target, make_file_edit_target
from kei_pipeline.check.report import CheckReport
from kei_pipeline.check.target_files import (
    RuleFileDetector,
    drop_skipped_files,
    load_default_targets,
    load_targets_from_paths,
    read_configured_files,
    read_stdin_target,
)
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import make_state_dir, write_file
from kei_pipeline.records import ProgressCallback, TargetKind, ignore_progress
from kei_pipeline.roots import REEF_FILE
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.rulebook.sync import load_sync_warnings
from kei_pipeline.store import Store
from kei_pipeline.workspace import Workspace


@dataclass(frozen=True, slots=True)
class CheckRequest:
    """What `kei check` was asked to check. All paths are absolute."""

    files: tuple[Path, ...] = ()
    piped: BinaryIO | None = None
    """Standard input, if it is to be checked."""
    kind: TargetKind | None = None
    edited: tuple[Path, ...] = ()
    """For a command, the files that were edited before it."""
    staged: bool = False
    revisions: str | None = None
    message_file: Path | None = None
    intent: str | None = None
    placement: Path | None = None
    folder: Path | None = None
    """For a command, its working folder. The default is the root."""

    @property
    def is_for_git(self) -> bool:
        """Whether the input is a commit, the staged changes or a commit message."""
        return self.staged or self.revisions is not None or self.message_file is not None


@dataclass(frozen=True)
class WorkspaceCheckResult:
    report: CheckReport
    files: tuple[Path, ...]
    """The files that the report was written to: first as text, then as JSON."""


def run_check(workspace: Workspace, request: CheckRequest, options: CheckOptions) -> CheckReport:
    """Run the requested check, and save its report.

    Named files limit a check of git changes to those files. With no input at all, the files of
    `paths` under [check] are checked.
    """
    _validate_request(request)
    # Git hooks wait for this command, so the code for git and drift is imported only when needed.
    message_file = request.message_file
    is_message_only = request == CheckRequest(message_file=message_file)
    if message_file and is_message_only and not workspace.locate(REEF_FILE).exists():
        from kei_pipeline.check.commit_message import check_commit_message

        return check_commit_message(workspace, message_file, options)

    targets = [] if request.is_for_git else _load_check_targets(workspace, request)
    if not request.is_for_git and request.intent is None and request.placement is None:
        return check_targets(
            workspace, targets, options, covers_workspace=request == CheckRequest()
        )

    from kei_pipeline.check.changes import GitChangeChecker

    def check(store: Store) -> CheckReport:
        only = request.files if request.is_for_git else ()
        checker = GitChangeChecker(
            store, workspace, options, request.intent, request.placement, only
        )
        if request.revisions is not None:
            return checker.check_commits(request.revisions)
        if request.is_for_git:
            return checker.check_pending_commit(request.staged, message_file)
        return checker.check_texts(targets)

    return check_and_save(workspace, check)


def check_workspace(
    workspace: Workspace,
    progress: ProgressCallback = ignore_progress,
    brand_check: BrandCheckFactory | None = None,
) -> WorkspaceCheckResult:
    """Check the files of `paths` under [check], and write the report to the state folder."""
    with open_synced_store(workspace) as (store, _):
        return check_configured_files(
            store, workspace, read_configured_files(workspace), progress, brand_check
        )


def check_configured_files(
    store: Store,
    workspace: Workspace,
    files: Iterable[CheckTarget],
    progress: ProgressCallback = ignore_progress,
    brand_check: BrandCheckFactory | None = None,
) -> WorkspaceCheckResult:
    """As `check_workspace`, with a synced store and the result of `read_configured_files`."""
    targets = drop_skipped_files(workspace, files, RuleFileDetector(store, workspace).is_rule_file)
    options = CheckOptions(progress=progress, brand_check=brand_check)
    report = Checker(store, workspace, options).check(targets)
    save_check_report(store, workspace, replace(report, covers_workspace=True))
    report = report.with_warnings(load_sync_warnings(store))
    folder = make_state_dir(workspace.state_dir) / "reports"
    contents = {
        workspace.locate(folder / "check.txt"): format_report_as_text(report),
        workspace.locate(folder / "check.json"): json.dumps(report.as_json(), indent=2) + "\n",
    }
    for path, content in contents.items():
        write_file(path, content)
    return WorkspaceCheckResult(report, tuple(contents))


def _validate_request(request: CheckRequest) -> None:
    if request.edited and request.kind != "command":
        raise KeiError("--edited requires --kind command")
    if not request.is_for_git:
        return
    if request.piped or request.kind:
        raise KeiError("'-' and --kind go with files, not with --staged, --commit or --commit-msg")
    if request.revisions is not None and (request.staged or request.message_file):
        raise KeiError("--commit cannot be used with --staged or --commit-msg")
    if request.files and request.revisions is None and not request.staged:
        raise KeiError("--commit-msg takes no files; add --staged to check their staged changes")


def _load_check_targets(workspace: Workspace, request: CheckRequest) -> list[CheckTarget]:
    if request.kind == "command":
        if request.piped is None or request.files:
            raise KeiError("--kind command reads the command from standard input; pass only '-'")
        line = read_stdin_target(request.piped).text
        return [make_command_target(workspace, line, edited=request.edited, folder=request.folder)]
    if request.kind == "edit":
        if request.piped or not request.files:
            raise KeiError("--kind edit requires the path of the file to be written")
        return [make_file_edit_target(workspace, path) for path in request.files]

    if request.piped is None and not request.files:
        targets = load_default_targets(workspace, request.kind)
        globs = ", ".join(workspace.settings.check_paths) or "`paths` under [check]"
        problem = f"no file was given, and no file matches {globs}"
    else:
        targets = load_targets_from_paths(workspace, request.files, request.kind)
        if request.piped:
            targets.append(read_stdin_target(request.piped, request.kind))
        problem = "the folder contains no prose or code files"
    if not targets:
        raise KeiError(f"nothing to check: {problem}")
    return targets
