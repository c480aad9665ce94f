"""Run guards on work that the team has already accepted: recent commits and the current files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from kei_pipeline.check.changes import commit_label, make_diff_targets
from kei_pipeline.check.guard_runner import find_protected_changes, run_guards
from kei_pipeline.check.suppression import FindingSuppressor
from kei_pipeline.check.target_files import RuleFileDetector
from kei_pipeline.check.targets import CheckTarget, make_check_target
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.records import Finding, ProgressCallback, ignore_progress
from kei_pipeline.rulebook.guards.guard_set import ActiveGuard, GuardSet
from kei_pipeline.sources.git import list_committed_files
from kei_pipeline.sources.git.commits import (
    PastCommit,
    is_git_generated_message,
    read_recent_commits,
)
from kei_pipeline.sources.git.diffs import ChangedFile, read_changed_files
from kei_pipeline.sources.project import list_project_files
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.store import Store
from kei_pipeline.workspace import Workspace

RECENT_COMMITS = 200
MAX_FILES = 200  # per commit, and per guard in the working tree
MAX_CHARACTERS = 200_000  # longer files are skipped

_CONTEXT_LINES = 2
_KEI_FILES = re.compile(
    r"^(?:guards\.toml|kei\.toml|reef\.json|\.kei/.*)$|\.(?:request|answer)\.\w+$"
)


class BacktestViolation(NamedTuple):
    """A finding in accepted work."""

    finding: Finding
    target: CheckTarget
    commit: PastCommit | None = None
    """None for a finding in the working tree."""

    @property
    def location(self) -> str:
        sha = f"{self.commit.sha[:8]} " if self.commit else ""
        if self.target.kind == "commit":
            return f"{sha}(message)"
        line = "" if self.target.is_action else f":{self.finding.line}"
        return f"{sha}{self.finding.path}{line}"

    @property
    def context(self) -> list[str]:
        """The lines of the finding, with a few lines above and below."""
        start = max(self.finding.line - 1 - _CONTEXT_LINES, 0)
        end = self.finding.lines[-1] + _CONTEXT_LINES
        return self.target.text.split("\n")[start:end]


class GuardBacktester:
    """Runs sets of guards on one repository. Commits and files are read once, on first use."""

    def __init__(
        self, store: Store, workspace: Workspace, progress: ProgressCallback = ignore_progress
    ) -> None:
        self._workspace, self._progress = workspace, progress
        self._rule_files = RuleFileDetector(store, workspace)
        self._suppressor = FindingSuppressor(store, workspace)
        self._commit_cache: dict[str, tuple[list[ChangedFile], list[CheckTarget]]] = {}
        self._file_cache: dict[str, CheckTarget | None] = {}

    @cached_property
    def commits(self) -> list[PastCommit]:
        return read_recent_commits(self._workspace.root, RECENT_COMMITS)

    @cached_property
    def paths(self) -> list[str]:
        """The committed files, or all files if nothing is committed, without kei's own files."""
        files = list_committed_files(self._workspace.root) or list_project_files(self._workspace)
        return sorted(path for path in files if not _KEI_FILES.search(path))

    def run_on_commits(
        self, guards: GuardSet, commits: Sequence[PastCommit] | None = None
    ) -> list[BacktestViolation]:
        """Return what `kei check --commit` finds in each commit. The default is the recent ones."""
        if not any(map(can_backtest, guards.active)):
            return []
        commits = self.commits if commits is None else commits
        violations: list[BacktestViolation] = []
        for done, commit in enumerate(commits):
            self._progress(done, len(commits), "testing guards on recent commits")
            files, targets = self._read_commit(commit)
            protected = find_protected_changes(guards, files)
            violations += self._find_violations(guards, [*targets, *protected], commit)
        return violations

    def run_on_files(self, guards: GuardSet) -> list[BacktestViolation]:
        """Return the findings in a repeatable sample of the files that each guard applies to."""
        paths: set[str] = set()
        for active in guards.active:
            matching = (t.path for t in self._shuffled_files if _applies_to_file(active, t))
            paths.update(islice(matching, MAX_FILES))
        targets = filter(None, map(self._read_file, sorted(paths, key=digest)))
        return list(self._find_violations(guards, targets))

    def _find_violations(
        self, guards: GuardSet, targets: Iterable[CheckTarget], commit: PastCommit | None = None
    ) -> Iterator[BacktestViolation]:
        for target in targets:
            if findings := run_guards(guards, target):
                kept, _ = self._suppressor.apply(target, findings)
                yield from (BacktestViolation(finding, target, commit) for finding in kept)

    @cached_property
    def _shuffled_files(self) -> list[CheckTarget]:
        """A target without text for each file, ordered by the hash of its path."""
        return [make_check_target(path, "") for path in sorted(self.paths, key=digest)]

    def _read_commit(self, commit: PastCommit) -> tuple[list[ChangedFile], list[CheckTarget]]:
        """Return a commit's files, without their text to save memory, and its targets."""
        if commit.sha not in self._commit_cache:
            files = []
            with suppress(KeiError):  # a partial clone may not have the old contents
                files = read_changed_files(self._workspace.root, commit.parents, commit.sha)
            edited = (
                file for file in files if file.lines and self._can_check(file.path, file.text)
            )
            targets = make_diff_targets(islice(edited, MAX_FILES), files)
            if not is_git_generated_message(commit.message):
                label, paths = commit_label(commit.sha), tuple(file.path for file in files)
                targets.append(CheckTarget(label, commit.message, "commit", edited=paths))
            files = [replace(file, text="", removed="") for file in files]
            self._commit_cache[commit.sha] = files, targets
        return self._commit_cache[commit.sha]

    def _read_file(self, path: str) -> CheckTarget | None:
        if path not in self._file_cache:
            self._file_cache[path] = None
            with suppress(KeiError):  # the file is binary or has been deleted
                text = read_text(self._workspace.locate(path), path)
                if self._can_check(path, text):
                    self._file_cache[path] = replace(make_check_target(path, text), new=False)
        return self._file_cache[path]

    def _can_check(self, path: str, text: str) -> bool:
        return len(text) <= MAX_CHARACTERS and not self._rule_files.is_rule_file(path, text)


def can_backtest(active: ActiveGuard) -> bool:
    """Return whether commits can break a guard. Git records neither commands nor agents' edits."""
    guard = active.guard
    if guard.kind == ("path",):
        return bool({"create", "commit"}.intersection(guard.on) or guard.unless_changed)
    return not guard.checks_actions or (guard.kind == ("command",) and bool(guard.paths))


def _applies_to_file(active: ActiveGuard, target: CheckTarget) -> bool:
    guard = active.guard
    if guard.on or (guard.language and target.language not in guard.language):
        return False
    checks_scripts = "command" in guard.kind and bool(guard.paths)
    reads_file = checks_scripts or guard.reads(target.kind, target.language)
    return reads_file and active.covers(target.path)
