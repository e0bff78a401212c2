"""What a digest covers, what supersedes a gate, and what passing one releases."""

import re

import pytest

from router.delivery import attempts
from rules.scope import Scope
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import (
    CHANGE,
    DEPLOY,
    PLAN,
    content,
    on_ticket,
    open_ticket,
    request,
    row,
    rows,
    terms,
)
from tickets.admin import operator
from tickets.approval import approvals, gates
from tickets.core import opening
from tickets.db.ledger import Refusal
from tickets.models.records import DeployAction, Evidence, TheirPull
from tickets.models.states import GateState, Parked, TicketState, WriteState
from tickets.models.tables import Gate, Outgoing, Ticket
from tickets.models.writes import GatedWrite

APPROVED, PENDING, SUPERSEDED = GateState.APPROVED, GateState.PENDING, GateState.SUPERSEDED


def approve(db, gate):
    operator.approve_gate(db, gate.ticket_id, gate.digest)


def gated_writes(ledger):
    return [each.kind for each in rows(ledger, Outgoing) if isinstance(each.write, GatedWrite)]


def begin_push(ledger):
    """The attempt that the router would send, if any."""
    (push,) = rows(ledger, Outgoing, kind="push")
    (lease,) = [each for each in ledger.commit(builders.claim, Outgoing) if each.id == push.id]
    return ledger.commit(attempts.begin_send, lease, builders.ROUTER)


def test_a_digest_covers_the_ticket_the_gate_and_the_nonce():
    ticket = Ticket(id=1, key="key")
    digests = [
        gates.digest_of(ticket, content(PLAN), "nonce"),
        gates.digest_of(ticket, content(PLAN), "another nonce"),
        gates.digest_of(ticket, content(DEPLOY), "nonce"),
        gates.digest_of(Ticket(id=2, key="key"), content(PLAN), "nonce"),
        gates.digest_of(Ticket(id=1, key="another ledger's"), content(PLAN), "nonce"),
    ]

    assert len(set(digests)) == len(digests)
    assert all(re.fullmatch("[0-9a-f]{12}", digest) for digest in digests)


@pytest.mark.parametrize("name", [PLAN, CHANGE, DEPLOY])
def test_a_digest_covers_every_field_of_the_content(name):
    ticket, original = Ticket(id=1, key="key"), content(name)
    others = {str: "other", int: 99, tuple: ("other",), type(None): "other"}
    records = {"action": DeployAction(workflow="deploy.yml"), "theirs": TheirPull(number=1, branch="b", author="a")}
    records["evidence"] = Evidence(tree="t", status="passed")

    for field, value in original:
        if field != "gate":
            other = not value if isinstance(value, bool) else records.get(field, others[type(value)])
            altered = original.model_copy(update={field: other})
            assert gates.digest_of(ticket, altered, "nonce") != gates.digest_of(ticket, original, "nonce"), field


def test_the_same_content_asked_again_needs_its_new_digest(ledger):
    first = ledger.commit(builders.ticket_at_gate, PLAN)
    second = ledger.commit(request, first.ticket_id, PLAN)

    with pytest.raises(Refusal, match="out of date"):
        ledger.commit(approve, first)
    ledger.commit(approve, second)

    assert first.content == second.content
    assert [gate.state for gate in rows(ledger, Gate)] == [SUPERSEDED, APPROVED]


def test_one_tickets_digest_approves_nothing_on_another(ledger):
    mine, theirs = ledger.commit(builders.ticket_at_gate), ledger.commit(builders.ticket_at_gate)

    with pytest.raises(Refusal, match="has no request"):
        ledger.commit(operator.approve_gate, theirs.ticket_id, mine.digest)


@pytest.mark.parametrize(
    ("proposed", "states"),
    [
        (PLAN, [SUPERSEDED, SUPERSEDED, SUPERSEDED, PENDING]),
        (CHANGE, [APPROVED, SUPERSEDED, SUPERSEDED, PENDING]),
        (DEPLOY, [APPROVED, APPROVED, SUPERSEDED, PENDING]),
    ],
)
def test_new_content_supersedes_its_gate_and_those_after_it(ledger, proposed, states):
    ticket_id = ledger.commit(open_ticket, terms(PLAN, CHANGE, DEPLOY))
    for name in (PLAN, CHANGE, DEPLOY):
        ledger.commit(approve, ledger.commit(request, ticket_id, name))

    ledger.commit(request, ticket_id, proposed, "Something else")

    assert [gate.state for gate in rows(ledger, Gate)] == states


