"""The input of a check: a text or an action, and what is known about it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from kei_pipeline.records import Decision, Finding, Rule, SelectorFacts, TargetKind, TextKind
from kei_pipeline.text.file_types import detect_language, detect_text_kind
from kei_pipeline.text.lines import LineIndex

STDIN = "<stdin>"
COMMIT_LABEL_PREFIX = "commit:"
EXCERPT_MARGIN = 80  # characters on each side of a quote


@dataclass(frozen=True, slots=True)
class ExtraRulesAndDecisions:
    """Rules and decisions that apply to a target regardless of their selectors."""

    rules: tuple[Rule, ...] = ()
    decisions: tuple[Decision, ...] = ()
    note: str = ""
    """A sentence that is added to the model's prompt."""


@dataclass(frozen=True)
class CheckTarget:
    """One thing to check: a file, a commit message, a shell command, or a write to a file."""

    path: str
    text: str
    kind: TargetKind = "prose"
    language: str = ""
    lines: frozenset[int] | None = None
    """The numbers of the lines to check, or None to check every line."""
    extra_context: ExtraRulesAndDecisions = field(default_factory=ExtraRulesAndDecisions)
    unreadable: str = ""
    """The reason why the text could not be read. Empty if it was read."""
    new: bool | None = None
    """Whether the file is being created, or None if that is unknown."""
    edited: tuple[str, ...] = ()
    """The files that were edited before a command, or that are committed with a message."""
    adds_lines: bool = False
    """Whether the change makes the file longer."""
    removed: "tuple[CheckTarget, ...]" = field(default=(), compare=False, repr=False)
    """The lines that the same change removes, as one target per file."""

    @property
    def is_action(self) -> bool:
        """Whether the text is a shell command or a path to write. Only guards check actions."""
        return self.kind in ("command", "edit")

    @property
    def facts(self) -> SelectorFacts:
        """The facts that selectors are evaluated against."""
        known = {"kind": frozenset({self.kind}), "brand": frozenset[str]()}
        if self.language or self.kind != "code":
            known["language"] = frozenset({self.language} - {""})
        if self.kind == "commit":  # rules for a file type never apply, whatever the file's name
            return SelectorFacts("COMMIT_EDITMSG", known)
        return SelectorFacts(None if self.path == STDIN else self.path, known)

    @cached_property
    def layout(self) -> LineIndex:
        return LineIndex(self.text)

    def checks_lines(self, first: int, last: int) -> bool:
        """Return whether any line from `first` to `last`, inclusive, is to be checked."""
        return self.lines is None or not self.lines.isdisjoint(range(first, last + 1))

    def checks_finding(self, finding: Finding) -> bool:
        """Return whether a finding quotes a line that is to be checked."""
        return self.checks_lines(finding.line, finding.lines[-1])

    def surrounding_text(self, finding: Finding) -> tuple[str, str]:
        """Return the text before a quote on its first line, and after it on its last line."""
        line_start = self.layout.span(finding.line)[0]
        start = line_start + finding.column - 1
        end = start + len(finding.quote)
        after = self.text[end : end + EXCERPT_MARGIN].partition("\n")[0]
        return self.text[max(line_start, start - EXCERPT_MARGIN) : start], after

    def excerpt(self, finding: Finding) -> str:
        """Return a finding's quote with its surrounding text, on one line."""
        before, after = self.surrounding_text(finding)
        return " ".join((before + finding.quote + after).split())


def make_check_target(
    path: str, text: str, lines: Iterable[int] | None = None, kind: TextKind | None = None
) -> CheckTarget:
    """Return the target for a text. Its language is detected, and so is its kind if not given."""
    if path == STDIN and not text.startswith("#!"):
        kind = kind or "prose"
    kind = kind or detect_text_kind(path, text)
    language = detect_language(path, text) if kind == "code" else ""
    return CheckTarget(path, text, kind, language, None if lines is None else frozenset(lines))
