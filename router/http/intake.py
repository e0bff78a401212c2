"""Group commit: deliveries that arrive during one commit share the next."""

import asyncio
from contextlib import suppress

from tickets.db.ledger import Ledger, LedgerUnavailable
from tickets.intake import events
from tickets.intake.events import Arrival

_GROUP = 200
# GitHub waits 10 seconds. An event that is stored after this only makes its redelivery a duplicate.
_PATIENCE_SECONDS = 8


class Intake:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: list[tuple[Arrival, asyncio.Future[bool]]] = []
        self._committer: asyncio.Task[None] | None = None

    async def store(self, arrival: Arrival, patience: float = _PATIENCE_SECONDS) -> bool:
        """Returns once the delivery is on disk, with whether it was new. Raises LedgerUnavailable."""
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((arrival, stored))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_groups())
        try:
            async with asyncio.timeout(patience):
                return bool(await stored)
        except TimeoutError:
            raise LedgerUnavailable(f"the database did not answer in {patience:g} seconds") from None

    async def _commit_groups(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:_GROUP], self._waiting[_GROUP:]
            await self._commit(group)

    async def _commit(self, group: list[tuple[Arrival, asyncio.Future[bool]]]) -> None:
        try:
            # The sender waits only seconds, and GitHub does not try again. All other work can wait.
            new = await self._ledger.write_first(events.store_events, [arrival for arrival, _ in group])
        except Exception as error:
            if len(group) > 1 and not isinstance(error, LedgerUnavailable):
                for member in group:  # so that the one at fault fails alone
                    await self._commit([member])
                return
            for _, stored in group:
                with suppress(asyncio.InvalidStateError):  # its request has timed out
                    stored.set_exception(LedgerUnavailable(str(error)))
            return
        for arrival, stored in group:
            key = (arrival.source, arrival.delivery_id)
            with suppress(asyncio.InvalidStateError):
                stored.set_result(key in new)
            new.discard(key)
