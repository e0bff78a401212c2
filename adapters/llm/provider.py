"""One request to a real provider. The SDKs' retries are off: the ledger counts and spaces every retry."""

import asyncio
import os
from typing import Any

from pydantic_ai import exceptions, models
from pydantic_ai.direct import model_request
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings as RequestSettings
from pydantic_ai.tools import ToolDefinition

from adapters.llm import wire
from adapters.llm.messages import Completion, Message, ModelFailure, Reply, ToolSpec, Usage
from adapters.llm.settings import ModelSettings
from adapters.redaction import redact
from adapters.text import one_line

_ADDRESSES = {
    "deepseek": "https://api.deepseek.com",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://127.0.0.1:11434/v1",
}
_LASTING = (exceptions.ModelRequestRejectedError, exceptions.ModelQuotaExceededError)
_BYTES_PER_TOKEN = 4


class ProviderModel:
    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.name
        self._settings = settings
        self._model, self._client = _connect(settings)

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        settings = RequestSettings(timeout=self._settings.timeout_seconds)
        if self._settings.max_output_tokens:
            settings["max_tokens"] = self._settings.max_output_tokens
        definitions = [
            ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=tool.parameters)
            for tool in tools
        ]
        try:
            # The SDK's timeout is per read, and keep-alive lines reset it.
            async with asyncio.timeout(self._settings.timeout_seconds):
                response = await model_request(
                    self._model,
                    wire.to_provider(instructions, messages),
                    model_settings=settings,
                    model_request_parameters=models.ModelRequestParameters(function_tools=definitions),
                )
        except TimeoutError:
            waited = f"{self._settings.timeout_seconds:g} seconds"
            raise ModelFailure(f"{self.name} did not answer in {waited}", passing=True) from None
        except exceptions.AgentRunError as error:
            raise self._failure(error) from error
        reply = wire.from_provider(response)
        used = response.usage
        if not used.total_tokens:
            return Completion(reply, self._estimate(instructions, messages, reply))
        return Completion(reply, Usage(self.name, used.input_tokens, used.output_tokens, used.cache_read_tokens))

    async def close(self) -> None:
        await self._client.close()

    def _estimate(self, instructions: str, messages: list[Message], reply: Reply) -> Usage:
        """For servers that report no usage, where the token cap would otherwise never bite."""
        sizes = [len(each.model_dump_json(exclude={"native"})) for each in (*messages, reply)]
        sent = len(instructions) + sum(sizes[:-1])
        return Usage(self.name, sent // _BYTES_PER_TOKEN, sizes[-1] // _BYTES_PER_TOKEN)

    def _failure(self, error: exceptions.AgentRunError) -> ModelFailure:
        message = one_line(redact(str(error)), 300)
        if isinstance(error, exceptions.ModelAuthenticationError):
            message = f"its key was refused; check {self._settings.key_variable or 'api_key_env'}"
        elif isinstance(error, exceptions.ModelContextWindowExceededError):
            message = "the conversation no longer fits its context window"
        elif isinstance(error, exceptions.ModelConnectionError):
            message = f"it could not be reached ({message})"
        status = getattr(error, "status_code", 500)
        lasting = isinstance(error, _LASTING) or (400 <= status < 500 and status not in (408, 409, 429))
        retry_after = getattr(error, "retry_after", None)
        return ModelFailure(f"{self.name}: {message}", passing=not lasting, retry_after=retry_after)


def _connect(settings: ModelSettings) -> tuple[models.Model, Any]:
    # Never None: the SDKs would fall back to their own variable and send that key to another service.
    key = settings.api_key or "none"
    if settings.provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AsyncAnthropic(api_key=key, base_url=settings.base_url, max_retries=0)
        return AnthropicModel(settings.name, provider=AnthropicProvider(anthropic_client=anthropic)), anthropic

    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    address = settings.base_url or _ADDRESSES.get(settings.provider) or os.environ.get("OPENAI_BASE_URL")
    client = AsyncOpenAI(api_key=key, base_url=address, max_retries=0)
    if settings.provider == "openai-compatible":
        provider = OpenAICompatibleProvider("openai-compatible", openai_client=client)
        return OpenAIChatModel(settings.name, provider=provider), client
    # OpenAI's own API is reached through Responses. Proxies can be trusted only with Chat Completions.
    kind = "openai-chat" if settings.provider == "openai" and address else settings.provider
    provider_class: Any = infer_provider_class(kind)
    return models.infer_model(f"{kind}:{settings.name}", lambda _: provider_class(openai_client=client)), client
