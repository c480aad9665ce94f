"""Every key of `kei.toml` and of the user's own settings file, with its type and default."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.records import RuleOverride
from kei_pipeline.roots import SHARED_FOLDER
from kei_pipeline.text.tables import (
    InvalidKeyError,
    add_location_to_key_errors,
    parse_toml,
    validate_toml_table,
    validate_value_type,
)

Restriction = Literal["none", "inside_workspace", "local_model", "user_only", "project_only"]
"""What a repository's `kei.toml` may set a key to, or that only that file may set it."""

DEFAULT_RULE_PATHS = (
    "rules",
    ".claude/rules",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
    "GEMINI.md",
    ".cursor/rules",
    ".github/instructions",
    ".github/copilot-instructions.md",
    "anti-rules.md",
)


class SharedRulebook(NamedTuple):
    """An `[[extends]]` table: a folder of another repository, at a branch, tag or commit."""

    name: str
    git: str
    rev: str = "HEAD"
    path: str = "."

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "SharedRulebook":
        types: dict[str, type] = dict.fromkeys(cls._fields, str)
        rulebook = cls(**validate_toml_table(table, types, required=("name", "git")))
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", rulebook.name, re.ASCII):
            raise InvalidKeyError("'name' may have only letters, digits, - and _", "name")
        for key, value in rulebook._asdict().items():
            if not value.isprintable() or value.startswith("-"):
                raise InvalidKeyError(f"'{key}' is not valid: {value!r}", key)
        path = posixpath.normpath(rulebook.path.replace("\\", "/"))
        if path.startswith(("/", "~")) or ".." in path.split("/") or ":" in path:
            raise InvalidKeyError("'path' must be a folder inside the repository", "path")
        return rulebook._replace(rev=rulebook.rev or "HEAD", path=path)

    @property
    def folder(self) -> str:
        """Where its copy is."""
        return f"{SHARED_FOLDER}/{self.name}"


def _make_setting_field(key: str, default: Any, restriction: Restriction = "none") -> Any:
    metadata = {"key": key, "type": type(default), "restriction": restriction}
    return field(default_factory=lambda: default, metadata=metadata)


def _make_path_setting_field(key: str, default: Any) -> Any:
    return _make_setting_field(key, default, "inside_workspace")


@dataclass(frozen=True)
class Settings:
    """The settings of a workspace. Each field names its dotted key in `kei.toml`."""

    store: str = _make_path_setting_field("store", ".kei/substrate.sqlite")
    allow: tuple[str, ...] = _make_setting_field("allow", (), "user_only")

    rules: tuple[str, ...] = _make_path_setting_field("sources.rules", DEFAULT_RULE_PATHS)
    extra_rules: tuple[str, ...] = _make_path_setting_field("sources.extra_rules", ())
    exclude: tuple[str, ...] = _make_setting_field("sources.exclude", ())
    memory: tuple[str, ...] = _make_path_setting_field("sources.memory", ("memory",))
    decisions: tuple[str, ...] = _make_path_setting_field(
        "sources.decisions", ("docs/adr", "docs/decisions")
    )
    commits: bool = _make_setting_field("sources.commits", True)

    extends: tuple[SharedRulebook, ...] = _make_setting_field("extends", (), "project_only")
    overrides: tuple[RuleOverride, ...] = _make_setting_field("override", (), "project_only")

    agents_root: str = _make_path_setting_field("agents.root", ".")
    agents_out: str = _make_path_setting_field("agents.out", ".claude/agents")
    rule_blocks: Mapping[str, tuple[str, ...]] = _make_setting_field("agents.rule_blocks", {})

    targets: tuple[str, ...] = _make_setting_field("export.targets", ())
    export_personal: bool = _make_setting_field("export.personal", False)

    model: str = _make_setting_field("check.model", "qwen2.5:7b", "local_model")
    embed_model: str = _make_setting_field("check.embed_model", "all-minilm", "local_model")
    check_paths: tuple[str, ...] = _make_path_setting_field("check.paths", ("docs/**/*.md",))
    emails: Mapping[str, tuple[str, ...]] = _make_path_setting_field("check.emails", {})
    budget: float = _make_setting_field("check.budget", 30.0)
    window: int = _make_setting_field("check.window", 4096)

    blueprints: tuple[str, ...] = _make_path_setting_field("navigate.blueprints", ("blueprints",))
    bibles: tuple[str, ...] = _make_path_setting_field("navigate.bibles", ("bibles",))

    hosts: tuple[str, ...] = _make_setting_field("models.hosts", (), "user_only")
    strong_model: str = _make_setting_field("models.strong", "", "local_model")
    fixer: str = _make_setting_field("models.fixer", "client:claude", "local_model")

    broker: str = _make_setting_field("sweep.broker", "", "user_only")
    database: str = _make_setting_field("sweep.database", "", "user_only")


