"""The consumer keeps work and its lease alive together, and ends them together."""

import asyncio
import time
from contextlib import suppress

import pytest
from sqlalchemy.orm import Session
from structlog.testing import capture_logs

from adapters import clock
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import LEASE, row, rows
from tests.support.harnesses.consumer import Turns, in_event_loop, pumping, until
from tickets.admin import operator
from tickets.core import lifecycle
from tickets.db.ledger import LedgerUnavailable, Work
from tickets.models.states import TicketState
from tickets.models.tables import Ticket
from tickets.queue import consumer, leases, notifier

# A consumer times its leases by the monotonic clock, so tests of renewal use a short one and let it pass.
# It is still long enough to be renewed on a machine that stalls for three seconds.
SHORT_LEASE = 8


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 0.03)


@in_event_loop
async def test_a_slow_row_holds_up_no_other(ledger):
    handler = Turns(ledger, tickets=4)
    for ticket_id in (2, 3, 4):
        handler.may_end[ticket_id].set()

    async with pumping(handler, slots=2):
        await until(lambda: handler.is_done(4))

        assert [handler.is_done(ticket_id) for ticket_id in (1, 2, 3)] == [False, True, True]


@in_event_loop
async def test_no_more_rows_are_claimed_than_there_are_slots(ledger):
    handler = Turns(ledger, tickets=4)

    async with pumping(handler, slots=2):
        handler.may_end[1].set()
        await until(lambda: 3 in handler.started)

    assert [ticket.epoch for ticket in rows(ledger, Ticket)] == [1, 1, 1, 0]


@in_event_loop
async def test_a_commit_wakes_the_consumer_without_a_poll(ledger, monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 3600)
    handler = Turns(ledger)

    async with pumping(handler):
        await ledger.write(builders.open_ticket)
        await until(lambda: len(handler.started) == 2)

    assert handler.started == [1, 2]


@in_event_loop
async def test_an_error_is_recorded_on_its_row_and_the_consumer_goes_on(ledger):
    class Crashing(Turns):
        async def turn(self, lease):
            if lease.id == 1:
                raise RuntimeError("a bug")

    handler = Crashing(ledger, tickets=2)

    async with pumping(handler, slots=1):
        await until(lambda: handler.is_done(2))

    assert handler.errors == ["a bug"]


@pytest.mark.parametrize(("work", "name"), [(Work.JOBS, "errands"), (Work.RPC, "inquiries"), (Work.PERIODIC, "feeds")])
@in_event_loop
async def test_the_log_names_work_as_earlier_releases_did(ledger, work, name):
    class Crashing(Turns):
        async def turn(self, lease):
            raise RuntimeError("a bug")

    handler = Crashing(ledger)
    handler.work = work

    with capture_logs() as logs:
        async with pumping(handler):
            await until(lambda: handler.errors)

    assert [line["work"] for line in logs if line["event"] == "work.crashed"] == [name]


@in_event_loop
async def test_a_stop_cancels_that_tickets_work_alone(ledger):
    handler = Turns(ledger, tickets=2)

    async with pumping(handler):
        await ledger.write(operator.stop_ticket, 1)
        await until(lambda: row(ledger, Ticket).lease_until is None)

        assert (handler.cancelled, row(ledger, Ticket).state) == ([1], TicketState.CANCELLED)


@in_event_loop
async def test_work_that_was_taken_over_is_cancelled_and_leaves_the_new_lease_alone(ledger, advance):
    handler = Turns(ledger)

    async with pumping(handler, slots=1) as stopping:
        advance(LEASE)
        (rival,) = await ledger.write(builders.claim, Ticket)
        await until(lambda: handler.cancelled)
        stopping.set()

    assert ledger.query(leases.lost, [rival]) == []


@in_event_loop
async def test_shutdown_gives_every_lease_back(ledger):
    async with pumping(Turns(ledger, tickets=2)):
        pass

    states = [(ticket.state, ticket.lease_until, ticket.attempts) for ticket in rows(ledger, Ticket)]
    assert states == [(TicketState.QUEUED, None, 0)] * 2


@in_event_loop
async def test_shutdown_lets_work_finish_within_its_grace(ledger):
    class EndingAfterTheSignal(Turns):
        async def turn(self, lease):
            await self.may_end[lease.id].wait()
            await self.ledger.read(Session.get_one, Ticket, lease.id)

    handler = EndingAfterTheSignal(ledger)

    async with pumping(handler, grace_seconds=60) as stopping:
        stopping.set()
        handler.may_end[1].set()

    assert handler.is_done(1)


@in_event_loop
async def test_shutdown_reaches_work_that_is_handling_a_time_out_of_its_own(ledger):
    timed_out = asyncio.Event()

    class TimingOut(Turns):
        async def turn(self, lease):
            with suppress(TimeoutError):
                async with asyncio.timeout(0):
                    try:
                        await super().turn(lease)
                    finally:
                        timed_out.set()
                        await super().turn(lease)  # as when a command that ran too long is being killed

    handler = TimingOut(ledger)

    async with pumping(handler):
        await timed_out.wait()

    assert handler.cancelled == [1]


