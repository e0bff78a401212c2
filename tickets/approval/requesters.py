"""Who has asked for a ticket's work, for `four_eyes`. A mandate names only the person whose message came first.

Words do not tell a request from a question, but what follows does: whoever addresses the worker has asked for what it
proposes next, unless it has only answered them.
"""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from rules.events import Actor
from rules.scope import GateName
from tickets.approval import remarks
from tickets.core import mandates
from tickets.models.states import JobKind
from tickets.models.tables import Requester, Ticket
from tickets.queue import jobs


def add(db: Session, ticket: Ticket, person: Actor, *, is_requester: bool = False) -> None:
    """Call it once the worker has their message."""
    led_to = GateName.PLAN if is_requester else None
    db.add(Requester(ticket_id=ticket.id, person=person, seq=ticket.inbox_seq, led_to=led_to))


def note_proposal(db: Session, ticket: Ticket, name: GateName) -> None:
    is_read = Requester.seq <= remarks.read_for(db, ticket, name)
    heard = db.scalars(
        select(Requester).where(Requester.ticket_id == ticket.id, Requester.led_to.is_(None), is_read)
    ).all()
    if heard and name is GateName.DEPLOY:  # so that two people are enough, whichever of them first said "ship it"
        db.execute(delete(Requester).where(Requester.ticket_id == ticket.id, Requester.led_to == name))
    for requester in heard:
        requester.led_to = name


def note_end_of_turn(db: Session, ticket: Ticket) -> None:
    """Lets off those who have got only an answer."""
    unsettled = db.scalars(select(Requester).where(Requester.ticket_id == ticket.id, Requester.led_to.is_(None))).all()
    if not unsettled or ticket.awaits_answer or jobs.is_open(db, ticket.id, JobKind.PREPARE_CHANGE):
        return
    awaits_merge = jobs.is_open(db, ticket.id, JobKind.PREPARE_DEPLOY)
    first = remarks.read_for(db, ticket, GateName.DEPLOY) if awaits_merge else 0
    last = remarks.read_for(db, ticket, GateName.PLAN)
    for requester in unsettled:
        if first < requester.seq <= last:
            db.delete(requester)


def of(db: Session, ticket_id: int, gate: GateName | None) -> list[Actor]:
    """Whoever asked only for the merge may still approve the work."""
    rows = db.scalars(select(Requester).where(Requester.ticket_id == ticket_id, Requester.led_to.is_not(None)))
    later = [each.person for each in rows if each.led_to is not GateName.DEPLOY or gate is GateName.DEPLOY]
    return list(dict.fromkeys([*(mandate.requester for mandate in mandates.history(db, ticket_id)), *later]))
