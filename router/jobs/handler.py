"""Runs one job and commits what it found."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog
from sqlalchemy.orm import Session

from adapters import clock
from router import failures
from router.dependencies import RouterDeps
from router.failures import Failure, Refused
from router.github import renames
from router.jobs import JobResult, Snooze
from router.jobs.change import prepare_change
from router.jobs.checkout import fetch_checkout
from router.jobs.ci_repair import read_failures, with_red_branch
from router.jobs.conflicts import compare_base, update_branch
from router.jobs.deploy import prepare_deploy
from router.jobs.merge_queue import watch_queue
from tickets.approval import approvals
from tickets.core import audit, lifecycle, repositories
from tickets.db.ledger import Refusal, Work
from tickets.models.states import DeployWait, JobKind, JobState, Parked
from tickets.models.tables import Gate, Job, Ticket
from tickets.queue import jobs, leases
from tickets.queue.leases import Lease
from tickets.queue.retries import RetryDecision
from tickets.runs import inbox

log = structlog.get_logger()

# Five minutes by default. No event says that a conversation was resolved, or a rule lifted.
_LONGEST_PAUSE_POLLS = 15
# The API redirects from a repository's old name, but git is not allowed to.
_USE_GIT = (JobKind.CHECKOUT, JobKind.PREPARE_CHANGE, JobKind.UPDATE_BRANCH)
_DOING = {
    JobKind.CHECKOUT: "Fetching the repository",
    JobKind.PREPARE_CHANGE: "Preparing the change",
    JobKind.PREPARE_DEPLOY: "Finding out whether the pull request can merge",
    JobKind.COMPARE_BASE: "Comparing the pull request with its base",
    JobKind.UPDATE_BRANCH: "Merging the base branch",
    JobKind.WATCH_QUEUE: "Reading the merge queue",
    JobKind.READ_FAILURES: "Reading the failed checks",
    JobKind.EXPIRE_GATE: "Expiring a request",
}


@dataclass
class JobHandler:
    router: RouterDeps
    work: Work = Work.JOBS

    def claim(self, db: Session, limit: int) -> list[Lease[Job]]:
        repositories.refresh(db, self.router.live_config)
        return jobs.claim(db, limit, self.router.timing.lease_seconds, self.router.only)

    async def handle(self, lease: Lease[Job]) -> None:
        ledger = self.router.ledger
        job = await ledger.read(Session.get_one, Job, lease.id)
        ticket = await ledger.read(Session.get_one, Ticket, job.ticket_id)
        try:
            if lease.attempt > failures.RETRY.attempts:
                raise Failure(failures.ROUTER_DIED)
            if job.kind in _USE_GIT:
                await renames.follow(self.router, ticket.repo)
                ticket = await ledger.read(Session.get_one, Ticket, job.ticket_id)
            result = await self._run(job, ticket)
        except Failure as error:
            await ledger.write(self.record_error, lease, error)
            return
        if isinstance(result, Snooze):
            await ledger.write(self.snooze_job, lease, result, job.due_at)
            return
        try:
            await ledger.write(finish_job, lease, result)
        except Refusal as refusal:
            news = f"Your request was refused. {refusal}"
            await ledger.write(finish_job, lease, lambda db, now: inbox.note(db, now, news))

    def snooze_job(self, db: Session, lease: Lease[Job], snooze: Snooze, was_due_at: datetime) -> None:
        ticket, job = _hold(db, lease)
        timing, progress = self.router.timing, snooze.progress
        was_blocked = DeployWait.of(job.progress) is DeployWait.BLOCKED
        if progress != job.progress and (snooze.may_take_days or was_blocked):
            job.created_at = clock.now()  # each blocker gets its full time, as do checks that follow a slow review
        waited = clock.now() - job.created_at
        if snooze.may_take_days:
            if waited > timedelta(days=timing.approval_days):
                jobs.close(db, job, JobState.FAILED)
                lifecycle.park(db, ticket, Parked.EXPIRED, f"After {timing.approval_days:g} days, {progress}.")
                return
        elif waited > timedelta(minutes=timing.checks_minutes):
            jobs.close(db, job, JobState.FAILED)
            detail = f"After {timing.checks_minutes:g} minutes it was still {progress}."
            lifecycle.park(db, ticket, Parked.STUCK, f"{detail} {snooze.advice}".strip())
            return
        job.progress, job.attempts = progress, 0
        was_hurried = job.due_at != was_due_at  # by a check's result that came too late for this run
        pause = min(waited.total_seconds() / 10, _LONGEST_PAUSE_POLLS * timing.checks_poll_seconds)
        leases.postpone(job, 0 if was_hurried else max(timing.checks_poll_seconds, pause))
        lifecycle.settle(db, ticket)

    def record_error(self, db: Session, lease: Lease[Job], error: Exception) -> None:
        ticket, job = _hold(db, lease)
        log.warning("errand.failed", ticket=ticket.name, kind=job.kind, attempt=job.attempts, error=error)
        match failures.RETRY.apply(db, job, error, self.router.timing):
            case RetryDecision.GIVE_UP:
                self.on_give_up(db, ticket, job, error)
            case RetryDecision.BACK_OFF if job.attempts == 1:
                audit.record(db, ticket, audit.ROUTER, "errand.failed", doing=_DOING[job.kind], error=error)

    def on_give_up(self, db: Session, ticket: Ticket, job: Job, error: Exception) -> None:
        if job.kind is JobKind.COMPARE_BASE:  # nobody waits for it, and the next push or deploy compares again
            jobs.close(db, job, JobState.DONE)
            audit.record(db, ticket, audit.ROUTER, "errand.abandoned", doing=_DOING[job.kind], error=error)
            return
        jobs.close(db, job, JobState.FAILED)
        detail = f"{_DOING[job.kind]} failed: {error}"
        if ticket.checkout is None and isinstance(error, Refused):
            lifecycle.fail(db, ticket, detail)
        else:
            lifecycle.park(db, ticket, Parked.STUCK, detail)

    async def _run(self, job: Job, ticket: Ticket) -> JobResult | Snooze:
        match job.kind:
            case JobKind.CHECKOUT:
                return await with_red_branch(self.router, ticket, await fetch_checkout(self.router, ticket))
            case JobKind.PREPARE_CHANGE:
                assert job.subject_id
                return await prepare_change(self.router, ticket, job.subject_id)
            case JobKind.PREPARE_DEPLOY:
                return await prepare_deploy(self.router, ticket, job.progress)
            case JobKind.COMPARE_BASE:
                return await compare_base(self.router, ticket)
            case JobKind.UPDATE_BRANCH:
                return await update_branch(self.router, ticket)
            case JobKind.WATCH_QUEUE:
                assert job.subject_id
                return await watch_queue(self.router, ticket, job.subject_id)
            case JobKind.READ_FAILURES:
                return await read_failures(self.router, ticket, job.created_at)
            case JobKind.EXPIRE_GATE:
                return lambda db, now: approvals.expire(db, now, db.get_one(Gate, job.subject_id))


def finish_job(db: Session, lease: Lease[Job], result: JobResult) -> None:
    ticket, job = _hold(db, lease)
    jobs.close(db, job, JobState.DONE)
    result(db, ticket)
    lifecycle.settle(db, ticket)


def _hold(db: Session, lease: Lease[Job]) -> tuple[Ticket, Job]:
    return lifecycle.lock(db, db.get_one(Job, lease.id).ticket_id), leases.hold(db, lease)
