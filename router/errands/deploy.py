"""Waits for a pull request's checks, then requests the deploy gate."""

from functools import partial

from sqlalchemy.orm import Session

from router.context import Router
from router.errands import Finding, NotYet
from router.errands.checkout import SOMEONE, pull_ending
from router.github import reads
from router.settings import settings_for
from tickets import audit, errands, gates, inbox
from tickets.quoting import quoted
from tickets.records import DeployContent
from tickets.schema import Ticket
from tickets.states import ErrandKind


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
        return partial(_report_red, head=pull.head, failed=checks.failed)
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
        gates.request(db, now, content, router.timing)

    return request_gate


def _overtaken(db: Session, ticket: Ticket) -> None:
    errands.ask(db, ticket, ErrandKind.CHECKOUT)
    inbox.note(db, ticket, f"The deploy was not put forward, because {SOMEONE} pushed to the branch. Look first.")


def _report_red(db: Session, ticket: Ticket, *, head: str, failed: tuple[str, ...]) -> None:
    names = ", ".join(failed)
    audit.record(db, ticket, audit.ROUTER, "checks.failed", commit=head, checks=names)
    news = f"The deploy was not put forward, because checks failed on {head[:12]}. Fix the cause, or say why not."
    inbox.note(db, ticket, f"{news}\n{quoted('data', names, what='failed checks')}")
