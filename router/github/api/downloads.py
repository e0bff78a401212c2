"""Reading a log from where GitHub keeps it. That is another host, so it is sent no credential."""

import asyncio
from contextlib import aclosing

import httpx

from router.failures import Refused, TryLater

MAX_DOWNLOAD_BYTES = 64 * 1024 * 1024
KEPT_BYTES = 2 * 1024 * 1024
DOWNLOAD_SECONDS = 30


async def tail_of(http: httpx.AsyncClient, url: httpx.URL) -> str:
    """The end of what arrives within the limits. No message holds the address, whose signature is a key."""
    tail, size, note = bytearray(), 0, ""
    # Built apart from the client, which would add its own headers and cookies.
    request = httpx.Request("GET", url, headers={"accept-encoding": "identity"})
    try:
        async with asyncio.timeout(DOWNLOAD_SECONDS), aclosing(await http.send(request, stream=True)) as response:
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
