"""Passes on one plain HTTP request. Both connections end with its answer, so no second request goes unchecked."""

from collections.abc import Iterable
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from adapters.hostnames import Target
from worker.network.connection import Connection, exchange

_HOP_BY_HOP = {b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"upgrade"}
# Each of these can make a server, or a proxy before it, pick another site.
_NAMES_A_SITE = {b"host", b"forwarded", b"x-forwarded-host", b"x-forwarded-server", b"x-host", b"x-original-host"}
_CLOSE = (b"Connection", b"close")


class Peer:
    def __init__(self, connection: Connection, role: type[h11.CLIENT] | type[h11.SERVER], start: bytes = b"") -> None:
        """`role` is the proxy's own towards this peer."""
        self.connection = connection
        self.http = h11.Connection(role)
        if start:
            self.http.receive_data(start)

    async def receive(self) -> h11.Event:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.connection.read())
        if not isinstance(event, h11.Event) or isinstance(event, h11.ConnectionClosed):
            raise ConnectionAbortedError
        return event

    async def request(self) -> h11.Request:
        request = await self.receive()
        assert isinstance(request, h11.Request)
        return request

    async def send(self, event: h11.Event) -> None:
        await self.connection.write(self.http.send(event))

    async def pass_body(self, other: "Peer") -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())

    async def reject(self, status: HTTPStatus, why: str) -> None:
        """The status line has the reason too, because that is all that most clients show of a failed CONNECT."""
        if self.http.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            text = f"Signalbox: {why}".encode("ascii", "replace")
            head = b"HTTP/1.1 %d %b\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
            await self.connection.write(head % (status, text, len(text) + 1) + text + b"\n")


def destination(request: h11.Request) -> Target:
    """Raises ValueError. The Host header has no say."""
    if request.method == b"CONNECT":
        return Target.parse(request.target.decode(), 443)
    url = urlsplit(request.target.decode())
    if url.scheme != "http":
        raise ValueError("not an http:// URL")
    return Target.parse(url.netloc.rpartition("@")[2], 80)


async def relay(request: h11.Request, client: Peer, upstream: Connection, target: Target) -> None:
    server = Peer(upstream, h11.CLIENT)
    host = (b"Host", (target.bare if target.port == 80 else str(target)).encode())
    headers = [host, *_passed_on(request.headers.raw_items(), _NAMES_A_SITE), _CLOSE]
    await server.send(h11.Request(method=request.method, target=path_of(request), headers=headers))

    async def answer() -> None:
        while not isinstance(response := await server.receive(), h11.Response):
            if request.http_version == b"1.1":
                await client.send(response)  # such as "100 Continue"
        headers = [*_passed_on(response.headers.raw_items()), _CLOSE]
        await client.send(h11.Response(status_code=response.status_code, reason=response.reason, headers=headers))
        await server.pass_body(client)

    await exchange(client.pass_body(server), answer())


def path_of(request: h11.Request) -> bytes:
    if request.method == b"CONNECT":
        raise ValueError("a tunnel in a tunnel")
    if request.target.startswith(b"/"):
        return request.target
    url = urlsplit(request.target)
    return (url.path if url.path.startswith(b"/") else b"/") + (b"?" + url.query if url.query else b"")


def _passed_on(headers: list[tuple[bytes, bytes]], unwanted: Iterable[bytes] = ()) -> list[tuple[bytes, bytes]]:
    dropped = {*_HOP_BY_HOP, *unwanted}
    if any(name.lower() == b"transfer-encoding" for name, _ in headers):
        dropped.add(b"content-length")  # with both, the two sides could disagree on where the body ends
    return [(name, value) for name, value in headers if name.lower() not in dropped]
