"""Open a model by its name, whatever its provider.

| Name                             | Provider                                                |
|----------------------------------|---------------------------------------------------------|
| `anthropic:NAME`, `openai:NAME`  | A hosted API                                            |
| `gemini:NAME`, `google:NAME`     | Google's hosted API                                     |
| `client:NAME`, `command:LINE`    | A local program                                         |
| `folder:PATH`                    | Requests are written as files, for someone to answer    |
| Anything else                    | Ollama                                                  |

`open_strong_model` serves the commands that need full answers, such as `kei compile`.
`open_judge_servers` serves `kei check`, which asks many short questions.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.llm.command import make_coding_agent_backend, make_command_llm_backend
from kei_pipeline.llm.ollama import ModelInfo, OllamaServer, connect_ollama
from kei_pipeline.llm.types import (
    ANSWER_TIMEOUT_SECONDS,
    HOSTED_PROVIDERS,
    MAX_ANSWER_TOKENS,
    ModelCompletion,
    ModelTimeoutError,
    ModelUnavailableError,
    ModelUsage,
)
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.text.words import estimate_tokens
from kei_pipeline.workspace import Workspace

TEXT_ONLY_PROVIDERS = ("client", "command", "folder")
"""These cannot call tools, and their model names have a meaning only on one user's machine."""
NON_OLLAMA_PREFIXES = tuple(f"{name}:" for name in (*HOSTED_PROVIDERS, *TEXT_ONLY_PROVIDERS))

_PROVIDER_BY_FAMILY = {"claude": "anthropic", "gpt": "openai", "gemini": "gemini"}
_BARE_HOSTED_NAME = re.compile(rf"(?!gpt-oss)({'|'.join(_PROVIDER_BY_FAMILY)})-[^:/]+")

_BYTES_PER_TOKEN = 3  # low on purpose, so that the requested window is large enough
_MAX_CONSECUTIVE_TIMEOUTS = 2
_MIN_OLLAMA_WINDOW = 8192

_REQUEST_FILE_HEADER = """\
# A request from kei

Do what the text under the line asks. It is complete, and needs no other file.
Save the answer, and nothing else, in this folder as `{answer}`.
Then run the same kei command again, or tell whoever sent you this. Leave this file as it is.

---

"""


@dataclass(frozen=True)
class CompletionRequest:
    prompt: str
    schema: Mapping[str, Any] | None = None
    """A JSON schema. If given, the answer is parsed as JSON, and the caller must validate it."""
    name: str = "request"
    """A short label for progress messages and file names."""

    @property
    def full_text(self) -> str:
        """The prompt followed by the schema, for providers that accept only text."""
        if self.schema is None:
            return self.prompt
        schema = json.dumps(self.schema, ensure_ascii=False)
        instruction = "Answer with one JSON value that fits this schema, and nothing else."
        return f"{self.prompt.rstrip()}\n\n{instruction}\n\n```json\n{schema}\n```\n"


@dataclass(frozen=True)
class ModelReply:
    status: Literal["answered", "failed", "pending"]
    text: str = ""
    """The model's answer, even if it is not the JSON that was requested."""
    data: Any = None
    """The answer as a JSON value, if the request had a schema."""
    reason: str = ""
    """One line that says why the request failed, or which answer is pending."""
    unavailable: bool = False
    """Whether the model itself is unavailable, so that other requests would fail too."""
    usage: ModelUsage = field(default_factory=ModelUsage)


class AnswerPendingError(KeiError):
    """The request was written to a folder. A later run will read its answer."""


class StrongModel:
    """A model that returns full answers. A failed request gives a reply, not an exception."""

    def __init__(self, name: str, complete: Callable[[CompletionRequest], ModelCompletion]) -> None:
        self.name = name
        self._complete = complete
        self._timeouts_since_answer: list[str] = []

    def ask(
        self, requests: Sequence[CompletionRequest], progress: ProgressCallback = ignore_progress
    ) -> list[ModelReply]:
        """Return one reply per request, in order.

        After repeated timeouts, the remaining requests fail without being sent.
        """
        replies = []
        for done, request in enumerate(requests):
            progress(done, len(requests), f"asking {self.name}: {request.name}")
            replies.append(self._ask_one(request))
        return replies

    def _ask_one(self, request: CompletionRequest) -> ModelReply:
        timeouts = self._timeouts_since_answer
        if len(timeouts) >= _MAX_CONSECUTIVE_TIMEOUTS:
            return ModelReply("failed", reason=timeouts[-1], unavailable=True)
        try:
            completion = self._complete(request)
        except AnswerPendingError as error:
            return ModelReply("pending", reason=str(error))
        except ModelTimeoutError as error:
            timeouts.append(str(error))
            return ModelReply("failed", reason=str(error))
        except KeiError as error:
            unavailable = isinstance(error, ModelUnavailableError)
            return ModelReply("failed", reason=str(error), unavailable=unavailable)
        timeouts.clear()
        return replace(self._parse_answer(completion.text, request), usage=completion.usage)

    def _parse_answer(self, text: str, request: CompletionRequest) -> ModelReply:
        if not text.strip():
            return ModelReply("failed", reason=f"{self.name} gave an empty answer")
        try:
            data = None if request.schema is None else _extract_json(text)
        except (ValueError, RecursionError) as error:
            reason = f"the answer from {self.name} is not JSON: {error}"
            return ModelReply("failed", text, reason=reason)
        return ModelReply("answered", text, data)


