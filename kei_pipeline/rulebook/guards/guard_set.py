"""Run the active guards on texts, shell commands and file changes.

A check compiles only the guards that could match its text.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from kei_pipeline.records import Finding, Rule, Selector, SelectorFacts, TargetKind
from kei_pipeline.rulebook.guards.action_matching import (
    MISSING_COMMAND,
    FileChange,
    expand_file_change,
    explain_path_violation,
    find_command_order_violations,
    find_command_violations,
    find_files_changed_by_command,
    find_script_violations,
    select_commands_for_root,
)
from kei_pipeline.rulebook.guards.checked_text import CheckedText
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.shell import ShellCommand, find_shell_snippets, parse_shell
from kei_pipeline.rulebook.guards.text_matching import (
    GuardHit,
    find_guard_violations,
    may_violate_guard,
)
from kei_pipeline.rulebook.selectors import evaluate_selector
from kei_pipeline.text.file_types import is_known_language, mask_file_role_names

if TYPE_CHECKING:
    from kei_pipeline.notices import Notice


GuardLayer = Literal["file", "derived"]
EditLookup = Callable[[str], Iterable[str]]
"""Takes the `run` of a sequence guard, and returns the files edited since such a command ran."""

# Stands in as the path of a commit message, so that no rule for a type of file applies to it.
_COMMIT_MESSAGE_PATH = "COMMIT_EDITMSG"


class ActiveGuard(NamedTuple):
    """A guard that is in effect, with the rule that it enforces."""

    guard: Guard
    rule: Rule
    layer: GuardLayer = "file"

    def fully_checks(self, kind: TargetKind, language: str) -> bool:
        """Return whether the guard makes a model unnecessary for its rule on such a text."""
        guard = self.guard
        if guard.partial:
            return False
        if guard.checks_actions or guard.compiled:
            return True
        if guard.kind and kind not in guard.kind:
            # A rule about a call or a commit subject does not apply to any other text.
            return self.layer == "derived" and "prose" not in guard.kind
        return kind != "code" or not guard.language or language in guard.language

    def covers(self, path: str) -> bool:
        """Return whether a file is in both the rule's scope and the guard's `paths`."""
        if not self.guard.covers(path):
            return False
        return evaluate_selector(self.rule.selector, SelectorFacts(path))[0] != "no"

    def is_for_other_languages(self, text: CheckedText) -> bool:
        """Code in an unrecognized language cannot be in a language that kei recognizes."""
        languages = self.guard.language if text.kind == "code" and not text.language else ()
        return bool(languages) and all(map(is_known_language, languages))

    def skips(self, text: CheckedText) -> bool:
        """Return whether the text is a generated or data file that the guard is not meant for."""
        if self.layer == "derived":
            is_limit = self.guard.max_chars or self.guard.max_lines
            skipped = ("generated", "lock", "data", *(["config"] if is_limit else []))
            return text.kind != "commit" and text.role in skipped
        if text.kind == "commit" or not (self.guard.paths or self.guard.language):
            return False
        return text.role in ("generated", "lock") and self.guard.covers(
            mask_file_role_names(text.path)
        )


_GuardHits = Iterator[tuple[ActiveGuard, GuardHit]]


class GuardSet:
    """The active guards, and the warnings from loading them."""

    def __init__(
        self, active: tuple[ActiveGuard, ...] = (), warnings: "tuple[Notice, ...]" = ()
    ) -> None:
        self.active, self.warnings = active, warnings

    def to_json(self) -> str:
        """Serialize the guards, with those fields of their rules that a finding shows."""
        shown = Rule._fields.index("guard")
        return json.dumps(
            [(g.to_json(), rule[:shown], rule.selector, layer) for g, rule, layer in self.active]
        )

    @classmethod
    def from_json(cls, text: str) -> "GuardSet":
        return cls(tuple(_decode_active_guard(*entry) for entry in json.loads(text)))

    def only(self, layer: GuardLayer) -> "GuardSet":
        guards = tuple(active for active in self.active if active.layer == layer)
        return GuardSet(guards, self.warnings)

    def of_kind(self, *kinds: str) -> list[ActiveGuard]:
        return [active for active in self.active if not set(kinds).isdisjoint(active.guard.kind)]

    @cached_property
    def needs_changed_files(self) -> bool:
        """Whether findings on a commit message can depend on the files that the commit changes."""
        readers = (active for active in self.active if active.guard.reads("commit", None))
        return any(active.guard.paths or active.rule.selector.paths for active in readers)

    def fully_checked_rules(self, kind: TargetKind, language: str = "") -> set[str]:
        """Return the ids of the rules that need no model on such a text."""
        return {active.rule.id for active in self.active if active.fully_checks(kind, language)}

    def run(
        self,
        text: str,
        *,
        path: str | None,
        kind: TargetKind,
        language: str | None = None,
        facts: SelectorFacts | None = None,
        new: bool | None = None,
        added_line: int | None = None,
        changed: Collection[str] = (),
    ) -> list[Finding]:
        """Return the findings on a text, sorted by position.

        `facts` default to what the other arguments imply. `new` says whether the file is new, if
        that is known. If a change made a file longer, a finding about its length is reported at
        `added_line`. For a commit message, `changed` lists the commit's files, if they are known.
        """
        checked = CheckedText(text, kind, language, path or "")
        facts = facts or _default_file_facts(path, checked)
        found = [
            *self._text_hits(checked, facts, new, changed),
            *self._script_hits(checked, facts),
        ]
        if added_line:
            start, end = checked.lines.span(added_line)
            found = [
                (active, hit._replace(start=start, end=end) if hit.whole_file else hit)
                for active, hit in found
            ]
        return _guard_hits_to_findings(checked, found)

    def run_on_change(self, change: FileChange) -> list[Finding]:
        """Return the findings of path guards. Each one quotes the path."""
        return _guard_hits_to_findings(
            CheckedText(change.path, "edit", path=change.path),
            self._change_hits(change, (0, len(change.path))),
        )

    def run_on_command(
        self,
        line: str,
        *,
        path: str,
        root: Path,
        folder: str = "",
        edited: Collection[str] = (),
        edited_since_run: EditLookup | None = None,
    ) -> list[Finding]:
        """Return the findings on a shell line that will run in `folder`.

        `edited` lists the files that were edited before it. By default, no required command has run
        since.
        """
        commands = parse_shell(line, folder)
        found = [
            (active, hit)
            for active in self.of_kind("command")
            for hit in find_command_violations(active.guard, line, commands)
        ]
        changed, local = list(edited), select_commands_for_root(commands, root)
        for command in commands:
            for change in find_files_changed_by_command(command, root):
                found += self._change_hits(change, (command.start, command.end))
                changed.append(change.path)
            found += self._message_hits(line, command, changed) if command in local else ()
        if edited or edited_since_run:
            found += self._sequence_hits(local, root, edited_since_run or (lambda _: edited))
        return _guard_hits_to_findings(CheckedText(line, "command", path=path), found)

    def run_on_new_file(self, path: str) -> list[Finding]:
        """Return the findings of the path guards that restrict new files, whoever writes them."""
        guards = (a for a in self.of_kind("path") if "create" in a.guard.on and not a.guard.ask)
        return GuardSet(tuple(guards)).run_on_change(FileChange(path, new=True))

    def find_missing_commands(self, edited_since_run: EditLookup) -> list[Finding]:
        """Return the findings of the sequence guards that apply at the end of an agent's turn."""
        findings = []
        for active in self.of_kind("sequence"):
            due = filter(active.covers, edited_since_run(active.guard.run))
            if not active.guard.before and (path := next(due, None)):
                hit = GuardHit(0, len(path), active.guard.why or MISSING_COMMAND)
                findings += _guard_hits_to_findings(
                    CheckedText(path, "edit", path=path), [(active, hit)]
                )
        return findings

    def _text_hits(
        self, text: CheckedText, facts: SelectorFacts, new: bool | None, changed: Collection[str]
    ) -> _GuardHits:
        paths = (changed or [_COMMIT_MESSAGE_PATH]) if text.kind == "commit" else [facts.path or ""]
        ruled_out: dict[object, bool] = {}
        for active in self.active:
            guard, selector = active.guard, active.rule.selector
            if not guard.reads(text.kind, text.language) or (guard.on and new is False):
                continue
            if not may_violate_guard(guard, text) or (
                facts.path and active.is_for_other_languages(text)
            ):
                continue
            if selector not in ruled_out:
                ruled_out[selector] = evaluate_selector(selector, facts)[0] == "no"
            outside = guard.paths and any(paths) and not any(map(guard.covers, paths))
            applies_here = not (ruled_out[selector] or outside or active.skips(text))
            if applies_here or (guard.kind == ("commit",) and any(map(active.covers, changed))):
                yield from ((active, hit) for hit in find_guard_violations(guard, text))

    def _script_hits(self, text: CheckedText, facts: SelectorFacts) -> _GuardHits:
        """Run each command guard on the shell code in the files that its `paths` match."""
        path = facts.path if text.kind == "code" else None
        guards = [
            active
            for active in self.of_kind("command")
            if path and active.guard.paths and active.covers(path)
        ]
        if not guards:
            return
        for offset, script in find_shell_snippets(text.text, text.language):
            commands = parse_shell(script)
            for active in guards:
                for hit in find_script_violations(active.guard, script, commands):
                    yield active, hit._replace(start=offset + hit.start, end=offset + hit.end)

    def _change_hits(self, change: FileChange, span: tuple[int, int]) -> _GuardHits:
        for active in self.of_kind("path"):
            for implied in expand_file_change(active.guard, change):
                why = explain_path_violation(active.guard, implied)
                if why and active.covers(implied.path):
                    yield active, GuardHit(*span, why)
                    break

    def _message_hits(
        self, line: str, command: ShellCommand, changed: Collection[str]
    ) -> _GuardHits:
        """Check the message of a `git commit`. Point at the words if the line contains them."""
        if not (message := command.commit_message):
            return
        from kei_pipeline.sources.git.commits import is_git_generated_message

        if is_git_generated_message(message):
            return
        text = CheckedText(message, "commit")
        for active, hit in self._text_hits(text, _default_file_facts(None, text), None, changed):
            start = line.find(message[hit.start : hit.end], command.start, command.end)
            if start < 0:
                yield active, GuardHit(command.start, command.end, hit.why)
            else:
                yield active, GuardHit(start, start + hit.end - hit.start, hit.why)

    def _sequence_hits(
        self, commands: list[ShellCommand], root: Path, edited_since_run: EditLookup
    ) -> _GuardHits:
        for active in self.of_kind("sequence"):
            editing = [
                command
                for command in commands
                for change in find_files_changed_by_command(command, root)
                if not change.committed and active.covers(change.path)
            ]
            due = any(map(active.covers, edited_since_run(active.guard.run)))
            early = find_command_order_violations(active.guard, commands, editing, due)
            yield from ((active, hit) for hit in early)


