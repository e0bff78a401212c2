"""What follows from a write that has arrived. It commits together with the receipt."""

import shlex
from datetime import UTC, datetime

from sqlalchemy.orm import Session

from adapters import clock
from router.delivery import merge_receipts
from router.github.events import thread_of
from router.writes import tool_calls
from rules.events import Place
from rules.scope import GateName
from tickets.approval import gates
from tickets.core import audit, lifecycle, mandates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.intake import events, subscriptions
from tickets.models.records import OPERATOR, CallContent, ChangeContent, DeployContent, Published
from tickets.models.repo_writes import RepoWrite
from tickets.models.states import WriteState
from tickets.models.tables import Change, Gate, Outgoing, StoredEvent, Ticket
from tickets.models.writes import (
    CallTool,
    Dequeue,
    GatedWrite,
    GateRequest,
    Notice,
    OpenPull,
    OpenThread,
    Push,
    Receipt,
)
from tickets.pulls import checks, conflicts
from tickets.queue import leases
from tickets.runs import inbox
from router.writes import repo_write as repo_writes


def record(db: Session, ticket: Ticket | None, row: Outgoing, receipt: Receipt) -> None:
    row.receipt = receipt
    outbox.close(db, row, WriteState.SENT)
    if isinstance(row.write, OpenThread) and (stored := leases.locked(db, StoredEvent, row.write.event_id)):
        events.move_to(db, stored, receipt.ref)
    if ticket and isinstance(row.write, RepoWrite):
        repo_writes.record_made(db, ticket, row.write, receipt)
    if ticket is None or row.gate_id is None:
        return
    gate, write = db.get_one(Gate, row.gate_id), row.write
    if isinstance(write, GatedWrite | Dequeue):
        audit.record(db, ticket, audit.ROUTER, f"{row.kind}.sent", ref=receipt.ref, digest=gate.digest)
    match write, gate.content:
        case GateRequest(), _:
            gate.posted_at = receipt.at or clock.now()
        case CallTool(), CallContent() as call:
            tool_calls.record_made(db, ticket, call, receipt)
        case Push(), ChangeContent() as change:
            _pushed(db, ticket, gate, change)
        case OpenPull(), ChangeContent() as change:
            _pull_written(db, ticket, change, receipt)
        case _, DeployContent() as deploy:
            merge_receipts.record(db, ticket, gate, deploy, write, receipt)
    lifecycle.settle(db, ticket)


def settle_unknown(db: Session, ticket_id: int, *, resend: bool) -> None:
    """Takes the operator's word for a write that could not be looked up."""
    ticket = lifecycle.lock(db, ticket_id)
    rows = outbox.of_ticket(db, ticket_id, WriteState.UNKNOWN)
    if not rows:
        raise Refusal(f"{ticket.name} has no write with an unknown outcome; leave the flag out.")
    for row in rows:
        audit.record(db, ticket, OPERATOR.login, "write.resent" if resend else "write.assumed_sent", kind=row.kind)
        if resend:
            outbox.send_again(db, row, look_first=False)
        else:
            record(db, ticket, row, Receipt())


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
        _tell_worker(db, ticket, "updated")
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


def _pull_written(db: Session, ticket: Ticket, change: ChangeContent, receipt: Receipt) -> None:
    if ticket.branch != change.branch:
        return
    number, verb = int(receipt.ref), "updated" if ticket.pull else "opened as a draft" if receipt.is_draft else "opened"
    if ticket.pull is None:
        ticket.pull = number
        thread = thread_of(ticket.repo or "", number)
        subscriptions.follow(db, ticket, thread, pull=number)
        # After a crash, people may have reviewed it before this receipt could be recorded.
        events.reroute_since(db, thread, datetime.fromtimestamp(0, UTC))
        if change.is_draft and not receipt.is_draft:
            outbox.notify(db, ticket, f"#{number} is an ordinary pull request, because GitHub offers no drafts here.")
    _tell_worker(db, ticket, verb)


def _tell_worker(db: Session, ticket: Ticket, verb: str) -> None:
    outbox.refresh_status(db, ticket)
    conflicts.compare_with_base(db, ticket)
    can_deploy = GateName.DEPLOY in mandates.governing(db, ticket.id).scope.gates
    then = "Call request_deploy if shipping it was asked for. Otherwise reply" if can_deploy else "Reply"
    news = f"The change is pushed, and pull request #{ticket.pull} is {verb}."
    inbox.note(db, ticket, f"{news} {then} in a line or two.")
