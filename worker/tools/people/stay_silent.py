from sqlalchemy.orm import Session

from tickets.core import audit
from tickets.models.tables import Ticket
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome


class StaySilent(Tool):
    """End your turn, posting nothing."""

    name = "stay_silent"
    is_for_lead = True

    async def run(self, context: ToolContext) -> Outcome:
        return Outcome("Nothing was posted.", effect=_record, ends_turn=True)


def _record(db: Session, ticket: Ticket) -> None:
    audit.record(db, ticket, audit.WORKER, "turn.silent")
