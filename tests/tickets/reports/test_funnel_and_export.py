import csv
import io
from datetime import timedelta

import pytest

from adapters import clock
from tests.support.builders.ledger import PLAN, arrival, on_ticket, ticket_at_gate
from tickets.approval import approvals
from tickets.core import audit
from tickets.core.visibility import Visibility
from tickets.db.ledger import Refusal
from tickets.intake import events
from tickets.intake.events import Arrival
from tickets.models.tables import Gate
from tickets.reports import export, funnel


def test_the_funnel_counts_a_period_by_day_within_a_sight(router, ledger, advance):
    start = clock.now()
    router.comment("@signalbox fix it")
    advance(2 * 86_400)
    router.comment("Hello", number=2)
    unused = Arrival("github", "ping", "ping", b"{}", reason="not acted on")
    ledger.commit(events.store_events, [unused, arrival("elsewhere", "github:acme/docs#1")])

    whole = ledger.query(funnel.count, start).report()
    assert [whole[name] for name in ("received", "opened", "dropped", "pending")] == [4, 1, 2, 1]
    assert [day["received"] for day in whole["days"]] == [1, 0, 3]
    assert ledger.query(funnel.count).report() == whole
    assert ledger.query(funnel.count, start + timedelta(days=1)).totals.received == 3
    assert ledger.query(funnel.count, start, start + timedelta(days=1)).totals.received == 1
    assert ledger.query(funnel.count, visibility=Visibility(frozenset({"github:acme/api"}))).totals.received == 2
    assert ledger.query(funnel.count, visibility=Visibility(frozenset({"github:acme/ap"}))).totals.received == 0
    advance(365 * 86_400)
    later = ledger.query(funnel.count).report()
    assert (later["received"], len(later["days"]), later["days"][0]["received"]) == (4, funnel.MAX_DAYS, 3)


def test_the_export_says_who_decided_and_no_cell_can_run(ledger):
    gate = ledger.commit(ticket_at_gate, PLAN)
    ledger.commit(lambda db: on_ticket(db, 1, approvals.approve, db.get(Gate, gate.id), by="reviewer", via="E-9"))
    for actor in ("=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1", "a;=1", "\x1b[2J"):
        ledger.commit(on_ticket, 1, audit.record, actor, "noted", text="x;=2+2\n=3")

    trail = ledger.query(export.trail, 1)
    assert [(each["content"]["text"], each["decided_by"], each["decided_via"]) for each in trail["gates"]] == [
        ("Fix the bug", "reviewer", "E-9")
    ]
    text = export.as_csv(trail)
    assert "\x1b" not in text
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t\r\uff1d"))]
    with pytest.raises(Refusal, match="no ticket T-1"):
        ledger.query(export.trail, 1, Visibility(frozenset({"github:acme/docs"})))