JudgeServer = OllamaServer | StrongModel


def qualify_model_flag(name: str | None) -> str | None:
    """Add the provider to a bare `claude-…`, `gpt-…` or `gemini-…` name from a `--model` flag.

    `gpt-oss`, and any name with a tag or a namespace, stays Ollama's. Never use this on a setting:
    a repository may set a bare name, and could then send text to a hosted API.
    """
    match = _BARE_HOSTED_NAME.fullmatch(name or "")
    return f"{_PROVIDER_BY_FAMILY[match[1]]}:{name}" if match else name


def open_strong_model(name: str, workspace: Workspace) -> StrongModel:
    """Return the model with this name. A missing program, package or key raises `KeiError`."""
    provider, _, argument = name.partition(":")
    if not name.strip():
        raise KeiError("no model is specified; pass --model, or set KEI_STRONG_MODEL")
    if provider not in (*HOSTED_PROVIDERS, *TEXT_ONLY_PROVIDERS):
        return StrongModel(name, partial(_complete_with_ollama, name, workspace))
    if not argument.strip():
        raise KeiError(f"the model name '{name}' is incomplete; add a value after '{provider}:'")
    if provider == "folder":
        folder = workspace.absolute(argument)
        return StrongModel(name, partial(_complete_via_answer_file, folder, workspace))
    complete = _open_completion_backend(provider, argument, workspace)
    return StrongModel(name, lambda request: complete(request.full_text))


@contextmanager
def open_judge_servers(
    workspace: Workspace,
) -> Iterator[tuple[ModelInfo, Sequence[JudgeServer], Sequence[str]]]:
    """Yield the model for checks, its servers, and the error of each host that cannot be used."""
    model = describe_judge_model(workspace.settings.model)
    if model.in_ollama:
        with connect_ollama(workspace.settings.hosts, model.name) as connection:
            yield connection.model, connection.servers, connection.host_errors
        return
    try:
        server = open_strong_model(model.name, workspace)
    except KeiError as error:
        raise ModelUnavailableError(str(error)) from None
    yield model, [server], []


def describe_judge_model(name: str) -> ModelInfo:
    """Return what a model's name tells about it, without contacting a server."""
    return ModelInfo(name, digest=name, in_ollama=not name.startswith(NON_OLLAMA_PREFIXES))


def _open_completion_backend(
    provider: str, argument: str, workspace: Workspace
) -> Callable[[str], ModelCompletion]:
    if provider == "client":
        return make_coding_agent_backend(argument, workspace)
    if provider == "command":
        return make_command_llm_backend(argument, workspace)
    from kei_pipeline.llm.hosted import make_hosted_llm_backend  # asyncio is slow to import

    return make_hosted_llm_backend(provider, argument)


def _complete_with_ollama(
    name: str, workspace: Workspace, request: CompletionRequest
) -> ModelCompletion:
    # Half of the window is left for the answer. The size is rounded up to a power of two, because
    # Ollama reloads the model for each new size.
    needed = 2 * estimate_tokens(request.full_text, _BYTES_PER_TOKEN)
    window = max(_MIN_OLLAMA_WINDOW, workspace.settings.window, 1 << needed.bit_length())
    with connect_ollama(workspace.settings.hosts, name) as connection:
        return connection.servers[0].chat(
            connection.model,
            request.full_text,
            schema=request.schema,
            window=window,
            max_tokens=min(MAX_ANSWER_TOKENS, connection.model.limit_window(window) // 2),
            seconds=ANSWER_TIMEOUT_SECONDS,
        )


def _complete_via_answer_file(
    folder: Path, workspace: Workspace, request: CompletionRequest
) -> ModelCompletion:
    """Read the answer file, or write the request file and raise `AnswerPendingError`.

    The file names contain a hash of the request, so an answer is never used for another request.
    """
    label = re.sub(r"[^a-z0-9]+", "-", request.name.lower()).strip("-")[:60] or "request"
    stem = f"{label}-{digest(request.full_text)[:10]}"
    answer_file = folder / f"{stem}.answer.{'txt' if request.schema is None else 'json'}"
    display_path = workspace.relative(answer_file)
    if answer_file.exists():
        text = read_text(workspace.with_allowed_paths(folder).locate(answer_file), display_path)
        if text.strip():
            return ModelCompletion(text)
    header = _REQUEST_FILE_HEADER.format(answer=answer_file.name)
    write_file(folder / f"{stem}.request.md", header + request.full_text)
    raise AnswerPendingError(f"waiting for {display_path}")


def _extract_json(text: str) -> Any:
    """Parse the JSON in an answer. Chat models often put it in a code fence or between remarks."""
    try:
        return json.loads(text)
    except ValueError:
        fence = re.search(r"^```(?:json)?[ \t]*\n\s*(?=[{\[])", text, re.MULTILINE)
        start = fence.end() if fence else max(text.find("{"), 0)
        return json.JSONDecoder().raw_decode(text, start)[0]
