"""The Slack thread that a ticket came from."""

import asyncio
from contextlib import aclosing

from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.github import reads
from router.passages import MAX_ITEMS
from router.rpc import RpcResult
from router.rpc.authors import present
from router.rpc.issues import capped
from router.slack.api.client import Json, pages
from router.slack.names import parse_place
from router.slack.passages import passages_of
from rules.sources import SLACK
from tickets.db.ledger import Refusal
from tickets.intake import subscriptions
from tickets.models.tables import Ticket
from tickets.queue.rpc_requests import ReadSlackThread
from tickets.runs import mounts


async def read_slack_thread(router: RouterDeps, ticket: Ticket, question: ReadSlackThread) -> RpcResult:
    channel, ts = parse_place(ticket.thread)
    if ticket.source != SLACK or ts is None:
        raise Refusal("This ticket did not come from Slack.")
    found: dict[str, Json] = {}  # each page repeats the thread's first message
    asked: dict[str, str | bool] = {"channel": channel, "ts": ts, "include_all_metadata": True}
    async with aclosing(pages(router.slack.read, "conversations.replies", "messages", **asked)) as read:
        async for page in read:
            found |= {message["ts"]: message for message in page}
            if len(found) >= MAX_ITEMS:
                break
    me, listed = await router.slack.identity(), [*found.values()][:MAX_ITEMS]
    passages = await asyncio.to_thread(passages_of, listed, channel, me)
    shown = await present(router, ticket, question, passages, capped(listed, "messages"))
    return await _with_inheritance(router, ticket, shown)


async def _with_inheritance(router: RouterDeps, ticket: Ticket, shown: RpcResult) -> RpcResult:
    """The thread holds other tickets' replies, plans and diffs, which may come from a private repository."""
    others = [each for each in await router.ledger.read(subscriptions.followers, ticket.thread) if each.id != ticket.id]
    repos = {(each.repo or "").lower() for each in others} - {"", (ticket.repo or "").lower()}
    private = {repo for repo in repos if not (await reads.repository(router.github, repo)).is_public}

    def mark(db: Session, reader: Ticket) -> None:
        if shown.mark:
            shown.mark(db, reader)
        for each in others:
            mounts.inherit(db, reader, each, is_its_repo_private=(each.repo or "").lower() in private)

    return RpcResult(shown.answer, mark)
