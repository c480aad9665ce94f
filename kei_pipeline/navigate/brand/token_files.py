"""Import and export a brand's tokens as a file in the W3C design tokens format (DTCG)."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.navigate.brand.importer import BrandImportResult
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase, load_synced_brand
from kei_pipeline.navigate.brand.tokens import resolve_token_value
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.records import JsonObject
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.sources.brands.dtcg import (
    EXTENSION,
    ROOT_TOKEN,
    TokenPath,
    get_kei_extension,
    is_dtcg_token,
    iter_dtcg_members,
    merge_dtcg_groups,
    parse_dtcg_document,
)
from kei_pipeline.sources.brands.dtcg_values import read_dtcg_value, write_dtcg_value
from kei_pipeline.sources.brands.entities import EntityData
from kei_pipeline.sources.brands.folders import BRANDS_DIR, read_brand_folder, require_brand_name
from kei_pipeline.sources.brands.read import parse_brand_files
from kei_pipeline.sources.brands.schema import DESIGN_TOKENS_FOLDER
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.text.slugs import make_unique_name, slugify
from kei_pipeline.workspace import Workspace

_BOOKKEEPING = ("value", "dtcg_path", "dtcg_merged")


@dataclass(frozen=True)
class TokenExport:
    document: dict[str, Any]
    untyped: tuple[str, ...]
    """The tokens whose values have no type in the format. They are in `$extensions`."""


def import_design_tokens(
    workspace: Workspace, file: Path, brand: str, *, force: bool = False
) -> BrandImportResult:
    """Copy a tokens file into a brand, which may be new. If it is invalid, nothing is changed."""
    require_brand_name(brand)
    display_path = workspace.relative(file)
    text = read_text(workspace.with_allowed_paths(file).locate(file), display_path)
    folder = workspace.locate(f"{BRANDS_DIR}/{brand}")
    name = f"{DESIGN_TOKENS_FOLDER}/{slugify(file.stem) or 'tokens'}.json"
    target = workspace.locate(folder / name)
    files = read_brand_folder(workspace, folder)
    if not _has_tokens(parse_dtcg_document(text, display_path)):
        raise KeiError('contains no design tokens; each needs a "$value"', display_path)
    try:
        parse_brand_files(brand, files | {name: text})
    except KeiError as error:
        is_in_file = error.path == f"{BRANDS_DIR}/{brand}/{name}"
        raise KeiError(
            error.message, display_path if is_in_file else error.path, error.line
        ) from None
    if files.get(name, text) != text and not force:
        message = "exists with other content; use --force to replace it, or rename the new file"
        raise KeiError(message, workspace.relative(target))
    written = [workspace.relative(target)] if write_file(target, text) else []
    with open_synced_store(workspace) as (store, sync_warnings):
        kb, warnings = load_synced_brand(store, brand, sync_warnings)
    return BrandImportResult(kb, written, [], warnings)


def export_design_tokens(workspace: Workspace, kb: BrandKnowledgeBase) -> TokenExport:
    """Return the imported files as they were written, together with the brand's other tokens."""
    if not kb.tokens:
        raise KeiError("has no tokens; build it with a model, or import a tokens file", kb.source)
    files = read_brand_folder(workspace, workspace.locate(kb.source))
    documents = [
        parse_dtcg_document(text, f"{kb.source}/{name}")
        for name, text in files.items()
        if name.startswith(f"{DESIGN_TOKENS_FOLDER}/")
    ]
    document: dict[str, Any] = {}
    for imported in documents:
        document = merge_dtcg_groups(
            document, _move_types_to_tokens(imported) if len(documents) > 1 else imported
        )
    return _Exporter(kb, document).run()


def _has_tokens(group: dict[str, Any]) -> bool:
    members = (member for _, member in iter_dtcg_members(group))
    is_export = "tokens" in get_kei_extension(group)
    return is_export or any(is_dtcg_token(m) or "$ref" in m or _has_tokens(m) for m in members)


def _move_types_to_tokens(node: dict[str, Any], inherited: Any = None) -> dict[str, Any]:
    """Give each token its own `$type`, so that it does not inherit one from another file."""
    dtcg_type = node.get("$type", inherited)
    if is_dtcg_token(node):
        return node | ({"$type": dtcg_type} if dtcg_type else {})
    members = {name: _move_types_to_tokens(m, dtcg_type) for name, m in iter_dtcg_members(node)}
    return {key: value for key, value in node.items() if key != "$type"} | members


