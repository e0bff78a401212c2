"""A ticket's append-only history."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from tickets.models.tables import AuditEntry, Ticket

ROUTER = "router"
WORKER = "worker"


def record(db: Session, ticket: Ticket, actor: str, action: str, **details: object) -> None:
    kept = {name: redact(str(value)) for name, value in details.items() if value not in (None, "")}
    db.add(AuditEntry(ticket_id=ticket.id, actor=actor, action=action, details=kept))


def trail(db: Session, ticket_id: int) -> Sequence[AuditEntry]:
    return db.scalars(select(AuditEntry).where(AuditEntry.ticket_id == ticket_id).order_by(AuditEntry.id)).all()


def latest(db: Session, ticket_id: int, *actions: str) -> AuditEntry | None:
    entries = select(AuditEntry).where(AuditEntry.ticket_id == ticket_id, AuditEntry.action.in_(actions))
    return db.scalar(entries.order_by(AuditEntry.id.desc()).limit(1))


def count_since(db: Session, ticket_id: int, action: str, since: str) -> int:
    """The entries of `action` after the latest one of `since`."""
    start = latest(db, ticket_id, since)
    entries = select(func.count()).where(AuditEntry.ticket_id == ticket_id, AuditEntry.action == action)
    return db.scalar(entries.where(AuditEntry.id > (start.id if start else 0))) or 0


def newest(db: Session, ticket_id: int) -> AuditEntry:
    entries = select(AuditEntry).where(AuditEntry.ticket_id == ticket_id)
    return db.scalars(entries.order_by(AuditEntry.id.desc()).limit(1)).one()
