"""Stores what polling finds, much of which a webhook or an earlier poll has brought already."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.events import Event, Form
from tickets.intake import events
from tickets.intake.events import Arrival
from tickets.models.tables import StoredEvent

_KEYS_PER_QUERY = 500


def store_news(db: Session, arrivals: Sequence[Arrival], floor: datetime) -> Sequence[Arrival]:
    """Returns those that the ledger did not have."""
    known = last_forms(db, [arrival.event.key for arrival in arrivals if arrival.event])
    news = [fresh for arrival in arrivals if (fresh := _as_news(arrival, known, floor))]
    stored = events.store_events(db, news) if news else ()
    return [arrival for arrival in news if (arrival.source, arrival.delivery_id) in stored]


def _as_news(arrival: Arrival, known: Mapping[str, Event], floor: datetime) -> Arrival | None:
    """A message that is stored already is news only if it now reads differently, and then it is an edit."""
    event = arrival.event
    if event is None:
        return None
    before = known.get(event.key)
    if before is None or _happened_again(event, before):
        return arrival if event.occurred_at >= floor else None
    if event.edited_at is None or event.edited_at < max(floor, before.occurred_at) or event.text == before.text:
        return None
    edit = {"form": Form.EDIT, "text_before": before.text, "occurred_at": event.edited_at}
    return replace(arrival, event=event.model_copy(update=edit))


def _happened_again(event: Event, before: Event) -> bool:
    """Rules may have dropped the first time that a label was put on, and allow the second."""
    if event.form not in (Form.LABEL, Form.ACTIVITY, Form.CHECK):
        return False
    is_by_another = event.form is not Form.CHECK and event.sender.id != before.sender.id
    return event.occurred_at > before.occurred_at or (is_by_another and event.occurred_at == before.occurred_at)


def last_forms(db: Session, keys: Sequence[str]) -> dict[str, Event]:
    """By key, what was stored last. An edit alone does not count, since the message itself was then missed."""
    last: dict[str, Event] = {}
    for first in range(0, len(keys), _KEYS_PER_QUERY):
        stored = select(StoredEvent.content).where(StoredEvent.key.in_(keys[first : first + _KEYS_PER_QUERY]))
        for event in db.scalars(stored.order_by(StoredEvent.id)):
            if event and (event.form is not Form.EDIT or event.edited_at or event.key in last):
                last[event.key] = event
    return last
