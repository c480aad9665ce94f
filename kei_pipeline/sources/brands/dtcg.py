"""Read files in the W3C design tokens format (DTCG, 2025.10 and earlier drafts) as brand tokens."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import unquote

from kei_pipeline import lexicon
from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.notices import Notice
from kei_pipeline.sources.brands.dtcg_values import read_dtcg_value
from kei_pipeline.sources.brands.entities import EntityData, json_nesting_depth
from kei_pipeline.sources.brands.schema import NEW_TERM_PREFIX, to_snake_case
from kei_pipeline.text.slugs import make_unique_name
from kei_pipeline.text.tables import parse_json

EXTENSION = "kei"
"""The key in `$extensions` of what the format has no place for, such as a token's variants."""
ROOT_TOKEN = "$root"

TokenPath = tuple[str, ...]

_ALIAS = re.compile(r"\{([^{}]+)\}")
_MAX_STEPS = 1_000_000  # references that branch can multiply without forming a cycle
_MAX_NESTING = 2 * MAX_DEPTH
_MAX_SLUG_LENGTH = 120


@dataclass(frozen=True)
class DtcgToken:
    file: str
    path: TokenPath
    node: dict[str, Any]
    """The token as it is written, with the `$type` and `$deprecated` of its groups."""

    @property
    def name(self) -> str:
        return ".".join(self.path)


def parse_dtcg_document(text: str, path: str) -> dict[str, Any]:
    """Parse a tokens file. The `value` and `type` of the first drafts get their `$`."""
    document = parse_json(text, path)
    if not isinstance(document, dict):
        raise KeiError("a design tokens file must contain a JSON object", path)
    if json_nesting_depth(document) > _MAX_NESTING:
        raise KeiError(f"exceeds the limit of {_MAX_NESTING} levels of nesting", path)
    return document if '"$value"' in text else _add_dollar_signs(document)


def is_dtcg_token(node: Mapping[str, Any]) -> bool:
    return "$value" in node


