"""Parse the model's answer for one rule, test it on examples, and format it for `guards.toml`.

The error messages here are sent back to the model as part of the next prompt.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

from kei_pipeline.check.backtest import BacktestViolation
from kei_pipeline.check.compile.batches import RuleToCompile
from kei_pipeline.errors import KeiError
from kei_pipeline.records import Category, Rule
from kei_pipeline.rulebook.guards.config import format_guards_file_entry
from kei_pipeline.rulebook.guards.examples import flags_example, verify_guard
from kei_pipeline.rulebook.guards.guard import Guard, parse_guard
from kei_pipeline.rulebook.guards.guard_set import ActiveGuard
from kei_pipeline.rulebook.guards.question import Question, parse_question
from kei_pipeline.rulebook.guards.text_matching import quote_excerpt
from kei_pipeline.text.display import shorten_to_one_line
from kei_pipeline.text.encoding import replace_surrogates

MAX_REVIEW_FINDINGS = 8  # per rule

_MAX_CONTEXT_LINES = 8  # per finding
_MAX_CONTEXT_LINE_LENGTH = 160


@dataclass(frozen=True)
class GuardProposal:
    """The model's guards for one item, or its reason for none, and its questions for the judge."""

    item: RuleToCompile
    guards: tuple[Guard, ...] = ()
    judgement: str = ""
    replaces_derived: bool = False
    """Whether the model reviewed the derived guards. Any that it kept are in `guards`."""
    suggestions: Mapping[str, Any] = field(default_factory=dict)
    """A better statement, category or priority for the rule."""
    questions: tuple[Question, ...] = ()

    @property
    def active_guards(self) -> list[ActiveGuard]:
        return [ActiveGuard(guard, self.item.rule) for guard in self.guards]

    def as_tables(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the type and the keys of each entry, without `rule` and `written_for`."""
        for index, guard in enumerate(self.guards):
            yield "guard", guard.as_table() | dict(self.suggestions if index == 0 else {})
        if not self.guards and self.item.is_rule and self.item.needs_guard:
            yield "judgement", {"why": self.judgement, **self.suggestions}
        yield from (("question", question.as_table()) for question in self.questions)
        if self.replaces_derived and all(guard.partial for guard in self.guards):
            yield "mute", {"why": "its derived guard was reviewed and dropped"}


def parse_guard_proposal(item: RuleToCompile, answer: Mapping[str, Any]) -> GuardProposal:
    """Return the proposal in an answer, or raise a `KeiError` that says what to repair."""
    answer = _drop_empty_values(answer)
    if not item.needs_guard:
        if not answer:
            raise KeiError("it gives neither `questions` nor `skip` for this rule")
        return GuardProposal(item, questions=_parse_questions(item, answer))
    guards, judgement = (
        list(map(parse_guard, _get_tables(answer, "guards"))),
        answer.get("judgement"),
    )
    _verify_guard_examples(guards)
    _verify_rule_examples(guards, item.rule)
    if answer.get("derived") == "keep":
        guards += item.derived
    if not guards and not isinstance(judgement, str) and item.needs_answer:
        raise KeiError("it gives neither `guards` nor `judgement` for this rule")
    questions: tuple[Question, ...] = ()
    if item.needs_question and not guards:
        questions = _parse_questions(item, answer)
    elif item.needs_question and all(guard.partial for guard in guards):
        with suppress(KeiError):  # the guards are kept, and the next run asks for the questions
            questions = _parse_questions(item, answer)
    return GuardProposal(
        item,
        tuple(guards),
        str(judgement or ""),
        replaces_derived=bool(item.derived) and answer.get("derived") in ("keep", "drop"),
        suggestions=_read_rule_suggestions(answer),
        questions=questions,
    )


def format_guard_proposals_as_toml(proposals: Iterable[GuardProposal]) -> list[str]:
    """Return TOML entries. A guard or question that several rules share is written once."""
    groups: dict[str, tuple[str, dict[str, Any], list[RuleToCompile]]] = {}
    for proposal in proposals:
        for table, keys in proposal.as_tables():
            owner = "" if table in ("guard", "question") else proposal.item.rule.id
            _, _, items = groups.setdefault(json.dumps([table, keys, owner]), (table, keys, []))
            items.append(proposal.item)
    entries = []
    for table, keys, items in groups.values():
        entry = {"rule": _unwrap_single_item_list(item.rule.id for item in items)} | keys
        if table != "mute":
            entry["written_for"] = _unwrap_single_item_list(
                item.fragment.body_sha for item in items
            )
        entries.append(format_guards_file_entry(table, entry))
    return entries


def format_review_findings(violations: Sequence[BacktestViolation]) -> list[str]:
    """Format a varied sample for the model: first one per message and folder, then any others."""
    distinct = _first_violation_per_key(
        violations, lambda v: (v.finding.path, v.target.excerpt(v.finding))
    )
    varied = _first_violation_per_key(
        distinct, lambda v: (v.finding.why, v.finding.path.rpartition("/")[0])
    )
    sample = varied[:: len(varied) // MAX_REVIEW_FINDINGS or 1] + distinct
    formatted = dict.fromkeys(map(_format_violation, sample[: 2 * MAX_REVIEW_FINDINGS]))
    return list(formatted)[:MAX_REVIEW_FINDINGS]


def _first_violation_per_key(
    violations: Sequence[BacktestViolation], key: Callable[[BacktestViolation], object]
) -> list[BacktestViolation]:
    """Return the first violation for each key, ordered by where the key last occurs."""
    return list({key(violation): violation for violation in reversed(violations)}.values())[::-1]


def _format_violation(violation: BacktestViolation) -> str:
    finding = violation.finding
    excerpt = quote_excerpt(shorten_to_one_line(finding.quote))
    heading = f"    - {violation.location}: {excerpt} ({finding.why})"
    context = [] if violation.target.is_action else violation.context[:_MAX_CONTEXT_LINES]
    quoted = (f"      > {line[:_MAX_CONTEXT_LINE_LENGTH]}".rstrip() for line in context)
    return "\n".join([heading, *quoted])


def _unwrap_single_item_list(values: Iterable[str]) -> str | list[str]:
    distinct = list(dict.fromkeys(values))
    return distinct if len(distinct) > 1 else distinct[0]


def _get_tables(answer: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    tables = answer.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise KeiError(f"`{key}` must be a list of objects")
    return tables


def _parse_questions(item: RuleToCompile, answer: Mapping[str, Any]) -> tuple[Question, ...]:
    """Return an item's questions. A rule always gets one, so that it is not compiled again."""
    questions = []
    for number, table in enumerate(_get_tables(answer, "questions"), 1):
        try:
            questions.append(parse_question(table))
        except KeiError as error:
            raise KeiError(f"question {number}: {error.message}") from None
    if item.is_rule and not questions:
        return (Question(skip=answer.get("skip") is True),)
    return tuple(questions)


def _verify_guard_examples(guards: Sequence[Guard]) -> None:
    """Raise `KeiError` unless each guard has examples and handles them correctly."""
    for number, guard in enumerate(guards, 1):
        prefix = f"guard {number}: " if len(guards) > 1 else ""
        if not (guard.kind and guard.bad and guard.good):
            raise KeiError(f"{prefix}a guard needs a `kind`, a `bad` example and a `good` one")
        try:
            verify_guard(guard)
        except KeiError as error:
            raise KeiError(prefix + error.message) from None


def _verify_rule_examples(guards: Sequence[Guard], rule: Rule) -> None:
    """Raise `KeiError` if the guards contradict the examples in the rule itself."""
    # These examples are pieces of text with no path, so they can test only guards that search text.
    text_guards = [g for g in guards if not (g.checks_actions or g.must_match or g.required)]
    for example in filter(None, rule.good):
        if any(flags_example(guard, example) for guard in text_guards):
            raise KeiError(f"it fires on the rule's good example {quote_excerpt(example)}")
    if not guards or len(text_guards) < len(guards) or any(guard.partial for guard in guards):
        return
    for example in filter(None, rule.bad):
        if not any(flags_example(guard, example) for guard in guards):
            quoted = quote_excerpt(example)
            raise KeiError(f"it misses the rule's bad example {quoted} and is not partial")


def _read_rule_suggestions(answer: Mapping[str, Any]) -> dict[str, Any]:
    """Return the suggestions for the rule itself. Invalid ones are silently dropped."""
    validity = {
        "statement": isinstance(answer.get("statement"), str),
        "category": answer.get("category") in get_args(Category),
        "priority": type(answer.get("priority")) is int and 1 <= answer["priority"] <= 10,
    }
    return {key: answer[key] for key, is_valid in validity.items() if is_valid}


def _drop_empty_values(value: Any) -> Any:
    """Remove the null, zero and empty values with which models fill unused keys."""
    if isinstance(value, Mapping):
        return {key: _drop_empty_values(item) for key, item in value.items() if item}
    if isinstance(value, list):
        return [_drop_empty_values(item) for item in value if item is not None]
    return replace_surrogates(value) if isinstance(value, str) else value
