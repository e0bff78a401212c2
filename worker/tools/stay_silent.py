from sqlalchemy.orm import Session

from tickets import audit
from tickets.schema import Ticket
from worker.tools.base import Context, Outcome, Tool


class StaySilent(Tool):
    """End your turn without posting anything."""

    name = "stay_silent"

    async def run(self, context: Context) -> Outcome:
        return Outcome("Nothing was posted.", effect=_record, ends_turn=True)


def _record(db: Session, ticket: Ticket) -> None:
    audit.record(db, ticket, audit.WORKER, "turn.silent")
