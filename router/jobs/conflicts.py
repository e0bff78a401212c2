"""Compares a pull request with its base, and gives the worker the merge if one is needed."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.git.commits import CannotMerge, trial_merge
from router.github import reads
from router.jobs import JobResult, nothing
from router.jobs.checkout import ending
from router.rpc.submodules import with_submodules
from tickets.models.records import Checkout
from tickets.models.states import JobKind
from tickets.models.tables import Ticket
from tickets.pulls import conflicts
from tickets.queue import jobs
from tickets.runs import inbox, mounts


@dataclass(frozen=True)
class Merged:
    """A checkout that has the base's newest commit merged in."""

    checkout: Checkout
    conflicts: tuple[str, ...]

    def begin(self, db: Session, ticket: Ticket, number: int) -> None:
        fault = "conflicts with" if self.conflicts else "is behind"
        why = f"#{number} {fault} `{self.checkout.base_branch}`"
        mounts.note_submodules(db, ticket, self.checkout)
        conflicts.begin(db, ticket, self.checkout, self.conflicts, why)


async def merge_base(router: RouterDeps, ticket: Ticket, branch: str, *, if_conflicting: bool = False) -> Merged | None:
    """None if there is nothing to merge."""
    assert ticket.repo and ticket.checkout
    mirror, head = await router.mirrors.of(ticket.repo), ticket.checkout.parent
    base = await mirror.fetch(f"refs/heads/{branch}")
    if not await mirror.obtain(head):
        raise CannotMerge(f"{head[:12]} is no longer on the branch")
    if base is None or await mirror.contains(head, base):
        return None
    trial = await trial_merge(mirror, head, base)
    if if_conflicting and not trial.conflicts:
        return None
    moved = {"mirror": str(mirror.path), "commit": trial.commit, "merges": base, "base_branch": branch}
    moved["tags"] = await mirror.tags_digest()
    # Any other base can be some pull request's head, whose instructions nobody has accepted yet.
    if branch == (await reads.repository(router.github, ticket.repo)).default_branch:
        moved["instructions"] = base
    return Merged(await with_submodules(router, ticket, ticket.checkout.model_copy(update=moved)), trial.conflicts)


async def compare_base(router: RouterDeps, ticket: Ticket) -> JobResult:
    """After the base or the head has moved. Only a conflict comes of it."""
    if not (ticket.repo and ticket.pull and ticket.checkout) or ticket.checkout.merges:
        return nothing  # the pull request is gone, or a merge is under way already
    pull = await reads.pull(router.github, ticket.repo, ticket.pull)
    if not pull.is_open:
        return ending(ticket.pull, pull)
    try:
        merged = await merge_base(router, ticket, pull.base_branch, if_conflicting=True)
    except CannotMerge:
        return nothing  # nobody has asked for anything yet; a deploy says what is wrong
    newest = merged and await (await router.mirrors.of(ticket.repo)).fetch(f"refs/heads/{ticket.branch}")

    def wake(db: Session, now: Ticket) -> None:
        if now.pull is None or now.checkout is None or now.state.is_halted or conflicts.has_work_in_progress(db, now):
            return
        if now.checkout != ticket.checkout:
            conflicts.compare_with_base(db, now)
        elif merged and newest != now.head:
            jobs.ask(db, now, JobKind.CHECKOUT)  # someone may have resolved it already
        elif merged:
            merged.begin(db, now, now.pull)
        elif now.checkout.base_branch != pull.base_branch:
            now.checkout = now.checkout.model_copy(update={"base_branch": pull.base_branch})

    return wake


async def update_branch(router: RouterDeps, ticket: Ticket) -> JobResult:
    """For a worker that was asked to resolve conflicts, or to bring a branch up to date."""
    assert ticket.repo and ticket.checkout
    number = ticket.checkout.theirs.number if ticket.checkout.theirs else ticket.pull
    pull = await reads.pull(router.github, ticket.repo, number) if number else None
    if number is None or pull is None or not pull.is_open:
        return lambda db, now: inbox.note(db, now, "Nothing was merged, because the pull request has ended.")
    try:
        merged = await merge_base(router, ticket, pull.base_branch)
    except CannotMerge as error:
        news = f"Nothing was merged, because {error}."
        return lambda db, now: inbox.note(db, now, news)

    def supply(db: Session, now: Ticket) -> None:
        if now.checkout != ticket.checkout:
            jobs.ask(db, now, JobKind.UPDATE_BRANCH)
        elif merged is None:
            inbox.note(db, now, f"#{number} already has every commit of its base.")
        elif not now.state.is_halted:
            merged.begin(db, now, number)

    return supply
