"""Requests that wait while their sender says which repository or ticket is meant."""

from datetime import timedelta

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from rules.events import Event, Exposure
from tickets.schema import StoredEvent, Subscription

_IN_THREAD = timedelta(days=1)
# People answer a DM below it as often as in its thread, but a much later message is a new subject.
_ELSEWHERE_IN_DM = timedelta(minutes=10)


def take(db: Session, stored: StoredEvent, event: Event) -> Event | None:
    """The request whose question this message answers. It waits no longer."""
    if db.scalar(select(exists().where(Subscription.thread == event.thread))):
        return None
    fits = StoredEvent.thread == event.thread
    if event.exposure is Exposure.DIRECT:
        is_recent = StoredEvent.occurred_at > stored.occurred_at - _ELSEWHERE_IN_DM
        fits |= StoredEvent.thread.startswith(f"{event.place.audience}:") & is_recent
    waiting = select(StoredEvent).where(
        StoredEvent.sender == stored.sender,
        StoredEvent.received_at > stored.received_at - _IN_THREAD,
        StoredEvent.occurred_at < stored.occurred_at,
        StoredEvent.awaits_answer,
        fits,
    )
    request = db.scalar(waiting.order_by(StoredEvent.id.desc()).limit(1).with_for_update(key_share=True))
    if request is None:
        return None
    request.awaits_answer = False
    request.reason += f"; {stored.name} answered"
    return request.content
