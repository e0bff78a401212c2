"""Tickets that share one request and its thread, each in a repository of its own."""

from typing import ClassVar

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from tickets import audit, inbox, outbox
from tickets.inquiries import Question
from tickets.schema import Ticket

MAX_LINKED = 5  # repositories, for one request

_SHARED = """\
This request is shared among linked tickets, and yours is the part in {repo}. The others: {others}. \
All read this thread; call stay_silent on what is not about your part. \
A question that needs one answer is left to {first}."""


class Linked(BaseModel, frozen=True):
    ticket: str
    is_new: bool


class OpenLinked(Question[Linked], frozen=True):
    kind: ClassVar[str] = "open_linked"
    repo: str
    note: str


def group(db: Session, ticket: Ticket) -> list[Ticket]:
    """Oldest first, and with the ticket itself."""
    if ticket.link is None:
        return [ticket]
    return list(db.scalars(select(Ticket).where(Ticket.link == ticket.link).order_by(Ticket.id)))


def others(db: Session, ticket: Ticket) -> list[Ticket]:
    return [each for each in group(db, ticket) if each.id != ticket.id]


def label(ticket: Ticket) -> str:
    return f"{ticket.name} in {ticket.repo}" if ticket.repo else ticket.name


def join(db: Session, first: Ticket, added: list[Ticket]) -> None:
    """The caller holds the lock of every ticket in the group. Each worker is told who does what."""
    first.link = first.link or first.id
    for ticket in added:
        ticket.link = first.link
    db.flush()
    everyone = group(db, first)
    working = [each for each in everyone if each.repo]
    for ticket in everyone:
        named = ", ".join(label(each) for each in everyone if each is not ticket)
        audit.record(db, ticket, audit.ROUTER, "ticket.linked", to=named)
        outbox.refresh_status(db, ticket)
        if ticket.repo and len(working) > 1:
            inbox.note(db, ticket, _SHARED.format(repo=ticket.repo, others=named, first=working[0].name), wakes=False)
