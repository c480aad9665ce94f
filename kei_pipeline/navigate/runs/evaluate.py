"""Evaluate saved runs: score one against labels, or compare several with each other."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.navigate.brand.documents import format_json
from kei_pipeline.navigate.runs.run_store import SavedNavigationRun, read_saved_navigation_run
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.scores import Score
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.sources.read_file import read_json
from kei_pipeline.text.words import jaccard_index

SectionRulePair = tuple[str, str]
"""A section id and a rule id. Scores count these pairs."""

_RulesByRun = Mapping[str, frozenset[str]]
_TIMESTAMP_LENGTH = len("20250101_120000")  # at the start of a run folder's name


@dataclass(frozen=True)
class NavigationRunScores:
    all_rules: Score[SectionRulePair]
    hard_rules: Score[SectionRulePair]

    def as_json(self) -> dict[str, Any]:
        return {
            "recall": self.all_rules.recall,
            "hard_recall": self.hard_rules.recall,
            "precision": self.all_rules.precision,
            "missed": sorted(self.all_rules.missed),
            "surplus": sorted(self.all_rules.unexpected),
        }


@dataclass(frozen=True)
class NavigationRunComparison:
    runs: Mapping[str, SavedNavigationRun]
    """By label."""

    @property
    def path(self) -> Path:
        """Where the comparison is written: in the folder of the first run."""
        return next(iter(self.runs.values())).folder / "comparison.json"

    @property
    def warnings(self) -> list[Notice]:
        """A warning for each way in which the input of a run differs from that of the first."""
        first, *others = self.runs.values()
        return [
            Notice(str(run.folder), None, difference)
            for run in others
            for difference in _describe_run_differences(run, first)
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "runs": [str(run.folder) for run in self.runs.values()],
            "sections": {
                s: _compare_section_across_runs(rules) for s, rules in self._targeted.items()
            },
            "email_wide": _compare_rules_across_runs(self._email_wide),
        }

    def agreement(self) -> list[tuple[str, str, str, float]]:
        """Return rows of a section, two run labels, and the Jaccard index of their rules."""
        return [
            (section_id, one, other, jaccard_index(rules[one], rules[other], if_empty=1.0))
            for section_id, rules in (*self._targeted.items(), ("(email-wide)", self._email_wide))
            for one, other in combinations(self.runs, 2)
        ]

    @property
    def _email_wide(self) -> _RulesByRun:
        return {label: run.email_wide for label, run in self.runs.items()}

    @property
    def _targeted(self) -> dict[str, _RulesByRun]:
        section_ids = dict.fromkeys(s for run in self.runs.values() for s in run.targeted)
        return {
            s: {label: run.targeted.get(s, frozenset()) for label, run in self.runs.items()}
            for s in section_ids
        }


def score_navigation_run(
    run: SavedNavigationRun, labels_file: Path
) -> dict[str, NavigationRunScores]:
    """Score the `targeted` rules, and the `delivered` rules, which include the email-wide ones.

    A run with highlights also gets `targeted_or_highlighted`. That score ignores a rule that is
    targeted or highlighted in every section.

    Rules that are labelled optional do not count. If the run lacks a labelled section, all of that
    section's rules are missed.
    """
    labels = _read_expected_rule_labels(labels_file, run)
    sections = {str(section["section_id"]): section for section in labels["sections"]}

    def list_labelled(section_key: str, email_key: str | None = None) -> set[SectionRulePair]:
        return {
            (section_id, rule_id)
            for section_id, section in sections.items()
            for rule_id in iter_json_strings([section.get(section_key), labels.get(email_key)])
        }

    optional = list_labelled("optional", "optional_email_wide")
    hard_ids = set(iter_json_strings(labels.get("hard_constraint")))

    def score(
        predicted: set[SectionRulePair], expected: set[SectionRulePair]
    ) -> NavigationRunScores:
        hard = {(section_id, rule_id) for section_id, rule_id in expected if rule_id in hard_ids}
        return NavigationRunScores(
            Score(expected, predicted - (optional - expected)), Score(hard, predicted)
        )

    section_ids = sections.keys() & run.targeted.keys()
    targeted = {(s, rule_id) for s in section_ids for rule_id in run.targeted[s]}
    email_wide = {(s, rule_id) for s in section_ids for rule_id in run.email_wide}
    placed = {s: run.targeted[s] | run.highlighted.get(s, frozenset()) for s in section_ids}
    everywhere = frozenset.intersection(*placed.values()) if len(placed) > 1 else frozenset()
    singled_out = {(s, rule_id) for s in section_ids for rule_id in placed[s] - everywhere}
    scores = {
        "delivered": score(targeted | email_wide, list_labelled("targeted", "email_wide")),
        "targeted": score(targeted, list_labelled("targeted")),
    }
    if any(run.highlighted.values()):
        scores["targeted_or_highlighted"] = score(singled_out, list_labelled("targeted"))
    return scores


def warn_about_partial_run(run: SavedNavigationRun, labels_file: Path) -> list[Notice]:
    labels = _read_expected_rule_labels(labels_file, run)
    labelled = [str(section["section_id"]) for section in labels["sections"]]
    if not (absent := [s for s in labelled if s not in run.targeted or s in run.failed]):
        return []
    message = f"is a partial run, so recall is too low: it has no rules for {', '.join(absent)}"
    return [Notice(str(run.folder), None, message)]


def compare_navigation_runs(paths: Sequence[Path]) -> NavigationRunComparison:
    """Compare saved runs, and write `comparison.json` to the folder of the first."""
    if len(paths) < 2:
        raise KeiError("give two or more runs to compare")
    runs = [read_saved_navigation_run(path) for path in paths]
    arch_counts = Counter(run.arch for run in runs)
    by_label: dict[str, SavedNavigationRun] = {}
    for number, run in enumerate(runs, 1):
        label = run.arch
        if arch_counts[run.arch] > 1:
            label += f"@{run.folder.name[:_TIMESTAMP_LENGTH]}"
        by_label[f"{label}-{number}" if label in by_label else label] = run
    comparison = NavigationRunComparison(by_label)
    write_file(comparison.path, format_json(comparison.as_json()))
    return comparison


def _read_expected_rule_labels(file: Path, run: SavedNavigationRun) -> Any:
    labels = read_json(file, str(file))
    value = labels.get("sections") if isinstance(labels, dict) else None
    sections = value if isinstance(value, list) else []
    if not sections or not all(isinstance(s, dict) and "section_id" in s for s in sections):
        raise KeiError("labels need 'sections', each with a 'section_id'", str(file))
    if not any(str(section["section_id"]) in run.targeted for section in sections):
        message = "has no labels for any section of the run; is it for another blueprint?"
        raise KeiError(message, str(file))
    return labels


def _describe_run_differences(run: SavedNavigationRun, first: SavedNavigationRun) -> Iterator[str]:
    inputs = {"brand": (run.brand, first.brand), "blueprint": (run.blueprint, first.blueprint)}
    for name, (ours, theirs) in inputs.items():
        if ours and theirs and ours != theirs:
            yield f"is a run of the {name} {ours}, but the first run is of {theirs}"
    unshared = sorted(run.targeted.keys() ^ first.targeted.keys())
    if unshared and run.blueprint == first.blueprint:
        yield f"these sections are in this run or the first, but not both: {', '.join(unshared)}"


def _compare_rules_across_runs(rules: _RulesByRun) -> dict[str, Any]:
    agreed = frozenset.intersection(*rules.values())
    return {label: sorted(ids) for label, ids in rules.items()} | {"agreed_by_all": sorted(agreed)}


def _compare_section_across_runs(rules: _RulesByRun) -> dict[str, Any]:
    comparison = _compare_rules_across_runs(rules)
    votes = Counter(rule_id for ids in rules.values() for rule_id in ids)
    for label, ids in rules.items():
        if unique := sorted(rule_id for rule_id in ids if votes[rule_id] == 1):
            comparison[f"unique_to_{label}"] = unique
    return comparison | {"union_size": len(votes)}
