"""Split a fragment into statements, including those from which no rule was extracted.

Such a statement only describes, as a list of libraries does, but a guard can still enforce it.
"""

from collections.abc import Collection, Iterator
from itertools import groupby

from kei_pipeline.records import Fragment, Rule, make_rule_id
from kei_pipeline.sources.moved_sections import get_base_name
from kei_pipeline.text.display import shorten_to_one_line
from kei_pipeline.text.lines import LineIndex
from kei_pipeline.text.prose import ProseDocument

_MAX_STATEMENT_CHARS = 300


def find_statement(fragment: Fragment, name: str) -> Rule | None:
    """Find a statement even if it now yields a rule, so that better extraction breaks no guard."""
    return next((rule for rule, _ in _split_statements(fragment) if rule.id == name), None)


def find_statements_without_rule(fragment: Fragment, rule_lines: Collection[int]) -> Iterator[Rule]:
    """Yield the statements in which no rule starts. `rule_lines` has each rule's first line."""
    for statement, last_line in _split_statements(fragment):
        if not any(line in rule_lines for line in range(statement.line, last_line + 1)):
            yield statement


def _split_statements(fragment: Fragment) -> Iterator[tuple[Rule, int]]:
    """Yield each statement of a fragment as a rule, with the number of its last line."""
    lines = LineIndex(fragment.body)
    blocks = (block for block in ProseDocument(fragment.body).blocks if block.kind != "heading")
    for first_line, on_line in groupby(blocks, lambda block: lines.position(block.start)[0]):
        parts = list(on_line)
        text = " | ".join(fragment.body[part.start : part.end] for part in parts)
        if parts[0].kind == "code":
            text = "\n".join(line for line in text.split("\n") if "```" not in line)
        if any(map(str.isalpha, text)):
            name = make_rule_id(get_base_name(fragment.name), " ".join(text.split()))
            labeled = f"{fragment.heading}: {text}".removeprefix(": ")
            statement = shorten_to_one_line(labeled, _MAX_STATEMENT_CHARS)
            line_offset = fragment.body_line - 1
            location = (fragment.name, fragment.source, line_offset + first_line)
            title = fragment.heading or fragment.name
            rule = Rule(name, title, statement, *location, selector=fragment.selector)
            yield rule, line_offset + lines.position(parts[-1].end)[0]
