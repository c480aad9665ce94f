"""Turn the rules that no guard covers into questions, and find where each is worth asking."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from kei_pipeline.check.judge.action_rules import is_about_actions
from kei_pipeline.check.judge.chunks import Span, TextChunk
from kei_pipeline.check.judge.shards import RuleQuestion
from kei_pipeline.check.scope import ApplicableRules
from kei_pipeline.check.targets import STDIN, CheckTarget
from kei_pipeline.limits import MAX_FINDINGS
from kei_pipeline.records import Rule
from kei_pipeline.rulebook.guards.checked_text import CheckedText
from kei_pipeline.rulebook.guards.loading import load_questions
from kei_pipeline.rulebook.guards.question import Question
from kei_pipeline.rulebook.guards.text_matching import find_guard_violations, may_violate_guard
from kei_pipeline.rulebook.selectors import evaluate_selector
from kei_pipeline.store import Store
from kei_pipeline.store.reports import load_feedback_examples
from kei_pipeline.store.rulebook import load_fragments, load_rules
from kei_pipeline.text.display import shorten_to_one_line

MAX_EXAMPLES = 2
MAX_LINE_CHARS = 200
"""The limit for one example, decision or commit in a prompt."""


@dataclass
class TargetQuestion:
    """A question about one target."""

    question: RuleQuestion
    rules: list[Rule] = field(default_factory=list)
    """The rules that it stands for. A finding cites each of them."""
    matches: list[Span] | None = None
    """The spans that its triggers match, or None if it is asked about the whole target."""

    def add(self, rule: Rule, matches: list[Span] | None) -> None:
        if rule not in self.rules:
            self.rules.append(rule)
        self.matches = None if self.matches is None or matches is None else self.matches + matches

    def is_triggered_in(self, span: Span) -> bool:
        return any(start < span[1] and span[0] < end for start, end in self.matches or ())


@dataclass
class TargetQuestions:
    by_key: dict[str, TargetQuestion] = field(default_factory=dict)
    """The rules of the work's project area come first, and the others by priority."""
    not_about_text: int = 0
    """The number of rules that no text can break."""

    def pair_with(self, chunks: Sequence[TextChunk]) -> Iterator[tuple[TextChunk, set[str]]]:
        """Yield each chunk that has any question, with the keys of those triggered in it."""
        starts, ends = ([chunk.span[side] for chunk in chunks] for side in (0, 1))
        triggered: list[set[str]] = [set() for _ in chunks]
        for key, entry in self.by_key.items():
            for start, end in entry.matches or ():
                for index in range(bisect_right(ends, start), bisect_left(starts, end)):
                    triggered[index].add(key)
        asks_everywhere = any(entry.matches is None for entry in self.by_key.values())
        return (pair for pair in zip(chunks, triggered, strict=True) if asks_everywhere or pair[1])


class QuestionSelector:
    """Selects the questions for each target. It loads every rule, on first use.

    A model that reads `batches` gets a rule's own statement with its examples, and needs no plain
    question.
    """

    def __init__(self, store: Store, *, batches: bool = False) -> None:
        self._store, self._batches = store, batches
        self._list_questions = cache(self._build_questions)

    def select(self, target: CheckTarget, scope: ApplicableRules) -> TargetQuestions:
        text = CheckedText(target.text, target.kind, target.language, target.path)
        selected = TargetQuestions()
        for rule in self._list_rules(target, scope):
            questions = self._list_questions(rule, rule in scope.extra_rules)
            selected.not_about_text += not questions and rule.id in scope.unguarded_ids
            for asked, question in questions:
                if (matches := _find_matches(question, target, text)) != []:
                    entry = selected.by_key.setdefault(asked.key, TargetQuestion(asked, [], []))
                    entry.add(rule, matches)
        return selected

    def _list_rules(self, target: CheckTarget, scope: ApplicableRules) -> Iterator[Rule]:
        """Yield the rules in scope, then the other statements that `guards.toml` asks about."""
        yield from scope.extra_rules
        stored_ids = scope.unguarded_ids.difference(rule.id for rule in scope.extra_rules)
        yield from (rule for rule in self._rules.values() if rule.id in stored_ids)
        for rule in self._written:
            is_stored = rule.id in self._rules
            if not is_stored and evaluate_selector(rule.selector, target.facts)[0] != "no":
                yield rule

    def _build_questions(self, rule: Rule, in_lane: bool) -> list[tuple[RuleQuestion, Question]]:
        written = self._written.get(rule) or [Question(skip=is_about_actions(rule))]
        about_placement = in_lane or rule.category == "pmu"
        return [
            (replace(self._word(rule, question), about_placement=about_placement), question)
            for question in written
            if not question.skip
        ]

    def _word(self, rule: Rule, question: Question) -> RuleQuestion:
        """Rules that share a plain question are asked once, with the statement of the first."""
        if self._batches:
            return RuleQuestion(rule.id, self._state(rule), examples=self._format_examples(rule))
        first = self._first_rules[question.to_json()] if question.text else rule
        return RuleQuestion(first.id, self._state(first), question.text)

    def _state(self, rule: Rule) -> str:
        """Put the heading first, since it may be the only place that names the rule's subject."""
        heading = self._headings.get(rule.fragment, "").rstrip(".:")
        repeats = rule.statement.casefold().startswith(heading.casefold())
        return rule.statement if repeats else f"{heading}. {rule.statement}"

    def _format_examples(self, rule: Rule) -> str:
        good, bad = self._feedback_examples.get(rule.id, ((), ()))
        return "".join(
            f"\n  {label}: {shorten_to_one_line(text, MAX_LINE_CHARS)}"
            for label, texts in (("Breaks it", bad + rule.bad), ("Keeps it", good + rule.good))
            for text in texts[:MAX_EXAMPLES]
        )

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        return {rule.id: rule for rule in load_rules(self._store, "priority")}

    @cached_property
    def _written(self) -> dict[Rule, list[Question]]:
        by_rule = defaultdict(list)
        for rule, question in load_questions(self._store):
            by_rule[rule].append(question)
        return dict(by_rule)

    @cached_property
    def _first_rules(self) -> dict[str, Rule]:
        """The first rule of each question, by its text and trigger."""
        written = reversed(self._written.items())
        return {each.to_json(): rule for rule, questions in written for each in questions}

    @cached_property
    def _headings(self) -> dict[str, str]:
        return {fragment.name: fragment.heading for fragment in load_fragments(self._store)}

    @cached_property
    def _feedback_examples(self) -> dict[str, tuple[tuple[str, ...], tuple[str, ...]]]:
        return load_feedback_examples(self._store)


def _find_matches(question: Question, target: CheckTarget, text: CheckedText) -> list[Span] | None:
    """Return the spans that a trigger matches, or None if it selects the whole target."""
    trigger = question.trigger
    paths = target.edited if target.kind == "commit" else {target.path} - {STDIN}
    is_other_path = paths and not any(map(trigger.covers, paths))
    if is_other_path or not trigger.reads(text.kind, text.language):
        return []
    if not question.searches_text:
        return None
    hits = find_guard_violations(trigger, text) if may_violate_guard(trigger, text) else []
    stopped_early = len(hits) >= MAX_FINDINGS
    return None if stopped_early else [(hit.start, hit.end) for hit in hits]
