"""What a guard is, and how one is read from a table of keys."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.rulebook.guards.languages import language_named

KINDS = ("prose", "code", "commit")
PARTS = ("subject", "body", "footer")
TESTS = ("terms", "pattern", "max_words", "max_chars", "ast", "required")
NOTES = ("compiled", "statement", "category", "priority")
"""Keys that `kei compile` leaves for a reviewer. They change no finding."""


@dataclass(frozen=True, slots=True)
class Guard:
    """An exact test for a rule. It is data; docs/guards.md explains each field."""

    rule: str = ""
    kind: tuple[str, ...] = ()
    """Empty for every kind of text, as `language` is for every language."""
    language: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    pattern: str = ""
    unless: str = ""
    max_words: int = 0
    max_chars: int = 0
    part: str = ""
    ast: Mapping[str, Any] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    match_case: bool = False
    in_code: bool = False
    whole_text: bool = False
    code_only: bool = False
    partial: bool = False
    why: str = ""
    bad: tuple[str, ...] = ()
    good: tuple[str, ...] = ()
    written_for: str = ""

    def reads(self, kind: str, language: str | None) -> bool:
        """Whether it is for such a text. Code in an unknown language may be in any."""
        if self.kind and kind not in self.kind:
            return False
        return kind != "code" or not language or not self.language or language in self.language

    def as_table(self) -> dict[str, Any]:
        """The keys that it sets, as `guard_from` takes them."""
        table = {key: value for key in _DEFAULTS if (value := getattr(self, key))}
        return table | {k: table[k][0] for k in ("kind", "language") if len(table.get(k, ())) == 1}

    def as_spec(self) -> str:
        """As the store keeps it: only what running it needs."""
        return json.dumps(replace(self, rule="", bad=(), good=()).as_table())

    @classmethod
    def from_spec(cls, spec: str) -> "Guard":
        keys = json.loads(spec)
        for key in ("kind", "language", "terms", "required"):
            if value := keys.get(key):
                keys[key] = (value,) if isinstance(value, str) else tuple(value)
        return cls(**keys)


_DEFAULTS = {entry.name: getattr(Guard(), entry.name) for entry in fields(Guard)}


def guard_from(table: Mapping[str, Any]) -> Guard:
    """Read a `[[guard]]`. The `KeiError` says which key is wrong."""
    values = {key: _typed(key, value) for key, value in table.items() if key not in NOTES}
    if not any(values.get(test) for test in TESTS):
        raise KeiError(f"it tests nothing; give it one of {', '.join(TESTS)}")
    if "language" in values:
        values["language"] = tuple(map(language_named, values["language"]))
    if not values.get("kind") and any(map(values.get, ("part", "ast", "language"))):
        values["kind"] = ("commit",) if values.get("part") else ("code",)
    guard = Guard(**values)
    _check_together(guard)
    return guard


def _check_together(guard: Guard) -> None:
    for key, given, known in (("kind", guard.kind, KINDS), ("part", (guard.part,), PARTS)):
        if wrong := next((word for word in given if word and word not in known), None):
            raise KeiError(f"'{key}' must be one of {', '.join(known)}{did_you_mean(wrong, known)}")
    if guard.part and guard.kind != ("commit",):
        raise KeiError("'part' needs kind = \"commit\"")
    if guard.ast and (guard.kind != ("code",) or not guard.language):
        raise KeiError("'ast' needs kind = \"code\" and a language")
    if not all(phrase.strip() for phrase in (*guard.terms, *guard.required)):
        raise KeiError("one of its terms is empty")


def _typed(key: str, value: Any) -> Any:
    if key not in _DEFAULTS:
        raise KeiError(f"unknown key '{key}'{did_you_mean(key, _DEFAULTS)}")
    default = _DEFAULTS[key]
    if isinstance(default, tuple):
        listed = [value] if isinstance(value, str) else value
        if isinstance(listed, list | tuple) and all(isinstance(item, str) for item in listed):
            return tuple(item.lower() for item in listed) if key == "kind" else tuple(listed)
    elif key == "ast" and isinstance(value, str):
        return {"pattern": value}
    elif type(value) is type(default) and (type(value) is not int or value > 0):
        return value
    wanted = {
        tuple: "a list of strings",
        bool: "true or false",
        int: "a whole number above 0",
        str: "a string",
        dict: "a table: an ast-grep rule",
    }
    raise KeiError(f"'{key}' must be {wanted[type(default)]}")
