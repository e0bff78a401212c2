"""The Slack thread that a ticket came from."""

import asyncio
from contextlib import aclosing, suppress

from pydantic import ValidationError
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.github import reads
from router.rpc import RpcResult
from router.rpc.authors import present
from router.rpc.issues import capped
from router.rpc.passages import MAX_ITEMS, Passage
from router.slack import messages
from router.slack.api.client import Identity, Json, pages
from router.slack.names import parse_place
from router.slack.payloads import Message
from rules.events import Actor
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
    passages = await asyncio.to_thread(_passages, listed, channel, me)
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


def _passages(listed: list[Json], channel: str, me: Identity) -> list[Passage]:
    passages = []
    for message in listed:
        with suppress(messages.NoEvent, ValidationError):  # Slack's own notes, such as who joined
            passages.append(_passage(message, channel, me))
    return passages


def _passage(message: Json, channel: str, me: Identity) -> Passage:
    event = messages.posted("message", Message.model_validate(message), channel, None, me.user)
    files = ", ".join(file.name for file in event.files)
    about = {"at": event.occurred_at.isoformat(timespec="seconds"), "files": files}
    text = "\n\n".join(filter(None, (event.text, event.context)))
    match message.get("metadata"):
        case {"event_payload": {"key": str(key)}} if me.wrote(message):
            return Passage(text, Actor(source=SLACK, id=me.user, login=me.user, is_bot=True), about, key)
    return Passage(text, event.sender, about, is_anybodys=bool(event.context))  # a forwarded message can be anybody's
