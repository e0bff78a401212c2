"""Something that polling saw, made into the delivery that a webhook would have been."""

import json
from dataclasses import dataclass, replace
from typing import Self

import structlog

from router.github.events import read_delivery
from router.github.polling.lists import Item
from rules.events import Event
from tickets.intake.events import Arrival

log = structlog.get_logger()


@dataclass(frozen=True)
class PolledItem:
    arrival: Arrival
    item: Item  # as GitHub listed it
    topic: Item  # its issue or pull request as it is now; empty for a CI result

    @property
    def event(self) -> Event:
        assert self.arrival.event
        return self.arrival.event

    def read_as(self, event: Event, version: str = "") -> Self:
        """Each version of one item is a delivery of its own."""
        delivery_id = self.arrival.delivery_id + (version and f":{version}")
        arrival = replace(self.arrival, delivery_id=delivery_id, event=event, sender=event.sender.login)
        return replace(self, arrival=arrival)


def visibility(name: str, payload: Item, item: Item, identity: object, topic: Item | None = None) -> list[PolledItem]:
    """Empty if there is nothing to route, as for an empty review or a deleted account."""
    delivery_id = f"poll:{payload['repository']['id']}:{name}:{identity}"
    arrival = read_delivery(name, delivery_id, json.dumps(payload).encode(), payload)
    if arrival.error:
        log.warning("feed.item_unreadable", delivery=delivery_id, error=arrival.error)
    topic = topic or payload.get("issue") or payload.get("pull_request") or {}
    return [PolledItem(arrival, item, topic)] if arrival.event else []