def iter_dtcg_members(group: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the tokens and groups in a group, by name."""
    for name, node in group.items():
        if isinstance(node, dict) and (name == ROOT_TOKEN or not name.startswith("$")):
            yield name, node


def merge_dtcg_groups(base: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two groups at every depth. A token of `other` replaces that of `base` as a whole."""
    merged = dict(base)
    for name, node in other.items():
        pair = (merged.get(name), node)
        are_groups = all(isinstance(item, dict) and not is_dtcg_token(item) for item in pair)
        merged[name] = merge_dtcg_groups(merged[name], node) if are_groups else node
    return merged


class DtcgReader:
    """Turns the tokens files of a brand into token entities. Aliases may cross files."""

    def __init__(self, brand: str, documents: Mapping[str, dict[str, Any]]) -> None:
        self.warnings: list[Notice] = []
        self._brand = brand
        self._documents = documents
        self._steps = count()
        self._root: dict[str, Any] = {}
        for document in documents.values():
            self._root = merge_dtcg_groups(self._root, document)
        self._tokens: dict[str, DtcgToken] = {}
        for file, document in documents.items():
            for token in self._walk(file, document, (), {}):
                earlier = self._tokens.get(token.name)
                if earlier and earlier.node["$value"] != token.node["$value"]:
                    self._warn(token, f"replaces the token of the same name in {earlier.file}")
                self._tokens[token.name] = token
        # Tokens Studio puts tokens in sets, and leaves the name of the set out of aliases.
        # Figma's plugins write `{Color.Brand 600}` for the token `color.brand-600`.
        tokens = list(reversed(self._tokens.values()))
        self._loose_names = {_loosen(token.path[1:]): token for token in tokens}
        self._loose_names |= {_loosen(token.path): token for token in tokens}
        self._ids: dict[str, str] = {}

    def read(self, existing: Mapping[str, EntityData]) -> Iterator[tuple[str, EntityData]]:
        """Yield each token with its file. One with the key of an `existing` token gets its id."""
        id_by_key = {token.get("key"): token_id for token_id, token in existing.items()}
        taken = set(existing)
        for name, token in self._tokens.items():
            known = self._read_extension(token.node).get("id") or id_by_key.get(_make_key(token))
            if not isinstance(known, str):
                slug = f"{to_snake_case(self._brand)}_{_split_words(name)[:_MAX_SLUG_LENGTH]}"
                known = make_unique_name(f"tok_{slug}", taken, separator="_")
            self._ids[name] = known
            taken.add(known)
        for token in self._tokens.values():
            yield token.file, self._make_entity(token)
        for file, document in self._documents.items():
            untyped = get_kei_extension(document).get("tokens")
            for entity in untyped.values() if isinstance(untyped, dict) else ():
                if isinstance(entity, dict):
                    yield file, self._adopt(entity) | {"dtcg_path": None}

    def _walk(
        self, file: str, node: dict[str, Any], path: TokenPath, inherited: dict[str, Any]
    ) -> Iterator[DtcgToken]:
        self._count_step(file, path, len(path))
        if "$ref" in node and not is_dtcg_token(node):
            target = self._look_up(node["$ref"])
            if not isinstance(target, dict) or target.keys() & {"$value", "colorSpace", "unit"}:
                node = node | {"$value": {"$ref": node["$ref"]}}
        if is_dtcg_token(node) and path:
            yield DtcgToken(file, path, inherited | node)
            if any(is_dtcg_token(member) for _, member in iter_dtcg_members(node)):
                yield from self._walk(file, dict(iter_dtcg_members(node)), path, inherited)
            return
        group = self._extend(file, node, path, 0)
        inherited = inherited | {k: group[k] for k in ("$type", "$deprecated") if k in group}
        for name, member in iter_dtcg_members(group):
            yield from self._walk(file, member, (*path, name), inherited)

    def _extend(
        self, file: str, group: dict[str, Any], path: TokenPath, depth: int
    ) -> dict[str, Any]:
        """Return a group with the members that it inherits through `$extends`."""
        if (reference := group.get("$extends", group.get("$ref"))) is None:
            return group
        self._count_step(file, path, depth)
        base = self._look_up(reference)
        if not isinstance(base, dict) or is_dtcg_token(base):
            raise KeiError(f"'{'.'.join(path)}' extends {reference}, which is not a group", file)
        return merge_dtcg_groups(self._extend(file, base, path, depth + 1), group)

    def _look_up(self, reference: Any) -> Any:
        """Return what an alias or a JSON Pointer names, or None."""
        node: Any = self._root
        for part in _split_reference(reference) or [""]:
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            node = node.get(part) if isinstance(node, dict) else None
        return node

    def _make_entity(self, token: DtcgToken) -> EntityData:
        dtcg_type = self._find_type(token)
        try:
            default = read_dtcg_value(self._link(token, token.node["$value"], 0), dtcg_type)
        except ValueError as error:
            raise KeiError(f"'{token.name}' is not valid: {error}", token.file) from None
        saved = self._read_extension(token.node)
        variants, spelling = saved.pop("variants", None), saved.pop("spelling", None)
        if isinstance(spelling, dict) and spelling.get("exported") == default:
            default = spelling.get("original")  # the value was not edited since the export
        is_alias = isinstance(default, dict) and "$ref" in default
        entity = saved or {
            "brand_id": self._brand,
            "key": _make_key(token),
            "token_type": _choose_token_type(dtcg_type, token.name),
            "kind": "semantic" if is_alias else "primitive",
        }
        if description := token.node.get("$description"):
            entity["notes"] = description
        if token.node.get("$deprecated", False) is not False:
            entity.setdefault("status", "deprecated")
        value = {"default": default, "variants": variants}
        return entity | {"id": self._ids[token.name], "value": value, "dtcg_path": token.name}

    def _find_type(self, token: DtcgToken) -> str:
        """Return a token's `$type`, or that of the token of which it is an alias."""
        current: DtcgToken | None = token
        for _ in range(MAX_DEPTH):
            if current is None or "$type" in current.node:
                break
            current = self._find_target(current.node["$value"])
        return str(current.node.get("$type", "")).strip() if current else ""

    def _find_target(self, value: Any) -> DtcgToken | None:
        parts = _split_reference(value.get("$ref") if isinstance(value, dict) else value)
        parts = parts[:-1] if parts[-1:] == ["$value"] else parts
        if not parts:
            return None
        return self._tokens.get(".".join(parts)) or self._loose_names.get(_loosen(parts))

    def _link(self, token: DtcgToken, value: Any, depth: int) -> Any:
        """Replace aliases with references to ids, and pointers into a value with that part."""
        self._count_step(token.file, token.path, depth)
        if target := self._find_target(value):
            return {"$ref": self._ids[target.name]}
        if isinstance(value, list):
            return [self._link(token, item, depth + 1) for item in value]
        if isinstance(value, dict) and "$ref" not in value:
            return {key: self._link(token, item, depth + 1) for key, item in value.items()}
        reference = value["$ref"] if isinstance(value, dict) else value
        if isinstance(value, dict) and (part := self._look_up(reference)) is not None:
            return self._link(token, part, depth + 1)
        if isinstance(value, dict) or (isinstance(value, str) and _ALIAS.fullmatch(value)):
            self._warn(token, f"refers to {reference}, which is in no imported file")
            return str(reference)
        return value

    def _read_extension(self, node: Mapping[str, Any]) -> EntityData:
        return self._adopt(get_kei_extension(node))

    def _adopt(self, entity: EntityData) -> EntityData:
        """Return a copy of an exported entity, with token ids that name this brand."""
        if "brand_id" not in entity:
            return dict(entity)
        old, new = (f"tok_{to_snake_case(str(b))}_" for b in (entity["brand_id"], self._brand))
        text = json.dumps(entity, ensure_ascii=False).replace(old, new)
        return {**json.loads(text), "brand_id": self._brand}

    def _count_step(self, file: str, path: TokenPath, depth: int) -> None:
        if depth > _MAX_NESTING or next(self._steps) > _MAX_STEPS:
            name = ".".join(path[:4])
            raise KeiError(f"the references of '{name}' form a cycle, or are too many", file)

    def _warn(self, token: DtcgToken, message: str) -> None:
        self.warnings.append(Notice(token.file, None, f"'{token.name}' {message}"))


def _add_dollar_signs(node: dict[str, Any]) -> dict[str, Any]:
    has_type = isinstance(node.get("type"), str)
    if "value" in node and (has_type or not isinstance(node["value"], dict)):
        properties = ("value", "type", "description", "extensions")
        return {f"${key}" if key in properties else key: item for key, item in node.items()}
    return node | {name: _add_dollar_signs(member) for name, member in iter_dtcg_members(node)}


def get_kei_extension(node: Mapping[str, Any]) -> dict[str, Any]:
    extensions = node.get("$extensions")
    extension = extensions.get(EXTENSION) if isinstance(extensions, dict) else None
    return extension if isinstance(extension, dict) else {}


def _split_reference(reference: Any) -> list[str]:
    """Return the parts of `{a.b}` or `#/a/b`, and nothing for any other value."""
    if not isinstance(reference, str):
        return []
    if reference.startswith("#/"):
        parts = unquote(reference[2:]).split("/")
        return [part.replace("~1", "/").replace("~0", "~") for part in parts]
    return alias[1].split(".") if (alias := _ALIAS.fullmatch(reference)) else []


def _loosen(path: Sequence[str]) -> str:
    return re.sub(r"(?<=\w)[ _]", "-", ".".join(path).lower())


def _make_key(token: DtcgToken) -> str:
    return token.name.removesuffix(f".{ROOT_TOKEN}")


def _split_words(name: str) -> str:
    return to_snake_case(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _choose_token_type(dtcg_type: str, name: str) -> str:
    words = lexicon.load_toml("design_tokens")
    if dtcg_type in ("dimension", "number", ""):
        for token_type, pattern in words["measures"].items():
            if re.search(rf"_(?:{pattern})_", f"_{_split_words(name)}_"):
                return str(token_type)
    return str(
        words["types"].get(dtcg_type) or NEW_TERM_PREFIX + (_split_words(dtcg_type) or "untyped")
    )
