"""Read the row of a table from which a rule was drawn: the terms to avoid, and those to use."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kei_pipeline.rulebook.guards.derive.marks import MARK, MARKS, Mark, Marks

Role = Literal["avoid", "use", "why", "other"]

_ROLES: dict[Role, str] = {
    "avoid": r"avoid|don't|do not|never|instead of|not\b|bad|wrong|incorrect|banned|forbidden"
    r"|prohibited|deprecated",
    "use": r"use|do\b|write|say|prefer|good|right|correct|instead|replace|better|try",
    "why": r"why|reason|rationale",
}


class Cell(NamedTuple):
    role: Role
    terms: tuple[Mark, ...] = ()
    tail: str = ""
    """What it adds after its terms."""


def is_row(wording: str) -> bool:
    return wording.startswith("|") or "\n|---|" in wording


def cells_of(table: str, marks: Marks) -> Iterator[Cell]:
    """The cells of a table's last row, each with the role that its column's name gives it."""
    lines = table.strip().split("\n")
    head, row = (re.split(r"(?<!\\)\|", line.strip().strip("|")) for line in (lines[0], lines[-1]))
    for name, text in zip(head, row, strict=False):
        column = re.sub(r"^\W+", "", name.lower().replace("’", "'"))
        yield _cell(_role(column), marks.shape(text.strip()), marks, is_quoted="say" in column)


def _role(column: str) -> Role:
    for role, names in _ROLES.items():
        if re.match(names, column):
            return role
    return "other"


def _cell(role: Role, shape: str, marks: Marks, *, is_quoted: bool) -> Cell:
    if listed := re.match(MARKS, shape):
        return Cell(role, tuple(marks.in_(listed[0])), shape[listed.end() :].lower())
    bare, _, aside = shape.partition(" (")
    terms = [term.strip() for term in re.split(r", | / |; ", bare)]
    is_habit = re.match(r"[A-Z]\w+ing ", bare) and not is_quoted  # as in `Using jargon`
    if is_habit or re.search(MARK, bare) or not all(0 < len(term.split()) < 6 for term in terms):
        return Cell(role)
    return Cell(role, tuple(Mark(term, "cell") for term in terms), f" {aside.lower()}".rstrip(" )"))
