"""`sandbox = "none"`: commands run as the operator. Only `demo`, `ask` and tests may use it."""

import os
import signal
import sys
from collections.abc import Collection
from pathlib import Path

from worker.sandbox.base import CommandResult, Network, Sandbox, SandboxSpec
from worker.sandbox.process import run_process
from worker.sandbox.supervision import Command, Supervised
from worker.sandbox.variables import EXEC_SHELL
from worker.settings import WorkerSettings

_REAPER = Path(__file__).with_name("reaper.py")


class UnconfinedEngine:
    name = "none"
    limits = "time and output only; commands can reach your files and the network"

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings

    def open(self, spec: SandboxSpec) -> Sandbox:
        return Supervised(_Unconfined(spec), self._settings)

    async def network(self, spec: SandboxSpec) -> Network:
        return self  # every command is on the host's

    async def existing(self) -> Collection[str]:
        return ()

    async def remove(self, names: Collection[str]) -> None:
        """Nothing is ever left to remove."""

    async def close(self) -> None:
        """Holds nothing open."""


class _Unconfined:
    def __init__(self, spec: SandboxSpec) -> None:
        self._spec = spec

    async def run(self, command: Command) -> CommandResult:
        spec = self._spec
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(spec.scratch),
            "SCRATCH": str(spec.scratch),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if spec.repos:
            env["REPOS"] = str(spec.repos)
        argv = [sys.executable, "-I", "-S", str(_REAPER), "/bin/sh", "-c", EXEC_SHELL, "sh", command.text]
        return command.result(await run_process(argv, command, cwd=spec.files, env=env, stop_signal=signal.SIGTERM))

    async def release(self) -> None:
        """Each command's processes end with it."""
