"""`sandbox = "none"`: commands run as the operator. Only `demo`, `ask` and tests may use it."""

import os
from collections.abc import Collection

from worker.sandbox.base import CommandResult, SandboxSpec
from worker.sandbox.process import run_process
from worker.settings import WorkerSettings


class UnconfinedEngine:
    name = "none"
    limits = "time and output only; commands can reach your files and the network"

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings

    def open(self, spec: SandboxSpec) -> "_Unconfined":
        return _Unconfined(spec, self._settings)

    async def existing(self) -> Collection[str]:
        return ()

    async def remove(self, names: Collection[str]) -> None:
        """Nothing is ever left to remove."""

    async def close(self) -> None:
        """Holds nothing open."""


class _Unconfined:
    def __init__(self, spec: SandboxSpec, settings: WorkerSettings) -> None:
        self._spec = spec
        self._settings = settings

    async def run(self, command: str, seconds: float) -> CommandResult:
        spec = self._spec
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(spec.scratch),
            "SCRATCH": str(spec.scratch),
        }
        if spec.git_dir:
            env |= {"GIT_DIR": str(spec.git_dir), "GIT_WORK_TREE": str(spec.files)}
        argv = ["/bin/sh", "-c", command]
        return await run_process(
            argv, cwd=spec.files, env=env, seconds=seconds, output_bytes=self._settings.output_bytes
        )

    async def close(self) -> None:
        """Each command's processes end with it."""