def _decode_active_guard(
    spec: str, rule: list[Any], selector: list[Any], layer: GuardLayer
) -> ActiveGuard:
    paths, on_request, conditions = selector
    when = tuple((fact, tuple(values)) for fact, values in conditions)
    scoped = Rule(*rule)._replace(selector=Selector(tuple(paths), on_request, when))
    return ActiveGuard(Guard.from_json(spec), scoped, layer)


def _guard_hits_to_findings(
    text: CheckedText, found: Iterable[tuple[ActiveGuard, GuardHit]]
) -> list[Finding]:
    findings = []
    seen: set[tuple[object, ...]] = set()
    for active, hit in found:
        rule = active.rule
        line, column = text.lines.position(hit.start)
        # Drop duplicates. Two files may have the same statement. For a derived guard, a section may
        # also repeat a term, or have a guard in `guards.toml` that reports the same line.
        by_statement = (hit.start, _normalize_statement(rule.statement), active.guard.run)
        by_section = (hit.start, hit.end, rule.fragment)
        is_duplicate = by_statement in seen
        if active.layer == "derived":
            is_duplicate |= by_section in seen or (line, rule.id, "file") in seen
        if not is_duplicate:
            quote, ask = text.text[hit.start : hit.end], active.guard.ask
            why = f"{hit.why}; this needs the user's approval" if ask else hit.why
            finding = Finding(rule, text.path or "-", line, column, quote, why, "guard")
            findings.append(finding._replace(ask=ask, remedy=active.guard.remedy))
        seen.update((by_statement, by_section, (line, rule.id, active.layer)))
    return sorted(findings, key=lambda finding: (finding.line, finding.column))


def _default_file_facts(path: str | None, text: CheckedText) -> SelectorFacts:
    known = {"kind": frozenset([text.kind]), "brand": frozenset[str]()}
    if text.language:
        known["language"] = frozenset([text.language])
    return SelectorFacts(_COMMIT_MESSAGE_PATH if text.kind == "commit" else path, known)


def _normalize_statement(statement: str) -> str:
    return " ".join(statement.casefold().split()).rstrip(".")
