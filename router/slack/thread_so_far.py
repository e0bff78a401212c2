"""What was said in a Slack thread before an event."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from router.failures import Failure
from router.passages import Excerpt, Passage, Sift, ends_of
from router.slack.api.client import Json, Slack, pages
from router.slack.names import parse_place, time_of
from router.slack.passages import passages_of
from rules.events import Form
from rules.facts import BackgroundOf
from rules.sources import SLACK

_PAGE_SIZE = 1_000  # the most that Slack allows. It lists a thread only from its start
MAX_READ = 10_000
"""Messages: the messages of a Slack thread that are read to reach its newest."""


async def before(slack: Slack, asked: BackgroundOf, sift: Sift) -> Excerpt:
    channel, ts = parse_place(asked.event.thread)
    found: dict[str, Json] = {}  # each page repeats the thread's first message
    problem = None
    arguments: Json = {"channel": channel, "ts": ts or "", "limit": _PAGE_SIZE, "include_all_metadata": True}
    try:
        async with aclosing(pages(slack.read, "conversations.replies", "messages", **arguments)) as read:
            async for page in read:
                found |= {message["ts"]: message for message in page}
                if asked.event.anchor in found and asked.event.form is Form.MESSAGE:
                    break
                if len(found) >= MAX_READ:
                    problem = f"it has more than {MAX_READ:,} messages"
                    break
    except Failure as error:
        if not found:
            raise
        problem = str(error)
    earlier = [
        message
        for ts, message in found.items()
        if (asked.since or time_of(ts)) <= time_of(ts) < asked.event.occurred_at
        and f"{SLACK}:{channel}:{ts}" not in asked.except_for
    ]
    me = await slack.identity()

    async def news(messages: list[Json]) -> list[Passage]:
        return await sift(await asyncio.to_thread(passages_of, messages, channel, me))

    return replace(await ends_of(earlier, news), problem=problem)
