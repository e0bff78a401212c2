"""One end of a proxied connection, and moving bytes between two."""

import asyncio
import os
import socket
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from adapters.hosts import Address, Target
from worker.web.allowlist import Unreachable

_CHUNK = 65_536
_CONNECT_SECONDS = 10


class Wire:
    def __init__(self, connection: socket.socket, on_read: Callable[[int], None]) -> None:
        self.connection = connection
        self._on_read = on_read
        self._loop = asyncio.get_running_loop()

    async def read(self) -> bytes:
        await asyncio.sleep(0)  # a socket that always has data would never let other tasks run
        chunk = await self._loop.sock_recv(self.connection, _CHUNK)
        self._on_read(len(chunk))
        return chunk

    async def write(self, data: bytes | None) -> None:
        if data:
            await self._loop.sock_sendall(self.connection, data)

    async def pour_into(self, other: "Wire") -> None:
        while chunk := await self.read():
            await other.write(chunk)
        other.connection.shutdown(socket.SHUT_WR)


async def connect(target: Target, addresses: Sequence[Address]) -> socket.socket:
    cause = "no answer"
    for address in addresses:
        try:
            return await _connect(address, target.port)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else cause
    raise Unreachable(f"{target} could not be reached ({cause})")


async def _connect(address: Address, port: int) -> socket.socket:
    connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(_CONNECT_SECONDS):
            await asyncio.get_running_loop().sock_connect(connection, (str(address), port))
    except BaseException:
        connection.close()
        raise
    return connection


async def exchange(sending: Coroutine[Any, Any, None], receiving: Coroutine[Any, Any, None]) -> None:
    """Runs both until the answer is complete. A server may answer, and hang up, before it has heard everything."""
    sender, receiver = asyncio.create_task(sending), asyncio.create_task(receiving)
    try:
        await asyncio.wait([sender, receiver], return_when=asyncio.FIRST_COMPLETED)
        if sender.done() and not isinstance(sender.exception(), BrokenPipeError | ConnectionResetError):
            sender.result()
        await receiver
    finally:
        sender.cancel()
        receiver.cancel()
        await asyncio.gather(sender, receiver, return_exceptions=True)
