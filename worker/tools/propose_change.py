from typing import Annotated

from pydantic import Field, StringConstraints
from sqlalchemy.orm import Session

from adapters.text import one_line
from rules.scope import Scope
from tickets import snapshots
from tickets.ledger import Refusal
from tickets.schema import Ticket
from worker.outcome import Outcome
from worker.tools.base import Context, Tool

_TITLE_CHARS = 200


class ProposeChange(Tool):
    """Propose all edits as one commit. `title` and `body` are its message and the pull request's text, so in a
    revision cover all of it. Ends your turn."""

    name = "propose_change"
    is_for_lead = True
    needs = Scope.CHANGE
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=_TITLE_CHARS)]
    body: str = Field(max_length=8_000)

    async def run(self, context: Context) -> Outcome:
        context.require_writable()
        edits = await context.bench.proposal()
        if edits.bundle is None and not (context.ticket.checkout and context.ticket.checkout.merges):
            raise Refusal("Nothing in the checkout has changed, so there is nothing to propose.")

        def propose(db: Session, ticket: Ticket) -> None:
            snapshots.propose(db, ticket, edits, one_line(self.title, _TITLE_CHARS), self.body.strip())

        return Outcome("The change is proposed, not yet pushed. You will be told more.", effect=propose, ends_turn=True)
