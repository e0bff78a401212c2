import json

import pytest

from tests.support.builders import attention as waiting
from tests.support.builders import ledger as build
from tickets.admin import operator
from tickets.core import alarms
from tickets.core.visibility import Visibility
from tickets.db.ledger import Refusal
from tickets.delivery import undelivered
from tickets.intake import events
from tickets.models.states import Parked, TicketState, WriteState
from tickets.models.tables import Outgoing, Ticket
from tickets.reports import attention

pytestmark = pytest.mark.slow


def kinds(ledger, *args, **kwargs):
    return [need.kind for need in ledger.query(attention.page, *args, **kwargs).items]


def one_of_each(db):
    waiting.set_aside(db)
    build.post(db)
    waiting.fail_writes(db, None)
    waiting.parked(db)
    waiting.asking(db)
    build.ticket_at_gate(db)
    waiting.fail_writes(db, waiting.finished(db), WriteState.UNKNOWN, parks=Parked.OUTCOME_UNKNOWN)
    alarms.raise_once(db, "model", "The model is failing", "Check its key.")
    waiting.finished(db)


def test_the_list_is_ranked_paged_and_counted(ledger):
    ledger.commit(one_of_each)
    later = ledger.commit(waiting.asking, "And now?")
    assert kinds(ledger) == ["alarm", "unknown", "gate", "question", "question", "parked", "failed_send", "event"]
    page = ledger.query(attention.page, limit=2, offset=3)
    assert [need.text for need in page.items] == ["Which branch?", "And now?"]
    assert json.loads(json.dumps(page.report()))["counts"]["question"] == 2
    assert page.total == 8
    assert ledger.query(attention.of_ticket, later) == page.items[1:]


def test_a_reader_sees_only_their_audiences_and_nothing_that_has_none(ledger):
    ledger.commit(one_of_each)
    in_repo = Visibility(frozenset({"github:acme/api"}))
    assert kinds(ledger, in_repo) == ["unknown", "gate", "question", "parked", "event"]
    ledger.commit(alarms.raise_once, "slow", "T-1 is slow", "", ticket_id=1)
    assert kinds(ledger, in_repo).count("alarm") == 1
    assert kinds(ledger, Visibility(frozenset({"slack:C1"}))) == []
    assert ledger.query(attention.page, Visibility(frozenset())).total == 0


def test_a_ticket_parked_by_failed_sends_is_one_item_and_its_gate_shows_once_they_are_dismissed(ledger):
    gate = ledger.commit(build.ticket_at_gate)
    ledger.commit(waiting.fail_writes, gate.ticket_id, parks=Parked.DELIVERY_FAILED)
    (need,) = ledger.query(attention.page).items
    assert [each.command for each in need.actions] == [
        "signalbox resume T-1",
        "signalbox dismiss W-1",
        "signalbox stop T-1",
    ]
    assert ledger.commit(undelivered.dismiss, 1, by="operator") == 2
    assert kinds(ledger) == ["gate"]
    assert not build.rows(ledger, Outgoing, state=WriteState.PENDING)


def test_a_retried_write_is_queued_again_and_its_ticket_carries_on(ledger):
    ledger.commit(waiting.fail_writes, ledger.commit(waiting.finished), parks=Parked.DELIVERY_FAILED)
    ledger.commit(undelivered.retry, 1, by="operator")
    assert build.row(ledger, Outgoing).state is WriteState.PENDING
    assert build.row(ledger, Ticket).state is TicketState.DONE
    with pytest.raises(Refusal, match="W-1 is not a write that failed"):
        ledger.commit(undelivered.retry, 1, by="operator")


@pytest.mark.parametrize("settle", [undelivered.retry, undelivered.dismiss])
def test_a_failed_push_is_settled_only_by_resuming_or_stopping(ledger, settle):
    gate = ledger.commit(build.ticket_at_gate)
    ledger.commit(operator.approve_gate, gate.ticket_id, None)
    ledger.commit(waiting.fail_writes, gate.ticket_id, parks=Parked.DELIVERY_FAILED)
    with pytest.raises(Refusal, match="depends on its push"):
        ledger.commit(settle, 1, by="operator")


def test_every_item_can_leave_the_list(ledger):
    ledger.commit(one_of_each)
    dismiss = {"A": alarms.dismiss, "W": undelivered.dismiss, "E": events.dismiss}
    for _ in range(2):  # stopping a ticket leaves its unknown outcome to be dismissed
        for need in ledger.query(attention.page).items:
            letter, number = need.actions[-1].target.split("-")
            if letter == "T":
                ledger.commit(operator.stop_ticket, int(number))
            else:
                ledger.commit(dismiss[letter], int(number), by="operator")
    assert kinds(ledger) == []


def test_an_alarm_is_raised_once_while_its_cause_lasts_and_anew_when_it_recurs(ledger):
    def ring():
        return ledger.commit(alarms.raise_once, "model", "The model is failing", "Check its key.")

    assert (ring(), ring()) == (True, False)
    ledger.commit(alarms.dismiss, 1, by="operator")
    assert not ring()
    assert kinds(ledger) == []
    ledger.commit(alarms.clear, "model")
    assert ring()
    assert kinds(ledger) == ["alarm"]
