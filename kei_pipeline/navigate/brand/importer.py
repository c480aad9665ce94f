"""Import an existing knowledge base: copy its folder into `brands/`, and sync the store."""

import json
from dataclasses import dataclass
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase, load_synced_brand
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import remove_file, write_file
from kei_pipeline.rulebook.open_store import open_synced_store, open_workspace_store
from kei_pipeline.sources.brands.folders import (
    BRANDS_DIR,
    read_brand_folder,
    read_importable_brand_files,
)
from kei_pipeline.sources.brands.read import parse_brand_files
from kei_pipeline.sources.brands.schema import REGISTRIES_FILE
from kei_pipeline.sources.read_file import is_hidden_file_name, read_bytes, read_json
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.workspace import Workspace

_IMPORT_RECORD = ".imported.json"
"""Has the digest of each file as it was last imported, so that later edits can be detected."""


@dataclass(frozen=True)
class BrandImportResult:
    kb: BrandKnowledgeBase
    written: list[str]
    removed: list[str]
    warnings: tuple[Notice, ...]


def import_brand(workspace: Workspace, folder: Path, *, force: bool = False) -> BrandImportResult:
    """Import a brand's folder. If it cannot be read, nothing is changed.

    `force` also replaces the files that were edited in the workspace since the last import.
    """
    name, display_path = folder.name, workspace.relative(folder)
    if is_hidden_file_name(name) or not name.isprintable() or not name:
        raise KeiError("the folder's name is not a valid brand name; rename it", str(folder))
    reader = workspace.with_allowed_paths(folder)
    texts, files = read_brand_folder(reader, folder), read_importable_brand_files(reader, folder)
    if REGISTRIES_FILE not in files and (shared := _find_shared_registries_file(folder)):
        located = workspace.with_allowed_paths(shared.parent).locate(shared)
        files[REGISTRIES_FILE] = read_bytes(located, str(shared))
        texts[REGISTRIES_FILE] = decode_file_text(files[REGISTRIES_FILE], str(shared))
    parsed = parse_brand_files(name, texts, display_path)
    if not any(entity.kind == "rule" for entity in parsed.entities):
        message = "has no rules; give the folder of one brand, which contains rules/"
        raise KeiError(message, display_path)
    target = workspace.locate(f"{BRANDS_DIR}/{name}")
    # The transaction locks the store, so that no build reads a partial copy.
    with open_workspace_store(workspace) as store, store.transaction():
        written, removed = _copy_brand_files(workspace, files, target, force=force)
    with open_synced_store(workspace) as (store, sync_warnings):
        kb, warnings = load_synced_brand(store, name, sync_warnings)
    return BrandImportResult(kb, written, removed, warnings)


def _find_shared_registries_file(folder: Path) -> Path | None:
    """Return the nearest registries file above a folder. Several brands can share one."""
    candidates = (parent / REGISTRIES_FILE for parent in folder.parents)
    return next(filter(Path.is_file, candidates), None)


def _copy_brand_files(
    workspace: Workspace, files: dict[str, bytes], target: Path, *, force: bool
) -> tuple[list[str], list[str]]:
    """Update the workspace's copy, and return the paths that were written and removed.

    A local edit is kept as long as the original file is unchanged.
    """
    record = workspace.locate(target / _IMPORT_RECORD)
    recorded = read_json(record, workspace.relative(record)) if record.exists() else {}
    previous = recorded if isinstance(recorded, dict) else {}
    incoming = _hash_file_contents(files)
    local = _hash_file_contents(
        read_importable_brand_files(workspace, target) if target.is_dir() else {}
    )
    changed = [
        name
        for name in sorted(incoming.keys() | (previous.keys() & local.keys()))
        if local.get(name) != incoming.get(name)
        and (force or name not in local or incoming.get(name) != previous.get(name))
    ]
    edited = [name for name in changed if name in local and local[name] != previous.get(name)]
    if edited and not force:
        message = "was edited here, and the import would overwrite it; use --force to allow that"
        raise KeiError(message, workspace.relative(target / edited[0]))
    written, removed = [], []
    for name in changed:
        if name in files:
            write_file(workspace.locate(target / name), files[name])
            written.append(workspace.relative(target / name))
        else:
            remove_file(workspace.locate(target / name))
            removed.append(workspace.relative(target / name))
    write_file(record, json.dumps(incoming, indent=0, sort_keys=True) + "\n")
    return written, removed


def _hash_file_contents(files: dict[str, bytes]) -> dict[str, str]:
    return {name: digest(content) for name, content in files.items()}
