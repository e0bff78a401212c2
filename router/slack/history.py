"""Reading what was written in a conversation since some time, in its threads too."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog

from adapters import clock
from router.failures import TryLater
from router.slack.api.client import Json, Slack, TooManyPages, pages
from router.slack.api.errors import SlackRefused
from router.slack.names import place_of, time_of, ts_of

log = structlog.get_logger()

# History lists a reply only as a note on its parent, so older messages are searched for such notes.
_PARENT_AGE, _MAX_PARENTS = timedelta(days=7), 600
_MAX_THREADS = 300
"""Polling: the threads of one Slack channel in a round. Beyond that, `feed.gap` is logged."""
_MAX_WAITS, _LONGEST_WAIT = 12, 120


@dataclass
class RateLimitedReader:
    """Waits rate limits out, because a reading that needs more calls than they allow could never end otherwise."""

    slack: Slack
    waits: int = 0

    async def read(self, method: str, /, **arguments: str | int | bool) -> Json:
        while True:
            try:
                return await self.slack.read(method, **arguments)
            except TryLater as error:
                self.waits += 1
                if error.after is None or error.after > _LONGEST_WAIT or self.waits > _MAX_WAITS:
                    raise
                await asyncio.sleep(error.after)


async def written_since(patient: RateLimitedReader, channel: str, since: datetime, followed: list[str]) -> list[Json]:
    """Oldest first, and with those that were edited since."""
    found = await _history(patient, channel, since)
    stirred = [ts for ts, message in found.items() if _may_have_new_replies(message, since)]
    threads = [*(ts for ts in followed if ts not in found), *sorted(stirred, key=lambda ts: ts not in followed)]
    if len(threads) > _MAX_THREADS:
        log.warning("feed.gap", feed=place_of(channel).thread, why=f"more than {_MAX_THREADS} threads have replies")
    for ts in threads[:_MAX_THREADS]:
        found |= {message["ts"]: message for message in await replies(patient.read, channel, ts, since)}
    fresh = (each for each in found.values() if time_of((each.get("edited") or each)["ts"]) >= since)
    return sorted(fresh, key=lambda message: time_of(message["ts"]))


async def replies(read: Callable[..., Awaitable[Json]], channel: str, ts: str, since: datetime) -> list[Json]:
    """With the thread's first message, however old."""
    asked = {"channel": channel, "ts": ts, "oldest": ts_of(since)}
    try:
        return [each async for page in pages(read, "conversations.replies", "messages", **asked) for each in page]
    except SlackRefused as refusal:
        if refusal.code != "thread_not_found":
            raise
        return []


def _may_have_new_replies(message: Json, since: datetime) -> bool:
    latest = message.get("latest_reply")
    return time_of(latest) >= since if latest else bool(message.get("reply_count"))


async def _history(patient: RateLimitedReader, channel: str, since: datetime) -> dict[str, Json]:
    found: dict[str, Json] = {}
    # With `oldest` alone, Slack pages forwards from it. With both ends, it starts at the newest.
    span = {"oldest": ts_of(since - _PARENT_AGE), "latest": ts_of(clock.after(3600))}
    try:
        async with aclosing(pages(patient.read, "conversations.history", "messages", channel=channel, **span)) as read:
            async for page in read:
                found |= {message["ts"]: message for message in page}
                if sum(time_of(ts) < since for ts in found) >= _MAX_PARENTS:
                    break
    except TooManyPages as error:
        log.warning("feed.gap", feed=place_of(channel).thread, why=str(error))
    return found
