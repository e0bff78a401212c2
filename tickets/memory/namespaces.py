"""Which facts a ticket may read, and where its own go."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from rules.decisions import Decision
from rules.events import Place
from rules.sources import GITHUB, TERMINAL
from tickets.core import mandates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.memory.tables import Fact, Namespace
from tickets.models.tables import StoredEvent, Subscription, Ticket
from tickets.runs import mounts


def repo_key(repo: str | None) -> str | None:
    """GitHub ignores case, and a disk may not."""
    return repo if repo is None or outbox.is_local(repo) else repo.lower()


def readable_by(ticket: Ticket) -> ColumnElement[bool]:
    repo = repo_key(ticket.repo)
    said_here = (Fact.audience == _audience(ticket.thread)) & (Fact.repo.is_(None) | (Fact.repo == repo))
    if ticket.private_thread is None:
        # A channel can be opened up later, and then its tickets publish with no gate.
        said_here &= ~Fact.is_private
    return said_here | ((Fact.repo == repo) & Fact.audience.is_(None)) if repo else said_here


def to_write(db: Session, ticket: Ticket) -> Namespace:
    """Only final under the ticket's lock: a message can arrive at any time."""
    if ticket.read_outsider or not all(mandate.follows for mandate in mandates.history(db, ticket.id)):
        raise Refusal("Not remembered: this ticket has read text from outside the team.")
    if mounts.private_readings(db, ticket.id):
        raise Refusal("Not remembered: this ticket has read another private repository, whose readers may differ.")
    repo = repo_key(ticket.repo)
    audiences = set(map(_audience, _threads_heard(db, ticket))) - {f"{GITHUB}:{repo}"}
    if len(audiences) > 1:
        raise Refusal("Not remembered: this ticket has heard from several channels, and none may see another's words.")
    return Namespace(repo, next(iter(audiences), None), ticket.private_thread is not None)


def _threads_heard(db: Session, ticket: Ticket) -> set[str]:
    followed = db.scalars(select(Subscription.thread).where(Subscription.ticket_id == ticket.id))
    commands = select(StoredEvent.content).where(
        StoredEvent.ticket_id == ticket.id, StoredEvent.decision == Decision.COMMAND
    )
    # A command can come from any thread, and its other lines reach the worker.
    with_text = (event.thread for event in db.scalars(commands) if event and "\n" in event.text.strip())
    return {ticket.thread, ticket.private_thread or ticket.thread, *followed, *with_text}


def _audience(thread: str) -> str:
    """Each `ask` is a thread of its own, and all are the operator's."""
    place = Place(thread=thread)
    if place.source == TERMINAL:
        return TERMINAL
    return place.audience.lower() if place.source == GITHUB else place.audience
