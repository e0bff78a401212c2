"""What a turn would otherwise load for itself. Loaded before the fork, it is loaded once and its memory is shared."""

from importlib import import_module

from sqlalchemy.orm import configure_mappers

from worker.toolbox import every_tool

_LAZILY_IMPORTED = (
    "adapters.llm.provider",
    "anthropic.resources.beta",
    "anyio._backends._asyncio",
    "genai_prices.data",
    "openai.resources.chat",
    "psycopg",
    "pydantic_ai.models.anthropic",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
    "sqlalchemy.dialects.postgresql.psycopg",
)


def preload() -> None:
    for name in _LAZILY_IMPORTED:
        import_module(name)
    for tool in every_tool():
        tool.spec()
    configure_mappers()
