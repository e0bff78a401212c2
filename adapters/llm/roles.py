"""The model for each job. Jobs with the same settings share one connection."""

import asyncio
from pathlib import Path

from adapters.llm.embedders import open_embedder
from adapters.llm.embedding import Embedder
from adapters.llm.fallback import WithFallback
from adapters.llm.lazy import LazyModel
from adapters.llm.messages import Model
from adapters.llm.settings import Models, ModelSettings


class Roles:
    def __init__(self, models: Models, data_dir: Path) -> None:
        assert models.for_work
        self._fallback = models.fallback
        self._connections: dict[ModelSettings, LazyModel] = {}
        self.embedder: Embedder | None = open_embedder(models.embedding, data_dir) if models.embedding else None
        self.work = self._model(models.for_work)
        self.triage = self._model(models.triage) if models.triage else self.work
        self.subagent = self._model(models.subagent) if models.subagent else self.work
        self.summary = self._model(models.summary) if models.summary else self.work

    async def load(self) -> None:
        await asyncio.gather(*(model.load() for model in self._connections.values()))

    async def close(self) -> None:
        for model in self._connections.values():
            await model.close()
        if self.embedder:
            await self.embedder.close()

    def _model(self, settings: ModelSettings) -> Model:
        model = self._connect(settings)
        if self._fallback is None or self._fallback == settings:
            return model
        return WithFallback(model, self._connect(self._fallback))

    def _connect(self, settings: ModelSettings) -> LazyModel:
        return self._connections.setdefault(settings, LazyModel(settings))
