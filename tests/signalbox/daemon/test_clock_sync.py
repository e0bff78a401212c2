"""The time that a router keeps and shares, against a service whose clock the test sets."""

import time
from email.utils import formatdate

import pytest

from adapters import clock
from signalbox.daemon import clock_sync
from signalbox.daemon.clock_sync import ClockSync
from signalbox.demo.serving import JsonServer
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import row, rows
from tickets.core import alarms
from tickets.models.settings import Timing
from tickets.models.states import WriteState
from tickets.models.tables import LiveRule, Outgoing, PeriodicTask, Ticket
from tickets.queue import clocks, periodic
from tickets.queue.downtime import DowntimeMonitor
from tickets.runs import turns

HOUR = 3600
YEAR = 8760


@pytest.fixture
def answers(monkeypatch):
    """By service, how far its clock is ahead of this machine's. One that is missing does not answer."""

    def time_at(address):
        origin = clock.machine_origin() + ahead.get(address, 0)
        return clock_sync.ServerTime(clocks.ClockReading(origin, origin + 1)) if address in ahead else None

    ahead = {}
    monkeypatch.setattr(clock_sync, "_time_at", time_at)
    clock.follow_machine()
    yield ahead
    clock.follow_machine()


def start(ledger):
    monitor = DowntimeMonitor(ledger, Timing())
    ClockSync(ledger, Timing(), monitor, ["github", "slack"]).check()
    return monitor


def correction():
    return round((clock.origin() - clock.machine_origin()) / HOUR, 2)


@pytest.mark.parametrize(("said", "hours"), [({"slack": -2 * HOUR}, -2), ({"github": HOUR, "slack": 0}, 0), ({}, 0)])
def test_other_processes_take_the_time_that_the_router_found(ledger, answers, said, hours):
    answers.update(said)
    start(ledger)
    assert correction() == hours and len(ledger.query(alarms.active)) == bool(hours)
    clock.follow_machine()
    ledger.query(clocks.follow)
    assert correction() == hours


@pytest.mark.parametrize("hours", [2, -2])
def test_going_live_offline_is_dated_anew_once_a_service_answers(ledger, answers, hours):
    def go_live(db):
        db.add(LiveRule(name="rule", since=clock.now()))
        periodic.start(db, ["github"])

    monitor = start(ledger)
    ledger.commit(go_live)
    answers["github"] = hours * HOUR
    monitor.before_catching_up()
    assert correction() == hours
    for moment in (rows(ledger, LiveRule)[0].since, row(ledger, PeriodicTask).started_at):
        assert clock.after(-30) < moment <= clock.now()


@pytest.mark.parametrize("is_back", [True, False])
def test_a_start_that_is_moved_stays_on_a_whole_second_as_events_do(ledger, is_back):
    began = clock.after(HOUR if is_back else -2 * HOUR).replace(microsecond=0)
    ledger.commit(lambda db: db.add(LiveRule(name="rule", since=began)))
    if is_back:
        ledger.commit(clocks.set_back, HOUR - 0.2, Timing())
    else:
        ledger.commit(clocks.set_forward, HOUR + 0.2, began)
    assert (rows(ledger, LiveRule)[0].since - began).total_seconds() == (-HOUR if is_back else HOUR)


def test_a_step_back_ends_no_lease_and_has_no_write_sought_early(ledger, advance):
    def before(db):
        builders.open_ticket(db)
        turns.claim(db, 1, 25, None)
        builders.post(db)
        sending = db.get_one(Outgoing, 1)
        sending.state, sending.due_at = WriteState.SENDING, clock.after(40)

    ledger.commit(before)
    advance(-HOUR)
    ledger.commit(clocks.set_back, HOUR + 30, Timing())
    assert clock.after(15) < row(ledger, Ticket).lease_until <= clock.after(25)
    assert clock.after(30) < row(ledger, Outgoing).due_at <= clock.after(40)
    assert row(ledger, Ticket).due_at <= clock.now()


@pytest.mark.parametrize(
    ("moments", "hours"),
    [
        # Hours from the machine's clock at the start: of that clock, the `Date`, and GitHub's by its rate limit.
        ([(0, -56 * YEAR, None)], 0),
        ([(0, YEAR, None)], 0),
        ([(0, 2, 0)], 0),
        ([(0, YEAR, YEAR)], YEAR),
        ([(0, 0, None), (0, 2, None)], 0),
        ([(0, 0, 0), (0, 2, 2)], 2),  # a virtual machine was frozen
        ([(0, 2, None), (0, 0, None)], 0),
        ([(0, None, None), (-2, None, None)], 0),  # the clock was put right
        ([(0, 0, None), (-2, None, None)], 2),
    ],
)
def test_a_date_that_is_missing_or_incredible_is_passed_over(ledger, monkeypatch, request, moments, hours):
    def head():
        headers = {} if date is None else {"Date": formatdate(real() + date * HOUR, usegmt=True)}
        return headers | ({} if github is None else {"X-RateLimit-Reset": str(int(real()) + (github + 1) * HOUR)})

    real, server = time.time, JsonServer(None)
    request.addfinalizer(server.close)
    server.head = head
    monkeypatch.setattr(clock_sync, "_ASK_SECONDS", 0)
    monkeypatch.setattr(time, "time", lambda: real() + machine * HOUR)
    machine = 0
    sync = ClockSync(ledger, Timing(), DowntimeMonitor(ledger, Timing()), [server.url])
    for moment in moments:
        machine, date, github = moment
        sync.check()
    if ledger.query(clocks.is_shared):  # whose clock was not set with the machine's
        hours = -machine or hours
    assert correction() == hours and len(ledger.query(alarms.active)) == bool(hours)
