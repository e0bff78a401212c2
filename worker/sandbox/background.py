"""Commands that run on in sandboxes of their own, while their output is read piece by piece."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from adapters.disk import DiskFull
from adapters.screen import Screen
from tickets.db.ledger import Refusal
from worker.sandbox.base import CommandResult, Sandbox, SandboxError
from worker.sandbox.output import Output

_UNREAD_BYTES = 1_000_000
MAX_RUNNING = 4
"""Tools: the background commands of one worker at once."""
MAX_SECONDS = 7_200
"""Tools: one background command."""
_MAX_KEPT = 16  # with their unread output


class Background:
    def __init__(self, sandbox: Sandbox, command: str, seconds: float) -> None:
        self.result: CommandResult | None = None
        self.failure: str | None = None  # why its sandbox could not run it
        self._sandbox = sandbox
        self._started = time.monotonic()
        self._unread = Output(_UNREAD_BYTES)
        self._screen = Screen()
        self._has_unread = False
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
            self._unread.add(self._screen.take(is_last=not self.is_running).encode())
            unread, self._unread, self._has_unread = self._unread, Output(_UNREAD_BYTES), False
        return unread.text()

    async def wait(self, seconds: float) -> None:
        await asyncio.wait([self._task], timeout=seconds)

    async def has_printed(self, seconds: float) -> bool:
        """Waits for unread output. False if the command ends, or the time passes, without any."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.is_running and not self._has_unread:
                    await self._changed.wait()
                    self._changed.clear()
        return self._has_unread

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
            self._unread.add(self._screen.add(chunk).encode())
            self._has_unread = True
        self._loop.call_soon_threadsafe(self._changed.set)


class Backgrounds:
    """One run's, by number, and which of them ended without the model's knowing."""

    def __init__(self, folder: Path) -> None:
        # Holds an empty file for each command that the model believes to be running. On disk, to outlast a crash.
        self._folder = folder
        self._commands: dict[int, Background] = {}
        self._last = 0

    @property
    def running(self) -> list[int]:
        return [number for number, each in self._commands.items() if each.is_running]

    async def start(self, start: Callable[[str, str, float], Awaitable[Background]], command: str) -> int:
        running = self.running
        if len(running) >= MAX_RUNNING:
            raise Refusal(f"At most {MAX_RUNNING} can run at once. Stop one of {', '.join(map(str, running))} first.")
        if len(self._commands) >= _MAX_KEPT:
            self.mark_seen(oldest := min(self._commands.keys() - running))
            del self._commands[oldest]
        number = self._last + 1
        self._commands[number] = await start(f"background-{number}", command, MAX_SECONDS)
        self._last = number
        self._folder.mkdir(exist_ok=True)
        (self._folder / str(number)).touch()
        return number

    def get(self, number: int) -> Background:
        if number not in self._commands:
            known = ", ".join(map(str, self._commands)) or "none"
            raise Refusal(f"This turn has no background command {number}. It has: {known}.")
        return self._commands[number]

    def mark_seen(self, number: int) -> None:
        (self._folder / str(number)).unlink(missing_ok=True)

    def news(self) -> str | None:
        lines = []
        for number in sorted(int(mark.name) for mark in self._folder.glob("*") if mark.name.isdecimal()):
            command = self._commands.get(number)
            if command is None or not command.is_running:
                self.mark_seen(number)
                how = ending_of(command) if command else "killed when your last turn ended"
                lines.append(f"Background command {number} is over: {how}.")
        return " ".join(lines) or None


def ending_of(command: Background) -> str:
    return command.result.ending if command.result else f"not run, because {command.failure}"
