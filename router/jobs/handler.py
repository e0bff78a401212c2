"""Runs one errand and commits what it found."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog
from sqlalchemy.orm import Session

from adapters import clock
from router import failures
from router.dependencies import Router
from router.failures import Failure, Refused
from router.github import renames
from router.jobs import Finding, NotYet
from router.jobs.change import review_change
from router.jobs.checkout import fetch_checkout
from router.jobs.ci_repair import read_failures, with_red_branch
from router.jobs.conflicts import compare_base, update_branch
from router.jobs.deploy import review_deploy
from router.jobs.merge_queue import watch_queue
from tickets.approval import approvals
from tickets.core import audit, lifecycle, repositories
from tickets.db.ledger import Refusal, Work
from tickets.models.states import ErrandKind, ErrandState, Parked
from tickets.models.tables import Errand, Gate, Ticket
from tickets.queue import downtime, jobs, leases
from tickets.queue.leases import Lease
from tickets.runs import inbox

log = structlog.get_logger()

# Five minutes by default. No event says that a conversation was resolved, or a rule lifted.
_LONGEST_PAUSE_POLLS = 15
# The API redirects from a repository's old name, but git is not allowed to.
_USE_GIT = (ErrandKind.CHECKOUT, ErrandKind.REVIEW_CHANGE, ErrandKind.UPDATE_BRANCH)
_DOING = {
    ErrandKind.CHECKOUT: "Fetching the repository",
    ErrandKind.REVIEW_CHANGE: "Preparing the change",
    ErrandKind.REVIEW_DEPLOY: "Finding out whether the pull request can merge",
    ErrandKind.COMPARE_BASE: "Comparing the pull request with its base",
    ErrandKind.UPDATE_BRANCH: "Merging the base branch",
    ErrandKind.WATCH_QUEUE: "Reading the merge queue",
    ErrandKind.READ_FAILURES: "Reading the failed checks",
    ErrandKind.EXPIRE_GATE: "Expiring a request",
}


@dataclass
class ErrandJob:
    router: Router
    work: Work = Work.ERRANDS

    def claim(self, db: Session, limit: int) -> list[Lease[Errand]]:
        repositories.refresh(db, self.router.in_force)
        return jobs.claim(db, limit, self.router.timing.lease_seconds, self.router.only)

    async def handle(self, lease: Lease[Errand]) -> None:
        ledger = self.router.ledger
        errand = await ledger.read(Session.get_one, Errand, lease.id)
        ticket = await ledger.read(Session.get_one, Ticket, errand.ticket_id)
        try:
            if lease.attempt > failures.MAX_ATTEMPTS:
                raise Failure("the router died on every attempt")
            if errand.kind in _USE_GIT:
                await renames.follow(self.router, ticket.repo)
                ticket = await ledger.read(Session.get_one, Ticket, errand.ticket_id)
            finding = await self._run(errand, ticket)
        except Failure as error:
            await ledger.write(self.record_error, lease, error)
            return
        if isinstance(finding, NotYet):
            await ledger.write(self.put_off_errand, lease, finding, errand.due_at)
            return
        try:
            await ledger.write(finish_errand, lease, finding)
        except Refusal as refusal:
            news = f"Your request was refused. {refusal}"
            await ledger.write(finish_errand, lease, lambda db, now: inbox.note(db, now, news))

    def put_off_errand(self, db: Session, lease: Lease[Errand], wait: NotYet, was_due_at: datetime) -> None:
        ticket, errand = _hold(db, lease)
        timing, progress = self.router.timing, wait.progress
        if progress != errand.progress and (wait.is_patient or lifecycle.CANNOT_MERGE in (errand.progress or "")):
            errand.created_at = clock.now()  # each blocker gets its full time, as do checks that follow a slow review
        waited = clock.now() - errand.created_at
        if wait.is_patient:
            if waited > timedelta(days=timing.approval_days):
                jobs.close(db, errand, ErrandState.FAILED)
                lifecycle.park(db, ticket, Parked.EXPIRED, f"After {timing.approval_days:g} days, {progress}.")
                return
        elif waited > timedelta(minutes=timing.checks_minutes):
            jobs.close(db, errand, ErrandState.FAILED)
            detail = f"After {timing.checks_minutes:g} minutes it was still {progress}."
            lifecycle.park(db, ticket, Parked.STUCK, f"{detail} {wait.advice}".strip())
            return
        errand.progress, errand.attempts = progress, 0
        was_hurried = errand.due_at != was_due_at  # by a result that came too late for this reading
        pause = min(waited.total_seconds() / 10, _LONGEST_PAUSE_POLLS * timing.checks_poll_seconds)
        leases.postpone(errand, 0 if was_hurried else max(timing.checks_poll_seconds, pause))
        lifecycle.settle(db, ticket)

    def record_error(self, db: Session, lease: Lease[Errand], error: Exception) -> None:
        ticket, errand = _hold(db, lease)
        log.warning("errand.failed", ticket=ticket.name, kind=errand.kind, attempt=errand.attempts, error=error)
        if failures.may_be_the_network(error) and downtime.excuse(
            errand, self.router.timing, failures.wait_asked_by(error)
        ):
            return
        if not failures.is_final(error, errand.attempts):
            if errand.attempts == 1:
                audit.record(db, ticket, audit.ROUTER, "errand.failed", doing=_DOING[errand.kind], error=error)
            leases.postpone(errand, self.router.timing.backoff(errand.attempts, failures.wait_asked_by(error)))
            return
        if errand.kind is ErrandKind.COMPARE_BASE:  # nobody waits for it, and the next push or deploy compares again
            jobs.close(db, errand, ErrandState.DONE)
            audit.record(db, ticket, audit.ROUTER, "errand.abandoned", doing=_DOING[errand.kind], error=error)
            return
        jobs.close(db, errand, ErrandState.FAILED)
        detail = f"{_DOING[errand.kind]} failed: {error}"
        if ticket.checkout is None and isinstance(error, Refused):
            lifecycle.fail(db, ticket, detail)
        else:
            lifecycle.park(db, ticket, Parked.STUCK, detail)

    async def _run(self, errand: Errand, ticket: Ticket) -> Finding | NotYet:
        match errand.kind:
            case ErrandKind.CHECKOUT:
                return await with_red_branch(self.router, ticket, await fetch_checkout(self.router, ticket))
            case ErrandKind.REVIEW_CHANGE:
                assert errand.subject_id
                return await review_change(self.router, ticket, errand.subject_id)
            case ErrandKind.REVIEW_DEPLOY:
                return await review_deploy(self.router, ticket, errand.progress)
            case ErrandKind.COMPARE_BASE:
                return await compare_base(self.router, ticket)
            case ErrandKind.UPDATE_BRANCH:
                return await update_branch(self.router, ticket)
            case ErrandKind.WATCH_QUEUE:
                assert errand.subject_id
                return await watch_queue(self.router, ticket, errand.subject_id)
            case ErrandKind.READ_FAILURES:
                return await read_failures(self.router, ticket, errand.created_at)
            case ErrandKind.EXPIRE_GATE:
                return lambda db, now: approvals.expire(db, now, db.get_one(Gate, errand.subject_id))


def finish_errand(db: Session, lease: Lease[Errand], finding: Finding) -> None:
    ticket, errand = _hold(db, lease)
    jobs.close(db, errand, ErrandState.DONE)
    finding(db, ticket)
    lifecycle.settle(db, ticket)


def _hold(db: Session, lease: Lease[Errand]) -> tuple[Ticket, Errand]:
    return lifecycle.lock(db, db.get_one(Errand, lease.id).ticket_id), leases.hold(db, lease)
