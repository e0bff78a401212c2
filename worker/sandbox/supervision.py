"""Ends a command on time, output, cancellation or close, and waits until it is really over."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from adapters.disk import MB
from adapters.screen import Screen
from worker.sandbox.base import CommandResult, Listener, SandboxError
from worker.sandbox.output import Output
from worker.settings import WorkerSettings

T = TypeVar("T")

_WHOLE_BYTES = 4_000_000


class Command:
    """One command in flight: what it has printed, and whether it has to end."""

    def __init__(self, text: str, seconds: float, settings: WorkerSettings, listener: Listener | None = None) -> None:
        self.text = text
        self.seconds = seconds
        self.ended_by: str | None = None
        self._listener = listener
        self._screen = Screen()
        self._size = 0
        self._output = Output(settings.output_bytes)
        self._whole = Output(_WHOLE_BYTES)
        self._output_mb = settings.output_mb
        self._loop = asyncio.get_running_loop()
        self._over = asyncio.Event()

    def printed(self, chunk: bytes) -> bool:
        """Returns whether to go on reading. Safe to call from the thread that reads."""
        self._size += len(chunk)
        if self._listener:
            self._output.add(chunk)
            self._listener(chunk)
        else:
            self._keep(self._screen.add(chunk))
        if self._size <= self._output_mb * MB:
            return True
        self.end(f"the output limit of {self._output_mb} MB")
        return False

    def end(self, reason: str) -> None:
        self.ended_by = self.ended_by or reason
        self._loop.call_soon_threadsafe(self._over.set)

    async def wait(self, exited: asyncio.Future[Any]) -> None:
        """Returns once the command has exited, or has to be killed."""
        exited.add_done_callback(lambda _: self._over.set())
        try:
            await asyncio.wait_for(self._over.wait(), self.seconds)
        except TimeoutError:
            self.end(f"the time limit of {self.seconds:g} seconds")

    async def prepare(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs slow work that is safe to abandon, and abandons it if the command is ended meanwhile."""
        working, over = asyncio.create_task(work), asyncio.create_task(self._over.wait())
        try:
            await asyncio.wait([working, over], return_when=asyncio.FIRST_COMPLETED)
            if working.done():
                working.result()
        finally:
            working.cancel()
            over.cancel()

    def result(self, exit_code: int | None, limit: str | None = None) -> CommandResult:
        ended_by = self.ended_by or limit
        self._keep(self._screen.take())
        return CommandResult(self._output.text(), None if ended_by else exit_code, ended_by, self._whole.text())

    def _keep(self, shown: str) -> None:
        encoded = shown.encode()
        self._output.add(encoded)
        self._whole.add(encoded)


class Runner(Protocol):
    """An engine's half of a sandbox. Its calls never overlap, and a caller's cancellation never reaches them."""

    async def run(self, command: Command) -> CommandResult: ...

    async def release(self) -> None: ...


class Supervised:
    def __init__(self, runner: Runner, settings: WorkerSettings) -> None:
        self._runner = runner
        self._settings = settings
        self._one_at_a_time = asyncio.Lock()
        self._latest: Command | None = None
        self._closed = False

    async def run(self, command: str, seconds: float, listener: Listener | None = None) -> CommandResult:
        async with self._one_at_a_time:
            if self._closed:
                raise SandboxError("the sandbox is closed; open a new one")
            self._latest = running = Command(command, seconds, self._settings, listener)
            return await to_completion(self._runner.run(running), on_cancel=lambda: running.end("cancellation"))

    def end(self, reason: str) -> None:
        if self._latest:
            self._latest.end(reason)

    async def close(self) -> None:
        self._closed = True
        self.end("the closing of its sandbox")
        await to_completion(self._release())

    async def _release(self) -> None:
        async with self._one_at_a_time:
            self._latest = None
            await self._runner.release()


async def to_completion(work: Coroutine[Any, Any, T], on_cancel: Callable[[], None] = lambda: None) -> T:
    """Holds cancellation back until `work` is done: a clean-up that is cut short leaves processes running."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        on_cancel()
        while not task.done():
            with suppress(asyncio.CancelledError, SandboxError):
                await asyncio.shield(task)
        raise
