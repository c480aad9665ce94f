"""Check commits and staged changes: the message, and only the lines that changed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kei_pipeline.check.checker import CheckOptions
from kei_pipeline.check.commit_message import CommitMessageFile
from kei_pipeline.check.drift.detection import (
    ChangeTargetGroup,
    DriftChecker,
    DriftResult,
    extract_changed_texts,
)
from kei_pipeline.check.drift.placement import ChangedText, read_lane_placement_file
from kei_pipeline.check.guard_runner import find_protected_changes
from kei_pipeline.check.report import CheckReport
from kei_pipeline.check.target_files import RuleFileDetector
from kei_pipeline.check.targets import COMMIT_LABEL_PREFIX, STDIN, CheckTarget, make_check_target
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.outputs.markers import blank_generated_region
from kei_pipeline.roots import REEF_FILE
from kei_pipeline.sources.git import find_repository_root
from kei_pipeline.sources.git.commits import (
    GitRevision,
    find_commit_range_bases,
    is_git_generated_message,
    read_next_commit_parents,
    read_revisions,
)
from kei_pipeline.sources.git.diffs import ChangedFile, read_changed_files
from kei_pipeline.store import Store
from kei_pipeline.workspace import Workspace, real_path

_NO_REEF_WARNING = Notice(
    None, None, f"the intent is ignored because there is no {REEF_FILE}; `kei init` creates one"
)
_SHALLOW_CLONE_REASON = (
    "the commit's parent is missing from this shallow clone, so its changes are unknown; "
    "run `git fetch --unshallow`"
)


class GitChangeChecker:
    """Reads changes from git, detects drift if there is a reef, and checks them.

    `intent` replaces the commit message for drift detection. `placement_file` replaces drift
    detection with another tool's result. `only` limits the check to some files or folders.
    """

    def __init__(
        self,
        store: Store,
        workspace: Workspace,
        options: CheckOptions,
        intent: str | None = None,
        placement_file: Path | None = None,
        only: Sequence[Path] = (),
    ) -> None:
        self._store, self._workspace = store, workspace
        self._intent, self._placement_file = intent, placement_file
        self._only = [real_path(path.absolute().parent) / path.name for path in only]
        self._checker = DriftChecker(store, workspace, options)

    def check_texts(self, targets: list[CheckTarget]) -> CheckReport:
        """Check whole texts as if they were one change."""
        texts = [ChangedText(None if t.path == STDIN else t.path, t.text) for t in targets]
        return self._check([ChangeTargetGroup(targets, self._detect_drift("", texts))])

    def check_commits(self, revisions: str) -> CheckReport:
        """Check one commit or a range.

        Each file is checked once, as it is at the end of the range, together with the newest commit
        that changed it.
        """
        root = self._workspace.root
        commits = read_revisions(root, revisions)
        if not commits:
            return self._check([ChangeTargetGroup([])])
        if any(commit.is_shallow_boundary for commit in commits):
            report = self._check(
                [ChangeTargetGroup(_make_message_targets(commit)) for commit in commits]
            )
            return report.with_warnings([ErrorNotice(None, None, _SHALLOW_CLONE_REASON)])

        files = read_changed_files(root, find_commit_range_bases(commits), commits[0].sha)
        unassigned = {target.path: target for target in self._make_file_targets(files)}
        is_range = len(commits) > 1
        needs_each_diff = self._checker.has_reef or self._checker.guards.needs_changed_files
        groups = []
        for commit in commits:
            own_files = files
            if is_range and needs_each_diff:
                own_files = read_changed_files(root, commit.parents, commit.sha)
            own_paths = tuple(file.path for file in own_files)
            drift = self._detect_drift(commit.message, extract_changed_texts(own_files))
            if drift and is_range:
                drift = replace(drift, commit=commit_label(commit.sha))
            paths = tuple(unassigned) if commit is commits[-1] else own_paths
            texts = [unassigned.pop(path) for path in paths if path in unassigned]
            groups.append(
                ChangeTargetGroup([*_make_message_targets(commit, own_paths), *texts], drift)
            )
        return self._check([*groups, *self._make_path_guard_groups(files)])

    def check_pending_commit(self, staged: bool, message_file: Path | None) -> CheckReport:
        """Check the staged changes, the message file, or both.

        Drift detection reads the staged changes even if only the message is checked.
        """
        root = self._workspace.root
        needs_diff = staged or (self._checker.has_reef and find_repository_root(root))
        files = read_changed_files(root, read_next_commit_parents(root), None) if needs_diff else []
        targets = self._make_file_targets(files) if staged else []
        path_groups = self._make_path_guard_groups(files) if staged else []
        if message_file is None:
            drift = self._detect_drift("", extract_changed_texts(files))
            return self._check([ChangeTargetGroup(targets, drift), *path_groups])
        file = CommitMessageFile(self._workspace, message_file)
        drift = self._detect_drift(file.message.text, extract_changed_texts(files))
        report = self._check(
            [ChangeTargetGroup([*file.make_targets(), *targets], drift), *path_groups]
        )
        return file.restore_line_numbers(report)

    def _make_file_targets(self, files: Sequence[ChangedFile]) -> list[CheckTarget]:
        rule_files = RuleFileDetector(self._store, self._workspace)

        def should_check(file: ChangedFile) -> bool:
            if not (file.lines or file.unreadable):
                return False
            if self._workspace.root / file.path in self._only:
                return True
            return self._is_selected(file.path) and not rule_files.is_rule_file(
                file.path, file.text
            )

        return make_diff_targets(filter(should_check, files), files)

    def _make_path_guard_groups(self, files: Sequence[ChangedFile]) -> list[ChangeTargetGroup]:
        """Return the changes that break path guards, which also cover binary and rule files."""
        protected = find_protected_changes(self._checker.guards, files)
        targets = [target for target in protected if self._is_selected(target.path)]
        return [ChangeTargetGroup(targets)] if targets else []

    def _is_selected(self, path: str) -> bool:
        return not self._only or any(map((self._workspace.root / path).is_relative_to, self._only))

    def _detect_drift(self, message: str, texts: Iterable[ChangedText]) -> DriftResult | None:
        detector = self._checker.detector
        if self._placement_file:
            return detector.describe_placement(
                read_lane_placement_file(self._placement_file, detector.reef)
            )
        return detector.detect(self._intent or message, texts) if self._checker.has_reef else None

    def _check(self, groups: Sequence[ChangeTargetGroup]) -> CheckReport:
        report = self._checker.check(groups)
        if self._intent and not (self._checker.has_reef or self._placement_file):
            return replace(report, warnings=(*report.warnings, _NO_REEF_WARNING))
        return report


def commit_label(sha: str) -> str:
    """Return the name that takes the place of a path in findings on a commit's message."""
    return f"{COMMIT_LABEL_PREFIX}{sha[:12]}"


