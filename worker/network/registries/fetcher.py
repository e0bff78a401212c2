"""Reads from registries for one sandbox. The credential is added here, and goes to its own registry alone."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from http import HTTPStatus
from urllib.parse import urlsplit

from adapters.disk import MB
from adapters.hostnames import Target
from worker.network.allowlist import Denied, Route, Unreachable, is_public
from worker.network.egress import Egress
from worker.network.fetch import MAX_REDIRECTS
from worker.network.http import Link, Session, Stream
from worker.network.registries import host, packages
from worker.network.registries.upstream import Location, Upstream, climbs

_PAGE_TYPES = b"text/html, application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1"
_MAX_PAGE_MB = 64
_SHORTEST_SECRET = 8  # masking a shorter one would corrupt packages that hold those bytes by chance


class Fetcher(AsyncExitStack):
    def __init__(self, egress: Egress) -> None:
        super().__init__()
        self._egress = egress
        self._allowlist = allowlist = egress.allowlist
        # They outlast the sandbox's connections, of which pnpm opens one for each request.
        self._idle: defaultdict[Target, list[Session]] = defaultdict(list)
        of_host = (each.credential for each in allowlist.defaults.upstreams) if allowlist.defaults else ()
        spellings = {each for one in of_host if one for each in one.spellings if len(each) >= _SHORTEST_SECRET}
        self.secrets = [each.encode() for each in spellings.union(*(one.secrets() for one in allowlist.registries))]

    async def open(
        self, method: str, location: Location, asked: Mapping[bytes, bytes], exits: AsyncExitStack
    ) -> tuple[Stream, Location]:
        """Stops at a redirect within the registry, and then returns where that leads. Raises Denied and Unreachable."""
        registry, link = location.upstream, Link.parse(location.url)
        headers = {**asked, b"accept-encoding": b"gzip"} if registry.is_hosts and method == "GET" else dict(asked)
        session, is_own = self._borrow(link.target, exits), True
        for _ in range(MAX_REDIRECTS + 1):
            route = await (self._route(registry, link) if is_own else self._route_of_redirect(registry, link))
            credential = registry.credential if is_own and _is_at(registry, link) else None
            added = {b"authorization": credential.authorization.encode()} if credential else {}
            answer = await exits.enter_async_context(session.open(method, link, route, headers | added))
            if not answer.location:
                self._note(registry, answer.status)
                return answer, location
            # Any other is followed here, since such an address is often signed, and is then a credential itself.
            link = _next_link(answer, link)
            if is_own and registry.covers(str(link)):
                return answer, Location(registry, str(link), is_redirect=True)
            is_own = is_own and _is_same_file(location, link)
        raise Unreachable(f"{registry.url} redirects more than {MAX_REDIRECTS} times")

    async def read_page(self, registry: Upstream, url: str) -> tuple[bytes, str]:
        """A package's page, which is empty if there is none, and the URL that it ended at."""
        for _ in range(MAX_REDIRECTS):
            async with AsyncExitStack() as exits:
                answer, location = await self.open("GET", Location(registry, url), {b"accept": _PAGE_TYPES}, exits)
                if answer.status == HTTPStatus.OK:
                    return await whole(answer.body, registry), url
            if _is_transient(answer.status):
                raise Unreachable(f"{registry.url} answered {answer.status}")
            if not location.is_redirect:
                break
            url = location.url
        return b"", url

    def _borrow(self, target: Target, exits: AsyncExitStack) -> Session:
        idle = self._idle[target]
        if not idle:
            idle.append(Session())
            self.push_async_callback(idle[-1].aclose)
        exits.callback(idle.append, session := idle.pop())
        return session

    def _note(self, registry: Upstream, status: int) -> None:
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            if registry.is_hosts and status == HTTPStatus.UNAUTHORIZED:
                host.forget()
            raise Denied(f"{registry.url} answered {status}; {registry.advice}")
        if _is_transient(status):
            self._egress.had_outage = True
            self._egress.tell(f"{registry.url} answered {status}")

    async def _route(self, registry: Upstream, link: Link) -> Route:
        if link.target == registry.target:
            return await self._allowlist.route_to_registry(registry, link.target, link.url.scheme)
        if registry.kind == "npm":  # whoever publishes a package may have written its link
            return await self._route_of_redirect(registry, link)
        # A mirror's file server may be on the company's network, though not on this machine.
        route = await self._allowlist.route_to_registry(registry, link.target, link.url.scheme)
        usable = [
            each for each in route.addresses if not (each.is_loopback or each.is_link_local or each.is_unspecified)
        ]
        if not (usable or route.proxy):
            raise Denied(f"{registry.url} links to {link.target}, which has a loopback or link-local address")
        return replace(route, addresses=usable)

    async def _route_of_redirect(self, registry: Upstream, link: Link) -> Route:
        allowlist = self._allowlist
        if not registry.is_hosts:
            return await allowlist.route(link.target, any_public=True)
        if allowlist.defaults and (other := allowlist.defaults.covering(str(link))):
            return await self._route(other, link)
        route = await allowlist.route_to_registry(registry, link.target, link.url.scheme)
        if route.addresses and all(map(is_public, route.addresses)) and link.url.port is None:
            return route
        try:
            addresses = await allowlist.admit(link.target, any_public=True)
        except Unreachable:
            if not route.proxy:
                raise
            return route  # such networks often resolve no public name
        return route if route.proxy else replace(route, addresses=addresses)


async def whole(body: AsyncIterator[bytes], registry: Upstream) -> bytes:
    page = bytearray()
    async for chunk in body:
        page += chunk
        if len(page) > _MAX_PAGE_MB * MB:
            raise Denied(f"a package's page at {registry.url} is larger than the limit of {_MAX_PAGE_MB} MB")
    return bytes(page)


def _is_at(registry: Upstream, link: Link) -> bool:
    return (link.url.scheme, link.target) == (urlsplit(registry.url).scheme, registry.target)


def _is_same_file(location: Location, link: Link) -> bool:
    """A mirror that joins several repositories may send a client on to the one that has the file."""
    is_file = packages.python_project(location.url) or packages.npm_tarball(location.url)
    is_same = packages.name_of(location.url) == packages.name_of(str(link)) and not climbs(link.url.path)
    return bool(location.upstream.is_hosts and is_file and is_same and _is_at(location.upstream, link))


def _is_transient(status: int) -> bool:
    return status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _next_link(answer: Stream, link: Link) -> Link:
    try:
        return Link.parse(answer.location or "", link)
    except ValueError as error:
        raise Unreachable(f"{link.target} redirects to an address that {error}") from None
