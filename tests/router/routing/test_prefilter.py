"""Events that are dropped in groups, in the claim, come to what they would have come to alone."""

from datetime import timedelta
from itertools import count, islice
from types import SimpleNamespace

import pytest
from sqlalchemy import delete, insert, select
from sqlalchemy.exc import OperationalError
from structlog.testing import capture_logs

from adapters import clock
from router.routing import priority, record
from router.routing.handler import RoutingHandler
from rules.decisions import Decision
from rules.events import Actor, Exposure, Form
from rules.policy import Policy
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import TIMING, arrival, claim, row, rows, thread
from tests.support.builders.router import offline_router
from tests.support.harnesses.consumer import in_event_loop
from tests.support.rig.world import REPO, rule
from tickets.db.database import lock_name
from tickets.db.ledger import LedgerUnavailable, Work
from tickets.db.live_config import LiveConfig
from tickets.intake import events, subscriptions
from tickets.models.settings import Budgets
from tickets.models.tables import Routing, StoredEvent

BOT = Actor(source="github", id="2", login="coverage[bot]", is_bot=True)
RULES = [
    rule(name="spam", senders=["anyone"], mention=False, text="buy now", action="drop", scope=None),
    rule(name="urgent", mention=False, text="urgent"),
    rule(name="named", senders=["maintainer"], mention=False, text="please"),
    rule(),
]


def new_job(ledger):
    policy = Policy.model_validate({"mode": "live", "rules": RULES})
    return RoutingHandler(offline_router(ledger, LiveConfig(policy, Budgets()), TIMING))


@pytest.fixture
def job(ledger):
    """Of a router that started on an empty ledger."""
    started = new_job(ledger)
    assert claimed(started) == []
    return started


def claimed(job, limit=24):
    return job.router.ledger.commit(job.claim, limit)


def ids(leases):
    return [lease.id for lease in leases]


def said(number, text="Looks fine.", where=None, **fields):
    return arrival(number, thread(where or number), text=text, exposure=Exposure.PUBLIC, **fields)


def store(ledger, *arrivals):
    ledger.commit(events.store_events, arrivals)


def route_alone(job, lease):
    facts = {"permission:acme/api:maintainer": "write", "own_login:github": "signalbox[bot]"}
    job.router.ledger.commit(job.route_event, lease, facts)


def decisions(ledger):
    return [stored.decision for stored in rows(ledger, StoredEvent)]


def test_a_group_leaves_the_same_record_as_events_routed_alone(ledger, job):
    commit = subscriptions.commit_thread(REPO, "a" * 40)
    mix = [
        said(1),
        said(2, "buy now"),
        said(3, sender=BOT),
        said(4, key="seen"),
        arrival(5, commit, form=Form.CHECK, kind="check_run.completed", head="a" * 40, subject=None),
        arrival(6, subscriptions.commit_thread(REPO, "b" * 40), form=Form.PUSH, kind="push", subject=None),
    ]
    ledger.commit(events.claim_triggers, 99, ["seen"])

    def record():
        stored = [(each.decision, each.reason, each.rule, each.observed) for each in rows(ledger, StoredEvent)]
        return stored, [(each.event_id, each.policy, each.situation, each.ruling) for each in rows(ledger, Routing)]

    def undo(db):
        db.execute(delete(Routing))
        for stored in db.scalars(select(StoredEvent)).all():
            events.route_again(db, stored)

    store(ledger, *mix)
    with capture_logs() as logged:
        assert claimed(job) == []
    together = record()
    ledger.commit(undo)
    for lease in ledger.commit(claim, StoredEvent):
        route_alone(job, lease)

    assert record() == together
    assert decisions(ledger) == [*[Decision.DROPPED] * 3, Decision.DUPLICATE, *[Decision.DROPPED] * 2]
    assert [line["id"] for line in logged] == [f"E-{number}" for number in range(1, 7)]


def test_what_could_be_heard_is_leased_and_holds_up_only_its_own_thread(ledger, job):
    ledger.commit(builders.open_ticket, where=thread(4))
    ledger.commit(builders.post, thread(5))
    heard = [said(1, "@signalbox why?"), said(2, "It is urgent."), said(3, "Fix it, please."), said(4), said(5)]
    store(ledger, *heard, said(6, where=1), said(7))

    assert ids(claimed(job, limit=2)) == [1, 2]
    assert ids(claimed(job)) == [3, 4, 5]
    assert decisions(ledger) == [*[Decision.PENDING] * 6, Decision.DROPPED]


def test_talk_behind_a_request_reaches_its_ticket(ledger, job):
    store(ledger, said(1, where=1), said(2, "@signalbox why?", where=1), said(3, where=1))

    for _ in range(3):
        for lease in claimed(job):
            route_alone(job, lease)

    assert decisions(ledger) == [Decision.DROPPED, Decision.OPENED, Decision.FORWARDED]


