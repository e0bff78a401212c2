"""Where a ticket's words go. What it was told in confidence reaches a public repository only through a gate."""

from sqlalchemy.orm import Session

from rules.events import GITHUB
from tickets import gates, outbox
from tickets.records import ActionContent
from tickets.schema import Ticket
from tickets.settings import Timing
from tickets.writes import Say


def say(db: Session, ticket: Ticket, text: str, timing: Timing) -> None:
    """Posts a model's words where the last message came from."""
    if ticket.reply_to.source == GITHUB and ticket.could_leak:
        gates.request_action(db, ticket, ActionContent(place=ticket.reply_to, text=text), timing)
    else:
        outbox.post(db, ticket, Say(place=ticket.reply_to, text=text))
