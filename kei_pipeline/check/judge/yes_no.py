"""Ask a local model one yes/no question, and read the answer's probability from its logprobs.

A small model does far better at this than at naming the broken rules in a list. The rule comes
before the text, which is more accurate, and lets Ollama's prefix cache skip it for the next text.
"""

from kei_pipeline import lexicon
from kei_pipeline.check.judge.shards import (
    SYSTEM_PROMPT,
    ChunkToJudge,
    JudgeItem,
    JudgeShard,
    RuleQuestion,
    Verdict,
    ViolationCandidate,
)
from kei_pipeline.check.scope import share_topic
from kei_pipeline.llm.ollama import ChatRequest, OllamaServer
from kei_pipeline.llm.types import BadModelReplyError
from kei_pipeline.text.words import estimate_tokens

BYTES_PER_TOKEN = 3
"""Low on purpose, so that token estimates are high."""

_SYSTEM = f"{SYSTEM_PROMPT} Answer yes or no."


def answer_yes_or_no(
    item: JudgeItem, shard: JudgeShard, server: OllamaServer, seconds: float
) -> Verdict:
    prompt = build_prompt(item.question, item.chunk)
    if estimate_tokens(WORDING + prompt, BYTES_PER_TOKEN) > shard.window:
        raise BadModelReplyError(
            f"the prompt is too long for a window of {shard.window} tokens;"
            " shorten the rule, or raise `window` under [check]"
        )
    request = ChatRequest(shard.model, prompt, _SYSTEM, shard.window, seconds, _SOLVED_TURNS)
    return (ViolationCandidate(0, server.yes_probability(request)),)


def build_prompt(question: RuleQuestion, chunk: ChunkToJudge) -> str:
    context = select_context(question, chunk)
    lines = [
        f"Rule: {question.statement}",
        question.text and f"Check: {question.text}",
        *(f"Decision: {decision}" for decision in context.decisions),
        *(f"Recent commit: {commit}" for commit in context.commits),
        context.note,
    ]
    rule = "\n".join(filter(None, lines))
    return f"{rule}\n\n{_format_chunk(chunk)}\n\nDoes it break the rule?"


def select_context(question: RuleQuestion, chunk: ChunkToJudge) -> ChunkToJudge:
    """Return the chunk with only the context that bears on the question. The rest distracts."""
    if question.about_placement:
        return chunk

    def select(entries: tuple[str, ...], topic: str) -> tuple[str, ...]:
        cites_all = lexicon.compile_named_regex("check", topic).search(question.statement)
        return tuple(each for each in entries if cites_all or share_topic(question.statement, each))

    decisions, commits = select(chunk.decisions, "decisions"), select(chunk.commits, "history")
    return ChunkToJudge(chunk.text_type, chunk.sentences, "", decisions, commits)


def _format_chunk(chunk: ChunkToJudge) -> str:
    text = "\n".join(chunk.sentences)
    if chunk.text_type.endswith("code"):
        return f"Code:\n```\n{text}\n```"
    return f"{'Text' if chunk.text_type == 'prose' else chunk.text_type.capitalize()}: {text}"


_SOLVED_TURNS = tuple(
    (
        build_prompt(
            RuleQuestion("", example["rule"], example.get("question", "")),
            ChunkToJudge(example["kind"], (example["text"],)),
        ),
        example["answer"],
    )
    for example in lexicon.load_toml("judge")["solved"]
)

WORDING = _SYSTEM + "".join(prompt + answer for prompt, answer in _SOLVED_TURNS)
"""Part of each cache key, so that a change to the prompt empties the cache."""