@pytest.mark.parametrize("fault", [lambda db: 1 / 0, lambda db: db.execute(insert(Routing))], ids=["code", "sql"])
def test_a_group_that_fails_is_undone_and_its_events_are_routed_alone(ledger, job, monkeypatch, fault):
    monkeypatch.setattr(record, "_inform_bystanders", lambda db, stored, *_: stored.id == 2 and fault(db))
    store(ledger, said(1), said(2), said(3))

    (first,) = claimed(job, limit=1)
    assert (decisions(ledger), rows(ledger, Routing)) == ([Decision.PENDING] * 3, [])
    store(ledger, said(4))
    with capture_logs() as logged:
        _, third = claimed(job)
    route_alone(job, first)
    route_alone(job, third)

    assert [line["event"] for line in logged] == ["event.dropped"]
    assert decisions(ledger) == [Decision.DROPPED, Decision.PENDING, Decision.DROPPED, Decision.DROPPED]
    assert row(ledger, StoredEvent, 2).attempts == 1


def test_an_outage_is_blamed_on_no_event(ledger, job, monkeypatch):
    def fail(*_):
        raise OperationalError("INSERT", None, OSError("disk I/O error"))

    store(ledger, said(1))
    with monkeypatch.context() as patch:
        patch.setattr(record, "_inform_bystanders", fail)
        with pytest.raises(LedgerUnavailable):
            claimed(job)

    assert (claimed(job), decisions(ledger)) == ([], [Decision.DROPPED])


def test_a_new_router_counts_its_attempts_on_what_the_last_may_have_died_on(ledger):
    store(ledger, said(1), said(2))

    assert [lease.attempt for lease in claimed(new_job(ledger))] == [1, 1]


@pytest.mark.parametrize("backend", ["postgresql"])
def test_a_thread_that_another_router_has_locked_is_neither_waited_for_nor_sifted(ledger, job):
    store(ledger, said(1), said(2))

    def claim_meanwhile(db):
        lock_name(db, thread(1))
        return claimed(job)

    assert ids(ledger.commit(claim_meanwhile)) == [1]
    assert decisions(ledger) == [Decision.PENDING, Decision.DROPPED]


@pytest.mark.parametrize("backend", ["postgresql"])
def test_two_routers_never_sift_the_same_event_or_the_same_thread(ledger, job):
    other = new_job(ledger)
    claimed(other)
    store(ledger, said(1, where=1), said(2, where=1))

    assert ledger.commit(lambda db: job.claim(db, 1) + claimed(other)) == []
    assert [each.event_id for each in rows(ledger, Routing)] == [1]


@pytest.fixture
def stopwatch(monkeypatch):
    """Stops both clocks, until its `seconds` are set. List this before `job`."""
    stopped, began = SimpleNamespace(seconds=0), clock.now()
    monkeypatch.setattr(clock, "now", lambda: began + timedelta(seconds=stopped.seconds))
    monkeypatch.setattr(priority, "time", SimpleNamespace(monotonic=lambda: 1000 + stopped.seconds))
    return stopped


def test_routing_gives_way_to_a_flood_but_takes_a_group_each_second(ledger, stopwatch, job):
    timers, numbers = [], count(1)
    ledger.set_timer = lambda *timer: timers.append(timer)

    def dropped_at(seconds, *, arriving):
        stopwatch.seconds = seconds
        if arriving:
            store(ledger, *map(said, islice(numbers, arriving)))
        claimed(job)
        return decisions(ledger).count(Decision.DROPPED)

    assert dropped_at(0.25, arriving=40) == 0
    assert timers == [(Work.ROUTING, pytest.approx(0.1))]
    assert [dropped_at(seconds, arriving=40) for seconds in (0.5, 1, 1.25)] == [0, 64, 64]
    assert [dropped_at(1.875, arriving=0) for _ in range(2)] == [128, 160]


def test_deliveries_that_did_not_queue_are_routed_at_once(ledger, stopwatch, job):
    for number in range(1, 41):
        stopwatch.seconds = number / 1000
        store(ledger, said(number))

    assert (claimed(job), decisions(ledger)) == ([], [Decision.DROPPED] * 40)


@in_event_loop
async def test_our_own_login_costs_a_transaction_only_the_first_time(ledger, job, monkeypatch):
    route_event, passes = job.route_event, []

    def counted(db, lease, facts):
        passes.append(lease.id)
        return route_event(db, lease, facts | {"permission:acme/api:maintainer": "write"})

    monkeypatch.setattr(job, "route_event", counted)
    store(ledger, said(1, "@signalbox why?"), said(2, "@signalbox why?"), said(3, "@signalbox why?", sender=BOT))
    for lease in claimed(job):
        await job.handle(lease)

    assert passes == [1, 1, 2, 3]
    assert decisions(ledger) == [Decision.OPENED, Decision.OPENED, Decision.DROPPED]
    assert ["own_login:github" in each.facts for each in rows(ledger, StoredEvent)] == [True, True, False]
