"""List the files at a source location from the settings, and give each its slug."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.markers import has_generated_marker
from kei_pipeline.outputs.stat_cache import EMPTY_STAT_CACHE, StatCache, make_stat_cache_key
from kei_pipeline.roots import get_shared_rulebook_name, strip_shared_folder
from kei_pipeline.sources.read_file import list_visible_dir_entries, make_read_error
from kei_pipeline.sources.tool_paths import RULE_FILES
from kei_pipeline.text.globs import find_matching_files, is_glob
from kei_pipeline.workspace import Workspace, real_path

_SUFFIXES = (".md", ".mdc", ".markdown")
_FOLDERS_NOT_IN_SLUG = ("specialty", "projects")
_FILES_WITH_FOLDER_IN_SLUG = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")
_MARKER_SEARCH_BYTES = 2048
_INDEX_FILES = ("RULES.md", "MEMORY.md")


def list_source_files(
    workspace: Workspace,
    location: str,
    on_error: Callable[[KeiError], None],
    stat_cache: StatCache = EMPTY_STAT_CACHE,
) -> Iterator[tuple[Path, str]]:
    """Yield each readable file of a location (a file, folder or glob), with its slug."""
    path = workspace.absolute(location)
    try:
        if path.is_dir():
            for file in _walk_rule_folder(
                workspace, workspace.locate(path), set(), on_error, stat_cache
            ):
                yield file, make_slug("/".join(file.parts[len(path.parts) :]))
        elif path.exists() or path.is_symlink():
            yield workspace.locate(path), _slug_for_listed_file(workspace, path)
        elif is_glob(location):
            for file in filter(workspace.permits, find_matching_files(workspace.root, [location])):
                yield file, make_slug_from_root_path(workspace, file)
    except KeiError as error:
        on_error(error)
    except OSError as error:
        on_error(make_read_error(error, workspace.relative(path)))


def make_slug(relative: str) -> str:
    """Return the slug of a path in a rules folder: `python/security` for `python/security.md`."""
    *folders, name = unicodedata.normalize("NFC", relative).split("/")
    stem = (name.lower().endswith(_SUFFIXES) and name.rpartition(".")[0]) or name
    if folders and folders[0] in _FOLDERS_NOT_IN_SLUG:
        folders = folders[1:]
    return "/".join([*folders, stem.removesuffix(".instructions") or stem])


def make_slug_from_root_path(workspace: Workspace, file: Path) -> str:
    inside = workspace.contains(file)
    return make_slug(workspace.relative(file) if inside else file.name)


def guess_former_slug(workspace: Workspace, path: str) -> str | None:
    """Return the slug that a deleted file had as a rule source, or None if it was not one."""
    if rulebook := get_shared_rulebook_name(path):
        slug = guess_former_slug(Workspace(workspace.root), strip_shared_folder(path))
        return slug and f"{rulebook}/{slug}"
    settings, name = workspace.settings, path.rpartition("/")[2]
    for place in (*settings.rules, *settings.extra_rules):
        folder = workspace.relative(workspace.absolute(place))
        if path.startswith(f"{folder}/") and is_rule_file_name(name):
            return make_slug(path.removeprefix(f"{folder}/"))
    if path in settings.rules:
        return _slug_for_listed_file(workspace, workspace.absolute(path))
    return make_slug(path) if name.lower().endswith(_SUFFIXES) or name in RULE_FILES else None


def _slug_for_listed_file(workspace: Workspace, file: Path) -> str:
    """Rule ids contain slugs, so this naming must not change when a tool changes its layout."""
    folder, _, name = workspace.relative(file).rpartition("/")
    nested = folder and not folder.startswith((".", "/")) and name in _FILES_WITH_FOLDER_IN_SLUG
    return make_slug_from_root_path(workspace, file) if nested else make_slug(name)


def _walk_rule_folder(
    workspace: Workspace,
    folder: Path,
    seen: set[Path],
    on_error: Callable[[KeiError], None],
    stat_cache: StatCache,
) -> Iterator[Path]:
    if (real := real_path(folder)) in seen:  # a link back to a folder that was read
        return
    seen.add(real)
    for entry in list_visible_dir_entries(folder):
        try:
            is_folder = entry.is_dir()
            if entry.is_symlink() and not os.path.exists(entry) and not Path(entry).suffix:
                entry.stat()  # raises the reason why a link to a folder leads nowhere
            if not is_folder and (
                not is_rule_file_name(entry.name) or _is_generated_file(entry, stat_cache)
            ):
                continue
            path = folder / entry.name
            if entry.is_symlink():
                workspace.locate(path)
            yield from (
                _walk_rule_folder(workspace, path, seen, on_error, stat_cache)
                if is_folder
                else [path]
            )
        except KeiError as error:
            on_error(error)
        except OSError as error:
            name = workspace.relative(folder / entry.name)
            on_error(make_read_error(error, name))


def _is_generated_file(entry: os.DirEntry[str], stat_cache: StatCache) -> bool:
    """Generated files can far outnumber sources, so at most their first lines are read."""
    if not entry.is_file(follow_symlinks=False):
        return False
    if stat_cache and make_stat_cache_key(entry.stat()) in stat_cache:
        return True
    with open(entry.path, "rb") as file:
        return has_generated_marker(file.read(_MARKER_SEARCH_BYTES).decode(errors="ignore"))


def is_rule_file_name(name: str) -> bool:
    """As in KeiSeiKit, indexes and names that start with `_` are not rule files."""
    return (
        name.lower().endswith(_SUFFIXES) and name not in _INDEX_FILES and not name.startswith("_")
    )
