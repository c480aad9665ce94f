"""Fetch a shared rulebook, and prepare the files of its copy in memory.

The fetched folder is read as a workspace of its own, which permits no path outside it. In the copy,
every fragment name starts with the rulebook's name, so that it cannot clash with the project's.
"""

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import tomlkit

from kei_pipeline import lexicon
from kei_pipeline.agents.manifest import read_agent_manifest
from kei_pipeline.errors import KeiError
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.outputs.filesystem import temporary_folder
from kei_pipeline.records import SourceFile
from kei_pipeline.roots import GUARDS_FILE, SETTINGS_FILE
from kei_pipeline.rulebook.former_names import resolve_former_name
from kei_pipeline.rulebook.guards.binding import RuleBoundGuardEntry, bind_guard_entries_to_rules
from kei_pipeline.rulebook.guards.config import (
    format_guards_file_entry,
    is_guard_entry_unedited,
    parse_guards_file_entries,
    read_guards_file,
)
from kei_pipeline.rulebook.sync import sync_rulebook
from kei_pipeline.settings import Settings, SharedRulebook, parse_settings
from kei_pipeline.sources.agent_sources import AgentSourceFile, read_agent_sources
from kei_pipeline.sources.file_set import make_selector_for_folder
from kei_pipeline.sources.git.checkout import NOT_CHECKED_OUT
from kei_pipeline.sources.git.remote import fetch_folder
from kei_pipeline.sources.imports import find_file_imports
from kei_pipeline.sources.locations import is_rule_file_name
from kei_pipeline.sources.moved_sections import NAME_COMMENT_START
from kei_pipeline.sources.read_file import read_text_or_empty
from kei_pipeline.sources.scan import scan_sources
from kei_pipeline.sources.shared.lock import LockedRulebook, hash_copied_file
from kei_pipeline.sources.tool_paths import get_rule_scope_folder
from kei_pipeline.store import Store, open_store
from kei_pipeline.text.globs import make_name_glob_matcher
from kei_pipeline.text.invisible import find_invisible_character
from kei_pipeline.workspace import Workspace

_INHERITED_SETTINGS = {
    "sources.rules": "rules",
    "sources.extra_rules": "extra_rules",
    "sources.exclude": "exclude",
    "agents.root": "agents_root",
    "agents.rule_blocks": "rule_blocks",
}
_SUBMODULE = "is a submodule, which kei does not fetch; give it an [[extends]] of its own"
_PROSE_SUFFIXES = (".md", ".mdc", ".markdown", ".txt", ".rst", ".cursorrules")


class RulebookCopy(NamedTuple):
    locked: LockedRulebook
    texts: dict[str, str]
    """By path in the copy."""
    warnings: list[Notice]


def fetch_rulebook(workspace: Workspace, origin: SharedRulebook) -> RulebookCopy:
    """Raise `KeiError` if it cannot be fetched, or if any part of it is unsafe or unusable."""
    with temporary_folder({}) as folder:
        try:
            clone = folder / "clone"
            commit = fetch_folder(workspace.root, origin.git, origin.rev, origin.path, clone)
            copier = _RulebookCopier(clone / origin.path, origin.name)
            with open_store(folder / "store.sqlite") as store:
                copier.copy_all(store)
        except KeiError as error:
            message = f"shared rulebook '{origin.name}': {error}; nothing was changed"
            raise KeiError(message, SETTINGS_FILE) from None
    hashes = {path: hash_copied_file(path, text) for path, text in copier.texts.items()}
    locked = LockedRulebook(origin, commit, copier.slugs, hashes, copier.scopes)
    return RulebookCopy(locked, copier.texts, copier.warnings)