def make_diff_targets(
    checked_files: Iterable[ChangedFile], all_files: Iterable[ChangedFile]
) -> list[CheckTarget]:
    """Return targets for the changed lines of some of the files of a change.

    `all_files` is used to recognize lines that moved between files. A renamed file is not new.
    """
    removed = tuple(
        replace(make_check_target(file.former_path or file.path, file.removed), new=False)
        for file in all_files
        if file.removed
    )
    return [
        replace(
            make_check_target(file.path, blank_generated_region(file.text), file.lines),
            unreadable=file.unreadable,
            new=file.new and not file.former_path,
            adds_lines=file.growth > 0,
            removed=removed,
        )
        for file in checked_files
    ]


def _make_message_targets(
    commit: GitRevision, changed_paths: tuple[str, ...] = ()
) -> list[CheckTarget]:
    """Return the message unless git wrote it, and a placeholder if the diff is not available."""
    label = commit_label(commit.sha)
    targets = []
    if not is_git_generated_message(commit.message, merge=len(commit.parents) > 1):
        targets.append(CheckTarget(label, commit.message, "commit", edited=changed_paths))
    if commit.is_shallow_boundary:
        targets.append(CheckTarget(f"{label}:diff", "", "code", unreadable=_SHALLOW_CLONE_REASON))
    return targets
