"""The `Question` record: what the judge asks about a rule, and where.

A question's trigger is a guard whose matches are not findings, but the places to ask about.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.rulebook.guards.examples import verify_guard
from kei_pipeline.rulebook.guards.guard import (
    TEST_KEYS,
    TEXT_KINDS,
    UNVALIDATED_KEYS,
    Guard,
    parse_guard,
)
from kei_pipeline.text.tables import validate_toml_table

MAX_QUESTION_CHARS = 300
TRIGGER_KEYS = (
    *("kind", "language", "paths", "part", "bad"),
    *("terms", "pattern", "ast", "imports", "calls", "max_words", "max_chars"),
    *("unless", "when", "match_case", "code_only", "in_code", "whole_text"),
)

_OWN_KEYS = {"text": str, "skip": bool}


class Question(NamedTuple):
    """A `[[question]]` of `guards.toml`. By default, it asks a rule as written, about any text."""

    text: str = ""
    """A yes/no question, where yes means that the rule is broken."""
    trigger: Guard = Guard()
    skip: bool = False
    """Whether no text can break the rule, so that there is nothing to ask."""

    @property
    def searches_text(self) -> bool:
        """Whether the trigger selects passages, and not only whole texts by kind or path."""
        return any(getattr(self.trigger, key) for key in TEST_KEYS)

    def as_table(self) -> dict[str, Any]:
        """Return the keys that differ from their defaults, as `parse_question` accepts them."""
        own = {key: value for key in _OWN_KEYS if (value := getattr(self, key))}
        return own | self.trigger.as_table()

    def to_json(self) -> str:
        return json.dumps([self.text, self.trigger.to_json(), self.skip])

    @classmethod
    def from_json(cls, spec: str) -> "Question":
        text, trigger, skip = json.loads(spec)
        return cls(text, Guard.from_json(trigger), skip)


def parse_question(table: Mapping[str, Any]) -> Question:
    """Build a question from a `[[question]]` table, and test its trigger on its examples."""
    known = (*_OWN_KEYS, *TRIGGER_KEYS, *UNVALIDATED_KEYS)
    if unknown := next((key for key in table if key not in known), None):
        raise KeiError(f"unknown key '{unknown}'{did_you_mean(unknown, known)}")
    own = validate_toml_table({key: table[key] for key in _OWN_KEYS if key in table}, _OWN_KEYS)
    trigger = parse_guard({k: table[k] for k in TRIGGER_KEYS if k in table}, needs_test=False)
    question = Question(" ".join(own.get("text", "").split()), trigger, own.get("skip", False))
    if not set(trigger.kind) <= set(TEXT_KINDS):
        raise KeiError(f"'kind' must be one of {', '.join(TEXT_KINDS)}: the judge reads only text")
    if len(question.text) > MAX_QUESTION_CHARS:
        raise KeiError(f"'text' has more than {MAX_QUESTION_CHARS} characters")
    if (trigger.unless or trigger.when) and not question.searches_text:
        raise KeiError("'unless' and 'when' need a test to narrow, such as 'terms' or 'pattern'")
    verify_guard(trigger if question.searches_text else trigger._replace(bad=()))
    return question
