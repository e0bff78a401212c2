"""A model whose libraries load off the event loop, so that start-up and intake never wait for them."""

import asyncio
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from adapters.llm.messages import Completion, Message, ModelFailure, ToolSpec
from adapters.llm.settings import ModelSettings
from adapters.llm.window import window_of

if TYPE_CHECKING:
    from adapters.llm.provider import ProviderModel


class LazyModel:
    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.name
        self._settings = settings
        self._secrets = settings.read_secrets()
        self._loaded: ProviderModel | None = None
        self._calls: Counter[ProviderModel] = Counter()  # for each one that is open, the calls that are using it
        self._loading = asyncio.Lock()

    @cached_property
    def window(self) -> int:
        return window_of(self._settings).tokens

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        model = await self.load()
        self._calls[model] += 1
        try:
            return await model.complete(instructions, messages, tools)
        except ModelFailure as failure:
            # A cloud's SDK reads its files once, and someone may log in again.
            if failure.is_refusal and self._settings.uses_cloud_login and model is self._loaded:
                self._loaded = None
            raise
        finally:
            self._calls[model] -= 1

    async def load(self) -> "ProviderModel":
        async with self._loading:
            earlier, self._secrets = self._secrets, self._settings.read_secrets()
            if self._loaded is None or self._secrets != earlier:
                self._loaded = None
                for idle in [model for model, calls in self._calls.items() if not calls]:
                    del self._calls[idle]
                    await idle.close()
                self._loaded = await asyncio.to_thread(self._import)
                self._calls[self._loaded] = 0
            return self._loaded

    async def close(self) -> None:
        for model in list(self._calls):
            await model.close()

    def _import(self) -> "ProviderModel":
        from adapters.llm.provider import ProviderModel

        _ = self.window  # its list takes as long to load as a library
        return ProviderModel(self._settings)
