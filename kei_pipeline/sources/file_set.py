"""Read each source file once, follow its imports, and work out where it applies."""

import os
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.markers import (
    is_generated,
    resolve_generated_conflicts,
    strip_generated_region,
)
from kei_pipeline.records import ALWAYS, Selector, SourceFile, SourceKind
from kei_pipeline.sources.fragments import parse_file_scope
from kei_pipeline.sources.git.checkout import is_unmerged
from kei_pipeline.sources.imports import RuleFileImport, find_file_imports
from kei_pipeline.sources.locations import make_slug_from_root_path
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.sources.scan_problems import ScanProblems
from kei_pipeline.sources.tool_paths import folder_glob
from kei_pipeline.text.conflicts import find_conflict_line, reject_conflict_marks
from kei_pipeline.text.frontmatter import split_front_matter
from kei_pipeline.text.markdown import is_markdown_path
from kei_pipeline.workspace import ALLOW_PATH_HINT, Workspace


class SourceFileSet:
    def __init__(self, workspace: Workspace, problems: ScanProblems) -> None:
        self._workspace, self._problems = workspace, problems
        self.files: dict[str, SourceFile] = {}
        self._path_of_inode: dict[tuple[int, int], str] = {}
        self._followed: set[str] = set()

    def read(
        self,
        path: Path,
        kind: SourceKind,
        slug: str,
        place: str,
        scope: Selector,
        *,
        widen: bool = True,
    ) -> str | None:
        """Read a file once, however many links lead to it, and return the path it is known by."""
        name = self._workspace.relative(path)
        try:
            if not name.isprintable():
                raise KeiError(
                    "has a file name with unprintable characters; rename it", ascii(name)
                )
            text = resolve_generated_conflicts(read_text(path, name))
            if find_conflict_line(text) and not is_generated(text):
                is_merging = is_unmerged(self._workspace.root, name)
                reject_conflict_marks(text, name, outside_code=not is_merging)
        except KeiError as error:
            self._problems.add_unreadable(error)
            return None
        if is_generated(text):
            return None
        status = path.stat()
        first = self._path_of_inode.setdefault((status.st_dev, status.st_ino), name)
        is_private = self._workspace.is_outside_root(name) or self._problems.is_personal(name)
        personal = kind == "memory" or is_private
        handwritten = strip_generated_region(text)
        content = digest(handwritten)
        file = SourceFile(name, kind, slug, place, content, handwritten, personal, scope)
        if self.files.setdefault(first, file) is not file and widen:
            self._widen_scope(first, scope)
        return first

    def _widen_scope(self, path: str, scope: Selector) -> bool:
        """Add a scope to a file's own. Return whether that changed it."""
        file = self.files[path]
        self.files[path] = file._replace(inherited=_merge_selectors(file.inherited, scope))
        return self.files[path].inherited != file.inherited

    def follow_imports(self, *, personal: bool) -> None:
        unfollowed = (file for file in self.files.values() if file.path not in self._followed)
        level = [f.path for f in unfollowed if f.kind == "rule" and f.personal == personal]
        depth = 1
        while level:
            known = set(self.files)
            self._followed.update(level)
            for path in level:
                self._follow(self.files[path], depth)
            level = [path for path in self.files if path not in known]
            depth += 1

    def _follow(self, file: SourceFile, depth: int) -> None:
        is_copilot_file = file.path.endswith(".instructions.md")  # these have no imports
        if is_copilot_file or "@" not in file.text or not is_markdown_path(file.path):
            return
        folder = self._workspace.absolute(file.path).parent
        followed = [
            (found.line, path)
            for found in find_file_imports(file.text, folder)
            if (path := self._import(file, found, depth))
        ]
        if followed:
            self.files[file.path] = self.files[file.path]._replace(imports=tuple(followed))

    def _import(self, file: SourceFile, found: RuleFileImport, depth: int) -> str | None:
        if found.target is None:
            problem = "no such file"
        elif not self._workspace.permits(found.target):
            problem = f"it is outside the workspace; {ALLOW_PATH_HINT}"
        elif depth > MAX_DEPTH:
            problem = f"it is over the limit of {MAX_DEPTH} levels of imports"
        else:
            return self._add_imported(file, found.target)
        warning = Notice(file.path, found.line, f"@{found.raw_path} is not imported: {problem}")
        folder = self._workspace.absolute(file.path).parent
        target = self._workspace.absolute(folder / os.path.expanduser(found.raw_path))
        if file.personal or not self._workspace.contains(target):  # as in `@~/my-rules.md`
            self._problems.warnings.append(warning)
        else:
            self._problems.add_absent(self._workspace.relative(target), warning)
        return None

    def _add_imported(self, importer: SourceFile, target: Path) -> str | None:
        before = len(self.files)
        slug = make_slug_from_root_path(self._workspace, target)
        path = self.read(
            target, "rule", slug, importer.place, _make_selector_for_file(importer), widen=False
        )
        if path is not None and importer.personal and len(self.files) > before:
            self.files[path] = self.files[path]._replace(personal=True)
        return path

    def propagate_scopes(self) -> None:
        """An imported file applies wherever any file that imports it does.

        A personal file does not widen a shared one, whose exports must be the same for everyone.
        """
        pending = [path for path, file in self.files.items() if file.imports]
        while pending:
            importer = self.files[pending.pop()]
            scope = _make_selector_for_file(importer)
            is_shared = not importer.personal or self._workspace.settings.export_personal
            paths = (path for _, path in importer.imports if is_shared or self.files[path].personal)
            pending += [path for path in paths if self._widen_scope(path, scope)]


def _merge_selectors(one: Selector, other: Selector) -> Selector:
    if ALWAYS in (one, other):
        return ALWAYS
    paths = tuple(dict.fromkeys(one.paths + other.paths))
    return Selector(paths=paths, on_request=one.on_request and other.on_request)


def make_selector_for_folder(folder: str) -> Selector:
    return Selector(paths=(folder_glob(folder),)) if folder else ALWAYS


def _make_selector_for_file(file: SourceFile) -> Selector:
    handwritten = parse_file_scope(split_front_matter(file.text), file.path)
    return file.inherited if handwritten == ALWAYS else handwritten
