"""Offered to the lead worker when the rule's `writes` lists labels. A ticket can call it 30 times."""

from pydantic import Field

from rules.write_permissions import Label
from tickets.delivery import write_permissions
from tickets.models.repo_writes import AddLabels
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome
from worker.tools.repos import writes
from worker.tools.repos.writes import Number


class AddLabelsTool(Tool):
    """Label the issue or pull request."""

    name = "add_labels"
    labels: list[Label] = Field(min_length=1, max_length=10)
    number: Number | None = None

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        listed = writes.allowed(context).labels
        return [writes.offer(cls, context, f"Only these: {', '.join(listed)}")] if listed else []

    async def run(self, context: ToolContext) -> Outcome:
        allowed = writes.allowed(context)
        labels = tuple(dict.fromkeys(allowed.label(each) or each for each in self.labels))
        place = write_permissions.place_for(context.ticket, self.number)
        return writes.queue(AddLabels(place=place, labels=labels), context)
