"""A command that runs on in a sandbox of its own, while its output is read piece by piece."""

import asyncio
import codecs
import threading
import time
from contextlib import suppress

from adapters.disk import DiskFull
from worker.sandbox.base import CommandResult, Sandbox, SandboxError
from worker.sandbox.output import Output

_UNREAD_BYTES = 1_000_000


class Background:
    def __init__(self, sandbox: Sandbox, command: str, seconds: float) -> None:
        self.result: CommandResult | None = None
        self.failure: str | None = None  # why its sandbox could not run it
        self._sandbox = sandbox
        self._started = time.monotonic()
        self._unread = Output(_UNREAD_BYTES)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a read can fall inside a character
        self._reading = threading.Lock()
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._task = asyncio.create_task(self._run(command, seconds))
        self._task.add_done_callback(lambda _: self._changed.set())

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    @property
    def age(self) -> float:
        return time.monotonic() - self._started

    def take_output(self) -> str:
        """What it has printed since the last call."""
        with self._reading:
            unread, self._unread = self._unread, Output(_UNREAD_BYTES)
        return self._decoder.decode(unread.kept(), final=not self.is_running)

    async def wait(self, seconds: float) -> None:
        await asyncio.wait([self._task], timeout=seconds)

    async def has_printed(self, seconds: float) -> bool:
        """Waits for unread output. False if the command ends, or the time passes, without any."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.is_running and not self._unread.size:
                    await self._changed.wait()
                    self._changed.clear()
        return self._unread.size > 0

    async def stop(self) -> None:
        """Once this returns, nothing of it is left."""
        await self._sandbox.close()
        await asyncio.wait([self._task])

    async def _run(self, command: str, seconds: float) -> None:
        try:
            try:
                self.result = await self._sandbox.run(command, seconds, self._printed)
            finally:
                await self._sandbox.close()
        except (SandboxError, DiskFull) as error:
            self.failure = str(error)

    def _printed(self, chunk: bytes) -> None:
        with self._reading:
            self._unread.add(chunk)
        self._loop.call_soon_threadsafe(self._changed.set)
