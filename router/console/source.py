"""The console as a source. A ticket's page reads its posts from the outbox, so they go nowhere."""

from adapters import clock
from router.send_attempt import Attempt
from router.source import Source
from tickets.models.writes import Receipt, ThreadWrite


def connect(*_: object) -> Source:
    return ConsoleSource()


class ConsoleSource(Source):
    async def send(self, attempt: Attempt[ThreadWrite]) -> Receipt:
        return Receipt(at=clock.now())

    async def find(self, attempt: Attempt[ThreadWrite]) -> Receipt | None:
        return None
