"""What each forked daemon would otherwise load for itself."""

import gc
from importlib import import_module

from sqlalchemy.orm import configure_mappers

from worker.toolbox import every_tool

for name in (
    "tests.crashes.forks",
    "tests.crashes.mines",
    "signalbox.daemon",
    "signalbox.secrets_file",
    "adapters.llm.provider",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
    "openai.resources.chat",
    "adapters.logs",
    "anyio._backends._asyncio",
    "genai_prices.data",
    "httpcore",
    "sqlalchemy.dialects.sqlite",
    "uvicorn.protocols.http.auto",
):
    import_module(name)
for tool in every_tool():
    tool.spec()
configure_mappers()
gc.freeze()  # or each fork's first collection would copy every page
