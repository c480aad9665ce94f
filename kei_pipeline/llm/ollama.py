"""Find the Ollama servers that have a model, and send them chat and embedding requests.

Requests go through the `ollama` package, except for two that it cannot make:

- `/api/chat`: it cannot send `truncate: false`, without which a long prompt silently loses its
  instructions.
- `/api/tags`: it drops `remote_host`, which shows that a model runs in the cloud.

Replies are checked, because a truncated prompt or reply can look like a valid answer.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kei_pipeline.llm.ollama_address import OllamaAddress, parse_ollama_address
from kei_pipeline.llm.parallel import parallel_map
from kei_pipeline.llm.types import (
    PROMPT_TOO_LONG,
    BadModelReplyError,
    ModelCompletion,
    ModelError,
    ModelUnavailableError,
    ModelUsage,
    try_parse_json,
)
from kei_pipeline.text.encoding import replace_surrogates

PROBE_TIMEOUT_SECONDS = 5.0
EMBED_TIMEOUT_SECONDS = 120.0
CHAT_TIMEOUT_SECONDS = 600.0

# When Ollama truncates a prompt, it keeps 4 tokens of the start, or 5 with a BOS token.
_KEPT_START_TOKENS = (4, 5)
_ASCII_PUNCTUATION = str.maketrans("“”‘’—–", "\"\"''--")


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    digest: str
    """Changes with the weights, the template or a parameter, so it suits cache keys."""
    context: int | None = None
    """The model's maximum context length in tokens, if it is known."""

    def limit_window(self, requested: int) -> int:
        """Return the window that a request will get. Ollama silently reduces a larger one."""
        return min(requested, self.context or requested)


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """A prompt for a model, with its context window in tokens and its time limit."""

    model: ModelInfo
    text: str
    system: str
    window: int
    seconds: float
    examples: tuple[tuple[str, str], ...] = ()
    """Solved (user, assistant) turns, which are sent between `system` and `text`."""


class OllamaServer:
    """One Ollama server. Methods raise `ModelError` on failure. Close it after use."""

    def __init__(self, address: OllamaAddress) -> None:
        # Imported here so that commands that use no model do not load httpx.
        from kei_pipeline.llm.ollama_http import OllamaHttp

        self.http = OllamaHttp(address)
        self.address = address
        self.name = address.name

    def close(self) -> None:
        self.http.close()

    def find_model(self, name: str) -> ModelInfo:
        """Look up an installed model. A cloud model is accepted only under a cloud name."""
        entry = _find_ollama_model_entry(
            name, self.http.call("/api/tags", None, PROBE_TIMEOUT_SECONDS)
        )
        if entry is None:
            raise self.http.missing_model_error(name)
        if entry.get("remote_host") and not name.lower().endswith((":cloud", "-cloud")):
            raise ModelUnavailableError(
                f"{name} runs in the cloud; to send text there, use the model name that ends in"
                " `:cloud` or `-cloud`"
            )
        return ModelInfo(name, str(entry.get("digest") or name), self._max_context_length(name))

    def loaded_context_length(self, name: str) -> int | None:
        """Return the context length that a model is now loaded with, or None if it is unknown."""
        with suppress(ModelError, ValueError):
            loaded = self.http.client(PROBE_TIMEOUT_SECONDS).ps().models
            lengths = {model.name: model.context_length for model in loaded}
            return lengths.get(name) or lengths.get(f"{name}:latest")
        return None

    def chat(
        self,
        model: ModelInfo,
        text: str,
        *,
        system: str = "",
        schema: Mapping[str, Any] | None = None,
        window: int,
        max_tokens: int,
        seconds: float = CHAT_TIMEOUT_SECONDS,
    ) -> ModelCompletion:
        """Return the full reply. Ollama may ignore `schema`, so the caller must validate it."""
        request = ChatRequest(model, text, system, window, seconds)
        return self._complete(request, schema, max_tokens)

    def chat_json(self, request: ChatRequest, schema: Mapping[str, Any], max_tokens: int) -> Any:
        """Return the reply as a JSON value, or None if it is not JSON. It is not validated."""
        return try_parse_json(self._complete(request, schema, max_tokens).text)

    def yes_probability(self, request: ChatRequest) -> float:
        """Return the probability of "yes" relative to "no", from the first token's logprobs."""
        reply = self._post_chat(request, 1, {"logprobs": True, "top_logprobs": 20})
        probabilities = _yes_no_probabilities(reply)
        if not (total := sum(probabilities.values())):
            raise BadModelReplyError(f"{request.model.name} gave a bad reply: neither yes nor no")
        return probabilities["yes"] / total

    def embed(
        self, model: ModelInfo, texts: Sequence[str], seconds: float = EMBED_TIMEOUT_SECONDS
    ) -> list[list[float]]:
        """Return one unit vector per text. Only the start of a long text is embedded."""
        client = self.http.client(seconds)
        inputs = [_normalize_for_embedding(text) for text in texts]
        with suppress(ValueError):  # the reply failed the package's validation
            vectors = [list(vector) for vector in client.embed(model.name, inputs).embeddings]
            if len(vectors) == len(texts) and all(0 < len(v) == len(vectors[0]) for v in vectors):
                return vectors
        raise BadModelReplyError(f"{model.name} gave a bad reply: expected one vector per text")

    def _max_context_length(self, name: str) -> int | None:
        try:
            info = self.http.client(PROBE_TIMEOUT_SECONDS).show(name).modelinfo or {}
        except (ModelError, ValueError):
            return None  # optional: a prompt that does not fit is still refused
        lengths = (value for key, value in info.items() if key.endswith(".context_length"))
        return next(filter(_is_positive_int, lengths), None)

    def _complete(
        self, request: ChatRequest, schema: Mapping[str, Any] | None, max_tokens: int
    ) -> ModelCompletion:
        reply = self._post_chat(request, max_tokens, {"format": schema} if schema else {})
        content: str = reply["message"]["content"]
        # Some models follow complete JSON with white space until they reach the token limit.
        is_padded_json = schema and content[-8:].isspace() and try_parse_json(content) is not None
        if reply.get("done_reason") == "length" and not is_padded_json:
            name = request.model.name
            raise BadModelReplyError(
                f"{name} gave a bad reply: it was cut off at {max_tokens} tokens"
            )
        counts = (reply.get(key) for key in ("prompt_eval_count", "eval_count"))
        return ModelCompletion(
            content, ModelUsage(1, *(n if isinstance(n, int) else 0 for n in counts))
        )

    def _post_chat(
        self, request: ChatRequest, max_tokens: int, extra_fields: Mapping[str, Any]
    ) -> dict[str, Any]:
        window = request.model.limit_window(request.window)
        messages = [("system", request.system)]
        for question, answer in request.examples:
            messages += [("user", question), ("assistant", answer)]
        messages.append(("user", request.text))
        body = {
            "model": request.model.name,
            "messages": [{"role": role, "content": text} for role, text in messages if text],
            "options": {"temperature": 0, "seed": 0, "num_ctx": window, "num_predict": max_tokens},
            "stream": False,
            "think": False,
            "truncate": False,
            "shift": False,
            **extra_fields,
        }
        reply = self.http.call("/api/chat", body, request.seconds)
        if _was_prompt_truncated(reply.get("prompt_eval_count"), window):
            raise BadModelReplyError(PROMPT_TOO_LONG.format(f"it was truncated to {window} tokens"))
        match reply:
            case {"done": False}:
                raise BadModelReplyError(f"{self.name} stopped in mid-reply")
            case {"message": {"content": str()}}:
                return reply
        raise BadModelReplyError(f"{self.name} gave a bad reply: it contains no message")


