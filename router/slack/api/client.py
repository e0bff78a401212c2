"""Slack's Web API. It never repeats a call, and sorts every failure by what is safe next."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import structlog
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters import clock
from router.failures import Deferred, Refused, Revoked
from router.slack.api.errors import RateLimited, sort_answer, unanswered
from router.slack.api.transport import Transport, proxy_for
from router.slack.settings import SlackSecrets, SlackSettings

log = structlog.get_logger()

Json = dict[str, Any]
_BOT_TOKEN, APP_TOKEN = "SIGNALBOX_SLACK_BOT_TOKEN", "SIGNALBOX_SLACK_APP_TOKEN"
_PAGE_SIZE = 200
_MAX_PAGES = 50
_BURST = 3
# A longer wait is spent in the outbox, where it holds no slot and a stop can still overtake the post.
_LONGEST_SLEEP = 2


class TooManyPages(Refused):
    pass


@dataclass(frozen=True)
class Identity:
    user: str
    bot: str | None
    team: str | None

    def wrote(self, message: Json) -> bool:
        return message.get("user") == self.user or (self.bot is not None and message.get("bot_id") == self.bot)


class Slack:
    def __init__(self, settings: SlackSettings, token: str, seconds: float, variable: str = _BOT_TOKEN) -> None:
        self.transport = Transport(settings.api_url, seconds)
        self.throttle = PostThrottle(settings.posts_per_second)
        self.authorization = {"Authorization": f"Bearer {token}"}
        self._web = AsyncWebClient(token, settings.api_url, retry_handlers=[])
        self._web.proxy = proxy_for(self.transport.api)
        self._variable = variable
        self._identity: Identity | None = None
        self._limited_until: dict[str, datetime] = {}
        self._revoked: str | None = None

    async def identity(self) -> Identity:
        if self._identity is None:
            me = await self.read("auth.test")
            self._identity = Identity(me["user_id"], me.get("bot_id"), me.get("team_id"))
        return self._identity

    async def own_id(self) -> str:
        return (await self.identity()).user

    async def scopes(self) -> frozenset[str]:
        granted = (await self._call("auth.test", None, data={})).headers.get("x-oauth-scopes", "")
        return frozenset(granted.replace(",", " ").split())

    async def socket_url(self) -> str:
        """Works only with an app-level token. The address is a credential, good for one connection."""
        return str((await self.read("apps.connections.open")).get("url", ""))

    async def read(self, method: str, /, **arguments: str | int | bool) -> Json:
        """For any call that changes nothing that people see, so that making it again is safe."""
        form = {name: str(value).lower() if isinstance(value, bool) else value for name, value in arguments.items()}
        return _body(await self._call(method, None, data=form))

    async def write(self, method: str, deadline: datetime, /, **arguments: Any) -> Json:
        given = {name: value for name, value in arguments.items() if value is not None}
        return _body(await self._call(method, deadline, json=given))

    async def close(self) -> None:
        await self.transport.close()

    async def _call(self, method: str, deadline: datetime | None, **request: Any) -> AsyncSlackResponse:
        if self._revoked:
            raise Revoked(self._revoked)
        # Slack counts posts by channel, and everything else by method.
        quota = f"{method} {request['json'].get('channel')}" if method == "chat.postMessage" and deadline else method
        if (until := self._limited_until.get(quota)) and (wait := (until - clock.now()).total_seconds()) > 0:
            raise Deferred(f"Slack's rate limit for {method} is reached", wait)
        is_write = deadline is not None
        try:
            async with self.transport.exchange(deadline) as http:
                self._web.session = http
                return await self._web.api_call(method, **request)
        except SlackApiError as error:
            answer = error.response  # aiohttp's own, if the body was not JSON
            status = answer.status_code if isinstance(answer, AsyncSlackResponse) else answer.status
            body = getattr(answer, "data", None)
            failure = sort_answer(method, status, answer.headers, body, is_write=is_write, variable=self._variable)
        except AttributeError:  # slack-sdk's way to say that a 200 held no JSON object
            failure = unanswered(f"the answer to {method} is not from Slack's API", is_write=is_write)
        if isinstance(failure, RateLimited):
            self._limited_until[quota] = clock.after(failure.seconds)
        elif isinstance(failure, Revoked) and not self._revoked:
            self._revoked = str(failure)
            log.error("slack.revoked", fix=self._revoked)
        raise failure


def _body(response: AsyncSlackResponse) -> Json:
    assert isinstance(response.data, dict)
    return response.data


async def pages(
    read: Callable[..., Awaitable[Json]], method: str, field: str, /, **arguments: str | int | bool
) -> AsyncGenerator[list[Json], None]:
    """A short page is not the end: only a missing cursor is."""
    position: dict[str, str] = {}
    for _ in range(_MAX_PAGES):
        page = await read(method, **{"limit": _PAGE_SIZE, **arguments, **position})
        yield page.get(field) or []
        if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
            return
        position = {"cursor": cursor}
    raise TooManyPages(f"{method} has more than {_MAX_PAGES} pages")


def connect(settings: SlackSettings, secrets: SlackSecrets, seconds: float) -> Slack | None:
    return Slack(settings, secrets.bot_token.get_secret_value(), seconds) if secrets.bot_token else None


async def socket_url(settings: SlackSettings, app_token: str, seconds: float) -> str:
    """Tries an app-level token, without connecting. Raises a Failure."""
    app = Slack(settings, app_token, seconds, APP_TOKEN)
    try:
        return await app.socket_url()
    finally:
        await app.close()


class PostThrottle:
    """Spaces out the posts to each channel."""

    def __init__(self, per_second: float) -> None:
        self._gap = 1 / per_second
        self._free_at: dict[str, float] = {}

    async def take_turn(self, channel: str) -> None:
        now = time.monotonic()
        self._free_at = {name: moment for name, moment in self._free_at.items() if moment > now}
        free_at = self._free_at.get(channel, now)
        wait = free_at - now - (_BURST - 1) * self._gap
        if wait > _LONGEST_SLEEP:
            raise Deferred("the channel's posts are being paced", wait)
        self._free_at[channel] = free_at + self._gap
        if wait > 0:
            await asyncio.sleep(wait)
