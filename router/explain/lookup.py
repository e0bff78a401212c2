"""The stored events that a link or an id means."""

from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, and_, exists, select
from sqlalchemy.orm import Session

from router.explain.links import DeliveryId, EventId, MessageLink, Target, ThreadLink, TicketId
from rules.decisions import Decision
from rules.events import Place
from rules.sources import GITHUB, SCHEDULE, SLACK, services
from rules.stored_verdict import UNHEARD
from tickets.core.visibility import Visibility
from tickets.models.tables import Mandate, StoredEvent, Ticket

MAX_EXPLAINED = 5
MAX_OTHERS = 50
# A delivery that was no event has no key, so only its payload can say what it was about.
MAX_PAYLOADS_SEARCHED = 500


@dataclass(frozen=True)
class Found:
    events: list[StoredEvent] = field(default_factory=list)  # those that were asked about
    others: list[StoredEvent] = field(default_factory=list)  # the newest of the same thread or ticket
    ticket: Ticket | None = None  # if that is what was asked about


def find(db: Session, target: Target, visibility: Visibility) -> Found:
    def newest(condition: ColumnElement[bool], limit: int = MAX_OTHERS) -> list[StoredEvent]:
        # Through the ids alone, or SQLite walks the whole table backwards to save itself a sort.
        ids = sorted(db.scalars(select(StoredEvent.id).where(condition, visibility.events)))[-limit:]
        return list(db.scalars(select(StoredEvent).where(StoredEvent.id.in_(ids)).order_by(StoredEvent.id)))

    match target:
        case EventId(number):
            return Found(newest(StoredEvent.id == number))
        case DeliveryId(text):
            return Found(newest(StoredEvent.source.in_((*services(), SCHEDULE)) & (StoredEvent.delivery_id == text)))
        case TicketId(number):
            ticket = db.scalar(select(Ticket).where(Ticket.id == number, visibility.tickets))
            if ticket is None:
                return Found()
            asked = newest(StoredEvent.id.in_(select(Mandate.event_id).where(Mandate.ticket_id == number)))
            return _split(asked, newest(StoredEvent.ticket_id == number), ticket)
        case ThreadLink(thread):
            everything = newest(here := StoredEvent.thread == thread)
            openings = StoredEvent.kind.in_(("issues.opened", "pull_request.opened"))
            return _split(
                newest(here & (openings | (StoredEvent.decision == Decision.OPENED))) or everything[-1:], everything
            )
        case MessageLink():
            for condition in _keys(target):
                if forms := newest(condition):
                    return _split(forms, forms)
            return Found(_unreadable(db, target, visibility))


def _split(asked: list[StoredEvent], around: list[StoredEvent], ticket: Ticket | None = None) -> Found:
    """Whatever was acted on comes first, since that is what became of the message."""
    explained = sorted(asked, key=lambda each: (each.decision in UNHEARD, each.id))[:MAX_EXPLAINED]
    return Found(explained, [each for each in around if each not in explained], ticket)


def _keys(link: MessageLink) -> list[ColumnElement[bool]]:
    place = Place(thread=link.thread)
    if place.source == SLACK:
        return [StoredEvent.key == f"{place.audience}:{link.id}"]
    # The key starts with the repository's id, which a link lacks. The second finds it after a rename or a transfer.
    is_it = StoredEvent.key.like(f"{GITHUB}:%:{link.webhook}:{link.id}")
    return [(StoredEvent.thread == link.thread) & is_it, (StoredEvent.key > f"{GITHUB}:") & is_it]


def may_be_forgotten(db: Session, link: MessageLink, visibility: Visibility) -> bool:
    """Whether retention has removed a payload that `find` would have searched."""
    return bool(db.scalar(select(exists().where(_is_keyless(link, visibility), StoredEvent.payload.is_(None)))))


def _is_keyless(link: MessageLink, visibility: Visibility) -> ColumnElement[bool]:
    is_alike: ColumnElement[bool]
    if Place(thread=link.thread).source == SLACK:
        is_alike = StoredEvent.kind.in_(("message", "app_mention"))
    else:
        is_alike = StoredEvent.kind.startswith(f"{link.webhook}.", autoescape=True)
    return and_(StoredEvent.thread.is_(None), StoredEvent.decision == Decision.DROPPED, is_alike, visibility.events)


def _unreadable(db: Session, link: MessageLink, visibility: Visibility) -> list[StoredEvent]:
    place = Place(thread=link.thread)
    if place.source == SLACK:
        marks = [f'"{link.id}"', f'"{place.audience.partition(":")[2]}"']
    else:
        marks = [f'{"discussion_r" if link.noun == "inline comment" else "-"}{link.id}"']
    keyless = select(StoredEvent.id, StoredEvent.payload).where(_is_keyless(link, visibility))
    rows = db.execute(keyless.order_by(StoredEvent.id.desc()).limit(MAX_PAYLOADS_SEARCHED))
    ids = [number for number, payload in rows if all(mark.encode() in (payload or b"") for mark in marks)]
    return [db.get_one(StoredEvent, number) for number in sorted(ids)[:MAX_EXPLAINED]]
