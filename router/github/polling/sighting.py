"""Something that polling saw, made into the delivery that a webhook would have been."""

import json
from dataclasses import dataclass

from router.github.events import read_delivery
from router.github.polling.lists import Item
from rules.events import Event
from tickets.events import Arrival


@dataclass(frozen=True)
class Sighting:
    arrival: Arrival
    event: Event
    item: Item  # as GitHub listed it


def sight(name: str, payload: Item, item: Item, identity: object) -> list[Sighting]:
    """Empty if there is nothing to route, as for an empty review or a deleted account."""
    delivery_id = f"poll:{payload['repository']['id']}:{name}:{identity}"
    arrival = read_delivery(name, delivery_id, json.dumps(payload).encode(), payload)
    return [Sighting(arrival, arrival.event, item)] if arrival.event else []
