"""Select what is relevant to a target: the rules that apply, and related decisions and commits."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, islice

from kei_pipeline import lexicon
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.records import Commit, Decision, Finding, Pack, PackItemChoice, Rule, Selector
from kei_pipeline.rulebook.search import extract_query_words, score_relevance
from kei_pipeline.rulebook.selectors import evaluate_selector
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import load_decisions, load_recent_commits
from kei_pipeline.text.words import stem

MAX_RELATED = 3  # decisions, and also commits
COMMITS_SEARCHED = 50

_MIN_SHARED_WORDS = 2  # for two texts to be related
_MIN_SHARED_RULE_WORDS_SHARE = 0.4  # of a rule's words, for a decision to be about that rule


@dataclass(frozen=True)
class ApplicableRules:
    """The rules that apply to one target, divided between the guards and the model.

    Rules are handled as ids, grouped by selector, so that a check without a model loads no rule.
    """

    pack: Pack[Collection[str]]
    """Groups of rule ids. A group is taken if its selector matches or cannot be evaluated."""
    guarded_ids: frozenset[str]
    """The rules in the pack that guards check completely."""
    extra_rules: tuple[Rule, ...]
    """The rules for the model that come from the target's extra context."""

    @cached_property
    def unguarded_ids(self) -> frozenset[str]:
        """The rules that only the model can check."""
        extra_ids = (rule.id for rule in self.extra_rules)
        return frozenset(extra_ids).union(*self.pack.items) - self.guarded_ids

    @property
    def guarded_count(self) -> int:
        """The number of rules that guards check completely."""
        return len(self.guarded_ids)

    @property
    def size(self) -> int:
        """The number of rules that apply."""
        return len(self.unguarded_ids) + len(self.guarded_ids)

    @property
    def left_out(self) -> Mapping[str, int]:
        """The number of rules that do not apply, by reason."""
        counts: Counter[str] = Counter()
        for group in self.pack.left_out:
            counts[group.reason] += len(group.item)
        return counts


@dataclass(frozen=True, slots=True)
class JudgeResult:
    """The model's result for the unguarded rules of one target."""

    findings: tuple[Finding, ...] = ()
    near_misses: tuple[Finding, ...] = ()
    """Possible violations that the model almost confirmed."""
    unchecked: Mapping[str, int] = field(default_factory=dict)
    """The number of rules that were not checked, by reason."""
    covered: float = 0.0
    """The number of rules that were checked. One checked on half of the text counts as 0.5."""
    gradable: bool = False
    trusted: bool = False
    """Whether the model has passed its calibration."""
    answered_all: bool = False
    """Whether the model answered for every rule, even if it is not trusted."""
    seconds_left: float = 0.0
    """The time that the questions beyond the budget would take, at the measured rate."""


def select_rules(
    target: CheckTarget, rule_ids: Mapping[Selector, Collection[str]], guarded: Collection[str]
) -> ApplicableRules:
    """Return the scope of a target. `guarded` are the rules that guards check completely."""
    facts = target.facts
    taken: list[PackItemChoice[Collection[str]]] = []
    left_out: list[PackItemChoice[Collection[str]]] = []
    for selector, ids in rule_ids.items():
        answer, reason = evaluate_selector(selector, facts)
        group = PackItemChoice(ids, reason, uncertain=answer == "unknown")
        (left_out if answer == "no" else taken).append(group)
    pack = Pack(target.path, tuple(taken), tuple(left_out))
    guarded_ids = frozenset(guarded).intersection(chain.from_iterable(pack.items))
    extra = {rule.id: rule for rule in target.extra_context.rules if rule.id not in guarded_ids}
    return ApplicableRules(pack, guarded_ids, tuple(extra.values()))


def skip_judging(target: CheckTarget, scope: ApplicableRules, reason: str) -> JudgeResult:
    """Return the result for a target that no model reads. An empty text counts as checked."""
    if scope.unguarded_ids and target.text.strip() and target.lines != frozenset():
        return JudgeResult(unchecked={reason: len(scope.unguarded_ids)})
    return JudgeResult(covered=len(scope.unguarded_ids), answered_all=True)


class RelatedHistory:
    """Finds the decisions and commits related to a text or a rule. It reads the store lazily."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._decisions_by_rule: dict[str, tuple[str, ...]] = {}

    @cached_property
    def active_decisions(self) -> dict[str, Decision]:
        """The decisions that are in force, by id."""
        return {decision.id: decision for decision in self._decisions if decision.in_force}

    def decisions(self, text: str) -> list[Decision]:
        """Return the decisions in force that best match a text."""
        if not self.active_decisions:
            return []
        ranked = score_relevance(self._store, "decisions", text)
        matches = (self.active_decisions[name] for name in ranked if name in self.active_decisions)
        return list(islice(matches, MAX_RELATED))

    def commits(self, path: str, text: str) -> list[Commit]:
        """Return the newest commits that change the path or share words with the text."""
        stems = _extract_topic_stems(text)
        matches = (
            commit
            for commit, subject_stems in self._commits
            if path in commit.paths or len(stems & subject_stems) >= _MIN_SHARED_WORDS
        )
        return list(islice(matches, MAX_RELATED))

    def decisions_for_rule(self, rule: Rule) -> tuple[str, ...]:
        """Return the ids of the decisions behind a rule: those with its source or its topic."""
        if rule.id not in self._decisions_by_rule:
            stems = _extract_topic_stems(rule.statement)
            needed = max(_MIN_SHARED_WORDS, len(stems) * _MIN_SHARED_RULE_WORDS_SHARE)
            self._decisions_by_rule[rule.id] = tuple(
                decision.id
                for decision in self.decisions(rule.statement)
                if decision.source == rule.source
                or len(stems & _extract_topic_stems(f"{decision.title} {decision.choice}"))
                >= needed
            )
        return self._decisions_by_rule[rule.id]

    @cached_property
    def _decisions(self) -> list[Decision]:
        return load_decisions(self._store)

    @cached_property
    def _commits(self) -> list[tuple[Commit, frozenset[str]]]:
        """Recent commits with the stems of their subjects, except those of obsolete decisions."""
        obsolete_sources = " ".join(d.source for d in self._decisions if not d.in_force)
        return [
            (commit, _extract_topic_stems(commit.subject))
            for commit in load_recent_commits(self._store, COMMITS_SEARCHED)
            if commit.sha[:7] not in obsolete_sources
        ]


def share_topic(first: str, second: str) -> bool:
    return len(_extract_topic_stems(first) & _extract_topic_stems(second)) >= _MIN_SHARED_WORDS


@lru_cache(maxsize=4096)
def _extract_topic_stems(text: str) -> frozenset[str]:
    ignored = lexicon.load_word_list("check", "directive_words")
    return frozenset(stem(w) for w in extract_query_words(text) if len(w) > 1 and w not in ignored)
