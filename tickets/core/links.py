"""Tickets that share one request, each in a repository of its own."""

from typing import ClassVar

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.sources import GITHUB, is_chat
from tickets.core import audit, lifecycle, mandates
from tickets.delivery import outbox
from tickets.models.tables import StoredEvent, Ticket
from tickets.queue.rpc import RpcRequest
from tickets.runs import inbox

MAX_LINKED = 5
"""Repositories: the repositories in which one request opens tickets."""

_SHARED = """\
This request is shared among linked tickets, and yours is the part in {repo}. The others: {others}."""
_SAME_THREAD = """\
All read this thread; call stay_silent on what is not about your part. \
A question that needs one answer is left to {first}."""


class Linked(BaseModel, frozen=True):
    ticket: str
    is_new: bool


class OpenLinked(RpcRequest[Linked], frozen=True):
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


def requests(db: Session, ticket: Ticket) -> list[StoredEvent]:
    """Those that a worker may pass on: the mandate's and the newest. Who spoke last borrows nobody else's rights."""
    if ticket.source == GITHUB and ticket.link not in (None, ticket.id):
        return []  # its links are named in threads that may be more public than its own
    numbers = dict.fromkeys(
        filter(None, (mandates.governing(db, ticket.id).event_id, inbox.last_request(db, ticket.id)))
    )
    found = [stored for number in numbers if (stored := db.get(StoredEvent, number))]
    spoken = (each for each in found if each.sender == found[-1].sender and not each.sender_is_bot)
    return [each for each in spoken if (each.source, each.thread) == (ticket.source, ticket.thread)]


def label(ticket: Ticket) -> str:
    return f"{ticket.name} in {ticket.repo}" if ticket.repo else ticket.name


def join(db: Session, first: Ticket, added: list[Ticket]) -> None:
    """Each worker is told who does what."""
    first.link = first.link or first.id
    for ticket in added:
        ticket.link = first.link
    db.flush()
    everyone = [lifecycle.lock(db, each.id) for each in group(db, first)]
    working = [each for each in everyone if each.repo]
    for ticket in everyone:
        named = ", ".join(label(each) for each in everyone if each is not ticket)
        audit.record(db, ticket, audit.ROUTER, "ticket.linked", to=named)
        outbox.refresh_status(db, ticket)
        if ticket.repo and len(working) > 1:
            news = f"{_SHARED} {_SAME_THREAD}" if is_chat(ticket.source) else _SHARED
            inbox.note(db, ticket, news.format(repo=ticket.repo, others=named, first=working[0].name), wakes=False)
