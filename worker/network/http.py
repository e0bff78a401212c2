"""The worker's only HTTP client. It imports httpx, which takes a while, so import it lazily."""

import asyncio
import os
import ssl
import threading
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import certifi
import httpx

from adapters.hostnames import USUAL_PORTS, Target
from adapters.text import one_line
from worker.network.allowlist import Route, Unreachable
from worker.network.company_proxy import CompanyProxy
from worker.network.registries.upstream import Trust

_HEADERS = {"User-Agent": "Signalbox", "Accept-Encoding": "gzip"}
_PAGE_TYPES = "text/html, text/markdown, text/plain, application/json, */*;q=0.5"
_TIMEOUT = httpx.Timeout(None, connect=10)  # callers limit the whole
_BUNDLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_loading = threading.Lock()  # or a hundred first requests would each parse every bundle
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


@dataclass(frozen=True)
class Answer:
    status: int
    media_type: str
    charset: str | None
    location: str | None  # of a redirect
    body: bytes
    is_cut: bool


@dataclass(frozen=True)
class Link:
    url: httpx.URL
    target: Target

    @classmethod
    def parse(cls, text: str, base: "Link | None" = None) -> "Link":
        """Raises ValueError, with what is wrong."""
        try:
            url = (base.url.join(text) if base else httpx.URL(text)).copy_with(fragment=None)
            target = Target.parse(url.netloc.decode(), USUAL_PORTS[url.scheme])
        except (httpx.InvalidURL, KeyError, ValueError):
            raise ValueError("is not a whole http:// or https:// URL") from None
        if url.userinfo:
            raise ValueError("has a user name or password in it")
        return cls(url, target)

    def __str__(self) -> str:
        return str(self.url)


@dataclass(frozen=True)
class Stream:
    status: int
    headers: Mapping[str, str]  # by lower-case name
    location: str | None  # of a redirect
    body: AsyncIterator[bytes]  # unpacked


class Session(AsyncExitStack):
    """Connects only by the route that it is given, with no look-up or cookie. The certificate must be the name's."""

    def __init__(self) -> None:
        super().__init__()
        # One for each site, since a connection is checked against one name, whichever others share its address.
        self._transports: dict[tuple[Target, CompanyProxy | None, Trust | None], httpx.AsyncHTTPTransport] = {}

    @asynccontextmanager
    async def open(
        self, method: str, link: Link, route: Route, headers: Mapping[bytes, bytes]
    ) -> AsyncIterator[Stream]:
        async with self.respond(method, link, route, {b"accept-encoding": b"identity", **headers}) as response:
            shown = dict(response.headers)
            if shown.pop("content-encoding", None) or "transfer-encoding" in shown:
                shown.pop("content-length", None)
            yield Stream(response.status_code, shown, _location(response), response.aiter_bytes())

    @asynccontextmanager
    async def respond(
        self, method: str, link: Link, route: Route, headers: Mapping[str, str] | Mapping[bytes, bytes]
    ) -> AsyncIterator[httpx.Response]:
        """Raises Unreachable, also for what goes wrong while the body is read."""
        try:
            async with aclosing(await self._send(method, link, route, httpx.Headers(headers))) as response:
                yield response
        except (httpx.HTTPError, ssl.SSLError, zlib.error) as error:
            raise Unreachable(f"{link.target} could not be read ({_cause(error)})") from None

    async def _send(self, method: str, link: Link, route: Route, headers: httpx.Headers) -> httpx.Response:
        target = link.target
        if (key := (target, route.proxy, route.trust)) not in self._transports:
            proxy = httpx.Proxy(f"http://{route.proxy.target}", headers=route.proxy.headers) if route.proxy else None
            # The transport alone, since a client would read proxies from the environment and act on a Location.
            transport = httpx.AsyncHTTPTransport(verify=await asyncio.to_thread(_context, route.trust), proxy=proxy)
            self._transports[key] = await self.enter_async_context(transport)
        headers["Host"] = target.bare if target.port == USUAL_PORTS[link.url.scheme] else str(target)
        extensions = {"sni_hostname": target.host, "timeout": _TIMEOUT.as_dict()}
        failure: httpx.HTTPError = httpx.ConnectError("it has no address")
        for url in [link.url] if route.proxy else [link.url.copy_with(host=str(each)) for each in route.addresses]:
            try:
                request = httpx.Request(method, url, headers=headers, extensions=extensions)
                return await self._transports[key].handle_async_request(request)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
        raise failure


async def get(link: Link, route: Route, limit: int) -> Answer:
    async with (
        Session() as session,
        session.respond("GET", link, route, {"Accept": _PAGE_TYPES, **_HEADERS}) as response,
    ):
        return await _read(response, limit)


async def call(
    url: str, headers: Mapping[str, str], limit: int, *, query: Mapping[str, str] | None = None, body: object = None
) -> Answer:
    """For an address from the config, so the daemon's own proxy settings apply. A key follows no redirect."""
    try:
        async with httpx.AsyncClient(verify=await asyncio.to_thread(_trust), timeout=_TIMEOUT) as client:
            method, headers = "POST" if body else "GET", {"Accept": "application/json", **_HEADERS, **headers}
            request = client.build_request(method, url, headers=headers, params=query, json=body)
            return await _read(await client.send(request, stream=True), limit)
    except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError, zlib.error, ValueError, ImportError) as error:
        raise Unreachable(f"it could not be reached ({_cause(error)})") from None


async def _read(response: httpx.Response, limit: int) -> Answer:
    # Unpacked here, since httpx would unpack a small chunk to any size.
    encoding = response.headers.get("content-encoding", "").strip().lower()
    unpacker = zlib.decompressobj(_GZIP_OR_ZLIB) if encoding in ("gzip", "x-gzip", "deflate") else None
    body, received = bytearray(), 0
    try:
        async for chunk in response.aiter_raw():
            received += len(chunk)
            body += unpacker.decompress(chunk, limit + 1 - len(body)) if unpacker else chunk
            if is_cut := max(len(body), received) > limit:
                break
        else:
            is_cut = False
    finally:
        await response.aclose()
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    location = _location(response)
    return Answer(response.status_code, media_type, response.charset_encoding, location, bytes(body[:limit]), is_cut)


def _location(response: httpx.Response) -> str | None:
    return response.headers["location"] if response.has_redirect_location else None


def _cause(error: Exception) -> str:
    """A protocol error quotes what the server sent, which must not pass for our own words."""
    is_quoting = isinstance(error, httpx.ProtocolError)
    return "the answer broke off, or is not HTTP" if is_quoting else one_line(str(error), 200) or type(error).__name__


def _context(trust: Trust | None) -> ssl.SSLContext:
    with _loading:
        return _trust_of_client(trust) if trust else _trust()


@cache
def _trust_of_client(trust: Trust) -> ssl.SSLContext:
    """Whatever the system trusts, and whatever a package client on this host may have been told to."""
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many companies' authorities fail it, and npm and Go accept them
    for path in filter(None, {certifi.where(), trust.authorities, *map(os.environ.get, _BUNDLES)}):
        with suppress(OSError):  # a stale variable harms only a registry that needs it
            named = Path(path).expanduser()
            context.load_verify_locations(*((None, named) if named.is_dir() else (named,)))
    try:
        if trust.pem:
            context.load_verify_locations(cadata=trust.pem)
        if trust.client_certificate:
            context.load_cert_chain(trust.client_certificate, trust.client_key, password="")
    except OSError as error:
        raise Unreachable(f"a certificate that the host's package settings name cannot be used ({error})") from None
    if not trust.is_verified:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()
