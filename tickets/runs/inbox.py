"""What a ticket's worker has been told and has not yet read."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from adapters.llm.messages import Image
from adapters.redaction import redact
from rules.events import Place
from tickets.models.tables import InboxFile, InboxMessage, StoredEvent, Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease
from tickets.runs.images import store


def append(
    db: Session,
    ticket: Ticket,
    text: str,
    *,
    wakes: bool,
    amends: bool = False,
    event_id: int | None = None,
    place: Place | None = None,
    images: Sequence[Image] = (),
) -> None:
    """The ticket's lock orders this against the end of a turn. Settle the ticket afterwards."""
    ticket.inbox_seq += 1
    db.add(
        InboxMessage(
            ticket_id=ticket.id,
            seq=ticket.inbox_seq,
            text=redact(text),
            wakes=wakes,
            amends=amends,
            event_id=event_id,
            place=place,
            images=tuple(images) or None,
        )
    )
    store(db, ticket, images)


def note(db: Session, ticket: Ticket, text: str, *, wakes: bool = True, images: Sequence[Image] = ()) -> None:
    """A word from Signalbox itself, as opposed to a person."""
    append(db, ticket, f"[signalbox] {text}", wakes=wakes, images=images)


def unread(db: Session, ticket_id: int) -> Sequence[InboxMessage]:
    waiting = select(InboxMessage).where(InboxMessage.ticket_id == ticket_id, ~InboxMessage.is_read)
    return db.scalars(waiting.order_by(InboxMessage.seq)).all()


def has_waking_message(db: Session, ticket_id: int) -> bool:
    """Whether a person's message is unread that would wake a resting worker."""
    waiting = exists().where(
        InboxMessage.ticket_id == ticket_id, InboxMessage.wakes, InboxMessage.amends, ~InboxMessage.is_read
    )
    return bool(db.scalar(select(waiting)))


def has_talk_after(db: Session, ticket_id: int, seq: int) -> bool:
    """Whether a person has written to the worker after message `seq`, other than in a review."""
    is_review = exists().where(StoredEvent.id == InboxMessage.event_id, StoredEvent.kind.like("pull_request_review%"))
    later = (InboxMessage.ticket_id == ticket_id) & (InboxMessage.seq > seq)
    return db.scalar(select(InboxMessage.seq).where(later, InboxMessage.amends, ~is_review).limit(1)) is not None


def stop_notes_waking(db: Session, ticket_id: int) -> None:
    """Our own unread notes no longer wake the worker. People's messages still do."""
    for message in unread(db, ticket_id):
        message.wakes = message.wakes and message.amends


def places_since(db: Session, ticket_id: int, step: int) -> list[Place]:
    """Where the messages that were read after `step` came from."""
    read = select(InboxMessage.place).where(InboxMessage.ticket_id == ticket_id, InboxMessage.step > step)
    return list(dict.fromkeys(place for place in db.scalars(read.order_by(InboxMessage.seq)) if place))


def senders_of(db: Session, ticket: Ticket, step: int, hashes: Collection[str]) -> dict[Place, set[str]]:
    """Those of the images that people's messages brought after `step`, by where they came from.

    A message with no place, such as the thread above a request, goes with the request before it.
    """
    read = select(InboxMessage).where(InboxMessage.ticket_id == ticket.id, InboxMessage.step > step)
    place, found = ticket.reply_to, dict[Place, set[str]]()
    for message in db.scalars(read.where(InboxMessage.amends).order_by(InboxMessage.seq)):
        place = message.place or place
        if brought := {image.sha256 for image in message.images or () if image.sha256 in hashes}:
            found.setdefault(place, set()).update(brought)
    return found


def last_request(db: Session, ticket_id: int) -> int | None:
    """The event behind the newest message that woke the worker."""
    requests = select(InboxMessage.event_id).where(
        InboxMessage.ticket_id == ticket_id,
        InboxMessage.is_read,
        InboxMessage.wakes,
        InboxMessage.event_id.is_not(None),
    )
    return db.scalar(requests.order_by(InboxMessage.seq.desc()).limit(1))


def add_files(db: Session, ticket: Ticket, files: Mapping[str, bytes]) -> None:
    """They come with a message, and each is kept only until the worker has it."""
    db.add_all(InboxFile(ticket_id=ticket.id, path=path, content=content) for path, content in files.items())


def waiting_files(db: Session, ticket_id: int) -> Sequence[InboxFile]:
    return db.scalars(select(InboxFile).where(InboxFile.ticket_id == ticket_id)).all()


def remove_files(db: Session, lease: Lease[Ticket], files: Sequence[InboxFile]) -> None:
    leases.hold(db, lease)
    db.execute(delete(InboxFile).where(InboxFile.id.in_([file.id for file in files])))
