"""One request to a real provider."""

import asyncio

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from adapters.llm import meter, wire
from adapters.llm.connect import Connection, connect
from adapters.llm.failures import explained, failure, may_be_charged, refusal
from adapters.llm.messages import AppendOnlyMessages, Completion, Message, ModelFailure, Reply, ToolSpec, Usage
from adapters.llm.prices import priced
from adapters.llm.settings import ModelSettings

_BYTES_PER_TOKEN = 4
# What a reply that never arrived is taken to have held.
_UNSEEN_TOKENS = 1000
_BROKEN_OFF = ("error", "insufficient_system_resource")


class ProviderModel:
    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.name
        self.key = settings.api_key
        self._settings = settings
        self._connection: Connection | None = None
        try:
            self._connection = connect(settings)
        except Exception as error:  # kept for each request to report: raised here, it would end the daemon
            self._problem = str(error)

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        if self._connection is None:
            raise refusal(self._settings, f"it cannot be set up ({self._problem})")
        if meter.take_unmetered_call():
            await meter.record(self._estimate(instructions, messages, tools))
        try:
            with meter.calling():
                response = await self._request(self._connection, instructions, messages, tools)
                reply = wire.from_provider(response, self._settings)
        except asyncio.CancelledError:
            await meter.record(self._estimate(instructions, messages, tools))
            raise
        except Exception as error:  # the SDKs do not validate replies, so a malformed one can raise anything
            if may_be_charged(error):
                await meter.record(self._estimate(instructions, messages, tools))
            raise explained(self._settings, error) from error
        if (used := response.usage).total_tokens:
            cache = {"cached": used.cache_read_tokens, "stored": used.cache_write_tokens}
            usage = priced(self._settings, used.input_tokens, used.output_tokens, **cache)
        else:
            usage = self._estimate(instructions, messages, tools, reply)
        try:
            self._require_whole(response)
        except ModelFailure:
            await meter.record(usage)
            raise
        return Completion(reply, usage)

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _request(
        self, connection: Connection, instructions: str, messages: list[Message], tools: list[ToolSpec]
    ) -> ModelResponse:
        definitions = [
            ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=tool.parameters)
            for tool in tools
        ]
        # The SDK's timeout is per read, and keep-alive lines reset it.
        async with asyncio.timeout(self._settings.timeout_seconds):
            return await model_request(
                connection.model,
                self._translation(instructions, messages).of(messages),
                model_settings=connection.options.copy(),
                model_request_parameters=ModelRequestParameters(function_tools=definitions),
            )

    def _translation(self, instructions: str, messages: list[Message]) -> wire.Translation:
        kept: dict[object, wire.Translation] = messages.translations if isinstance(messages, AppendOnlyMessages) else {}
        if self not in kept or kept[self].instructions != instructions:
            kept[self] = wire.Translation(instructions, self._settings)
        return kept[self]

    def _require_whole(self, response: ModelResponse) -> None:
        """Half a reply would be posted, or run, as if the model had meant it."""
        stated = (response.provider_details or {}).get("finish_reason")
        if response.finish_reason == "content_filter":
            raise failure(self._settings, "it refused, or its content filter withheld the reply", is_transient=False)
        if stated in _BROKEN_OFF or response.finish_reason == "error":
            raise failure(self._settings, f"it broke off its reply ({stated or 'error'})", is_transient=True)
        if self._settings.provider == "anthropic" and not stated:
            raise failure(self._settings, "its reply ended with no stop reason", is_transient=True)

    def _estimate(
        self, instructions: str, messages: list[Message], tools: list[ToolSpec], reply: Reply | None = None
    ) -> Usage:
        """For a call with no reported usage, where the caps would otherwise never bite."""
        sent = len(instructions) + len(str(tools)) + sum(map(_size, messages))
        received = _size(reply) // _BYTES_PER_TOKEN if reply else _UNSEEN_TOKENS
        return priced(self._settings, sent // _BYTES_PER_TOKEN, received)


def _size(message: Message) -> int:
    return len(str(message.model_dump(exclude={"native"})))
