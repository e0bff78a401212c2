"""Follows a pull request through the merge queue, which may merge it or throw it out."""

from functools import partial

from sqlalchemy.orm import Session

from adapters.text import one_line
from router.dependencies import RouterDeps
from router.github import mergeability, reads
from router.jobs import JobResult, Snooze
from router.jobs.checkout import ending
from router.messages.markdown import code_span
from router.writes.deploys import after_merge
from tickets.approval import gates, remarks
from tickets.delivery import outbox
from tickets.models.records import DeployContent
from tickets.models.settings import Timing
from tickets.models.tables import Gate, Ticket
from tickets.models.writes import Dequeue
from tickets.pulls import conflicts
from tickets.runs import inbox


async def watch_queue(router: RouterDeps, ticket: Ticket, gate_id: int) -> JobResult | Snooze:
    gate = await router.ledger.read(Session.get_one, Gate, gate_id)
    deploy = gate.content
    assert isinstance(deploy, DeployContent)
    deploy = deploy.model_copy(update={"repo": ticket.repo})  # it may have been renamed
    pull = await reads.pull(router.github, deploy.repo, deploy.pull)
    if pull.is_open:
        details = await mergeability.details(router.github, deploy.repo, pull)
        reason = (details.left_queue_for or "").lower()
        objections = await router.ledger.read(remarks.since_passed, gate)
        if details.is_queued and objections:
            return partial(_take_out, gate_id=gate_id, timing=router.timing)
        if details.is_queued or reason in ("merge", "merged"):  # it leaves the queue a moment before it shows as merged
            return Snooze(f"#{deploy.pull} is in the merge queue", may_take_days=True)
        pull = await reads.pull(router.github, deploy.repo, deploy.pull)
        if pull.is_open:
            return partial(_ejected, gate_id=gate_id, number=deploy.pull, reason=reason)
    if not (commit := pull.merge_commit) or (pull.head, pull.base_branch) != (deploy.head, deploy.base_branch):
        return ending(deploy.pull, pull)
    return lambda db, ticket: after_merge(db, ticket, db.get_one(Gate, gate_id), deploy, commit)


def _take_out(db: Session, ticket: Ticket, *, gate_id: int, timing: Timing) -> None:
    """Someone has written since it was passed, and that may be an objection."""
    gate = db.get_one(Gate, gate_id)
    outbox.perform(db, ticket, Dequeue(), gate)
    gates.ask_again(db, ticket, gate, timing)


def _ejected(db: Session, ticket: Ticket, *, gate_id: int, number: int, reason: str) -> None:
    """People are told and the worker is not woken: without a gate, it could go on queueing it for ever."""
    why = f" ({code_span(one_line(reason.replace('_', ' '), 100))})" if reason else ""
    news = f"#{number} was taken out of the merge queue{why}, so nothing is merged or deployed"
    gates.supersede_one(db, ticket, db.get_one(Gate, gate_id), news)
    outbox.notify(db, ticket, f"{news}. Ask for it again once that is mended.")
    inbox.note(db, ticket, f"{news}.", wakes=False)
    conflicts.compare_with_base(db, ticket)
