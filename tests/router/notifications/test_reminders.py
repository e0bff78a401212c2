"""Rounds of reminders on a real ledger and the fake Slack, with the clock moved between them."""

import asyncio
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from adapters import clock
from router.delivery.handler import DeliveryHandler
from router.notifications.reminders import ReminderTask
from router.notifications.settings import ReminderSettings
from router.slack.api.client import Slack
from router.slack.settings import SlackSecrets, SlackSettings
from router.slack.source import SlackSource
from rules.events import Actor
from rules.policy import Policy
from rules.scope import Scope
from tests.support.builders import attention as waiting
from tests.support.builders import ledger as build
from tests.support.fakes.slack import FakeSlack
from tests.support.fakes.slack_server import BOT_TOKEN
from tests.support.fakes.slack_workspace import GENERAL, GUEST, MAINTAINER, PRIVATE, REVIEWER, dm_of
from tickets.admin import operator
from tickets.core import alarms
from tickets.core.mandates import MandateTerms
from tickets.models.settings import Budget, Timing
from tickets.models.states import WriteState
from tickets.models.tables import Outgoing, Ticket
from tickets.queue import pause

pytestmark = pytest.mark.slow

HOUR = 3600
MONDAY_MORNING = datetime(2030, 1, 7, 5, tzinfo=UTC)


@pytest.fixture
def backend():
    return "sqlite"


class ReminderHarness:
    def __init__(self, ledger, fake, run, advance):
        self.ledger, self.fake, self.run, self.advance = ledger, fake, run, advance
        self.slack = Slack(SlackSettings(api_url=fake.api_url, posts_per_second=1000), BOT_TOKEN, 10)
        self.router = SimpleNamespace(
            ledger=ledger, slack=self.slack, slack_connection=self.slack, timing=Timing(), site="", only=None
        )
        source = SlackSource(self.router, SlackSettings(), SlackSecrets())
        self.router.source = lambda name: source
        self.settings, self.console = ReminderSettings(), None
        self.allow()

    def allow(self, mode="live", **fields):
        rule = {"name": "team", "source": "slack", "senders": [MAINTAINER, REVIEWER, GUEST], "repos": ["acme/api"]}
        self.router.policy = Policy(mode=mode, rules=[rule | {"scope": "change"} | fields])

    def leave_plan(self, channel=GENERAL, title="Fix it"):
        def at_gate(db):
            asker = Actor(source="slack", id=MAINTAINER, login=MAINTAINER)
            terms = MandateTerms(asker, title, "policy", Scope.CHANGE, (build.PLAN,), Budget(), "team")
            ticket_id = build.open_ticket(db, terms, f"slack:{channel}:1700000000.000100", text=title)
            build.end_turn(db, build.start_turn(db, ticket_id))
            gate = build.request(db, ticket_id, build.PLAN)
            waiting.fail_writes(db, ticket_id, WriteState.SENT)
            return gate

        return self.ledger.commit(at_gate)

    def queue(self, hours=0):
        self.advance(hours * HOUR)
        self.run(ReminderTask(self.router, self.settings, self.console).run({}, clock.now()))

    def deliver(self):
        self.ledger.commit(lambda db: db.query(Outgoing).filter(Outgoing.kind != "reminder").update({"state": "sent"}))
        job = DeliveryHandler(self.router)
        for lease in self.ledger.commit(job.claim, 10):
            self.run(job.handle(lease))
        return {user: len(posts) for user in self.fake.users if (posts := self.told(user))}

    def after(self, hours):
        self.queue(hours)
        return self.deliver()

    def told(self, user=MAINTAINER):
        return self.fake.posts(dm_of(user))


@pytest.fixture
def harness(ledger, advance, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: MONDAY_MORNING)
    with closing(FakeSlack()) as fake, asyncio.Runner() as runner:
        harness = ReminderHarness(ledger, fake, runner.run, advance)
        yield harness
        runner.run(harness.slack.close())


def test_one_message_brings_all_that_waits_and_each_thing_causes_at_most_three(harness):
    harness.leave_plan(title="Fix [the](https://evil.example) *bug* @channel")
    assert harness.after(3) == {}
    harness.leave_plan(title="Another")
    assert harness.after(1) == {MAINTAINER: 1}
    (text,) = harness.told()
    assert text.startswith("**2 things are waiting for you.**")
    assert "[T-1](https://slack.com/archives/C0GENERAL/p1700000000000100) **Approve the plan**" in text
    assert "://evil" not in text
    assert "@channel" not in text
    assert harness.after(5) == {MAINTAINER: 1}
    assert [harness.after(24)[MAINTAINER] for _ in range(4)] == [2, 3, 3, 3]


def test_quiet_hours_and_weekends_are_those_of_each_persons_own_time_zone(harness):
    harness.allow(four_eyes=True)
    harness.fake.users[REVIEWER]["tz"] = "Pacific/Auckland"
    harness.fake.users[GUEST]["tz"] = "America/Los_Angeles"
    harness.fake.members[GENERAL] = {GUEST}
    harness.advance(4 * 24 * HOUR)
    harness.leave_plan()
    assert harness.after(5) == {}  # 23:00 on Friday in Auckland, and 02:00 in Los Angeles
    assert harness.after(12) == {GUEST: 1}  # Saturday in Auckland
    assert harness.after(48) == {GUEST: 1, REVIEWER: 1}