SETTING_FIELDS = {entry.metadata["key"]: entry for entry in fields(Settings)}

_TYPES: dict[str, type] = {key: entry.metadata["type"] for key, entry in SETTING_FIELDS.items()}
_TYPES |= {"extends": list, "override": list}
_TABLES = {key.partition(".")[0] for key in SETTING_FIELDS if "." in key}


def get_setting_restriction(key: str) -> Restriction:
    restriction: Restriction = SETTING_FIELDS[key].metadata["restriction"]
    return restriction


def parse_settings(text: str, path: str) -> dict[str, Any]:
    """Return the values of a settings file by dotted key, or raise `KeiError` for a mistake."""
    if not text:  # most settings files do not exist, and the TOML parser is slow to import
        return {}
    with add_location_to_key_errors(text, path):
        values = validate_toml_table(
            dict(_flatten_settings(parse_toml(text, path))), _TYPES, suggest=_suggest_setting_key
        )
        for key, value in values.items():
            if isinstance(value, dict):
                values[key] = {
                    name: validate_value_type(f"{key}.{name}", item, tuple)
                    for name, item in value.items()
                }
        for key, parse in (("extends", SharedRulebook.from_table), ("override", _parse_override)):
            if key in values:
                values[key] = tuple(_parse_each(values[key], parse, key, text, path))
        if "extends" in values:
            _reject_repeated_names(values["extends"])
    return values


def _parse_each(
    tables: Iterable[Mapping[str, Any]],
    parse: Callable[[Mapping[str, Any]], object],
    key: str,
    text: str,
    path: str,
) -> Iterator[object]:
    """Parse an array of tables. They have the same keys, so an error names its table's header."""
    header = re.compile(rf"\s*\[\[\s*{key}\s*\]\]")
    lines = (number for number, line in enumerate(text.split("\n"), 1) if header.match(line))
    for table in tables:
        line = next(lines, None)
        try:
            yield parse(table)
        except InvalidKeyError as error:
            raise KeiError(f"[[{key}]]: {error.message}", path, line) from None


def _reject_repeated_names(rulebooks: tuple[SharedRulebook, ...]) -> None:
    if len({each.name.lower() for each in rulebooks}) < len(rulebooks):
        raise InvalidKeyError("two [[extends]] tables have the same name", "extends")


def _parse_override(table: Mapping[str, Any]) -> RuleOverride:
    types: dict[str, type] = dict.fromkeys(RuleOverride._fields, str)
    values = validate_toml_table(table, types, required=("rule", "why"))
    return RuleOverride(**{key: " ".join(value.split()) for key, value in values.items()})


def _flatten_settings(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each value of a settings file with its dotted key."""
    for key, value in document.items():
        if key not in _TABLES:
            yield key, value
        elif isinstance(value, dict):
            yield from ((f"{key}.{name}", item) for name, item in value.items())
        else:
            raise InvalidKeyError(f"'{key}' must be a table: write [{key}]", key)


def _suggest_setting_key(key: str, known: Iterable[str]) -> str:
    """Suggest a known key, preferring one with the same name in another table."""
    same_name = [other for other in known if other.endswith("." + key.rpartition(".")[2])]
    return did_you_mean(key, same_name) or did_you_mean(key, [*known, *_TABLES])
