"""What waits for a person, together with what they need to read before they decide."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.console.pages import approval
from router.console.pages.approval import Proposal
from tickets.models.tables import Gate
from tickets.reports.need_items import Need


@dataclass(frozen=True)
class Decision:
    need: Need
    proposal: Proposal | None


def of_needs(db: Session, needs: Sequence[Need]) -> list[Decision]:
    gates = db.scalars(select(Gate).where(Gate.id.in_([need.gate_id for need in needs if need.gate_id]))).all()
    by_gate: dict[int | None, Proposal] = {each.gate.id: each for each in approval.of_gates(db, gates)}
    return [Decision(need, by_gate.get(need.gate_id)) for need in needs]
