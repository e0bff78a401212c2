"""The host's end of a sandbox's way out: an HTTP proxy on Unix sockets that keeps to the allowlist."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

import h11

from adapters.hostnames import Target, address_of
from worker.network.allowlist import Denied, Unreachable
from worker.network.connection import Connection, TlsConnection, connect, exchange
from worker.network.egress import Egress, Way
from worker.network.http_relay import Peer, destination, relay

if TYPE_CHECKING:
    from worker.network.registries.fetcher import Fetcher

_BACKLOG = 1024
_MAX_SOCKET_PATH = 100
_PAUSE_SECONDS = 0.1
# Node 24 drops a new connection on which bytes wait before it has sent its request, even those of the TLS handshake.
# No real server answers that soon. pnpm then waits ten seconds, or a minute, before it tries again.
_HANDSHAKE_DELAY_SECONDS = 0.05
_MALFORMED = "the proxy takes only well-formed requests for http:// URLs, and CONNECT that carries TLS or HTTP"
_TLS_HANDSHAKE = b"\x16"
_MAX_HELLO_BYTES = 65_536


class Proxy:
    def __init__(self, egress: Egress) -> None:
        self._egress = egress
        self._slots = asyncio.Semaphore(egress.settings.connections)
        self._fetcher: Fetcher | None = None

    @property
    def fetcher(self) -> "Fetcher":
        from worker.network.registries.fetcher import Fetcher

        self._fetcher = self._fetcher or Fetcher(self._egress)
        return self._fetcher

    def is_crowded(self) -> bool:
        return self._slots.locked()

    @asynccontextmanager
    async def listening(self, path: Path, only: Target | None = None) -> AsyncIterator[None]:
        """With `only`, the socket stands for that one server, and its clients need not know of a proxy."""
        tasks: set[asyncio.Task[None]] = set()
        with socket.socket(socket.AF_UNIX) as listener:
            _bind(listener, path)
            listener.listen(_BACKLOG)
            listener.setblocking(False)
            tasks.add(asyncio.create_task(self._accept(listener, only, tasks)))
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                if fetcher := self._fetcher:
                    self._fetcher = None
                    await fetcher.aclose()

    async def _accept(self, listener: socket.socket, only: Target | None, tasks: set[asyncio.Task[None]]) -> None:
        def finish(connection: socket.socket, task: asyncio.Task[None]) -> None:
            connection.close()
            tasks.discard(task)
            self._slots.release()

        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # the daemon is out of descriptors
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            with ExitStack() as unserved:
                unserved.enter_context(connection)
                await self._slots.acquire()
                unserved.pop_all()
            task = asyncio.create_task(self._serve(connection, only))
            task.add_done_callback(partial(finish, connection))
            tasks.add(task)

    async def _serve(self, connection: socket.socket, only: Target | None) -> None:
        settings = self._egress.settings
        with suppress(OSError):  # either side may hang up at any moment, and a timeout is one of these too
            async with asyncio.timeout(settings.connection_seconds) as whole, asyncio.timeout(None) as idle:
                await _ClientHandler(self._egress, connection, idle, self).serve(only)
        if whole.expired():
            self._egress.refuse(f"a connection reached the time limit of {settings.connection_seconds:g} seconds")


class _ClientHandler:
    """One connection from a sandbox, which reaches one server at most."""

    def __init__(self, egress: Egress, connection: socket.socket, idle: asyncio.Timeout, proxy: Proxy) -> None:
        self._proxy = proxy
        self._egress = egress
        self._idle = idle
        self._client = Connection(connection, partial(self._count, "upload"))
        self._peer = Peer(self._client, h11.SERVER)

    async def serve(self, only: Target | None) -> None:
        try:
            self._count("download", 0)
            request = None if only else await self._peer.request()
            target = destination(request) if request else only
            assert target
            if self._egress.allowlist.is_registry(target):
                await self._read_registry(request, target)
            else:
                await self._pass_on(request, target)
        except Denied as denial:
            self._egress.refuse(str(denial))
            await self._peer.reject(HTTPStatus.FORBIDDEN, str(denial))
        except Unreachable as failure:
            self._egress.tell(str(failure))
            await self._peer.reject(HTTPStatus.BAD_GATEWAY, str(failure))
        except (ValueError, h11.ProtocolError) as error:
            if isinstance(error, ValueError) or self._peer.http.their_state is h11.ERROR:
                self._egress.refuse(_MALFORMED)
                await self._peer.reject(HTTPStatus.BAD_REQUEST, _MALFORMED)
            else:
                await self._peer.reject(HTTPStatus.BAD_GATEWAY, "the server's answer is broken")

    async def _pass_on(self, request: h11.Request | None, target: Target) -> None:
        with await connect(target, await self._egress.allowlist.route(target)) as connection:
            await self._egress.before_download(target)
            upstream = Connection(connection, partial(self._count, "download"))
            if request is None or request.method == b"CONNECT":
                await self._tunnel(await self._open_tunnel(request), upstream, target)
            else:
                await relay(request, self._peer, upstream, target)

    async def _read_registry(self, request: h11.Request | None, target: Target) -> None:
        from worker.network.registries.gateway import Gateway

        scheme = "http"
        if request is None or request.method == b"CONNECT":
            start = await self._open_tunnel(request)
            if start.startswith(_TLS_HANDSHAKE):
                from worker.network.registries.certificates import server_context_for

                await asyncio.sleep(_HANDSHAKE_DELAY_SECONDS)
                scheme, self._peer = (
                    "https",
                    Peer(TlsConnection(self._client, server_context_for(target.host), start), h11.SERVER),
                )
            else:
                self._peer = Peer(self._client, h11.SERVER, start)
            request = await self._peer.request()
        count = partial(self._count, "download")
        gateway = Gateway(self._egress, self._proxy.fetcher, self._peer, count, self._proxy.is_crowded)
        await gateway.serve(target, scheme, request)

    async def _open_tunnel(self, request: h11.Request | None) -> bytes:
        """Returns the first bytes that the client sends through it."""
        if request is None:
            return await self._client.read()
        await self._peer.send(h11.Response(status_code=200, reason=b"Connected", headers=[]))
        return self._peer.http.trailing_data[0] or await self._client.read()

    async def _tunnel(self, start: bytes, upstream: Connection, target: Target) -> None:
        """Carries only what can be held to the target's name."""
        if start.startswith(_TLS_HANDSHAKE):
            await upstream.write(await _checked_hello(self._client, start, target))
            await exchange(self._client.copy_to(upstream), upstream.copy_to(self._client))
        elif start:
            self._peer = Peer(self._client, h11.SERVER, start)
            await relay(await self._peer.request(), self._peer, upstream, target)

    def _count(self, way: Way, size: int) -> None:
        if not self._idle.expired():
            self._idle.reschedule(asyncio.get_running_loop().time() + self._egress.settings.idle_seconds)
        self._egress.spend(way, size)


