"""Offered to the lead worker when the rule's `writes` has `assign`. A ticket can call it 10 times."""

import re

from pydantic import Field

from tickets.db.ledger import Refusal
from tickets.delivery import write_permissions
from tickets.models.repo_writes import Assign
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome
from worker.tools.repos import writes
from worker.tools.repos.writes import Number


class AssignTool(Tool):
    """Assign people to the issue or pull request, by their GitHub logins."""

    name = "assign"
    logins: list[str] = Field(min_length=1, max_length=10)  # GitHub's limit
    number: Number | None = None

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        whom = writes.allowed(context).assign
        only = "" if isinstance(whom, bool) else f"Only these: {', '.join(whom)}"
        return [writes.offer(cls, context, only)] if whom else []

    async def run(self, context: ToolContext) -> Outcome:
        logins = tuple(dict.fromkeys(each.strip().removeprefix("@").lower() for each in self.logins))
        if not all(re.fullmatch(r"[a-z0-9][\w-]{0,38}", each, re.ASCII) for each in logins):
            raise Refusal("Give each person's GitHub login. A team cannot be assigned.")
        return writes.queue(
            Assign(place=write_permissions.place_for(context.ticket, self.number), logins=logins), context
        )
