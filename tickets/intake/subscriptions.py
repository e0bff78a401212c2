"""Which tickets follow which threads."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from rules.decisions import Decision, ThreadTicket
from rules.events import Event
from rules.sources import GITHUB
from tickets.core import mandates
from tickets.db.database import insert_new, lock_name
from tickets.models.states import UNFINISHED, TicketState
from tickets.models.tables import Mandate, StoredEvent, Subscription, Ticket


def commit_thread(repo: str, commit: str) -> str:
    """Where a commit's CI results arrive. A ticket follows that of each commit on its branch."""
    return f"{GITHUB}:{repo.lower()}@{commit}"


def follow(db: Session, ticket: Ticket, thread: str, *, pull: int | None = None) -> None:
    db.execute(insert_new(db, Subscription).values(thread=thread, ticket_id=ticket.id, pull=pull))


def follows(db: Session, ticket: Ticket, thread: str) -> bool:
    return db.get(Subscription, (thread, ticket.id)) is not None


def followers(db: Session, thread: str) -> list[Ticket]:
    return list(db.scalars(select(Ticket).join(Subscription).where(Subscription.thread == thread)))


def tickets_in(db: Session, thread: str) -> tuple[ThreadTicket, ...]:
    """Newest first, and locked: routing goes on to act on what it reads here."""
    subscribed = select(Ticket, Subscription.pull).join(Subscription).where(Subscription.thread == thread)
    rows = db.execute(subscribed.order_by(Ticket.id).with_for_update(key_share=True, of=Ticket)).all()
    return tuple(summary(db, ticket, pull) for ticket, pull in reversed(rows))


def summary(db: Session, ticket: Ticket, pull: int | None = None) -> ThreadTicket:
    mandate = mandates.governing(db, ticket.id)
    return ThreadTicket(
        id=ticket.id,
        rule=mandate.rule,
        scope=mandate.scope,
        requesters=mandates.requesters(db, ticket.id),
        follows=mandate.follows and not ticket.state.is_halted,
        is_done=ticket.state is TicketState.DONE,
        owns_pull=pull is not None and pull == ticket.pull,
        repo=ticket.repo,
        link=ticket.link,
        is_scope_chosen=mandates.is_scope_chosen(ticket),
    )


def under_way(db: Session, stored: StoredEvent, event: Event) -> dict[str, str]:
    """By rule, the unfinished ticket that it opened in the event's repository, or the event that is about to."""
    repo = (event.repo or "").lower()
    lock_name(db, f"red:{repo}")  # each commit's results have a thread of their own, and are routed side by side
    unfinished = (
        select(Mandate.rule, Ticket)
        .join_from(Mandate, Ticket)
        .where(func.lower(Ticket.repo) == repo, Ticket.state.in_(UNFINISHED))
    )
    found = {rule: ticket.name for rule, ticket in db.execute(unfinished) if rule}
    starting = select(StoredEvent).where(
        StoredEvent.decision.in_((Decision.PENDING, Decision.FORWARDED)),
        StoredEvent.ticket_id.is_(None),
        StoredEvent.rule.is_not(None),
        # A newcomer yields to any that has begun, which need not be an older one.
        StoredEvent.id < stored.id if stored.rule else StoredEvent.id != stored.id,
    )
    for other in db.scalars(starting):
        if other.content and other.content.breaks_default_branch and (other.content.repo or "").lower() == repo:
            found.setdefault(other.rule or "", other.name)
    return found
