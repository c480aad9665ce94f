"""Find and read every source of a workspace, following imports.

Every source is read and hashed on every scan, since an edit can keep its size and time.
"""

import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kei_pipeline import __version__
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest, hash_source_code
from kei_pipeline.limits import MAX_DEPTH, MAX_SOURCE_FILES
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.outputs.markers import (
    is_generated,
    resolve_generated_conflicts,
    strip_generated_region,
)
from kei_pipeline.outputs.stat_cache import EMPTY_STAT_CACHE, StatCache
from kei_pipeline.records import ALWAYS, RuleOverride, Selector, SourceFile, SourceKind
from kei_pipeline.roots import SHARED_FOLDER, get_shared_rulebook_name
from kei_pipeline.sources.discovery import DiscoveredRuleFile, Warn, find_rule_files
from kei_pipeline.sources.fragments import parse_file_scope
from kei_pipeline.sources.git.checkout import (
    find_ignored_paths,
    find_paths_not_checked_out,
    is_unmerged,
    is_within,
)
from kei_pipeline.sources.imports import RuleFileImport, find_file_imports
from kei_pipeline.sources.locations import (
    is_rule_file_name,
    list_source_files,
    make_slug_from_root_path,
)
from kei_pipeline.sources.moved_sections import assign_kept_names
from kei_pipeline.sources.read_file import is_empty_folder, make_read_error, read_text
from kei_pipeline.sources.tool_paths import RULE_FOLDERS, folder_glob, get_rule_scope_folder
from kei_pipeline.text.conflicts import find_conflict_line, reject_conflict_marks
from kei_pipeline.text.frontmatter import split_front_matter
from kei_pipeline.text.globs import path_matcher
from kei_pipeline.text.markdown import is_markdown_path
from kei_pipeline.text.slugs import make_unique_name
from kei_pipeline.workspace import ALLOW_PATH_HINT, Workspace, real_path

if TYPE_CHECKING:
    from kei_pipeline.sources.shared.lock import LockedRulebook

_PERSONAL_SUFFIXES = (".local.md", "AGENTS.override.md")
_ROOT_RULE_FOLDERS = tuple(f"{folder}/" for folder in RULE_FOLDERS)


class SourceScanResult(NamedTuple):
    files: tuple[SourceFile, ...]
    unreadable: frozenset[str]
    """Files and folders that could not be read. The store keeps their last good content."""
    missing: frozenset[str]
    """Configured or default source locations that do not exist."""
    warnings: tuple[Notice, ...]
    """An `ErrorNotice` names a source of the team's rules that could not be read."""
    absent: frozenset[str] = frozenset()
    """The files, folders and globs that should have the team's rules, but gave none."""


def scan_sources(
    workspace: Workspace, stat_cache: StatCache = EMPTY_STAT_CACHE
) -> SourceScanResult:
    """Return every source with its text and digest."""
    scanner = _SourceFileScanner(workspace, stat_cache)
    found = find_rule_files(workspace, scanner.warnings.append) if workspace.discovers_rules else []
    search_warnings = list(scanner.warnings)
    scanner.add_all(found)
    # Git is asked once, about all files. They are read again only if it ignores any of them.
    if ignored := find_ignored_paths(workspace.root, scanner.list_shared_paths()):
        scanner = _SourceFileScanner(workspace, stat_cache, ignored)
        scanner.warnings += search_warnings
        scanner.add_all(found)
    scanner.add_shared_rulebooks()
    scanner.add_brands()
    return scanner.finish()


def scan_shared_rulebook(workspace: Workspace, locked: "LockedRulebook") -> SourceScanResult:
    """Return the sources of one shared rulebook, without the project's overrides."""
    scanner = _SourceFileScanner(workspace, EMPTY_STAT_CACHE)
    scanner.add_copy(locked)
    return scanner.finish()