@pytest.mark.parametrize(("private_thread", "told"), [(None, {REVIEWER: 1}), ("console:acme/api#1", {})])
def test_the_second_person_hears_of_a_request_in_the_console_unless_it_has_read_secrets(harness, private_thread, told):
    harness.allow(four_eyes=True, senders=[MAINTAINER, REVIEWER])
    asked_there = {
        "source": "console",
        "thread": "console:acme/api#1",
        "repo": "acme/api",
        "private_thread": private_thread,
    }
    harness.leave_plan()
    harness.ledger.commit(lambda db: db.query(Ticket).update(asked_there))
    harness.advance(4 * HOUR)

    assert harness.after(1) == told


def test_reminders_stop_at_the_daily_cap(harness):
    harness.settings = ReminderSettings(after_hours=1)
    harness.advance(4 * HOUR)
    counts = []
    for hours in (1, 1, 1, 1, 20):
        harness.leave_plan()
        counts.append(harness.after(hours)[MAINTAINER])
    assert counts == [1, 2, 2, 2, 3]


def test_what_is_decided_before_the_message_goes_is_left_out(harness, ledger):
    first, second = harness.leave_plan(), harness.leave_plan()
    harness.queue(4)
    ledger.commit(operator.approve_gate, first.ticket_id, None)
    harness.deliver()
    assert "T-1" not in harness.told()[0]
    assert harness.told()[0].startswith("**1 thing is waiting")
    harness.queue(24)
    ledger.commit(operator.stop_ticket, second.ticket_id)
    assert harness.deliver() == {MAINTAINER: 1}


def test_a_message_held_until_quiet_hours_is_dropped_and_made_up_in_the_morning(harness):
    harness.leave_plan()
    harness.queue(12)
    harness.advance(HOUR)
    assert harness.deliver() == {}
    assert harness.after(15) == {MAINTAINER: 1}


def test_an_overdue_gate_goes_to_every_approver_who_can_read_its_channel(harness, ledger):
    gates = [harness.leave_plan(), harness.leave_plan(PRIVATE, "Secret")]
    harness.fake.members[PRIVATE] = {MAINTAINER}
    for gate in gates:
        ledger.commit(alarms.raise_once, alarms.stale_gate_key(gate.id), "Stale", "", is_listed=False)
    assert harness.after(4) == {MAINTAINER: 1, REVIEWER: 1}  # the guest is in neither channel
    assert "Secret" in harness.told(MAINTAINER)[0]
    assert harness.told(REVIEWER)[0].startswith("**1 thing is waiting")
    assert "T-2" not in harness.told(REVIEWER)[0]


def test_a_requester_who_cannot_approve_is_not_the_one_reminded(harness):
    harness.allow(approvers=[REVIEWER])
    harness.leave_plan()
    assert harness.after(4) == {REVIEWER: 1}


def test_none_is_queued_while_observing_or_paused(harness, ledger):
    harness.leave_plan()
    harness.allow(mode="observe")
    harness.queue(4)
    harness.allow()
    ledger.commit(pause.begin, by="operator")
    harness.queue()
    assert build.rows(ledger, Outgoing, kind="reminder") == []


def test_a_reminder_whose_answer_was_lost_is_found_and_not_sent_again(harness, ledger):
    harness.leave_plan()
    harness.fake.fail("chat.postMessage", None, after_accepting=True)
    harness.after(4)
    harness.fake.history[-1]["ts"] = f"{clock.now().timestamp():.6f}"  # the fake dates it by the real clock
    assert [row.state for row in build.rows(ledger, Outgoing, kind="reminder")] == ["sending"]
    harness.advance(60)
    assert harness.deliver() == {MAINTAINER: 1}
    assert [row.state for row in build.rows(ledger, Outgoing, kind="reminder")] == ["sent"]


@pytest.mark.parametrize(("console", "is_linked"), [("http://127.0.0.1:8700", False), ("https://box.example", True)])
def test_a_long_list_is_cut_and_links_only_to_a_console_that_others_can_reach(harness, console, is_linked):
    harness.console = console
    for _ in range(13):
        harness.leave_plan()
    harness.after(4)
    assert "- and 1 more, in " in harness.told()[0]
    assert (console in harness.told()[0]) is is_linked


def test_what_was_abandoned_long_ago_is_left_to_the_inbox(harness):
    harness.leave_plan(title="Abandoned")
    assert harness.after(21 * 24 + 4) == {}
    harness.leave_plan()
    assert harness.after(4) == {MAINTAINER: 1}
    assert "Abandoned" not in harness.told()[0]


def test_rounds_that_owe_nobody_look_nothing_up_and_a_message_rests_on_fresh_rights(harness, monkeypatch):
    asked, read = [], harness.slack.read
    monkeypatch.setattr(harness.slack, "read", lambda method, **given: asked.append(method) or read(method, **given))
    reminders = ReminderTask(harness.router, ReminderSettings(after_hours=3.5), None)

    def requests_after(minutes):
        asked.clear()
        harness.advance(60 * minutes)
        harness.run(reminders.run({}, clock.now()))
        return len(asked)

    harness.leave_plan(PRIVATE, "Secret")
    harness.fake.members[PRIVATE] = {MAINTAINER}
    assert requests_after(220) > 0  # 08:40, and still quiet
    assert [requests_after(5) for _ in range(3)] == [0, 0, 0]
    harness.fake.members[PRIVATE] = {REVIEWER}
    requests_after(5)
    assert harness.deliver() == {REVIEWER: 1}
