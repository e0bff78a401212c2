"""gidgethub's abstract client on httpx. It never repeats a write, and sorts every failure by what is safe next."""

import asyncio
import time
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import datetime

import httpx
from gidgethub.abc import GitHubAPI

from adapters import clock
from adapters.text import one_line
from router.failures import Failure, Refused, TryLater, Unauthorized, Uncertain

# The newer version drops merge_commit_sha, which is how a merge is looked up.
API_VERSION = "2022-11-28"
_MAX_REDIRECTS = 3
_SECONDARY_WAIT, _LONGEST_WAIT = 60, 3700

# Set around a write. Past it another attempt may already be looking for the write, so it must not start.
deadline: ContextVar[datetime | None] = ContextVar("deadline", default=None)


class Transport(GitHubAPI):
    def __init__(self, api_url: str, seconds: float) -> None:
        super().__init__("signalbox-agent", base_url=api_url)
        self._origin = httpx.URL(api_url)
        self._seconds = seconds
        self._http = httpx.AsyncClient(timeout=seconds, headers={"x-github-api-version": API_VERSION})
        self._limited_until: dict[str, float] = {}  # by credential, since each installation has its own quota

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, Mapping[str, str], bytes]:
        credential = headers.get("authorization", "")
        self._limited_until = {key: until for key, until in self._limited_until.items() if until > time.time()}
        if until := self._limited_until.get(credential):
            raise TryLater("GitHub's rate limit is reached", until - time.time())
        address = httpx.URL(url)
        for _ in range(_MAX_REDIRECTS + 1):
            response = await self._exchange(method, address, headers, body)
            if not response.has_redirect_location:
                break
            address = address.join(response.headers["location"])  # with the same method, unlike a browser
        if response.is_success:
            return response.status_code, response.headers, response.content
        if (wait := _rate_limit_wait(response)) is not None:
            self._limited_until[credential] = time.time() + wait
            raise TryLater("GitHub's rate limit is reached", wait)
        raise _failure(method, response)

    async def _exchange(self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes) -> httpx.Response:
        if (url.scheme, url.netloc) != (self._origin.scheme, self._origin.netloc):
            raise Refused(f"GitHub pointed to {url.host}, which is not the host of api_url")
        if method != "GET" and (limit := deadline.get()) and clock.now() > limit:
            raise TryLater("the write did not start before its deadline")
        try:
            async with asyncio.timeout(self._seconds):
                return await self._http.request(method, url, headers=headers, content=body)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as error:
            raise TryLater(f"GitHub cannot be reached ({error or type(error).__name__})") from error
        except (httpx.RequestError, TimeoutError) as error:
            message = f"GitHub did not answer ({type(error).__name__})"
            raise (TryLater(message) if method == "GET" else Uncertain(message)) from error


def _rate_limit_wait(response: httpx.Response) -> float | None:
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if headers.get("retry-after", "").isdigit():
        wait = float(headers["retry-after"])
    elif headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        wait = float(headers["x-ratelimit-reset"]) - time.time()
    elif response.status_code == 429 or "rate limit" in response.text.lower():
        wait = _SECONDARY_WAIT
    else:
        return None
    return min(max(wait, 1), _LONGEST_WAIT)


def _failure(method: str, response: httpx.Response) -> Failure:
    status = response.status_code
    message = f"GitHub answered {status}: {_explanation(response)}"
    if status == 401:
        return Unauthorized(f"{message}; check the GitHub credential")
    if status >= 500:
        return TryLater(message) if method == "GET" else Uncertain(message)
    if needed := response.headers.get("x-accepted-github-permissions"):
        message += f"; it needs the permission {needed}"
    return Refused(message, status)


def _explanation(response: httpx.Response) -> str:
    try:
        body = response.json()
        details = [each.get("message") if isinstance(each, dict) else each for each in body.get("errors") or ()]
        return one_line(" ".join(str(each) for each in (body["message"], *details) if each), 300)
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase
