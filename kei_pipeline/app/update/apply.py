"""Replace the copies of the shared rulebooks and their lock file, and report what has changed."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import tomlkit

from kei_pipeline.app.update.copy import RulebookCopy, fetch_rulebook
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import (
    remove_empty_parents,
    remove_file,
    temporary_folder,
    write_user_file,
)
from kei_pipeline.records import ParsedSource, Rule
from kei_pipeline.roots import LOCK_FILE, SETTINGS_FILE, SHARED_FOLDER
from kei_pipeline.rulebook.replace import find_rule_and_fragment_renames
from kei_pipeline.sources.git.checkout import find_ignored_paths
from kei_pipeline.sources.moved_sections import assign_kept_names
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.sources.readers import read_source
from kei_pipeline.sources.scan_problems import ScanProblems
from kei_pipeline.sources.shared.copies import read_copy
from kei_pipeline.sources.shared.lock import (
    LockedRulebook,
    find_edited_files,
    format_lock,
    hash_copied_file,
    list_copied_files,
    read_lock,
    salvage_lock,
)
from kei_pipeline.text.conflicts import CONFLICT_MESSAGE, split_conflict_sides
from kei_pipeline.workspace import Workspace

_GITIGNORE = (
    "# Written by `kei update`: commit everything here, whatever the project ignores.\n!*\n"
)


@dataclass(frozen=True)
class RulebookUpdate:
    name: str
    previous_commit: str | None
    commit: str | None
    """None if the settings no longer list it."""
    added: list[Rule]
    changed: list[tuple[Rule, Rule]]
    removed: list[Rule]
    files: list[str]
    """The files that were added, changed or removed."""
    renames: Mapping[str, str]

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "commit": self.commit,
            "previous_commit": self.previous_commit,
            "added": list(map(_rule_to_json, self.added)),
            "changed": [
                _rule_to_json(new) | {"previous": _rule_to_json(old)} for old, new in self.changed
            ],
            "removed": list(map(_rule_to_json, self.removed)),
            "files": self.files,
        }


@dataclass(frozen=True)
class UpdateResult:
    rulebooks: list[RulebookUpdate]
    warnings: list[Notice]

    def as_json(self) -> dict[str, Any]:
        return {
            "rulebooks": [each.as_json() for each in self.rulebooks],
            "warnings": [asdict(warning) for warning in self.warnings],
        }


def update_rulebooks(
    workspace: Workspace, name: str | None = None, *, force: bool = False
) -> UpdateResult:
    """Update one shared rulebook, or all. Nothing is written until everything has been fetched.

    `force` discards local edits of a copy, and a lock file that cannot be used.
    """
    wanted = {each.name: each for each in workspace.settings.extends}
    locked, is_damaged = _read_usable_lock(workspace, force=force)
    if name is not None and name not in wanted:
        raise KeiError(f"[[extends]] has no '{name}'{did_you_mean(name, wanted)}", SETTINGS_FILE)
    names = [name] if name and not is_damaged else list(wanted | locked)
    if not names:
        raise KeiError("names no shared rulebook; add an [[extends]] table", SETTINGS_FILE)
    if is_damaged and name and len(wanted) > 1:
        raise KeiError("must be written again in full; run `kei update` without a name", LOCK_FILE)
    if not (force or is_damaged):
        _reject_edited_copies(workspace, (locked[n] for n in names if n in locked))
    _reject_symbolic_links(workspace, names)

    copies = {n: fetch_rulebook(workspace, wanted[n]) for n in names if n in wanted}
    updates = [_replace_copy(workspace, n, locked.get(n), copies.get(n)) for n in names]
    kept = {n: each for n, each in locked.items() if n not in names}
    _write_lock(workspace, kept | {n: copy.locked for n, copy in copies.items()})
    warnings = [warning for copy in copies.values() for warning in copy.warnings]
    warnings += _rename_overrides(workspace, updates)
    paths = [LOCK_FILE, *(wanted[n].folder for n in copies)]
    warnings += (
        Notice(path, None, "is ignored by git, so teammates and CI will not have it")
        for path in sorted(find_ignored_paths(workspace.root, paths))
    )
    return UpdateResult(updates, warnings)


def _read_usable_lock(
    workspace: Workspace, *, force: bool
) -> tuple[dict[str, LockedRulebook], bool]:
    """Return the locked rulebooks, and whether the lock file is damaged.

    A merge conflict needs no `force`, because git keeps both sides.
    """
    try:
        return read_lock(workspace), False
    except KeiError as error:
        if force or error.message == CONFLICT_MESSAGE:
            return salvage_lock(workspace), True
        raise


def _reject_edited_copies(workspace: Workspace, rulebooks: Iterable[LockedRulebook]) -> None:
    for rulebook in rulebooks:
        for path in find_edited_files(workspace, rulebook):
            advice = "move the edit to its own repository, or discard it with --force"
            raise KeiError(f"was edited here, so nothing was changed; {advice}", path)


def _reject_symbolic_links(workspace: Workspace, names: Iterable[str]) -> None:
    """A link would redirect the writes to a copy."""
    for name in names:
        folder = workspace.absolute(f"{SHARED_FOLDER}/{name}")
        if any(path.is_symlink() for path in (folder.parent, folder, *folder.rglob("*"))):
            raise KeiError("is or contains a symbolic link; remove it", workspace.relative(folder))


def _replace_copy(
    workspace: Workspace, name: str, old: LockedRulebook | None, new: RulebookCopy | None
) -> RulebookUpdate:
    before, folder = _parse_copy(workspace, old), f"{SHARED_FOLDER}/{name}"
    texts = new.texts if new else {}
    files = [path for path in list_copied_files(workspace, folder) if path not in texts]
    for path in files:
        remove_file(workspace.root / folder / path)
        remove_empty_parents(workspace.root / folder / path, workspace.root)
    for path, text in texts.items():
        if write_user_file(workspace.root / folder / path, text):
            files.append(path)
    after = _parse_copy(workspace, new.locked if new else None)

    old_rules, new_rules = (
        {r.id: r for each in side for r in each.rules} for side in (before, after)
    )
    renames = find_rule_and_fragment_renames(
        [fragment for each in before for fragment in each.fragments],
        [fragment for each in after for fragment in each.fragments],
        list(old_rules.values()),
        list(new_rules.values()),
    )
    pairs = [(rule, new_rules.get(renames.get(id_, id_))) for id_, rule in old_rules.items()]
    continued = {successor.id for _, successor in pairs if successor}
    return RulebookUpdate(
        name,
        old.commit if old else None,
        new.locked.commit if new else None,
        added=[rule for rule in new_rules.values() if rule.id not in continued],
        changed=[(a, b) for a, b in pairs if b and (a.id, a.selector) != (b.id, b.selector)],
        removed=[rule for rule, successor in pairs if successor is None],
        files=sorted(f"{folder}/{path}" for path in files),
        renames=renames,
    )


def _parse_copy(workspace: Workspace, locked: LockedRulebook | None) -> list[ParsedSource]:
    """Return the sources of a copy, without overrides, and with our side of any merge conflict."""
    if locked is None:
        return []
    texts, parsed = {}, []
    for name in list_copied_files(workspace, locked.origin.folder):
        path = f"{locked.origin.folder}/{name}"
        with suppress(KeiError):
            text = read_text(workspace.locate(path), path)
            is_intact = hash_copied_file(name, text) == locked.files.get(name)
            texts[path] = text if is_intact else split_conflict_sides(text)[0]
    with temporary_folder(texts) as folder:
        scratch = Workspace(folder)
        for file in assign_kept_names(read_copy(scratch, locked, ScanProblems(scratch))):
            with suppress(KeiError):
                parsed.append(read_source(file))
    return parsed


def _write_lock(workspace: Workspace, locked: Mapping[str, LockedRulebook]) -> None:
    lock, ignore = workspace.locate(LOCK_FILE), workspace.locate(f"{SHARED_FOLDER}/.gitignore")
    if locked:
        write_user_file(ignore, _GITIGNORE)
        write_user_file(lock, format_lock(locked[name] for name in sorted(locked)))
    else:
        remove_file(lock)
        remove_file(ignore)
        remove_empty_parents(ignore, workspace.root)


def _rename_overrides(
    workspace: Workspace, updates: Iterable[RulebookUpdate]
) -> Collection[Notice]:
    """Point overrides at the new ids of reworded rules, and warn that they may be obsolete."""
    renames = {old: new for update in updates for old, new in update.renames.items()}
    names = [each.rule for each in workspace.settings.overrides if each.rule in renames]
    if names:
        file = workspace.locate(SETTINGS_FILE)
        document: Any = tomlkit.parse(read_text(file, SETTINGS_FILE))
        for table in document["override"]:
            if table["rule"] in names:
                table["rule"] = renames[table["rule"]]
        write_user_file(file, tomlkit.dumps(document))
    advice = "so its [[override]] was updated; check that it is still needed"
    return [Notice(SETTINGS_FILE, None, f"'{n}' is now '{renames[n]}', {advice}") for n in names]


def _rule_to_json(rule: Rule) -> dict[str, Any]:
    return {"id": rule.id, "statement": rule.statement, "source": rule.source, "line": rule.line}
