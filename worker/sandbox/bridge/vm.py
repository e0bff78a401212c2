"""The bridge for an engine in a virtual machine, which no Unix socket crosses. It runs over a command's own stream."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from adapters.text import one_line
from worker.sandbox.base import SandboxError, VmNetwork
from worker.sandbox.bridge import multiplexer
from worker.sandbox.bridge.multiplexer import Multiplexer


class VmBridge:
    def __init__(self, sockets: Mapping[int, Path]) -> None:
        self._sockets = sockets  # the proxy's, by the port that stands for each
        self._task: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None and not self._task.done()

    async def start(self, network: VmNetwork, seconds: float) -> None:
        script = await asyncio.to_thread(Path(multiplexer.__file__).read_text)
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._run(network, script, ready))
        await asyncio.wait([ready, self._task], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            cause = self._task.exception() if self._task.done() else "it said nothing"
            raise SandboxError(
                "egress from an engine in a virtual machine needs python3 in worker.image, and it did not start "
                f"({one_line(str(cause), 200)}); use an image that has Python 3.8 or later"
            )

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)

    async def _run(self, network: VmNetwork, script: str, ready: asyncio.Future[None]) -> None:
        connections: set[asyncio.Task[None]] = set()
        async with network.run_program(["python3", "-I", "-S", "-c", script, *map(str, self._sockets)]) as stream:
            mux = Multiplexer(stream.output, stream.write)
            try:
                await mux.receive()
                ready.set_result(None)
                while True:
                    _, number, port = await mux.receive()
                    mux.expect(number)
                    connections.add(
                        connection := asyncio.create_task(self._forward(mux, number, self._sockets[int(port)]))
                    )
                    connection.add_done_callback(connections.discard)
            except EOFError:
                raise SandboxError(stream.errors() or "it ended") from None
            finally:
                for connection in connections:
                    connection.cancel()
                await asyncio.gather(*connections, return_exceptions=True)

    async def _forward(self, mux: Multiplexer, number: int, path: Path) -> None:
        with suppress(OSError):  # the stream has ended, which `_run` notices too
            try:
                reader, writer = await asyncio.open_unix_connection(path)
            except OSError:
                await mux.close_channel(number)
            else:
                await mux.join(number, reader, writer)
