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
        self._replaced: list[ProviderModel] = []  # with an earlier key; a call may still be using one
        self._loading = asyncio.Lock()

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        return await (await self.load()).complete(instructions, messages, tools)

    async def load(self) -> "ProviderModel":
        async with self._loading:
            if self._loaded and self._loaded.key != self._settings.api_key:
                register_secret(self._settings.api_key)
                self._replaced.append(self._loaded)
                self._loaded = None
            self._loaded = self._loaded or await asyncio.to_thread(self._import)
            return self._loaded

    async def close(self) -> None:
        for model in filter(None, (self._loaded, *self._replaced)):
            await model.close()

    def _import(self) -> "ProviderModel":
        from adapters.llm.provider import ProviderModel

        return ProviderModel(self._settings)