class _RulebookCopier:
    def __init__(self, root: Path, name: str) -> None:
        self._name = name
        self.texts: dict[str, str] = {}
        self.slugs: dict[str, str] = {}
        self.scopes: dict[str, tuple[str, ...]] = {}
        self.warnings: list[Notice] = []
        self._upstream = self._open_workspace(root)

    def copy_all(self, store: Store) -> None:
        scan = scan_sources(self._upstream)
        if not scan.files and not scan.absent and self._upstream.discovers_rules:
            self._upstream = self._upstream.with_settings(rules=(".",))  # a plain folder of rules
            scan = scan_sources(self._upstream)
        _raise_first_error(sync_rulebook(store, self._upstream, scan=scan).warnings)
        self._copy_sources([file for file in scan.files if file.kind == "rule"])
        self._copy_guards(store)
        self._copy_agent_sources(store)
        if not self.texts:
            raise KeiError("it has no rule files and no manifests; check `path`")

    def _open_workspace(self, root: Path) -> Workspace:
        """Use only the rulebook's settings that locate its files, and none of the user's."""
        text = read_text_or_empty(Workspace(root).locate(SETTINGS_FILE), SETTINGS_FILE)
        values = parse_settings(text, SETTINGS_FILE)
        if values.get("extends"):
            self._warn("the rulebooks that it extends are not inherited; list them too")
        inherited = {key: values[key] for key in _INHERITED_SETTINGS if key in values}
        changes = {_INHERITED_SETTINGS[key]: value for key, value in inherited.items()}
        settings = replace(Settings(memory=(), decisions=(), commits=False), **changes)
        return Workspace(root, settings, frozenset(inherited))

    def _copy_sources(self, files: list[SourceFile]) -> None:
        imported = {path for file in files for _, path in file.imports}
        for file in (file for file in files if not file.personal):
            self._reject_outside_imports(file)
            if not file.path.lower().endswith(_PROSE_SUFFIXES):
                raise KeiError("is not Markdown or plain text, so a tool could run it", file.path)
            text = file.text.replace(NAME_COMMENT_START, f"{NAME_COMMENT_START}{self._name}/")
            self._add(file.path, text)
            is_listed = file.path == file.place or (
                (file.place == "." or file.path.startswith(f"{file.place.rstrip('/')}/"))
                and is_rule_file_name(file.path.rpartition("/")[2])
            )
            if is_listed or file.path not in imported:
                self.slugs[file.path] = file.slug
                if file.inherited != make_selector_for_folder(get_rule_scope_folder(file.path)):
                    self.scopes[file.path] = file.inherited.paths

    def _reject_outside_imports(self, file: SourceFile) -> None:
        folder = self._upstream.absolute(file.path).parent
        for line, raw_path, target in find_file_imports(file.text, folder):
            if target is None or not self._upstream.permits(target):
                raise KeiError(f"@{raw_path} is not a file of the rulebook", file.path, line)

    def _copy_guards(self, store: Store) -> None:
        text = read_guards_file(self._upstream)
        _reject_invisible_characters(text, GUARDS_FILE)
        bound, warnings = bind_guard_entries_to_rules(store, text)
        _raise_first_error(warnings)
        groups = (list(group) for _, group in groupby(bound, lambda each: id(each.entry)))
        entries = list(filter(None, map(self._format_guard_entry, groups)))
        for entry in parse_guards_file_entries(text)[0]:
            if entry.table == "reviewed" and "rule" in entry.keys:
                keys = {key: value for key, value in entry.keys.items() if key != "compiled"}
                keys["rule"] = f"{self._name}/{keys['rule']}"
                entries.append(format_guards_file_entry("reviewed", keys))
        if entries:
            self._add(GUARDS_FILE, "\n".join(entries))

    def _format_guard_entry(self, bound: list[RuleBoundGuardEntry]) -> str:
        """Name the rules by their current ids, and drop or mark an entry that is stale."""
        entry, is_stale = bound[0].entry, any(each.stale for each in bound)
        if is_stale and entry.table in ("judgement", "question"):
            return ""
        names = [f"{self._name}/{each.rule.id}" for each in bound]
        keys = {
            key: entry.keys[key] for key in entry.keys if key not in ("written_for", "compiled")
        }
        keys["rule"] = names if len(names) > 1 else names[0]
        if is_stale and entry.table == "guard":
            keys["partial"] = True
        text = format_guards_file_entry(entry.table, keys)
        if is_guard_entry_unedited(entry):
            return text
        mark = 'compiled = "edited"\n' if "compiled" in entry.keys else ""
        return text.rpartition("compiled = ")[0] + mark

    def _copy_agent_sources(self, store: Store) -> None:
        sources = read_agent_sources(self._upstream)
        root = self._upstream.absolute(self._upstream.settings.agents_root)
        for file in sources.files:
            _reject_invisible_characters(file.text(), file.path)
            is_manifest = file in sources.manifests
            text = self._rewrite_manifest(store, file) if is_manifest else file.text()
            self._add(self._upstream.absolute(file.path).relative_to(root).as_posix(), text)

    def _rewrite_manifest(self, store: Store, file: AgentSourceFile) -> str:
        manifest, document = read_agent_manifest(file), tomlkit.parse(file.text())
        escaped = json.dumps(document.unwrap(), ensure_ascii=False, default=str)
        _reject_invisible_characters(escaped, file.path)
        entries = list(manifest.rule_blocks)
        for category, added in self._upstream.settings.rule_blocks.items():
            entries += added if make_name_glob_matcher(category)(manifest.name) else ()
        if entries:
            document["rule_blocks"] = [self._rename_rule_block(store, each) for each in entries]
        document.pop("adopted", None)  # it would let a build replace a hand-written file
        allowed = lexicon.load_toml("exports")["inherited_front_matter"]
        for key in (key for key in manifest.frontmatter if key not in allowed):
            del document["frontmatter"][key]
            self._warn(f"{file.path}: '{key}' is left out, since it could run or permit commands")
        return tomlkit.dumps(document)

    def _rename_rule_block(self, store: Store, entry: str) -> str:
        """An entry that starts with `*` selects the project's rules too."""
        name = entry.strip().removeprefix("!")
        sign = entry.strip().removesuffix(name)
        if name.startswith("*"):
            return entry
        return f"{sign}{self._name}/{resolve_former_name(store, name)}"

    def _add(self, path: str, text: str) -> None:
        _reject_invisible_characters(text, path)
        if path.rpartition("/")[2].lower().startswith(".git"):
            raise KeiError("is one of git's own files, and not a rule file", path)
        self.texts[path] = text

    def _warn(self, message: str) -> None:
        self.warnings.append(Notice(None, None, f"shared rulebook '{self._name}': {message}"))


def _raise_first_error(warnings: Iterable[Notice]) -> None:
    if error := next((each for each in warnings if isinstance(each, ErrorNotice)), None):
        message = _SUBMODULE if error.message == NOT_CHECKED_OUT else error.message
        raise KeiError(message.partition("; to allow it")[0], error.path, error.line)


def _reject_invisible_characters(text: str, path: str) -> None:
    if found := find_invisible_character(text):
        raise KeiError(f"has the invisible character {found[1]}", path, found[0])
