"""One end of a proxied connection, and moving bytes between two."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable, Coroutine
from typing import Any

from adapters.hostnames import Address, Target
from worker.network.allowlist import Route, Unreachable, addresses_of
from worker.network.company_proxy import CompanyProxy

_CHUNK = 65_536
_CONNECT_SECONDS = 10


class Connection:
    def __init__(self, connection: socket.socket, on_read: Callable[[int], None]) -> None:
        self.socket = connection
        self._on_read = on_read
        self._loop = asyncio.get_running_loop()

    async def read(self) -> bytes:
        await asyncio.sleep(0)  # a socket that always has data would never let other tasks run
        chunk = await self._loop.sock_recv(self.socket, _CHUNK)
        self._on_read(len(chunk))
        return chunk

    async def write(self, data: bytes | None) -> None:
        if data:
            await self._loop.sock_sendall(self.socket, data)

    async def copy_to(self, other: "Connection") -> None:
        while chunk := await self.read():
            await other.write(chunk)
        other.socket.shutdown(socket.SHUT_WR)


class TlsConnection(Connection):
    """The server's end of TLS, over a connection on which the client's greeting has begun with `start`."""

    def __init__(self, plain: Connection, context: ssl.SSLContext, start: bytes) -> None:
        super().__init__(plain.socket, plain._on_read)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._incoming.write(start)
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    async def read(self) -> bytes:
        while True:
            try:
                return self._tls.read(_CHUNK)  # which also does the handshake
            except ssl.SSLWantReadError:
                await super().write(self._outgoing.read())
            if not (chunk := await super().read()):
                return b""
            self._incoming.write(chunk)

    async def write(self, data: bytes | None) -> None:
        if data:
            self._tls.write(data)
            await super().write(self._outgoing.read())


async def connect(target: Target, route: Route) -> socket.socket:
    cause = "no answer"
    for address in await addresses_of(route.proxy.target) if route.proxy else route.addresses:
        try:
            return await _connect(address, target, route.proxy)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else str(error) or cause
    raise Unreachable(f"{target} could not be reached{' through https_proxy' if route.proxy else ''} ({cause})")


async def _connect(address: Address, target: Target, proxy: CompanyProxy | None) -> socket.socket:
    port = proxy.target.port if proxy else target.port
    connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(_CONNECT_SECONDS):
            await asyncio.get_running_loop().sock_connect(connection, (str(address), port))
            if proxy:
                await proxy.tunnel(connection, target)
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
