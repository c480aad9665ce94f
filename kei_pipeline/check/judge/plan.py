"""Pair the questions about one target with its chunks, take cached verdicts, and shard the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from kei_pipeline.check.judge.chunks import TextChunk
from kei_pipeline.check.judge.context import JudgeContextBuilder, chunk_cache_key
from kei_pipeline.check.judge.questions import TargetQuestion, TargetQuestions
from kei_pipeline.check.judge.shards import (
    MAX_SHARD_ITEMS,
    ChunkToJudge,
    JudgeItem,
    JudgeShard,
    JudgeShardResult,
    Verdict,
    ViolationCandidate,
    group_into_shards,
    load_verdicts,
)
from kei_pipeline.check.scope import ApplicableRules
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.llm.ollama import ModelInfo
from kei_pipeline.records import Finding
from kei_pipeline.store import Store

_CHUNKS_PER_ROUND = 32  # their rules are ranked before the first of them is judged
_DEFAULT_WHY = "the judge found that this breaks the rule"


@dataclass
class _ChunkState:
    """A chunk, each occurrence of its text, and its verdicts and failures by question key."""

    key: str
    chunk: ChunkToJudge
    verdicts: dict[str, Verdict]
    occurrences: list[TextChunk] = field(default_factory=list)
    triggered: set[str] = field(default_factory=set)
    failures: dict[str, str] = field(default_factory=dict)


class JudgePlan:
    """The questions to ask about each chunk of a target. `done` of `total` have a verdict."""

    def __init__(
        self,
        store: Store,
        builder: JudgeContextBuilder,
        model: ModelInfo,
        target: CheckTarget,
        scope: ApplicableRules,
        questions: TargetQuestions,
    ) -> None:
        self.target = target
        self._builder, self._model, self._scope = builder, model, scope
        self._questions = questions.by_key
        self._untriggered = {k: q for k, q in self._questions.items() if q.matches is None}
        self._chunks: dict[str, _ChunkState] = {}
        for text_chunk, triggered in questions.pair_with(builder.split_target(target)):
            chunk = builder.build_chunk(target, text_chunk)
            key = chunk_cache_key(model, chunk)
            if key not in self._chunks:
                self._chunks[key] = _ChunkState(key, chunk, load_verdicts(store, key))
            self._chunks[key].occurrences.append(text_chunk)
            self._chunks[key].triggered.update(triggered)
        self._needed = Counter(dict.fromkeys(self._untriggered, len(self._chunks)))
        for state in self._chunks.values():
            self._needed.update(state.triggered)
            wanted = state.verdicts.keys() & (state.triggered | self._untriggered.keys())
            state.verdicts = {key: state.verdicts[key] for key in wanted}
        self.total = self._needed.total()
        self.done = sum(len(state.verdicts) for state in self._chunks.values())

    def shards(self) -> Iterator[JudgeShard]:
        """Yield the unanswered items: those that a trigger selects, and then the others."""
        for items in chain([self._list_triggered_items()], self._list_ranked_rounds()):
            yield from self.group(items)

    def group(self, items: Iterable[JudgeItem]) -> Iterator[JudgeShard]:
        return group_into_shards(items, self._model, self._builder.window)

    def add_result(self, result: JudgeShardResult) -> None:
        for item, verdict in result.answered.items():
            self._chunks[item.chunk_key].verdicts[item.question.key] = verdict
            self.done += 1
        for item in result.failed:
            self._chunks[item.chunk_key].failures[item.question.key] = result.reply_error

    def list_candidates(self, min_probability: float) -> Iterator[Finding]:
        """Yield a finding for each likely violation. Its confidence is not calibrated yet."""
        for state in self._chunks.values():
            for key, verdict in state.verdicts.items():
                for candidate in verdict:
                    if candidate.probability > min_probability:
                        for text_chunk in state.occurrences:
                            yield from self._make_findings(
                                self._questions[key], text_chunk, candidate
                            )

    def count_covered_rules(self) -> float:
        """Count the judged rules. A rule with half of its verdicts counts as 0.5."""
        needed = self._sum_by_rule(self._needed)
        done = self._sum_by_rule(Counter(k for s in self._chunks.values() for k in s.verdicts))
        return sum(
            done[id_] / needed[id_] if needed[id_] else 1 for id_ in self._scope.unguarded_ids
        )

    def count_judged_rules(self) -> int:
        """Count the rules that have a verdict on at least one chunk."""
        return self._count_rules(key for state in self._chunks.values() for key in state.verdicts)

    def count_unasked_rules(self) -> int:
        return self._count_rules(self._count_unasked())

    def count_unasked_questions(self) -> int:
        return self._count_unasked().total()

    def count_failed_rules(self) -> dict[str, int]:
        """Count the rules that bad replies left unchecked, by error message."""
        keys_by_reason: dict[str, set[str]] = {}
        for state in self._chunks.values():
            for key, reason in state.failures.items():
                keys_by_reason.setdefault(reason, set()).add(key)
        return {reason: self._count_rules(keys) for reason, keys in keys_by_reason.items()}

    def _count_unasked(self) -> Counter[str]:
        """Count the chunks that each question has yet to be asked about."""
        states = self._chunks.values()
        return self._needed - Counter(
            k for state in states for k in (*state.verdicts, *state.failures)
        )

    def _count_rules(self, question_keys: Iterable[str]) -> int:
        return len(self._sum_by_rule(Counter(question_keys)))

    def _sum_by_rule(self, by_question: Counter[str]) -> Counter[str]:
        by_rule: Counter[str] = Counter()
        for key, count in by_question.items():
            by_rule.update(dict.fromkeys((rule.id for rule in self._questions[key].rules), count))
        return by_rule

    def _list_triggered_items(self) -> list[JudgeItem]:
        """Return the items in the order of their rules."""
        ranks = {key: rank for rank, key in enumerate(self._questions)}
        items = (
            item
            for state in self._chunks.values()
            for item in self._make_items(state, map(self._questions.__getitem__, state.triggered))
        )
        return sorted(items, key=lambda item: ranks[item.question.key])

    def _list_ranked_rounds(self) -> Iterator[list[JudgeItem]]:
        """Yield the other items. Each chunk gets its most relevant rules before any gets more.

        Each round takes twice as many as the last, so that more items share a prompt's start.
        """
        queues = [self._rank_items(state) for state in self._chunks.values()]
        size = 2 if self._model.in_ollama else MAX_SHARD_ITEMS
        taken = 0
        while taken < len(self._untriggered):
            for start in range(0, len(queues), _CHUNKS_PER_ROUND):
                part = queues[start : start + _CHUNKS_PER_ROUND]
                yield [item for queue in part for item in islice(queue, size)]
            taken, size = taken + size, 2 * size

    def _rank_items(self, state: _ChunkState) -> Iterator[JudgeItem]:
        unanswered = [q for key, q in self._untriggered.items() if key not in state.verdicts]
        ranked = self._builder.sort_by_relevance(state.occurrences[0], unanswered, self._scope)
        yield from self._make_items(state, ranked)

    def _make_items(
        self, state: _ChunkState, questions: Iterable[TargetQuestion]
    ) -> list[JudgeItem]:
        unanswered = [
            each.question for each in questions if each.question.key not in state.verdicts
        ]
        if not unanswered:
            return []
        chunk = self._builder.add_commits(state.chunk, self.target, state.occurrences[0])
        return [JudgeItem(question, chunk, state.key) for question in unanswered]

    def _make_findings(
        self, asked: TargetQuestion, text_chunk: TextChunk, candidate: ViolationCandidate
    ) -> Iterator[Finding]:
        """Quote the sentence that the model named or the trigger matched, or else the chunk."""
        if candidate.sentence:
            start, end = text_chunk.spans[candidate.sentence - 1]
        else:
            start, end = next(filter(asked.is_triggered_in, text_chunk.spans), text_chunk.span)
        location = (self.target.path, *self.target.layout.position(start))
        quote, question = self.target.text[start:end], asked.question.text
        why = candidate.why or (f"the judge says yes to: {question}" if question else _DEFAULT_WHY)
        for rule in asked.rules:
            yield Finding(rule, *location, quote, why, "model", candidate.probability)
