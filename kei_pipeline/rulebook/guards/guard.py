"""The `Guard` record, and its validation from a `[[guard]]` table."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.rulebook.guards.languages import canonical_language
from kei_pipeline.text.globs import path_matcher
from kei_pipeline.text.tables import validate_toml_table

TEXT_KINDS = ("prose", "code", "commit")
KINDS = (*TEXT_KINDS, "command", "path", "sequence")
COMMIT_PARTS = ("subject", "body", "footer")
PATH_EVENTS = ("edit", "create", "commit")
LIMIT_KEYS = ("max_words", "max_chars", "max_lines")
TEST_KEYS = ("terms", "pattern", *LIMIT_KEYS, "ast", "imports", "calls", "required", "must_match")
UNVALIDATED_KEYS = ("rule", "written_for", "compiled", "statement", "category", "priority")
"""`binding` reads the first three. `kei compile` writes the others for the reviewer."""

_KINDS_BY_KEY = {
    **dict.fromkeys(("run", "before"), ("sequence",)),
    **dict.fromkeys(("ast", "imports", "calls"), ("code",)),
    **dict.fromkeys(
        ("terms", "required", "must_match", "when", *LIMIT_KEYS), (*TEXT_KINDS, "command")
    ),
    **dict.fromkeys(("pattern", "unless"), (*TEXT_KINDS, "command", "path")),
    "as_written": ("command", "sequence"),
    "part": ("commit",),
    "on": ("path", "code", "prose"),
    "unless_changed": ("path",),
}
_MAX_EXAMPLES_SHOWN = 3
_PATTERN_ANCHORS = lazy_pattern(r"^\^|\\b|(?:\((?:\?:)?(?: |\\s)\|\$\)|\$)$")
_REQUIRED_KEYS_BY_KIND = {"path": ("paths", "pattern"), "sequence": ("run",)}


class Guard(NamedTuple):
    """An exact test for a rule. A guard is only data; docs/guards.md explains each field."""

    rule: str = ""
    kind: tuple[str, ...] = ()
    """Empty means every kind of text. Likewise, an empty `language` means every language."""
    language: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    when: str = ""
    terms: tuple[str, ...] = ()
    pattern: str = ""
    unless: str = ""
    imports: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    must_match: str = ""
    run: str = ""
    before: str = ""
    unless_changed: tuple[str, ...] = ()
    max_words: int = 0
    max_chars: int = 0
    max_lines: int = 0
    part: str = ""
    ast: Mapping[str, Any] = {}
    required: tuple[str, ...] = ()
    match_case: bool = False
    in_code: bool = False
    whole_text: bool = False
    as_written: bool = False
    code_only: bool = False
    ask: bool = False
    """Whether a match only needs the user's approval, rather than being forbidden."""
    partial: bool = False
    why: str = ""
    bad: tuple[str, ...] = ()
    good: tuple[str, ...] = ()
    written_for: str = ""
    compiled: bool = False
    """Whether `kei compile` wrote it, and so looked for violations in every kind of text."""

    def reads(self, kind: str, language: str | None) -> bool:
        """Return whether the guard checks such a text. An unknown language matches any."""
        if kind not in (self.kind or TEXT_KINDS):
            return False
        return kind != "code" or not language or not self.language or language in self.language

    @property
    def checks_actions(self) -> bool:
        """Whether the guard checks only commands or file changes, and no text."""
        return bool(self.kind) and set(self.kind).isdisjoint(TEXT_KINDS)

    @property
    def has_limits(self) -> bool:
        return bool(self.max_words or self.max_chars or self.max_lines)

    @property
    def remedy(self) -> str:
        """What to do instead of an action that the guard finds, as far as its keys show that."""
        command = _PATTERN_ANCHORS.sub("", self.run).replace("(?:", "(")
        steps = [f"First run `{command}`, which has to succeed."] if self.run else []
        if self.good and self.checks_actions and "path" not in self.kind:
            steps.append(f"These are allowed: {', '.join(f'`{line}`' for line in self.good)}.")
        return " ".join(steps)

    def covers(self, path: str) -> bool:
        """Return whether `paths` includes a file. Exclusions alone include all other files."""
        has_inclusions = any(not glob.startswith("!") for glob in self.paths)
        return path_matcher(self.paths if has_inclusions else ("**", *self.paths))(path)

    def as_table(self) -> dict[str, Any]:
        """Return the keys that differ from their defaults, in the form `parse_guard` accepts."""
        table = {key: value for key in _DEFAULTS if (value := getattr(self, key))}
        return table | {k: table[k][0] for k in ("kind", "language") if len(table.get(k, ())) == 1}

    def to_json(self) -> str:
        """Serialize the guard for the store, without the keys that running it does not need."""
        good = self.good[:_MAX_EXAMPLES_SHOWN] if self.checks_actions else ()
        return json.dumps(self._replace(rule="", bad=(), good=good).as_table())

    @classmethod
    def from_json(cls, spec: str) -> "Guard":
        keys = json.loads(spec)
        for key, value in keys.items():
            if isinstance(_DEFAULTS[key], tuple):
                keys[key] = (value,) if isinstance(value, str) else tuple(value)
        return cls(**keys)


