"""A scripted handler, and a consumer that runs it for the length of a `with` block."""

import asyncio
import functools
from collections import defaultdict
from contextlib import asynccontextmanager

from tests.support.builders import ledger as builders
from tests.support.builders.ledger import LEASE, add_claimable, row
from tickets.db.ledger import Work
from tickets.models.states import TicketState
from tickets.models.tables import Ticket
from tickets.queue import leases, notifier
from tickets.queue.consumer import Consumer


class Turns:
    """A handler whose turns last until the test lets them end."""

    work = Work.TURNS

    def __init__(self, ledger, *, tickets=1, lease_seconds=LEASE):
        ledger.commit(add_claimable, Ticket, tickets)
        self.ledger, self.lease_seconds = ledger, lease_seconds
        self.may_end = defaultdict(asyncio.Event)
        self.started, self.cancelled, self.errors = [], [], []

    def claim(self, db, limit):
        claimed = builders.claim(db, Ticket, limit, self.lease_seconds)
        for lease in claimed:
            builders.read_inbox(db, lease)
        return claimed

    async def handle(self, lease):
        self.started.append(lease.id)
        try:
            await self.turn(lease)
        except asyncio.CancelledError:
            self.cancelled.append(lease.id)
            raise
        await self.ledger.write(builders.end_turn, lease)

    async def turn(self, lease):
        await self.may_end[lease.id].wait()

    def record_error(self, db, lease, error):
        self.errors.append(str(error))
        leases.postpone(leases.hold(db, lease), LEASE)

    def is_done(self, ticket_id):
        return row(self.ledger, Ticket, ticket_id).state is TicketState.DONE


@asynccontextmanager
async def pumping(handler, *, slots=4, grace_seconds=0):
    """Enters once the first turn has started."""
    stopping = asyncio.Event()
    running = Consumer(
        handler.ledger, handler, slots=slots, lease_seconds=handler.lease_seconds, grace_seconds=grace_seconds
    )
    task = asyncio.create_task(running.run(stopping))
    watch = asyncio.create_task(notifier.run(handler.ledger))
    try:
        await until(lambda: handler.started)
        yield stopping
    finally:
        watch.cancel()
        stopping.set()
        await asyncio.wait_for(task, 10)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def in_event_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run
