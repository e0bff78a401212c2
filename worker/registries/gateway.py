"""Answers a sandbox in a registry's place: reads only, of packages only, with the credential added here."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from adapters.hosts import Address, Target
from worker.registries import host
from worker.registries.defaults import Place
from worker.registries.upstream import Upstream
from worker.web.addresses import is_public
from worker.web.allowlist import Denied, Route, Unreachable
from worker.web.egress import Egress
from worker.web.http import Link, Session, Stream
from worker.web.pages import MAX_REDIRECTS
from worker.web.relay import Peer, path_of

# Not Range, with which a credential in an answer could be read in pieces too small to recognise.
_ASKED = {b"accept", b"user-agent"}
_ANSWERED = ("content-type", "content-length", "content-disposition", "cache-control", "last-modified", "retry-after")
_PAGE_TYPES = b"text/html, application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1"
_MAX_PAGE_MB = 64
_SHORTEST_SECRET = 8  # masking a shorter one would corrupt packages that hold those bytes by chance
_LINGER_SECONDS = 1


class Gateway:
    """For one connection from a sandbox."""

    def __init__(
        self, egress: Egress, client: Peer, count: Callable[[int], None], is_crowded: Callable[[], bool]
    ) -> None:
        self._egress = egress
        self._client = client
        self._count = count
        self._is_crowded = is_crowded  # whether other connections wait for this one to end
        self._defaults = egress.allowlist.defaults
        self._listed = sorted((each.upstream for each in egress.allowlist.registries), key=lambda each: -len(each.url))
        self._secrets: list[bytes] = []
        self._routes: dict[tuple[Upstream, Target], Route] = {}
        self._session = Session()

    async def serve(self, target: Target, scheme: str, request: h11.Request | None) -> None:
        """Every request of the connection, each checked by itself. Raises Denied and Unreachable."""
        async with self._session:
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

    async def _admit(self, target: Target, scheme: str, request: h11.Request) -> Place:
        if request.method not in (b"GET", b"HEAD"):
            raise Denied(f"{target} is a registry, which can only be read")
        listed = [each for each in self._listed if each.target == target]
        scheme = urlsplit(listed[0].url).scheme if listed else scheme
        url = str(Link.parse(f"{scheme}://{target}{path_of(request).decode()}"))
        place = next((Place(each, url) for each in listed if each.covers(url)), None)
        if not place and self._defaults:
            place = await self._defaults.locate(url, self._read_page)
        if place and place.upstream.problem:
            raise Denied(place.upstream.problem)
        if place:
            return place
        if not listed:
            raise Denied(f"{target} is read only for packages, and {urlsplit(url).path[:200]} is none that it lists")
        below = " or ".join(each.url for each in listed)
        raise Denied(f"only what lies below {below} can be read; if its files lie elsewhere, shorten its url")

    async def _answer(self, request: h11.Request, place: Place, exits: AsyncExitStack) -> None:
        method, asked = request.method.decode(), {name: value for name, value in request.headers if name in _ASKED}
        answer, place = (None, place) if place.is_redirect else await self._fetch(method, place, asked, exits)
        if answer is None or place.is_redirect:
            status = answer.status if answer else HTTPStatus.FOUND
            return await self._send(status, {"location": place.url, "content-length": "0"})
        if answer.status != HTTPStatus.OK:  # an error page can quote the request, in any encoding
            return await self._send(answer.status, {"content-length": "0"})
        headers = {name: answer.headers[name] for name in _ANSWERED if name in answer.headers}
        body = self._counted(answer.body) if method == "GET" else None
        if body and self._defaults and self._defaults.names_files(place):
            page = await _whole(body, place)
            await self._defaults.learn(place, page)
            body = _as_stream(page)
        return await self._send(answer.status, headers, body)

    async def _read_page(self, upstream: Upstream, url: str) -> tuple[bytes, str]:
        place = Place(upstream, url)
        for _ in range(MAX_REDIRECTS):
            async with AsyncExitStack() as exits:
                answer, place = await self._fetch("GET", Place(upstream, place.url), {b"accept": _PAGE_TYPES}, exits)
                if answer.status == HTTPStatus.OK:
                    return await _whole(self._counted(answer.body), place), place.url
            if _is_passing(answer.status):
                raise Unreachable(f"{upstream.url} answered {answer.status}")
            if not place.is_redirect:
                break
        return b"", url

    async def _fetch(
        self, method: str, place: Place, asked: Mapping[bytes, bytes], exits: AsyncExitStack
    ) -> tuple[Stream, Place]:
        """Stops at a redirect within the registry, and then returns where that leads."""
        registry, link = place.upstream, Link.parse(place.url)
        headers = {**asked, b"accept-encoding": b"gzip"} if registry.is_hosts and method == "GET" else dict(asked)
        credential = {}
        if registry.credential and (link.url.scheme, link.target) == (urlsplit(registry.url).scheme, registry.target):
            credential[b"authorization"] = registry.credential.authorization.encode()
            shortest = _SHORTEST_SECRET if registry.is_hosts else 0
            spellings = (each.encode() for each in registry.credential.spellings if len(each) >= shortest)
            self._secrets = list({*self._secrets, *spellings})
        route = await self._route(registry, link)
        answer = await exits.enter_async_context(self._session.open(method, link, route, headers | credential))
        if answer.location and registry.covers(moved := str(_next_link(answer, link))):
            return answer, Place(registry, moved, is_redirect=True)
        for _ in range(MAX_REDIRECTS):
            if not answer.location:
                break
            # Followed here and with no credential. Such an address is often signed, and is then a credential itself.
            link = _next_link(answer, link)
            route = await self._route_of_redirect(registry, link)
            answer = await exits.enter_async_context(self._session.open(method, link, route, headers))
        if answer.location:
            raise Unreachable(f"{registry.url} redirects more than {MAX_REDIRECTS} times")
        if answer.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            if registry.is_hosts and answer.status == HTTPStatus.UNAUTHORIZED:
                host.forget()
            raise Denied(f"{registry.url} answered {answer.status}; {registry.advice}")
        if _is_passing(answer.status):
            self._egress.had_outage = True
            self._egress.tell(f"{registry.url} answered {answer.status}")
        return answer, place

    async def _route(self, registry: Upstream, link: Link) -> Route:
        if (key := (registry, link.target)) not in self._routes:
            route = await self._egress.allowlist.route_to_registry(registry, link.target, link.url.scheme)
            if link.target != registry.target:  # a page's link, which may lead to a file server beside the mirror
                usable = [each for each in route.addresses if is_public(each) or _is_neighbour(each, registry)]
                if route.addresses and not usable:
                    raise Denied(f"{registry.url} links to {link.target}, whose address is not open to set-up")
                route = replace(route, addresses=usable)
            self._routes[key] = route
        return self._routes[key]

    async def _route_of_redirect(self, registry: Upstream, link: Link) -> Route:
        if not registry.is_hosts:
            return await self._egress.allowlist.route(link.target, any_public=True)
        if self._defaults and (other := self._defaults.covering(str(link))):
            return await self._route(other, link)
        allowlist = self._egress.allowlist
        route = await allowlist.route_to_registry(registry, link.target, link.url.scheme)
        try:
            addresses = await allowlist.admit(link.target, any_public=True)
        except Unreachable:
            if not route.proxy:
                raise
            return route  # such networks often resolve no public name
        return route if route.proxy else replace(route, addresses=addresses)

    async def _send(self, status: int, headers: dict[str, str], body: AsyncIterator[bytes] | None = None) -> None:
        shown = [(name.encode(), _masked(value.encode(), self._secrets)) for name, value in headers.items()]
        if self._is_crowded():
            shown.append((b"connection", b"close"))
        await self._client.send(h11.Response(status_code=status, headers=shown))
        if body:
            async for chunk in without_secrets(body, self._secrets):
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


async def _whole(body: AsyncIterator[bytes], place: Place) -> bytes:
    page = bytearray()
    async for chunk in body:
        page += chunk
        if len(page) > _MAX_PAGE_MB * 1024 * 1024:
            raise Denied(f"a package's page at {place.upstream.url} is larger than the limit of {_MAX_PAGE_MB} MB")
    return bytes(page)


async def _as_stream(page: bytes) -> AsyncIterator[bytes]:
    yield page


def _is_passing(status: int) -> bool:
    return status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _is_neighbour(address: Address, registry: Upstream) -> bool:
    """Not for npm, where whoever publishes a package can write its links."""
    is_local = address.is_loopback or address.is_link_local or address.is_unspecified
    return registry.kind != "npm" and not is_local


def _masked(content: bytes, secrets: Collection[bytes]) -> bytes:
    for secret in secrets:
        content = content.replace(secret, b"*" * len(secret))  # as long, so that Content-Length holds
    return content


def _next_link(answer: Stream, link: Link) -> Link:
    try:
        return Link.parse(answer.location or "", link)
    except ValueError as error:
        raise Unreachable(f"{link.target} redirects to an address that {error}") from None
