"""Follow each finding from one check to the next, and record whether it is still open.

A finding's id is a hash of its rule, its path and the text around it, so a rename or an edit on its
line changes the id. The findings of a check are therefore paired with those already known.
"""

import os
from collections.abc import Callable, Hashable, Iterator
from functools import cache, lru_cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from kei_pipeline.check.report import CheckReport, TargetCheckResult
from kei_pipeline.check.target_files import read_files_and_folders
from kei_pipeline.errors import KeiError
from kei_pipeline.grouping import group_by
from kei_pipeline.records import Finding
from kei_pipeline.store import Store
from kei_pipeline.store.reports import (
    FindingStatus,
    TrackedFinding,
    load_tracked_finding_keys,
    load_tracked_findings,
)
from kei_pipeline.store.rulebook import load_rule_ids_by_selector
from kei_pipeline.workspace import Workspace

_MIN_SHARED_CONTEXT = 0.5  # of the words around a quote, for an edited line to be the same line
_MAX_COMPARISONS = 200  # per finding and step, so that a huge rewrite does not take quadratic time

_PairTest = Callable[[TrackedFinding, TrackedFinding], bool]


class FindingUpdate(NamedTuple):
    """A tracked finding to save, and the id under which this check reported it, if it did."""

    finding: TrackedFinding
    reported_id: str | None = None


