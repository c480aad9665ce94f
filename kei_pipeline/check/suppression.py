"""Suppress findings that a person has dismissed.

There are three ways to dismiss a finding: a `kei-ignore` comment, an entry in the committed
baseline file, and `kei feedback ID wrong`. The last two identify a finding by its fingerprint, a
hash of its path and text that does not change when the line moves.
"""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from kei_pipeline.check.report import CheckReport
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.records import IGNORE_MARKER, Finding, PackItemChoice
from kei_pipeline.roots import BASELINE_FILE
from kei_pipeline.rulebook.former_names import load_former_names
from kei_pipeline.rulebook.guards.languages import AST_GREP_LANGUAGES, find_comment_spans
from kei_pipeline.rulebook.open_store import open_last_built_rulebook
from kei_pipeline.sources.git import format_timestamp
from kei_pipeline.sources.read_file import read_json
from kei_pipeline.store import Store
from kei_pipeline.store.reports import (
    add_finding_feedback,
    find_findings_by_id_prefix,
    load_false_positive_quotes,
    load_false_positives,
    load_feedback_examples,
)
from kei_pipeline.text.globs import GlobExpansionLimitError, make_name_glob_matcher
from kei_pipeline.workspace import Workspace

MIN_ID_PREFIX_LENGTH = 4

_BASELINE_KEYS = ("path", "rule", "quote", "spot", "by")  # in the order of BaselineEntry's fields
_FINGERPRINT_LENGTH = 16

_IGNORE_COMMENT = re.compile(
    rf"(?:<!--|\.\.|[#/*;\-]+)[ \t]*{IGNORE_MARKER}(?P<next>-next-line)?(?![\w-]):?(?P<rules>.*)"
)
_COMMENT_MARGIN = re.compile(r"[ \t>{}]*")
_RULE_NAME = re.compile(r"(?:\{[^{}\s]*\}|[^\s,])+")  # a comma separates names, except in braces
_END_OF_RULE_NAMES = re.compile(r"(?:^|\s)--|-->|\*/")


class BaselineEntry(NamedTuple):
    """A finding that the team has accepted for now."""

    path: str
    rule: str
    quote: str
    fingerprint: str
    by: str


@dataclass(frozen=True, slots=True)
class FeedbackResult:
    """The feedback that was recorded. The field names are the JSON keys of `kei feedback`."""

    finding: str
    verdict: Literal["right", "wrong"]
    rule: str
    path: str
    quote: str
    right: int
    """The number of this rule's findings that have been marked right."""
    wrong: int
    """The number of this rule's findings that have been marked wrong."""


