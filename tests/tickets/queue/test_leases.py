"""Claiming, renewing and fencing, and the order in which rows are offered."""

import pytest

from adapters.llm.messages import Completion, Reply, Usage
from rules.decisions import Decision
from rules.events import Place
from rules.policy import Policy, Rule
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import LEASE, LEASED_TABLES, add_claimable, arrival, claim, post, row, rows, thread
from tickets.admin import operator
from tickets.db.live_config import LiveConfig
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.settings import Budgets
from tickets.models.states import JobKind, JobState, TicketState, WriteState
from tickets.models.tables import Job, Outgoing, Step, StoredEvent, Ticket
from tickets.models.writes import Reaction
from tickets.queue import jobs, leases
from tickets.queue.leases import LeaseLost
from tickets.runs import turns
from worker.journal.base import TurnClock
from worker.journal.lead import LeadJournal


def ids(claimed):
    return [lease.id for lease in claimed]


@pytest.mark.parametrize("table", LEASED_TABLES)
def test_an_expired_lease_is_taken_over_and_its_holder_can_change_nothing(ledger, advance, table):
    ledger.commit(add_claimable, table)
    (old,) = ledger.commit(claim, table)
    assert ledger.commit(claim, table) == []

    advance(LEASE)
    (new,) = ledger.commit(claim, table)
    until = row(ledger, table).lease_until
    ledger.commit(leases.renew, [old], 10 * LEASE)
    ledger.commit(leases.give_back, old)

    with pytest.raises(LeaseLost):
        ledger.commit(leases.hold, old)
    assert ledger.query(leases.lost, [old, new]) == [old]
    assert (ledger.commit(leases.hold, new).lease_until, new.attempt) == (until, 2)


def test_a_renewed_lease_outlasts_its_first_term(ledger, advance):
    ledger.commit(add_claimable, Ticket)
    held = ledger.commit(claim, Ticket)

    advance(LEASE / 2)
    ledger.commit(leases.renew, held, LEASE)
    advance(LEASE / 2)

    assert ledger.commit(claim, Ticket) == []


def test_a_lease_that_is_given_back_costs_no_attempt_and_fences_its_holder(ledger):
    ledger.commit(add_claimable, Ticket)
    (old,) = ledger.commit(claim, Ticket)

    ledger.commit(leases.give_back, old)

    assert row(ledger, Ticket).state is TicketState.QUEUED
    with pytest.raises(LeaseLost):
        ledger.commit(leases.hold, old)
    assert [(lease.epoch, lease.attempt) for lease in ledger.commit(claim, Ticket)] == [(2, 1)]


@pytest.mark.parametrize("how", ["taken over", "stopped", "stopped and resumed"])
def test_a_worker_that_lost_its_turn_can_neither_record_nor_reply(ledger, advance, how):
    ticket_id = ledger.commit(builders.open_ticket)
    journal = LeadJournal(TurnClock(*ledger.commit(claim, Ticket), LiveConfig(Policy(), Budgets())), run_id=1)
    ledger.commit(journal.open_run)
    if how == "taken over":
        advance(LEASE)
        ledger.commit(claim, Ticket)
    else:
        ledger.commit(operator.stop_ticket, ticket_id)
    if how == "stopped and resumed":
        ledger.commit(operator.resume_ticket, ticket_id)

    with pytest.raises(LeaseLost):
        ledger.commit(journal.end_with_reply, Completion(Reply(text="Done"), Usage("model")), None, builders.TIMING)

    assert rows(ledger, Step) == rows(ledger, Outgoing, kind="reply") == []


def test_an_event_that_is_put_off_holds_up_only_its_own_thread(ledger, advance):
    ledger.commit(events.store_events, [arrival("a", thread(1)), arrival("b", thread(1)), arrival("c", thread(2))])
    (first,) = ledger.commit(claim, StoredEvent, 1)
    ledger.commit(lambda db: leases.postpone(leases.hold(db, first), 60))
    assert ids(ledger.commit(claim, StoredEvent)) == [3]

    advance(60)
    (again,) = ledger.commit(claim, StoredEvent)
    ledger.commit(lambda db: events.conclude(db, leases.hold(db, again), Decision.DROPPED, "no rule"))

    assert (again.id, ids(ledger.commit(claim, StoredEvent))) == (1, [2])


def test_only_an_unsent_write_holds_up_the_next_to_its_destination(ledger):
    for state in WriteState:
        ledger.commit(post, thread(state))
        first = rows(ledger, Outgoing)[-1].id
        ledger.commit(lambda db, *args: outbox.close(db, db.get(Outgoing, args[0]), args[1]), first, state)
        ledger.commit(post, thread(state))

        is_unsent = state in (WriteState.PENDING, WriteState.SENDING)
        assert ids(ledger.commit(claim, Outgoing)) == [first if is_unsent else first + 1], state


def test_a_reaction_does_not_hold_up_a_reply(ledger):
    ledger.commit(outbox.post_without_ticket, None, Reaction(place=Place(thread=builders.THREAD), anchor="comment"))
    ledger.commit(post)

    assert ids(ledger.commit(claim, Outgoing)) == [1, 2]


def policy(default, **modes):
    return Policy(
        mode=default, rules=[Rule(name=name, mode=mode, senders=["maintainer"]) for name, mode in modes.items()]
    )


@pytest.mark.parametrize(
    ("live_config", "going"),
    [
        (policy("observe", team=None), []),
        (policy("observe", team="live"), ["team"]),
        (policy("live", team="observe"), ["since removed", None]),
        (policy("live", team=None), ["team", "since removed", None]),
    ],
)
def test_the_outbox_holds_the_writes_of_observing_rules(ledger, live_config, going):
    for number, rule in enumerate(["team", "since removed", None]):
        ledger.commit(post, thread(number), rule)

    claimed = ledger.commit(outbox.claim, live_config, 10, LEASE, None)

    assert [row(ledger, Outgoing, lease.id).rule for lease in claimed] == going


def test_a_held_write_blocks_neither_its_thread_nor_the_terminal(ledger):
    ledger.commit(post, thread(1), "trial")
    ledger.commit(post, thread(1), "team")
    ledger.commit(post, "terminal:1", "trial")

    assert ids(ledger.commit(outbox.claim, policy("observe", team="live"), 10, LEASE, None)) == [2, 3]


def test_turns_and_jobs_wait_for_the_checkout(ledger):
    ticket_id = ledger.commit(builders.open_ticket, repo="acme/api")
    ledger.commit(builders.on_ticket, ticket_id, jobs.ask, JobKind.PREPARE_DEPLOY)

    (checkout,) = ledger.commit(claim, Job)
    assert ledger.commit(claim, Ticket) == []
    ledger.commit(lambda db: jobs.close(db, leases.hold(db, checkout), JobState.DONE))

    assert (ids(ledger.commit(claim, Ticket)), ids(ledger.commit(claim, Job))) == ([ticket_id], [2])


def test_a_terminal_and_the_daemon_leave_each_others_tickets_alone(ledger):
    daemons = ledger.commit(builders.open_ticket)
    first, second = (ledger.commit(builders.open_ticket, where=f"terminal:{name}") for name in "ab")

    assert ids(ledger.commit(turns.claim, 10, LEASE, first)) == [first]
    assert ids(ledger.commit(turns.claim, 10, LEASE, None)) == [daemons]
    assert row(ledger, Ticket, second).state is TicketState.QUEUED
