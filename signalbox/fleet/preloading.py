"""What a turn would otherwise load for itself. Loaded before the fork, it is loaded once and its memory is shared."""

from collections.abc import Iterable
from importlib import import_module

import anyio
from openai.types.chat import ChatCompletion
from pydantic import BaseModel
from sqlalchemy.orm import configure_mappers

from adapters.llm.connect import import_sdk
from adapters.llm.settings import ModelSettings
from adapters.secret_scan import load_scanner
from worker.tools.registry import every_tool

_LAZILY_IMPORTED = (
    "adapters.llm.chat",
    "adapters.llm.provider",
    "anthropic.resources.beta.messages",
    "genai_prices.data",
    "openai.resources.chat.chat",
    "openai.resources.responses.responses",
    "psycopg",
    "pydantic_ai.models.anthropic",
    "sqlalchemy.dialects.postgresql.psycopg",
)


def preload(models: Iterable[ModelSettings] = ()) -> None:
    for name in _LAZILY_IMPORTED:
        import_module(name)
    for settings in models:
        import_sdk(settings)
    anyio.get_available_backends()  # imports its asyncio backend, whose module is private
    shapes: list[type[BaseModel]] = [ChatCompletion, *ChatCompletion.__subclasses__()]
    for shape in shapes:
        shape.model_rebuild()  # the SDK puts this off until first use
    for tool in every_tool():
        tool.spec()
    configure_mappers()
    load_scanner()
