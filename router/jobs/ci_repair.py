"""Finds out why CI failed, for the ticket that owns the commit or the one that a red default branch opened."""

from datetime import datetime

from sqlalchemy.orm import Session

from adapters import clock
from adapters.text import one_line
from router.dependencies import RouterDeps
from router.failures import Refused
from router.github import failed_checks
from router.github.failed_checks import FailedCheck
from router.jobs import JobResult, Snooze, nothing
from router.settings import settings_for
from rules.events import Form
from tickets.core import mandates
from tickets.models.tables import StoredEvent, Ticket
from tickets.pulls import checks
from tickets.runs import inbox

# Two minutes by default. A head gets one wake-up, so it is worth waiting for the other checks' failures.
_GATHER_POLLS = 6


async def read_failures(router: RouterDeps, ticket: Ticket, asked_at: datetime) -> JobResult | Snooze:
    if not (ticket.repo and ticket.head) or ticket.red_head == ticket.head:
        return nothing
    summary = await failed_checks.summarise(router.github, ticket.repo, ticket.head)
    patience = min(_GATHER_POLLS * router.timing.checks_poll_seconds, 30 * router.timing.checks_minutes)
    # GitHub's list can also lag behind its webhook.
    if (summary.is_running or not summary.failed) and (clock.now() - asked_at).total_seconds() < patience:
        return Snooze("waiting for the other checks")
    return await repair(router, ticket, summary.red) if summary.failed else nothing


async def repair(router: RouterDeps, ticket: Ticket, red: list[FailedCheck]) -> JobResult:
    assert ticket.repo and ticket.head
    head, required = ticket.head, settings_for(router.repos, ticket.repo).required_checks
    evidence = await failed_checks.evidence(router.github, ticket.repo, red)
    bars_deploy = any(required is None or check.name in required for check in red)

    def wake(db: Session, now: Ticket) -> None:
        checks.report_failure(db, now, head, listed([check.name for check in red]), evidence, bars_deploy=bars_deploy)

    return wake


async def with_red_branch(router: RouterDeps, ticket: Ticket, checkout: JobResult) -> JobResult:
    """Adds the logs to a red branch's first checkout, which the worker waits for, so that it starts with them."""
    commit = await router.ledger.read(_red_commit, ticket.id) if ticket.checkout is None else None
    if commit is None or ticket.repo is None:
        return checkout
    try:
        red = (await failed_checks.summarise(router.github, ticket.repo, commit)).red
        news = f"What failed on {commit[:12]}:\n{await failed_checks.evidence(router.github, ticket.repo, red)}"
        news = news if red else f"GitHub lists no failed check on {commit[:12]} now."
    except Refused as error:
        news = f"The checks of {commit[:12]} could not be read: {error}"

    def brief(db: Session, now: Ticket) -> None:
        checkout(db, now)
        inbox.note(db, now, news, wakes=False)

    return brief


def listed(names: list[str]) -> str:
    """Fit for a post: a check's name is anybody's text."""
    return f"`{one_line(', '.join(names), 300).replace('`', '')}`"


def _red_commit(db: Session, ticket_id: int) -> str | None:
    event_id = mandates.history(db, ticket_id)[0].event_id
    stored = db.get(StoredEvent, event_id) if event_id else None
    return stored.content.head if stored and stored.content and stored.content.form is Form.CHECK else None
