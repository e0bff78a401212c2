"""What skills write in a ticket's audit trail ahead of any tool result. `turn` is the ticket as its turn read it."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from adapters.text import counted, storable
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.tables import AuditEntry, Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease
from worker.skills.skill import Skipped

_SKIPPED = "skill.skipped"
_IMAGE = "image.requested"


def note_skipped(db: Session, turn: Ticket, skipped: Sequence[Skipped]) -> list[dict[str, str]]:
    """Returns those that the trail did not have yet."""
    ticket = _hold(db, turn)
    known = _details(db, ticket, _SKIPPED)
    described = ({"file": each.file, "line": each.name and each.line, "problem": each.problem} for each in skipped)
    stored = ({key: redact(storable(str(value))) for key, value in each.items() if value} for each in described)
    new = [details for details in stored if details not in known]
    for details in new:
        audit.record(db, ticket, audit.WORKER, _SKIPPED, **details)
    return new


def reserve_image(db: Session, turn: Ticket, model: str, limit: int) -> None:
    """Before the request, so that neither a crash nor sub-agents side by side can pass the cap."""
    ticket = _hold(db, turn)
    if len(_details(db, ticket, _IMAGE)) >= limit:
        raise Refusal(f"This ticket has used its {counted(limit, 'image request')} (skills.images.per_ticket).")
    audit.record(db, ticket, audit.WORKER, _IMAGE, model=model)


def _hold(db: Session, turn: Ticket) -> Ticket:
    return leases.hold(db, Lease(Ticket, turn.id, turn.epoch, turn.attempts))


def _details(db: Session, ticket: Ticket, action: str) -> Sequence[object]:
    entries = select(AuditEntry.details).where(AuditEntry.ticket_id == ticket.id, AuditEntry.action == action)
    return db.scalars(entries).all()
