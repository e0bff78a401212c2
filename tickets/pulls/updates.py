"""What a ticket makes of news about the pull request that its changes go to."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from rules.scope import GateName
from tickets.approval import gates
from tickets.core import audit, lifecycle
from tickets.delivery import outbox
from tickets.models.records import ChangeContent
from tickets.models.states import UNFINISHED, GateState, JobKind, Parked, TicketState, WriteState
from tickets.models.tables import Ticket
from tickets.pulls import checks
from tickets.queue import jobs
from tickets.runs import inbox


def pushed_to(db: Session, ticket: Ticket, head: str, *, by: str) -> bool:
    """Returns whether `head` was news, and not a commit of the ticket's own or one already known."""
    if head == ticket.head or _has_made(db, ticket.id, head):
        return False
    why = f"{by} pushed to the branch"
    audit.record(db, ticket, by, "branch.pushed", commit=head)
    ticket.head = head
    # One ticket at most repairs a commit, and none does so unasked on someone else's branch.
    if ticket.is_guest or any(_has_made(db, other, head) for other in _others_on_pull(db, ticket)):
        jobs.drop(db, ticket.id, JobKind.READ_FAILURES)
    else:
        checks.follow(db, ticket, head)
    asked = gates.pending(db, ticket.id)
    in_progress = jobs.is_preparing(db, ticket.id) or outbox.unsent_gated(db, ticket.id) or gates.queued(db, ticket.id)
    was_proposing = bool(in_progress or (asked and asked.name is not GateName.PLAN))
    jobs.drop(db, ticket.id, *jobs.PREPARING)
    gates.supersede(db, ticket, [GateName.DEPLOY], why)
    gates.supersede(db, ticket, [GateName.CHANGE], why, [GateState.PENDING])
    if not ticket.state.is_halted:
        jobs.ask(db, ticket, JobKind.CHECKOUT)
    lapsed = " Any change or deploy that you had requested has lapsed." if was_proposing else ""
    inbox.note(db, ticket, f"{why} ({head[:12]}). Their commits are kept.{lapsed}", wakes=was_proposing)
    lifecycle.settle(db, ticket)
    return True


def ended(db: Session, ticket: Ticket, *, merged: bool, by: str) -> bool:
    """Returns false if the ticket's own merge is on its way, whose receipt will tell the story."""
    if any(row.kind in ("merge", "queue_entry") for row in outbox.of_ticket(db, ticket.id, WriteState.SENDING)):
        return False
    if jobs.is_open(db, ticket.id, JobKind.WATCH_QUEUE):
        jobs.hurry(db, ticket.id, JobKind.WATCH_QUEUE)
        return False
    what = f"#{ticket.pull} was {'merged' if merged else 'closed'} by {by}"
    audit.record(db, ticket, by, "pull.merged" if merged else "pull.closed", pull=ticket.pull)
    gates.withdraw(db, ticket, what)
    for row in outbox.unsent_gated(db, ticket.id):
        if row.state is WriteState.PENDING:
            outbox.close(db, row, WriteState.WITHDRAWN, what)
    ticket.awaits_answer = False
    if ticket.state is TicketState.PARKED and ticket.reason != Parked.OUTCOME_UNKNOWN:
        jobs.drop(db, ticket.id, *JobKind)
        inbox.stop_notes_waking(db, ticket.id)  # the conflict or the failed check that parked it
        ticket.mid_turn = False
        lifecycle.move(db, ticket, TicketState.DONE)  # whatever it was stuck on, a person has settled
    forget_branch(db, ticket, f"{what}.")
    return True


def forget_branch(db: Session, ticket: Ticket, news: str) -> None:
    """Any further change starts from the base branch, in a pull request of its own."""
    ticket.pull = ticket.branch = ticket.head = None
    ticket.repairs = 0
    jobs.drop(db, ticket.id, JobKind.READ_FAILURES, JobKind.COMPARE_BASE)
    inbox.note(db, ticket, news, wakes=False)
    lifecycle.settle(db, ticket)
    if ticket.state in UNFINISHED:
        jobs.ask(db, ticket, JobKind.CHECKOUT)


def _has_made(db: Session, ticket_id: int, commit: str) -> bool:
    changes = (gate.content for gate in gates.history(db, ticket_id))
    return any(isinstance(each, ChangeContent) and each.commit == commit for each in changes)


def _others_on_pull(db: Session, ticket: Ticket) -> list[int]:
    is_there = (func.lower(Ticket.repo) == (ticket.repo or "").lower()) & (Ticket.branch == ticket.branch)
    return list(db.scalars(select(Ticket.id).where(is_there, Ticket.id != ticket.id)))
