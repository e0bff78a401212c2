"""Reading a log or an attachment from where GitHub keeps it. That is not its API, so it is sent no credential."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

import httpx

from router.failures import Refused, TryLater

USER_AGENT = "signalbox-agent"
MAX_DOWNLOAD_BYTES = 64 * 1024 * 1024
KEPT_BYTES = 2 * 1024 * 1024
DOWNLOAD_SECONDS = 30
_MAX_REDIRECTS = 3


async def tail_of(http: httpx.AsyncClient, url: httpx.URL) -> str:
    """The end of what arrives within the limits. No message holds the address, whose signature is a key."""
    tail, size, note = bytearray(), 0, ""
    try:
        async with asyncio.timeout(DOWNLOAD_SECONDS), aclosing(await _get(http, url)) as response:
            if response.status_code != 200:
                raise Refused(f"{url.host} answered {response.status_code}", response.status_code)
            async for chunk in response.aiter_bytes():
                size += len(chunk)
                tail += chunk
                del tail[:-KEPT_BYTES]
                if size > MAX_DOWNLOAD_BYTES:
                    note = "the log is too long"
                    break
    except (httpx.RequestError, TimeoutError) as error:
        note = f"{url.host} did not answer in full ({type(error).__name__})"
        if not tail:
            raise TryLater(note) from error
    text = tail.decode(errors="replace")
    whole_lines = text.partition("\n")[2] if size > len(tail) else text
    return f"{whole_lines}\n##[error]Not read to its end: {note}." if note else whole_lines


async def start_of(
    http: httpx.AsyncClient, url: httpx.URL, may_follow: Callable[[httpx.URL], bool], limit: int
) -> bytes:
    """All of it, or a little more than `limit` bytes."""
    try:
        for _hop in range(_MAX_REDIRECTS + 1):
            async with aclosing(await _get(http, url)) as response:
                if response.has_redirect_location:
                    if not may_follow(url := url.join(response.headers["location"])):
                        raise Refused(f"GitHub pointed to {url.host}, which is not one of its own hosts")
                    continue
                if response.status_code != 200:
                    raise Refused(f"{url.host} answered {response.status_code}", response.status_code)
                content = bytearray()
                async for chunk in response.aiter_raw():
                    content += chunk
                    if len(content) > limit:
                        break
                return bytes(content)
    except httpx.RequestError as error:
        raise TryLater(f"{url.host} did not answer in full ({type(error).__name__})") from error
    raise Refused("GitHub kept redirecting")


async def _get(http: httpx.AsyncClient, url: httpx.URL) -> httpx.Response:
    # Built apart from the client, which would add its own headers and cookies.
    headers = {"accept-encoding": "identity", "user-agent": USER_AGENT}
    return await http.send(httpx.Request("GET", url, headers=headers), stream=True)
