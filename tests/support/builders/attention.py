"""Ledger functions that leave something waiting for a person."""

from sqlalchemy import func, select

from tests.support.builders import ledger as build
from tickets.core import lifecycle
from tickets.delivery import outbox, replies
from tickets.intake import events
from tickets.models.states import Parked, WriteState
from tickets.models.tables import Outgoing, StoredEvent
from tickets.queue import leases


def asking(db, question="Which branch?", where=build.THREAD, mandate=None):
    ticket_id = build.open_ticket(db, mandate, where)
    lease = build.start_turn(db, ticket_id)
    ticket = leases.hold(db, lease)
    ticket.awaits_answer = True
    replies.say(db, ticket, question, build.TIMING)
    build.end_turn(db, lease)
    return ticket_id


def finished(db, where=build.THREAD, text="Fix it"):
    ticket_id = build.open_ticket(db, where=where, text=text)
    lease = build.start_turn(db, ticket_id)
    replies.say(db, leases.hold(db, lease), "Done.", build.TIMING)
    build.end_turn(db, lease)
    return ticket_id


def parked(db, reason=Parked.BUDGET, where=build.THREAD):
    ticket_id = build.open_ticket(db, where=where)
    build.on_ticket(db, ticket_id, lifecycle.park, reason, "It reached its cap.")
    return ticket_id


def fail_writes(db, ticket_id, state=WriteState.FAILED, *, parks=None):
    for row in db.scalars(select(Outgoing).where(Outgoing.ticket_id == ticket_id)).all():
        outbox.close(db, row, state, "is_archived")
    if parks:
        build.on_ticket(db, ticket_id, lifecycle.park, parks, "The reply failed: is_archived", tell=False)


def set_aside(db, where=build.THREAD):
    events.store_events(db, [build.arrival(db.scalar(select(func.count(StoredEvent.id))), where)])
    stored = db.scalar(select(StoredEvent).order_by(StoredEvent.id.desc()))
    events.set_aside(db, stored, "triage failed 5 times")
    return stored.id
