"""Two routers whose transactions overlap, which SQLite's one writer never lets happen."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import text

from adapters import clock
from router.delivery import attempts
from router.routing.handler import RoutingHandler
from rules.decisions import Decision
from rules.events import Actor, Exposure, Form
from rules.facts import FactNeeded, OnDefaultBranch, OwnLogin, OwnWrite, Permission
from rules.policy import Policy
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import ROUTER, TIMING, arrival, claim, row, rows, thread
from tests.support.builders.router import offline_router
from tests.support.rig.waiting import until
from tests.support.rig.world import REPO, rule
from tickets.db.live_config import LiveConfig
from tickets.intake import events, subscriptions
from tickets.models.settings import Budgets
from tickets.models.tables import Outgoing, StoredEvent, Ticket
from tickets.models.writes import Receipt
from tickets.queue import leases
from tickets.queue.leases import LeaseLost

ANSWERS = {OwnLogin: "signalbox[bot]", OwnWrite: "", OnDefaultBranch: "yes", Permission: "write"}
_WAITING_FOR_LOCKS = text("SELECT count(*) FROM pg_locks WHERE NOT granted")


@pytest.fixture
def backend():
    return "postgresql"


def overlap(ledger, first, second):
    """Starts `second` once `first` has done all but commit, which it does when `second` has ended or waits for it."""
    with ThreadPoolExecutor(1) as other:

        def linger(db):
            first(db)
            db.flush()
            rival = other.submit(ledger.commit, second)
            until(lambda: rival.done() or db.scalar(_WAITING_FOR_LOCKS), "the second transaction")
            return rival

        return ledger.commit(linger).result()


def routing(ledger, lease, *rules):
    """The transaction that routes a claimed event, with its look-ups done."""
    policy = Policy.model_validate({"mode": "live", "rules": rules})
    job = RoutingHandler(offline_router(ledger, LiveConfig(policy, Budgets()), TIMING))
    facts = {}

    def route(db):
        while True:
            try:
                with db.begin_nested():
                    return job.route_event(db, lease, facts)
            except FactNeeded as need:
                facts[need.fact.key] = ANSWERS[type(need.fact)]

    return route


def claimed(ledger, *arrivals):
    ledger.commit(events.store_events, arrivals)
    return ledger.commit(claim, StoredEvent)


def asking(number, where, **fields):
    return arrival(number, where, text="@signalbox help", exposure=Exposure.PUBLIC, **fields)


def decisions(ledger):
    return [stored.decision for stored in rows(ledger, StoredEvent)]


def test_an_event_gives_way_to_an_earlier_one_that_commits_after_it_was_claimed(ledger):
    def store_and_claim(db):
        events.store_events(db, [asking(2, thread(1))])
        db.flush()
        return claim(db, StoredEvent)

    (later,) = overlap(ledger, lambda db: events.store_events(db, [asking(1, thread(1))]), store_and_claim)
    (earlier,) = ledger.commit(claim, StoredEvent)

    with pytest.raises(LeaseLost):
        ledger.commit(routing(ledger, later, rule()))
    ledger.commit(leases.give_back, later)
    ledger.commit(routing(ledger, earlier, rule()))
    ledger.commit(routing(ledger, *ledger.commit(claim, StoredEvent), rule()))
    assert decisions(ledger) == [Decision.OPENED, Decision.FORWARDED]


@pytest.mark.parametrize("table", [StoredEvent, Outgoing])
def test_a_claim_that_skips_the_locked_head_of_a_queue_does_not_take_the_second(ledger, table):
    for number in (1, 2):
        ledger.commit(events.store_events, [arrival(number)])
        ledger.commit(builders.post)

    assert overlap(ledger, lambda db: claim(db, table), lambda db: claim(db, table)) == []
    assert [each.epoch for each in rows(ledger, table)] == [1, 0]


def test_a_write_that_commits_late_waits_for_the_one_that_is_on_its_way(ledger):
    def post_and_begin(db):
        builders.post(db)
        db.flush()
        (lease,) = claim(db, Outgoing)
        assert attempts.begin_send(db, lease, ROUTER)
        return lease

    later = overlap(ledger, builders.post, post_and_begin)
    assert ledger.commit(attempts.begin_send, *ledger.commit(claim, Outgoing), ROUTER) is None

    ledger.commit(attempts.record_sent, later, Receipt())
    (earlier,) = until(lambda: ledger.commit(claim, Outgoing))
    assert ledger.commit(attempts.begin_send, earlier, ROUTER) and earlier.attempt == 1


def test_a_claimed_write_gives_way_to_an_earlier_one_that_has_committed_since(ledger):
    def post_and_claim(db):
        builders.post(db)
        db.flush()
        return claim(db, Outgoing)

    (later,) = overlap(ledger, builders.post, post_and_claim)
    assert ledger.commit(attempts.begin_send, later, ROUTER) is None
    assert [lease.id for lease in ledger.commit(claim, Outgoing)] == [1]


def test_a_senders_cap_holds_across_threads_that_are_routed_at_once(ledger):
    public = rule(senders=["anyone"], scope="answer", per_sender_per_day=1)
    first, second = claimed(ledger, asking(1, thread(1)), asking(2, thread(2)))

    overlap(ledger, routing(ledger, first, public), routing(ledger, second, public))

    assert decisions(ledger) == [Decision.OPENED, Decision.DROPPED]
    assert "has reached this rule's limit" in row(ledger, StoredEvent, 2).reason


@pytest.mark.parametrize("order", [1, -1])
def test_two_red_commits_that_are_routed_at_once_start_one_issue(ledger, order):
    red = rule(events=["ci.failed"], repos=[REPO], mention=False, scope="change", report_to=REPO)
    failure = {"kind": "ci.failed", "form": Form.CHECK, "has_failed": True, "breaks_default_branch": True}
    failure |= {"sender": Actor(source="github", id="2", login="pusher"), "subject": None}
    results = [
        arrival(head, subscriptions.commit_thread(REPO, head), head=head, **failure) for head in ("a" * 40, "b" * 40)
    ]
    first, second = claimed(ledger, *results)[::order]

    overlap(ledger, routing(ledger, first, red), routing(ledger, second, red))

    assert decisions(ledger)[::order] == [Decision.FORWARDED, Decision.DROPPED]
    assert len(rows(ledger, Outgoing)) == 1


def test_a_comment_that_is_routed_as_its_pull_request_is_recorded_reaches_the_ticket(ledger):
    ticket_id = ledger.commit(builders.open_ticket)
    (lease,) = claimed(ledger, arrival(1, thread(2), text="Why this?"))

    def record_pull(db):
        subscriptions.follow(db, db.get_one(Ticket, ticket_id), thread(2), pull=2)
        events.reroute_since(db, thread(2), clock.now() - timedelta(days=36_500))

    overlap(ledger, routing(ledger, lease, rule()), record_pull)

    assert decisions(ledger) == [Decision.PENDING]
