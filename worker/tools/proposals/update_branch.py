"""Offered only to a ticket that has a pull request, or was asked on one."""

from sqlalchemy.orm import Session

from rules.scope import Scope
from tickets.db.ledger import Refusal
from tickets.models.states import JobKind
from tickets.models.tables import Ticket
from tickets.pulls import conflicts
from tickets.queue import jobs
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome


class UpdateBranch(Tool):
    """Merge the base in, if asked to resolve conflicts or update the branch. Ends your turn."""

    name = "update_branch"
    is_for_lead = True
    needs = Scope.CHANGE

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        return super().is_offered(context) and (context.ticket.pull is not None or context.ticket.is_guest)

    async def run(self, context: ToolContext) -> Outcome:
        context.require_writable()
        return Outcome("The base is being fetched. You will be told more.", effect=_request, ends_turn=True)


def _request(db: Session, ticket: Ticket) -> None:
    if conflicts.has_work_in_progress(db, ticket):
        raise Refusal("Your last request is still under way. Call this once you are told how it went.")
    jobs.ask(db, ticket, JobKind.UPDATE_BRANCH)
