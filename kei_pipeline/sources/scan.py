"""Find every source of a workspace, in the order that keeps its name stable.

Every source is read and hashed on every scan, since an edit can keep its size and time.
"""

import os
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kei_pipeline import __version__
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest, hash_source_code
from kei_pipeline.limits import MAX_SOURCE_FILES
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.stat_cache import EMPTY_STAT_CACHE, StatCache
from kei_pipeline.records import Selector, SourceFile, SourceKind
from kei_pipeline.roots import get_shared_rulebook_name
from kei_pipeline.sources.discovery import DiscoveredRuleFile, Warn, find_rule_files
from kei_pipeline.sources.file_set import SourceFileSet, make_selector_for_folder
from kei_pipeline.sources.git.checkout import find_ignored_paths
from kei_pipeline.sources.locations import (
    is_rule_file_name,
    list_source_files,
    make_slug_from_root_path,
)
from kei_pipeline.sources.moved_sections import assign_kept_names
from kei_pipeline.sources.read_file import is_empty_folder, make_read_error
from kei_pipeline.sources.scan_problems import ScanProblems
from kei_pipeline.sources.tool_paths import RULE_FOLDERS, get_rule_scope_folder
from kei_pipeline.text.slugs import make_unique_name
from kei_pipeline.workspace import Workspace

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
    search_warnings: list[Notice] = []
    found = find_rule_files(workspace, search_warnings.append) if workspace.discovers_rules else []
    scanner = _SourceFileScanner(workspace, stat_cache, search_warnings)
    scanner.add_all(found)
    # Git is asked once, about all files. They are read again only if it ignores any of them.
    if ignored := find_ignored_paths(workspace.root, scanner.list_team_rule_paths()):
        scanner = _SourceFileScanner(workspace, stat_cache, search_warnings, ignored)
        scanner.add_all(found)
    scanner.problems.add_paths_not_checked_out()
    scanner.add_shared_rulebooks()
    scanner.add_brands()
    return scanner.finish()


