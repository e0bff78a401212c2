"""Runs a command as a process group on the host."""

import asyncio
import os
import signal
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path

from worker.sandbox.base import SandboxError
from worker.sandbox.supervision import Command

_CHUNK = 65_536
_SECONDS_TO_STOP = 5


async def run_process(
    argv: Sequence[str],
    command: Command,
    *,
    cwd: Path,
    env: Mapping[str, str],
    stop_signal: signal.Signals,
    stderr: int = asyncio.subprocess.STDOUT,
    pass_fds: Collection[int] = (),
) -> int:
    """Returns the exit code as a shell would give it."""
    loop = asyncio.get_running_loop()
    # A pipe of our own: with one of asyncio's, wait() also waits for every child that holds it open.
    reader, writer = open_pipe()

    def read() -> bool:
        chunk = reader.read(_CHUNK)
        if chunk and not command.printed(chunk):
            loop.remove_reader(reader)
            return False
        return bool(chunk)

    with reader, writer:
        try:
            # On the loop's thread, never an executor's: a parent-death signal fires when the spawning thread ends.
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=cwd,
                env=env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=writer,
                stderr=stderr,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        except OSError as error:
            raise SandboxError(f"the command could not be started ({error})") from error
        exited = asyncio.create_task(process.wait())
        loop.add_reader(reader, read)
        try:
            await command.wait(exited)
        finally:
            loop.remove_reader(reader)
            if not exited.done():
                _signal_group(process.pid, stop_signal)
                await asyncio.wait([exited], timeout=_SECONDS_TO_STOP)
            _signal_group(process.pid, signal.SIGKILL)
            code = await process.wait()
        while read():
            pass
    return code if code >= 0 else 128 - code


def open_pipe() -> tuple[FileIO, FileIO]:
    """The end to read, which never blocks, and the end to write."""
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    return FileIO(reader, "r"), FileIO(writer, "w")


def _signal_group(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
        os.killpg(group, number)
