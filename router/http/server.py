"""The HTTP server: uvicorn, with the time-outs and the cap on connections that it lacks.

Anyone can connect and then say nothing. Such clients must not use up the daemon's file descriptors, or keep a real
delivery waiting.
"""

import asyncio
import resource
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import h11
import structlog
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from router.http.intake import READ_SECONDS

log = structlog.get_logger()

_MAX_CONNECTIONS = 512
"""HTTP: the connections to the daemon, or a quarter of its open files if that is fewer."""
_HEADER_SECONDS = 10
"""HTTP: the arrival of a request's headers."""
_DOWNLOAD_SECONDS = 600
# How long a client may take over its request while every connection is taken and others wait.
_CROWDED_SECONDS = 0.25
_SHUTDOWN_SECONDS = 10


class _Connection(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.since = self.loop.time()
        super().connection_made(transport)

    def on_response_complete(self) -> None:
        self.since = self.loop.time()
        super().on_response_complete()

    @property
    def patience(self) -> float | None:
        """How long the client has for its next move, or None if the next move is ours."""
        if self.transport.get_write_buffer_size():
            return _DOWNLOAD_SECONDS
        if self.conn.their_state is h11.SEND_BODY:
            return _HEADER_SECONDS + READ_SECONDS + 1  # the route answers 408 first
        return _HEADER_SECONDS if self.conn.their_state is h11.IDLE else None


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, listener: socket.socket, stopping: asyncio.Event) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=_Connection,
                ws="none",
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            )
        )
        self._listener = listener
        self._stopping = stopping
        self._opening: set[asyncio.Task[Any]] = set()

    @property
    def _cap(self) -> int:
        return min(_MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        await super().serve([])  # asyncio would accept without limit

    async def main_loop(self) -> None:
        """Uvicorn's own looks for a signal ten times a second, which is much of what an idle daemon would do."""
        with self._listener:
            self._listener.setblocking(False)
            self._listen()
            try:
                while not self._stopping.is_set():
                    await self.on_tick(0)  # renews the Date header
                    self._drop_slow_clients()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(1):
                            await self._stopping.wait()
            finally:
                asyncio.get_running_loop().remove_reader(self._listener)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon stops the server, and has more to do afterwards

    def _listen(self) -> None:
        if not self._stopping.is_set():
            asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        """Past the cap, callers wait in the kernel's queue, so a burst of real deliveries loses none."""
        loop = asyncio.get_running_loop()
        room = self._cap - len(self.server_state.connections) - len(self._opening)
        try:
            for _ in range(room):
                task = loop.create_task(loop.connect_accepted_socket(self._connection, self._listener.accept()[0]))
                self._opening.add(task)
                task.add_done_callback(self._opening.discard)
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:
            log.warning("http.not_accepted", error=error)
            room = 0
        if room <= 0:
            loop.remove_reader(self._listener)
            loop.call_later(_CROWDED_SECONDS / 5, self._make_room)

    def _connection(self) -> _Connection:
        return _Connection(self.config, self.server_state, {})

    def _make_room(self) -> None:
        if closed := self._drop_slow_clients(is_crowded=True):
            log.warning("http.crowded", connections=self._cap, slow_clients_dropped=closed)
        self._listen()

    def _drop_slow_clients(self, *, is_crowded: bool = False) -> int:
        now = asyncio.get_running_loop().time()
        slow = [
            each
            for each in self.server_state.connections
            if isinstance(each, _Connection)
            and (patience := each.patience)
            and now - each.since > (_CROWDED_SECONDS if is_crowded else patience)
        ]
        for each in slow:
            each.transport.abort()
        return len(slow)
