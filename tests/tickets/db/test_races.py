"""Two processes write one ledger at the same moment."""

from collections import Counter
from datetime import timedelta
from unittest.mock import patch

import pytest

from adapters import clock
from rules.decisions import Decision
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import LEASE, LEASED_TABLES, claim, end_turn, open_ticket, row, rows, say, start_turn
from tickets.admin import operator
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.states import GateState, TicketState, WriteState
from tickets.models.tables import Gate, InboxMessage, Outgoing, StoredEvent, Ticket, Trigger
from tickets.queue import leases
from tickets.queue.leases import LeaseLost
from tickets.runs import turns

pytestmark = pytest.mark.slow

ROUNDS = 16


def each_round(ledger, build):
    return ledger.commit(lambda db: [build(db) for _ in range(ROUNDS)])


def test_a_delivery_that_both_receive_is_stored_once(racers, url, ledger):
    groups = [[builders.arrival(f"{number}-{part}") for part in "abc"] for number in range(ROUNDS)]

    outcomes = racers.race(url, [((events.store_events, each), (events.store_events, each[::-1])) for each in groups])

    sent = sorted(arrival.delivery_id for group in groups for arrival in group)
    assert sorted(delivery_id for left, right in outcomes for _, delivery_id in (*left, *right)) == sent
    assert sorted(stored.delivery_id for stored in rows(ledger, StoredEvent)) == sent


def test_a_trigger_has_one_holder(racers, url, ledger):
    keys = [(f"comment:{number}", f"issue:{number}") for number in range(ROUNDS)]

    outcomes = racers.race(
        url, [((events.claim_triggers, 1, pair), (events.claim_triggers, 2, pair[::-1])) for pair in keys]
    )

    triggers = rows(ledger, Trigger)
    holders = {trigger.key: trigger.event_id for trigger in triggers}
    assert len(triggers) == 2 * ROUNDS
    assert outcomes == [(holders[first], holders[second]) for first, second in keys]
    assert all(left == right for left, right in outcomes)


def claim_after(db, table, limit, seconds):
    later = clock.now() + timedelta(seconds=seconds)
    with patch.object(clock, "now", lambda: later):
        return claim(db, table, limit)


