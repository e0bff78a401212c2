"""Answers a sandbox in a registry's place: reads only, of packages only, and with no credential in an answer."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AsyncExitStack
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from adapters.hostnames import Target
from worker.network.allowlist import Denied, Unreachable
from worker.network.egress import Egress
from worker.network.http import Link
from worker.network.http_relay import Peer, path_of
from worker.network.registries.fetcher import Fetcher, whole
from worker.network.registries.upstream import Location

# Not Range, with which a credential in an answer could be read in pieces too small to recognise.
_ASKED = {b"accept", b"user-agent"}
_ANSWERED = ("content-type", "content-length", "content-disposition", "cache-control", "last-modified", "retry-after")
_LINGER_SECONDS = 1


class Gateway:
    """For one connection from a sandbox."""

    def __init__(
        self,
        egress: Egress,
        fetcher: Fetcher,
        client: Peer,
        count: Callable[[int], None],
        is_crowded: Callable[[], bool],
    ) -> None:
        self._egress = egress
        self._client = client
        self._count = count
        self._is_crowded = is_crowded  # whether other connections wait for this one to end
        self._defaults = egress.allowlist.defaults
        self._listed = sorted((each.upstream for each in egress.allowlist.registries), key=lambda each: -len(each.url))
        self._fetcher = fetcher

    async def serve(self, target: Target, scheme: str, request: h11.Request | None) -> None:
        """Every request of the connection, each checked by itself. Raises Denied and Unreachable."""
        while request:
            try:
                async with AsyncExitStack() as exits:
                    await self._answer(request, await self._admit(target, scheme, request), exits)
            except Unreachable:
                self._egress.had_outage = True
                raise
            request = await self._next_request()

    async def _next_request(self) -> h11.Request | None:
        client = self._client
        if not isinstance(await client.receive(), h11.EndOfMessage) or client.http.our_state is not h11.DONE:
            return None
        client.http.start_next_cycle()
        waiting = asyncio.create_task(client.request())
        try:
            while not (await asyncio.wait([waiting], timeout=_LINGER_SECONDS))[0]:
                if self._is_crowded():
                    return None
            return waiting.result()
        finally:
            waiting.cancel()
            await asyncio.gather(waiting, return_exceptions=True)

    async def _admit(self, target: Target, scheme: str, request: h11.Request) -> Location:
        if request.method not in (b"GET", b"HEAD"):
            raise Denied(f"{target} is a registry, which can only be read")
        listed = [each for each in self._listed if each.target == target]
        scheme = urlsplit(listed[0].url).scheme if listed else scheme
        url = str(Link.parse(f"{scheme}://{target}{path_of(request).decode()}"))
        location = next((Location(each, url) for each in listed if each.covers(url)), None)
        if not location and self._defaults:
            location = await self._defaults.locate(url, self._fetcher.read_page)
        if location and location.upstream.problem:
            raise Denied(location.upstream.problem)
        if location:
            return location
        if not listed:
            raise Denied(f"{target} is read only for packages, and {urlsplit(url).path[:200]} is none that it lists")
        below = " or ".join(each.url for each in listed)
        raise Denied(f"only what lies below {below} can be read; if its files lie elsewhere, shorten its url")

    async def _answer(self, request: h11.Request, location: Location, exits: AsyncExitStack) -> None:
        method, asked = request.method.decode(), {name: value for name, value in request.headers if name in _ASKED}
        if not location.is_redirect:
            answer, location = await self._fetcher.open(method, location, asked, exits)
        if location.is_redirect:
            return await self._send(HTTPStatus.FOUND, {"location": location.url, "content-length": "0"})
        if answer.status != HTTPStatus.OK:  # an error page can quote the request, in any encoding
            return await self._send(answer.status, {"content-length": "0"})
        headers = {name: answer.headers[name] for name in _ANSWERED if name in answer.headers}
        body = self._counted(answer.body) if method == "GET" else None
        if body and self._defaults and self._defaults.names_files(location):
            page = await self._defaults.learn(location, await whole(body, location.upstream))
            body, headers["content-length"] = _as_stream(page), str(len(page))
        return await self._send(answer.status, headers, body)

    async def _send(self, status: int, headers: dict[str, str], body: AsyncIterator[bytes] | None = None) -> None:
        shown = [(name.encode(), _masked(value.encode(), self._fetcher.secrets)) for name, value in headers.items()]
        if self._is_crowded():
            shown.append((b"connection", b"close"))
        await self._client.send(h11.Response(status_code=status, headers=shown))
        if body:
            async for chunk in without_secrets(body, self._fetcher.secrets):
                await self._client.send(h11.Data(chunk))
        await self._client.send(h11.EndOfMessage())

    async def _counted(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for chunk in body:
            self._count(len(chunk))
            yield chunk
            await asyncio.sleep(0)


async def without_secrets(body: AsyncIterator[bytes], secrets: Sequence[bytes]) -> AsyncIterator[bytes]:
    """Holds back the end of each chunk, where a secret may have begun."""
    held, reach = b"", max(map(len, secrets), default=1) - 1
    async for chunk in body:
        text = _masked(held + chunk, secrets)
        safe = max(len(text) - reach, 0)
        held = text[safe:]
        yield text[:safe]
    yield held


async def _as_stream(page: bytes) -> AsyncIterator[bytes]:
    yield page


def _masked(content: bytes, secrets: Collection[bytes]) -> bytes:
    for secret in secrets:
        content = content.replace(secret, b"*" * len(secret))  # as long, so that Content-Length holds
    return content
