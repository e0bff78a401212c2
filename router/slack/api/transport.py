"""HTTP to Slack's hosts. It knows whether a request that failed had begun to leave."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from adapters import clock
from adapters.availability import AVAILABILITY
from router.failures import TryLater
from router.slack.api.errors import unanswered
from rules.sources import SLACK


@dataclass
class _Exchange:
    deadline: datetime | None
    has_started: bool = False
    has_body_started: bool = False


# slack-sdk makes the request, and has no way to hand anything to aiohttp's tracing.
_current: ContextVar[_Exchange | None] = ContextVar("exchange", default=None)


class Transport:
    def __init__(self, api_url: str, seconds: float) -> None:
        self.api = URL(api_url)
        self._seconds = seconds
        self._session: aiohttp.ClientSession | None = None

    @asynccontextmanager
    async def exchange(self, deadline: datetime | None = None) -> AsyncIterator[aiohttp.ClientSession]:
        """Around one request. With a deadline it is a write, which must not start any later."""
        state = _Exchange(deadline)
        token = _current.set(state)
        try:
            async with asyncio.timeout(self._seconds):
                yield self._open()
        except (aiohttp.ClientError, OSError, TimeoutError, UnicodeError) as error:
            if isinstance(error.__cause__, TryLater):  # from `_before_body`
                raise error.__cause__ from None
            # Only the error's type: its text can quote an address that is itself a credential.
            if not state.has_started:
                AVAILABILITY.lost(SLACK)
                raise TryLater(f"Slack cannot be reached ({type(error).__name__})") from None
            raise unanswered(f"Slack did not answer ({type(error).__name__})", is_write=bool(deadline)) from None
        finally:
            _current.reset(token)

    def own_address(self, address: str, service: str) -> URL | None:
        """The address, if it is on Slack's host for `service` ("files", "hooks") or on that of api_url."""
        try:
            url = URL(address)
            origin = (url.scheme, url.host, url.port)
        except ValueError:
            return None
        known = [("https", f"{service}.{domain}", 443) for domain in ("slack.com", "slack-gov.com")]
        is_own = origin in (*known, (self.api.scheme, self.api.host, self.api.port))
        return url if is_own and url.user is None and url.password is None else None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            tracing = aiohttp.TraceConfig()
            tracing.on_request_headers_sent.append(_before_first_byte)
            tracing.on_request_chunk_sent.append(_before_body)
            tracing.on_request_end.append(_answered)
            self._session = aiohttp.ClientSession(trace_configs=[tracing], cookie_jar=aiohttp.DummyCookieJar())
        return self._session


def proxy_for(url: URL) -> str | None:
    """slack-sdk reads HTTPS_PROXY too, but not NO_PROXY."""
    scheme = "https" if url.scheme in ("https", "wss") else "http"
    return None if proxy_bypass(url.host or "") else getproxies().get(scheme)


async def _before_first_byte(*_: object) -> None:
    # Only here, because connecting can itself take until long past the deadline.
    if (state := _current.get()) and not state.has_started:
        if state.deadline and clock.now() > state.deadline:
            raise TryLater("the write did not start before its deadline")
        state.has_started = True


async def _before_body(*_: object) -> None:
    # aiohttp keeps the headers back for the body, which another task sends, so the check is made again.
    if (state := _current.get()) and not state.has_body_started:
        state.has_started, state.has_body_started = False, True
        await _before_first_byte()


async def _answered(*_: object) -> None:
    AVAILABILITY.reached(SLACK)
