"""What each forked daemon would otherwise load for itself."""

import gc
from importlib import import_module

from signalbox.fleet.supervisor import preload
from worker.toolbox import every_tool

for name in (
    "tests.crashes.forks",
    "tests.crashes.mines",
    "signalbox.daemon",
    "signalbox.secrets_file",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
    "adapters.logs",
    "anyio._backends._asyncio",
    "genai_prices.data",
    "httpcore",
    "sqlalchemy.dialects.sqlite",
):
    import_module(name)
for tool in every_tool():
    tool.spec()
preload()
gc.freeze()  # or each fork's first collection would copy every page
