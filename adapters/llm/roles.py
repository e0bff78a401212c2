"""The model for each job. Jobs with the same settings share one connection."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from adapters.llm import meter
from adapters.llm.embedders import open_embedder
from adapters.llm.embedding import Embedder
from adapters.llm.fallback import WithFallback
from adapters.llm.lazy import LazyModel
from adapters.llm.messages import Completion, Input, Message, Model, ModelFailure, ToolSpec
from adapters.llm.settings import Models, ModelSettings

if TYPE_CHECKING:
    from adapters.llm.connection import Caveat

log = structlog.get_logger()

_TRIVIAL = Input(text="Reply with OK.")


class Role:
    """Says of each failure whose it is, and how to tell an outage from a request that the model cannot take."""

    def __init__(self, role: str, model: Model, reload_keys: Callable[[], None]) -> None:
        self.name = model.name
        self._role = role
        self._model = model
        self._reload_keys = reload_keys
        self._has_failed = False

    @property
    def window(self) -> int:
        return self._model.window

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        if self._has_failed:  # its key may have been replaced since
            self._has_failed = False
            self._reload_keys()
        try:
            return await self._model.complete(instructions, messages, tools)
        except ModelFailure as failure:
            self._has_failed, failure.role = True, self._role
            # The opening words are Signalbox's own. What follows can come from a repository.
            failure.try_trivial = partial(self._answers, instructions.partition(".")[0], tools[:1])
            raise

    async def _answers(self, instructions: str, tools: list[ToolSpec]) -> bool:
        try:
            completion = await self._model.complete(instructions, [_TRIVIAL], tools)
        except ModelFailure as failure:
            return not failure.may_be_outage
        await meter.record(completion.usage, meter.PROBE)
        return True


class Roles:
    def __init__(self, models: Models, data_dir: Path, reload_keys: Callable[[], None]) -> None:
        assert models.for_work
        self._fallback = models.fallback
        self._connections: dict[ModelSettings, LazyModel] = {}
        self.embedder: Embedder | None = open_embedder(models.embedding, data_dir) if models.embedding else None
        work = self._model(models.for_work)
        self.work: Model = Role("work", work, reload_keys)
        self.triage: Model = Role("triage", self._model(models.triage) if models.triage else work, reload_keys)
        self.subagent: Model = Role("subagent", self._model(models.subagent) if models.subagent else work, reload_keys)
        self.summary: Model = Role("summary", self._model(models.summary) if models.summary else work, reload_keys)

    async def load(self) -> dict[str, "Caveat"]:
        """Returns, by their names, where models will not reason as their settings say."""
        loaded = await asyncio.gather(*(model.load() for model in self._connections.values()))
        caveats = {model.name: model.caveat for model in loaded if model.caveat}
        for name, caveat in caveats.items():
            log.warning("setup.reasoning", model=name, problem=caveat.problem, fix=caveat.fix)
        return caveats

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
