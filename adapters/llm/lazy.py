"""A model whose libraries load off the event loop, so that start-up and intake never wait for them."""

import asyncio
from typing import TYPE_CHECKING

from adapters.llm.messages import Completion, Message, ToolSpec
from adapters.llm.settings import ModelSettings
from adapters.redaction import register_secret

if TYPE_CHECKING:
    from adapters.llm.provider import ProviderModel


class LazyModel:
    def __init__(self, settings: ModelSettings) -> None:
        register_secret(settings.api_key)
        self.name = settings.name
        self.window = settings.context_tokens
        self._settings = settings
        self._loaded: ProviderModel | None = None
        self._loading = asyncio.Lock()

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        return await (await self.load()).complete(instructions, messages, tools)

    async def load(self) -> "ProviderModel":
        async with self._loading:
            self._loaded = self._loaded or await asyncio.to_thread(self._import)
            return self._loaded

    async def close(self) -> None:
        if self._loaded:
            await self._loaded.close()

    def _import(self) -> "ProviderModel":
        from adapters.llm.provider import ProviderModel

        return ProviderModel(self._settings)
