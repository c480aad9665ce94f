"""Choose the chunks of a target, their decisions and commits, and the order of their rules."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from operator import attrgetter

from kei_pipeline.check.judge import batch, yes_no
from kei_pipeline.check.judge.chunks import TextChunk, split_into_chunks
from kei_pipeline.check.judge.questions import MAX_LINE_CHARS, TargetQuestion, TargetQuestions
from kei_pipeline.check.judge.shards import MAX_SHARD_ITEMS, ChunkToJudge
from kei_pipeline.check.report import ChunkPromptContext
from kei_pipeline.check.scope import ApplicableRules, RelatedHistory
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.hashing import digest
from kei_pipeline.llm.ollama import PROBE_TIMEOUT_SECONDS, ModelInfo
from kei_pipeline.llm.types import ModelError
from kei_pipeline.records import Commit, Decision, Pack, PackItemChoice, Rule
from kei_pipeline.rulebook.embeddings import (
    RULES_COLLECTION,
    Embedder,
    fuse_rankings,
    open_embedder,
)
from kei_pipeline.rulebook.search import score_relevance
from kei_pipeline.rulebook.selectors import evaluate_selector
from kei_pipeline.store import Store
from kei_pipeline.store.search import has_vectors
from kei_pipeline.text.display import shorten_to_one_line
from kei_pipeline.workspace import Workspace

MAX_EXPLAINED_RULES = 40

_LANE_REASON = "belongs to the lane"
_SHARED_WORDS_REASON = "shares words with the text"

SemanticRanker = Callable[[str, Collection[str]], Iterable[str]]
"""Takes a text and rule ids, and returns the ids that are closest in meaning, best first."""


def chunk_cache_key(model: ModelInfo, chunk: ChunkToJudge) -> str:
    """Return the key for a chunk's verdicts. It omits commits, so a new one keeps the cache."""
    content = json.dumps([chunk.text_type, chunk.sentences, chunk.note, chunk.decisions])
    return digest(model.digest, yes_no.WORDING if model.in_ollama else batch.WORDING, content)[:32]