@in_event_loop
async def test_an_unexpected_error_does_not_end_the_watch_over_leases(ledger, monkeypatch):
    errors, lost = [RuntimeError("a bug")], leases.lost

    def failing_once(db, held):
        if errors:
            raise errors.pop()
        return lost(db, held)

    monkeypatch.setattr(leases, "lost", failing_once)
    handler = Turns(ledger)

    async with pumping(handler):
        await ledger.write(operator.stop_ticket, 1)
        await until(lambda: handler.cancelled)

    assert errors == []


@in_event_loop
async def test_work_that_the_database_refused_says_so_and_is_done_again(ledger):
    class NoRoomAtFirst(Turns):
        async def turn(self, lease):
            if len(self.started) == 1:
                raise LedgerUnavailable("No space left on device")

    handler = NoRoomAtFirst(ledger)
    with capture_logs() as logs:
        async with pumping(handler):
            await until(lambda: handler.is_done(1))

    assert [str(entry["error"]) for entry in logs if entry["event"] == "ledger.unavailable"] == [
        "No space left on device"
    ]
    assert (handler.started, handler.errors) == ([1, 1], [])


@in_event_loop
async def test_the_consumer_outlasts_a_database_that_stops_and_comes_back(ledger, outage):
    handler = Turns(ledger)

    async with pumping(handler):
        with capture_logs() as logs:
            outage.begin()
            await until(lambda: any(entry["event"] == "ledger.unavailable" for entry in logs))
        outage.end()
        await ledger.write(builders.open_ticket)
        handler.may_end[1].set()
        handler.may_end[2].set()
        await until(lambda: handler.is_done(1) and handler.is_done(2))

    assert (handler.started, handler.cancelled) == ([1, 2], [])


@in_event_loop
async def test_claims_that_fail_are_retried_at_one_pace_however_often_the_consumer_was_woken(ledger, monkeypatch):
    pace, attempts, stopping = 0.2, [], asyncio.Event()
    monkeypatch.setattr(consumer, "POLL_SECONDS", pace)

    class Refused(Turns):
        def claim(self, db, limit):
            attempts.append(time.monotonic())
            if len(attempts) < 5:
                ledger.wake(Work.TURNS)
            raise LedgerUnavailable("No space left on device")

    running = asyncio.create_task(
        consumer.Consumer(ledger, Refused(ledger), slots=1, lease_seconds=LEASE).run(stopping)
    )
    await until(lambda: len(attempts) >= 8)
    stopping.set()
    await running

    assert attempts[7] - attempts[4] >= 3 * pace


@pytest.mark.parametrize("backend", ["sqlite"])  # on PostgreSQL, the test of a locked row shows this too
@pytest.mark.slow
@in_event_loop
async def test_work_outlives_its_first_lease_while_that_is_renewed(ledger):
    handler = Turns(ledger, lease_seconds=SHORT_LEASE)

    async with pumping(handler):
        first_term = row(ledger, Ticket).lease_until
        await until(lambda: clock.now() > first_term)

        assert (await ledger.write(builders.claim, Ticket), handler.started, handler.cancelled) == ([], [1], [])


@pytest.mark.slow
@in_event_loop
async def test_work_is_cancelled_before_a_lease_that_cannot_be_renewed_runs_out(ledger, outage):
    class Watched(Turns):
        async def turn(self, lease):
            self.task = asyncio.current_task()
            await super().turn(lease)

    handler, was_cancelled_in_time = Watched(ledger, lease_seconds=SHORT_LEASE), []

    async with pumping(handler):
        # A stall delays a loop's timers but keeps their order, which a comparison of clock readings would not show.
        left = (row(ledger, Ticket).lease_until - clock.now()).total_seconds()
        asyncio.get_running_loop().call_later(left, lambda: was_cancelled_in_time.append(handler.task.cancelling() > 0))
        outage.begin()
        await until(lambda: handler.cancelled and was_cancelled_in_time)
        outage.end()
        handler.may_end[1].set()
        await until(lambda: handler.is_done(1))

    assert was_cancelled_in_time == [True]


@pytest.mark.parametrize("backend", ["postgresql"])
@pytest.mark.slow
@in_event_loop
async def test_a_row_that_stays_locked_costs_no_other_its_lease(ledger):
    handler = Turns(ledger, tickets=2, lease_seconds=SHORT_LEASE)

    async with pumping(handler):
        with Session(ledger.engine) as db:
            first_term = max(lifecycle.lock(db, 1).lease_until, row(ledger, Ticket, 2).lease_until)
            await until(lambda: clock.now() > first_term and handler.cancelled)

            assert (await ledger.write(builders.claim, Ticket), handler.started, handler.cancelled) == ([], [1, 2], [1])


@in_event_loop
async def test_work_that_is_interrupted_before_it_begins_gives_its_lease_back(ledger):
    """As when the machine is found to have slept just as a claim returns."""
    handler, stopping = Turns(ledger), asyncio.Event()
    handler.may_end[1].set()

    class Interrupted(consumer.Consumer):
        def _start_term(self, lease, asked_at):
            super()._start_term(lease, asked_at)
            if lease.epoch == 1:
                self._start_over()

    running = asyncio.create_task(Interrupted(ledger, handler, slots=1, lease_seconds=LEASE).run(stopping))
    await until(lambda: handler.is_done(1))
    stopping.set()
    await running

    assert (handler.started, row(ledger, Ticket).epoch) == ([1], 2)
