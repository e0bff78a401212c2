"""Where a ticket's words and files go. What it was told in confidence is published only through a gate."""

from sqlalchemy.orm import Session

from rules.sources import GITHUB
from tickets.approval import gates
from tickets.db.ledger import Refusal
from tickets.delivery import media, outbox
from tickets.models.records import FileContent, ReplyContent
from tickets.models.settings import Timing
from tickets.models.states import UNSENT, WriteState
from tickets.models.tables import Artifact, Ticket
from tickets.models.writes import Say, Share
from tickets.runs import artifacts

FILE_PART_CHARS = 62_000  # of a text file in one comment. GitHub takes 65,536, with the heading and the marker


def needs_approval(ticket: Ticket) -> bool:
    return ticket.reply_to.source == GITHUB and ticket.could_leak


def say(db: Session, ticket: Ticket, text: str, timing: Timing) -> None:
    """Posts a model's words where the last message came from."""
    if needs_approval(ticket):
        gates.request_action(db, ticket, ReplyContent(place=ticket.reply_to, text=text), timing)
    else:
        outbox.post(db, ticket, Say(place=ticket.reply_to, text=text))


def what_people_get(source: str, name: str, content: bytes, *, is_gated: bool = False) -> str:
    """Of a file, as the model is told. Only the router, and only later, learns whether GitHub takes an upload."""
    size = f"({len(content):,} bytes)"
    attached = f"Attached {size}. Do not repeat it in your reply."
    if source != GITHUB:
        return attached
    text = artifacts.as_text(content)
    if media.type_of(name, content) and not (is_gated and text is None):
        return (
            f"Queued {size}. People may not see it: GitHub refuses some uploads, and all from a GitHub App, and then "
            f"they get only its {'name' if text is None else 'source'}. Say in words what it shows, so that your "
            "reply stands without it."
        )
    if text is None:
        why = "A ticket that has read something private publishes no binary file." if is_gated else media.ONLY_THESE
        return (
            f"Saved {size}, but people get only its name, and how an operator can fetch it. {why} "
            "Say in words what it holds."
        )
    return f"{attached} It is long, so people may get only its start." if len(text) > FILE_PART_CHARS else attached


def share(db: Session, ticket: Ticket, artifact: Artifact, timing: Timing) -> None:
    """Sends a file where a reply would go, unless it is there already or on its way."""
    write = Share(place=ticket.reply_to, artifact_id=artifact.id)
    held = FileContent(place=write.place, artifact_id=artifact.id, name=artifact.name, sha256=artifact.sha256)
    rows = outbox.of_ticket(db, ticket.id, *UNSENT, WriteState.SENT, WriteState.FAILED)
    earlier = next((row for row in rows if row.write == write), None)
    if earlier and earlier.state is WriteState.FAILED:
        outbox.send_again(db, earlier, look_first=earlier.was_uncertain)
    elif earlier or any(gate.content == held for gate in gates.waiting(db, ticket.id)):
        raise Refusal(f"This very file is attached already, as {artifact.name}, and is not sent twice.")
    elif needs_approval(ticket):
        gates.request_action(db, ticket, held, timing)
    else:
        outbox.post(db, ticket, write)
