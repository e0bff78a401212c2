"""The JSON that commands print. Field names are public: add, never rename."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.scope import GateName
from tickets.approval import gates, remarks
from tickets.budgets import spend
from tickets.core import audit, links, mandates
from tickets.core.lifecycle import NoSuchTicket
from tickets.delivery import outbox
from tickets.models.records import ChangeContent, Evidence, FileContent
from tickets.models.states import GateState
from tickets.models.tables import AuditEntry, Change, Gate, InboxMessage, Mandate, StoredEvent, Ticket
from tickets.runs import artifacts, transcript

Report = dict[str, Any]


def event_report(stored: StoredEvent) -> Report:
    return {
        "id": stored.name,
        "source": stored.source,
        "kind": stored.kind,
        "sender": stored.sender,
        "thread": stored.thread,
        "rule": stored.rule,
        "reason": stored.reason,
        "ticket": f"T-{stored.ticket_id}" if stored.ticket_id else None,
        "observed": stored.observed,
        "decision": stored.decision,
        "error": stored.error,
        "received_at": stored.received_at.isoformat() if stored.received_at else None,
    }


def list_events(db: Session, limit: int | None) -> list[Report]:
    """The newest `limit`, oldest first."""
    newest = select(StoredEvent).order_by(StoredEvent.id.desc()).limit(limit)
    rows = db.scalars(newest).all()
    return [event_report(stored) for stored in reversed(rows)]


def list_tickets(db: Session, limit: int | None) -> list[Report]:
    newest = select(Ticket).order_by(Ticket.id.desc()).limit(limit)
    rows = db.scalars(newest).all()
    return [ticket_report(db, ticket) for ticket in reversed(rows)]


def ticket_report(db: Session, ticket: Ticket) -> Report:
    mandate = mandates.governing(db, ticket.id)
    latest = {gate.name: gate for gate in gates.history(db, ticket.id)}
    names = (*mandate.scope.gates, *([GateName.ACTION] if GateName.ACTION in latest else []))
    return {
        "id": ticket.name,
        "state": ticket.state,
        "reason": ticket.reason,
        "detail": ticket.detail,
        "title": ticket.title,
        "scope": mandate.scope,
        "requester": mandate.requester.login,
        "rule": mandate.rule,
        "thread": ticket.thread,
        "repo": ticket.repo,
        "linked": [{"id": each.name, "repo": each.repo} for each in links.others(db, ticket)],
        "branch": ticket.branch,
        "pull_request": ticket.pull,
        "gates": {name.value: _gate_report(mandate, name, latest.get(name)) for name in names},
        "usage": spend.of_ticket(db, ticket.id).report(),
        "created_at": ticket.created_at.isoformat(),
        "updated_at": ticket.updated_at.isoformat(),
    }


def full_report(db: Session, ticket_id: int, *, with_transcript: bool = False) -> Report:
    ticket = db.get(Ticket, ticket_id)
    if ticket is None:
        raise NoSuchTicket(ticket_id)
    pending = next(iter(gates.waiting(db, ticket_id)), None)
    evidence = newest_evidence(db, ticket_id)
    report = ticket_report(db, ticket) | {
        "evidence": evidence.model_dump(mode="json") if evidence else None,
        "pending": _request_report(db, pending) if pending else None,
        "artifacts": list_artifacts(db, ticket_id),
        "images": list_images(db, ticket_id),
        "mandates": [mandate_report(mandate) for mandate in mandates.history(db, ticket_id)],
        "outbox": [
            {"kind": row.kind, "state": row.state, "destination": row.destination, "error": row.error}
            for row in outbox.of_ticket(db, ticket_id)
        ],
        "audit": [entry_report(entry) for entry in audit.trail(db, ticket_id)],
    }
    if with_transcript:
        report["transcript"] = _steps(db, transcript.lead_run(db, ticket_id))
    report["tasks"] = [
        {"name": run.name, "outcome": run.end, "steps": run.spent_steps, "result": run.result}
        | ({"transcript": _steps(db, run.id)} if with_transcript else {})
        for run in transcript.task_runs(db, ticket_id)
    ]
    return report


def newest_evidence(db: Session, ticket_id: int) -> Evidence | None:
    changes = select(Change.tree, Change.evidence).where(Change.ticket_id == ticket_id)
    newest = db.execute(changes.order_by(Change.id.desc()).limit(1)).first()
    return newest.evidence if newest and newest.evidence and newest.evidence.tree == newest.tree else None


def list_artifacts(db: Session, ticket_id: int) -> list[Report]:
    return [
        {"name": each.name, "bytes": each.size, "sha256": each.sha256, "created_at": each.created_at.isoformat()}
        for each in artifacts.of_ticket(db, ticket_id)
    ]


def list_images(db: Session, ticket_id: int) -> list[Report]:
    """Those that came with messages. The transcript names those that tools gave."""
    sent = select(InboxMessage.images, InboxMessage.created_at).where(InboxMessage.ticket_id == ticket_id)
    return [
        image.model_dump() | {"created_at": created_at.isoformat()}
        for images, created_at in db.execute(sent.order_by(InboxMessage.seq))
        for image in images or ()
    ]


def _steps(db: Session, run_id: int) -> list[Report]:
    return [each.model_dump(mode="json", exclude={"native"}) for each in transcript.messages(db, run_id)]


def _gate_report(mandate: Mandate, name: GateName, gate: Gate | None) -> Report:
    return {
        "state": gate.state if gate else gates.unasked_state(mandate, name),
        "digest": gate.digest if gate else None,
        "approved_by": gate.decided_by if gate and gate.state is GateState.APPROVED else None,
    }


def _request_report(db: Session, gate: Gate) -> Report:
    report = gate.content.model_dump(mode="json") | {"digest": gate.digest, "why_asked": gate.why_asked}
    report["remarks"] = [remarks.report(each) for each in remarks.on(db, gate)]
    # Scripts see "deploy" also where people read "merge".
    report["noun"] = gate.name.value if gate.name is GateName.DEPLOY else gate.content.noun
    if isinstance(gate.content, FileContent):
        report["text"] = artifacts.as_text(artifacts.load(db, gate.content.artifact_id).content)
    if isinstance(gate.content, ChangeContent):
        change = db.get_one(Change, gate.content.change_id)
        report |= {"stat": change.stat, "diff": change.diff}
    return report


def entry_report(entry: AuditEntry) -> Report:
    return {"at": entry.at.isoformat(), "actor": entry.actor, "action": entry.action, "details": entry.details}


def mandate_report(mandate: Mandate) -> Report:
    return {
        "requester": mandate.requester.login,
        "request": mandate.request,
        "event": f"E-{mandate.event_id}" if mandate.event_id else None,
        "rule": mandate.rule,
        "policy_hash": mandate.policy_hash,
        "repo": mandate.repo,
        "scope": mandate.scope,
        "gates": list(mandate.gates),
        "four_eyes": mandate.four_eyes,
        "writes": mandate.writes.model_dump(mode="json", exclude_defaults=True) if mandate.writes else {},
        "budget": mandate.budget.model_dump(),
        "created_at": mandate.created_at.isoformat(),
    }
