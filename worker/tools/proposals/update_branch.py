"""Shown once the checkout is writable, to a ticket that has a pull request or was asked on one."""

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
    """If asked to update the branch or resolve conflicts: merge the base in. Ends your turn."""

    name = "update_branch"
    is_for_lead = True
    needs = Scope.CHANGE

    @classmethod
    def is_usable(cls, context: ToolContext) -> bool:
        return context.environment.writable and _has_pull(context.ticket)

    async def run(self, context: ToolContext) -> Outcome:
        context.require_writable()
        return Outcome("The base is being fetched. You will be told more.", effect=_request, ends_turn=True)


def _has_pull(ticket: Ticket) -> bool:
    return ticket.pull is not None or ticket.is_guest


def _request(db: Session, ticket: Ticket) -> None:
    if not _has_pull(ticket):
        raise Refusal("This ticket has no open pull request, so there is no branch to update.")
    if conflicts.has_work_in_progress(db, ticket):
        raise Refusal("Your last request is still under way. Call this once you are told how it went.")
    jobs.ask(db, ticket, JobKind.UPDATE_BRANCH)
