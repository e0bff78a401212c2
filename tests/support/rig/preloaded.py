"""What each forked command would otherwise load for itself."""

import gc
from importlib import import_module

from signalbox.fleet.preloading import preload

for name in (
    "tests.faults.crashes.forks",
    "tests.faults.crashes.armed_points",
    "tests.support.rig.split",
    "signalbox.ask.run",
    "signalbox.daemon.main",
    "signalbox.doctor.run",
    "signalbox.config.secrets_file",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
    "adapters.logs",
    "httpcore",
    "sqlalchemy.dialects.sqlite",
):
    import_module(name)
preload()
gc.freeze()  # or each fork's first collection would copy every page
