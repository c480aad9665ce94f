"""The Python API: open a workspace, then build, search, pack, check and audit.

Each method returns the same value that its command prints with `--json`. A later release may add
keys to these values, but never removes one.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypedDict, cast

from kei_pipeline import workspace as workspaces
from kei_pipeline.agents.pack_report import build_pack_report
from kei_pipeline.app.audit import audit_workspace
from kei_pipeline.app.build import build_workspace
from kei_pipeline.app.emails import make_brand_check
from kei_pipeline.app.lookup import search_store
from kei_pipeline.check.brand_rules import BrandCheckFactory
from kei_pipeline.check.checker import CheckOptions, check_targets
from kei_pipeline.check.guard_runner import make_command_target, make_file_edit_target
from kei_pipeline.check.target_files import load_default_targets, load_targets_from_paths
from kei_pipeline.check.targets import STDIN, CheckTarget, make_check_target
from kei_pipeline.errors import KeiError
from kei_pipeline.records import TargetKind
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.text.encoding import check_file_size_limit, decode_file_text


class NoticeEntry(TypedDict):
    path: str | None
    line: int | None
    message: str


class FragmentCounts(TypedDict):
    total: int
    new: int
    superseded: int
    unchanged: int
    retired: int


class OutputPaths(TypedDict):
    written: list[str]
    removed: list[str]
    stale: list[str]
    edited: list[str]
    orphaned: list[str]


class BuildResult(TypedDict):
    files: int
    fragments: FragmentCounts
    rules: int
    decisions: int
    outputs: OutputPaths
    warnings: list[NoticeEntry]
    failures: list[NoticeEntry]


class SearchResult(TypedDict):
    id: str
    fragment: str | None
    snippet: str


class PackEntry(TypedDict):
    name: str
    source: str
    reason: str
    tokens: int


class PackResult(TypedDict):
    target: str
    fragments: list[PackEntry]
    left_out: list[PackEntry]
    tokens: int
    rulebook_tokens: int
    markdown: str


class FindingEntry(TypedDict):
    id: str
    ruleId: str
    ruleName: str
    quote: str
    why: str
    statement: str
    fragment: str
    path: str
    line: int
    column: int
    by: Literal["guard", "model"]
    confidence: float
    decisions: list[str]


class UncheckedEntry(TypedDict):
    path: str
    reason: str
    rules: int


class DriftEntry(TypedDict):
    verdict: Literal["in_lane", "off_lane", "unplaceable"]
    intent: str | None
    landed: str | None


class CheckResult(TypedDict):
    findings: list[FindingEntry]
    unchecked: list[UncheckedEntry]
    coverage: float
    grade: int | None
    drift: DriftEntry | None
    warnings: list[NoticeEntry]


class AuditExample(TypedDict):
    commit: str
    path: str
    line: int
    quote: str


class AuditEntry(TypedDict):
    id: str
    source: str
    line: int
    statement: str
    status: Literal["enforced", "muted", "judgement", "unguarded"]
    reason: str
    commits: int
    broken: int
    examples: list[AuditExample]


class AuditResult(TypedDict):
    rules: list[AuditEntry]
    counts: dict[str, int]
    commits: int
    unread: list[str]
    warnings: list[NoticeEntry]


class Rulebook:
    """The rulebook of a workspace.

    Each call reads the files as they are at that moment, and leaves nothing open. Relative paths
    start at the root. Invalid input raises `KeiError`.
    """

    def __init__(self, root: str | Path | None = None, *, allow: Iterable[str | Path] = ()) -> None:
        workspace = workspaces.open_workspace(root, allow)
        self.root = workspace.root
        self._allowed = workspace.allowed

    @property
    def _workspace(self) -> workspaces.Workspace:
        return workspaces.open_workspace(self.root, self._allowed)

    def build(self, *, targets: Iterable[str] = (), check: bool = False) -> BuildResult:
        """Read the sources into the store, and write the agent and rule files.

        `targets` are more tools to write files for. With `check`, nothing is written. An agent that
        cannot be assembled is listed under "failures".
        """
        return cast(
            BuildResult, build_workspace(self._workspace, targets=targets, check=check).as_json()
        )

    def search(self, query: str, *, limit: int = 20) -> list[SearchResult]:
        """Return the rules, decisions and fragments that match a query, best match first."""
        with open_synced_store(self._workspace) as (store, _):
            return cast(list[SearchResult], search_store(store, query, limit))

    def pack(
        self, *, agent: str | None = None, path: str | Path | None = None, task: str | None = None
    ) -> PackResult:
        """Return the fragments selected for an agent, or for a path, a task description or both."""
        workspace, file = self._workspace, None if path is None else str(path)
        with open_synced_store(workspace) as (store, _):
            report = build_pack_report(store, workspace, agent=agent, path=file, task=task)
        return cast(PackResult, report.as_json() | {"markdown": report.markdown})

    def check(
        self,
        *files: str | Path,
        use_model: bool = True,
        brand: str | None = None,
        blueprint: str | Path | None = None,
    ) -> CheckResult:
        """Check files and folders. Without any, check those in the `check.paths` setting.

        HTML and MJML emails are also checked against `brand`, and section by section if there is
        a `blueprint`.
        """
        workspace, brand_check = self._workspace, self._make_brand_check(brand, blueprint)
        if not files:
            targets = load_default_targets(workspace)
            return self._run_check(targets, use_model, brand_check, is_all=True)
        paths = [workspace.absolute(file) for file in files]
        return self._run_check(load_targets_from_paths(workspace, paths), use_model, brand_check)

    def check_text(
        self,
        text: str,
        *,
        path: str | Path | None = None,
        kind: TargetKind | None = None,
        use_model: bool = True,
        brand: str | None = None,
        blueprint: str | Path | None = None,
    ) -> CheckResult:
        """Check a text as if it were the file at `path`, which need not exist.

        The kinds "command" and "edit" are the same as `check_command(text)` and `check_edit(path)`.
        """
        if kind == "command":
            return self.check_command(text)
        if kind == "edit":
            return self.check_edit(path or text)
        workspace = self._workspace
        name = workspace.relative(workspace.absolute(path)) if path else STDIN
        target = make_check_target(name, _normalize_input_text(text, name), kind=kind)
        return self._run_check([target], use_model, self._make_brand_check(brand, blueprint))

    def check_command(self, line: str, *, edited: Iterable[str | Path] = ()) -> CheckResult:
        """Check a shell command without running it. `edited` lists the files edited before it."""
        workspace = self._workspace
        paths = map(workspace.absolute, [edited] if isinstance(edited, str) else edited)
        target = make_command_target(workspace, _normalize_input_text(line, STDIN), edited=paths)
        return self._run_check([target], use_model=False)

    def check_edit(self, path: str | Path) -> CheckResult:
        """Check whether an agent may write the file at `path`, which need not exist."""
        if not str(path).strip():
            raise KeiError("the path is empty; give the path of the file to write")
        workspace = self._workspace
        target = make_file_edit_target(workspace, workspace.absolute(path))
        return self._run_check([target], use_model=False)

    def audit(self, *, write: bool = False) -> AuditResult:
        """Return whether each rule is enforced, and how often recent commits broke it.

        With `write`, derived guards that fire too often are recorded as muted in `guards.toml`.
        """
        return cast(AuditResult, audit_workspace(self._workspace, write=write).as_json())

    def _make_brand_check(
        self, brand: str | None, blueprint: str | Path | None
    ) -> BrandCheckFactory:
        return make_brand_check(brand, self._workspace.absolute(blueprint) if blueprint else None)

    def _run_check(
        self,
        targets: list[CheckTarget],
        use_model: bool,
        brand_check: BrandCheckFactory | None = None,
        is_all: bool = False,
    ) -> CheckResult:
        options = CheckOptions(model=use_model, brand_check=brand_check)
        report = check_targets(self._workspace, targets, options, covers_workspace=is_all)
        return cast(CheckResult, report.as_json())


def open_workspace(root: str | Path | None = None, *, allow: Iterable[str | Path] = ()) -> Rulebook:
    """Open the workspace at `root`, or the one that the `kei` command would find.

    `allow` lists paths outside the root that kei may use, as the `--allow` flag does.
    """
    return Rulebook(root, allow=allow)


def _normalize_input_text(text: str, name: str) -> str:
    """Apply the size limit, the checks and the line ends of a file to a text."""
    return decode_file_text(check_file_size_limit(text.encode(errors="replace"), name), name)
