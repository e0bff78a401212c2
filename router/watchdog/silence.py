"""Sources that have fallen silent. Quiet alone proves little, so these look for evidence."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby, takewhile

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.text import counted, duration
from router.watchdog import PREFIX, Anomaly
from router.watchdog.settings import Expectations, WatchdogSettings
from rules.sources import GITHUB, SLACK, SOURCES, is_service
from tickets.models.tables import StoredEvent
from tickets.queue import periodic

_WHERE_TO_LOOK = {
    GITHUB: "Check the webhook's address and its recent deliveries on GitHub.",
    SLACK: "Check the app's event subscriptions, and its request URL or app token.",
}
_FETCHED = ("poll:", "history:")  # how the delivery id of an event starts, if we had to fetch it
_MISSED_IN_A_ROW = 3
_NEWEST = 200


def unreadable_feeds(db: Session, settings: WatchdogSettings) -> Iterator[Anomaly]:
    failing = sorted((feed for feed in periodic.failing(db) if is_service(feed.root)), key=lambda feed: feed.root)
    for root, (first, *others) in ((root, list(alike)) for root, alike in groupby(failing, lambda feed: feed.root)):
        what = SOURCES[root].label if first.name == root else first.name.partition(":")[2]
        what += f" and {len(others)} more" if others else ""
        text = f"{(first.error or '').rstrip('.')}. Messages there may go unseen. `signalbox doctor` lists each."
        yield Anomaly(f"{PREFIX}feed:{root}", 60 * settings.source_minutes, f"{what} cannot be read", text, first.name)


def silent_sources(
    db: Session, settings: WatchdogSettings, expected: Expectations, awake_since: datetime
) -> Iterator[Anomaly]:
    for source in sorted(expected.pushed):
        columns = (StoredEvent.delivery_id, StoredEvent.occurred_at, StoredEvent.received_at)
        # By id, and not through the index of sources, which would have to be sorted whole.
        newest = select(*columns).where(StoredEvent.source.concat("") == source).order_by(StoredEvent.id.desc())
        recent = db.execute(newest.limit(_NEWEST)).all()
        missed = list(takewhile(lambda event: event.delivery_id.startswith(_FETCHED), recent))
        key, name, grace = f"{PREFIX}silent:{source}", SOURCES[source].label, 60 * settings.source_minutes
        advice = _WHERE_TO_LOOK.get(source, "Check its settings.")
        silence = timedelta(days=settings.silent_days)
        if len(missed) >= _MISSED_IN_A_ROW:
            # What happened while we were away could not have been delivered.
            is_proof = sum(event.occurred_at > awake_since for event in missed) >= _MISSED_IN_A_ROW
            text = f"The last {counted(len(missed), 'event')} came late, found by polling. {advice}"
            yield Anomaly(key, grace if is_proof else float("inf"), f"{name} has stopped delivering", text)
        elif source not in expected.polled and recent and recent[0].received_at < clock.now() - silence:
            title = f"Nothing has come from {name} for {duration(silence.total_seconds())}"
            yield Anomaly(key, grace, title, f"With polling off, that may be a fault. {advice}")
