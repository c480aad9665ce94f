"""Add a rule or a decision to the user's own Markdown files, and rebuild.

The new text is parsed before it is saved. A file is changed only if kei would read back from it
exactly what the user gave.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from kei_pipeline.app.build import build_workspace
from kei_pipeline.app.lookup import Json, decision_to_json, rule_to_json
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.limits import MAX_FILE_BYTES
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.outputs.markdown_entries import append_markdown, format_markdown_section
from kei_pipeline.outputs.markers import strip_generated_region
from kei_pipeline.records import (
    ALWAYS,
    Category,
    Decision,
    ParsedSource,
    Rule,
    SourceFile,
    SourceKind,
)
from kei_pipeline.rulebook.decision_links import DecisionIndex
from kei_pipeline.rulebook.guards.refresh import ensure_derived_guards
from kei_pipeline.rulebook.open_store import open_synced_store, open_workspace_store
from kei_pipeline.rulebook.similarity import find_similar_decisions, find_similar_rules
from kei_pipeline.sources.locations import is_rule_file_name, make_slug
from kei_pipeline.sources.read_file import is_hidden_file_name, read_bytes
from kei_pipeline.sources.readers import read_source
from kei_pipeline.sources.rules.drafts import derive_rule_name
from kei_pipeline.sources.scan import scan_sources
from kei_pipeline.store.rulebook import load_decisions, load_rules, load_source_rules
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.text.globs import is_glob, path_matcher
from kei_pipeline.text.markdown import is_markdown_path
from kei_pipeline.text.slugs import slugify
from kei_pipeline.workspace import Workspace, real_path

_DEFAULT_RULE_FILE = "added.md"
_FOLDERS_NEEDING_FRONT_MATTER = (".cursor/", ".github/")  # their tools ignore a file without it
_MAX_PRIORITY = 100
_MAX_DUPLICATE_WARNINGS = 3
_MAX_SLUG_LENGTH = 60

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_RECORD_NUMBER = re.compile(  # as in `0007-dns.md` and `ADR-7 DNS.md`, but not in a date
    r"((?:adr|dr?|decision|record)[-_ ]?)?(\d{1,5})[-_ .](?!\d\d[-_.]\d\d)", re.IGNORECASE
)


@dataclass(frozen=True)
class NewRule:
    statement: str
    name: str = ""
    why: str = ""
    incident: str = ""
    guard: str = ""
    priority: int | None = None
    category: str = ""


@dataclass(frozen=True)
class NewDecision:
    title: str
    choice: str = ""
    why: str = ""
    rejected: tuple[str, ...] = ()
    scope: str = ""
    priority: int | None = None
    supersedes: tuple[str, ...] = ()


@dataclass(frozen=True)
class AddRuleOrDecisionResult:
    item: Rule | Decision
    near_duplicates: tuple[str, ...]
    """The ids of existing rules or decisions that say nearly the same."""
    warnings: tuple[Notice, ...]
    """Warnings about the near-duplicates, followed by those of the build."""

    def as_json(self) -> Json:
        item = self.item
        fields = rule_to_json(item) if isinstance(item, Rule) else decision_to_json(item)
        warnings = [asdict(warning) for warning in self.warnings]
        return fields | {"near_duplicates": list(self.near_duplicates), "warnings": warnings}


def add_rule(workspace: Workspace, new: NewRule, to: str | None = None) -> AddRuleOrDecisionResult:
    """Append a rule as a new section of the file `to`, or of the default rule file."""
    statement, why = _require_nonempty_text(new.statement, "statement"), _to_single_line(new.why)
    if new.category and new.category not in get_args(Category):
        raise KeiError(f"the category must be one of {', '.join(get_args(Category))}")
    fields = {
        "Rule": statement,
        "Why": why,
        "Incident": _to_single_line(new.incident),
        "Guard": _to_single_line(new.guard),
        "Priority": _format_priority(new.priority),
        "Category": new.category,
        "Added": _today(),
    }
    heading = _to_single_line(new.name) or derive_rule_name(statement)
    markdown = format_markdown_section(2, heading, fields)

    def reads_back(before: ParsedSource, after: ParsedSource) -> bool:
        added = [(r.statement, r.rationale, r.incident) for r in after.rules[len(before.rules) :]]
        return added == [(statement, why, fields["Incident"])]

    with open_workspace_store(workspace) as store, store.transaction():
        file = to or _choose_rule_file(workspace)
        source = _append_to_source_file(workspace, file, "rule", markdown, reads_back)
    build_warnings = _rebuild_and_collect_warnings(workspace, source)
    with open_workspace_store(workspace) as opened, ensure_derived_guards(opened) as store:
        rule = [r for r in load_source_rules(store, [source]) if r.statement == statement][-1]
        similar = find_similar_rules(rule, load_rules(store))
    return _make_add_command_result(rule, similar, build_warnings)


def add_decision(
    workspace: Workspace, new: NewDecision, to: str | None = None
) -> AddRuleOrDecisionResult:
    """Append a decision to the file `to` or the decision log, or write the next numbered record."""
    title = _require_nonempty_text(new.title, "title")
    choice, why = _to_single_line(new.choice) or title, _to_single_line(new.why)

    def reads_back(before: ParsedSource, after: ParsedSource) -> bool:
        expected = [*((d.title, d.choice, d.why) for d in before.decisions), (title, choice, why)]
        return [(d.title, d.choice, d.why) for d in after.decisions] == expected

    with open_synced_store(workspace) as (store, _), store.transaction():
        superseded = _resolve_decision_ids(new.supersedes, load_decisions(store))
        fields = {
            "Date": _today(),
            "Status": "Accepted",
            "Supersedes": ", ".join(f"`{decision_id}`" for decision_id in superseded),
            "Decision": choice,
            "Why": why,
            "Rejected": "; ".join(map(_to_single_line, new.rejected)),
            "Scope": _to_single_line(new.scope),
            "Priority": _format_priority(new.priority),
        }
        file, number = (to, None) if to else _choose_decision_file(workspace, title)
        level, label = (1, str(number)) if number else (2, _today())
        markdown = format_markdown_section(level, f"{label}. {title}", fields)
        source = _append_to_source_file(workspace, file, "decision", markdown, reads_back)
    build_warnings = _rebuild_and_collect_warnings(workspace, source)
    with open_workspace_store(workspace) as store:
        decisions = load_decisions(store)
    decision = [d for d in decisions if d.source == source and d.title == title][-1]
    return _make_add_command_result(
        decision, find_similar_decisions(decision, decisions), build_warnings
    )


def _choose_rule_file(workspace: Workspace) -> str:
    """Return `added.md` in the first rules folder, or else the first rule file with no scope."""
    locations = [path for path in workspace.settings.rules if not is_glob(path)]
    folders = [
        path
        for path in locations
        if not path.startswith(_FOLDERS_NEEDING_FRONT_MATTER) and not path.endswith(".md")
    ]
    if folder := next((path for path in folders if workspace.absolute(path).is_dir()), None):
        return f"{folder}/{_DEFAULT_RULE_FILE}"
    for file in scan_sources(workspace).files:
        if file.path in locations and read_source(file).source.selector == ALWAYS:
            return file.path
    return (
        f"{folders[0]}/{_DEFAULT_RULE_FILE}"
        if folders
        else _first_source_location(locations, "rules")
    )


def _choose_decision_file(workspace: Workspace, title: str) -> tuple[str, int | None]:
    """Return the path and number of the next record, or the path of the decision log and None."""
    locations = [path for path in workspace.settings.decisions if not is_glob(path)]
    existing = [path for path in locations if workspace.absolute(path).exists()]
    location = _first_source_location(existing or locations, "decisions")
    folder = workspace.locate(location)
    if folder.is_file() or (is_rule_file_name(folder.name) and not folder.is_dir()):
        return location, None
    matches = filter(None, (_RECORD_NUMBER.match(file.name) for file in folder.glob("*.md")))
    records = ((int(match[2]), len(match[2]), match[1] or "") for match in matches)
    last_number, digits, prefix = max(records, default=(0, 4, ""))
    slug = slugify(title)[:_MAX_SLUG_LENGTH].rstrip("-") or "decision"
    return f"{location}/{prefix}{last_number + 1:0{digits}}-{slug}.md", last_number + 1


def _first_source_location(locations: list[str], key: str) -> str:
    if not locations:
        raise KeiError(f"sources.{key} lists no folder or file to add to; choose one with --to")
    return locations[0]


def _append_to_source_file(
    workspace: Workspace,
    location: str,
    kind: SourceKind,
    markdown: str,
    reads_back: Callable[[ParsedSource, ParsedSource], bool],
) -> str:
    """Append Markdown to a source file, and return the file's path from the root.

    `reads_back` gets the file as parsed before and after the change, and must approve the change.
    """
    path = workspace.locate(location)
    before = _find_source_file(workspace, path, kind)
    data = append_markdown(read_bytes(path, before.path) if path.exists() else b"", markdown)
    if len(data) > MAX_FILE_BYTES:
        raise KeiError("would become larger than the limit of 10 MB per file", before.path)
    after = before._replace(text=strip_generated_region(decode_file_text(data, before.path)))
    if not reads_back(read_source(before), read_source(after)):
        raise KeiError(
            f"was not changed, because kei could not read the new {kind} back from it; the file "
            "may end inside a code block or comment, or be the record of one other decision",
            before.path,
        )
    write_file(real_path(path), data)  # if the file is a link, it stays one
    return before.path


def _find_source_file(workspace: Workspace, path: Path, kind: SourceKind) -> SourceFile:
    """Return the source at a path, or an empty one if a new file there would be a source."""
    relative = workspace.relative(path)
    key = "rules" if kind == "rule" else "decisions"
    if path.exists():
        scan = scan_sources(workspace)
        for file in scan.files:
            is_same = real_path(workspace.absolute(file.path)) == real_path(path)
            if is_same and file.kind == kind and is_markdown_path(file.path):
                return file
        if relative in scan.unreadable:
            raise KeiError(next(w.message for w in scan.warnings if w.path == relative), relative)
    elif any(
        _would_be_scanned_as_source(workspace, path, each)
        for each in getattr(workspace.settings, key)
    ):
        return SourceFile(relative, kind, make_slug(path.name), "", "", "")
    raise KeiError(f"is not a hand-written Markdown file listed in sources.{key}", relative)


def _would_be_scanned_as_source(workspace: Workspace, path: Path, location: str) -> bool:
    """Return whether a new file would be found at a location (folder or glob) of the settings."""
    if not is_rule_file_name(path.name):
        return False
    if is_glob(location):
        return path_matcher((location,))(workspace.relative(path))
    folder = workspace.absolute(location)
    return path.is_relative_to(folder) and not any(
        map(is_hidden_file_name, path.relative_to(folder).parts)
    )


def _rebuild_and_collect_warnings(workspace: Workspace, source: str) -> tuple[Notice, ...]:
    """Build, and return the warnings about sources and about agents that failed to assemble."""
    try:
        result = build_workspace(workspace)
    except KeiError as error:  # if the user repeated the command, the text would be added twice
        advice = f"it was added to {source}, so do not add it again: just run `kei build`"
        raise KeiError(f"{error.message}; {advice}", error.path, error.line) from None
    return (*result.sync.warnings, *result.failures)


def _make_add_command_result(
    item: Rule | Decision, similar: Sequence[Rule | Decision], build_warnings: tuple[Notice, ...]
) -> AddRuleOrDecisionResult:
    similar = similar[:_MAX_DUPLICATE_WARNINGS]
    warnings = []
    for other in similar:
        text = other.statement if isinstance(other, Rule) else other.title
        warnings.append(Notice(other.source, other.line, f"near-duplicate of {other.id}: {text}"))
    return AddRuleOrDecisionResult(
        item, tuple(other.id for other in similar), (*warnings, *build_warnings)
    )


def _resolve_decision_ids(references: tuple[str, ...], decisions: list[Decision]) -> list[str]:
    """Return the id of the decision that each id, number or title refers to."""
    index = DecisionIndex(decisions)
    ids = []
    for reference in references:
        matches = [decision.id for decision in index.find(reference)]
        if not matches:
            suggestion = did_you_mean(reference, (decision.id for decision in decisions))
            raise KeiError(f"there is no decision '{reference}' to supersede{suggestion}")
        if len(matches) > 1:
            raise KeiError(f"'{reference}' could be {' or '.join(matches)}; use the decision's id")
        ids += matches
    return ids


def _to_single_line(text: str) -> str:
    """Put a value on one line, so that nothing in it can start a Markdown block."""
    line = " ".join(text.split())
    if match := _UNPRINTABLE.search(line):
        raise KeiError(f"the text contains {match[0]!a}, which is not a printable character")
    return line


def _require_nonempty_text(text: str, name: str) -> str:
    if not text.strip():
        raise KeiError(f"the {name} is empty")
    return _to_single_line(text)


def _format_priority(priority: int | None) -> str:
    if priority is not None and not 0 <= priority <= _MAX_PRIORITY:
        raise KeiError(f"the priority must be from 0 to {_MAX_PRIORITY}; 1 to 10 is typical")
    return "" if priority is None else str(priority)


def _today() -> str:
    return datetime.now(UTC).date().isoformat()
