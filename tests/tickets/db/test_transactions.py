"""What a caller of the ledger sees when a transaction goes wrong."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from router.http.intake import Intake
from tests.support.builders.ledger import LEASE, arrival, claim, open_ticket, row, rows, say, start_turn
from tickets.core import lifecycle
from tickets.db import database
from tickets.db.ledger import LedgerUnavailable, Refusal, Work
from tickets.intake import events
from tickets.models.tables import InboxMessage, StoredEvent, Ticket

only_postgres = pytest.mark.parametrize("backend", ["postgresql"])


def test_an_action_that_raises_commits_nothing_and_wakes_nobody(ledger):
    def open_and_refuse(db):
        open_ticket(db)
        raise Refusal("No.")

    woken = []
    ledger.on(Work.TURNS, lambda: woken.append(True))

    with pytest.raises(Refusal):
        ledger.commit(open_and_refuse)

    assert (rows(ledger, Ticket), woken) == ([], [])


def test_listeners_hear_of_work_only_once_it_can_be_read(ledger):
    seen = []
    ledger.on(Work.TURNS, lambda: seen.append(len(rows(ledger, Ticket))))

    ledger.commit(open_ticket)

    assert seen == [1]


def test_a_database_that_is_gone_is_unavailable_until_it_is_back(ledger, outage):
    ledger.commit(open_ticket)

    outage.begin()
    with pytest.raises(LedgerUnavailable):
        ledger.commit(open_ticket)
    with pytest.raises(LedgerUnavailable):
        rows(ledger, Ticket)
    outage.end()

    assert ledger.commit(lifecycle.lock, 1).name == "T-1"


@only_postgres
def test_a_server_that_stops_within_a_transaction_is_unavailable(ledger, outage):
    def open_and_lose_the_server(db):
        open_ticket(db)
        outage.begin()

    with pytest.raises(LedgerUnavailable):
        ledger.commit(open_and_lose_the_server)
    outage.end()

    assert rows(ledger, Ticket) == []


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_file_that_cannot_be_written_names_the_fix(ledger):
    def open_as_a_reader(db):
        db.execute(text("PRAGMA query_only = ON"))  # the same error as for another user's file, and for root too
        open_ticket(db)

    with pytest.raises(LedgerUnavailable, match="give its files to the user who runs Signalbox"):
        ledger.commit(open_as_a_reader)


def test_a_lock_that_is_never_released_makes_writers_give_up_and_lets_readers_through(impatient, ledger):
    ticket_id = ledger.commit(open_ticket)

    def hold_the_lock(db):
        lifecycle.lock(db, ticket_id)
        assert row(ledger, Ticket).id == ticket_id
        return other.submit(ledger.commit, say, ticket_id, "Hello").exception(timeout=10)

    with ThreadPoolExecutor(1) as other:
        assert isinstance(ledger.commit(hold_the_lock), LedgerUnavailable)


@only_postgres
def test_a_process_that_freezes_within_a_transaction_loses_its_rows(monkeypatch, advance, ledger):
    monkeypatch.setattr(database, "_IDLE_SECONDS", 1)
    ticket_id = ledger.commit(open_ticket)
    ledger.commit(start_turn, ticket_id)
    advance(LEASE)
    taken = []

    def freeze(db):
        say(db, ticket_id, "Never committed")
        other.submit(ledger.commit, lifecycle.lock, ticket_id).result(timeout=10)
        taken.extend(ledger.commit(claim, Ticket))

    with ThreadPoolExecutor(1) as other, pytest.raises(LedgerUnavailable):
        ledger.commit(freeze)

    assert ([lease.epoch for lease in taken], len(rows(ledger, InboxMessage))) == ([2], 1)


@only_postgres
def test_the_loser_of_a_deadlock_is_run_again(ledger):
    tickets = [ledger.commit(open_ticket), ledger.commit(open_ticket)]
    both_hold_one, runs = threading.Barrier(2, timeout=10), []

    def tell_both(db, first, second):
        runs.append(first)
        say(db, first, "Hello")
        if runs.count(first) == 1:
            both_hold_one.wait()
        say(db, second, "Hello")

    async def cross():
        await asyncio.gather(ledger.write(tell_both, *tickets), ledger.write(tell_both, *reversed(tickets)))

    asyncio.run(cross())

    assert len(runs) > 2
    assert [ticket.inbox_seq for ticket in rows(ledger, Ticket)] == [3, 3]


@only_postgres
def test_deadlocks_are_not_retried_for_ever(ledger):
    runs = []

    def deadlock(db):
        runs.append(True)
        db.execute(text("DO $$ BEGIN RAISE deadlock_detected; END $$"))

    with pytest.raises(LedgerUnavailable, match="deadlock"):
        ledger.commit(deadlock)

    assert len(runs) == 4


@only_postgres
def test_a_value_too_large_to_index_is_no_outage_and_fails_alone(ledger):
    oversized = arrival(random.Random(0).randbytes(4000).hex())
    with pytest.raises(DBAPIError, match="index row"):
        ledger.commit(events.store_events, [oversized])

    async def store_together():
        intake = Intake(ledger)
        await asyncio.gather(intake.store(oversized), intake.store(arrival("fine")), return_exceptions=True)

    asyncio.run(store_together())

    assert [stored.delivery_id for stored in rows(ledger, StoredEvent)] == ["fine"]


def test_a_delivery_does_not_wait_behind_the_writes_that_are_queued(ledger):
    may_end = threading.Semaphore(0)

    def take_long(db):
        assert may_end.acquire(timeout=30)

    async def deliver_to_a_busy_ledger():
        busy = [asyncio.create_task(ledger.write(take_long)) for _ in range(20)]
        delivery = asyncio.create_task(Intake(ledger).store(arrival("urgent")))
        for _ in range(3):  # until all of them are queued
            await asyncio.sleep(0)
        may_end.release()
        try:
            return await delivery
        finally:
            may_end.release(len(busy))
            await asyncio.gather(*busy)

    assert asyncio.run(deliver_to_a_busy_ledger()) is True
