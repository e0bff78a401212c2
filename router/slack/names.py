"""How Slack's channels, threads and times are written in the ledger, and what marks a message as ours."""

from datetime import UTC, datetime, timedelta

from rules.events import Place
from rules.sources import SLACK

# With a dot in it, Slack would discard the metadata and only warn.
METADATA_TYPE = "signalbox_write"
APPROVE_BUTTON, REJECT_BUTTON = "signalbox_approve", "signalbox_reject"
_EPOCH = datetime.fromtimestamp(0, UTC)


def place_of(channel: str, thread_ts: str | None = None) -> Place:
    return Place(thread=f"{SLACK}:{channel}:{thread_ts}" if thread_ts else f"{SLACK}:{channel}")


def parse_place(thread: str) -> tuple[str, str | None]:
    channel, _, thread_ts = thread.removeprefix(f"{SLACK}:").partition(":")
    return channel, thread_ts or None


def time_of(ts: str) -> datetime:
    """Without floats, which can lose the last digit, and with it the order of two messages."""
    seconds, _, fraction = ts.partition(".")
    return _EPOCH + timedelta(seconds=int(seconds), microseconds=int(fraction.ljust(6, "0")[:6]))


def ts_of(moment: datetime) -> str:
    return f"{int(moment.timestamp())}.{moment.microsecond:06}"
