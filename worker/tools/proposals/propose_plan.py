"""Shown only to a ticket that has the plan gate."""

from sqlalchemy.orm import Session

from rules.scope import GateName, Scope
from tickets.approval import gates
from tickets.models.records import PlanContent
from tickets.models.tables import Ticket
from tickets.queue import jobs
from worker.tools.base import Prose, Tool, ToolContext
from worker.tools.outcome import Outcome


class ProposePlan(Tool):
    """Ask for approval of what you will change and how you will test it. Ends your turn.
    A new plan makes the checkout read-only again."""

    name = "propose_plan"
    is_for_lead = True
    needs = Scope.CHANGE
    plan: Prose

    @classmethod
    def is_usable(cls, context: ToolContext) -> bool:
        return GateName.PLAN in context.mandate.gates

    async def run(self, context: ToolContext) -> Outcome:
        if GateName.PLAN not in context.mandate.gates:
            return Outcome("This ticket needs no plan approval. Go ahead.")

        def request(db: Session, ticket: Ticket) -> None:
            jobs.drop(db, ticket.id, *jobs.PREPARING)
            gates.request(db, ticket, PlanContent(text=self.plan), context.deps.timing)

        return Outcome("The plan is posted. You will be told what is decided.", effect=request, ends_turn=True)
