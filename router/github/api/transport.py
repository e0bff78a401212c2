"""Calls to GitHub's API over httpx. It never repeats a write, and obeys rate limits."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from datetime import datetime
from typing import Any

import httpx
from gidgethub.sansio import create_headers, decipher_response, format_url

from adapters import clock
from adapters.availability import AVAILABILITY
from adapters.text import one_line
from router.failures import Failure, Refused, TryLater, Unauthorized, Uncertain
from router.github.api import responses
from router.github.api.downloads import USER_AGENT, start_of, tail_of
from router.github.api.pages import Page
from rules.sources import GITHUB

# The newer version drops merge_commit_sha, which is how a merge is looked up.
API_VERSION = "2022-11-28"
MAX_LIST_ITEMS = 10_000
"""Polling: the items of one list on GitHub."""
_PAGE_SIZE = 100
_MAX_REDIRECTS = 3
# These ask for the same request elsewhere. A 303 does not: it may follow a write that has happened.
_REDIRECTS = (301, 302, 307, 308)

# Set around a write. Past it another attempt may already be looking for the write, so it must not start.
deadline: ContextVar[datetime | None] = ContextVar("deadline", default=None)
# Set around a write that a stop must hold. It raises unless the write may leave.
last_check: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("last_check", default=None)


class Transport:
    """URLs are URI templates, filled from `values`. A `credential` is `oauth_token` or `jwt`."""

    def __init__(self, api_url: str, seconds: float) -> None:
        self._api_url = api_url
        self._origin = httpx.URL(api_url)
        self._seconds = seconds
        self._http = httpx.AsyncClient(timeout=seconds, headers={"x-github-api-version": API_VERSION})
        # Names the quota that each installation token draws on. Tokens come and go, and a limit outlasts them.
        self.quotas: dict[str, str] = {}
        self._limited_until: dict[str, datetime] = {}

    async def close(self) -> None:
        await self._http.aclose()

    async def request(
        self,
        method: str,
        url: str,
        values: Mapping[str, Any] | None = None,
        *,
        data: Any = None,
        etag: str | None = None,
        **credential: Any,
    ) -> httpx.Response:
        """Returns a result, or a 304 if `etag` is still current. Anything else raises a Failure."""
        headers, body = create_headers(USER_AGENT, **credential), b""
        if etag:
            headers["if-none-match"] = etag
        if data is not None:
            headers["content-type"], body = "application/json; charset=utf-8", json.dumps(data).encode()
        address = httpx.URL(format_url(url, values, base_url=self._api_url))
        quota = self._quota(headers, address)
        self._require_unspent(quota)
        for _hop in range(_MAX_REDIRECTS + 1):
            response = await self._exchange(method, address, headers, body)
            if response.status_code not in _REDIRECTS or "location" not in response.headers:
                break
            address = address.join(response.headers["location"])  # with the same method, unlike a browser
        if responses.is_result(response) or (response.status_code == 304 and etag):
            return response
        raise self._failure(method, response, quota)

    async def getitem(self, url: str, values: Mapping[str, Any] | None = None, **credential: Any) -> Any:
        return _json(await self.request("GET", url, values, **credential))

    async def write(self, method: str, url: str, values: Mapping[str, Any], data: Any = None, **credential: Any) -> Any:
        return _json(await self.request(method, url, values, data=data, **credential))

    async def list(
        self,
        url: str,
        values: Mapping[str, str | int],
        *,
        within: str | None = None,
        at_most: int | None = None,
        **credential: Any,
    ) -> list[Any]:
        """Every page, or the first `at_most` items."""
        address = f"{url}{'&' if '?' in url else '?'}per_page={_PAGE_SIZE}"
        items: list[Any] = []
        for _page in range(MAX_LIST_ITEMS // _PAGE_SIZE):
            response = await self.request("GET", address, values, **credential)
            body, _, following = decipher_response(response.status_code, response.headers, response.content)
            items += Page(body).items(within)
            if not following or (at_most and len(items) >= at_most):
                return items[:at_most]
            address = following
        raise Refused(f"GitHub lists more than {MAX_LIST_ITEMS:,} items there")

    async def get_if_changed(self, url: str, values: Mapping[str, Any], token: str, etag: str | None) -> Page | None:
        """None for a 304."""
        response = await self.request("GET", url, values, etag=etag, oauth_token=token)
        if response.status_code == 304:
            return None
        last = httpx.URL(response.links.get("last", {}).get("url", "")).params.get("page", "")
        has_more = "next" in response.links
        return Page(_json(response), response.headers.get("etag"), has_more, int(last) if last.isdecimal() else None)

    async def attachment(self, url: httpx.URL, may_follow: Callable[[httpx.URL], bool], limit: int) -> bytes:
        return await start_of(self._http, url, may_follow, limit)

    async def download(self, url: str, token: str) -> str:
        """The end of a text that GitHub redirects to."""
        headers = create_headers(USER_AGENT, oauth_token=token)
        address = httpx.URL(format_url(url, {}, base_url=self._api_url))
        quota = self._quota(headers, address)
        self._require_unspent(quota)
        response = await self._exchange("GET", address, headers, b"")
        if response.status_code == 200:
            return response.text
        if not response.has_redirect_location:
            raise self._failure("GET", response, quota)
        location = response.url.join(response.headers["location"])
        if location.scheme not in ("https", self._origin.scheme):
            raise Refused(f"GitHub pointed to a {location.scheme} address")
        return await tail_of(self._http, location)

    async def upload(self, url: httpx.URL, content: bytes, token: str) -> str:
        """The address that GitHub gives the file. `url` may be on another host, and no redirect is followed."""
        headers = create_headers(USER_AGENT, accept="application/vnd.github+json", oauth_token=token)
        headers["content-type"] = "application/octet-stream"
        quota = self._quota(headers, url)
        self._require_unspent(quota)
        try:
            response = await self._send("POST", url, headers, content)
            if not responses.is_result(response):
                raise self._failure("POST", response, quota)
        except Uncertain as error:
            raise TryLater(str(error)) from error  # an upload that no comment shows does no harm
        except Unauthorized as error:
            raise Refused("GitHub takes no upload with this token", 401) from error  # the API may still take it
        answer = _json(response)
        return str(answer.get("url", "")) if isinstance(answer, dict) else ""

    async def query(self, query: str, variables: Mapping[str, Any], token: str) -> dict[str, Any]:
        """A GraphQL read. What GitHub could not resolve is null in the answer."""
        try:
            return await self._graphql(query, variables, token, may_be_partial=True)
        except Uncertain as error:
            raise TryLater(str(error)) from error  # a POST, but it changes nothing

    async def mutate(self, mutation: str, variables: Mapping[str, Any], token: str) -> None:
        await self._graphql(mutation, variables, token, may_be_partial=False)

    async def _graphql(
        self, query: str, variables: Mapping[str, Any], token: str, *, may_be_partial: bool
    ) -> dict[str, Any]:
        url = f"{self._api_url.rstrip('/').removesuffix('/v3')}/graphql"
        response = await self.request("POST", url, data={"query": query, "variables": variables}, oauth_token=token)
        answer = response.json()
        errors = answer.get("errors") or ()
        if any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in errors):
            wait = responses.wait_in(response.headers) or responses.SECONDARY_WAIT
            raise self._limit(self._quota(response.request.headers, response.url), wait)
        if any(str(error.get("message")).startswith("Something went wrong") for error in errors):
            raise Uncertain("GitHub failed while it ran the request")  # GraphQL's 500 comes as a 200
        if not answer.get("data") or (errors and not may_be_partial):
            raise Refused(
                f"GitHub answered: {one_line(' '.join(str(responses.detail_of(error)) for error in errors), 300)}"
            )
        return dict(answer["data"])

    def _failure(self, method: str, response: httpx.Response, quota: str) -> Failure:
        wait = responses.rate_limit_wait(response)
        return responses.failure_of(method, response) if wait is None else self._limit(quota, wait)

    def _quota(self, headers: Mapping[str, str], address: httpx.URL) -> str:
        # Any other credential has one quota, named by its scheme: a person's token, or the App's own JWTs.
        scheme, _, credential = headers.get("authorization", "").partition(" ")
        # A limit on searches, GraphQL or uploads must not hold up any other call.
        is_apart = "/repos/" not in address.path and address.path.endswith(("/search/issues", "/graphql", "/assets"))
        return self.quotas.get(credential, scheme) + (address.path if is_apart else "")

    def _limit(self, quota: str, wait: float) -> TryLater:
        until = clock.after(wait)
        self._limited_until[quota] = max(until, self._limited_until.get(quota, until))
        return TryLater("GitHub's rate limit is reached", wait)

    def _require_unspent(self, quota: str) -> None:
        if (until := self._limited_until.get(quota)) and (wait := (until - clock.now()).total_seconds()) > 0:
            raise TryLater("GitHub's rate limit is reached", wait)

    async def _exchange(self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes) -> httpx.Response:
        if (url.scheme, url.netloc) != (self._origin.scheme, self._origin.netloc):
            raise Refused(f"GitHub pointed to {url.scheme}://{url.netloc.decode()}, which is not the host of api_url")
        return await self._send(method, url, headers, body)

    async def _send(self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes) -> httpx.Response:
        has_started = False

        async def before_first_byte(event: str, details: Mapping[str, Any]) -> None:
            # Only here, because connecting can itself take until long past the deadline. CONNECT goes to a proxy.
            nonlocal has_started
            # And again before the body, without which GitHub does nothing.
            is_leaving = event.endswith((".send_request_headers.started", ".send_request_body.started"))
            if is_leaving and details["request"].method != b"CONNECT":
                if method != "GET" and (body or not has_started) and (limit := deadline.get()) and clock.now() > limit:
                    raise TryLater("the write did not start before its deadline")
                has_started = True

        try:
            async with asyncio.timeout(self._seconds):
                response = await self._http.request(
                    method, url, headers=headers, content=body, extensions={"trace": before_first_byte}
                )
        except (httpx.RequestError, TimeoutError) as error:
            if not has_started:
                if url.netloc == self._origin.netloc:  # a blocked upload host does not mean that we are offline
                    AVAILABILITY.lost(GITHUB)
                raise TryLater(f"GitHub cannot be reached ({str(error) or type(error).__name__})") from error
            raise responses.unanswered(method, f"GitHub did not answer ({type(error).__name__})") from error
        AVAILABILITY.reached(GITHUB)
        return response


def _json(response: httpx.Response) -> Any:
    return json.loads(response.content or "null")
