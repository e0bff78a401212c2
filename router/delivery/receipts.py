"""What follows from a write that has arrived. It commits together with the receipt."""

from datetime import UTC, datetime

from sqlalchemy.orm import Session

from adapters import clock
from router.delivery import tool_calls
from router.github.events import thread_of
from rules.scope import GateName
from tickets import audit, checks, events, inbox, leases, lifecycle, mandates, outbox, pulls, threads
from tickets.ledger import Refusal
from tickets.records import OPERATOR, CallContent, ChangeContent, DeployContent, Published
from tickets.schema import Change, Gate, Outgoing, StoredEvent, Ticket
from tickets.states import WriteState
from tickets.writes import (
    CallTool,
    Deployment,
    Dispatch,
    GatedWrite,
    GateRequest,
    Merge,
    OpenPull,
    OpenThread,
    Push,
    Receipt,
    Tag,
)


def record(db: Session, ticket: Ticket | None, row: Outgoing, receipt: Receipt) -> None:
    row.receipt = receipt
    outbox.close(db, row, WriteState.SENT)
    if isinstance(row.write, OpenThread) and (stored := leases.locked(db, StoredEvent, row.write.event_id)):
        events.move_to(db, stored, receipt.ref)
    if ticket is None or row.gate_id is None:
        return
    gate, write = db.get_one(Gate, row.gate_id), row.write
    if isinstance(write, GatedWrite):
        audit.record(db, ticket, audit.ROUTER, f"{row.kind}.sent", ref=receipt.ref, digest=gate.digest)
    match write, gate.content:
        case GateRequest(), _:
            gate.posted_at = receipt.at or clock.now()
        case CallTool(), CallContent() as call:
            tool_calls.record_made(db, ticket, call, receipt)
        case Push(), ChangeContent() as change:
            _pushed(db, ticket, gate, change)
        case OpenPull(), ChangeContent() as change:
            _pull_written(db, ticket, change, int(receipt.ref))
        case Merge(), DeployContent() as deploy:
            _merged(db, ticket, gate, deploy, receipt.ref)
        case Tag(commit=commit, tag=tag), DeployContent(action=action) if action and action.workflow:
            outbox.perform(db, ticket, Dispatch(commit=commit, tag=tag, workflow=action.workflow), gate)
        case Dispatch(commit=commit, workflow=workflow), DeployContent() as deploy:
            _announce(db, ticket, f"{_merge_news(deploy, commit)}, and started `{workflow}` on that commit.")
        case Deployment(commit=commit, environment=environment), DeployContent() as deploy:
            _announce(db, ticket, f"{_merge_news(deploy, commit)}, and created its deployment to `{environment}`.")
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
    published = Published(base=db.get_one(Change, change.change_id).base, tree=change.tree)
    moved = {"commit": change.commit, "parent": change.commit, "published": published}
    ticket.checkout = ticket.checkout.model_copy(update=moved)
    if not outbox.is_local(change.repo):
        checks.follow(db, ticket, change.commit)
        outbox.perform(db, ticket, OpenPull(), gate)
        return
    outbox.notify(db, ticket, f"Committed to the branch `{change.branch}`. To take it: `git merge {change.branch}`")
    inbox.note(db, ticket, f"The change is committed to the local branch {change.branch}, and the person knows.")


def _pull_written(db: Session, ticket: Ticket, change: ChangeContent, number: int) -> None:
    if ticket.branch != change.branch:
        return
    verb = "updated" if ticket.pull else "opened"
    if ticket.pull is None:
        ticket.pull = number
        threads.follow(db, ticket, thread_of(change.repo, number), pull=number)
        # After a crash, people may have reviewed it before this receipt could be recorded.
        events.reroute_since(db, thread_of(change.repo, number), datetime.fromtimestamp(0, UTC))
    outbox.refresh_status(db, ticket)
    can_deploy = GateName.DEPLOY in mandates.governing(db, ticket.id).scope.gates
    then = "Call request_deploy if shipping it was asked for. Otherwise reply" if can_deploy else "Reply"
    inbox.note(db, ticket, f"The change is pushed, and pull request #{number} is {verb}. {then} in a line or two.")


def _merged(db: Session, ticket: Ticket, gate: Gate, deploy: DeployContent, commit: str) -> None:
    action = deploy.action
    if action is None:
        outbox.notify(db, ticket, f"{_merge_news(deploy, commit)}.")
    elif action.environment:
        outbox.perform(db, ticket, Deployment(commit=commit, environment=action.environment), gate)
    else:
        outbox.perform(db, ticket, Tag(commit=commit, tag=f"signalbox-deploy/{commit[:12]}"), gate)
    pulls.forget_branch(db, ticket, f"{_merge_news(deploy, commit)}.")


def _merge_news(deploy: DeployContent, commit: str) -> str:
    return f"Merged #{deploy.pull} into `{deploy.base_branch}` as {commit[:12]}"


def _announce(db: Session, ticket: Ticket, news: str) -> None:
    outbox.notify(db, ticket, news)
    inbox.note(db, ticket, news, wakes=False)
