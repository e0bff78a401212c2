"""What each forked command would otherwise load for itself."""

import gc
import os
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import structlog

from adapters import clock
from signalbox.fleet.preloading import preload
from tests.support.fakes.model import FakeModel
from tests.support.rig import compiled_sql
from tests.support.rig.daemons import DaemonThread
from tests.support.rig.waiting import until

_CONFIG = """
listen = "127.0.0.1:0"
worker.sandbox = "none"
models.default = {{ provider = "openai-compatible", name = "scripted", base_url = "{model}" }}
"""


def _run_an_idle_daemon():
    """Forks inherit the SQL that it compiles and the routes that it builds. It has no secret to leave behind."""
    environment = mock.patch.dict(os.environ, {"PATH": os.environ["PATH"]}, clear=True)
    with environment, TemporaryDirectory() as name, closing(FakeModel()) as model:
        folder = Path(name)
        (folder / "signalbox.toml").write_text(_CONFIG.format(model=model.url))
        daemon = DaemonThread(folder, folder / "daemon.log")
        until(lambda: daemon.logged("sandbox.ready"), "the idle daemon's sandbox")
        daemon.stop()
    clock.follow_machine()
    structlog.reset_defaults()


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
compiled_sql.share_between_engines()
_run_an_idle_daemon()
gc.freeze()  # or each fork's first collection would copy every page
