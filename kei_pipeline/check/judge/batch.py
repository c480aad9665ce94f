"""Ask a hosted or command model about several rules at once, since each of its calls is costly."""

from collections.abc import Iterable, Sequence
from typing import Any

from kei_pipeline.check.judge.shards import (
    SYSTEM_PROMPT,
    ChunkToJudge,
    JudgeItem,
    RuleQuestion,
    Verdict,
    ViolationCandidate,
)
from kei_pipeline.llm.providers import CompletionRequest, StrongModel
from kei_pipeline.llm.types import BadModelReplyError, ModelUnavailableError, strict_object_schema
from kei_pipeline.text.display import collapse_whitespace
from kei_pipeline.text.encoding import replace_surrogates

MAX_WHY_CHARS = 120

_INSTRUCTION = """\
Which numbered lines of the text clearly break which of these rules? Reply with JSON: \
{"violations": [{"rule": "<the rule's id>", "sentence": <the line's number>, \
"why": "<a few words>"}]}. If none does, reply {"violations": []}."""

WORDING = SYSTEM_PROMPT + _INSTRUCTION
"""Part of each cache key, so that a change to the prompt empties the cache."""


def answer_batch(items: Sequence[JudgeItem], model: StrongModel) -> list[Verdict]:
    """Return a verdict for each item, from one request. The items have the same chunk."""
    chunk = items[0].chunk
    questions = {item.question.rule_id: item.question for item in items}
    schema = _build_reply_schema(chunk, list(questions))
    (reply,) = model.ask(
        [CompletionRequest(_build_prompt(chunk, questions.values()), schema, "check")]
    )
    if reply.status == "pending":
        raise BadModelReplyError(
            f"{model.name} has unanswered requests; answer them, then check again"
        )
    if reply.status == "failed":
        raise (ModelUnavailableError if reply.unavailable else BadModelReplyError)(reply.reason)
    found = _parse_violations(reply.data, chunk, list(questions))
    if found is None:
        raise BadModelReplyError(
            f"{model.name} gave a bad reply that does not match the requested schema;"
            " try another model"
        )
    return [tuple(found[item.question.rule_id].values()) for item in items]


def _build_prompt(chunk: ChunkToJudge, questions: Iterable[RuleQuestion]) -> str:
    numbered = (f"{n}. {sentence}" for n, sentence in enumerate(chunk.sentences, 1))
    sections = [
        SYSTEM_PROMPT,
        _format_section("Decisions in force", chunk.decisions),
        _format_section("Recent commits", chunk.commits),
        chunk.note,
        _format_section(f"Text ({chunk.text_type})", numbered),
        _format_section("Rules", (f"[{q.rule_id}] {q.statement}{q.examples}" for q in questions)),
        _INSTRUCTION,
    ]
    return "\n\n".join(filter(None, sections))


def _format_section(title: str, lines: Iterable[str]) -> str:
    body = "\n".join(lines)
    return f"{title}:\n{body}" if body else ""


def _build_reply_schema(chunk: ChunkToJudge, rule_ids: list[str]) -> dict[str, Any]:
    violation = {
        "rule": {"type": "string", "enum": rule_ids},
        "sentence": {"type": "integer", "enum": list(range(1, len(chunk.sentences) + 1))},
        "why": {"type": "string", "maxLength": MAX_WHY_CHARS},
    }
    violations = {"type": "array", "items": strict_object_schema(violation)}
    return strict_object_schema({"violations": violations})


def _parse_violations(
    reply: Any, chunk: ChunkToJudge, rule_ids: list[str]
) -> dict[str, dict[int, ViolationCandidate]] | None:
    """Return the violations by rule id and sentence number, or None for a bad reply."""
    entries = reply.get("violations") if isinstance(reply, dict) else None
    if not isinstance(entries, list):
        return None
    found: dict[str, dict[int, ViolationCandidate]] = {rule_id: {} for rule_id in rule_ids}
    for entry in entries:
        match entry:
            case {"rule": str(rule), "sentence": int(number), "why": str(why)} if (
                rule in found and 0 < number <= len(chunk.sentences)
            ):
                why = collapse_whitespace(replace_surrogates(why), MAX_WHY_CHARS)
                found[rule].setdefault(number, ViolationCandidate(int(number), 1.0, why))
            case _:
                return None
    return found
