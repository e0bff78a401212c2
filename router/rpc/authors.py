"""Shows a page, and marks its reader if anyone outside the team had a hand in it."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.github.polling.revisions import MAX_REVISIONS, histories
from router.routing.lookups import with_facts
from router.rpc import RpcResult
from router.rpc.passages import Passage, page_of, shown
from rules.access import Access
from rules.events import Actor
from rules.policy import Rule
from rules.repositories import repos_for_rights
from rules.sources import SLACK
from tickets.core import audit
from tickets.delivery import outbox
from tickets.models.tables import Outgoing, StoredEvent, Ticket
from tickets.models.writes import Notice, OpenThread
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
    ours = [each for each in page if each.key and await _is_us(router, each.author)]
    keys = {(each.key or "").partition(".")[0] for each in ours}  # a long post's parts are numbered
    if any(each.is_anybodys for each in page) or await router.ledger.read(_may_repeat_an_outsider, keys):
        return True
    authors = {each.author for each in page if each not in ours}
    authors |= {each for each in await _editors(router, ticket, page) if not await _is_us(router, each)}
    rule = await router.rule_of(ticket) or _WRITERS
    repos = repos_for_rights(None if outbox.is_local(ticket.repo) else ticket.repo, rule, router.policy)
    facts: dict[str, str] = {}

    async def judge() -> bool:
        return any(
            each is None or all(Access(router.policy, facts, repo, each).is_outsider(rule) for repo in repos)
            for each in authors
        )

    return await with_facts(router, facts, judge, tries=1)


async def _is_us(router: RouterDeps, actor: Actor | None) -> bool:
    if actor is None:
        return False
    own = await (router.slack.own_id() if actor.source == SLACK else router.github.login())
    return actor.login.lower() == own.lower()


async def _editors(router: RouterDeps, ticket: Ticket, page: Sequence[Passage]) -> set[Actor | None]:
    edited = sorted({each.edited for each in page if each.edited})
    if not (edited and ticket.repo):
        return set()
    told = await histories(router.github, ticket.repo, edited)
    if any(node not in told or len(told[node].revisions) >= MAX_REVISIONS for node in edited):
        return {None}
    return {revision.author for history in told.values() for revision in history.revisions}


def _may_repeat_an_outsider(db: Session, keys: set[str]) -> bool:
    """Our own words are as safe as the ticket that wrote them, or one ticket could launder text for the next."""
    rows = db.scalars(select(Outgoing).where(Outgoing.key.in_(keys))).all() if keys else ()
    for row in rows:
        cause = db.get(StoredEvent, row.write.event_id) if isinstance(row.write, OpenThread) else None
        ticket_id = row.ticket_id or (cause.ticket_id if cause else None)
        if db.get_one(Ticket, ticket_id).read_outsider if ticket_id else not isinstance(row.write, Notice):
            return True
    return len(rows) < len(keys)
