"""`anthropic:` and `openai:` models, through pydantic-ai (the `models` extra).

The API key and the address come from the provider's usual environment variables.
"""

import asyncio
import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from kei_pipeline.llm.types import (
    ANSWER_TIMEOUT_SECONDS,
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


def make_hosted_llm_backend(provider: str, model: str) -> Callable[[str], ModelCompletion]:
    """Return a function that sends a prompt to a hosted model."""
    require_llm_provider_setup(provider, model)
    return lambda prompt: asyncio.run(_complete_with_hosted_model(provider, model, prompt))


def require_llm_provider_setup(provider: str, model: str) -> None:
    """Raise `ModelUnavailableError` if the provider's package or API key is missing."""
    name, key_variable = f"{provider}:{model}", f"{provider.upper()}_API_KEY"
    if not (find_spec("pydantic_ai") and find_spec(provider)):
        raise ModelUnavailableError(
            f"{name} needs optional packages: pip install 'kei-pipeline[models]'"
        )
    if not os.environ.get(key_variable):
        raise ModelUnavailableError(f"{name} needs an API key: set {key_variable}")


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
    from pydantic_ai.models import infer_model

    name = f"{provider}:{model}"
    try:
        # Use the Chat Completions API, which every OpenAI-compatible server supports.
        async with infer_model(f"openai-chat:{model}" if provider == "openai" else name) as client:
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
