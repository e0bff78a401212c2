"""Offered to the lead worker when the rule's `writes` has `create_issue`. A ticket can open 3 issues."""

from typing import Annotated

from pydantic import StringConstraints

from adapters.redaction import redact
from adapters.text import one_line, storable
from rules.events import Place
from rules.sources import GITHUB
from tickets.models.repo_writes import CreateIssue
from worker.tools.base import Offer, Prose, Tool, ToolContext
from worker.tools.outcome import Outcome
from worker.tools.repos import writes


class CreateIssueTool(Tool):
    """Open an issue in this repository. First look for one that says the same."""

    name = "create_issue"
    argument_aliases = ("body: description",)
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    body: Prose

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        return [writes.offer(cls, context)] if writes.allowed(context).create_issue else []

    async def run(self, context: ToolContext) -> Outcome:
        place = Place(thread=f"{GITHUB}:{context.ticket.repo}".lower())
        title, body = (storable(redact(text)) for text in (self.title, self.body))
        return writes.queue(CreateIssue(place=place, title=one_line(title, 200), body=body), context)
