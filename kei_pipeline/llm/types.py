"""The limits, errors and result types that all model providers share."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.text.display import collapse_whitespace

ANSWER_TIMEOUT_SECONDS = 900.0
MAX_ANSWER_TOKENS = 16_000
MAX_ATTEMPTS = 5
"""How often a request to a strong model is sent while it fails for a temporary reason."""

PROMPT_TOO_LONG = "the prompt is too long for the model ({}); raise `window` under [check]"


class HostedApi(NamedTuple):
    """What kei needs to call a provider's API."""

    library_prefix: str
    """The API's name in pydantic-ai."""
    package: str
    key_variables: tuple[str, ...]
    max_reply_tokens: int | None = None
    """The most to ask for, if the provider may reject a larger limit."""


_GEMINI_API = HostedApi("google", "google.genai", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), 64_000)
HOSTED_PROVIDERS = {
    "anthropic": HostedApi("anthropic", "anthropic", ("ANTHROPIC_API_KEY",)),
    # Every OpenAI-compatible server supports the Chat Completions API.
    "openai": HostedApi("openai-chat", "openai", ("OPENAI_API_KEY",)),
    "gemini": _GEMINI_API,
    "google": _GEMINI_API,
}
"""By the prefix of a model's name."""


class ModelError(KeiError):
    """A model did not answer. The message gives the fix, if one is known."""


class BadModelReplyError(ModelError):
    """The reply to one request cannot be used. Other requests may still succeed."""


class ModelUnavailableError(ModelError):
    """The server or the model is missing, so later requests would fail too."""


class ModelTimeoutError(ModelError):
    """The time limit passed. Only the caller knows whether the limit was reasonable."""


@dataclass(frozen=True)
class ModelUsage:
    """The calls, tokens and money that were spent on a model."""

    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0

    def __add__(self, other: "ModelUsage") -> "ModelUsage":
        return ModelUsage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class ModelCompletion:
    """The full text of a model's answer. Programs and folders report no token counts."""

    text: str
    usage: ModelUsage = ModelUsage(llm_calls=1)


def format_model_failure(subject: str, cause: object) -> str:
    """Reduce the error of a client library, which can be pages long, to one line."""
    return f"{subject} failed: {collapse_whitespace(str(cause), 300)}"


def strict_object_schema(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON schema of an object that has exactly these properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def try_parse_json(text: str | bytes) -> Any:
    """Return the value of a JSON text, or None if the text is not valid JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
