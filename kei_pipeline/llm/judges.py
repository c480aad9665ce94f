"""Whatever answers the judge's two kinds of question: Ollama's servers, or any other model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from kei_pipeline.errors import KeiError
from kei_pipeline.llm.failures import BadReplyError, UnavailableError
from kei_pipeline.llm.hosts import connect
from kei_pipeline.llm.ollama import Model, Prompt, yes_or_no
from kei_pipeline.llm.strong import HOSTED, TEXT_ONLY, Request, StrongModel, strong_model
from kei_pipeline.workspace import Workspace

NOT_OLLAMA = tuple(f"{kind}:" for kind in (*HOSTED, *TEXT_ONLY))


class Server(Protocol):
    """Each method raises `ModelError` rather than give an answer that it doubts."""

    def json(self, prompt: Prompt, schema: Mapping[str, Any], max_tokens: int) -> Any: ...

    def chance_of_yes(self, prompt: Prompt) -> float: ...


@contextmanager
def open_servers(workspace: Workspace) -> Iterator[tuple[Model, Sequence[Server], Sequence[str]]]:
    """The checking model, its servers, and why any other host cannot be used."""
    name = workspace.settings.model
    if not name.startswith(NOT_OLLAMA):
        with connect(workspace.settings.hosts, name) as connected:
            yield connected.model, connected.servers, connected.lost
        return
    try:
        server = _Strong(strong_model(name, workspace))
    except KeiError as error:
        raise UnavailableError(str(error)) from None
    yield Model(name, digest=name), [server], []


class _Strong:
    """A model that gives no logprobs, so its yes is certain. A call under way is not cut short."""

    def __init__(self, model: StrongModel) -> None:
        self._model = model

    def json(self, prompt: Prompt, schema: Mapping[str, Any], max_tokens: int) -> Any:
        return self._ask(prompt, schema)

    def chance_of_yes(self, prompt: Prompt) -> float:
        if word := yes_or_no(self._ask(prompt, None)):
            return float(word == "yes")
        raise BadReplyError(f"{self._model.name} gave a bad reply: neither yes nor no")

    def _ask(self, prompt: Prompt, schema: Mapping[str, Any] | None) -> Any:
        (reply,) = self._model.ask([Request(f"{prompt.system}\n\n{prompt.text}", schema, "check")])
        if reply.status == "pending":
            raise BadReplyError(f"{self._model.name} has requests to answer; then check again")
        if reply.status == "failed":
            raise (UnavailableError if reply.unavailable else BadReplyError)(reply.reason)
        return reply.data if schema else reply.text
