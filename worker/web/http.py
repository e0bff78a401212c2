"""The worker's only HTTP client. It imports httpx, which takes a while, so import it lazily."""

import asyncio
import ssl
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import httpx

from adapters.hosts import Address, Target
from adapters.text import one_line
from worker.web.allowlist import Unreachable

_HEADERS = {"User-Agent": "Signalbox", "Accept-Encoding": "gzip"}
_PAGE_TYPES = "text/html, text/markdown, text/plain, application/json, */*;q=0.5"
_TIMEOUT = httpx.Timeout(None, connect=10)  # callers limit the whole
_USUAL_PORTS = {"http": 80, "https": 443}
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
            target = Target.parse(url.netloc.decode(), _USUAL_PORTS[url.scheme])
        except (httpx.InvalidURL, KeyError, ValueError):
            raise ValueError("is not a whole http:// or https:// URL") from None
        if url.userinfo:
            raise ValueError("has a user name or password in it")
        return cls(url, target)

    def __str__(self) -> str:
        return str(self.url)


async def get(link: Link, addresses: Sequence[Address], limit: int) -> Answer:
    """Connects only to `addresses`, with no look-up, proxy or cookie. The certificate must still be the name's."""
    target, cause = link.target, ""
    host = target.bare if target.port == _USUAL_PORTS[link.url.scheme] else str(target)
    # The transport alone, since a client would read proxies from the environment and act on a Location.
    async with httpx.AsyncHTTPTransport(verify=await asyncio.to_thread(_trust)) as transport:
        for address in addresses:
            request = httpx.Request(
                "GET",
                link.url.copy_with(host=str(address)),
                headers={"Host": host, "Accept": _PAGE_TYPES, **_HEADERS},
                extensions={"sni_hostname": target.host, "timeout": _TIMEOUT.as_dict()},
            )
            try:
                return await _read(await transport.handle_async_request(request), limit)
            except (httpx.HTTPError, ssl.SSLError, zlib.error) as error:
                cause = _cause(error)
                if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                    break
    raise Unreachable(f"{target} could not be read ({cause})")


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
    location = response.headers["location"] if response.has_redirect_location else None
    return Answer(response.status_code, media_type, response.charset_encoding, location, bytes(body[:limit]), is_cut)


def _cause(error: Exception) -> str:
    """A protocol error quotes what the server sent, which must not pass for our own words."""
    is_quoting = isinstance(error, httpx.ProtocolError)
    return "the answer broke off, or is not HTTP" if is_quoting else one_line(str(error), 200) or type(error).__name__


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()
