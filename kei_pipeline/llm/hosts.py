"""Find the Ollama servers that hold a model."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from kei_pipeline.llm.at_once import at_once
from kei_pipeline.llm.failures import ModelError, UnavailableError
from kei_pipeline.llm.ollama import Model, Ollama
from kei_pipeline.llm.wire import DEFAULT_HOST


@dataclass(frozen=True)
class Connected:
    model: Model
    servers: tuple[Ollama, ...]
    """At least one. All hold the same digest, so that their answers are interchangeable."""
    lost: tuple[str, ...]
    """Why each of the other hosts cannot be used."""


@contextmanager
def connect(hosts: Sequence[str], name: str) -> Iterator[Connected]:
    """Ask every host at once. If none has the model, the `ModelError` gives each one's reason."""
    with ExitStack() as opened:

        def probe(host: str) -> tuple[Ollama, Model] | str:
            try:
                server = Ollama(host)
                opened.callback(server.close)
                return server, server.model(name)
            except ModelError as error:
                return error.message

        probed = at_once(probe, list(dict.fromkeys(hosts or [DEFAULT_HOST])))
        lost = [result for result in probed if isinstance(result, str)]
        found = [result for result in probed if not isinstance(result, str)]
        if not found:
            raise UnavailableError("; ".join(lost))
        model = found[0][1]
        same = tuple(server for server, held in found if held.digest == model.digest)
        lost += [
            f"{server.name} has another version of {name}; run `ollama pull {name}` on each host"
            for server, _ in found
            if server not in same
        ]
        yield Connected(model, same, tuple(lost))
