"""Running one host process under a time limit and an output limit."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from worker.sandbox.base import CommandResult


class Output:
    """Keeps the head and the tail of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = b""
        self._tail = b""
        self.size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-self._half :]

    def text(self) -> str:
        missing = self.size - len(self._head) - len(self._tail)
        gap = f"\n[… {missing:,} bytes left out …]\n".encode() if missing else b""
        return (self._head + gap + self._tail).decode(errors="replace")


async def run_process(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], seconds: float, output_bytes: int
) -> CommandResult:
    process = await asyncio.create_subprocess_exec(
        *argv,
        cwd=cwd,
        env=env,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    output = Output(output_bytes)
    try:
        async with asyncio.timeout(seconds):
            while chunk := await process.stdout.read(65_536):
                output.add(chunk)
            return CommandResult(output.text(), await process.wait())
    except TimeoutError:
        return CommandResult(output.text(), None, f"the time limit of {seconds:g} seconds")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