_DEFAULTS = Guard()._asdict()
_KEY_TYPES = {key: type(default) for key, default in _DEFAULTS.items()}


def parse_guard(table: Mapping[str, Any], *, needs_test: bool = True) -> Guard:
    """Build a guard from a `[[guard]]` table, or raise a `KeiError` that names the wrong key."""
    values = {key: value for key, value in table.items() if key not in UNVALIDATED_KEYS}
    if isinstance(values.get("ast"), str):
        values["ast"] = {"pattern": values["ast"]}
    values = validate_toml_table(values, _KEY_TYPES)
    for key in values.keys() & {"kind", "on"}:
        values[key] = tuple(map(str.lower, values[key]))
    if "language" in values:
        values["language"] = tuple(map(canonical_language, values["language"]))
    if not values.get("kind"):
        if values.get("part"):
            values["kind"] = ("commit",)
        elif any(map(values.get, ("ast", "language", "imports", "calls"))):
            values["kind"] = ("code",)
    guard = Guard(**values)
    _validate_guard_values(guard)
    _check_keys_fit_kind(guard)
    required = _REQUIRED_KEYS_BY_KIND.get(next(iter(guard.kind), ""), TEST_KEYS)
    if needs_test and not any(getattr(guard, key) for key in required):
        raise KeiError(f"it tests nothing; give it one of {', '.join(required)}")
    return guard


def _validate_guard_values(guard: Guard) -> None:
    choices = {
        "kind": (guard.kind, KINDS),
        "part": ((guard.part,), COMMIT_PARTS),
        "on": (guard.on, PATH_EVENTS),
    }
    for key, (given, allowed) in choices.items():
        if invalid := next((word for word in given if word and word not in allowed), None):
            hint = did_you_mean(invalid, allowed)
            raise KeiError(f"'{key}' must be one of {', '.join(allowed)}{hint}")
    for key in ("terms", "required", "imports", "calls", "paths", "unless_changed"):
        if not all(entry.strip() for entry in getattr(guard, key)):
            raise KeiError(f"an entry of '{key}' is empty")


def _check_keys_fit_kind(guard: Guard) -> None:
    kinds = guard.kind or TEXT_KINDS
    if len(kinds) > 1 and (exclusive := _REQUIRED_KEYS_BY_KIND.keys() & kinds):
        raise KeiError(
            f"a {min(exclusive)} guard can have no other kind; split it into one guard per kind"
        )
    if guard.ast and (kinds != ("code",) or not guard.language):
        raise KeiError("'ast' needs kind = \"code\" and a language")
    for key, allowed in _KINDS_BY_KEY.items():
        fits = set(kinds) <= set(allowed) if len(allowed) == 1 else set(kinds) & set(allowed)
        if getattr(guard, key) and not fits:
            raise KeiError(f"'{key}' needs kind = {' or '.join(map(json.dumps, allowed))}")
    if kinds != ("path",) and guard.on not in ((), ("create",)):
        raise KeiError("'on' can only be [\"create\"] for code or prose")
