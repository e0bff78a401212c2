"""Fetches a repository that a worker wants to read, if the rule, the requester and the thread's readers allow it."""

from functools import partial

from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.failures import Refused
from router.github import reads, renames
from router.github.reads import require_fits
from router.routing.lookups import with_facts
from router.rpc import RpcResult
from router.slack import reads as slack_reads
from rules.access import Access
from rules.policy import Rule
from rules.read_access import is_barred, is_foreign, may_read_private
from rules.repositories import may_read
from rules.sources import GITHUB, SLACK
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.tables import Ticket
from tickets.runs import mounts
from tickets.runs.mounts import Fetched, FetchToRead


async def fetch_to_read(router: RouterDeps, ticket: Ticket, asked: FetchToRead) -> RpcResult:
    repo = asked.repo
    rule = await router.rule_of(ticket)
    if rule is None or not may_read(rule, repo):
        raise Refusal(f"The rule's read_repos do not include {repo}.")
    repository = await _look_up(router, repo)
    # One that is missing is treated as private, so that a refusal does not tell which it is.
    is_private = repository is None or not repository.is_public
    if is_private:
        await require_private_place(router, ticket)
    checked_for = await require_entitled(router, ticket, rule, repo, is_private=is_private)
    if repository is None:
        raise Refusal(f"There is no {repo}, or Signalbox has not been given access to it.")
    if (now := repository.full_name.lower()) != repo:
        await renames.follow(router, repo)
        if (rule := await router.rule_of(ticket)) and may_read(rule, now):
            raise Refusal(f"{repo} is now called {now}. Ask for it by that name.")
        raise Refusal(f"{repo} has been renamed or moved. The operator has to list its new name in read_repos.")
    require_fits(router.workspaces, repository)
    mirror, branch = await router.mirrors.of(repo), repository.default_branch
    if (commit := await mirror.fetch(f"refs/heads/{branch}")) is None:
        raise Refusal(f"{repo} has no commit on `{branch}`.")
    checkout = await mirror.checkout(commit, branch)
    foreign = is_foreign(repo, [ticket.repo or "", *(rule.repos or ())])
    mark = partial(_note, repo=repo, commit=commit, is_private=is_private, is_foreign=foreign)
    return RpcResult(Fetched(checkout=checkout, checked_for=checked_for), mark)


async def _look_up(router: RouterDeps, repo: str) -> reads.Repository | None:
    try:
        return await reads.repository(router.github, repo)
    except Refused as error:
        if error.status != 404:
            raise
        return None


async def require_private_place(router: RouterDeps, ticket: Ticket) -> None:
    """A gate shows its text in the ticket's own thread, so that thread must be the team's alone."""
    source, _, name = ticket.audience.partition(":")
    if source == GITHUB and (await reads.repository(router.github, name)).is_public:
        raise Refusal("This thread is public, so only public repositories can be mounted.")
    rule = await router.rule_of(ticket)
    may_be_shared = rule is not None and rule.shared_channels
    if source == SLACK and not may_be_shared and await slack_reads.is_shared_outside(router.slack, name):
        raise Refusal("This channel is shared with another organisation, so only public repositories can be mounted.")


async def require_entitled(router: RouterDeps, ticket: Ticket, rule: Rule, repo: str, *, is_private: bool) -> str:
    """Returns for whom it holds, since more people can write while the repository is being fetched."""
    participants = await router.ledger.read(mounts.participants, ticket.id)
    facts: dict[str, str] = {}

    async def check() -> None:
        for actor, event in participants.items():
            access = Access(router.policy, facts, repo, actor)
            if is_barred(event, rule, access) or (is_private and not may_read_private(rule, access)):
                who = router.policy.called(actor.login)
                how = "" if access.account_on(GITHUB) else " The operator can link a GitHub account under [people]."
                raise Refusal(f"{who} is not known to be allowed to read {repo}, so it is not mounted.{how}")

    await with_facts(router, facts, check, tries=1)
    return mounts.participants_key(participants)


def _note(db: Session, ticket: Ticket, *, repo: str, commit: str, is_private: bool, is_foreign: bool) -> None:
    audit.record(db, ticket, audit.ROUTER, "repository.mounted", repo=repo, commit=commit)
    if is_private:
        mounts.note_private(db, ticket, f"{GITHUB}:{repo}")
    elif is_foreign:
        ticket.read_outsider = True
