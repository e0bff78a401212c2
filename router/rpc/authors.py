"""Shows a page, and marks its reader if anyone outside the team had a hand in it."""

import asyncio
from collections.abc import Sequence

from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.github.passages import with_editors
from router.passages import Passage, shown
from router.routing.lookups import with_facts
from router.routing.outsiders import hands_in, is_outsider
from router.rpc import RpcResult
from router.rpc.passages import page_of
from rules.access import Access
from rules.policy import Rule
from tickets.core import audit
from tickets.delivery import outbox
from tickets.models.tables import Ticket
from tickets.queue.rpc_requests import Comparison, Page, Paged

_WRITERS = Rule(name="writers", senders=())  # for the operator's own tickets


async def present(
    router: RouterDeps,
    ticket: Ticket,
    question: Paged,
    passages: Sequence[Passage],
    *notes: str | None,
    compared: Comparison | None = None,
) -> RpcResult:
    """`notes` are Signalbox's own words, so they must hold nobody else's."""
    page, position = await asyncio.to_thread(page_of, passages, question.page, question.room)
    quotes = (shown(each, router.policy.called(each.author.login) if each.author else None) for each in page)
    said = " ".join(filter(None, (*notes, position)))
    answer = Page(text="\n".join([*([f"[signalbox] {said}"] if said else []), *quotes]), compared=compared)
    if ticket.read_outsider or not await _has_outsider(router, ticket, page):
        return RpcResult(answer)

    def mark(db: Session, now: Ticket) -> None:
        now.read_outsider = True
        audit.record(db, now, audit.ROUTER, "outsider.read", what=question.kind, number=getattr(question, "number", ""))

    return RpcResult(answer, mark)


async def _has_outsider(router: RouterDeps, ticket: Ticket, page: Sequence[Passage]) -> bool:
    if ticket.repo and any(each.edited for each in page):
        page = await with_editors(router.github, ticket.repo, page)
    hands = {hand for each in await hands_in(router, page) for hand in each}
    if None in hands:
        return True
    rule, repo = await router.rule_of(ticket) or _WRITERS, None if outbox.is_local(ticket.repo) else ticket.repo
    facts: dict[str, str] = {}

    async def judge() -> bool:
        return any(is_outsider(Access(router.policy, facts, repo, hand), rule) for hand in filter(None, hands))

    return await with_facts(router, facts, judge, tries=1)
