"""How a ticket moves between states, and what bounds its retries."""

import pytest

from adapters.llm.messages import ModelFailure
from rules.scope import Scope
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import CHANGE, DEPLOY, LEASE, PLAN, claim, end_turn, on_ticket, row, rows, say, terms
from tickets.admin import operator
from tickets.core import lifecycle, mandates
from tickets.db.ledger import Refusal
from tickets.models.states import Parked, TicketState, Waiting
from tickets.models.tables import AuditEntry, Mandate, Outgoing, Step, Ticket
from tickets.queue import leases
from tickets.runs import turns

QUEUED, RUNNING, WAITING, PARKED, DONE, CANCELLED, FAILED = TicketState
LONGER_THAN_ANY_BACKOFF = 1000


def ticket_in(db, state):
    if state is WAITING:
        return builders.ticket_at_gate(db).ticket_id
    ticket_id = builders.open_ticket(db)
    if state is RUNNING:
        builders.start_turn(db, ticket_id)
    elif state is DONE:
        end_turn(db, builders.start_turn(db, ticket_id))
    elif state is PARKED:
        on_ticket(db, ticket_id, lifecycle.park, Parked.STUCK, "It is stuck.")
    elif state is CANCELLED:
        operator.stop_ticket(db, ticket_id)
    elif state is FAILED:
        on_ticket(db, ticket_id, lifecycle.fail, "No such repository.")
    return ticket_id


MOVES = {
    "waking message": lambda db, ticket_id: say(db, ticket_id, "And this"),
    "other talk": lambda db, ticket_id: say(db, ticket_id, "Nice", wakes=False),
    "stop": operator.stop_ticket,
    "resume": operator.resume_ticket,
    "park": lambda db, ticket_id: on_ticket(db, ticket_id, lifecycle.park, Parked.BUDGET, "Out of steps."),
}
REFUSED = None


@pytest.mark.parametrize(
    ("state", "after_each_move"),
    [
        (QUEUED, [QUEUED, QUEUED, CANCELLED, REFUSED, PARKED]),
        (RUNNING, [RUNNING, RUNNING, CANCELLED, REFUSED, PARKED]),
        (WAITING, [QUEUED, WAITING, CANCELLED, REFUSED, PARKED]),
        (PARKED, [PARKED, PARKED, CANCELLED, QUEUED, PARKED]),
        (DONE, [QUEUED, DONE, REFUSED, REFUSED, PARKED]),
        (CANCELLED, [CANCELLED, CANCELLED, REFUSED, QUEUED, CANCELLED]),
        (FAILED, [FAILED, FAILED, REFUSED, REFUSED, FAILED]),
    ],
)
def test_where_each_move_takes_a_ticket(ledger, state, after_each_move):
    def after(move):
        ticket_id = ledger.commit(ticket_in, state)
        try:
            ledger.commit(move, ticket_id)
        except Refusal:
            return REFUSED
        return row(ledger, Ticket, ticket_id).state

    assert {name: after(move) for name, move in MOVES.items()} == dict(zip(MOVES, after_each_move, strict=True))


def test_a_move_that_is_not_drawn_is_an_error(ledger):
    for state, target in [(FAILED, QUEUED), (CANCELLED, DONE), (WAITING, RUNNING), (PARKED, RUNNING)]:
        with pytest.raises(ValueError, match=f"cannot go from {state} to {target}"):
            ledger.commit(on_ticket, ledger.commit(ticket_in, state), lifecycle.move, target)


def test_only_a_queued_ticket_is_given_a_turn(ledger):
    tickets = {state: ledger.commit(ticket_in, state) for state in TicketState}

    assert [lease.id for lease in ledger.commit(claim, Ticket)] == [tickets[QUEUED]]


def test_a_ticket_says_what_it_waits_for_after_its_turn(ledger):
    def end_with(db, **fields):
        ticket = leases.hold(db, builders.start_turn(db, builders.open_ticket(db)))
        for name, value in fields.items():
            setattr(ticket, name, value)
        turns.end(db, ticket)
        return ticket.state, ticket.reason

    assert ledger.commit(end_with) == (DONE, None)
    assert ledger.commit(end_with, pull=2) == (WAITING, Waiting.REVIEW)
    assert ledger.commit(end_with, pull=2, awaits_answer=True) == (WAITING, Waiting.ANSWER)


def test_messages_reach_the_transcript_once_each_and_in_order(ledger):
    ticket_id = ledger.commit(builders.open_ticket, text="first")
    lease = ledger.commit(builders.start_turn, ticket_id)
    ledger.commit(say, ticket_id, "second", wakes=False)
    ledger.commit(say, ticket_id, "third")
    ledger.commit(end_turn, lease)

    ledger.commit(builders.start_turn, ticket_id)

    assert [step.message.text for step in rows(ledger, Step)] == ["first", "second", "third"]


def test_a_new_mandate_never_drops_a_gate_or_four_eyes(ledger):
    ticket_id = ledger.commit(builders.open_ticket, terms(CHANGE, four_eyes=True), repo="acme/api")

    for later in (terms(scope=Scope.ANSWER), terms(DEPLOY, PLAN), terms()):
        ledger.commit(on_ticket, ticket_id, mandates.add, later)

    history = rows(ledger, Mandate)
    assert [each.gates for each in history] == [(CHANGE,), (CHANGE,), (PLAN, CHANGE, DEPLOY), (PLAN, CHANGE, DEPLOY)]
    assert {(each.four_eyes, each.repo) for each in history} == {(True, "acme/api")}
    assert ledger.query(mandates.governing, ticket_id).id == history[-1].id


def die(db, lease):
    """Leaves the lease to run out."""


def fail(db, lease):
    turns.record_failure(db, leases.hold(db, lease), RuntimeError("the sandbox is down"), builders.TIMING)


@pytest.mark.parametrize("endings", [[die], [fail], [die, fail]], ids=["crashes", "errors", "both"])
def test_a_ticket_that_keeps_failing_parks_until_it_is_resumed(ledger, advance, endings):
    ticket_id = ledger.commit(builders.open_ticket)
    for attempt in range(turns.RETRY.attempts):
        ledger.commit(endings[attempt % len(endings)], *ledger.commit(claim, Ticket))
        advance(LONGER_THAN_ANY_BACKOFF)

    assert ledger.commit(claim, Ticket) == []
    assert (row(ledger, Ticket).state, row(ledger, Ticket).reason) == (PARKED, Parked.STUCK)
    assert ["parked" in notice.write.text for notice in rows(ledger, Outgoing)] == [True]

    ledger.commit(operator.resume_ticket, ticket_id)
    assert [lease.attempt for lease in ledger.commit(claim, Ticket)] == [1]


def test_a_failed_turn_waits_out_its_back_off(ledger, advance):
    ledger.commit(builders.open_ticket)
    (lease,) = ledger.commit(claim, Ticket)
    limited = ModelFailure("rate limited", is_transient=True, retry_after=300)
    ledger.commit(lambda db: turns.record_failure(db, leases.hold(db, lease), limited, builders.TIMING))

    assert ledger.commit(claim, Ticket) == []
    advance(300)
    assert [lease.attempt for lease in ledger.commit(claim, Ticket)] == [2]


def test_a_rescued_turn_is_recorded(ledger, advance):
    ledger.commit(ticket_in, RUNNING)
    advance(LEASE)

    ledger.commit(claim, Ticket)

    assert [entry.details for entry in rows(ledger, AuditEntry, action="turn.rescued")] == [{"attempt": "2"}]