def _bind(listener: socket.socket, path: Path) -> None:
    """A socket's path is limited to about 100 bytes, which a workspace's easily exceeds."""
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        is_short = len(os.fsencode(path)) <= _MAX_SOCKET_PATH
        listener.bind(str(path) if is_short else f"/proc/self/fd/{folder}/{path.name}")
    finally:
        os.close(folder)


async def _checked_hello(client: Connection, start: bytes, target: Target) -> bytes:
    """Reads on to the end of the client's greeting, and returns all of it if it names `target`.

    One address often serves many sites, so the address alone does not say which is asked for.
    """
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _connection, name, _context: names.append(name)
    # OpenSSL only does the parsing: with no certificate it gives up after the greeting, and its answer goes nowhere.
    parser = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    hello = chunk = start
    with suppress(ssl.SSLError):
        while chunk and len(hello) <= _MAX_HELLO_BYTES:
            incoming.write(chunk)
            with suppress(ssl.SSLWantReadError):
                parser.do_handshake()
            chunk = await client.read()
            hello += chunk
    # A client names no site when it is given an address.
    expected = (target.host, "") if address_of(target.host) else (target.host,)
    if not names or (names[0] or "").lower().removesuffix(".") not in expected:
        raise Denied(f"a TLS connection to {target} did not ask for that host")
    return hello
