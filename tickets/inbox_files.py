"""Files that come with an inbox message. Each is kept only until the worker has it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tickets.file_tables import InboxFile
from tickets.models.tables import Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease


def add(db: Session, ticket: Ticket, files: Mapping[str, bytes]) -> None:
    db.add_all(InboxFile(ticket_id=ticket.id, path=path, content=content) for path, content in files.items())


def waiting(db: Session, ticket_id: int) -> Sequence[InboxFile]:
    return db.scalars(select(InboxFile).where(InboxFile.ticket_id == ticket_id)).all()


def remove(db: Session, lease: Lease[Ticket], files: Sequence[InboxFile]) -> None:
    leases.hold(db, lease)
    db.execute(delete(InboxFile).where(InboxFile.id.in_([file.id for file in files])))
