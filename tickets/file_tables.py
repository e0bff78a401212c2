"""The tables that hold files. Every change here needs a new revision in `migrations/versions`."""

from sqlalchemy.orm import Mapped, mapped_column

from tickets.models.tables import Base, Id, Now, TicketId


class Artifact(Base):
    """A file that a worker made for its requester. It never changes: a new version is a new row."""

    __tablename__ = "artifacts"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    name: Mapped[str]
    size: Mapped[int]
    sha256: Mapped[str]
    content: Mapped[bytes] = mapped_column(deferred=True)
    created_at: Mapped[Now]


class InboxFile(Base):
    """A file on its way from the router to a worker's $SCRATCH, which may be on another machine."""

    __tablename__ = "inbox_files"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    path: Mapped[str]
    content: Mapped[bytes]
