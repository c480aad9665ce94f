"""Find the Ollama servers that have a model, and send them chat and embedding requests.

Requests go through the `ollama` package, except for two that it cannot make:

- `/api/chat`: it cannot send `truncate: false`, without which a long prompt silently loses its
  instructions.
- `/api/tags`: it drops `remote_host`, which shows that a model runs in the cloud.

Replies are checked, because a truncated prompt or reply can look like a valid answer.
"""

import math
import re
import time
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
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
_THINKING_START, _THINKING_END = "<think>", "</think>"
_ASCII_PUNCTUATION = str.maketrans("“”‘’—–", "\"\"''--")


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    digest: str
    """Changes with the weights, the template or a parameter, so it suits cache keys."""
    context: int | None = None
    """The model's maximum context length in tokens, if it is known."""
    in_ollama: bool = True
    """False for the other providers, which give no logprobs, and whose calls are costly."""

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
        self._template_thinks_by_digest: dict[str, bool] = {}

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
        """Return the full reply, without any thinking.

        Ollama may ignore `schema`, so the caller must validate the reply.
        """
        request = ChatRequest(model, text, system, window, seconds)
        fields = {"format": schema} if schema else {}
        started = time.monotonic()
        reply = self._post_chat(request, max_tokens, fields)
        if _is_only_thinking(reply) and reply.get("done_reason") != "length":
            # With `think: false`, Ollama can lose the JSON of a model that always thinks.
            request = replace(request, seconds=seconds - (time.monotonic() - started))
            reply = self._post_chat(request, max_tokens, {**fields, "think": None})
        completion = _read_completion(reply, request, schema, max_tokens)
        return replace(completion, text=_strip_inline_thinking(completion.text, prompt=text))

    def yes_probability(self, request: ChatRequest) -> float:
        """Return the probability of "yes" relative to "no", from the first token's logprobs.

        A model that always thinks raises `ModelUnavailableError`. Its first token is no answer,
        even if "yes" and "no" are among the alternatives.
        """
        reply = self._post_chat(request, 1, {"logprobs": True, "top_logprobs": 20})
        is_answer = parse_yes_or_no(reply["message"]["content"])
        if not is_answer and (_starts_with_thinking(reply) or self._template_thinks(request)):
            raise _always_thinks_error(request.model)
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

    def _template_thinks(self, request: ChatRequest) -> bool:
        """Return whether the model's template ends every prompt with an open thinking tag.

        Such a model's thinking looks like an answer, so only the rendered prompt shows it. The
        field that asks for that prompt is undocumented, so any failure counts as "no".
        """
        known, model = self._template_thinks_by_digest, request.model
        if model.digest not in known:
            prompt = ""
            with suppress(ModelError, ValueError, LookupError, TypeError):
                details = self.http.client(PROBE_TIMEOUT_SECONDS).show(model.name)
                if "thinking" in (details.capabilities or ()):
                    body = _build_chat_body(request, 1) | {"_debug_render_only": True}
                    reply = self.http.call("/api/chat", body, PROBE_TIMEOUT_SECONDS)
                    prompt = str(reply["_debug_info"]["rendered_template"])
            known[model.digest] = prompt.rstrip().endswith(_THINKING_START)
        return known[model.digest]

    def _post_chat(
        self, request: ChatRequest, max_tokens: int, extra_fields: Mapping[str, Any]
    ) -> dict[str, Any]:
        body = {**_build_chat_body(request, max_tokens), **extra_fields}
        window = body["options"]["num_ctx"]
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


def _build_chat_body(request: ChatRequest, max_tokens: int) -> dict[str, Any]:
    window = request.model.limit_window(request.window)
    messages = [("system", request.system)]
    for question, answer in request.examples:
        messages += [("user", question), ("assistant", answer)]
    messages.append(("user", request.text))
    return {
        "model": request.model.name,
        "messages": [{"role": role, "content": text} for role, text in messages if text],
        "options": {"temperature": 0, "seed": 0, "num_ctx": window, "num_predict": max_tokens},
        "stream": False,
        "think": False,
        "truncate": False,
        "shift": False,
    }


def _read_completion(
    reply: Mapping[str, Any],
    request: ChatRequest,
    schema: Mapping[str, Any] | None,
    max_tokens: int,
) -> ModelCompletion:
    content: str = reply["message"]["content"]
    # Some models follow complete JSON with white space until they reach the token limit.
    is_padded_json = schema and content[-8:].isspace() and try_parse_json(content) is not None
    if reply.get("done_reason") == "length" and not is_padded_json:
        cause = f"it was cut off at {max_tokens} tokens"
        if _is_only_thinking(reply):
            cause += " while the model was still thinking; raise `window` under [check]"
        raise BadModelReplyError(f"{request.model.name} gave a bad reply: {cause}")
    counts = (reply.get(key) for key in ("prompt_eval_count", "eval_count"))
    return ModelCompletion(
        content, ModelUsage(1, *(n if isinstance(n, int) else 0 for n in counts))
    )


def _starts_with_thinking(reply: Mapping[str, Any]) -> bool:
    message = reply["message"]
    is_inline = message["content"].lstrip().startswith(_THINKING_START)
    return bool(message.get("thinking")) or is_inline or _is_only_thinking(reply)


def _is_only_thinking(reply: Mapping[str, Any]) -> bool:
    """Return whether the model wrote something, but nothing that Ollama counts as the answer.

    `thinking` can be empty too. For example, gpt-oss starts with a header that Ollama removes.
    """
    match reply:
        case {"message": {"content": content}} if content:
            return False
        case {"message": {"thinking": thinking}} if thinking:
            return True
        case {"logprobs": [{"token": str(token)}]}:
            return bool(token.strip())  # Ollama also removes white space before an answer
        case {"eval_count": int(count)} if count > 1:  # more than the token that ends a reply
            return True
    return reply.get("done_reason") == "length"


def _strip_inline_thinking(answer: str, *, prompt: str) -> str:
    """Remove thinking that Ollama left in the answer. The opening tag may be in the template."""
    _, end_tag, rest = answer.partition(_THINKING_END)
    may_be_quoted = _THINKING_END in prompt or try_parse_json(answer) is not None
    return rest.lstrip("\n") if end_tag and not may_be_quoted else answer


def _always_thinks_error(model: ModelInfo) -> ModelError:
    return ModelUnavailableError(
        f"{model.name} always thinks before it answers, so it cannot be the judge; set `model`"
        " under [check] to a model that answers at once, such as an instruct model"
    )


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
