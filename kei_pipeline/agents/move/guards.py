"""Update `guards.toml` for a move, which changes fragments but not what their rules say.

An entry records the hash of its rule's fragment, and would be stale with the old one. An entry that
cites a fragment stands for the fragment's first rule, which may have left it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import tomlkit

from kei_pipeline.agents.move.rewrite import FileRewrite, start_rewrite
from kei_pipeline.agents.move.sections import SectionedFile
from kei_pipeline.roots import GUARDS_FILE
from kei_pipeline.rulebook.guards.config import (
    GuardsFileEntry,
    format_guards_file_entry,
    is_guard_entry_unedited,
    parse_guards_file_entries,
)
from kei_pipeline.sources.moved_sections import get_base_name
from kei_pipeline.workspace import Workspace


def rewrite_guards_file(
    workspace: Workspace, before: SectionedFile, after: Sequence[SectionedFile]
) -> Iterator[FileRewrite]:
    """Yield the change to `guards.toml`, if one file's becoming the files in `after` needs any."""
    rewrite = start_rewrite(workspace, GUARDS_FILE)
    changes = _FragmentChanges(before, after)
    text = rewrite.before
    for entry in parse_guards_file_entries(text)[0]:
        if entry.text and (keys := changes.find_changed_keys(entry)):
            text = text.replace(entry.text, _edit_entry(entry, keys), 1)
    if text != rewrite.before:
        yield rewrite._replace(after=text)


class _FragmentChanges:
    def __init__(self, before: SectionedFile, after: Sequence[SectionedFile]) -> None:
        self._old_hashes = {each.name: each.body_sha for each in before.fragments}
        self._new_hashes = {each.name: each.body_sha for file in after for each in file.fragments}
        self._old_fragments = {rule.id: rule.fragment for rule in before.rules}
        self._new_fragments = {rule.id: rule.fragment for file in after for rule in file.rules}
        self._first_rules = {rule.fragment: rule.id for rule in reversed(before.rules)}

    def find_changed_keys(self, entry: GuardsFileEntry) -> dict[str, Any]:
        names = list(map(str, entry.names))
        pinned = names if entry.table == "reviewed" else list(map(self._pin_first_rule, names))
        written_for = entry.keys.get("written_for", [])
        hashes = list(map(str, written_for if isinstance(written_for, list) else [written_for]))
        updated = [new for old in hashes for new in self._find_new_hashes(old, pinned) or [old]]
        values = {"rule": (names, pinned), "written_for": (hashes, list(dict.fromkeys(updated)))}
        return {
            key: new[0] if len(new) == 1 else new
            for key, (old, new) in values.items()
            if new != old
        }

    def _pin_first_rule(self, name: str) -> str:
        rule_id = self._first_rules.get(name)
        return rule_id if rule_id and self._new_fragments[rule_id] != name else name

    def _find_new_hashes(self, old_hash: str, names: list[str]) -> list[str]:
        """Return the hashes of the fragments that will hold what these names cite in an old one."""
        cited = [old for old, sha in self._old_hashes.items() if sha == old_hash.lower()[:8]]
        fragments = []
        for name in names:
            if self._old_fragments.get(name, name) in cited:
                fragments.append(self._new_fragments.get(name, name))
            elif (base_name := name.partition("#")[0]) in map(get_base_name, cited):
                # It cites a statement that is not a rule, which may be in any piece.
                fragments += (new for new in self._new_hashes if get_base_name(new) == base_name)
        return [self._new_hashes[name] for name in fragments if name in self._new_hashes]


def _edit_entry(entry: GuardsFileEntry, keys: dict[str, Any]) -> str:
    """Return the entry's text with these keys changed. One that kei wrote stays kei's."""
    if is_guard_entry_unedited(entry):
        content = {key: value for key, value in entry.keys.items() if key != "compiled"}
        formatted = format_guards_file_entry(entry.table, content | keys)
        keys = keys | {"compiled": parse_guards_file_entries(formatted)[0][0].keys["compiled"]}
    document: Any = tomlkit.parse(entry.text)
    document[entry.table][0].update(keys)
    return tomlkit.dumps(document)
