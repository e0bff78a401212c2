"""Waits until a pull request can merge, then requests the deploy gate."""

from functools import partial

from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.github import branches, failed_checks, mergeability, reads
from router.github.mergeability import Details
from router.github.reads import Pull
from router.jobs import JobResult, Snooze, ci_repair, conflicts
from router.jobs.checkout import SOMEONE, ending
from router.settings import settings_for
from rules.scope import GateName
from tickets.approval import gates, remarks
from tickets.core import mandates
from tickets.delivery import outbox
from tickets.models.records import DeployContent
from tickets.models.states import DeployWait, JobKind, JobState
from tickets.models.tables import Ticket
from tickets.queue import jobs
from tickets.runs import inbox


async def prepare_deploy(router: RouterDeps, ticket: Ticket, progress: str | None) -> JobResult | Snooze:
    assert ticket.repo and ticket.pull
    pull = await reads.pull(router.github, ticket.repo, ticket.pull)
    if not pull.is_open:
        return ending(ticket.pull, pull)
    if pull.head != ticket.head:
        mirror = await router.mirrors.of(ticket.repo)
        if await mirror.fetch(f"refs/heads/{ticket.branch}") == ticket.head:
            return Snooze("waiting for GitHub to show the new commit")
        return _overtaken
    # Each move of the base has GitHub work it out again, which is no news to a ticket that waits already.
    progress = progress or f"waiting for GitHub to work out whether #{ticket.pull} can merge"
    waited_for = DeployWait.of(progress)
    undecided = Snooze(progress, may_take_days=waited_for is DeployWait.BLOCKED)
    if pull.merge_state == "dirty":  # before the checks, which GitHub does not run on a conflict
        return await _merge_base(router, ticket, pull) or undecided
    required = settings_for(router.repos, ticket.repo).required_checks
    checks = await reads.checks(router.github, ticket.repo, pull.head, required, is_draft=pull.is_draft)
    if checks.failed:
        return await _red(router, ticket, checks.failed)
    if checks.awaited:
        return _awaiting(ticket.pull, checks.awaited, pull)
    if required and not pull.is_draft and waited_for is DeployWait.DRAFT_CHECKS:
        # Until GitHub lists the run that leaving the draft starts, what the draft skipped looks passed.
        return Snooze(f"looking for new checks on #{ticket.pull}, which is no longer a draft")
    if pull.merge_state == "unknown":
        return undecided
    details = await mergeability.details_if_shown(router.github, ticket.repo, pull)
    if wait := await _blocked(router, ticket, pull, details):
        return wait
    if pull.merge_state == "behind" and not details.has_queue:  # last, or a slow review would use up the merges
        return await _merge_base(router, ticket, pull) or undecided
    return partial(_request_gate, content=await _content(router, ticket, pull, details), router=router)


async def _blocked(router: RouterDeps, ticket: Ticket, pull: Pull, details: Details) -> Snooze | None:
    assert ticket.repo and ticket.pull
    blocker = mergeability.blocker(pull, details)
    if pull.merge_state == "blocked" and blocker in (None, mergeability.PROTECTION):
        # GitHub can require checks that `required_checks` does not name.
        every = await reads.checks(router.github, ticket.repo, pull.head, None)
        if every.failed:
            blocker = f"checks have failed: {ci_repair.listed(list(every.failed))}"
        elif every.awaited and every.awaited != (reads.FIRST_CHECK,):
            return _awaiting(ticket.pull, every.awaited, pull)
    if pull.is_draft and ticket.is_guest:
        blocker = "it is a draft, which is for its author to mark ready"
    elif pull.is_draft and blocker:
        blocker += ", and it is still a draft"
    return Snooze(f"#{ticket.pull} {DeployWait.BLOCKED}: {blocker}", may_take_days=True) if blocker else None


def _awaiting(number: int, checks: tuple[str, ...], pull: Pull) -> Snooze:
    # Many workflows pass drafts over, and then it is the draft that needs a person.
    where = f"{DeployWait.DRAFT_CHECKS if pull.is_draft else '#'}{number}"
    advice = "If CI skips drafts, mark it ready for review. " if pull.is_draft else ""
    if checks != (reads.FIRST_CHECK,):
        return Snooze(f"waiting for checks on {where}: {', '.join(checks)[:200]}", advice=advice)
    advice += "If the repository has no CI, the operator can set `required_checks = []` for it."
    return Snooze(f"waiting for {reads.FIRST_CHECK} on {where}", advice=advice)


