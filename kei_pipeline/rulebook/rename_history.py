"""Find out from git's history what a rule id or fragment name has become.

Every clone with the history gets the same answer, whether or not anyone ran kei in between.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.markers import is_generated, strip_generated_region
from kei_pipeline.records import Fragment, Rule, SourceFile
from kei_pipeline.rulebook.replace import find_rule_and_fragment_renames, find_truncated_ids
from kei_pipeline.rulebook.statements import find_statements_without_rule
from kei_pipeline.sources.git import list_committed_files
from kei_pipeline.sources.git.file_versions import (
    FileVersions,
    find_uncommitted_versions,
    list_changes,
    read_blob,
)
from kei_pipeline.sources.locations import guess_former_slug
from kei_pipeline.sources.moved_sections import assign_kept_names
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.sources.readers import read_source
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import load_fragment_names_by_source, load_sources
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.text.globs import escape_glob
from kei_pipeline.workspace import Workspace, real_path

_ON_DISK = ""  # stands for the blob of a file that is not committed


class _Contents(NamedTuple):
    """What some versions of some sources contain."""

    fragments: list[Fragment]
    rules: list[Rule]
    """With the statements that are not rules, since guards cite those too."""

    def find(self, name: str) -> str | None:
        """Return the name if it is here. For an id from release 0.1.0, return the current id."""
        names = {*(each.name for each in self.fragments), *(rule.id for rule in self.rules)}
        return name if name in names else dict(find_truncated_ids(self.rules)).get(name)


class RenameHistory:
    def __init__(self, store: Store, workspace: Workspace) -> None:
        self._store, self._workspace = store, workspace
        sources = load_sources(store).values()
        self._sources = {self._locate(s.path): s for s in sources if s.kind in ("rule", "memory")}
        """By the path at which git has the text, if the source is a link."""
        self._parsed: dict[tuple[str, str], _Contents] = {}
        self._changes: dict[str, list[FileVersions]] = {}

    def is_uncommitted(self, source: str) -> bool:
        """Return whether a source is new, or has been edited since the last commit."""
        return self._locate(source) in self._uncommitted

    def _locate(self, path: str) -> str:
        return self._workspace.relative(real_path(self._workspace.root / path))

    @cached_property
    def _uncommitted(self) -> set[str]:
        committed = list_committed_files(self._workspace.root) - self._edited.keys()
        return self._sources.keys() - committed

    def find_successor(self, name: str) -> str | None:
        """Return what replaced a name, "" if it was deleted, or None if it was never committed."""
        slug = name.rpartition("::")[0]
        holders = self._find_sources_of(slug)
        result = None
        for before, after, is_merge in self._list_changes(slug, holders):
            own = [path for path in before if path in holders or self._get_slug(path) == slug]
            found = self._parse({path: before[path] for path in own}).find(name)
            if not found or (new := self._parse(after)).find(name):
                continue
            old = self._parse(before)
            renames = find_rule_and_fragment_renames(
                old.fragments, new.fragments, old.rules, new.rules
            )
            result = renames.get(found, "")
            if result or not is_merge:  # a merge may hide the smaller steps of its branch
                break
        return result

    @cached_property
    def _edited(self) -> dict[str, str]:
        return find_uncommitted_versions(self._workspace.root)

    @cached_property
    def _names_by_source(self) -> dict[str, list[str]]:
        return load_fragment_names_by_source(self._store)

    def _find_sources_of(self, slug: str) -> set[str]:
        """Return the source with this slug, and those that `kei move` has given its sections."""
        return {
            path
            for path, source in self._sources.items()
            if not self._workspace.is_outside_root(path)
            if source.slug == slug
            or any(
                name.startswith(f"{slug}::") for name in self._names_by_source.get(source.path, ())
            )
        }

    def _list_changes(self, slug: str, holders: Iterable[str]) -> Iterator[FileVersions]:
        yield FileVersions(self._edited, dict.fromkeys(self._uncommitted, _ON_DISK))
        if slug not in self._changes:
            stem = escape_glob(slug.rpartition("/")[2])
            pathspecs = [f":(literal){path}" for path in holders] + [f":(glob)**/{stem}*"]
            self._changes[slug] = list(list_changes(self._workspace.root, pathspecs))
        yield from self._changes[slug]

    def _get_slug(self, path: str) -> str | None:
        source = self._sources.get(path)
        return source.slug if source else guess_former_slug(self._workspace, path)

    def _parse(self, blobs: Mapping[str, str]) -> _Contents:
        contents = _Contents([], [])
        for path, blob in sorted(blobs.items()):
            if (path, blob) not in self._parsed:
                self._parsed[path, blob] = _Contents([], [])
                with suppress(KeiError):
                    self._parsed[path, blob] = self._parse_file(path, blob)
            contents.fragments.extend(self._parsed[path, blob].fragments)
            contents.rules.extend(self._parsed[path, blob].rules)
        return contents

    def _parse_file(self, path: str, blob: str) -> _Contents:
        slug, root = self._get_slug(path), self._workspace.root
        if slug is None:
            return _Contents([], [])
        data = read_blob(root, blob) if blob else read_bytes(self._workspace.locate(path), path)
        text = decode_file_text(data, path)
        text = "" if is_generated(text) else strip_generated_region(text)
        kind = self._sources[path].kind if path in self._sources else "rule"
        parsed = read_source(assign_kept_names([SourceFile(path, kind, slug, "", "", text)])[0])
        starts = {rule.line for rule in parsed.rules}
        statements = (
            statement
            for fragment in parsed.fragments
            for statement in find_statements_without_rule(fragment, starts)
        )
        return _Contents(list(parsed.fragments), [*parsed.rules, *statements])