class FindingTracker:
    """Works out what one check changes about the tracked findings.

    Only a check of a whole file, as it is on disk, opens or closes the findings in it. Any other
    check, such as one of a commit or of standard input, can only add findings as "seen".
    """

    def __init__(self, store: Store, workspace: Workspace, report: CheckReport, now: str) -> None:
        self._report, self._workspace, self._now = report, workspace, now
        self._exists = cache(lambda path: os.path.isfile(workspace.absolute(path)))
        texts = [result for result in report.results if not result.target.is_action]
        self._results = {result.target.path: result for result in texts}
        # In a commit's report, the path of a target is not that of its findings.
        targets = {f.path: result.target for result in texts for f in result.findings}
        targets |= {result.target.path: result.target for result in texts}
        self._whole_text = cache(
            lambda path: " ".join(targets[path].text.split()) if path in targets else ""
        )
        self._rule_ids = cache(lambda: set[str]().union(*load_rule_ids_by_selector(store).values()))
        self._is_current = cache(self._describes_file_on_disk)
        self._found = [found for result in texts for found in self._list_findings(result)]
        self._found_excerpts = {(f.path, f.rule, f.excerpt) for f in self._found}
        self._known = load_tracked_findings(store, {found.rule for found in self._found})
        self._keys = load_tracked_finding_keys(store, [found.id for found in self._found])

    def list_updates(self) -> list[FindingUpdate]:
        """Return the findings that are new, have changed, or have a new id."""
        pairs = self._pair_findings()
        updates = []
        for found in self._found:
            known = pairs.get(found)
            if found.status == "silenced":
                if known and known.status == "open" and self._is_current(found.path):
                    updates.append(self._close(known._replace(spot=found.spot), "silenced"))
                continue
            updated = found
            if known and found.status == "seen":
                updated = known
            elif known:
                updated = found._replace(key=known.key, first_found_at=known.first_found_at)
            if updated != known or self._keys.get(found.id) != updated.key:
                updates.append(FindingUpdate(updated, found.id))
        paired = set(pairs.values())
        missing = (known for known in self._known if known.status == "open" and known not in paired)
        return updates + [
            self._close(known, status) for known in missing if (status := self._explain_loss(known))
        ]

    def _list_findings(self, result: TargetCheckResult) -> Iterator[TrackedFinding]:
        def describe(finding: Finding, status: FindingStatus) -> TrackedFinding:
            return TrackedFinding(
                key=None,
                id=finding.id,
                spot=finding.fingerprint,
                rule=finding.rule.id,
                statement=finding.rule.statement,
                path=finding.path,
                kind=result.target.kind,
                line=finding.line,
                quote=finding.quote,
                excerpt=result.target.excerpt(finding),
                found_by=finding.by,
                status=status,
                first_found_at=self._now,
                closed_at=None,
            )

        for finding in result.findings:
            yield describe(finding, "open" if self._is_current(result.target.path) else "seen")
        for choice in result.suppressed:
            yield describe(choice.item, "silenced")

    def _describes_file_on_disk(self, path: str) -> bool:
        """Return whether the report has what a plain check of this file would find."""
        result = self._results.get(path)
        if result is None or result.unfiltered:
            return False
        target = result.target
        if target.lines is not None or target.unreadable or target.kind == "commit":
            return False
        if self._report.covers_workspace:
            return True
        if not self._exists(path):
            return False
        try:
            (saved,) = read_files_and_folders(self._workspace, [self._workspace.absolute(path)])
        except KeiError:
            return False
        return (saved.text, saved.kind) == (target.text, target.kind)

    def _pair_findings(self) -> dict[TrackedFinding, TrackedFinding]:
        """Return the known finding that each reported one continues, using the best evidence first.

        Each step gives the values that must be equal, and a further test.
        """
        steps: list[tuple[Callable[[TrackedFinding], Hashable], _PairTest]] = [
            (attrgetter("id"), lambda found, known: True),
            (attrgetter("rule", "path", "quote", "excerpt"), self._is_repeated),
            (attrgetter("rule", "quote", "excerpt"), self._has_moved),
            (lambda finding: finding.key or self._keys.get(finding.id), self._had_id),
            (attrgetter("rule", "path", "quote"), self._has_similar_line),
            (attrgetter("rule", "path", "quote", "line"), self._has_changed),
            (attrgetter("rule", "path", "excerpt"), self._has_changed),  # a guard quotes more
            (lambda f: (f.rule, f.quote, self._is_new_or_orphaned(f)), self._has_moved_and_changed),
        ]
        pairs: dict[TrackedFinding, TrackedFinding] = {}
        for get_values, is_pair in steps:
            paired = set(pairs.values())
            candidates = group_by((k for k in self._known if k not in paired), get_values)
            for found in (found for found in self._found if found not in pairs):
                group = candidates[get_values(found)]
                nearest = islice(group, _MAX_COMPARISONS)
                if known := next((known for known in nearest if is_pair(found, known)), None):
                    pairs[found] = known
                    group.remove(known)
        return pairs

    def _is_repeated(self, found: TrackedFinding, known: TrackedFinding) -> bool:
        """Return whether equal text is the same finding. A partial check may have found a copy."""
        return found.spot == known.spot or self._is_current(found.path)

    def _had_id(self, found: TrackedFinding, known: TrackedFinding) -> bool:
        """Return whether a former id is the same finding, and not a copy in its former file."""
        return found.status == "seen" or found.path == known.path or self._has_moved(found, known)

    def _has_moved(self, found: TrackedFinding, known: TrackedFinding) -> bool:
        if found.path == known.path or "commit" in (found.kind, known.kind):
            return False
        if found.status == "seen" and not self._exists(found.path):
            return True  # standard input, or a commit from before a rename
        has_left = known.status == "open" and self._is_current(known.path)
        return has_left or not self._exists(known.path)

    def _has_changed(self, found: TrackedFinding, known: TrackedFinding) -> bool:
        """Return whether a known finding can have become a different one in the same file."""
        if known.status == "fixed" or found.kind == "commit" or not self._exists(found.path):
            return False
        return self._is_current(found.path) or known.excerpt not in self._whole_text(found.path)

    def _has_similar_line(self, found: TrackedFinding, known: TrackedFinding) -> bool:
        return self._has_changed(found, known) and _shares_context(found, known)

    def _has_moved_and_changed(self, found: TrackedFinding, known: TrackedFinding) -> bool:
        is_similar = known.status != "fixed" and _shares_context(found, known)
        return is_similar and self._has_moved(found, known)

    def _is_new_or_orphaned(self, finding: TrackedFinding) -> bool:
        """Return whether a finding is from this check, or is known and its file is gone."""
        return finding.key is None or not self._exists(finding.path)

    def _explain_loss(self, known: TrackedFinding) -> FindingStatus | None:
        """Return why an open finding was not reported, or None if the check did not look for it."""
        if self._is_current(known.path):
            return self._explain_loss_in_file(known)
        if known.path in self._results:
            return None
        if self._exists(known.path):
            return "dropped" if self._report.covers_workspace else None
        checked_files = self._report.covers_workspace or any(map(self._is_current, self._results))
        return "deleted" if checked_files else None

    def _explain_loss_in_file(self, known: TrackedFinding) -> FindingStatus | None:
        result = self._results[known.path]
        text = self._whole_text(known.path)
        if " ".join(known.quote.split()) not in text:
            return "fixed"
        if known.found_by == "model" and not result.answered_all:
            return None
        if known.rule not in self._rule_ids():
            return "dropped"
        is_copy = (known.path, known.rule, known.excerpt) in self._found_excerpts
        return "dropped" if known.excerpt in text and not is_copy else "fixed"

    def _close(self, known: TrackedFinding, status: FindingStatus) -> FindingUpdate:
        return FindingUpdate(known._replace(status=status, closed_at=self._now))


def _shares_context(first: TrackedFinding, second: TrackedFinding) -> bool:
    """Return whether most of the words around the two quotes are the same."""
    before, after = _context_words(first), _context_words(second)
    return len(before & after) > _MIN_SHARED_CONTEXT * min(len(before), len(after))


@lru_cache(maxsize=2 * _MAX_COMPARISONS)
def _context_words(finding: TrackedFinding) -> frozenset[str]:
    return frozenset(finding.excerpt.replace(finding.quote, " ").split())
