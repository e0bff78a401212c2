"""Whether a ticket holds anything that a URL or a query must not carry out. What is not known to be public counts."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.events import Exposure, Place
from rules.sources import CONSOLE, GITHUB, SLACK, TERMINAL
from tickets.models.tables import StoredEvent, Subscription, Ticket
from worker.settings import WebSettings


def why_private(db: Session, ticket_id: int, settings: WebSettings) -> str | None:
    """Completes "this ticket". Read afresh for each request, since a private message can arrive at any step."""
    ticket = db.get_one(Ticket, ticket_id)
    threads = db.scalars(select(Subscription.thread).where(Subscription.ticket_id == ticket_id))
    audiences = {ticket.audience, *(Place(thread=thread).audience for thread in threads)}
    from_slack = select(StoredEvent.id).where(StoredEvent.ticket_id == ticket_id, StoredEvent.source == SLACK)
    if any(each.startswith(f"{SLACK}:") for each in audiences) or db.scalar(from_slack.limit(1)):
        return "is part of a Slack conversation"
    if ticket.private_thread:
        return "has read a private conversation or MCP server"
    if ticket.source == TERMINAL and ticket.repo is None:
        return None if settings.ask == "public" else 'was typed in a terminal, and web.ask is not "public"'
    if ticket.source == CONSOLE:
        return "was asked for in the console"
    # `repo_is_public` starts out true, so it is believed only of the repository that the request came from.
    is_from_its_repo = {each.lower() for each in audiences} == {f"{GITHUB}:{ticket.repo}".lower()}
    if not (is_from_its_repo and ticket.exposure is Exposure.PUBLIC and ticket.repo_is_public):
        return "has read a repository that is not known to be public"
    return None


def mark_outsider(db: Session, ticket: Ticket) -> None:
    ticket.read_outsider = True
