"""Which earlier message a new one carries on from, where no thread says so."""

from datetime import timedelta

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from rules.decisions import Decision
from rules.events import Event, Exposure
from tickets.models.states import TicketState
from tickets.models.tables import StoredEvent, Subscription, Ticket

_IN_THREAD = timedelta(days=1)
# People answer a DM below it as often as in its thread, but a much later message is a new subject.
_ELSEWHERE_IN_DM = timedelta(minutes=10)
_AFTERTHOUGHT = timedelta(minutes=1)


def take(db: Session, stored: StoredEvent, event: Event) -> Event | None:
    """The request whose question this message answers. It waits no longer."""
    if db.scalar(select(exists().where(Subscription.thread == event.thread))):
        return None
    fits = StoredEvent.thread == event.thread
    if event.exposure is Exposure.DIRECT:
        is_recent = StoredEvent.occurred_at > stored.occurred_at - _ELSEWHERE_IN_DM
        fits |= StoredEvent.thread.startswith(f"{event.place.audience}:") & is_recent
    waiting = select(StoredEvent).where(
        StoredEvent.sender == stored.sender,
        StoredEvent.received_at > stored.received_at - _IN_THREAD,
        StoredEvent.occurred_at < stored.occurred_at,
        StoredEvent.awaits_answer,
        fits,
    )
    request = db.scalar(waiting.order_by(StoredEvent.id.desc()).limit(1).with_for_update(key_share=True))
    if request is None:
        return None
    request.awaits_answer = False
    request.reason += f"; {stored.name} answered"
    return request.content


def continued_thread(db: Session, stored: StoredEvent, event: Event) -> str | None:
    """For a DM outside any thread: that of a request which still awaits triage, or of a worker's question."""
    in_this_dm = f"{event.place.audience}:"
    unjudged = select(StoredEvent.thread).where(
        StoredEvent.decision == Decision.TRIAGE,
        StoredEvent.thread.startswith(in_this_dm),
        StoredEvent.occurred_at < stored.occurred_at,
        StoredEvent.occurred_at > stored.occurred_at - _AFTERTHOUGHT,
    )
    asking = select(Ticket).where(
        Ticket.state == TicketState.WAITING,
        Ticket.awaits_answer,
        Ticket.updated_at > stored.occurred_at - _ELSEWHERE_IN_DM,
    )
    threads = [each.reply_to.thread for each in db.scalars(asking) if each.reply_to.thread.startswith(in_this_dm)]
    return db.scalar(unjudged.order_by(StoredEvent.id).limit(1)) or (threads[0] if len(threads) == 1 else None)