@pytest.mark.parametrize("table", LEASED_TABLES)
def test_each_epoch_of_a_row_goes_to_one_process(racers, url, ledger, table):
    ledger.commit(builders.add_claimable, table, ROUNDS)
    fresh, expired = (claim_after, table, 1, 0), (claim_after, table, 1, 2 * LEASE)

    outcomes = racers.race(url, [(fresh, fresh)] * (ROUNDS // 2) + [(expired, expired)] * (ROUNDS // 2))

    granted = Counter((lease.id, lease.epoch) for left, right in outcomes for lease in (*left, *right))
    assert granted == {(each.id, epoch): 1 for each in rows(ledger, table) for epoch in (1, 2)}


def work_through(db, table):
    """Finishes what it claims. Returns each row's id, with the ids that were finished when it was claimed."""
    claimed = claim(db, table, 2)
    is_finished = StoredEvent.decision != Decision.PENDING if table is StoredEvent else Outgoing.state == "sent"
    finished = {each.id for each in db.query(table).filter(is_finished)}
    for lease in claimed:
        if table is StoredEvent:
            events.conclude(db, leases.hold(db, lease), Decision.DROPPED, "routed")
        else:
            outbox.close(db, leases.hold(db, lease), WriteState.SENT)
    return [(lease.id, finished) for lease in claimed]


@pytest.mark.parametrize(("table", "lane"), [(StoredEvent, "thread"), (Outgoing, "destination")])
def test_a_row_is_claimed_only_after_all_before_it_in_its_thread(racers, url, ledger, table, lane):
    for number in range(ROUNDS):
        where = builders.thread(number // 6)
        ledger.commit(events.store_events, [builders.arrival(number, where)])
        ledger.commit(builders.post, where)
    lanes = {each.id: getattr(each, lane) for each in rows(ledger, table)}

    outcomes = racers.race(url, [((work_through, table), (work_through, table))] * ROUNDS)

    worked = [each for left, right in outcomes for each in (*left, *right)]
    assert sorted(row_id for row_id, _ in worked) == sorted(lanes)
    for row_id, finished in worked:
        assert {other for other in lanes if other < row_id and lanes[other] == lanes[row_id]} <= finished


def test_the_inbox_is_numbered_with_no_gap_or_repeat(racers, url, ledger):
    ticket_id = ledger.commit(open_ticket)
    lefts, rights = ([f"{side} {number}" for number in range(ROUNDS)] for side in ("left", "right"))

    racers.race(url, [((say, ticket_id, a), (say, ticket_id, b)) for a, b in zip(lefts, rights, strict=True)])

    messages = rows(ledger, InboxMessage)
    assert [message.seq for message in messages] == list(range(1, 2 * ROUNDS + 2))
    assert [message.text for message in messages if message.text in lefts] == lefts
    assert [message.text for message in messages if message.text in rights] == rights


def read_and_end_turn(db, lease):
    builders.read_inbox(db, lease)
    end_turn(db, lease)


@pytest.mark.parametrize("ending", [end_turn, read_and_end_turn])
def test_a_message_that_arrives_as_a_turn_ends_is_read_or_requeues_the_ticket(racers, url, ledger, ending):
    held = each_round(ledger, lambda db: start_turn(db, open_ticket(db)))

    racers.race(url, [((ending, lease), (say, lease.id, "One more thing")) for lease in held])

    for ticket, message in zip(rows(ledger, Ticket), rows(ledger, InboxMessage, seq=2), strict=True):
        assert ticket.state is (TicketState.DONE if message.is_read else TicketState.QUEUED)


def approving(gate):
    return (operator.approve_gate, gate.ticket_id, gate.digest)


def pushes(ledger, gate):
    return [each.state for each in rows(ledger, Outgoing, kind="push", gate_id=gate.id)]


def test_two_approvals_of_one_gate_queue_one_push(racers, url, ledger):
    asked = each_round(ledger, builders.ticket_at_gate)

    outcomes = racers.race(url, [(approving(gate), approving(gate)) for gate in asked])

    for gate, pair in zip(asked, outcomes, strict=True):
        assert {type(outcome) for outcome in pair} == {Gate, Refusal}
        assert pushes(ledger, gate) == [WriteState.PENDING]


def test_an_approval_against_a_stop_leaves_no_push_that_could_go(racers, url, ledger):
    asked = each_round(ledger, builders.ticket_at_gate)

    outcomes = racers.race(url, [(approving(gate), (operator.stop_ticket, gate.ticket_id)) for gate in asked])

    for gate, (approval, _) in zip(asked, outcomes, strict=True):
        assert pushes(ledger, gate) == ([] if isinstance(approval, Refusal) else [WriteState.WITHDRAWN])
        assert row(ledger, Gate, gate.id).state is GateState.SUPERSEDED
        assert row(ledger, Ticket, gate.ticket_id).state is TicketState.CANCELLED


def test_an_approval_against_a_rejection_has_one_winner(racers, url, ledger):
    asked = each_round(ledger, builders.ticket_at_gate)

    outcomes = racers.race(url, [(approving(gate), (operator.reject_gate, gate.ticket_id, None, "")) for gate in asked])

    for gate, (approval, rejection) in zip(asked, outcomes, strict=True):
        assert isinstance(approval, Refusal) != isinstance(rejection, Refusal)
        assert pushes(ledger, gate) == ([] if isinstance(approval, Refusal) else [WriteState.PENDING])


def take_over(db, ticket_id):
    later = clock.now() + timedelta(seconds=2 * LEASE)
    with patch.object(clock, "now", lambda: later):
        return turns.claim(db, 1, LEASE, ticket_id)


def test_an_expired_turn_is_either_ended_by_its_holder_or_taken_over(racers, url, ledger):
    held = each_round(ledger, lambda db: start_turn(db, open_ticket(db)))

    outcomes = racers.race(url, [((end_turn, lease), (take_over, lease.id)) for lease in held])

    for ticket, (ending, taken) in zip(rows(ledger, Ticket), outcomes, strict=True):
        assert isinstance(ending, LeaseLost) == bool(taken)
        assert (ticket.state, ticket.epoch) == ((TicketState.RUNNING, 2) if taken else (TicketState.DONE, 1))
