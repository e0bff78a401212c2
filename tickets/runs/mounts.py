"""Reading a repository beside a ticket's own, and what a private one does to the ticket."""

import re
from collections.abc import Iterable
from typing import ClassVar

from pydantic import BaseModel
from sqlalchemy import ForeignKey, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from rules.decisions import Decision
from rules.events import Actor, Event, Form
from rules.sources import CONSOLE, GITHUB, services
from tickets.core import audit, links, mandates
from tickets.db.database import insert_new
from tickets.models.columns import RowId
from tickets.models.records import Checkout
from tickets.models.tables import AuditEntry, Base, InboxMessage, StoredEvent, Ticket
from tickets.queue.rpc import RpcRequest


class Fetched(BaseModel, frozen=True):
    checkout: Checkout
    checked_for: str = ""  # the `participants_key` of those whose access was checked


class FetchToRead(RpcRequest[Fetched], frozen=True):
    kind: ClassVar[str] = "fetch_to_read"
    seconds: ClassVar[float] = 600  # the first fetch brings the whole history
    repo: str


class LostSubmodules(BaseModel, frozen=True):
    paths: tuple[str, ...]


class RecheckSubmodules(RpcRequest[LostSubmodules], frozen=True):
    """Takes out of the ticket's checkout the private submodules that it may no longer read."""

    kind: ClassVar[str] = "recheck_submodules"


class PrivateReading(Base):
    """Kept for good, as the transcript is."""

    __tablename__ = "private_readings"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), primary_key=True)
    audience: Mapped[str] = mapped_column(primary_key=True)  # such as "github:acme/billing"


def participants(db: Session, ticket_id: int) -> dict[Actor, Event | None]:
    """Everyone who has written to the ticket, with a message of theirs. The operator's orders are nobody's."""
    # Linked tickets pass messages and notes on, and one command can speak to several.
    ids = [each.id for each in links.group(db, db.get_one(Ticket, ticket_id))]
    delivered = select(InboxMessage.event_id).where(InboxMessage.ticket_id.in_(ids), InboxMessage.is_read)
    commands = select(StoredEvent).where(StoredEvent.ticket_id.in_(ids), StoredEvent.decision == Decision.COMMAND)
    # A command's other lines, and a rejection's reason, reach the worker too.
    with_text = (
        each for each in db.scalars(commands) if each.content and re.search(r"[\n:]", each.content.text.strip())
    )
    requesters = (mandate.requester for each in ids for mandate in mandates.history(db, each))
    found: dict[Actor, Event | None] = dict.fromkeys([*requesters, *_console_participants(db, ids)])
    for stored in (*with_text, *db.scalars(select(StoredEvent).where(StoredEvent.id.in_(delivered)))):
        if stored.content and stored.content.form is not Form.CHECK:
            found[stored.content.sender] = stored.content
    return {actor: event for actor, event in found.items() if actor.source in (*services(), CONSOLE)}


def participants_key(actors: Iterable[Actor]) -> str:
    return " ".join(sorted({actor.identity for actor in actors}))


def _console_participants(db: Session, ids: list[int]) -> list[Actor]:
    """A reply in the console is no event, so only the audit trail names its writer."""
    told = select(AuditEntry.details).where(AuditEntry.ticket_id.in_(ids), AuditEntry.action == "message.delivered")
    return [Actor(source=CONSOLE, id=name, login=name) for each in db.scalars(told) if (name := each.get("person"))]


def private_readings(db: Session, ticket_id: int) -> list[str]:
    return list(db.scalars(select(PrivateReading.audience).where(PrivateReading.ticket_id == ticket_id)))


def note_private(db: Session, ticket: Ticket, audience: str) -> None:
    db.execute(insert_new(db, PrivateReading).values(ticket_id=ticket.id, audience=audience))
    # Not on GitHub: the gates would show their text in that thread even once it had been made public.
    if ticket.private_thread is None and ticket.source != GITHUB:
        ticket.private_thread = ticket.thread
        audit.record(db, ticket, audit.ROUTER, "ticket.confided_in", repository=audience)


def note_submodules(db: Session, ticket: Ticket, checkout: Checkout) -> None:
    for each in checkout.submodules:
        if each.is_private:
            note_private(db, ticket, f"{GITHUB}:{each.repo}")


def inherit(db: Session, ticket: Ticket, writer: Ticket, *, is_its_repo_private: bool) -> None:
    """A worker's words can hold anything that it has read, so the ticket that gets them counts as having read that."""
    if ticket.thread == writer.thread:
        ticket.private_thread = ticket.private_thread or writer.private_thread
    own = [f"{GITHUB}:{writer.repo}".lower()] if is_its_repo_private else []
    for audience in (*private_readings(db, writer.id), *own):
        note_private(db, ticket, audience)


def is_exposed(db: Session, ticket: Ticket) -> bool:
    """Whether its own thread has become public, so that it has nowhere to speak or to ask for approval."""
    return ticket.source == GITHUB and ticket.repo_is_public and bool(private_readings(db, ticket.id))
