"""Consumers rest until there is a reason to look."""

import asyncio
from contextlib import asynccontextmanager, closing
from datetime import timedelta

import pytest
from sqlalchemy import update

from adapters import clock
from tests.support.builders import ledger as builders
from tests.support.harnesses.consumer import in_event_loop, until
from tickets.db import database
from tickets.db.ledger import Ledger, Work
from tickets.models.tables import Base, Job, Leased, Outgoing, StoredEvent, Ticket
from tickets.queue import notifier


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(notifier, "_LONGEST_REST", timedelta(days=1))


@asynccontextmanager
async def watching(ledger):
    """Yields a function that waits for some more looks, and returns how many wake-ups they brought."""
    wakes, looks, version = [], [], ledger.version
    ledger.on(Work.JOBS, lambda: wakes.append(True))
    ledger.version = lambda: looks.append(True) or version()

    async def wake_ups():
        earlier = len(looks)
        await until(lambda: len(looks) > earlier + 4)
        count = len(wakes)
        wakes.clear()
        return count

    watch = asyncio.create_task(notifier.run(ledger))
    try:
        assert await wake_ups()
        yield wake_ups
    finally:
        watch.cancel()


@pytest.mark.parametrize("backend", ["sqlite"])  # PostgreSQL's mark moves with all of its databases
@in_event_loop
async def test_a_ledger_at_rest_wakes_nobody(ledger):
    async with watching(ledger) as wake_ups:
        ledger.commit(builders.claim, Ticket)  # which finds nothing

        assert await wake_ups() == 0


@in_event_loop
async def test_another_process_that_commits_wakes_the_pumps(ledger):
    async with watching(ledger) as wake_ups:
        with closing(Ledger(database.connect(ledger.engine.url))) as other:
            other.commit(builders.open_ticket)

        assert await wake_ups()


@pytest.mark.parametrize("column", ["due_at", "lease_until"])
@pytest.mark.parametrize("table", [StoredEvent, Ticket, Outgoing, Job])
def test_the_next_timer_is_the_first_row_that_becomes_free(ledger, table, column):
    ledger.commit(builders.add_claimable, table, 2)
    soon, later = clock.after(60), clock.after(120)
    for row_id, moment in enumerate((later, soon), 1):
        ledger.commit(
            lambda db, change: db.execute(change), update(table).filter_by(id=row_id).values({column: moment})
        )

    assert [ledger.query(notifier.next_timer, since) for since in (clock.now(), soon)] == [soon, later]


@in_event_loop
async def test_a_timer_wakes_the_pumps_though_nothing_is_committed(ledger, advance):
    ledger.commit(builders.add_claimable, Ticket, 1)
    ledger.commit(lambda db: db.execute(update(Ticket).values(due_at=clock.after(60))))
    async with watching(ledger) as wake_ups:
        advance(61)

        assert await wake_ups()


def test_it_knows_every_leased_table():
    assert set(notifier._UNFINISHED) == {
        each.class_ for each in Base.registry.mappers if issubclass(each.class_, Leased)
    }