class JudgeContextBuilder:
    """Fits chunks and their context into the model's context window, of `window` tokens."""

    def __init__(
        self,
        store: Store,
        related: RelatedHistory,
        model: ModelInfo,
        window: int,
        ranker: SemanticRanker,
    ) -> None:
        self.window = model.limit_window(window)
        self._store, self._related, self._model, self._ranker = store, related, model, ranker

    def split_target(self, target: CheckTarget) -> list[TextChunk]:
        """Return the chunks, except those that a change only moved within the file."""
        split = partial(split_into_chunks, max_bytes=self.window // 3, small=self._model.in_ollama)
        former = (
            chunk for old in target.removed if old.path == target.path for chunk in split(old)
        )
        moved = {sentence for chunk in former for sentence in chunk.sentences}
        return [chunk for chunk in split(target) if not moved.issuperset(chunk.sentences)]

    def build_chunk(self, target: CheckTarget, text_chunk: TextChunk) -> ChunkToJudge:
        """Return the part of a chunk that its cache key depends on: all but the commits."""
        decisions = tuple(map(_describe_decision, self._select_decisions(target, text_chunk).items))
        note = target.extra_context.note
        return ChunkToJudge(text_chunk.text_type, text_chunk.sentences, note, decisions)

    def add_commits(
        self, chunk: ChunkToJudge, target: CheckTarget, text_chunk: TextChunk
    ) -> ChunkToJudge:
        commits = self._select_commits(target, text_chunk).items
        return replace(chunk, commits=tuple(map(_describe_commit, commits)))

    def sort_by_relevance(
        self, text_chunk: TextChunk, questions: list[TargetQuestion], scope: ApplicableRules
    ) -> list[TargetQuestion]:
        """Put the lane's rules first, then sort by shared words and meaning, then by priority."""
        if len(questions) < 2:
            return questions
        rule_ids, text = scope.unguarded_ids, text_chunk.text
        by_words = (id_ for id_ in score_relevance(self._store, "rules", text) if id_ in rule_ids)
        by_meaning = self._ranker(text, rule_ids) if len(questions) > MAX_SHARD_ITEMS else ()
        scores = fuse_rankings(by_words, by_meaning) | {rule.id: 1.0 for rule in scope.extra_rules}
        return sorted(questions, key=lambda each: -scores.get(each.rules[0].id, 0.0))

    def explain(
        self, target: CheckTarget, scope: ApplicableRules, questions: TargetQuestions
    ) -> Iterator[ChunkPromptContext]:
        """Describe each chunk that has questions, for `--show-context`, as if none were cached."""
        untriggered = [each for each in questions.by_key.values() if each.matches is None]
        for text_chunk, keys in questions.pair_with(self.split_target(target)):
            asked = [each for key, each in questions.by_key.items() if key in keys]
            asked += self.sort_by_relevance(text_chunk, untriggered, scope)
            chunk = self.add_commits(self.build_chunk(target, text_chunk), target, text_chunk)
            sent = [chunk]
            if self._model.in_ollama:
                sent = [yes_no.select_context(each.question, chunk) for each in asked]
            decisions = self._select_decisions(target, text_chunk).taken
            commits = self._select_commits(target, text_chunk).taken
            sent_lines = {line for each in sent for line in (*each.decisions, *each.commits)}
            unasked = scope.unguarded_ids.difference(r.id for each in asked for r in each.rules)
            left_out = {
                "already checked by a guard": scope.guarded_count,
                "no text can break it": questions.not_about_text,
                "its trigger does not match": len(unasked) - questions.not_about_text,
                **scope.left_out,
            }
            rules = (_explain_rule(each, target, scope) for each in asked[:MAX_EXPLAINED_RULES])
            yield ChunkPromptContext(
                target.path,
                text_chunk.first_line,
                text_chunk.sentences,
                max((each.note for each in sent), default=""),
                rules=Pack(target.path, tuple(rules)),
                more_rules=len(asked[MAX_EXPLAINED_RULES:]),
                decisions=Pack(
                    target.path,
                    tuple(d for d in decisions if _describe_decision(d.item) in sent_lines),
                ),
                commits=Pack(
                    target.path, tuple(c for c in commits if _describe_commit(c.item) in sent_lines)
                ),
                left_out={reason: count for reason, count in left_out.items() if count},
            )

    def _select_decisions(self, target: CheckTarget, text_chunk: TextChunk) -> Pack[Decision]:
        """Select the decisions in force that fit in an eighth of the window."""
        from_lane = target.extra_context.decisions
        related = (*from_lane, *self._related.decisions(text_chunk.text))
        limit = self.window // 8 // (MAX_LINE_CHARS // yes_no.BYTES_PER_TOKEN)
        decisions = list({d.id: d for d in related if d.in_force}.values())[:limit]
        decisions.sort(key=attrgetter("priority", "decided_at"), reverse=True)
        choices = (
            PackItemChoice(
                decision, _LANE_REASON if decision in from_lane else _SHARED_WORDS_REASON
            )
            for decision in decisions
        )
        return Pack(target.path, tuple(choices))

    def _select_commits(self, target: CheckTarget, text_chunk: TextChunk) -> Pack[Commit]:
        """Select one related commit per 1,024 tokens of the window."""
        path = target.path
        choices = (
            PackItemChoice(
                commit, "changes the file" if path in commit.paths else _SHARED_WORDS_REASON
            )
            for commit in self._related.commits(path, text_chunk.text)[: self.window // 1024]
        )
        return Pack(path, tuple(choices))


@contextmanager
def open_semantic_ranker(
    store: Store, workspace: Workspace, *, enabled: bool = True
) -> Iterator[SemanticRanker]:
    """Yield a ranker that connects to Ollama on first use.

    It ranks nothing if the rules have no embeddings, or after Ollama has failed once.
    """
    enabled = enabled and has_vectors(store, RULES_COLLECTION)
    embedder: Embedder | None = None

    def rank(text: str, rule_ids: Collection[str]) -> Iterable[str]:
        nonlocal enabled, embedder
        if not enabled:
            return ()
        try:
            embedder = embedder or stack.enter_context(open_embedder(store, workspace))
            seconds = min(2 * PROBE_TIMEOUT_SECONDS, workspace.settings.budget / 2)
            return embedder.nearest(RULES_COLLECTION, text, rule_ids, seconds)
        except ModelError:
            enabled = False
            return ()

    with ExitStack() as stack:
        yield rank


def _describe_decision(decision: Decision) -> str:
    return shorten_to_one_line(f"{decision.title}: {decision.choice}", MAX_LINE_CHARS)


def _describe_commit(commit: Commit) -> str:
    return shorten_to_one_line(commit.subject, MAX_LINE_CHARS)


def _explain_rule(
    asked: TargetQuestion, target: CheckTarget, scope: ApplicableRules
) -> PackItemChoice[Rule]:
    rule = asked.rules[0]
    if asked.matches:
        return PackItemChoice(rule, "its trigger matches")
    if rule in scope.extra_rules:
        return PackItemChoice(rule, _LANE_REASON)
    return PackItemChoice(rule, evaluate_selector(rule.selector, target.facts)[1])