@pytest.mark.parametrize(("name", "released"), [(PLAN, []), (CHANGE, ["push"]), (DEPLOY, ["merge"])])
def test_a_write_is_queued_only_once_its_gate_is_approved(ledger, name, released):
    gate = ledger.commit(builders.ticket_at_gate, name)
    assert gated_writes(ledger) == []

    ledger.commit(approve, gate)

    assert gated_writes(ledger) == released


def test_a_waived_gate_passes_at_once_unless_there_is_a_reason_to_ask(ledger):
    insisted = ledger.commit(request, ledger.commit(open_ticket), CHANGE, insist="it edits a workflow")
    assert (insisted.state, gated_writes(ledger)) == (PENDING, [])

    waived = ledger.commit(request, ledger.commit(open_ticket), CHANGE)
    assert (waived.state, gated_writes(ledger)) == (GateState.WAIVED, ["push"])


def test_a_gate_beyond_the_scope_or_an_unapproved_plan_cannot_be_requested(ledger):
    for mandate, name, why in [
        (terms(scope=Scope.ANSWER), PLAN, "does not reach"),
        (terms(scope=Scope.CHANGE), DEPLOY, "does not reach"),
        (terms(PLAN), CHANGE, "plan is not approved"),
        (terms(PLAN), DEPLOY, "plan is not approved"),
    ]:
        with pytest.raises(Refusal, match=why):
            ledger.commit(request, ledger.commit(open_ticket, mandate), name)


def test_an_expired_request_parks_the_ticket_and_cannot_be_approved(ledger):
    gate = ledger.commit(builders.ticket_at_gate)

    ledger.commit(on_ticket, gate.ticket_id, lambda db, ticket: approvals.expire(db, ticket, db.get(Gate, gate.id)))

    assert (row(ledger, Ticket).state, row(ledger, Ticket).reason) == (TicketState.PARKED, Parked.EXPIRED)
    with pytest.raises(Refusal, match="has expired"):
        ledger.commit(approve, gate)


def test_a_reopened_ticket_starts_with_fresh_gates(ledger):
    gate = ledger.commit(builders.ticket_at_gate, PLAN)
    ledger.commit(approve, gate)
    ledger.commit(builders.end_turn, ledger.commit(builders.start_turn, gate.ticket_id))

    ledger.commit(on_ticket, gate.ticket_id, opening.extend, terms())

    with pytest.raises(Refusal, match="plan is not approved"):
        ledger.commit(request, gate.ticket_id, CHANGE)


@pytest.mark.parametrize("words", ["Fix the bug", "nul \x00", "half a pair \ud83d", "naïve 🚦"], ids=ascii)
def test_an_approved_push_goes_whatever_characters_its_content_has(ledger, words):
    ticket = ledger.commit(open_ticket, terms(CHANGE), repo="acme/api")
    ledger.commit(approve, ledger.commit(request, ticket, CHANGE, words))

    assert begin_push(ledger).change == row(ledger, Gate).content


def alter_content(db, gate):
    db.get(Gate, gate.id).content = content(CHANGE, "Something else")


@pytest.mark.parametrize(
    "overtake",
    [
        pytest.param(alter_content, id="altered content"),
        pytest.param(lambda db, gate: request(db, gate.ticket_id, PLAN), id="new plan"),
        pytest.param(lambda db, gate: on_ticket(db, gate.ticket_id, opening.extend, terms(CHANGE)), id="change gate"),
        pytest.param(lambda db, gate: on_ticket(db, gate.ticket_id, opening.extend, terms(PLAN)), id="plan gate"),
    ],
)
def test_a_queued_push_is_withdrawn_when_its_gate_no_longer_stands(ledger, overtake):
    gate = ledger.commit(request, ledger.commit(open_ticket), CHANGE)

    ledger.commit(overtake, gate)

    assert begin_push(ledger) is None
    assert [push.state for push in rows(ledger, Outgoing, kind="push")] == [WriteState.WITHDRAWN]
