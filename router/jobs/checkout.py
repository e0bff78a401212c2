"""Fetches the commits that a ticket's workspace should stand on."""

from functools import partial

from sqlalchemy.orm import Session

from router.delivery import shared_channels
from router.dependencies import RouterDeps
from router.failures import Refused
from router.git.commits import trial_merge
from router.git.mirror import Mirror
from router.github import branches, reads
from router.github.reads import require_fits
from router.jobs import JobResult, local
from router.rpc.submodules import with_submodules
from tickets.admin import operator
from tickets.core import audit
from tickets.delivery import outbox
from tickets.models.records import Checkout, TheirPull
from tickets.models.states import JobKind
from tickets.models.tables import Ticket
from tickets.pulls import conflicts, updates
from tickets.queue import jobs
from tickets.runs import inbox, mounts

SOMEONE = "someone"
_PUSH_SECONDS = 0.2


async def fetch_checkout(router: RouterDeps, ticket: Ticket) -> JobResult:
    assert ticket.repo
    await shared_channels.check_start(router, ticket)
    if ended := await pull_ending(router, ticket):
        return ended
    mirror = await router.mirrors.of(ticket.repo)
    head = await mirror.fetch(f"refs/heads/{ticket.branch}") if ticket.head else None
    if outbox.is_local(ticket.repo):
        return await _follow_operator(router, ticket, mirror, head)
    if head and ticket.checkout:
        instructions = ticket.checkout.instructions
        if not await mirror.obtain(instructions):
            instructions = (await _starting_point(router, ticket, mirror))[0].instructions
        elif head != ticket.checkout.parent:
            instructions = await _base_merged_in(router, ticket.repo, mirror, head, instructions)
        moved = {"mirror": str(mirror.path), "commit": head, "parent": head, "instructions": instructions}
        moved["tags"] = await mirror.tags_digest()
        checkout = await _still_merging(mirror, ticket.checkout.model_copy(update=moved), ticket.checkout.merges)
        return partial(_save, before=ticket, checkout=await with_submodules(router, ticket, checkout), head=head)
    checkout, is_fork = await _starting_point(router, ticket, mirror)
    if ticket.checkout and checkout.theirs and checkout.theirs == ticket.checkout.theirs:
        checkout = checkout.model_copy(update={"rounds": ticket.checkout.rounds})
        checkout = await _still_merging(mirror, checkout, ticket.checkout.merges)
    checkout = await with_submodules(router, ticket, checkout)
    return partial(_save, before=ticket, checkout=checkout, head=None, is_fork=is_fork)


async def _base_merged_in(router: RouterDeps, repo: str, mirror: Mirror, head: str, known: str) -> str:
    """Someone may have pressed "Update branch", and the default branch's new tests are then not the change's own."""
    tip = await mirror.fetch(f"refs/heads/{(await reads.repository(router.github, repo)).default_branch}")
    merged = tip and await mirror.git.branch_point(tip, head)
    return merged if merged and await mirror.contains(merged, known) else known


async def pull_ending(router: RouterDeps, ticket: Ticket) -> JobResult | None:
    """Notices a merge or a close whose webhook never came."""
    if ticket.repo is None or ticket.pull is None:
        return None
    pull = await reads.pull(router.github, ticket.repo, ticket.pull)
    return None if pull.is_open else ending(ticket.pull, pull)


def ending(number: int, pull: reads.Pull) -> JobResult:
    def end(db: Session, now: Ticket) -> None:
        if now.pull == number:
            updates.ended(db, now, merged=pull.merge_commit is not None, by=pull.ended_by or SOMEONE)

    return end


async def _still_merging(mirror: Mirror, checkout: Checkout, base: str | None) -> Checkout:
    """Keeps a merge that is under way, unless the branch has got those commits some other way."""
    if base and not await mirror.obtain(base):
        base = await mirror.fetch(f"refs/heads/{checkout.base_branch}")
    if base is None or await mirror.contains(checkout.parent, base):
        return checkout.model_copy(update={"merges": None})
    trial = await trial_merge(mirror, checkout.parent, base)
    return checkout.model_copy(update={"commit": trial.commit, "merges": base})


