"""What the sandbox tests share: a workspace, and a way to tell from outside whether processes are alive."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from worker.sandbox.base import Engine, SandboxSpec
from worker.settings import WorkerSettings

SECRET = "planted-secret-value"
LONG = 120  # a time limit that no passing test reaches
SMALL = WorkerSettings(memory_mb=96, cpus=1, processes=40, file_mb=4, tmp_mb=2, output_mb=1, output_bytes=4000)

# Leaves a background child and one in a session of its own. Both hold stdout and the tripwire.
CHILDREN = """
exec 9>$SCRATCH/tripwire
sleep 300 &
setsid sh -c 'touch $SCRATCH/detached; exec sleep 300' &
until [ -e $SCRATCH/detached ]; do :; done
echo up >&9
"""

NOBODY = 65534


def workspace(root, name="T-1.1"):
    for folder in ("files", "scratch"):
        (root / folder).mkdir(parents=True)
    return SandboxSpec(name, root / "files", None, root / "scratch", writable=True)


@dataclass
class SandboxHarness:
    engine: Engine
    spec: SandboxSpec

    @asynccontextmanager
    async def open(self, **changes):
        sandbox = self.engine.open(replace(self.spec, **changes))
        try:
            yield sandbox
        finally:
            await sandbox.close()

    def run(self, *commands, seconds=LONG, **changes):
        """Runs the commands in one sandbox. Returns the result, or a list if there are several."""

        async def scenario():
            async with self.open(**changes) as sandbox:
                return [await sandbox.run(command, seconds) for command in commands]

        results = asyncio.run(scenario())
        return results if len(results) > 1 else results[0]


class Tripwire:
    """A named pipe in the scratch folder. It reads as ended only once every process that held it has died."""

    def __init__(self, scratch):
        os.mkfifo(scratch / "tripwire")
        self._fd = os.open(scratch / "tripwire", os.O_RDONLY | os.O_NONBLOCK)
        self._heard = b""

    def is_held(self):
        try:
            while chunk := os.read(self._fd, 100):
                self._heard += chunk
        except BlockingIOError:
            return True
        return False

    def was_set(self):
        self.is_held()
        return self._heard == b"up\n"

    def all_died(self):
        return self.was_set() and not self.is_held()

    def close(self):
        os.close(self._fd)


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"{condition} never came true"
        await asyncio.sleep(0.01)


def kill_a_daemon(settings, data_dir, spec, tripwire, *arguments):
    """Starts `doomed_daemon`, and kills it once its command is running."""
    command = [sys.executable, "-m", "tests.support.harnesses.sandbox_owner", settings.model_dump_json(), data_dir]
    with subprocess.Popen([*command, spec.files.parent, *arguments], cwd=Path(__file__).parents[3]) as daemon:
        try:
            asyncio.run(until(tripwire.was_set))
            assert tripwire.is_held()
        finally:
            daemon.kill()
