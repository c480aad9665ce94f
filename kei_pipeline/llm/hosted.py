"""`anthropic:`, `openai:` and `gemini:` models, through pydantic-ai (the `models` extra).

The API key and the address come from the provider's usual environment variables.
"""

import asyncio
import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from kei_pipeline.llm.types import (
    ANSWER_TIMEOUT_SECONDS,
    HOSTED_PROVIDERS,
    MAX_ANSWER_TOKENS,
    MAX_ATTEMPTS,
    BadModelReplyError,
    ModelCompletion,
    ModelUnavailableError,
    ModelUsage,
    format_model_failure,
)

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.models import Model


def make_hosted_llm_backend(provider: str, model: str) -> Callable[[str], ModelCompletion]:
    """Return a function that sends a prompt to a hosted model."""
    require_llm_provider_setup(provider, model)
    return lambda prompt: asyncio.run(_complete_with_hosted_model(provider, model, prompt))


def require_llm_provider_setup(provider: str, model: str) -> None:
    """Raise `ModelUnavailableError` if the provider's package or API key is missing."""
    name, api = f"{provider}:{model}", HOSTED_PROVIDERS[provider]
    if not (find_spec("pydantic_ai") and find_spec(api.package)):
        raise ModelUnavailableError(
            f"{name} needs optional packages: pip install 'kei-pipeline[models]'"
        )
    if not any(map(os.environ.get, api.key_variables)):
        raise ModelUnavailableError(
            f"{name} needs an API key: set {' or '.join(api.key_variables)}"
        )


def open_hosted_model(name: str, with_tools: bool = False) -> "Model":
    """Return the client for a name such as `gemini:MODEL`. Use it as an async context manager."""
    from pydantic_ai.models import infer_model

    provider, _, model = name.partition(":")
    client = infer_model(f"{HOSTED_PROVIDERS[provider].library_prefix}:{model}")
    if with_tools and client.profile.get("openai_chat_function_tools_require_reasoning_off"):
        return infer_model(f"openai-responses:{model}")
    return client


def response_cost(response: "ModelResponse") -> float | None:
    """Return the cost in dollars at the provider's list prices, or None if it has no price."""
    try:
        return float(response.cost().total_price)
    except LookupError:
        return None


async def _complete_with_hosted_model(provider: str, model: str, prompt: str) -> ModelCompletion:
    from pydantic_ai.direct import model_request
    from pydantic_ai.exceptions import AgentRunError, UserError
    from pydantic_ai.messages import ModelRequest

    name = f"{provider}:{model}"
    try:
        async with open_hosted_model(name) as client:
            response = await model_request(
                client,
                [ModelRequest.user_text_prompt(prompt)],
                model_settings={
                    "max_tokens": MAX_ANSWER_TOKENS,
                    "timeout": ANSWER_TIMEOUT_SECONDS,
                    "max_retries": MAX_ATTEMPTS - 1,
                },
            )
    except (AgentRunError, UserError, ValueError) as error:
        raise ModelUnavailableError(format_model_failure(name, error)) from None
    if response.finish_reason == "length":
        raise BadModelReplyError(
            f"the answer from {name} was cut off at {MAX_ANSWER_TOKENS} tokens"
        )
    if response.finish_reason in ("content_filter", "error"):
        cause = response.finish_reason.replace("_", " ")
        raise BadModelReplyError(f"the answer from {name} was cut off by the provider ({cause})")
    tokens = (response.usage.input_tokens, response.usage.output_tokens)
    return ModelCompletion(
        response.text or "", ModelUsage(1, *tokens, response_cost(response) or 0.0)
    )