class _Exporter:
    def __init__(self, kb: BrandKnowledgeBase, document: dict[str, Any]) -> None:
        self.kb = kb
        self.document = document
        self.nodes = dict(self._index(document, ()))
        """The tokens of the imported files, by name."""
        self.names = {i: t["dtcg_path"] for i, t in kb.tokens.items() if "dtcg_path" in t}

    def run(self) -> TokenExport:
        own = {i: token for i, token in self.kb.tokens.items() if i not in self.names}
        typed = {i: converted for i in own if (converted := self._convert(i))}
        # Longer names come first, so that a token whose name is also a group's becomes its root.
        by_length = sorted(typed, key=lambda i: -len(_split_key(own[i])))
        nodes = {token_id: self._add_node(token_id) for token_id in by_length}
        for token_id, node in nodes.items():
            node |= self._describe(own[token_id], *typed[token_id])
        for token in self.kb.tokens.values():
            if token.get("dtcg_merged") and (
                imported := self.nodes.get(token.get("dtcg_path", ""))
            ):
                fields = _list_other_fields(token)
                if fields.get("notes") == imported.get("$description"):
                    fields.pop("notes", None)
                _set_extension(imported, fields)
        untyped = {
            token_id: _list_other_fields(token) | {"value": token["value"]}
            for token_id, token in own.items()
            if token_id not in typed
        }
        for entity in untyped.values():
            entity.pop("variants", None)
        if untyped:
            _set_extension(self.document, {"tokens": untyped})
        return TokenExport(self.document, tuple(untyped))

    def _index(self, group: dict[str, Any], path: TokenPath) -> list[tuple[str, dict[str, Any]]]:
        found = [(".".join(path), group)] if is_dtcg_token(group) else []
        for name, member in iter_dtcg_members(group):
            found += self._index(member, (*path, name))
        return found

    def _convert(self, token_id: str) -> tuple[str, Any] | None:
        """Return the `$type` and the literal `$value` of a token."""
        token_type = self.kb.tokens[token_id].get("token_type", "")
        return write_dtcg_value(resolve_token_value(self.kb, token_id).default, token_type)

    def _add_node(self, token_id: str) -> dict[str, Any]:
        *parents, name = _split_key(self.kb.tokens[token_id])
        group, path = self.document, []
        for parent in parents:
            tokens = {k for k, v in group.items() if not isinstance(v, dict) or is_dtcg_token(v)}
            path.append(make_unique_name(parent, tokens))
            group = group.setdefault(path[-1], {})
        namesake = group.get(name)
        if (
            isinstance(namesake, dict)
            and not is_dtcg_token(namesake)
            and ROOT_TOKEN not in namesake
        ):
            group, path, name = namesake, [*path, name], ROOT_TOKEN
        name = make_unique_name(name, group)
        self.names[token_id] = ".".join([*path, name])
        node = group[name] = {"$value": None}
        return node

    def _describe(self, token: JsonObject, dtcg_type: str, value: Any) -> dict[str, Any]:
        default, extension = token["value"]["default"], _list_other_fields(token)
        target = default.get("$ref") if isinstance(default, dict) else None
        if target in self.names and self._convert(target) == (dtcg_type, value):
            value, exported = f"{{{self.names[target]}}}", {"$ref": target}
        else:
            exported = read_dtcg_value(value, dtcg_type)
        if exported != default:
            extension["spelling"] = {"exported": exported, "original": default}
        node = {"$type": dtcg_type, "$value": value}
        if notes := extension.pop("notes", None):
            node["$description"] = notes
        if token["status"] in ("deprecated", "superseded"):
            node["$deprecated"] = True
        return node | {"$extensions": {EXTENSION: extension}}


def _split_key(token: JsonObject) -> list[str]:
    parts = re.sub(r"[{}$]", "", str(token.get("key", token["id"]))).split(".", MAX_DEPTH)
    return [part.replace(".", "_") for part in parts if part] or ["token"]


def _list_other_fields(token: JsonObject) -> EntityData:
    fields = {key: value for key, value in token.items() if key not in _BOOKKEEPING}
    return fields | ({"variants": variants} if (variants := token["value"]["variants"]) else {})


def _set_extension(node: dict[str, Any], extension: EntityData) -> None:
    others, extension = node.get("$extensions"), get_kei_extension(node) | extension
    node["$extensions"] = (others if isinstance(others, dict) else {}) | {EXTENSION: extension}
