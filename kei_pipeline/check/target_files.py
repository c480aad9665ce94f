"""Find the files to check, from the command line or the settings, and read them as targets."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from kei_pipeline.check.targets import STDIN, CheckTarget, make_check_target
from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_FILE_BYTES
from kei_pipeline.outputs.markers import is_generated
from kei_pipeline.records import TextKind
from kei_pipeline.roots import (
    BASELINE_FILE,
    BUILD_RECORD_FILE,
    GUARDS_FILE,
    LOCK_FILE,
    REEF_FILE,
    get_shared_rulebook_name,
)
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.sources.git import find_repository_root, run_git
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import find_sources_with_fragments
from kei_pipeline.text.encoding import check_file_size_limit, decode_file_text, replace_surrogates
from kei_pipeline.text.file_types import detect_language, detect_markup
from kei_pipeline.text.globs import find_matching_files, is_glob, path_matcher
from kei_pipeline.workspace import Workspace, real_path

SkipPredicate = Callable[[str, str], bool]
"""Takes the path and text of a file found in a folder or by a glob, and returns True to skip it."""

_SKIPPED_FOLDERS = frozenset({".git", ".kei", ".venv", "node_modules"})


class RuleFileDetector:
    """Recognizes the files that state rules. They quote what they forbid, so checks skip them.

    The store has only one of the links to a file, so files are also compared by inode.
    """

    def __init__(self, store: Store, workspace: Workspace) -> None:
        self._root = workspace.root
        self._paths = list_rule_file_paths(store)
        self._inodes = set(map(self._read_inode, self._paths)) - {None}

    def is_rule_file(self, path: str, text: str) -> bool:
        if get_shared_rulebook_name(path):
            return True
        return path in self._paths or self._read_inode(path) in self._inodes or is_generated(text)

    def _read_inode(self, path: str) -> tuple[int, int] | None:
        try:
            status = os.stat(os.path.join(self._root, path))
        except (OSError, ValueError):
            return None
        # Some file systems on Windows report 0 for every file.
        return (status.st_dev, status.st_ino) if status.st_ino else None


def list_rule_file_paths(store: Store) -> set[str]:
    return {
        *find_sources_with_fragments(store),
        GUARDS_FILE,
        REEF_FILE,
        BASELINE_FILE,
        BUILD_RECORD_FILE,
        LOCK_FILE,
    }


def load_default_targets(workspace: Workspace, kind: TextKind | None = None) -> list[CheckTarget]:
    """Read the files of `paths` under [check]. Rule files in folders and globs are skipped."""
    targets = read_configured_files(workspace, kind)
    return drop_skipped_files(workspace, targets, _load_rule_file_predicate(workspace))


def load_targets_from_paths(
    workspace: Workspace, paths: Sequence[Path], kind: TextKind | None = None
) -> list[CheckTarget]:
    """Read the files and folders at absolute paths. Rule files in folders are skipped."""
    skip = _load_rule_file_predicate(workspace) if any(map(os.path.isdir, paths)) else None
    return read_files_and_folders(workspace, paths, kind, skip)


def read_configured_files(workspace: Workspace, kind: TextKind | None = None) -> list[CheckTarget]:
    """Read the files of `paths` and `emails` under [check]. Unreadable ones are unchecked."""
    paths = set()
    for entries in (workspace.settings.check_paths, *workspace.settings.emails.values()):
        excluded = [entry for entry in entries if entry.startswith("!")]
        for entry in entries:
            if entry not in excluded:
                paths.update(_expand_configured_path(workspace, entry, excluded))
    return list(_read_targets(workspace, sorted(paths), kind))


def drop_skipped_files(
    workspace: Workspace, targets: Iterable[CheckTarget], skip: SkipPredicate
) -> list[CheckTarget]:
    """A file that `paths` under [check] names on its own is never skipped."""
    entries = workspace.settings.check_paths
    named = {_display_path(workspace, workspace.absolute(entry)) for entry in entries}
    return [t for t in targets if t.path in named or not skip(t.path, t.text)]


def read_files_and_folders(
    workspace: Workspace,
    paths: Iterable[Path],
    kind: TextKind | None = None,
    skip: SkipPredicate | None = None,
) -> list[CheckTarget]:
    """Read the files at absolute paths, and the prose and code in the folders among them.

    A path outside the root is allowed because the user named it. A link that leads from inside the
    root to the outside is not.
    """
    targets: dict[str, CheckTarget] = {}
    for path in paths:
        if not workspace.contains(path) and workspace.contains(real_path(path)):
            path = real_path(path)  # it leads to the root through a link
        is_inside_root = workspace.contains(path)
        permitted = workspace if is_inside_root else workspace.with_allowed_paths(path)
        if permitted.locate(path).is_dir():
            found = _read_targets(permitted, _list_checkable_files(path), kind)
            targets |= {t.path: t for t in found if not (skip and skip(t.path, t.text))}
        else:
            targets[_display_path(workspace, path)] = _read_target(permitted, path, kind)
    return list(targets.values())


def read_stdin_target(stream: BinaryIO, kind: TextKind | None = None) -> CheckTarget:
    data = check_file_size_limit(stream.read(MAX_FILE_BYTES + 1), STDIN)
    return make_check_target(STDIN, decode_file_text(data, STDIN), kind=kind)


def _load_rule_file_predicate(workspace: Workspace) -> SkipPredicate:
    with open_synced_store(workspace) as (store, _):
        return RuleFileDetector(store, workspace).is_rule_file


def _expand_configured_path(workspace: Workspace, entry: str, excluded: list[str]) -> list[Path]:
    """Return the files of one entry of `paths`, which is a folder, a glob or a file."""
    location = workspace.absolute(entry)
    if os.path.isdir(location):
        is_included = path_matcher(("**", *excluded))
        paths = _list_checkable_files(location)
        return [path for path in paths if is_included(workspace.relative(path).lstrip("/"))]
    paths = find_matching_files(workspace.root, [entry, *excluded])
    if not paths or not is_glob(entry):
        return paths
    literal_parts = takewhile(lambda part: not is_glob(part), Path(entry).parts)
    folder = workspace.absolute(Path(*literal_parts))
    git_files = set(_list_git_files(folder))
    return [path for path in paths if not git_files or _is_listed_by_git(path, folder, git_files)]


def _is_listed_by_git(path: Path, folder: Path, git_files: set[Path]) -> bool:
    """Return whether git lists a file, or a link or submodule that contains it."""
    path = Path(os.path.normpath(path))
    parents = takewhile(lambda parent: parent != folder, path.parents)
    return not git_files.isdisjoint((path, *parents))


def _list_checkable_files(folder: Path) -> list[Path]:
    """Return the prose and code files under a folder, sorted."""
    paths = _list_git_files(folder) or find_matching_files(folder, ["**"])
    return sorted(
        path
        for path in paths
        if (detect_markup(path.name) or detect_language(path.as_posix(), ""))
        and _SKIPPED_FOLDERS.isdisjoint(path.parts[len(folder.parts) :])
        and os.path.lexists(path)
        and not os.path.isdir(path)
    )


def _list_git_files(folder: Path) -> list[Path]:
    """Return the files under a folder that git tracks or does not ignore.

    The list is empty outside a repository and in an ignored folder. Callers then use every file,
    because a user who names an ignored folder wants it checked.
    """
    if find_repository_root(real_path(folder)) is None:
        return []
    try:
        output = run_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except KeiError:
        return []
    names = dict.fromkeys(os.fsdecode(output).split("\0")[:-1])  # a merge conflict repeats a name
    return [folder / name for name in names if not name.endswith("/")]  # skip nested repositories


def _read_target(workspace: Workspace, path: Path, kind: TextKind | None) -> CheckTarget:
    display_path = _display_path(workspace, path)
    return make_check_target(
        display_path, read_text(workspace.locate(path), display_path), kind=kind
    )


def _read_targets(
    workspace: Workspace, paths: Iterable[Path], kind: TextKind | None
) -> Iterator[CheckTarget]:
    for path in paths:
        try:
            yield _read_target(workspace, path, kind)
        except KeiError as error:
            empty = make_check_target(_display_path(workspace, path), "", kind=kind)
            yield replace(empty, unreadable=f"the file could not be read: {error}")


def _display_path(workspace: Workspace, path: Path) -> str:
    return replace_surrogates(workspace.relative(path))
