"""Offered unless `memory.enabled` is false. A fact about the sandbox lapses when the sandbox or the recipe changes."""

from sqlalchemy.orm import Session

from tickets.memory import facts
from tickets.memory.facts import ProposedFact
from tickets.models.tables import Ticket
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome

_CONFIDENCE = 0.7


class Remember(Tool):
    """Keep a lasting fact for later tickets, such as a convention or pitfall, in one standalone sentence."""

    name = "remember"
    fact: str
    about_sandbox: bool | None = None

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        return context.deps.config.memory.enabled

    async def run(self, context: ToolContext) -> Outcome:
        environment = await context.environment.setup.environment(context.environment.egress)
        proposed = ProposedFact(self.fact, _CONFIDENCE, is_of_environment=self.about_sandbox, environment=environment)

        def store(db: Session, ticket: Ticket) -> None:
            facts.add(db, ticket, proposed, context.deps.config.memory.caps)

        return Outcome("Remembered.", effect=store)
