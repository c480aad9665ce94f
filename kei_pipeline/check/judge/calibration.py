"""Measure a model on texts with known answers, and set the cut-off for its findings.

Models differ widely in the probability that they give to a real violation, so no fixed cut-off
suits them all. The answers are saved in the user's cache folder by the model's digest. Calibration
therefore runs once for all workspaces, and resumes if it is interrupted.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.check.judge.context import chunk_cache_key
from kei_pipeline.check.judge.pool import JudgeServerPool
from kei_pipeline.check.judge.shards import (
    MAX_SHARD_ITEMS,
    ChunkToJudge,
    JudgeItem,
    JudgeShard,
    RuleQuestion,
    group_into_shards,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.llm.ollama import ModelInfo
from kei_pipeline.llm.providers import open_judge_servers
from kei_pipeline.llm.types import ModelUnavailableError
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.records import ProgressCallback, TargetKind
from kei_pipeline.sources.read_file import read_json
from kei_pipeline.workspace import Workspace, user_cache_folder

MAX_LOST_PAIRS = 6
"""The pairs, of 24, whose violation may fail to outscore its twin. Guessing passes once in 90."""
UNRELATED_PER_RULE = 6
FALSE_FINDINGS_PER_100 = 1
NEAR_MISSES_PER_100 = 2
FEEDBACK_STEP = 1.5
"""The factor by which each finding that is marked wrong raises the odds of a rule's cut-off."""
MAX_FEEDBACK_STEPS = 4

_MIN_CUTOFF, _MIN_NEAR_MISS_CUTOFF = 0.5, 0.25
_MAX_CUTOFF = 1 - 1e-9  # so that a model that gives only 0 or 1 can still report

Label = Literal["bad", "good", "unrelated"]


@dataclass(frozen=True, slots=True)
class Cutoff:
    """The probabilities above which an answer is a finding, and a near miss."""

    finding: float = _MIN_CUTOFF
    near_miss: float = _MIN_NEAR_MISS_CUTOFF
    recall: float = 0.0
    """The share of the calibration's violations that are findings."""

    def adjust(self, feedback: int) -> "Cutoff":
        """Return the cut-off for a rule with this many more findings marked wrong than right."""
        factor = FEEDBACK_STEP ** max(-MAX_FEEDBACK_STEPS, min(feedback, MAX_FEEDBACK_STEPS))
        return Cutoff(_scale_odds(self.finding, factor), _scale_odds(self.near_miss, factor))

    def to_confidence(self, probability: float) -> float:
        """Rescale a probability so that a finding is above 0.5."""
        return _scale_odds(probability, (1 - self.finding) / self.finding)


@dataclass(frozen=True, slots=True)
class Calibration:
    """What is known about a model. A model's scores for code and for prose differ in range."""

    model: str
    status: Literal["passed", "chance", "unfinished"]
    prose: Cutoff = Cutoff()
    """Also used for commit messages."""
    code: Cutoff = Cutoff()
    questions_left: int = 0

    @property
    def summary(self) -> str:
        if self.status == "chance":
            return f"{self.model} did no better than chance in its calibration; use a larger model"
        if self.status == "unfinished":
            return f"the calibration of {self.model} is unfinished"
        return (
            f"in its calibration, {self.model} found {self.prose.recall:.0%} of the violations in"
            f" prose and {self.code.recall:.0%} in code; expect less on subtle rules, and about"
            f" {FALSE_FINDINGS_PER_100} false finding per 100 questions"
        )

    def get_cutoff(self, kind: TargetKind) -> Cutoff:
        return self.code if kind == "code" else self.prose

    def as_json(self) -> dict[str, Any]:
        cutoffs = {"prose": self.prose, "code": self.code} if self.status == "passed" else {}
        return {"model": self.model, "status": self.status} | {
            kind: {"cutoff": round(cutoff.finding, 6), "recall": round(cutoff.recall, 2)}
            for kind, cutoff in cutoffs.items()
        }


class _Case(NamedTuple):
    pair: int
    label: Label
    item: JudgeItem
    sentence: int

    @property
    def key(self) -> str:
        return "/".join((*self.item.key, str(self.sentence)))


