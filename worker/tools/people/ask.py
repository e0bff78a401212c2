"""Offered only to a ticket that takes follow-ups."""

from sqlalchemy.orm import Session

from tickets.core import audit
from tickets.delivery import replies
from tickets.models.tables import Ticket
from worker.tools.base import Prose, Tool, ToolContext
from worker.tools.outcome import Outcome


class Ask(Tool):
    """Ask the requester what you cannot find out. Ends your turn."""

    name = "ask"
    aliases = "ask_user ask_followup_question"
    is_for_lead = True
    question: Prose

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        return context.mandate.follows  # otherwise no answer could come back

    async def run(self, context: ToolContext) -> Outcome:
        def post(db: Session, ticket: Ticket) -> None:
            ticket.awaits_answer = True
            audit.record(db, ticket, audit.WORKER, "question.asked")
            replies.say(db, ticket, self.question, context.deps.timing)

        return Outcome("The question is posted.", effect=post, ends_turn=True)
