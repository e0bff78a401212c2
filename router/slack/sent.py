"""Looking for what Signalbox has already posted in a thread or a channel."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from router.slack.api.client import Slack, pages
from router.slack.api.errors import SlackRefused
from router.slack.names import METADATA_TYPE, ts_of
from router.slack.reads import dm_with

# Slack's clock dates the messages, and ours dates the search.
_CLOCK_SKEW = timedelta(hours=1)


@dataclass
class Sent:
    messages: dict[str, str] = field(default_factory=dict)  # the ts of each key
    files: set[str] = field(default_factory=set)  # by name


async def already_sent(slack: Slack, channel: str, thread_ts: str | None, since: datetime | None) -> Sent:
    """Any app can copy a key, and anybody a file's name, so authorship counts."""
    me, sent = await slack.identity(), Sent()
    if channel.startswith(("U", "W")):
        dm = await dm_with(slack, channel)
        return await already_sent(slack, dm, thread_ts, since) if dm else sent
    method = "conversations.replies" if thread_ts else "conversations.history"
    narrowed = {"ts": thread_ts} if thread_ts else {}
    narrowed |= {"oldest": ts_of(since - _CLOCK_SKEW)} if since else {}
    try:
        async for page in pages(slack.read, method, "messages", channel=channel, include_all_metadata=True, **narrowed):
            for message in filter(me.wrote, page):
                sent.files.update(file.get("name") for file in message.get("files") or ())
                match message.get("metadata"):
                    case {"event_type": kind, "event_payload": {"key": str(key)}} if kind == METADATA_TYPE:
                        sent.messages[key] = message["ts"]
    except SlackRefused as refusal:
        if refusal.code != "thread_not_found":
            raise
        # Slack puts a reply to a deleted message in the channel itself.
        return await already_sent(slack, channel, None, since) if thread_ts else sent
    return sent
