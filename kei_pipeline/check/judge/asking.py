"""Answer one shard on one server. This needs no store and no workspace, so any worker can do it."""

import time
from collections.abc import Iterator, Sequence

from kei_pipeline.check.judge import prompts
from kei_pipeline.check.judge.shards import Answered, Candidate, Question, Shard
from kei_pipeline.llm.failures import BadReplyError, ModelError, TimedOutError
from kei_pipeline.llm.judges import Server
from kei_pipeline.llm.ollama import Prompt


def answer(shard: Shard, server: Server, seconds: float) -> Answered:
    """Name the candidates in one call, then confirm each. A failure keeps what came before it."""
    sitting = _Sitting(shard, server, seconds)
    verdicts = {}
    try:
        for question, candidates in sitting.verdicts():
            verdicts[question.key] = candidates
    except BadReplyError as error:
        return Answered(shard, verdicts, "reply", error.message)
    except TimedOutError as error:
        return Answered(shard, verdicts, "time", error.message, time.monotonic() - sitting.called)
    except ModelError as error:
        return Answered(shard, verdicts, "server", error.message)
    return Answered(shard, verdicts)


class _Sitting:
    def __init__(self, shard: Shard, server: Server, seconds: float) -> None:
        self._shard, self._server = shard, server
        self.called = time.monotonic()
        self._deadline = self.called + seconds

    def verdicts(self) -> Iterator[tuple[Question, tuple[Candidate, ...]]]:
        questions: Sequence[Question] = self._shard.questions
        while questions:
            violations = self._screen(questions)
            full = len(violations) >= prompts.most_violations(self._shard.passage, questions)
            named: dict[Question, dict[int, str]] = {}
            for question, number, why in violations:
                named.setdefault(question, {}).setdefault(number, why)
            questions = [question for question in questions if question not in named]
            if not full:  # a full list had no room for the others, so they are asked again
                yield from ((question, ()) for question in questions)
                questions = ()
            for question, reasons in named.items():
                yield question, tuple(self._confirm(question, *pair) for pair in reasons.items())

    def _screen(self, questions: Sequence[Question]) -> list[tuple[Question, int, str]]:
        shard = self._shard
        text = prompts.screen_prompt(shard.passage, questions, rules_first=shard.rules_first)
        if prompts.most_tokens_in(prompts.SYSTEM + text) > shard.window:
            mend = "shorten the rule, or raise `window` under [check]"
            raise BadReplyError(f"the prompt is too long for {shard.window} tokens; {mend}")
        schema = prompts.screen_schema(shard.passage, questions)
        reply = self._server.json(self._prompt(text), schema, prompts.reply_tokens(shard.window))
        violations = prompts.read_violations(reply, shard.passage, questions)
        if violations is None:
            mend = "try another model, or upgrade its server"
            raise BadReplyError(f"{shard.model.name} gave a bad reply, outside the schema; {mend}")
        return violations

    def _confirm(self, question: Question, number: int, why: str) -> Candidate:
        prompt = self._prompt(prompts.confirm_prompt(self._shard.passage, question, number))
        return Candidate(number, round(self._server.chance_of_yes(prompt), 3), why)

    def _prompt(self, text: str) -> Prompt:
        self.called = time.monotonic()
        if (left := self._deadline - self.called) <= 0:
            raise TimedOutError("the time ran out")
        return Prompt(self._shard.model, text, prompts.SYSTEM, self._shard.window, left)
