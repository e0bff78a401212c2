"""Offered to the lead worker when it is asked on a pull request, or when the rule's `writes` has `review`."""

from functools import partial
from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

from adapters.redaction import is_masked, redact
from adapters.text import counted, one_line, storable
from tickets.db.ledger import Refusal
from tickets.delivery import write_permissions
from tickets.models.repo_writes import LineComment, Review
from tickets.pulls import reviews
from tickets.queue.rpc_requests import Comparison, FindHunks, Hunks
from worker.rpc import call_router
from worker.tools.base import Offer, Prose, Tool, ToolContext
from worker.tools.outcome import Outcome
from worker.tools.repos import writes
from worker.tools.repos.writes import Number

# GitHub may want it all in one body of 65,536 characters, and defusing lengthens it.
MAX_CHARS = 24_000
"""Posts: a review, with its comments."""


class Comment(BaseModel):
    path: str
    line: PositiveInt
    start_line: PositiveInt | None = None
    side: Literal["new", "old"] = "new"
    body: Prose
    suggestion: str | None = None

    def stored(self) -> LineComment:
        """Raises Refusal."""
        first, last = sorted((self.start_line or self.line, self.line))
        code = None if self.suggestion is None else self.suggestion.removesuffix("\n")
        if code is not None and self.side == "old":
            raise Refusal("A suggestion can replace only lines on the new side.")
        if code and storable(redact(code)) != code:
            raise Refusal("A suggestion holds what looks like a credential, or is not text. Describe it in words.")
        if code and is_masked(code):
            raise Refusal("A suggestion would commit the mask that you are shown for a secret. Describe it in words.")
        path, body = storable(self.path.removeprefix("./")), storable(redact(self.body))
        if not path.isprintable():
            path = one_line(path, len(path))
        return LineComment(
            path=path, first=first, last=last, is_on_old_side=self.side == "old", body=body, suggestion=code
        )


class ReviewTool(Tool):
    """If asked to review: post it as your whole reply, after look(diff). It never approves. `suggestion` replaces
    `start_line` to `line`."""

    name = "review"
    summary: Prose
    comments: list[Comment] = Field([], max_length=30)
    number: Number | None = None

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        ticket, mandate, policy = context.ticket, context.mandate, context.deps.policy
        has_pull = ticket.origin_pull is not None or write_permissions.may_choose_issue(ticket, mandate, policy)
        is_ordered = has_pull and writes.allowed(context).review
        is_offered = is_ordered or write_permissions.may_review_as_reply(ticket, mandate.rule, policy)
        return [writes.offer(cls, context)] if is_offered else []

    async def run(self, context: ToolContext) -> Outcome:
        deps, ticket = context.deps, context.ticket
        if (number := self.number or ticket.origin_pull) is None:
            raise Refusal("Say which pull request, in `number`.")
        if (compared := await deps.ledger.read(reviews.compared, ticket.id, number)) is None:
            raise Refusal(f"First read #{number} as it is now, with look(diff). A review is of the head that you read.")
        comments = list(dict.fromkeys(each.stored() for each in self.comments))
        inline = await _in_diff(comments, compared, context)
        review = Review(
            place=write_permissions.place_for(ticket, number),
            head=compared.head,
            request=await deps.ledger.read(reviews.current_request, ticket.id),
            summary=storable(redact(self.summary)),
            inline=inline,
            outside_diff=tuple(each for each in comments if each not in inline),
        )
        if len(review.words) > MAX_CHARS:
            raise Refusal(f"It has {len(review.words):,} characters. Keep what matters most, within {MAX_CHARS:,}.")
        moved = len(review.outside_diff)
        news = f" Its summary took {counted(moved, 'comment')} on lines that are not in the diff." if moved else ""
        return Outcome(
            writes.news_of(review, context) + news,
            effect=partial(reviews.submit, review=review, policy=deps.policy, timing=deps.timing),
            ends_turn=review.place.thread == ticket.reply_to.thread,  # whoever asked elsewhere is still owed a word
        )


async def _in_diff(comments: list[LineComment], compared: Comparison, context: ToolContext) -> tuple[LineComment, ...]:
    if not comments:
        return ()
    request = FindHunks(compared=compared, paths=tuple({each.path for each in comments}))
    hunks: Hunks = await call_router(context.deps.ledger, context.ticket, request)
    return tuple(
        each
        for each in comments
        for first, last in (hunks.old if each.is_on_old_side else hunks.new).get(each.path, ())
        if first <= each.first and each.last <= last
    )
