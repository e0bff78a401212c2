"""A ticket's whole audit trail, for whoever must account for it. Field names are public: add, never rename."""

import csv
import io
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import inspect, select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from adapters.text import printable
from tickets.approval import gates
from tickets.core import audit, mandates
from tickets.core.lifecycle import NoSuchTicket
from tickets.core.visibility import EVERYTHING, Visibility
from tickets.delivery import outbox
from tickets.models.records import ChangeContent
from tickets.models.tables import AuditEntry, Change, Gate, ModelCall, Outgoing, StoredEvent, Ticket
from tickets.reports import json_output
from tickets.reports.json_output import Report

COLUMNS = ("ticket", "at", "record", "actor", "what", "state", "details")
# For each list of the trail: the name of one record, and its fields that fill `at`, `actor`, `what` and `state`.
_RECORDS = {
    "events": ("event", "received_at", "sender", "kind", "decision"),
    "mandates": ("mandate", "created_at", "requester", "scope", ""),
    "images": ("image", "created_at", "", "name", ""),
    "changes": ("change", "created_at", "", "title", "evidence_status"),
    "gates": ("gate", "requested_at", "decided_by", "gate", "state"),
    "writes": ("write", "created_at", "", "kind", "state"),
    "usage": ("usage", "created_at", "model", "purpose", ""),
    "entries": ("entry", "at", "actor", "action", ""),
}
_DECISIONS = ("gate.approved", "gate.rejected", "gate.expired")


def trail(db: Session, ticket_id: int, visibility: Visibility = EVERYTHING) -> Report:
    ticket = db.scalar(select(Ticket).where(Ticket.id == ticket_id, visibility.tickets))
    if ticket is None:
        raise NoSuchTicket(ticket_id)
    entries = audit.trail(db, ticket_id)
    decisions = {entry.details.get("digest"): entry for entry in entries if entry.action in _DECISIONS}
    requests = {gate.id: gate for gate in gates.history(db, ticket_id)}
    heard = select(StoredEvent).where(StoredEvent.ticket_id == ticket_id, visibility.events).order_by(StoredEvent.id)
    events = db.scalars(heard).all()
    triage = (ModelCall.ticket_id.is_(None)) & ModelCall.event_id.in_([stored.id for stored in events])
    calls = select(ModelCall).where((ModelCall.ticket_id == ticket_id) | triage).order_by(ModelCall.id)
    changes = select(Change).where(Change.ticket_id == ticket_id).order_by(Change.id)
    return {
        "exported_at": clock.now().isoformat(),
        "ticket": json_output.ticket_report(db, ticket),
        "events": [json_output.event_report(stored) for stored in events],
        "mandates": [json_output.mandate_report(mandate) for mandate in mandates.history(db, ticket_id)],
        "images": json_output.list_images(db, ticket_id),
        "changes": [_change(change) for change in db.scalars(changes)],
        "gates": [_gate(db, gate, decisions.get(gate.digest)) for gate in requests.values()],
        "writes": [_write(row, requests.get(row.gate_id or 0)) for row in outbox.of_ticket(db, ticket_id)],
        "usage": [_call(call) for call in db.scalars(calls)],
        "entries": [json_output.entry_report(entry) for entry in entries],
    }


def as_csv(report: Report) -> str:
    """One row for each record of a `trail`, oldest first. What has no column is JSON in `details`."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    writer.writerows(map(_inert, row) for row in sorted(_rows(report), key=lambda row: row[1]))
    return text.getvalue()


def _rows(report: Report) -> Iterator[list[str]]:
    for section, (noun, *fields) in _RECORDS.items():
        for record in report[section]:
            at, *cells = (str(record.get(name) or "") for name in fields)
            rest = record.get("details", {name: value for name, value in record.items() if name not in fields})
            yield [report["ticket"]["id"], at, noun, *cells, json.dumps(rest, ensure_ascii=False)]


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and some split a line at a semicolon, quoted or not."""
    cell = printable(cell)
    for sign in "=+-@":
        cell = cell.replace(f";{sign}", f"; {sign}")
    return cell if not cell or cell[0].isalnum() or cell[0] == "{" else f"'{cell}"


def _change(change: Change) -> Report:
    return {
        "title": redact(change.title),
        "tree": change.tree,
        "evidence_status": change.evidence.status if change.evidence else None,
        "evidence": change.evidence.model_dump(mode="json") if change.evidence else None,
        "created_at": change.created_at.isoformat(),
    }


def _gate(db: Session, gate: Gate, decision: AuditEntry | None) -> Report:
    content = gate.content.model_dump(mode="json")
    if isinstance(gate.content, ChangeContent):
        change = db.get_one(Change, gate.content.change_id)
        content |= {"stat": change.stat, "diff": change.diff}
    return {
        "gate": gate.name,
        "digest": gate.digest,
        "state": gate.state,
        "content": content,
        "why_asked": gate.why_asked,
        "thread": gate.thread,
        "requested_at": gate.requested_at.isoformat(),
        # An approval can be superseded later, so the state alone does not say what was decided.
        "decision": decision.action.removeprefix("gate.") if decision else None,
        "decided_by": gate.decided_by,
        "decided_at": decision.at.isoformat() if decision else None,
        "decided_via": decision.details.get("via") if decision else None,
    }


def _write(row: Outgoing, gate: Gate | None) -> Report:
    return {
        "kind": row.kind,
        "state": row.state,
        "destination": row.destination,
        "digest": gate.digest if gate else None,
        "arguments": row.write.model_dump(mode="json", exclude={"kind", "text"}),
        "text": redact(row.text or getattr(row.write, "text", "")) or None,
        "receipt": row.receipt.model_dump(mode="json") if row.receipt else None,
        "error": row.error,
        "created_at": row.created_at.isoformat(),
    }


def _call(call: ModelCall) -> Report:
    values: dict[str, Any] = {name: getattr(call, name) for name in inspect(ModelCall).columns.keys()}  # noqa: SIM118
    plain = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in values.items()}
    return {name: value for name, value in plain.items() if name != "id" and not name.endswith("_id")}