async def _starting_point(router: RouterDeps, ticket: Ticket, mirror: Mirror) -> tuple[Checkout, bool]:
    assert ticket.repo
    pull = await reads.pull(router.github, ticket.repo, ticket.origin_pull) if ticket.origin_pull else None
    repository = await reads.repository(router.github, ticket.repo)
    require_fits(router.workspaces, repository)
    branch = pull.base_branch if pull else repository.default_branch
    base = await mirror.fetch(f"refs/heads/{branch}")
    if base is None:
        raise Refused(f"{ticket.repo} has no commit on `{branch}`.")
    checkout = await mirror.checkout(base, branch)
    if pull is None or pull.merge_commit:
        return checkout, False
    head = await mirror.fetch(f"refs/pull/{ticket.origin_pull}/head")
    if head is None:
        raise Refused(f"The commits of #{ticket.origin_pull} cannot be fetched.")
    if pull.is_open and not pull.is_fork:
        return await _on_their_pull(router, ticket, mirror, checkout, pull, head), False
    # The fork's commits are never pushed as they are: the diff that approvers see must include them.
    parent = await mirror.git("merge-base", base, head)
    detour = f"#{ticket.origin_pull} {'comes from a fork' if pull.is_open else 'is closed'}"
    return checkout.model_copy(update={"commit": head, "parent": parent, "detour": detour}), pull.is_fork


async def _on_their_pull(
    router: RouterDeps, ticket: Ticket, mirror: Mirror, checkout: Checkout, pull: reads.Pull, head: str
) -> Checkout:
    assert ticket.repo and ticket.origin_pull
    head = await mirror.fetch(f"refs/heads/{pull.head_branch}") or head  # the pull ref lags behind a push
    there = checkout.model_copy(update={"commit": head, "parent": head})
    why = await branches.why_closed(router.github, ticket.repo, pull.head_branch)
    if why or ticket.branch not in (None, pull.head_branch):  # or it has put a branch of its own forward already
        return there.model_copy(update={"base_branch": pull.head_branch, "detour": why})
    theirs = TheirPull(number=ticket.origin_pull, branch=pull.head_branch, author=pull.author)
    return there.model_copy(update={"theirs": theirs})


async def _follow_operator(router: RouterDeps, ticket: Ticket, mirror: Mirror, head: str | None) -> JobResult:
    """Once the operator's checkout has moved, the ticket leaves its branch and takes what is unmerged along."""
    assert ticket.repo
    uncommitted = await router.ledger.read(operator.uncommitted_start, ticket.id)
    checkout, old = await local.starting_point(mirror, ticket.repo, uncommitted), ticket.checkout
    if old and (tip := head if ticket.head else old.commit) and await mirror.obtain(tip, old.instructions):
        if old.instructions != checkout.instructions:
            checkout, head = await local.replayed(mirror, checkout, old.instructions, tip), None
        else:
            kept = {"commit": tip, "parent": head or old.parent, "conflicts": () if head else old.conflicts}
            checkout = checkout.model_copy(update=kept)
    else:
        head = None
    checkout = await with_submodules(router, ticket, checkout)

    def save(db: Session, now: Ticket) -> None:
        if outbox.unsent_gated(db, now.id):  # an approved change is committed first, and then taken along
            jobs.ask(db, now, JobKind.CHECKOUT, delay=_PUSH_SECONDS)
            return
        _save(db, now, before=ticket, checkout=checkout, head=head)
        if old and checkout.conflicts and now.checkout != old and old.commit != checkout.commit:
            news = "Your earlier change conflicts with the person's newer work. Resolve that before you propose."
            inbox.note(db, now, f"{news}\n{conflicts.listed(checkout.conflicts)}", wakes=False)

    return save


def _save(
    db: Session, ticket: Ticket, *, before: Ticket, checkout: Checkout, head: str | None, is_fork: bool = False
) -> None:
    if (ticket.head, ticket.checkout) != (before.head, before.checkout):
        jobs.ask(db, ticket, JobKind.CHECKOUT)  # a push landed meanwhile
        return
    if head:
        updates.pushed_to(db, ticket, head, by=SOMEONE)
    elif ticket.head:
        ticket.branch = ticket.pull = None  # the branch was deleted, or is left behind
        ticket.repairs = 0
    ticket.head = head
    ticket.read_outsider |= is_fork
    if ticket.checkout is None or ticket.checkout.commit != checkout.commit:
        audit.record(db, ticket, audit.ROUTER, "checkout.fetched", commit=checkout.commit, base=checkout.base_branch)
    old = ticket.checkout
    is_redoing = (
        old and old.parent != checkout.parent and (head or checkout.theirs) and conflicts.was_overtaken(db, ticket)
    )
    ticket.checkout = checkout.model_copy(update={"published": old and old.published})
    mounts.note_submodules(db, ticket, checkout)
    if is_redoing:
        conflicts.count(db, ticket, "Someone pushed to the branch while a change was waiting")
    conflicts.compare_with_base(db, ticket)
