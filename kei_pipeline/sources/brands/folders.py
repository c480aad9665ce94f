"""List and read the files in brand folders. Each brand folder is one source."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.limits import MAX_SOURCE_FILES
from kei_pipeline.records import SourceFile
from kei_pipeline.sources.brands.schema import (
    BIBLE_FILE,
    DESIGN_TOKENS_FOLDER,
    ENTITY_FOLDERS,
    ENTITY_LIST_FILES,
    GRAPH_FILE,
    INDEX_FILES,
    OVERRIDES_FILE,
    REGISTRIES_FILE,
    SCOPES_FILE,
    SHARED_REGISTRIES_FILE,
)
from kei_pipeline.sources.read_file import (
    list_visible_dir_entries,
    make_read_error,
    read_bytes,
    read_text,
)
from kei_pipeline.workspace import Workspace

BRANDS_DIR = "brands"

_BRAND_NAME = re.compile(r"[^\W_][\w-]{0,47}")


def require_brand_name(name: str) -> None:
    if not _BRAND_NAME.fullmatch(name):
        raise KeiError(
            f"'{name}' is not a valid brand name; pass --brand with up to 48 letters,"
            " digits, '-' and '_', starting with a letter or digit"
        )


def scan_brand_folders(
    workspace: Workspace, on_error: Callable[[KeiError, str], None]
) -> Iterator[SourceFile]:
    """Yield one source per brand. Its text is a JSON object that maps file names to contents.

    If a brand cannot be read, `on_error` is called with the error and the brand's path.
    """
    for entry in list_visible_dir_entries(workspace.locate(BRANDS_DIR)):
        path = f"{BRANDS_DIR}/{entry.name}"
        try:
            if entry.is_dir() and (files := read_brand_folder(workspace, workspace.locate(path))):
                text = json.dumps(files | read_shared_registries(workspace))
                yield SourceFile(path, "brand", entry.name, BRANDS_DIR, digest(text), text)
        except KeiError as error:
            on_error(error, path)
        except OSError as error:
            on_error(make_read_error(error, path), path)


def read_brand_folder(workspace: Workspace, folder: Path) -> dict[str, str]:
    """Return the text of each file of a knowledge base, by relative path. Indexes are not read."""
    display_path = workspace.relative(folder)
    return {
        name: read_text(folder / name, f"{display_path}/{name}")
        for name in _list_brand_source_files(workspace, folder)
    }


def read_shared_registries(workspace: Workspace) -> dict[str, str]:
    """Return the registries file that all brands share, if any, as a further file of a brand."""
    path = f"{BRANDS_DIR}/{REGISTRIES_FILE}"
    file = workspace.locate(path)
    return {SHARED_REGISTRIES_FILE: read_text(file, path)} if file.exists() else {}


def read_importable_brand_files(workspace: Workspace, folder: Path) -> dict[str, bytes]:
    """Return the files that an import copies: sources, indexes, overrides, schema and reviews."""
    names = _list_brand_source_files(workspace, folder)
    for subfolder in ("schema", "review"):
        names += _list_brand_subfolder(workspace, folder, subfolder, ".md")
    names += (
        name
        for name in (*INDEX_FILES.values(), OVERRIDES_FILE, SCOPES_FILE)
        if (folder / name).is_file()
    )
    paths = {name: workspace.locate(folder / name) for name in names}
    return {name: read_bytes(path, workspace.relative(path)) for name, path in paths.items()}


def _list_brand_source_files(workspace: Workspace, folder: Path) -> list[str]:
    names: list[str] = []
    for subfolder in (*ENTITY_FOLDERS.values(), DESIGN_TOKENS_FOLDER):
        names += _list_brand_subfolder(workspace, folder, subfolder, ".json")
    names += _list_brand_subfolder(workspace, folder, "templates", ".mjml")
    if len(names) > MAX_SOURCE_FILES:
        message = f"exceeds the limit of {MAX_SOURCE_FILES:,} source files"
        raise KeiError(message, workspace.relative(folder))
    for name in (*ENTITY_LIST_FILES.values(), GRAPH_FILE, REGISTRIES_FILE, BIBLE_FILE):
        if os.path.lexists(folder / name):
            workspace.locate(folder / name)  # raises if a link leads outside the workspace
            names.append(name)
    return names


def _list_brand_subfolder(
    workspace: Workspace, folder: Path, subfolder: str, suffix: str
) -> Iterator[str]:
    if not (folder / subfolder).is_dir():
        return
    for entry in list_visible_dir_entries(workspace.locate(folder / subfolder)):
        if entry.name.lower().endswith(suffix) and not entry.name.startswith("_"):
            if entry.is_symlink():
                workspace.locate(entry.path)  # raises if it leads outside the workspace
            yield f"{subfolder}/{entry.name}"
