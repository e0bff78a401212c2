"""What a run looks up before each step, in one statement."""

from dataclasses import dataclass

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.orm import Session, aliased

from rules.scope import GateName
from tickets.approval import gates
from tickets.file_tables import InboxFile
from tickets.models.states import GateState
from tickets.models.tables import Gate, InboxMessage, Mandate, Run
from tickets.queue.leases import IS_PAUSED
from tickets.runs.mounts import PrivateReading


@dataclass(frozen=True)
class Outset:
    run: Run
    mandate: Mandate  # the one that governs
    plan: GateState | None  # of the latest
    is_paused: bool
    has_unread: bool
    has_files: bool  # that came with a message, and wait to be unpacked
    has_read_private: bool  # from another repository

    @property
    def may_edit(self) -> bool:
        return gates.lets_edit(self.mandate, self.plan)


_ANY = aliased(Mandate)
_NEWEST = select(func.max(_ANY.id)).where(_ANY.ticket_id == Run.ticket_id).correlate(Run).scalar_subquery()
_PLANS = select(Gate.state).where(Gate.ticket_id == Run.ticket_id, Gate.name == GateName.PLAN)
_OUTSET = (
    select(
        Run,
        Mandate,
        _PLANS.order_by(Gate.id.desc()).limit(1).scalar_subquery(),
        IS_PAUSED,
        exists().where(InboxMessage.ticket_id == Run.ticket_id, ~InboxMessage.is_read),
        exists().where(InboxFile.ticket_id == Run.ticket_id),
        exists().where(PrivateReading.ticket_id == Run.ticket_id),
    )
    .join_from(Run, Mandate, Mandate.id == _NEWEST)
    .where(Run.id == bindparam("run"))
)


def of_run(db: Session, run_id: int) -> Outset:
    return Outset(*db.execute(_OUTSET, {"run": run_id}).one())
