"""The pixels of a ticket's images. Its messages and steps name them by their hash, and so stay small."""

from collections.abc import Collection, Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.images import how_to_enlarge
from adapters.llm.messages import Image
from tickets.models.tables import StoredImage, Ticket
from tickets.runs.quoting import quoted


def store(db: Session, ticket: Ticket, images: Iterable[Image]) -> None:
    """The ticket must be locked."""
    for image in images:
        if db.get(StoredImage, (ticket.id, image.sha256)) is None:
            db.add(StoredImage(ticket_id=ticket.id, sha256=image.sha256, content=image.data))
            db.flush()


def load(db: Session, ticket_id: int, hashes: Collection[str]) -> dict[str, bytes]:
    found = select(StoredImage.sha256, StoredImage.content).where(
        StoredImage.ticket_id == ticket_id, StoredImage.sha256.in_(hashes)
    )
    return dict(db.execute(found).all())


def path_of(image: Image) -> str:
    """In $SCRATCH, of one that a person sent. By its content, so that the sender has no say in where it lands."""
    return f"attachments/{image.sha256[:10]}.{image.media_type.removeprefix('image/')}"


def caption(image: Image, author: str | None = None) -> str:
    """Goes in a message's text, where the image belongs."""
    text = f"$SCRATCH/{path_of(image)}\n{how_to_enlarge(image)}"
    return quoted("data", text, what="an attached image", name=image.name, author=author)