class Calibrator:
    """The calibration of one model, with its saved answers."""

    def __init__(self, model: ModelInfo, window: int) -> None:
        self._model, self._window = model, window
        self._cases = list(
            _list_single_cases(model) if model.in_ollama else _list_batch_cases(model)
        )
        name = digest(model.digest)[:32]
        self._path = user_cache_folder() / "calibration" / f"{name}.json"
        self._scores = self._load_scores()
        self.bad_reply = ""
        """The error for the last unusable reply, if there was one."""
        self.save_error = ""

    @property
    def result(self) -> Calibration:
        """The result according to the answers so far."""
        name, bad, good = self._model.name, self._get_scores("bad"), self._get_scores("good")
        if sum(bad[pair] <= good[pair] for pair in bad.keys() & good.keys()) > MAX_LOST_PAIRS:
            return Calibration(name, "chance")
        if left := {case.item for case in self._cases if case.key not in self._scores}:
            return Calibration(name, "unfinished", questions_left=len(left))
        prose, code = (self._find_cutoff(is_code) for is_code in (False, True))
        return Calibration(name, "passed", prose, code)

    def run(self, pool: JudgeServerPool, budget: float, progress: ProgressCallback) -> Calibration:
        """Ask the questions that have no saved answer, and stop early for a model at chance."""
        for result in pool.answer_shards(self._list_shards(progress), budget):
            verdicts = result.answered
            if verdicts:  # the model can answer, so a question that it cannot counts as a "no"
                verdicts |= dict.fromkeys(result.failed, ())
            for case in self._cases:
                if (verdict := verdicts.get(case.item)) is not None:
                    found = (each.probability for each in verdict if each.sentence == case.sentence)
                    self._scores[case.key] = max(found, default=0.0)
            if verdicts:
                self._save_scores()
            self.bad_reply = result.reply_error or self.bad_reply
        return self.result

    def _list_shards(self, progress: ProgressCallback) -> Iterator[JudgeShard]:
        """The pairs come before the unrelated texts, because they reveal a model at chance."""
        seen: set[JudgeItem] = set()
        for labels in (("bad", "good"), ("unrelated",)):
            unscored = (c for c in self._cases if c.label in labels and c.key not in self._scores)
            items = dict.fromkeys(case.item for case in unscored if case.item not in seen)
            seen.update(items)
            for shard in group_into_shards(items, self._model, self._window):
                if self.result.status != "unfinished":
                    return
                progress(
                    len(self._scores), len(self._cases), f"Calibrating {self._model.name}, once"
                )
                yield shard

    def _find_cutoff(self, is_code: bool) -> Cutoff:
        cases = [case for case in self._cases if _is_about_code(case.pair) == is_code]
        bad = [self._scores[case.key] for case in cases if case.label == "bad"]
        clean = [self._scores[case.key] for case in cases if case.label != "bad"]
        finding = _find_percentile(clean, FALSE_FINDINGS_PER_100, _MIN_CUTOFF)
        above_near_miss = FALSE_FINDINGS_PER_100 + NEAR_MISSES_PER_100
        near_miss = _find_percentile(clean, above_near_miss, _MIN_NEAR_MISS_CUTOFF)
        return Cutoff(finding, near_miss, sum(score > finding for score in bad) / len(bad))

    def _get_scores(self, label: Label) -> dict[int, float]:
        cases = (case for case in self._cases if case.label == label and case.key in self._scores)
        return {case.pair: self._scores[case.key] for case in cases}

    def _load_scores(self) -> dict[str, float]:
        """The file is only a cache, so whatever is wrong with it is measured again."""
        try:
            saved = read_json(self._path, self._path.name)
        except KeiError:
            return {}
        entries = saved.items() if isinstance(saved, dict) else ()
        return {
            key: score for key, score in entries if isinstance(score, float) and 0 <= score <= 1
        }

    def _save_scores(self) -> None:
        try:
            write_file(self._path, json.dumps(self._scores))
        except KeiError as error:
            self.save_error = f"the calibration is not saved: {error}; set XDG_CACHE_HOME"


def calibrate_model(workspace: Workspace, progress: ProgressCallback) -> Calibration:
    """Finish the calibration of the judge, however long it takes, or raise `ModelError`."""
    with open_judge_servers(workspace) as (model, servers, _):
        pool = JudgeServerPool(servers)
        calibration = Calibrator(model, workspace.settings.window).run(pool, math.inf, progress)
    if not pool.servers:
        raise ModelUnavailableError("; ".join(pool.errors))
    return calibration


def _scale_odds(probability: float, factor: float) -> float:
    return probability * factor / (probability * factor + 1 - probability)


def _find_percentile(scores: Sequence[float], per_100: int, minimum: float) -> float:
    """Return the probability that about `per_100` in 100 of the scores exceed."""
    cutoff = sorted(scores, reverse=True)[len(scores) * per_100 // 100]
    return min(max(cutoff, minimum), _MAX_CUTOFF)


def _is_about_code(pair: int) -> bool:
    return bool(lexicon.load_toml("judge")["pair"][pair]["kind"] != "prose")


def _list_single_cases(model: ModelInfo) -> Iterator[_Case]:
    """Ask each rule about its own two texts, and about the correct texts of the next pairs."""
    pairs = lexicon.load_toml("judge")["pair"]
    for number, pair in enumerate(pairs):
        question = RuleQuestion(f"calibration::{number}", pair["rule"], pair.get("question", ""))
        following = (*range(number + 1, len(pairs)), *range(number))
        others = [pairs[n] for n in following if _is_about_code(n) == _is_about_code(number)]
        texts: list[tuple[Label, str, str]] = [
            ("bad", pair["kind"], pair["bad"]),
            ("good", pair["kind"], pair["good"]),
        ]
        texts += [("unrelated", each["kind"], each["good"]) for each in others[:UNRELATED_PER_RULE]]
        for label, kind, text in texts:
            chunk = ChunkToJudge(kind, (text,))
            yield _Case(number, label, JudgeItem(question, chunk, chunk_cache_key(model, chunk)), 0)


def _list_batch_cases(model: ModelInfo) -> Iterator[_Case]:
    """Shuffle the texts of several pairs into one chunk, so that one request covers them all."""
    pairs = list(enumerate(lexicon.load_toml("judge")["pair"]))
    for start in range(0, len(pairs), MAX_SHARD_ITEMS):
        group = pairs[start : start + MAX_SHARD_ITEMS]
        texts = sorted((pair[key] for _, pair in group for key in ("bad", "good")), key=digest)
        chunk = ChunkToJudge("unrelated samples", tuple(texts))
        for number, pair in group:
            question = RuleQuestion(f"calibration::{number}", pair["rule"])
            item = JudgeItem(question, chunk, chunk_cache_key(model, chunk))
            yield _Case(number, "bad", item, texts.index(pair["bad"]) + 1)
            for other_number, other in group:
                label: Label = "good" if other_number == number else "unrelated"
                yield _Case(number, label, item, texts.index(other["good"]) + 1)
