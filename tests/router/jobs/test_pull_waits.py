"""A ticket whose pull request waits, for people or in the merge queue."""

import pytest

from router.jobs import Snooze
from router.jobs.handler import JobHandler
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import ROUTER, row
from tickets.core import lifecycle
from tickets.models.records import Checkout
from tickets.models.states import DeployWait, JobKind
from tickets.models.tables import Job, Ticket
from tickets.pulls import conflicts, updates
from tickets.queue import jobs, pause
from tickets.runs import inbox

DAY = 86_400
BLOCKED = Snooze(f"#2 {DeployWait.BLOCKED}: it needs an approving review", may_take_days=True)
CHECKING = Snooze("waiting for checks on #2: test")
CHECKOUT = Checkout(mirror="", commit="a", parent="a", base_branch="main", instructions="a")


def with_pull(db):
    ticket_id = builders.open_ticket(db)
    builders.end_turn(db, builders.start_turn(db, ticket_id))
    ticket = lifecycle.lock(db, ticket_id)
    ticket.pull, ticket.checkout = 2, CHECKOUT
    lifecycle.settle(db, ticket)
    return ticket


def find(db, wait):
    (lease,) = builders.claim(db, Job)
    JobHandler(ROUTER).snooze_job(db, lease, wait, db.get_one(Job, lease.id).due_at)
    return db.get_one(Ticket, 1).state


@pytest.fixture
def blocked(ledger):
    ledger.commit(lambda db: jobs.ask(db, with_pull(db), JobKind.PREPARE_DEPLOY))
    ledger.commit(find, BLOCKED)
    return ledger


def test_a_pause_does_not_count_towards_the_wait_for_a_review(blocked, advance):
    blocked.commit(pause.begin, by="operator")
    advance(15 * DAY)
    blocked.commit(pause.end, by="operator")
    assert blocked.commit(find, BLOCKED) == "waiting"
    advance(15 * DAY)
    assert blocked.commit(find, BLOCKED) == "parked"


def test_checks_that_follow_a_slow_review_get_their_full_time(blocked, advance):
    for seconds, wait, state in ((DAY, BLOCKED, "waiting"), (300, CHECKING, "waiting"), (DAY, CHECKING, "parked")):
        advance(seconds)
        assert blocked.commit(find, wait) == state


@pytest.mark.parametrize(("said", "state"), [(None, "done"), ("Now the docs, please", "queued")])
def test_a_persons_merge_completes_a_ticket_that_had_run_out_of_merges(ledger, said, state):
    def run_out(db):
        spent = CHECKOUT.model_copy(update={"merges": "b", "rounds": conflicts.MAX_MERGES})
        conflicts.begin(db, with_pull(db), spent, ["greet.sh"], "#2 conflicts with `main`")

    ledger.commit(run_out)
    if said:
        ledger.commit(builders.say, 1, said)
    assert row(ledger, Ticket).state == "parked"
    ledger.commit(builders.on_ticket, 1, updates.ended, merged=True, by="maintainer")
    assert row(ledger, Ticket).state == state
    assert "was merged by maintainer" in ledger.query(inbox.unread, 1)[-1].text