class FindingSuppressor:
    """Gives findings their fingerprints, and separates those that have been dismissed."""

    def __init__(self, store: Store, workspace: Workspace, *, active: bool = True) -> None:
        self._store, self._workspace, self._active = store, workspace, active
        self._baseline = read_baseline(workspace) if active else []

    def apply(
        self, target: CheckTarget, findings: Iterable[Finding]
    ) -> tuple[list[Finding], list[PackItemChoice[Finding]]]:
        """Return the findings to report, and the suppressed findings with the reason for each.

        Both lists are in the order of the text, and cover only the lines that are to be checked.
        """
        fingerprinted = list(_add_fingerprints(target, findings))
        relevant = list(filter(target.checks_finding, fingerprinted))
        if not (relevant and self._active):
            return relevant, []
        # An agent writes the command itself, so a comment in it cannot be trusted.
        ignored_lines = {} if target.is_action else _find_ignored_lines(target)
        requoted = self._find_requoted(target, fingerprinted)
        kept, suppressed = [], []
        for finding in relevant:
            if self._is_ignored(finding, ignored_lines):
                suppressed.append(PackItemChoice(finding, "comment"))
            elif reason := self._find_dismissal(finding) or requoted.get(finding.fingerprint):
                suppressed.append(PackItemChoice(finding, reason))
            else:
                kept.append(finding)
        return kept, suppressed

    def _is_ignored(self, finding: Finding, ignored_lines: Mapping[int, list[str]]) -> bool:
        """Return whether a comment names the finding's rule, its fragment or its file."""
        rule = finding.rule
        base_name = rule.id.partition("#")[0]  # not its fragment, if `kei move` has split that
        names = (rule.id, rule.fragment, base_name, rule.fragment.partition("::")[0])
        for line in finding.lines:
            for glob in ignored_lines.get(line, ()):
                with suppress(GlobExpansionLimitError):  # a bad comment must not stop the check
                    if any(map(make_name_glob_matcher(self._resolve_comment_name(glob)), names)):
                        return True
        return False

    def _find_dismissal(self, finding: Finding) -> str | None:
        """Return "baseline" or "feedback" if the finding was dismissed there."""
        # A finding cites a fragment directly if no rule was extracted from that fragment.
        by_rule = self._dismissals.get((finding.rule.id, finding.fingerprint))
        return by_rule or self._dismissals.get((finding.rule.fragment, finding.fingerprint))

    def _find_requoted(self, target: CheckTarget, findings: list[Finding]) -> dict[str, str]:
        """Return the findings that were dismissed with another quote, as reasons by fingerprint.

        A guard that has been rewritten may quote more or less of the same text.
        """
        originals = {
            variant: finding
            for finding in findings
            for quote in self._dismissed_quotes.get((finding.rule.id, target.path), ())
            if (variant := _replace_finding_quote(target, finding, quote))
        }
        fingerprints = {
            (variant.line, variant.column, variant.rule.id): original.fingerprint
            for variant, original in originals.items()
        }
        return {
            fingerprints[variant.line, variant.column, variant.rule.id]: reason
            for variant in _add_fingerprints(target, originals)
            if (reason := self._find_dismissal(variant))
        }

    def _resolve_comment_name(self, name: str) -> str:
        """A sync does not read comments, so their names are resolved here."""
        if "::" not in name or name in self._former_names:
            return self._former_names.get(name, name)
        from kei_pipeline.rulebook.name_resolution import NameResolver

        self._former_names[name] = NameResolver(self._store, self._workspace).resolve(name)
        return self._former_names[name]

    @cached_property
    def _former_names(self) -> dict[str, str]:
        return load_former_names(self._store)

    @cached_property
    def _accepted(self) -> list[BaselineEntry]:
        return [e._replace(rule=self._former_names.get(e.rule, e.rule)) for e in self._baseline]

    @cached_property
    def _dismissals(self) -> dict[tuple[str, str], str]:
        """Where each finding was dismissed, by rule id and fingerprint."""
        accepted = ((entry.rule, entry.fingerprint) for entry in self._accepted)
        marked_wrong = load_false_positives(self._store)
        return dict.fromkeys(marked_wrong, "feedback") | dict.fromkeys(accepted, "baseline")

    @cached_property
    def _dismissed_quotes(self) -> dict[tuple[str, str], set[str]]:
        """The quotes of the dismissed findings, by rule id and path."""
        accepted = ((entry.rule, entry.path, entry.quote) for entry in self._accepted)
        quotes = defaultdict(set)
        for rule, path, quote in (*accepted, *load_false_positive_quotes(self._store)):
            quotes[rule, path].add(quote)
        return quotes


def read_baseline(workspace: Workspace) -> list[BaselineEntry]:
    file = workspace.locate(BASELINE_FILE)
    if not file.exists():
        return []
    match read_json(file, BASELINE_FILE):
        case {"findings": list(entries)} if all(map(_is_baseline_entry, entries)):
            return [BaselineEntry(*(entry[key] for key in _BASELINE_KEYS)) for entry in entries]
    raise KeiError(
        f"must contain a list `findings` of objects with the keys {', '.join(_BASELINE_KEYS)}; "
        "fix the file, or delete it and run `kei check --update-baseline`",
        BASELINE_FILE,
    )


def update_baseline(workspace: Workspace, report: CheckReport) -> int:
    """Add a report's findings to the baseline, and return the number of entries in it.

    An existing entry is removed only if this check looked for it and did not find it.
    """
    whole_files = {r.target.path: r for r in report.results if r.target.lines is None}

    def was_looked_for(entry: BaselineEntry) -> bool:
        result = whole_files.get(entry.path)
        is_path_finding = entry.quote == entry.path  # only a check of a commit finds these
        if result is None or result.target.unreadable or is_path_finding:
            return False
        if entry.rule in result.skipped_rules:
            return False
        return entry.by == "guard" or not result.unchecked

    findings = report.findings + [
        choice.item
        for result in whole_files.values()
        for choice in result.suppressed
        if choice.reason == "baseline"
    ]
    entries = {entry for entry in read_baseline(workspace) if not was_looked_for(entry)}
    entries |= {BaselineEntry(f.path, f.rule.id, f.quote, f.fingerprint, f.by) for f in findings}
    objects = (dict(zip(_BASELINE_KEYS, entry, strict=True)) for entry in sorted(entries))
    # One entry per line keeps diffs and merges small.
    lines = ",".join(f"\n  {json.dumps(each, ensure_ascii=False)}" for each in objects)
    write_file(workspace.locate(BASELINE_FILE), f'{{"findings": [{lines}\n]}}\n')
    return len(entries)


