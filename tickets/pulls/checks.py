"""What a ticket makes of CI results for its own commits."""

from datetime import UTC, datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from rules.events import Event
from tickets.core import audit, lifecycle
from tickets.delivery import outbox
from tickets.intake import events, subscriptions
from tickets.models.states import HALTED, JobKind, Parked
from tickets.models.tables import Ticket
from tickets.queue import jobs
from tickets.runs import inbox

MAX_REPAIRS = 3
"""Changes: the repairs of a branch's failed CI, before its ticket parks."""


def follow(db: Session, ticket: Ticket, commit: str) -> None:
    """For each new head of the ticket's branch. CI may have reported on it before the ticket knew of it."""
    if ticket.repo and not outbox.is_local(ticket.repo):
        thread = subscriptions.commit_thread(ticket.repo, commit)
        subscriptions.follow(db, ticket, thread)
        jobs.drop(db, ticket.id, JobKind.READ_FAILURES)
        events.reroute_since(db, thread, datetime.fromtimestamp(0, UTC))


def heads_in(db: Session, repo: str) -> dict[str, int | None]:
    """The head commits of the tickets there, each with its pull request."""
    is_following = Ticket.state.not_in(HALTED)
    owners = select(Ticket.head, Ticket.pull).where(func.lower(Ticket.repo) == repo.lower(), is_following)
    return {head: pull for head, pull in db.execute(owners.where(Ticket.head.is_not(None))) if head}


def reported(db: Session, ticket: Ticket, result: Event) -> str:
    """Returns what came of the result, for the event's record."""
    if result.head != ticket.head:
        return f"a CI result for an older commit of {ticket.name}, which changes nothing"
    if ticket.state.is_halted:
        return f"a CI result for {ticket.name}, which is {ticket.state}"
    jobs.hurry(db, ticket.id, JobKind.PREPARE_DEPLOY)
    if result.has_failed and ticket.red_head == ticket.head:
        return f"another failure on {ticket.name}'s head, which has had its one wake-up"
    if result.has_failed and not jobs.is_yet_to_run(db, ticket.id, JobKind.READ_FAILURES):
        jobs.ask(db, ticket, JobKind.READ_FAILURES)
    jobs.hurry(db, ticket.id, JobKind.READ_FAILURES)
    return f"a CI {'failure' if result.has_failed else 'result'} for {ticket.name}'s head"


def report_failure(db: Session, ticket: Ticket, head: str, names: str, evidence: str, *, bars_deploy: bool) -> None:
    """Wakes the worker once for each head. After `MAX_REPAIRS` heads, a person has to ask for more."""
    if head != ticket.head or ticket.red_head == head or ticket.state.is_halted:
        return
    ticket.red_head = head
    ticket.repairs += 1
    jobs.drop(db, ticket.id, JobKind.READ_FAILURES)
    if bars_deploy:
        jobs.drop(db, ticket.id, JobKind.PREPARE_DEPLOY)
    audit.record(db, ticket, audit.ROUTER, "checks.failed", commit=head, checks=names, repair=ticket.repairs)
    news = f"CI checks failed on {head[:12]}. Fix the cause and propose the change, or say why not."
    inbox.note(db, ticket, f"{news}{' No deploy is put forward for this commit.' if bars_deploy else ''}\n{evidence}")
    if ticket.repairs == MAX_REPAIRS + 1:
        detail = f"Checks still fail on {head[:12]} after {MAX_REPAIRS} repairs: {names}."
        lifecycle.park(db, ticket, Parked.STUCK, detail)
