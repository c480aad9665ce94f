"""Run a conversation with pydantic-ai (the `models` extra), on Ollama or a hosted API."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from kei_pipeline.llm.conversation import Conversation, ModelTurn
from kei_pipeline.llm.hosted import open_hosted_model, require_llm_provider_setup, response_cost
from kei_pipeline.llm.ollama import OllamaServer, connect_ollama
from kei_pipeline.llm.ollama_address import OllamaAddress
from kei_pipeline.llm.providers import TEXT_ONLY_PROVIDERS
from kei_pipeline.llm.types import (
    ANSWER_TIMEOUT_SECONDS,
    HOSTED_PROVIDERS,
    MAX_ANSWER_TOKENS,
    MAX_ATTEMPTS,
    BadModelReplyError,
    ModelError,
    ModelUnavailableError,
    format_model_failure,
)
from kei_pipeline.text.words import estimate_tokens
from kei_pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart, ToolReturnPart
    from pydantic_ai.models import Model


@dataclass(frozen=True)
class ToolCallingLoop:
    """A `ConversationRunner` that calls a model's API and runs the tools in this process."""

    name: str
    ollama: OllamaAddress | None = None
    max_tokens: int = MAX_ANSWER_TOKENS
    thinking_effort: str | None = None

    def with_thinking(self, effort: str, max_tokens: int) -> "ToolCallingLoop":
        """Return a copy with this thinking effort and token limit, if the provider allows it."""
        api = HOSTED_PROVIDERS.get(self.name.partition(":")[0])
        if api and api.max_reply_tokens:
            max_tokens = min(max_tokens, api.max_reply_tokens)
        return replace(self, thinking_effort=effort, max_tokens=max_tokens)

    def __call__(self, conversation: Conversation) -> None:
        from pydantic_ai.exceptions import AgentRunError, ModelHTTPError, UserError

        from kei_pipeline.llm.ollama_http import describe_ollama_http_error

        try:
            asyncio.run(self._converse(conversation))
        except (AgentRunError, UserError) as error:
            if self.ollama and isinstance(error, ModelHTTPError):
                detail = error.body.get("message") if isinstance(error.body, dict) else error.body
                raise ModelError(
                    describe_ollama_http_error(self.ollama, error.status_code, str(detail or ""))
                ) from None
            raise ModelError(format_model_failure(self.name, error)) from None

    async def _converse(self, conversation: Conversation) -> None:
        from pydantic_ai.messages import ModelRequest, SystemPromptPart, UserPromptPart

        system = SystemPromptPart(conversation.instructions)
        user = UserPromptPart(conversation.prompt)
        messages: list[ModelMessage] = [ModelRequest([system, user])]
        reminder = ModelRequest([UserPromptPart(conversation.reminder)])
        reminded = False
        async with self._open_model() as model:
            for number in range(1, conversation.max_turns + 1):
                conversation.budget.check()
                response = await self._request(model, messages, conversation)
                self._record_turn(response, number, conversation)
                await self._check_window(messages, response, conversation)
                results = await asyncio.gather(
                    *(_run_tool(call, conversation) for call in response.tool_calls)
                )
                if any(_is_final_result(result, conversation) for result in results):
                    return
                if not results and reminded:
                    raise conversation.gave_up_error()
                reminded = reminded or not results
                messages += [response, ModelRequest(results) if results else reminder]
        raise conversation.out_of_turns_error()

    @asynccontextmanager
    async def _open_model(self) -> AsyncIterator["Model"]:
        """Create a client. Each loop needs its own, because each has its own event loop."""
        if self.ollama is None:
            async with open_hosted_model(self.name, with_tools=True) as model:
                yield model
            return
        from openai import AsyncOpenAI, DefaultAsyncHttpxClient
        from pydantic_ai.models.ollama import OllamaModel
        from pydantic_ai.providers.ollama import OllamaProvider

        # No proxy, and no server other than this one, may see the text or the key.
        http_client = DefaultAsyncHttpxClient(trust_env=False, follow_redirects=False)
        url, key = f"{self.ollama.url}/v1", self.ollama.api_key or "ollama"  # a key is required
        async with AsyncOpenAI(base_url=url, api_key=key, http_client=http_client) as client:
            yield OllamaModel(self.name, provider=OllamaProvider(openai_client=client))

    async def _request(
        self, model: "Model", messages: list["ModelMessage"], conversation: Conversation
    ) -> "ModelResponse":
        from pydantic_ai.direct import model_request
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.tools import ToolDefinition

        tools = [
            ToolDefinition(
                name=t.name, description=t.description, parameters_json_schema={**t.schema}
            )
            for t in conversation.tools
        ]
        # The provider's client retries temporary failures, with a doubling delay.
        settings: Any = {
            "max_tokens": self.max_tokens,
            "timeout": ANSWER_TIMEOUT_SECONDS,
            "max_retries": MAX_ATTEMPTS - 1,
            "cache": self.name.startswith("anthropic:"),
        }
        if self.thinking_effort:
            settings["thinking"] = self.thinking_effort != "none" and self.thinking_effort
        parameters = ModelRequestParameters(function_tools=tools)
        return await model_request(
            model, messages, model_settings=settings, model_request_parameters=parameters
        )

    def _record_turn(
        self, response: "ModelResponse", number: int, conversation: Conversation
    ) -> None:
        calls = [(call.tool_name, _parse_tool_call_arguments(call)) for call in response.tool_calls]
        text, thinking = response.text or "", response.thinking or ""
        conversation.listener.on_turn(
            ModelTurn(number, text, thinking, calls, response.finish_reason)
        )
        cost = 0.0 if self.ollama else response_cost(response)
        conversation.budget.charge(cost or 0)
        usage = response.usage
        conversation.listener.on_usage(usage.input_tokens, usage.output_tokens, cost or 0)
        if cost is None and conversation.budget.limit is not None:
            raise ModelError(
                f"the price of {self.name} is unknown, so --max-cost cannot be enforced"
            )

    async def _check_window(
        self, messages: list["ModelMessage"], response: "ModelResponse", conversation: Conversation
    ) -> None:
        """Raise `BadModelReplyError` if the conversation no longer fits in Ollama's context window.

        Ollama's OpenAI-compatible API accepts no window size, and truncates silently.
        """
        if self.ollama is None:
            return
        window = await asyncio.to_thread(_loaded_context_length, self.ollama, self.name)
        tokens = max(_estimate_request_tokens(messages, conversation), response.usage.input_tokens)
        if window and tokens >= window:
            raise BadModelReplyError(
                f"the conversation exceeds the {window} tokens that Ollama allows {self.name};"
                " raise OLLAMA_CONTEXT_LENGTH on the server, or the model's num_ctx"
            )


