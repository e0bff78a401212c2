"""Whatever people, the worker and the router do, in whatever order, no write gets past its gate."""

from contextlib import suppress

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from router.delivery import attempts
from router.failures import Refused
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import CHANGE, DEPLOY, LEASE, LIVE, PLAN, ROUTER, on_ticket
from tickets.admin import operator
from tickets.approval import approvals, gates
from tickets.core import lifecycle, mandates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.models.states import GateState, TicketState, WriteState
from tickets.models.tables import Gate, Ticket
from tickets.models.writes import GatedWrite
from tickets.runs import turns


def proposing(name):
    def propose(db, ticket_id):
        if not lifecycle.lock(db, ticket_id).state.is_halted:  # a halted ticket's worker is fenced off
            builders.request(db, ticket_id, name)

    return propose


def approve_oldest(db, ticket_id):
    for gate in gates.history(db, ticket_id)[:1]:
        operator.approve_gate(db, ticket_id, gate.digest)


def expire(db, ticket_id):
    if gate := gates.pending(db, ticket_id):
        on_ticket(db, ticket_id, approvals.expire, gate)


def take_turn(db, ticket_id):
    if db.get_one(Ticket, ticket_id).state is TicketState.QUEUED:
        builders.end_turn(db, builders.start_turn(db, ticket_id))


def send_and_fail(db, ticket_id):
    """A failed write is the one that a resume can bring back."""
    for lease in outbox.claim(db, LIVE, 10, LEASE, ticket_id):
        if attempt := attempts.begin_send(db, lease, ROUTER):
            row = db.get_one(lease.table, lease.id)
            if isinstance(attempt.write, GatedWrite):
                assert_passed(db, row)
                attempts.record_failure(db, lease, Refused("protected branch"), ROUTER, was_sending=True)
            else:
                outbox.close(db, row, WriteState.SENT)


OPERATIONS = {
    "plan": proposing(PLAN),
    "change": proposing(CHANGE),
    "deploy": proposing(DEPLOY),
    "approve": lambda db, ticket_id: operator.approve_gate(db, ticket_id, None),
    "approve oldest": approve_oldest,
    "reject": lambda db, ticket_id: operator.reject_gate(db, ticket_id, None, "No"),
    "expire": expire,
    "stop": operator.stop_ticket,
    "resume": operator.resume_ticket,
    "turn": take_turn,
    "send": send_and_fail,
}


def assert_passed(db, write):
    gate = db.get_one(Gate, write.gate_id)
    required = mandates.governing(db, write.ticket_id).gates
    assert not db.get_one(Ticket, write.ticket_id).state.is_halted
    assert gate.state is (GateState.APPROVED if gate.name in required else GateState.WAIVED)
    assert PLAN not in required or gates.latest(db, write.ticket_id, PLAN).state is GateState.APPROVED


def apply(db, ticket_id, operation):
    """An illegal state move raises ValueError here."""
    known = {write.id for write in outbox.of_ticket(db, ticket_id)}
    OPERATIONS[operation](db, ticket_id)
    writes = [write for write in outbox.of_ticket(db, ticket_id) if isinstance(write.write, GatedWrite)]
    for write in writes:
        if write.id not in known:
            assert_passed(db, write)
    assert len({write.gate_id for write in writes}) == len(writes)
    if db.get_one(Ticket, ticket_id).state.is_halted:
        assert (outbox.unsent_gated(db, ticket_id), gates.pending(db, ticket_id)) == ([], None)
        assert turns.claim(db, 1, LEASE, ticket_id) == []


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    # Each example has a ticket of its own, so they can share a ledger.
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
@given(
    required=st.sets(st.sampled_from([PLAN, CHANGE, DEPLOY])),
    operations=st.lists(st.sampled_from(list(OPERATIONS)), min_size=8, max_size=16),
)
@example(required={CHANGE}, operations=["change", "approve", "send", "plan", "resume", "send"])
@example(required={CHANGE}, operations=["change", "stop", "resume", "approve oldest", "send"])
def test_no_write_passes_a_closed_gate_and_no_move_is_illegal(ledger, required, operations):
    ticket_id = ledger.commit(builders.open_ticket, builders.terms(*required))

    for operation in operations:
        with suppress(Refusal):
            ledger.commit(apply, ticket_id, operation)
