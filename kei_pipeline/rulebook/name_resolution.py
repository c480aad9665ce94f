"""Resolve a former rule id or fragment name, from the build record or else from git's history.

A wording that was never committed is known only to the store that saw it. That counts until its
source is committed. From then on it must be in the build record, so that clones agree.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.build_record import read_build_record
from kei_pipeline.records import IGNORE_MARKER, Fragment
from kei_pipeline.roots import BASELINE_FILE, BUILD_RECORD_FILE, GUARDS_FILE
from kei_pipeline.rulebook.former_names import load_former_names, load_unrecorded_names
from kei_pipeline.rulebook.guards.config import parse_guards_file_entries
from kei_pipeline.rulebook.rename_history import RenameHistory
from kei_pipeline.rulebook.replace import find_truncated_ids
from kei_pipeline.rulebook.statements import find_statement
from kei_pipeline.sources.git import find_repository_root
from kei_pipeline.sources.git.file_versions import find_lines_containing
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import (
    find_fragment,
    load_fragment_names,
    load_fragment_pieces,
    load_fragment_rules,
    load_rules_by_id,
    load_sources,
    resolve_alias,
)
from kei_pipeline.text.tables import parse_json
from kei_pipeline.workspace import Workspace

_NAME = re.compile(r"[^\n]+::[\w/-]+(?:#[0-9a-f]{6}(?:-\d+)?)?")
_LINKED_STEMS = ("AGENTS", "CLAUDE", "GEMINI")
_QUOTED = re.compile(r"""["']!?([^"'\n]+)["']""")
_IN_COMMENT = re.compile(r"[^\s,:]+::[\w/#-]*\w")


class NameResolver:
    """Finds the current name of a rule or fragment.

    With `trusts_store`, the store's aliases count even for a committed source.
    """

    def __init__(self, store: Store, workspace: Workspace, *, trusts_store: bool = False) -> None:
        self._store, self._workspace, self._trusts_store = store, workspace, trusts_store
        self._recorded: Mapping[str, str] = {}
        with suppress(KeiError):  # a build reports it
            record = read_build_record(workspace)
            self._recorded = record.former_names if record else {}
        self.unrecorded: set[str] = set()
        """The names that a clone could not resolve, although this store can."""
        self.depends_on_history = False
        """Whether another commit could give another result for the same files."""

    def resolve_all(self, names: Iterable[str]) -> dict[str, str]:
        """Return the current name of each of these, and of the recorded ones, that has changed."""
        resolved = {name: self.resolve(name) for name in sorted({*names, *self._recorded})}
        return {old: new for old, new in resolved.items() if old != new}

    def resolve(self, name: str) -> str:
        """Return the current name, or else the name as it is."""
        if not _NAME.fullmatch(name):
            return name
        current, seen = name, set()
        while current and current not in seen:
            if self._find_owner(current):
                return current
            seen.add(current)
            current = (
                self.find_untruncated_id(current)
                or self._recorded.get(current)
                or self._find_successor(current, name)
            )
        self.depends_on_history = True
        return name

    def find_untruncated_id(self, name: str) -> str | None:
        pieces = load_fragment_pieces(self._store, name.rpartition("#")[0])
        rules = (rule for each in pieces for rule in load_fragment_rules(self._store, each.name))
        return dict(find_truncated_ids(rules)).get(name)

    def is_personal(self, name: str) -> bool:
        owner = self._find_owner(name)
        return owner is not None and owner.source in self._personal_sources

    def _find_successor(self, name: str, first_name: str) -> str:
        is_in_git = find_repository_root(self._workspace.root) is not None
        if is_in_git and (successor := self._history.find_successor(name)) is not None:
            return successor
        if namesake := self._find_under_other_slug(name):
            return namesake
        alias = resolve_alias(self._store, name)
        owner = self._find_owner(alias)
        if owner is None or not is_in_git or owner.source in self._personal_sources:
            return alias
        self.unrecorded.add(first_name)
        self.depends_on_history = True
        return alias if self._trusts_store or self._history.is_uncommitted(owner.source) else ""

    def _find_under_other_slug(self, name: str) -> str:
        """Return the one match for a name under another file's slug, or "".

        Adding or removing a link changes a file's slug, although no text changes. A rule is known
        by its hash in any file. A section is only looked for among files such as `AGENTS.md`.
        """
        slug, _, rest = name.rpartition("::")
        if "#" in rest:
            slugs = {each.slug for each in load_sources(self._store).values() if not each.personal}
        else:
            folder, slash, stem = slug.rpartition("/")
            slugs = {folder + slash + each for each in _LINKED_STEMS if stem in _LINKED_STEMS}
        sections = set(load_fragment_names(self._store))
        names = (f"{each}::{rest}" for each in slugs)
        found = [n for n in names if n.partition("#")[0] in sections and self._find_owner(n)]
        is_gone = not any(section.startswith(f"{slug}::") for section in sections)
        return found[0] if is_gone and len(found) == 1 else ""

    def _find_owner(self, name: str) -> Fragment | None:
        """Return the fragment that has this name, or has a rule or statement with it."""
        rule = load_rules_by_id(self._store, [name]).get(name)
        if fragment := find_fragment(self._store, rule.fragment if rule else name):
            return fragment
        pieces = load_fragment_pieces(self._store, name.partition("#")[0])
        return next(
            (each for each in pieces if "#" not in name or find_statement(each, name)), None
        )

    @cached_property
    def _history(self) -> RenameHistory:
        return RenameHistory(self._store, self._workspace)

    @cached_property
    def _personal_sources(self) -> set[str]:
        return {path for path, source in load_sources(self._store).items() if source.personal}


def find_names_to_record(store: Store, workspace: Workspace) -> dict[str, str]:
    """Return the former names for the build record, including those in ignore comments."""
    lines = find_lines_containing(workspace.root, IGNORE_MARKER)
    comments = (n for line in lines for n in _IN_COMMENT.findall(line.partition(IGNORE_MARKER)[2]))
    resolver = NameResolver(store, workspace, trusts_store=True)
    names = resolver.resolve_all(
        [*load_former_names(store), *load_unrecorded_names(store), *comments]
    )
    return {
        old: new
        for old, new in names.items()
        if resolver.find_untruncated_id(old) != new and not resolver.is_personal(new)
    }


def list_referenced_names(workspace: Workspace, texts: Mapping[str, str]) -> Iterator[str]:
    """Yield what may be a rule id or fragment name in the settings, or in these files by path."""
    for rule_blocks in workspace.settings.rule_blocks.values():
        yield from (entry.removeprefix("!") for entry in rule_blocks)
    for path, text in texts.items():
        if path == GUARDS_FILE:
            entries = parse_guards_file_entries(text)[0]
            yield from (str(name) for entry in entries for name in entry.names)
        elif path == BASELINE_FILE:
            with suppress(KeiError, TypeError, KeyError):  # a check reports it
                yield from (str(entry["rule"]) for entry in parse_json(text, path)["findings"])
        elif path != BUILD_RECORD_FILE:
            yield from _QUOTED.findall(text)
