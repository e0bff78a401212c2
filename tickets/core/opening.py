"""Opening a ticket, and giving an open one more to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from adapters import clock
from adapters.llm.messages import Image
from adapters.redaction import redact
from adapters.text import one_line
from rules.events import Exposure, Place
from rules.scope import STAGES
from tickets.approval import gates
from tickets.core import audit, lifecycle, mandates
from tickets.core.mandates import MandateTerms
from tickets.db.ledger import Work, announce
from tickets.intake import subscriptions
from tickets.models.states import GateState, JobKind, TicketState
from tickets.models.tables import Run, Ticket
from tickets.queue import jobs
from tickets.runs import inbox, transcript
from tickets.runs.images import path_of


@dataclass(frozen=True)
class NewTicket:
    title: str
    place: Place
    exposure: Exposure
    repo: str | None
    pull: int | None = None


def open_ticket(db: Session, new: NewTicket, terms: MandateTerms) -> Ticket:
    """A ticket with nothing to read yet; `deliver` the request in the same transaction."""
    ticket = Ticket(
        state=TicketState.QUEUED,
        title=one_line(redact(new.title), 120),
        source=new.place.source,
        thread=new.place.thread,
        audience=new.place.audience,
        exposure=new.exposure,
        repo=new.repo,
        origin_pull=new.pull,
        reply_to=new.place,
    )
    db.add(ticket)
    db.flush()
    db.add(Run(ticket_id=ticket.id, role=transcript.LEAD))
    audit.record(db, ticket, terms.requester.login, "ticket.opened", thread=ticket.thread)
    mandates.add(db, ticket, terms)
    subscriptions.follow(db, ticket, ticket.thread)
    _fetch(db, ticket)
    announce(db, Work.TURNS)
    return ticket


def extend(db: Session, ticket: Ticket, terms: MandateTerms) -> None:
    """Puts a done ticket, or one that is asked for more than its scope allows, under a new mandate."""
    mandate = mandates.add(db, ticket, terms)
    if ticket.state is TicketState.DONE:
        gates.supersede(db, ticket, STAGES, "the ticket was reopened")
        _fetch(db, ticket)
    else:
        for name in mandate.gates:
            if gates.state_of(db, mandate, name) in (GateState.UNREQUESTED, GateState.WAIVED):
                gates.supersede(db, ticket, name.and_later, f"a new mandate requires the {name} gate")
    needs = ", ".join(gate for gate in mandate.gates if gate in mandate.scope.gates) or "none"
    inbox.note(db, ticket, f'A new mandate applies: scope "{mandate.scope}", gates: {needs}.', wakes=False)


def deliver(
    db: Session,
    ticket: Ticket,
    text: str,
    *,
    wakes: bool,
    amends: bool = False,
    place: Place | None = None,
    event_id: int | None = None,
    gather_seconds: float = 0,
    images: Sequence[Image] = (),
) -> None:
    """Gives the worker a person's message. `gather_seconds` holds it back while the rest of a burst arrives."""
    place = place if wakes else None
    inbox.append(db, ticket, text, wakes=wakes, amends=wakes or amends, event_id=event_id, place=place, images=images)
    inbox.add_files(db, ticket, {path_of(image): image.original or image.data for image in images})
    if wakes and gather_seconds:
        ticket.due_at = max(ticket.due_at, clock.after(gather_seconds))
    lifecycle.settle(db, ticket)


def _fetch(db: Session, ticket: Ticket) -> None:
    if ticket.repo:
        jobs.ask(db, ticket, JobKind.CHECKOUT)
