"""Picks the sandbox that the settings ask for."""

from pathlib import Path

from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.bubblewrap import BubblewrapEngine
from worker.sandbox.unconfined import UnconfinedEngine
from worker.settings import WorkerSettings


async def choose_engine(settings: WorkerSettings, data_dir: Path) -> Engine:
    """The first engine that can really run a command. Raises SandboxError with the fix if none can."""
    if settings.sandbox == "none":
        return UnconfinedEngine(settings)
    if settings.sandbox == "docker":
        raise SandboxError("no sandbox works here; install bubblewrap")
    return await BubblewrapEngine.start(settings, data_dir)
