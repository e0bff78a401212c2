"""Sleep as a suspend causes it: the wall clock jumps, and the monotonic one need not."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest

from adapters import availability, clock
from adapters.availability import AVAILABILITY
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import row
from tickets.db.ledger import Work, announce
from tickets.models.settings import Timing
from tickets.models.states import JobKind, WriteState
from tickets.models.tables import Job, Outgoing, PeriodicTask, Ticket
from tickets.queue import downtime, jobs, periodic
from tickets.queue.consumer import Consumer
from tickets.runs import turns

NIGHT = 8 * 3600


@pytest.fixture
def machine(monkeypatch):
    now, began = SimpleNamespace(wall=0.0, monotonic=0.0), clock.now()
    monkeypatch.setattr(availability, "time", SimpleNamespace(time=lambda: now.wall, monotonic=lambda: now.monotonic))
    monkeypatch.setattr(clock, "now", lambda: began + timedelta(seconds=now.wall))
    AVAILABILITY.watch(sleep_seconds=15, offline_seconds=3600)
    yield now
    AVAILABILITY.watch(sleep_seconds=None)


def stay_awake(machine, seconds):
    for _ in range(seconds // 10):
        machine.wall += 10
        machine.monotonic += 10
        AVAILABILITY.tick()


@pytest.mark.parametrize("monotonic", [0, NIGHT])
def test_sleep_is_not_time_awake_and_excuses_only_the_minutes_after_it(machine, monotonic):
    before = AVAILABILITY.tick()
    machine.wall, machine.monotonic = NIGHT, monotonic
    assert (AVAILABILITY.tick(), AVAILABILITY.take_news(), AVAILABILITY.away_for()) == (before, (NIGHT, False), 0)
    stay_awake(machine, 130)
    assert (AVAILABILITY.take_news(), AVAILABILITY.away_for()) == ((0, False), None)


def test_offline_means_that_nothing_answers_and_is_excused_only_up_to_its_cap(machine):
    AVAILABILITY.lost("github")
    stay_awake(machine, 10)
    AVAILABILITY.reached("slack")
    AVAILABILITY.lost("github")
    assert AVAILABILITY.away_for() is None
    stay_awake(machine, 10)
    AVAILABILITY.lost("slack")
    stay_awake(machine, 3590)
    assert AVAILABILITY.away_for() == 3590
    stay_awake(machine, 10)
    assert AVAILABILITY.away_for() is None


def test_no_wait_runs_out_in_sleep_and_no_write_is_looked_for_at_once(ledger, machine):
    def before(db):
        builders.open_ticket(db)
        ticket = db.get_one(Ticket, 1)
        jobs.ask(db, ticket, JobKind.PREPARE_DEPLOY)
        jobs.ask(db, ticket, JobKind.EXPIRE_GATE, 1, delay=60)
        builders.post(db)
        periodic.start(db, ["schedule"])
        db.get_one(PeriodicTask, 1).is_behind, db.get_one(Outgoing, 1).state = False, WriteState.SENDING

    ledger.commit(before)
    stay_awake(machine, 30)
    machine.wall += NIGHT
    monitor = downtime.DowntimeMonitor(ledger, Timing())
    monitor.roots = ["schedule"]
    asyncio.run(monitor.make_up())
    assert (clock.now() - row(ledger, Job, 1).created_at).total_seconds() == 30
    assert row(ledger, Job, 2).due_at > clock.now() and row(ledger, Outgoing).due_at == clock.after(20)
    assert row(ledger, PeriodicTask).is_behind


@pytest.mark.parametrize(("read_after", "lost"), [(NIGHT - 60, 0), (3600, NIGHT - 3600), (NIGHT, NIGHT)])
def test_only_the_sleep_that_no_other_router_covered_is_made_up(ledger, machine, read_after, lost):
    def before(db):
        builders.open_ticket(db)
        jobs.ask(db, db.get_one(Ticket, 1), JobKind.PREPARE_DEPLOY)
        jobs.ask(db, db.get_one(Ticket, 1), JobKind.EXPIRE_GATE, 1, delay=NIGHT + 60)
        periodic.start(db, ["schedule"])
        db.get_one(PeriodicTask, 1).read_until = clock.after(read_after)

    ledger.commit(before)
    machine.wall += NIGHT
    asyncio.run(downtime.DowntimeMonitor(ledger, Timing()).make_up())
    assert (clock.now() - row(ledger, Job, 1).created_at).total_seconds() == NIGHT - lost
    assert row(ledger, Job, 2).due_at == clock.after(3600 if lost else 60)


def test_a_pump_does_not_take_its_own_lapsed_lease_for_a_crash(ledger, machine):
    class Job:
        work, claims, handled = Work.TURNS, 0, []

        def claim(self, db, limit):
            self.claims += 1
            return turns.claim(db, limit, 30, None)

        async def handle(self, lease):
            self.handled.append(lease.attempt)
            machine.wall += NIGHT
            while self.claims < 3:
                ledger.commit(announce, Work.TURNS)
                await asyncio.sleep(0.005)
            stopping.set()

    ledger.commit(builders.open_ticket)
    job, stopping = Job(), asyncio.Event()
    asyncio.run(Consumer(ledger, job, slots=2, lease_seconds=30).run(stopping))
    assert job.handled == [1]