@dataclass(frozen=True)
class OllamaConnection:
    """A model and the servers that can run it."""

    model: ModelInfo
    servers: tuple[OllamaServer, ...]
    """At least one. All have the same digest, so their answers are interchangeable."""
    host_errors: tuple[str, ...]
    """Why each of the other hosts cannot be used."""


@contextmanager
def connect_ollama(hosts: Sequence[str], name: str) -> Iterator[OllamaConnection]:
    """Look for a model on all hosts in parallel, or on the default one if none is given.

    If no host has it, the `ModelUnavailableError` gives the reason for each host.
    """
    with ExitStack() as stack:

        def probe(host: str) -> tuple[OllamaServer, ModelInfo] | str:
            try:
                server = OllamaServer(parse_ollama_address(host))
                stack.callback(server.close)
                return server, server.find_model(name)
            except ModelError as error:
                return error.message

        results = parallel_map(probe, list(dict.fromkeys(hosts or [""])))
        errors = [result for result in results if isinstance(result, str)]
        found = [result for result in results if not isinstance(result, str)]
        if not found:
            raise ModelUnavailableError("; ".join(errors))
        model = found[0][1]
        servers = tuple(server for server, info in found if info.digest == model.digest)
        errors += [
            f"{server.name} has another version of {name}; run `ollama pull {name}` on each host"
            for server, _ in found
            if server not in servers
        ]
        yield OllamaConnection(model, servers, tuple(errors))


def parse_yes_or_no(text: str) -> str | None:
    """Return "yes" or "no" if the text starts with that word, and None otherwise."""
    match = re.match(r"\W*(yes|no)\b", text.lower())
    return match[1] if match else None


def _find_ollama_model_entry(name: str, tags: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return a model's entry in a reply from `/api/tags`."""
    accepted = {name.lower(), f"{name.lower()}:latest"}
    entries = tags.get("models")
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict):
            entry_name = str(entry.get("name") or entry.get("model"))
            if entry_name.lower() in accepted:
                return entry
    return None


def _is_positive_int(value: Any) -> bool:
    return isinstance(value, int) and value > 0


def _was_prompt_truncated(prompt_tokens: Any, window: int) -> bool:
    """Detect a server that ignores `truncate`: it cuts to the window, or to just over half."""
    halves = [window - (window - kept) // 2 for kept in _KEPT_START_TOKENS]
    return _is_positive_int(prompt_tokens) and (prompt_tokens >= window or prompt_tokens in halves)


def _yes_no_probabilities(reply: Mapping[str, Any]) -> dict[str, float]:
    """Sum each answer's probability over its spellings. Without logprobs, the reply is certain."""
    match reply.get("logprobs"):
        case [{"top_logprobs": [_, *_] as tokens}, *_]:
            pass
        case _:
            tokens = [{"token": reply["message"]["content"], "logprob": 0.0}]
    probabilities = {"yes": 0.0, "no": 0.0}
    for entry in tokens:
        match entry:
            case {"token": str(token), "logprob": int(logprob) | float(logprob)} if logprob < 1:
                if word := parse_yes_or_no(token):
                    probabilities[word] += math.exp(logprob)
    return probabilities


def _normalize_for_embedding(text: str) -> str:
    """Work around Ollama's MiniLM tokenizer, which misreads accents, curly quotes and symbols."""
    decomposed = unicodedata.normalize("NFD", replace_surrogates(text))
    text = "".join(char for char in decomposed if not unicodedata.combining(char))
    return re.sub(r"([$+<=>^`|~])", r" \1 ", text.translate(_ASCII_PUNCTUATION)).strip() or "-"
