"""Values come back the same from either database."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from adapters.llm.messages import Input, Reply, ToolCall
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import arrival, row, rows
from tickets.core import audit
from tickets.intake import events
from tickets.intake.events import Arrival
from tickets.models.tables import AuditEntry, InboxMessage, Outgoing, Step, StoredEvent, Ticket
from tickets.runs import transcript

AWKWARD = "nul \x00, half a pair \ud83d, whole 🚦"
STORED = "nul \ufffd, half a pair \ufffd, whole 🚦"


def test_text_columns_replace_what_a_database_cannot_hold(ledger):
    ledger.commit(builders.open_ticket, text=AWKWARD)

    assert row(ledger, Ticket).title == rows(ledger, InboxMessage)[0].text == STORED


def test_an_awkward_delivery_is_stored_with_its_exact_bytes(ledger):
    payload = bytes(range(256))
    delivery = Arrival("github", "1", "issues.opened", payload, arrival(1, text=AWKWARD).event)

    ledger.commit(events.store_events, [delivery])

    assert ledger.query(lambda db: db.get(StoredEvent, 1).payload) == payload
    assert row(ledger, StoredEvent).content.text == AWKWARD


def test_records_keep_awkward_text_as_it_was(ledger):
    call = ToolCall(id="1", name="shell", arguments=AWKWARD)
    messages = [Input(text=AWKWARD), Reply(text=AWKWARD, calls=(call,), native={"parts": [{"thinking": AWKWARD}]})]
    ticket_id = ledger.commit(builders.open_ticket)

    ledger.commit(transcript.append, ledger.query(transcript.lead_run, ticket_id), *messages)
    ledger.commit(builders.post, text=AWKWARD)
    ledger.commit(builders.on_ticket, ticket_id, audit.record, "maintainer", "noted", note=AWKWARD)

    assert [step.message for step in rows(ledger, Step)] == messages
    assert row(ledger, Outgoing).write.text == rows(ledger, AuditEntry)[-1].details["note"] == AWKWARD


@pytest.mark.parametrize("hours", [-11, 5.75])
def test_a_moment_in_any_zone_comes_back_as_the_same_instant_in_utc(ledger, hours):
    moment = datetime(2020, 3, 8, 2, 30, 0, 123456, timezone(timedelta(hours=hours)))
    ledger.commit(events.store_events, [arrival(1, occurred_at=moment)])

    (stored,) = rows(ledger, StoredEvent, occurred_at=moment.astimezone(timezone(timedelta(hours=3))))

    assert (stored.occurred_at, stored.occurred_at.tzinfo) == (moment, UTC)


def test_an_event_is_never_dated_after_its_arrival(ledger):
    ledger.commit(events.store_events, [arrival(1, occurred_at=datetime(2999, 1, 1, tzinfo=UTC))])

    assert row(ledger, StoredEvent).occurred_at == row(ledger, StoredEvent).received_at


def test_a_group_of_mixed_deliveries_is_stored_in_arrival_order(ledger):
    names = [str(number) for number in range(200, 0, -1)]
    unreadable = {name: Arrival("github", name, "ping", b"", reason="not an event") for name in names[::3]}

    ledger.commit(events.store_events, [unreadable.get(name) or arrival(name) for name in names])

    assert [stored.delivery_id for stored in rows(ledger, StoredEvent)] == names


def test_only_the_first_copy_of_a_delivery_is_kept(ledger):
    ledger.commit(events.store_events, [arrival("a", text="first")])
    group = [arrival("a", text="again"), arrival("b", text="first"), arrival("b", text="again")]

    assert ledger.commit(events.store_events, group) == {("github", "b")}
    assert [stored.content.text for stored in rows(ledger, StoredEvent)] == ["first", "first"]
