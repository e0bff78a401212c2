"""Rounds on a real ledger, with the clock moved between them."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from adapters import clock
from adapters.llm.messages import Reply, ToolCall
from router.watchdog.settings import Expectations, WatchdogSettings
from router.watchdog.watchdog import Watchdog
from rules.policy import Policy
from tests.support.builders import attention as waiting
from tests.support.builders import ledger as build
from tickets.admin import operator
from tickets.core import audit
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.settings import Budgets, Timing
from tickets.models.states import GateState, TicketState, WriteState
from tickets.models.tables import Alarm, Gate, Outgoing, PeriodicTask, Ticket
from tickets.queue import leases, model_outages, pause, periodic
from tickets.reports import attention
from tickets.runs import transcript, turns

pytestmark = pytest.mark.slow

ROUND_MINUTES = 5
FOR_EVER = 10**7


class WatchdogHarness:
    """Each round is made by a new router, which has only the ledger and the saved state to go by."""

    def __init__(self, ledger, advance):
        self.ledger, self.advance, self.saved, self.started_at = ledger, advance, {}, clock.now()
        self.policy = build.LIVE
        self.expected = Expectations(slots=2, model_seconds=600, tool_seconds=3600, checks_seconds=4800)
        self.settings = WatchdogSettings(every_seconds=60 * ROUND_MINUTES, channel="C0OPERATOR")

    def watch(self, minutes=0):
        for number in range(minutes // ROUND_MINUTES + 1):
            self.advance(60 * ROUND_MINUTES if number else 0)
            router = SimpleNamespace(ledger=self.ledger, policy=self.policy, timing=Timing(), budgets=Budgets())
            watchdog = Watchdog(router, self.settings, self.expected, started_at=self.started_at)
            self.saved = asyncio.run(watchdog.run(self.saved, clock.now())).state
            self.ledger.commit(_deliver_alarms)
        return [need.headline for need in self.ledger.query(attention.page).items if need.kind == "alarm"]

    @property
    def posted(self):
        return [row.write.text for row in build.rows(self.ledger, Outgoing, destination="slack:C0OPERATOR")]

    @property
    def state(self):
        return build.row(self.ledger, Ticket).state

    def start_turn(self):
        (lease,) = self.ledger.commit(turns.claim, 1, FOR_EVER, None)
        self.ledger.commit(build.read_inbox, lease)
        return lease


def _deliver_alarms(db):
    db.query(Outgoing).filter_by(destination="slack:C0OPERATOR").update({"state": WriteState.SENT})


@pytest.fixture
def harness(ledger, advance):
    return WatchdogHarness(ledger, advance)


def test_a_hung_turn_is_restarted_once_and_parked_the_second_time(harness, ledger):
    ledger.commit(build.open_ticket)
    lease = harness.start_turn()
    harness.watch(25)
    assert harness.state is TicketState.RUNNING
    assert harness.watch(5) == []
    assert harness.state is TicketState.QUEUED
    assert ledger.query(leases.lost, [lease]) == [lease]
    harness.advance(5)
    harness.start_turn()
    harness.watch(30)
    (need,) = ledger.query(attention.page).items
    assert need.text.startswith("Its turn made no progress for 30 minutes")
    assert [alarm.title for alarm in build.rows(ledger, Alarm)] == ["T-1 stalled, and was restarted"]
    ledger.commit(operator.resume_ticket, 1)
    harness.start_turn()
    harness.watch(30)
    assert harness.state is TicketState.QUEUED


def test_a_long_command_gets_its_whole_time_limit_and_each_step_is_progress(harness, ledger):
    ledger.commit(build.open_ticket)
    harness.start_turn()
    harness.watch(25)
    ledger.commit(transcript.append, 1, Reply(text="", calls=[ToolCall(id="1", name="shell", arguments="{}")]))
    harness.watch(85)
    assert harness.state is TicketState.RUNNING
    harness.watch(5)
    assert harness.state is TicketState.QUEUED


@pytest.mark.parametrize("is_back", [False, True])
def test_set_ups_and_runs_of_the_checks_are_progress_and_a_hung_one_is_found(harness, ledger, is_back):
    ledger.commit(build.open_ticket)
    harness.start_turn()
    call = Reply(text="", calls=[ToolCall(id="1", name="propose_change", arguments="{}")])
    ledger.commit(transcript.append, 1, call)
    for action in ("checks.started", "setup.ran", "checks.started"):
        ledger.commit(lambda db, action=action: audit.record(db, db.get(Ticket, 1), audit.WORKER, action))
        harness.watch(105)
    if is_back:  # a later call gets no more time than any other
        ledger.commit(transcript.append, 1, call)
        harness.watch(85)
    assert harness.state is TicketState.RUNNING
    harness.watch(5)
    assert harness.state is TicketState.QUEUED


def test_neither_sleep_nor_a_pause_counts_as_time_without_progress(harness, ledger):
    ledger.commit(build.open_ticket)
    harness.start_turn()
    harness.watch(25)
    harness.advance(8 * 3600)
    harness.watch(25)
    ledger.commit(pause.begin, by="operator")
    harness.watch(35)
    ledger.commit(pause.end, by="operator")
    harness.watch(25)
    assert harness.state is TicketState.RUNNING


def test_a_queue_is_a_fault_only_while_a_slot_is_free_and_the_rule_is_live(harness, ledger):
    for _ in range(3):
        ledger.commit(build.open_ticket)
    harness.settings = harness.settings.model_copy(update={"stalled_minutes": 1000})
    harness.start_turn()
    lease = harness.start_turn()
    assert harness.watch(20) == []
    ledger.commit(build.end_turn, lease)
    harness.policy = Policy()
    assert harness.watch(20) == []
    harness.policy = build.LIVE
    assert harness.watch(10) == []
    assert harness.watch(5) == ["Queued tickets are not being started"]


def test_a_ticket_that_waits_for_nothing_is_woken_and_one_that_waits_for_people_is_left(harness, ledger):
    gate = ledger.commit(build.ticket_at_gate)
    ledger.commit(build.ticket_at_gate)
    ledger.commit(waiting.asking)
    ledger.commit(lambda db: setattr(db.get(Gate, gate.id), "state", GateState.SUPERSEDED))
    harness.watch(5)
    assert [ticket.state for ticket in build.rows(ledger, Ticket)] == ["queued", "waiting", "waiting"]


def test_a_gate_is_overdue_after_more_than_a_weekend_and_is_still_one_item(harness, ledger):
    ledger.commit(build.ticket_at_gate)
    harness.advance(3 * 86_400)
    harness.watch()
    assert not ledger.query(attention.page).items[0].is_overdue
    harness.advance(86_400)
    harness.watch(5)
    assert [need.is_overdue for need in ledger.query(attention.page).items] == [True]
    assert [text.split("**")[1] for text in harness.posted] == ["T-1's change has waited 4 days for a decision"]


def test_a_stuck_outbox_is_raised_once_cleared_when_it_moves_and_raised_anew(harness, ledger):
    ledger.commit(build.add_claimable, Outgoing, 3)
    assert harness.watch(15) == []
    assert harness.watch(15) == ["Writes to GitHub are stuck"]
    harness.advance(86_400)  # a long outage starts the clocks again, but the alarm stands
    assert harness.watch(20) == ["Writes to GitHub are stuck"]
    assert len(harness.posted) == 1
    ledger.commit(lambda db: [outbox.close(db, row, WriteState.SENT) for row in db.query(Outgoing)])
    assert harness.watch() == []
    ledger.commit(build.post)
    assert harness.watch(25) == ["Writes to GitHub are stuck"]
    assert len(harness.posted) == 2


def test_what_observe_mode_holds_back_is_not_stuck_and_no_alarm_is_posted(harness, ledger):
    harness.policy = Policy()
    ledger.commit(build.post)
    for _ in range(3):
        ledger.commit(model_outages.note_failure, "triage", "503")
    assert harness.watch(30) == ["The model for triage is failing"]
    assert harness.posted == []


def test_a_model_is_failing_after_three_calls_in_a_row_until_one_of_its_own_succeeds(harness, ledger):
    def call(*outcomes):
        for outcome in outcomes:
            if outcome == "fails":
                ledger.commit(model_outages.note_failure, "work", "503")
            else:
                ledger.commit(model_outages.end, outcome)
        return harness.watch(5)

    assert call("fails", "fails", "work", "fails", "fails") == []
    assert call("fails", "triage") == ["The model for work is failing"]
    assert call("work") == []


def test_a_source_is_silent_when_polling_finds_what_it_should_have_delivered(harness, ledger):
    def arrive(*names, **fields):
        ledger.commit(events.store_events, [build.arrival(name, **fields) for name in names])

    harness.expected = replace(harness.expected, pushed=frozenset({"github"}), polled=frozenset({"github"}))
    arrive("delivered", "poll:1", "poll:2", "poll:3")  # written while the daemon was down
    harness.advance(30 * 86_400)
    assert harness.watch(35) == []
    arrive("poll:4", "poll:5", "poll:6", occurred_at=clock.now())
    assert harness.watch() == ["GitHub has stopped delivering"]
    arrive("delivered again")
    assert harness.watch() == []


def test_without_polling_a_weekend_is_quiet_and_a_week_is_silent(harness, ledger):
    harness.expected = replace(harness.expected, pushed=frozenset({"github"}))
    ledger.commit(events.store_events, [build.arrival("delivered")])
    harness.advance(3 * 86_400)
    assert harness.watch(30) == []
    harness.advance(4 * 86_400)
    assert harness.watch(30) == ["Nothing has come from GitHub for 7 days"]


def test_a_feed_that_keeps_failing_is_raised(harness, ledger):
    ledger.commit(periodic.start, ["slack"])
    ledger.commit(lambda db: db.query(PeriodicTask).update({"error": "invalid_auth"}))
    assert harness.watch(25) == []
    assert harness.watch(5) == ["Slack cannot be read"]