class _SourceFileScanner:
    def __init__(
        self, workspace: Workspace, stat_cache: StatCache, ignored: Container[str] = ()
    ) -> None:
        self.workspace = workspace
        self._ignored = ignored
        self._postponed: list[tuple[Path, str, str, Selector]] = []
        self._absent: dict[Notice, str] = {}
        """Each warning about a rule source that was not read, with the path of that source."""
        self._stat_cache = stat_cache
        self.files: dict[str, SourceFile] = {}
        self.unreadable: set[str] = set()
        self.missing: set[str] = set()
        self.warnings: list[Notice] = []
        self._path_of_inode: dict[tuple[int, int], str] = {}
        self._followed: set[str] = set()
        self._excluded = path_matcher(workspace.settings.exclude)

    def add_all(self, found: Sequence[DiscoveredRuleFile]) -> None:
        """A file's slug depends on how it is first reached, so this order keeps ids stable."""
        settings = self.workspace.settings
        rule_files = {file.path for file in found}
        self.add_locations("decision", "sources.decisions", settings.decisions, skip=rule_files)
        self.add_locations("memory", "sources.memory", settings.memory)
        self._absent.clear()  # decisions and notes have no part in the team's guards
        self.add_locations("rule", "sources.rules", settings.rules)
        self.follow_imports(personal=False)
        self.add_discovered(found)
        self.add_extra(settings.extra_rules)
        self.follow_imports(personal=False)
        # Personal files come last, so that a file that both kinds reach is shared.
        for path, slug, place, scope in self._postponed:
            self._read(path, "rule", slug, place, scope, widen=False)
        self.follow_imports(personal=True)
        self.propagate_scopes()
        self._warn_about_partial_checkout()

    def list_shared_paths(self) -> set[str]:
        """Return the rule sources, read or not, that are the team's unless git ignores them."""
        read = (f.path for f in self.files.values() if f.kind == "rule" and not f.personal)
        return {*read, *self._absent.values()}

    def add_locations(
        self, kind: SourceKind, key: str, places: tuple[str, ...], skip: Container[str] = ()
    ) -> None:
        for place in places:
            location = self.workspace.absolute(place)
            # In a listed folder, a file named AGENTS.md is a rule file like any other.
            listed_folder = self.workspace.relative(location) if os.path.isdir(location) else None
            for path, slug in self._list_files(key, place):
                name = self.workspace.relative(path)
                if name not in skip:
                    scope = _make_selector_for_folder(get_rule_scope_folder(listed_folder or name))
                    self._add(path, kind, slug, place, scope)

    def add_discovered(self, found: Iterable[DiscoveredRuleFile]) -> None:
        for place, folder in found:
            if place.startswith(_ROOT_RULE_FOLDERS) and is_rule_file_name(place.rpartition("/")[2]):
                continue  # already added with its folder, which is a default location
            for path, _ in self._list_files("sources.rules", place):
                slug = make_slug_from_root_path(self.workspace, path)
                self._add(path, "rule", slug, place, _make_selector_for_folder(folder))

    def add_extra(self, places: tuple[str, ...]) -> None:
        """A single file gets its whole path as its slug, since many are called `SKILL.md`."""
        for place in places:
            is_folder = self.workspace.absolute(place).is_dir()
            for path, slug_in_folder in self._list_files("sources.extra_rules", place):
                slug = (
                    slug_in_folder if is_folder else make_slug_from_root_path(self.workspace, path)
                )
                folder = get_rule_scope_folder(self.workspace.relative(path))
                self._add(path, "rule", slug, place, _make_selector_for_folder(folder))

    def _list_files(self, key: str, place: str) -> list[tuple[Path, str]]:
        """Return a location's files with their slugs, unless excluded. `key` names its setting."""
        found = list(list_source_files(self.workspace, place, self._record_error, self._stat_cache))
        if len(self.files) + len(found) > MAX_SOURCE_FILES:
            raise KeiError(f"is over the limit of {MAX_SOURCE_FILES:,} source files", place)
        location = self.workspace.absolute(place)
        is_missing = not found and self._is_missing(location)
        if is_missing:
            self.missing.add(place)
        # Git does not keep an empty folder, so a clone would not have it.
        is_empty = not found and key.endswith("rules") and is_empty_folder(location)
        if (is_missing or is_empty) and key in self.workspace.explicit_keys:
            problem = f"is listed in {key}, but {'is empty' if is_empty else 'does not exist'}"
            self._warn_about_absent(self.workspace.relative(location), Notice(place, None, problem))
        names = ((each, self.workspace.relative(each[0])) for each in found)
        return [
            e for e, name in names if not (self._excluded(name) or get_shared_rulebook_name(name))
        ]

    def _is_missing(self, place: Path) -> bool:
        return self.workspace.relative(place) not in self.unreadable and not place.exists()

    def _warn_about_absent(self, path: str, warning: Notice) -> None:
        self.warnings.append(warning)
        if path not in self._ignored and not path.endswith(_PERSONAL_SUFFIXES):
            self._absent[warning] = path

    def _warn_about_partial_checkout(self) -> None:
        """Name each submodule or file that git has left out, if it has a part of the sources."""
        workspace, settings = self.workspace, self.workspace.settings
        left_out = find_paths_not_checked_out(workspace.root)
        places = (*settings.rules, *settings.extra_rules, *self._absent.values())
        real = {workspace.relative(real_path(workspace.absolute(place))) for place in places}
        for path, reason in left_out.items():
            is_needed = is_within(path, real) or any(is_within(each, [path]) for each in real)
            if is_needed and not self._excluded(path) and not self._excluded(f"{path}/_"):
                self.missing.add(path)
                self._warn_about_absent(path, Notice(path, None, reason))

    def add_shared_rulebooks(self) -> None:
        settings = self.workspace.settings
        if not settings.extends:
            return
        from kei_pipeline.sources.shared.lock import find_copy_problems, read_lock

        try:
            lock = read_lock(self.workspace)
            for wanted in settings.extends:
                for error in find_copy_problems(self.workspace, wanted, lock.get(wanted.name)):
                    self._warn_about_absent(wanted.folder, Notice.from_error(error))
                if wanted.name in lock:
                    self.add_copy(lock[wanted.name], settings.overrides)
        except KeiError as error:
            self._warn_about_absent(SHARED_FOLDER, Notice.from_error(error))

    def add_copy(self, locked: "LockedRulebook", overrides: Sequence[RuleOverride] = ()) -> None:
        """The copy is read as a workspace of its own, so that no link or import can leave it."""
        name, folder = locked.origin.name, locked.origin.folder
        copy = Workspace(self.workspace.locate(folder))
        inner = _SourceFileScanner(copy, EMPTY_STAT_CACHE)
        for path, slug in locked.sources.items():
            if copy.permits(file := copy.absolute(path)) and file.exists():
                scope = _make_selector_for_folder(get_rule_scope_folder(path))
                inner._add(file, "rule", slug, folder, scope)
        inner.follow_imports(personal=False)
        inner.propagate_scopes()
        for warning in inner.warnings:
            self._warn_about_absent(folder, replace(warning, path=f"{folder}/{warning.path}"))
        own = tuple(each for each in overrides if each.rule.startswith(f"{name}/"))
        for source in inner.files.values():
            self.files[f"{folder}/{source.path}"] = source._replace(
                path=f"{folder}/{source.path}",
                slug=f"{name}/{source.slug}",
                imports=tuple((line, f"{folder}/{path}") for line, path in source.imports),
                overrides=own,
            )

    def add_brands(self) -> None:
        """A brand's folder is one source: if any of its files cannot be read, none is."""
        if not self.workspace.absolute("brands").is_dir():
            return
        from kei_pipeline.sources.brands.folders import BRANDS_DIR, scan_brand_folders

        def on_error(error: KeiError, brand: str) -> None:
            if error.path not in self.unreadable:
                self.warnings.append(Notice.from_error(error))
            self.unreadable |= {error.path or "", brand}

        try:
            self.files |= {file.path: file for file in scan_brand_folders(self.workspace, on_error)}
        except KeiError as error:
            on_error(error, BRANDS_DIR)
        except OSError as error:
            on_error(make_read_error(error, BRANDS_DIR), BRANDS_DIR)

    def _add(self, path: Path, kind: SourceKind, slug: str, place: str, scope: Selector) -> None:
        """Add a listed file. An ignored one waits, so that it cannot rename or widen another."""
        if self._ignored and kind == "rule" and self.workspace.relative(path) in self._ignored:
            self._postponed.append((path, slug, place, scope))
        else:
            self._read(path, kind, slug, place, scope)

    def _read(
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
        name = self.workspace.relative(path)
        try:
            if not name.isprintable():
                raise KeiError(
                    "has a file name with unprintable characters; rename it", ascii(name)
                )
            text = resolve_generated_conflicts(read_text(path, name))
            if find_conflict_line(text) and not is_generated(text):
                is_merging = is_unmerged(self.workspace.root, name)
                reject_conflict_marks(text, name, outside_code=not is_merging)
        except KeiError as error:
            self._record_error(error)
            return None
        if is_generated(text):
            return None
        status = path.stat()
        first = self._path_of_inode.setdefault((status.st_dev, status.st_ino), name)
        is_private = self.workspace.is_outside_root(name) or name in self._ignored
        personal = kind == "memory" or is_private or name.endswith(_PERSONAL_SUFFIXES)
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

    def _record_error(self, error: KeiError) -> None:
        if error.path not in self.unreadable:
            self.unreadable.add(path := error.path or "")
            if self._excluded(path):
                self.warnings.append(Notice.from_error(error))
            else:
                self._warn_about_absent(path, Notice.from_error(error))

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
        folder = self.workspace.absolute(file.path).parent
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
        elif not self.workspace.permits(found.target):
            problem = f"it is outside the workspace; {ALLOW_PATH_HINT}"
        elif depth > MAX_DEPTH:
            problem = f"it is over the limit of {MAX_DEPTH} levels of imports"
        else:
            return self._add_imported(file, found.target)
        warning = Notice(file.path, found.line, f"@{found.raw_path} is not imported: {problem}")
        folder = self.workspace.absolute(file.path).parent
        target = self.workspace.absolute(folder / os.path.expanduser(found.raw_path))
        if file.personal or not self.workspace.contains(target):  # as in `@~/my-rules.md`
            self.warnings.append(warning)
        else:
            self._warn_about_absent(self.workspace.relative(target), warning)
        return None

    def _add_imported(self, importer: SourceFile, target: Path) -> str | None:
        before = len(self.files)
        slug = make_slug_from_root_path(self.workspace, target)
        path = self._read(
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
            is_shared = not importer.personal or self.workspace.settings.export_personal
            paths = (path for _, path in importer.imports if is_shared or self.files[path].personal)
            pending += [path for path in paths if self._widen_scope(path, scope)]

    def finish(self) -> SourceScanResult:
        warnings = [
            ErrorNotice(w.path, w.line, w.message) if w in self._absent else w
            for w in self.warnings
        ]
        files = self._name_files(warnings.append)
        return SourceScanResult(
            tuple(files),
            frozenset(self.unreadable),
            frozenset(self.missing),
            tuple(warnings),
            frozenset(self._absent.values()),
        )

    def _name_files(self, warn: Warn) -> list[SourceFile]:
        """Return the files with their digests. Slugs that clash are numbered in a fixed order."""
        files = dict(self.files)
        with_fragments = [file for file in files.values() if file.kind != "decision"]
        ranked = sorted(with_fragments, key=lambda file: (file.kind != "rule", file.personal))
        owners = {file.slug: file.path for file in reversed(ranked)}
        for file in ranked:
            if (owner := owners[file.slug]) != file.path:
                slug = make_unique_name(file.slug, owners)
                owners[slug] = file.path
                files[file.path] = file._replace(slug=slug)
                message = f"{owner} is also named '{file.slug}', so this file is named '{slug}'"
                warn(Notice(file.path, None, message))
        reader_version = __version__ + hash_source_code("sources")
        named = assign_kept_names(files.values())
        return [_add_parse_inputs_to_digest(file, reader_version) for file in named]


def _merge_selectors(one: Selector, other: Selector) -> Selector:
    if ALWAYS in (one, other):
        return ALWAYS
    paths = tuple(dict.fromkeys(one.paths + other.paths))
    return Selector(paths=paths, on_request=one.on_request and other.on_request)


def _make_selector_for_folder(folder: str) -> Selector:
    return Selector(paths=(folder_glob(folder),)) if folder else ALWAYS


def _make_selector_for_file(file: SourceFile) -> Selector:
    handwritten = parse_file_scope(split_front_matter(file.text), file.path)
    return file.inherited if handwritten == ALWAYS else handwritten


def _add_parse_inputs_to_digest(file: SourceFile, reader_version: str) -> SourceFile:
    """Add to the content digest everything else that parsing the file depends on."""
    properties = (
        file.path,
        file.kind,
        file.slug,
        file.place,
        file.personal,
        file.inherited,
        file.imports,
        file.kept_names,
        file.moved_sections,
        file.overrides,
    )
    return file._replace(digest=digest(reader_version, repr(properties), file.digest))
