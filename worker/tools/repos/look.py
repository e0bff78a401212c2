"""Reads the ticket's own repository on GitHub, and its Slack thread. The router does the reading, a page at a time."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import Field

from rules.sources import SLACK
from tickets.db.ledger import Refusal
from tickets.delivery import write_permissions
from tickets.pulls import reviews
from tickets.queue import rpc_requests
from tickets.queue.rpc_requests import Paged
from worker.rpc import call_router
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome

_NUMBERED = {"issue": rpc_requests.ReadIssue, "reviews": rpc_requests.ReadReviews, "checks": rpc_requests.ReadChecks}
_ON_GITHUB = "Read issues and PRs. `query` searches issues, or is a diff's path."
_ON_SLACK = "`thread` is your Slack thread."


class Look(Tool):
    name = "look"
    what: Literal["issue", "issues", "diff", "reviews", "checks", "thread"]
    number: int | None = Field(None, ge=1, lt=2**31)
    query: str = Field("", max_length=250)
    page: int = Field(1, ge=1)

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        """Only with what this ticket can read, and without the limits, which a refusal states."""
        on_github, on_slack = write_permissions.is_on_github(context.ticket), context.ticket.source == SLACK
        kinds = [*(["issue", "issues", "diff", "reviews", "checks"] * on_github), *(["thread"] * on_slack)]
        fields = {"number": {"type": "integer"}, "query": {"type": "string"}} if on_github else {}
        parameters = deepcopy(cls.spec().parameters)
        parameters["properties"] = {"what": {"type": "string", "enum": kinds}, **fields, "page": {"type": "integer"}}
        description = " ".join([_ON_GITHUB] * on_github + [_ON_SLACK] * on_slack)
        return [Offer(replace(cls.spec(), description=description, parameters=parameters), cls.call)] if kinds else []

    async def run(self, context: ToolContext) -> Outcome:
        request = await self._request(context)
        page = await call_router(context.deps.ledger, context.ticket, request)
        if isinstance(request, rpc_requests.ReadDiff) and page.compared:
            return Outcome(page.text, effect=partial(reviews.note_read, pull=request.number, commits=page.compared))
        return Outcome(page.text)

    async def _request(self, context: ToolContext) -> Paged:
        ticket, page, room = context.ticket, self.page, context.room
        if self.what == "thread":
            return rpc_requests.ReadSlackThread(page=page, room=room)
        if self.what == "issues":
            return rpc_requests.FindIssues(page=page, room=room, query=self.query)
        own = write_permissions.own_number(ticket) if self.what == "issue" else ticket.origin_pull
        if (number := self.number or own or ticket.pull) is None:
            raise Refusal("Say which one, in `number`.")
        if self.what != "diff":
            return _NUMBERED[self.what](page=page, room=room, number=number)
        compared = await context.deps.ledger.read(reviews.compared, ticket.id, number)
        return rpc_requests.ReadDiff(page=page, room=room, number=number, path=self.query, compared=compared)
