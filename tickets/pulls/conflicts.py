"""A ticket whose branch has to take in other people's commits."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from adapters.text import one_line, printable
from rules.scope import GateName
from tickets.approval import gates
from tickets.core import audit, lifecycle
from tickets.delivery import outbox
from tickets.models.records import Checkout
from tickets.models.states import HALTED, JobKind, JobState, Parked
from tickets.models.tables import Change, Job, Ticket
from tickets.queue import jobs
from tickets.runs import inbox
from tickets.runs.quoting import quoted

MAX_MERGES = 3
"""Changes: the merges of newer commits into a pull request, before its ticket parks."""
_NAMES_CHARS = 2_000


def watchers(db: Session, repo: str) -> list[Ticket]:
    """The tickets with a pull request of their own there. Someone else's is its author's to keep mergeable."""
    is_following = Ticket.state.not_in(HALTED)
    with_pull = select(Ticket).where(func.lower(Ticket.repo) == repo.lower(), is_following, Ticket.pull.is_not(None))
    return [each for each in db.scalars(with_pull.order_by(Ticket.id)) if not each.is_guest]


def in_queues(db: Session) -> list[str]:
    """The pull requests that GitHub can merge with no further word from us."""
    is_watched = (Job.kind == JobKind.WATCH_QUEUE) & (Job.state != JobState.DONE)
    queued = select(Ticket).where(Ticket.id.in_(select(Job.ticket_id).where(is_watched)))
    return [f"{each.repo}#{each.pull} ({each.name})" for each in db.scalars(queued.order_by(Ticket.id))]


def bases_in(db: Session, repo: str) -> set[str]:
    return {each.checkout.base_branch for each in watchers(db, repo) if each.checkout}


def base_moved(db: Session, repo: str, branch: str | None) -> list[Ticket]:
    """Returns the tickets that will be compared with it. It only adds rows, so it needs none of their locks."""
    tickets = [each for each in watchers(db, repo) if each.checkout and branch in (None, each.checkout.base_branch)]
    for ticket in tickets:
        compare_with_base(db, ticket)
    return tickets


def compare_with_base(db: Session, ticket: Ticket) -> None:
    if ticket.pull and not ticket.is_guest and not jobs.is_yet_to_run(db, ticket.id, JobKind.COMPARE_BASE):
        jobs.add(db, ticket, JobKind.COMPARE_BASE)


def has_work_in_progress(db: Session, ticket: Ticket) -> bool:
    """A change or a merge that is on its way is left alone. The comparison is made again after it."""
    asked = gates.pending(db, ticket.id)
    is_preparing = jobs.is_open(db, ticket.id, JobKind.PREPARE_CHANGE, JobKind.WATCH_QUEUE)
    return bool(is_preparing or outbox.unsent_gated(db, ticket.id) or (asked and asked.name is not GateName.DEPLOY))


def begin(db: Session, ticket: Ticket, checkout: Checkout, conflicts: Sequence[str], why: str) -> None:
    """Puts the worker on a trial merge, and wakes it."""
    jobs.drop(db, ticket.id, JobKind.PREPARE_DEPLOY)
    gates.supersede(db, ticket, [GateName.DEPLOY], why)
    audit.record(db, ticket, audit.ROUTER, "merge.begun", base=checkout.merges, conflicts=len(conflicts), why=why)
    ticket.checkout = checkout
    inbox.note(db, ticket, f"{why}. {briefing(conflicts)}")
    count(db, ticket, why)


def briefing(conflicts: Sequence[str]) -> str:
    then = "run the tests, and call propose_change. It becomes a merge commit, and leaves the pull request's text alone"
    if not conflicts:
        return f"The base is merged into your checkout without conflicts. Edit only if it needs it, {then}."
    how = "HEAD^1 is the pull request and HEAD^2 the base; a binary or deleted file has no markers"
    return f"The base is merged into your checkout. Resolve the conflicts ({how}), {then}.\n{listed(conflicts)}"


def listed(conflicts: Sequence[str]) -> str:
    return quoted("data", one_line(printable(", ".join(conflicts)), _NAMES_CHARS), source="files in conflict")


def was_overtaken(db: Session, ticket: Ticket) -> bool:
    """Whether the worker is being woken to redo a change that it had proposed on its current commit."""
    proposed_on = db.scalar(select(Change.base).where(Change.ticket_id == ticket.id).order_by(Change.id.desc()))
    is_woken = any(message.wakes for message in inbox.unread(db, ticket.id))
    return is_woken and ticket.checkout is not None and proposed_on == ticket.checkout.commit


def count(db: Session, ticket: Ticket, why: str) -> None:
    """Past the limit the merge stays ready in the checkout, as the first of those that a resume grants."""
    assert ticket.checkout
    done = ticket.checkout.rounds
    ticket.checkout = ticket.checkout.model_copy(update={"rounds": done % MAX_MERGES + 1})
    if done == MAX_MERGES:
        lifecycle.park(db, ticket, Parked.STUCK, f"{why}, after {MAX_MERGES} merges of newer commits already.")
