"""Picks the sandbox that the settings ask for."""

from pathlib import Path

from worker.sandbox import toolchain
from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.bubblewrap.engine import BubblewrapEngine
from worker.sandbox.docker.engine import DockerEngine
from worker.sandbox.unconfined import UnconfinedEngine
from worker.settings import WorkerSettings


async def choose_engine(settings: WorkerSettings, data_dir: Path) -> Engine:
    """The first engine that can really run a command. Raises SandboxError with the fix if none can."""
    if settings.sandbox == "none":
        return UnconfinedEngine(settings)
    causes = []
    for kind in (DockerEngine, BubblewrapEngine):
        if settings.sandbox in ("auto", kind.name):
            try:
                engine = await kind.start(settings, data_dir)
                toolchain.chosen[settings.sandbox] = engine.name
                return engine
            except SandboxError as error:
                causes.append(str(error))
            except OSError as error:
                causes.append(f"{kind.name} could not be tried ({error}); check that data_dir can be written")
    if len(causes) == 1:
        raise SandboxError(causes[0])
    raise SandboxError(f"no sandbox works, and either of these would do: (1) {causes[0]}; (2) {causes[1]}")
