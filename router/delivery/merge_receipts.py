"""What follows from each write on the way from an approved deploy to the deployed commit."""

from sqlalchemy.orm import Session

from tickets.admin import backup
from tickets.delivery import outbox
from tickets.models.records import DeployContent
from tickets.models.states import JobKind
from tickets.models.tables import Gate, Ticket
from tickets.models.writes import Deployment, Dequeue, Dispatch, Enqueue, MarkReady, Merge, Receipt, Tag, Write
from tickets.pulls import updates
from tickets.queue import jobs
from tickets.runs import inbox


def record(db: Session, ticket: Ticket, gate: Gate, deploy: DeployContent, write: Write, receipt: Receipt) -> None:
    match write:
        case MarkReady():
            outbox.perform(db, ticket, Enqueue() if deploy.uses_queue else Merge(), gate)
        case Merge():
            merged(db, ticket, gate, deploy, receipt.ref)
        case Enqueue() if gate.state.is_passed:
            jobs.ask(db, ticket, JobKind.WATCH_QUEUE, gate.id)
        case Enqueue():
            outbox.perform(db, ticket, Dequeue(), gate)  # it was withdrawn while it was on its way
        case Dequeue() if receipt.ref:
            news = f"The queue merged #{deploy.pull} as {receipt.ref[:12]} before it could be taken out."
            _announce(db, ticket, f"{news} It is **not deployed**.")
            if ticket.pull == deploy.pull:
                updates.ended(db, ticket, merged=True, by="the merge queue")
        case Dequeue():
            _announce(db, ticket, f"#{deploy.pull} is out of the merge queue.")
        case Tag(commit=commit, tag=tag) if deploy.action and deploy.action.workflow:
            backup.start_deploy(db, ticket, Dispatch(commit=commit, tag=tag, workflow=deploy.action.workflow), gate)
        case Dispatch(commit=commit, workflow=workflow):
            _announce(db, ticket, f"{_merge_news(deploy, commit)}, and started `{workflow}` on that commit.")
        case Deployment(commit=commit, environment=environment):
            _announce(db, ticket, f"{_merge_news(deploy, commit)}, and created its deployment to `{environment}`.")


def merged(db: Session, ticket: Ticket, gate: Gate, deploy: DeployContent, commit: str) -> None:
    action = deploy.action
    if action is None:
        outbox.notify(db, ticket, f"{_merge_news(deploy, commit)}.")
    elif action.environment:
        backup.start_deploy(db, ticket, Deployment(commit=commit, environment=action.environment), gate)
    else:
        outbox.perform(db, ticket, Tag(commit=commit, tag=f"signalbox-deploy/{commit[:12]}"), gate)
    updates.forget_branch(db, ticket, f"{_merge_news(deploy, commit)}.")


def _merge_news(deploy: DeployContent, commit: str) -> str:
    return f"Merged #{deploy.pull} into `{deploy.base_branch}` as {commit[:12]}"


def _announce(db: Session, ticket: Ticket, news: str) -> None:
    outbox.notify(db, ticket, news)
    inbox.note(db, ticket, news, wakes=False)
