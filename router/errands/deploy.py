"""Waits for a pull request's checks, then requests the deploy gate."""

from functools import partial

from sqlalchemy.orm import Session

from router.context import Router
from router.errands import Finding, NotYet, repairs
from router.errands.checkout import SOMEONE, pull_ending
from router.github import reads, red_checks
from router.settings import settings_for
from rules.scope import GateName
from tickets import errands, gates, inbox, outbox
from tickets.records import DeployContent
from tickets.schema import Ticket
from tickets.states import ErrandKind, ErrandState


async def review_deploy(router: Router, ticket: Ticket) -> Finding | NotYet:
    assert ticket.repo and ticket.pull
    pull = await reads.pull(router.github, ticket.repo, ticket.pull)
    if not pull.is_open:
        return await pull_ending(router, ticket) or NotYet("reading the pull request")
    if pull.head != ticket.head:
        mirror = await router.mirrors.of(ticket.repo)
        if await mirror.fetch(f"refs/heads/{ticket.branch}") == ticket.head:
            return NotYet("waiting for GitHub to show the new commit")
        return _overtaken
    settings = settings_for(router.repos, ticket.repo)
    checks = await reads.checks(router.github, ticket.repo, pull.head, settings.required_checks)
    if checks.failed:
        return await _red(router, ticket, checks.failed)
    if checks.awaited:
        return NotYet(f"waiting for checks on #{ticket.pull}: {', '.join(checks.awaited)[:200]}")
    repository = await reads.repository(router.github, ticket.repo)
    content = DeployContent(
        repo=ticket.repo,
        pull=ticket.pull,
        head=pull.head,
        base_branch=pull.base_branch,
        merge_method=settings.merge_method or repository.merge_method,
        # Merging into someone's feature branch must not ship that branch.
        action=settings.deploy if pull.base_branch == repository.default_branch else None,
    )

    def request_gate(db: Session, now: Ticket) -> None:
        insist = gates.lapsed_waiver(db, now, GateName.DEPLOY, router.policy)
        gates.request(db, now, content, router.timing, insist=insist)

    return request_gate


def _overtaken(db: Session, ticket: Ticket) -> None:
    errands.ask(db, ticket, ErrandKind.CHECKOUT)
    inbox.note(db, ticket, f"The deploy was not put forward, because {SOMEONE} pushed to the branch. Look first.")


async def _red(router: Router, ticket: Ticket, failed: tuple[str, ...]) -> Finding | NotYet:
    assert ticket.repo and ticket.head
    if ticket.red_head == ticket.head:
        return partial(_still_red, head=ticket.head, names=repairs.listed(list(failed)))
    open_errands = await router.ledger.read(errands.of_ticket, ticket.id, ErrandState.OPEN)
    if any(errand.kind is ErrandKind.READ_FAILURES for errand in open_errands):
        return NotYet("reading the failed checks")  # that errand gathers the other jobs' failures first
    red = (await red_checks.standing(router.github, ticket.repo, ticket.head)).red
    if not any(check.name in failed for check in red):
        return NotYet("waiting for checks that run again")
    return await repairs.repair(router, ticket, red)


def _still_red(db: Session, ticket: Ticket, *, head: str, names: str) -> None:
    """The worker has had its wake-up for this head, and another could go round for ever. So people are told."""
    news = f"The deploy was not put forward, because checks failed on {head[:12]}"
    outbox.notify(db, ticket, f"{news}: {names}. Once they pass, ask for it again.")
    inbox.note(db, ticket, f"{news}.", wakes=False)