def record_feedback(
    workspace: Workspace, finding_id: str, verdict: Literal["right", "wrong"]
) -> FeedbackResult:
    """Mark a finding as right or wrong. A unique prefix of its id is enough."""
    prefix = finding_id.strip("[] ").lower()
    with open_last_built_rulebook(workspace) as store, store.transaction():
        is_valid = len(prefix) >= MIN_ID_PREFIX_LENGTH and prefix.isalnum()
        rows = find_findings_by_id_prefix(store, prefix) if is_valid else []
        if not rows:
            raise KeiError(
                f"no finding has the id '{finding_id}'; use an id that `kei check` printed "
                "(findings on commands and edits are not stored)"
            )
        if len(rows) > 1:
            ids = ", ".join(row["id"] for row in rows)
            raise KeiError(f"'{finding_id}' matches several findings ({ids}); give the full id")
        row, now = rows[0], format_timestamp(time.time())
        add_finding_feedback(
            store, row["id"], row["spot"], row["ruleId"], verdict, row["excerpt"], now
        )
        wrong, right = load_feedback_examples(store)[row["ruleId"]]
    return FeedbackResult(
        row["id"], verdict, row["ruleId"], row["path"], row["quote"], len(right), len(wrong)
    )


def _is_baseline_entry(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(k), str) for k in _BASELINE_KEYS)


def _add_fingerprints(target: CheckTarget, findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yield the findings in the order of the text, each with its fingerprint.

    If two rules have the same statement, only the one with the higher priority is reported.
    """
    distinct: dict[tuple[int, int, str], Finding] = {}
    for f in sorted(findings, key=lambda f: (f.line, f.column, -f.rule.priority, f.rule.id)):
        distinct.setdefault((f.line, f.column, f.rule.statement), f)
    occurrences: Counter[tuple[str, ...]] = Counter()
    for finding in distinct.values():
        content = (target.path, " ".join(finding.quote.split()), target.excerpt(finding))
        occurrences[finding.rule.id, *content] += 1
        fingerprint = digest(*content, str(occurrences[finding.rule.id, *content]))
        yield finding._replace(fingerprint=fingerprint[:_FINGERPRINT_LENGTH])


def _replace_finding_quote(target: CheckTarget, finding: Finding, quote: str) -> Finding | None:
    """Return the finding with a different quote, if that overlaps its own on the same line."""
    line_start = target.layout.span(finding.line)[0]
    start = line_start + finding.column - 1
    earliest, latest = max(line_start, start - len(quote) + 1), start + len(finding.quote) - 1
    offset = target.text.find(quote, earliest, latest + len(quote))
    if offset < 0 or quote == finding.quote or "\n" in target.text[start:offset]:
        return None
    return finding._replace(quote=quote, column=offset - line_start + 1)


def _find_ignored_lines(target: CheckTarget) -> dict[int, list[str]]:
    """Return the rule ids and globs that `kei-ignore` comments name, by the line that they cover.

    A comment after text covers its own line. A comment alone on its line covers the next line of
    text. The same words in a string, a code sample or a sentence have no effect.
    """
    if IGNORE_MARKER not in target.text or target.kind == "commit":  # git strips comments
        return {}
    spans = _find_prose_comments(target) if target.kind == "prose" else _find_code_comments(target)
    comments = []
    comment_only_lines = set()
    for start, end in spans:
        if match := _IGNORE_COMMENT.match(target.text, start, end):
            line = target.layout.position(start)[0]
            comments.append((line, match))
            if _is_alone_on_line(target, line, start, end):
                comment_only_lines.add(line)

    ignored: dict[int, list[str]] = {}
    next_text_line = 0  # consecutive comments share it, so it is searched for only once
    for line, match in comments:
        if match["next"] or line in comment_only_lines:
            if next_text_line <= line:
                next_text_line = _find_next_text_line(target, line, comment_only_lines)
            line = next_text_line
        names = _RULE_NAME.findall(_END_OF_RULE_NAMES.split(match["rules"])[0])
        ignored.setdefault(line, []).extend(names or ["*"])
    return ignored


def _is_alone_on_line(target: CheckTarget, line: int, start: int, end: int) -> bool:
    line_start, line_end = target.layout.span(line)
    margins = ((line_start, start), (min(end, line_end), line_end))
    return all(_COMMENT_MARGIN.fullmatch(target.text, *margin) for margin in margins)


def _find_next_text_line(target: CheckTarget, line: int, skipped: set[int]) -> int:
    for number in range(line + 1, target.layout.count + 1):
        if number not in skipped and target.text[slice(*target.layout.span(number))].strip():
            return number
    return target.layout.count + 1


def _find_prose_comments(target: CheckTarget) -> Iterator[tuple[int, int]]:
    from kei_pipeline.text.prose import ProseDocument

    yield from sorted(ProseDocument(target.text, target.path).comments)


def _find_code_comments(target: CheckTarget) -> Iterator[tuple[int, int]]:
    """Yield the spans of comments, using the language's grammar if ast-grep has one."""
    if target.language not in AST_GREP_LANGUAGES:
        yield from find_comment_spans(target.text, target.language)
        return
    from ast_grep_py import SgRoot

    nodes = [SgRoot(target.text, target.language).root()]
    while nodes:
        node = nodes.pop()
        if "comment" in node.kind():
            yield node.range().start.index, node.range().end.index
        else:
            nodes += [child for child in node.children() if IGNORE_MARKER in child.text()]
