"""Pushing an approved change. It is guarded by the branch's expected value, so even a late repeat changes nothing."""

import shlex
from dataclasses import replace
from math import ceil

from sqlalchemy.orm import Session

from adapters import clock
from adapters.git import Git
from router.dependencies import RouterDeps
from router.failures import Refused, Stale, TryLater
from router.git.commits import build_commit, obtain_start
from router.github import branches
from router.github.events import thread_of
from router.send_attempt import Attempt
from router.writes.base import Entry, WriteHandler
from router.writes.pull_request import tell_worker
from rules.events import Place
from tickets.approval import gates
from tickets.delivery import outbox
from tickets.models.records import ChangeContent, Published
from tickets.models.states import WriteState
from tickets.models.tables import Change, Gate, Ticket
from tickets.models.writes import Notice, OpenPull, Push, Receipt, Write
from tickets.pulls import checks
from tickets.runs import inbox


class PushHandler(WriteHandler[Push]):
    def prepare(self, entry: Entry[Push], attempt: Attempt[Push]) -> Attempt[Push]:
        change = entry.db.get_one(Change, attempt.change.change_id)
        return replace(attempt, bundle=change.bundle, bundled_on=change.base)

    def makes_last_check(self, router: RouterDeps, write: Push) -> bool:
        return True

    async def send(self, router: RouterDeps, attempt: Attempt[Push]) -> Receipt:
        change = attempt.change
        if change.theirs and (why := await branches.why_lost(router.github, change.repo, change.theirs)):
            raise Stale(why)
        mirror = await router.mirrors.of(change.repo)
        start = attempt.bundled_on or change.parent
        if not (await mirror.obtain(change.parent) and await obtain_start(mirror, start, change.parent, change.merges)):
            raise Stale("the commits that it was made on can no longer be fetched or built again")
        async with mirror.quarantine(attempt.bundle) as git:
            if not await git.succeeds("cat-file", "-e", change.tree):
                raise Refused("the stored change does not hold the files that were approved")
            commit = await build_commit(
                git,
                tree=change.tree,
                parent=change.parent,
                merges=change.merges,
                message=change.message,
                name=change.author_name,
                email=change.author_email,
                timestamp=change.timestamp,
            )
            if commit != change.commit:
                raise Refused("the stored change does not give the commit that was approved")
            not_after = await last_check_for_git(attempt, git)
            expected = None if change.is_first else change.parent
            await mirror.push(git, commit, f"refs/heads/{change.branch}", expected=expected, not_after=not_after)
        return Receipt(ref=commit)

    async def find(self, router: RouterDeps, attempt: Attempt[Push]) -> Receipt | None:
        change = attempt.change
        mirror = await router.mirrors.of(change.repo)
        head = await mirror.fetch(f"refs/heads/{change.branch}")
        return Receipt(ref=change.commit) if head and await mirror.contains(head, change.commit) else None

    def on_sent(self, entry: Entry[Push], receipt: Receipt) -> None:
        _pushed(entry.db, entry.ticket, entry.approval, entry.content(ChangeContent))


async def last_check_for_git(attempt: Attempt[Write], git: Git) -> int:
    """Returns the deadline, for git to test again once it has connected."""
    not_after = await git.time() + ceil((attempt.deadline - clock.now()).total_seconds())
    await attempt.last_check()
    if clock.now() > attempt.deadline:
        raise TryLater("the push did not start before its deadline")
    return not_after


def _pushed(db: Session, ticket: Ticket, gate: Gate, change: ChangeContent) -> None:
    if ticket.branch != change.branch or ticket.checkout is None:
        return  # its pull request ended meanwhile
    ticket.head = change.commit
    is_replayed = ticket.checkout.commit != ticket.checkout.parent
    published = Published(base=db.get_one(Change, change.change_id).base, tree=change.tree)
    moved = {"commit": change.commit, "parent": change.commit, "merges": None, "published": published}
    ticket.checkout = ticket.checkout.model_copy(update=moved)
    if not outbox.is_local(change.repo):
        checks.follow(db, ticket, change.commit)
        # After a merge of the base the description stays, but its evidence would be that of an earlier commit.
        if change.writes_pull or (change.evidence and ticket.pull and not change.theirs):
            outbox.perform(db, ticket, OpenPull(), gate)
            return
        if (
            change.theirs
            and change.evidence
            and (thread := thread_of(ticket.repo or "", change.theirs.number)) != gate.thread
        ):
            pushed = Notice(place=Place(thread=thread), text=f"Pushed {change.commit[:12]} to this branch.")
            outbox.post(db, ticket, pushed, gate)  # with a gate, it is posted below that gate's evidence
        tell_worker(db, ticket, "updated")
        return
    take, beneath = f"git merge {change.branch}", ""
    if ticket.checkout.is_uncommitted:  # git refuses to merge over uncommitted files
        git = f"git -C {shlex.quote(change.repo)}"
        take = f"{git} diff-tree -p --binary {ticket.checkout.instructions[:12]} {change.branch} | {git} apply"
        beneath = ", on top of a commit of your uncommitted work"
    earlier = ""
    if change.is_first and (old := _earlier_branch(db, gate, change)):
        relation = "includes the change on" if is_replayed else "is a new one, and needs nothing more from"
        earlier = f" It {relation} the earlier branch `{old}`."
    outbox.notify(db, ticket, f"Committed to the branch `{change.branch}`{beneath}.{earlier} To take it: `{take}`")
    news = f"The change is committed to the local branch {change.branch}, and the person knows."
    inbox.note(db, ticket, news + earlier)


def _earlier_branch(db: Session, gate: Gate, change: ChangeContent) -> str | None:
    """Where the ticket committed before the operator's checkout moved on."""
    sent = {row.gate_id for row in outbox.of_ticket(db, gate.ticket_id, WriteState.SENT) if isinstance(row.write, Push)}
    contents = (each.content for each in reversed(gates.history(db, gate.ticket_id)) if each.id in sent)
    branches = (each.branch for each in contents if isinstance(each, ChangeContent))
    return next((branch for branch in branches if branch != change.branch), None)
