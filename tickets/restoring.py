"""Making a restored ledger wary. The one that was lost went on after the backup, and nobody knows what it did."""

import secrets

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from adapters import clock
from rules.scope import GateName
from tickets.admin import tokens
from tickets.approval import gates
from tickets.core import audit
from tickets.delivery import outbox
from tickets.models.records import OPERATOR
from tickets.models.states import UNFINISHED, WriteState
from tickets.models.tables import Feed, Gate, LiveRule, Outgoing, Ticket
from tickets.models.writes import Deployment, Dispatch
from tickets.queue import pause
from tickets.runs import snapshots

_RESTORED = "ticket.restored"


def take_care(db: Session) -> list[str]:
    """Returns the names of the unfinished tickets."""
    db.execute(update(Outgoing).where(Outgoing.state == WriteState.PENDING).values(state=WriteState.SENDING))
    db.execute(update(Outgoing).where(Outgoing.state == WriteState.FAILED).values(was_uncertain=True))
    # Whatever was asked until now may have been answered.
    db.execute(update(LiveRule).values(since=clock.now()))
    db.execute(update(Feed).values(started_at=clock.now(), cursor=None))
    tokens.end_sessions(db)
    _disown_workspaces(db)
    pause.begin(db, by=OPERATOR.login, why="restored from a backup")
    unfinished = db.scalars(select(Ticket).where(Ticket.state.in_(UNFINISHED)).order_by(Ticket.id)).all()
    for ticket in unfinished:
        deploy = gates.latest(db, ticket.id, GateName.DEPLOY)
        in_doubt = deploy.digest if deploy and deploy.state.is_passed else None
        audit.record(db, ticket, OPERATOR.login, _RESTORED, deploy=in_doubt)
    return [ticket.name for ticket in unfinished]


def _disown_workspaces(db: Session) -> None:
    """Any disk may hold edits that the transcripts know nothing of, so each ticket starts from its snapshot."""
    for ticket_id in db.scalars(select(Ticket.id)).all():
        record = snapshots.record_of(db, ticket_id)
        record.nonce = secrets.token_hex(12)
        db.add(record)
    db.execute(update(Ticket).values(epoch=Ticket.epoch + 1))  # a first turn would take no notice of the nonce


def start_deploy(db: Session, ticket: Ticket, write: Dispatch | Deployment, gate: Gate) -> None:
    """Under an approval from before a restore it begins with a look-up, although its row is new."""
    restores = (entry for entry in audit.trail(db, ticket.id) if entry.action == _RESTORED)
    is_in_doubt = any(entry.details.get("deploy") == gate.digest for entry in restores)
    outbox.perform(db, ticket, write, gate)
    if is_in_doubt:
        outbox.send_again(db, outbox.unsent_gated(db, ticket.id)[-1], look_first=True)
