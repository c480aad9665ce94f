"""Collect what a scan could not read, and tell the team's rules from everything else."""

from collections.abc import Container

from kei_pipeline.errors import KeiError
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.sources.git.checkout import find_paths_not_checked_out, is_within
from kei_pipeline.text.globs import path_matcher
from kei_pipeline.workspace import Workspace, real_path

_PERSONAL_SUFFIXES = (".local.md", "AGENTS.override.md")


class ScanProblems:
    """The warnings and unreadable paths of one scan. `ignored` are the paths that git ignores."""

    def __init__(self, workspace: Workspace, ignored: Container[str] = ()) -> None:
        self._workspace, self._ignored = workspace, ignored
        self.is_excluded = path_matcher(workspace.settings.exclude)
        self.unreadable: set[str] = set()
        self.missing: set[str] = set()
        self.warnings: list[Notice] = []
        self.absent: dict[Notice, str] = {}
        """Each warning about a rule source of the team, with the path of that source."""

    def is_personal(self, path: str) -> bool:
        return path in self._ignored or path.endswith(_PERSONAL_SUFFIXES)

    def add_absent(self, path: str, warning: Notice) -> None:
        self.warnings.append(warning)
        if not self.is_personal(path):
            self.absent[warning] = path

    def add_unreadable(self, error: KeiError) -> None:
        if error.path not in self.unreadable:
            self.unreadable.add(path := error.path or "")
            if self.is_excluded(path):
                self.warnings.append(Notice.from_error(error))
            else:
                self.add_absent(path, Notice.from_error(error))

    def add_paths_not_checked_out(self) -> None:
        """Name each submodule or file that git has left out, if it has a part of the sources."""
        workspace, settings = self._workspace, self._workspace.settings
        if not (left_out := find_paths_not_checked_out(workspace.root)):
            return
        places = (*settings.rules, *settings.extra_rules, *self.absent.values())
        real = {workspace.relative(real_path(workspace.absolute(place))) for place in places}
        for path, reason in left_out.items():
            is_needed = is_within(path, real) or any(is_within(each, [path]) for each in real)
            if is_needed and not self.is_excluded(path) and not self.is_excluded(f"{path}/_"):
                self.missing.add(path)
                self.add_absent(path, Notice(path, None, reason))

    def list_notices(self) -> list[Notice]:
        return [
            ErrorNotice(w.path, w.line, w.message) if w in self.absent else w for w in self.warnings
        ]