def open_tool_loop(name: str, workspace: Workspace) -> ToolCallingLoop:
    """Return a model's loop. A missing package, key, server or model raises `ModelError`."""
    provider, _, model = name.partition(":")
    if provider in TEXT_ONLY_PROVIDERS:
        alternatives = "an Ollama, anthropic:, openai: or gemini: model"
        raise ModelUnavailableError(f"a {provider}: model cannot call tools; use {alternatives}")
    if provider in HOSTED_PROVIDERS:
        require_llm_provider_setup(provider, model)
        return ToolCallingLoop(name)
    if not (find_spec("pydantic_ai") and find_spec("openai")):
        raise ModelUnavailableError(
            "this architecture needs optional packages: pip install 'kei-pipeline[models]'"
        )
    with connect_ollama(workspace.settings.hosts, name) as connection:
        return ToolCallingLoop(name, connection.servers[0].address)


def _parse_tool_call_arguments(call: "ToolCallPart") -> Any:
    """Return the arguments as a JSON value, or as text if they are not valid JSON."""
    try:
        return json.loads(call.args or "{}") if isinstance(call.args, str) else call.args or {}
    except (ValueError, RecursionError):
        return call.args


async def _run_tool(call: "ToolCallPart", conversation: Conversation) -> "ToolReturnPart":
    from pydantic_ai.messages import ToolReturnPart

    result = await asyncio.to_thread(
        conversation.call, call.tool_name, _parse_tool_call_arguments(call)
    )
    outcome: Any = "failed" if result.failed else "success"
    return ToolReturnPart(call.tool_name, result.text, call.tool_call_id, outcome=outcome)


def _is_final_result(result: "ToolReturnPart", conversation: Conversation) -> bool:
    return result.tool_name == conversation.final_tool and result.outcome == "success"


def _estimate_request_tokens(messages: list["ModelMessage"], conversation: Conversation) -> int:
    """Estimate the messages and tools. The estimate is low, so that what fits is not refused."""
    parts = (part for message in messages for part in message.parts)
    texts = [str(getattr(part, "content", None) or getattr(part, "args", "")) for part in parts]
    texts += [tool.description + json.dumps(tool.schema) for tool in conversation.tools]
    return estimate_tokens("".join(texts))


def _loaded_context_length(address: OllamaAddress, name: str) -> int | None:
    with closing(OllamaServer(address)) as server:
        return server.loaded_context_length(name)
