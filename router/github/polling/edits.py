"""Tells new text from edited text, and both from what is old or already stored."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile

from adapters import clock
from adapters.text import storable
from router.context import Router
from router.github.polling.revisions import History, histories
from router.github.polling.sighting import Sighting
from rules.events import Event, Form
from rules.mentions import mentions
from tickets import feeds
from tickets.events import Arrival


async def with_edits(router: Router, repo: str, texts: Sequence[Sighting], floor: datetime) -> list[Arrival]:
    stored = await router.ledger.read(feeds.last_forms, [each.event.key for each in texts])
    unseen = [
        (each, before)
        for each in texts
        for before in [stored.get(each.event.key)]
        if (before.text != each.event.text if before else (_touched_at(each) or each.event.occurred_at) >= floor)
    ]
    doubtful = [each.item.get("node_id") for each, before in unseen if before or _touched_at(each)]
    told = await histories(router.github, repo, [node_id for node_id in doubtful if node_id])
    arrivals = []
    for each, before in unseen:
        history = told.get(each.item.get("node_id", "")) or History(edited_at=_touched_at(each), revisions=[])
        if before and (history.edited_at is None or history.edited_at < before.occurred_at):
            # It does read differently, and a new title leaves no revision.
            history = History(edited_at=_touched_at(each) or clock.now(), revisions=[])
        event = _as_edited(each.event, history, router.policy.name, floor) if history.edited_at else each.event
        version = hashlib.sha256(f"{event.edited_at}{event.text}".encode()).hexdigest()[:12]
        delivery_id = f"{each.arrival.delivery_id}:{version}"
        arrivals.append(replace(each.arrival, delivery_id=delivery_id, event=event, sender=event.sender.login))
    return arrivals


def _touched_at(sighting: Sighting) -> datetime | None:
    """When it may have been edited. A review has no date for that, so any review may have been."""
    item = sighting.item
    if "updated_at" not in item:
        return sighting.event.occurred_at
    return None if item["updated_at"] == item["created_at"] else datetime.fromisoformat(item["updated_at"])


def _as_edited(event: Event, history: History, name: str, floor: datetime) -> Event:
    """Whoever put the mention there is the one who asks."""
    mentioning = list(takewhile(lambda each: mentions(each.text or "", name), history.revisions))
    sender = (mentioning[-1].author if mentioning else None) or event.sender
    edited = event.model_copy(update={"edited_at": history.edited_at, "sender": sender})
    old = next((each.text for each in history.revisions if each.at < floor), None)
    if event.occurred_at >= floor or old is None:
        return edited
    # The text is history, but its edit need not be.
    is_topic = event.subject is not None and event.kind.endswith(".opened")
    text_before = f"{event.subject.title}\n\n{old}" if event.subject and is_topic else old
    edit = {"form": Form.EDIT, "text_before": storable(text_before), "occurred_at": history.edited_at}
    return edited.model_copy(update=edit)