async def _merge_base(router: RouterDeps, ticket: Ticket, pull: Pull) -> JobResult | None:
    """None if GitHub's verdict is out of date."""
    merged = await conflicts.merge_base(router, ticket, pull.base_branch)
    if merged is None:
        return None

    def begin(db: Session, now: Ticket) -> None:
        if now.pull and now.checkout == ticket.checkout:
            inbox.note(db, now, "The deploy was not put forward. Request it again once the merge is pushed.")
            merged.begin(db, now, now.pull)
        elif now.pull:
            jobs.ask(db, now, JobKind.PREPARE_DEPLOY)

    return begin


async def _content(router: RouterDeps, ticket: Ticket, pull: Pull, details: Details) -> DeployContent:
    assert ticket.repo and ticket.pull
    settings = settings_for(router.repos, ticket.repo)
    repository = await reads.repository(router.github, ticket.repo)
    ruleset = await branches.ruleset(router.github, ticket.repo, pull.base_branch)
    if details.has_queue or ruleset.has_queue:
        method = DeployContent.QUEUE
    else:
        method = mergeability.merge_method(pull, repository, ruleset.barred_methods, settings.merge_method)
    return DeployContent(
        repo=ticket.repo,
        pull=ticket.pull,
        head=pull.head,
        base_branch=pull.base_branch,
        merge_method=method,
        # Merging into someone's feature branch must not ship that branch.
        action=settings.deploy if pull.base_branch == repository.default_branch else None,
        marks_ready=pull.is_draft,
    )


def _request_gate(db: Session, ticket: Ticket, *, content: DeployContent, router: RouterDeps) -> None:
    insist = None
    if GateName.DEPLOY not in mandates.governing(db, ticket.id).gates:
        if ticket.is_guest:  # the change gate has shown only the ticket's own commits
            insist = f"#{content.pull} is someone else's pull request"
        elif _may_have_objection(db, ticket):
            insist = "someone has written since the deploy was asked for"
    insist = insist or gates.lapsed_waiver(db, ticket, GateName.DEPLOY, router.policy)
    gates.request(db, ticket, content, router.timing, insist=insist)


def _may_have_objection(db: Session, ticket: Ticket) -> bool:
    """The wait can last days, and the worker cannot take its request back. An approving review is what it awaits."""
    has_remark = any(not each.approves_pull for each in remarks.awaiting(db, ticket, GateName.DEPLOY))
    return has_remark or inbox.has_talk_after(db, ticket.id, remarks.read_for(db, ticket, GateName.DEPLOY))


def _overtaken(db: Session, ticket: Ticket) -> None:
    jobs.ask(db, ticket, JobKind.CHECKOUT)
    inbox.note(db, ticket, f"The deploy was not put forward, because {SOMEONE} pushed to the branch. Look first.")


async def _red(router: RouterDeps, ticket: Ticket, failed: tuple[str, ...]) -> JobResult | Snooze:
    assert ticket.repo and ticket.head
    if ticket.red_head == ticket.head:
        return partial(_still_red, head=ticket.head, names=ci_repair.listed(list(failed)))
    open_jobs = await router.ledger.read(jobs.of_ticket, ticket.id, JobState.OPEN)
    if any(job.kind is JobKind.READ_FAILURES for job in open_jobs):
        return Snooze("reading the failed checks")  # that job gathers the other checks' failures first
    red = (await failed_checks.summarise(router.github, ticket.repo, ticket.head)).red
    if not any(check.name in failed for check in red):
        return Snooze("waiting for checks that run again")
    return await ci_repair.repair(router, ticket, red)


def _still_red(db: Session, ticket: Ticket, *, head: str, names: str) -> None:
    """The worker has had its wake-up for this head, and another could go round for ever. So people are told."""
    why = f"because checks failed on {head[:12]}"
    outbox.notify(db, ticket, f"Nothing is merged, {why}: {names}. Once they pass, ask me again.")
    inbox.note(db, ticket, f"The deploy was not put forward, {why}.", wakes=False)
