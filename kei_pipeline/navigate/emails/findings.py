"""What the tests of an email return: faults, and the rules that were tested."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kei_pipeline.navigate.emails.markup import Span
from kei_pipeline.navigate.emails.rule_text import Statement, split_statements
from kei_pipeline.records import Rule


class Fault(NamedTuple):
    rule: Rule
    span: Span
    why: str
    expected: str = ""


@dataclass
class Coverage:
    """Which rules were tested, and which of their sentences a test covers completely."""

    tested: dict[str, set[Statement]] = field(default_factory=dict)

    def add(self, rule: Rule, statements: Iterable[Statement] = ()) -> None:
        self.tested.setdefault(rule.id, set()).update(statements)

    def is_complete(self, rule: Rule) -> bool:
        covered = self.tested.get(rule.id)
        return bool(covered and covered.issuperset(split_statements(rule.statement)))
