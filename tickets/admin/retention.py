"""Removing what is bulky and old. Events, trigger keys, mandates, gates, writes, usage and the audit trail stay."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.orm import Session

from adapters.llm.messages import Input
from rules.decisions import Decision
from tickets.core import audit, lifecycle
from tickets.memory import extractions
from tickets.models.states import ENDED
from tickets.models.tables import AuditEntry, InboxMessage, Run, Step, StoredEvent, StoredImage, Summary, Ticket
from tickets.runs import snapshots, transcript

TRANSCRIPT_REMOVED = "transcript.removed"


class Retention(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """None keeps for good."""

    payload_days: float | None = Field(None, ge=1, le=36_500)
    """The age at which a settled event's raw body is deleted. `why` and `backtest` still work."""
    transcript_days: float | None = Field(None, ge=1, le=36_500)
    """How long after a ticket ends its steps, images and `$SCRATCH` are deleted. If reopened, it starts from its
    request."""


def remove_payloads(db: Session, before: datetime, limit: int) -> int:
    """An event that is unsettled, or was set aside, keeps its payload: somebody may have to read it."""
    old = select(StoredEvent.id).where(
        StoredEvent.received_at < before,
        StoredEvent.payload.is_not(None),
        StoredEvent.decision.not_in((Decision.PENDING, Decision.TRIAGE)),
        StoredEvent.error.is_(None),
    )
    ids = db.scalars(old.limit(limit)).all()
    db.execute(update(StoredEvent).where(StoredEvent.id.in_(ids)).values(payload=None))
    return len(ids)


def with_old_transcripts(db: Session, before: datetime, limit: int) -> list[int]:
    return list(db.scalars(select(Ticket.id).where(_is_expired(before)).order_by(Ticket.id).limit(limit)))


def remove_transcript(db: Session, ticket_id: int, before: datetime) -> None:
    """The request is left, so that a ticket which is reopened knows what it was for."""
    ticket = lifecycle.lock(db, ticket_id)
    if not db.scalar(select(Ticket.id).where(Ticket.id == ticket_id, _is_expired(before))):
        return
    runs = select(Run.id).where(Run.ticket_id == ticket_id)
    for table in (Step, Summary):
        db.execute(delete(table).where(table.run_id.in_(runs)))
    db.execute(update(Run).where(Run.ticket_id == ticket_id).values(call=None, result=None, turn_began=0))
    db.execute(update(InboxMessage).where(InboxMessage.ticket_id == ticket_id).values(step=None, images=None))
    db.execute(delete(StoredImage).where(StoredImage.ticket_id == ticket_id))
    snapshots.forget_steps(db, ticket_id)
    request = db.get(InboxMessage, (ticket_id, 1))
    if request and request.is_read:
        news = f"[signalbox] Your work on this ended on {ticket.updated_at:%Y-%m-%d}, and its steps were since removed."
        steps = transcript.append(db, transcript.lead_run(db, ticket_id), Input(text=request.text), Input(text=news))
        request.step = steps[0]
    if extraction := extractions.find(db, ticket_id):
        extraction.learned_through, extraction.is_wanted = 0, False
    audit.record(db, ticket, audit.ROUTER, TRANSCRIPT_REMOVED)


def _is_expired(before: datetime) -> ColumnElement[bool]:
    is_removed = exists().where(
        AuditEntry.ticket_id == Ticket.id, AuditEntry.action == TRANSCRIPT_REMOVED, AuditEntry.at >= Ticket.updated_at
    )
    return Ticket.state.in_(ENDED) & (Ticket.updated_at < before) & ~is_removed