class _SourceFileScanner:
    def __init__(
        self,
        workspace: Workspace,
        stat_cache: StatCache,
        search_warnings: Iterable[Notice],
        ignored: Container[str] = (),
    ) -> None:
        self.workspace, self._stat_cache, self._ignored = workspace, stat_cache, ignored
        self.problems = ScanProblems(workspace, ignored)
        self.problems.warnings += search_warnings
        self._sources = SourceFileSet(workspace, self.problems)
        self._postponed: list[tuple[Path, str, str, Selector]] = []

    def add_all(self, found: Sequence[DiscoveredRuleFile]) -> None:
        """A file's slug depends on how it is first reached, so this order keeps ids stable."""
        settings = self.workspace.settings
        rule_files = {file.path for file in found}
        self.add_locations("decision", "sources.decisions", settings.decisions, skip=rule_files)
        self.add_locations("memory", "sources.memory", settings.memory)
        self.problems.absent.clear()  # decisions and notes have no part in the team's guards
        self.add_locations("rule", "sources.rules", settings.rules)
        self._sources.follow_imports(personal=False)
        self.add_discovered(found)
        self.add_extra(settings.extra_rules)
        self._sources.follow_imports(personal=False)
        # Personal files come last, so that a file that both kinds reach is shared.
        for path, slug, place, scope in self._postponed:
            self._sources.read(path, "rule", slug, place, scope, widen=False)
        self._sources.follow_imports(personal=True)
        self._sources.propagate_scopes()

    def list_team_rule_paths(self) -> set[str]:
        """Return the rule sources, read or not, that are the team's unless git ignores them."""
        read = (f.path for f in self._sources.files.values() if f.kind == "rule" and not f.personal)
        return {*read, *self.problems.absent.values()}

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
                    scope = make_selector_for_folder(get_rule_scope_folder(listed_folder or name))
                    self._add(path, kind, slug, place, scope)

    def add_discovered(self, found: Iterable[DiscoveredRuleFile]) -> None:
        for place, folder in found:
            if place.startswith(_ROOT_RULE_FOLDERS) and is_rule_file_name(place.rpartition("/")[2]):
                continue  # already added with its folder, which is a default location
            for path, _ in self._list_files("sources.rules", place):
                slug = make_slug_from_root_path(self.workspace, path)
                self._add(path, "rule", slug, place, make_selector_for_folder(folder))

    def add_extra(self, places: tuple[str, ...]) -> None:
        """A single file gets its whole path as its slug, since many are called `SKILL.md`."""
        for place in places:
            is_folder = self.workspace.absolute(place).is_dir()
            for path, slug_in_folder in self._list_files("sources.extra_rules", place):
                slug = (
                    slug_in_folder if is_folder else make_slug_from_root_path(self.workspace, path)
                )
                folder = get_rule_scope_folder(self.workspace.relative(path))
                self._add(path, "rule", slug, place, make_selector_for_folder(folder))

    def _list_files(self, key: str, place: str) -> list[tuple[Path, str]]:
        """Return a location's files with their slugs, unless excluded. `key` names its setting."""
        found = list(
            list_source_files(self.workspace, place, self.problems.add_unreadable, self._stat_cache)
        )
        if len(self._sources.files) + len(found) > MAX_SOURCE_FILES:
            raise KeiError(f"is over the limit of {MAX_SOURCE_FILES:,} source files", place)
        location = self.workspace.absolute(place)
        is_missing = not found and self._is_missing(location)
        if is_missing:
            self.problems.missing.add(place)
        # Git does not keep an empty folder, so a clone would not have it.
        is_empty = not found and key.endswith("rules") and is_empty_folder(location)
        if (is_missing or is_empty) and key in self.workspace.explicit_keys:
            problem = f"is listed in {key}, but {'is empty' if is_empty else 'does not exist'}"
            self.problems.add_absent(
                self.workspace.relative(location), Notice(place, None, problem)
            )
        return [(path, slug) for path, slug in found if not self._is_skipped(path)]

    def _is_skipped(self, path: Path) -> bool:
        """Return whether a file is excluded, or is left to `add_shared_rulebooks`."""
        name = self.workspace.relative(path)
        return bool(self.problems.is_excluded(name) or get_shared_rulebook_name(name))

    def _is_missing(self, place: Path) -> bool:
        return self.workspace.relative(place) not in self.problems.unreadable and not place.exists()

    def add_shared_rulebooks(self) -> None:
        if self.workspace.settings.extends:
            from kei_pipeline.sources.shared.copies import read_copies

            self._sources.files |= {
                file.path: file for file in read_copies(self.workspace, self.problems)
            }

    def add_brands(self) -> None:
        """A brand's folder is one source: if any of its files cannot be read, none is."""
        if not self.workspace.absolute("brands").is_dir():
            return
        from kei_pipeline.sources.brands.folders import BRANDS_DIR, scan_brand_folders

        def on_error(error: KeiError, brand: str) -> None:
            if error.path not in self.problems.unreadable:
                self.problems.warnings.append(Notice.from_error(error))
            self.problems.unreadable |= {error.path or "", brand}

        try:
            self._sources.files |= {
                file.path: file for file in scan_brand_folders(self.workspace, on_error)
            }
        except KeiError as error:
            on_error(error, BRANDS_DIR)
        except OSError as error:
            on_error(make_read_error(error, BRANDS_DIR), BRANDS_DIR)

    def _add(self, path: Path, kind: SourceKind, slug: str, place: str, scope: Selector) -> None:
        """Add a listed file. An ignored one waits, so that it cannot rename or widen another."""
        if self._ignored and kind == "rule" and self.workspace.relative(path) in self._ignored:
            self._postponed.append((path, slug, place, scope))
        else:
            self._sources.read(path, kind, slug, place, scope)

    def finish(self) -> SourceScanResult:
        warnings = self.problems.list_notices()
        files = self._name_files(warnings.append)
        return SourceScanResult(
            tuple(files),
            frozenset(self.problems.unreadable),
            frozenset(self.problems.missing),
            tuple(warnings),
            frozenset(self.problems.absent.values()),
        )

    def _name_files(self, warn: Warn) -> list[SourceFile]:
        """Return the files with their digests. Slugs that clash are numbered in a fixed order."""
        files = dict(self._sources.files)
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
