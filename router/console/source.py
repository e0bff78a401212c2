"""Words for a ticket that was asked for in the console. Its page reads them from the outbox, so they go nowhere."""

from adapters import clock
from tickets.models.writes import Receipt
from worker.building.setup import Attempt


class ConsoleCourier:
    async def send(self, attempt: Attempt) -> Receipt:
        return Receipt(at=clock.now())

    async def find(self, attempt: Attempt) -> Receipt | None:
        return None
