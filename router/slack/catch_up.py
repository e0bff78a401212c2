"""Fetching the messages that were written while no delivery could reach us."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from router.slack import messages, reads
from router.slack.api.client import Identity, Json, pages
from router.slack.api.errors import SlackRefused
from router.slack.dependencies import SlackDeps
from router.slack.events import as_stored
from router.slack.history import RateLimitedReader, replies, written_since
from router.slack.names import parse_place, place_of, ts_of
from router.slack.payloads import Message
from router.source import PollPosition, PollResult
from rules.events import Exposure
from rules.policy import Action
from rules.sources import SLACK
from rules.text.heuristics import apparent_command
from rules.validation import ANY_DM
from tickets.intake import polled
from tickets.intake.events import Arrival
from tickets.models.states import ENDED
from tickets.models.tables import Subscription, Ticket

# Read twice, because Slack's clock is not ours and a message can reach its history late.
_OVERLAP = timedelta(minutes=2)
_MAX_DONE_THREADS = 10
_REMOVED = ("channel_not_found", "not_in_channel")
_NEWEST_BESIDE = 200


@dataclass
class SlackPoller:
    router: SlackDeps
    seconds: float
    on_news: Callable[[Sequence[Arrival]], None] | None = None
    root: str = SLACK

    async def read(self, position: PollPosition) -> PollResult:
        patient = RateLimitedReader(self.router.slack)
        if position.name == self.root:
            return PollResult(self.seconds, children=await self._conversations(patient))
        channel, _ = parse_place(position.name)
        since = max(position.since - _OVERLAP, position.floor)
        # Each old thread costs a call, so finished ones are read only when something is likely to have been missed.
        finished = _MAX_DONE_THREADS if position.is_behind else 0
        followed = await self.router.ledger.read(_followed_threads, position.name, finished)
        try:
            found = await written_since(patient, channel, since, followed)
        except SlackRefused as refusal:
            if refusal.code not in _REMOVED:
                raise
            found = []  # the app was removed, and the root's next reading ends this feed
        me = await self.router.slack.identity()
        found = [message for message in found if not me.wrote(message)]
        exposure = await reads.exposure(self.router.slack, channel) if found else None
        read = await asyncio.to_thread(_read, found, channel, exposure, me) if found else []
        return PollResult(self.seconds, [arrival for _, arrival in read], on_news=self.on_news)

    async def _conversations(self, patient: RateLimitedReader) -> list[str]:
        """Those where a rule could allow something, or a ticket follows a thread."""
        rules = [rule for rule in self.router.policy.rules if rule.applies_to(SLACK) and rule.action is not Action.DROP]
        is_any = any(rule.channels is None for rule in rules)
        named = {channel for rule in rules for channel in rule.channels or ()}
        named |= await self.router.ledger.read(_followed_channels)
        kinds = "public_channel,private_channel,mpim,im"
        return [
            place_of(each["id"]).thread
            async for page in pages(patient.read, "users.conversations", "channels", types=kinds, exclude_archived=True)
            for each in page
            if not each.get("is_user_deleted")
            and (is_any or each["id"] in named or (each.get("is_im") and ANY_DM in named))
        ]


async def written_in(router: SlackDeps, thread: str, since: datetime) -> list[Arrival]:
    """One thread's messages that the ledger may lack, and the commands beside it: `stop T-7`, or `stop` in a DM."""
    slack, (channel, ts) = router.slack, parse_place(thread)
    assert ts
    me = await slack.identity()
    # With both ends, Slack starts at the newest.
    span = {"oldest": ts_of(since), "latest": ts_of(clock.after(3600))}
    try:
        within, beside = await asyncio.gather(
            replies(slack.read, channel, ts, since),
            slack.read("conversations.history", channel=channel, limit=_NEWEST_BESIDE, **span),
        )
        theirs = [message for message in (*within, *(beside.get("messages") or ())) if not me.wrote(message)]
        said = [
            (message, arrival.event)
            for message, arrival in await asyncio.to_thread(_read, theirs, channel, None, me)
            if arrival.event and (arrival.event.thread == thread or apparent_command(arrival.event))
        ]
        known = await router.ledger.read(polled.last_forms, [event.key for _, event in said])
        found = [
            message
            for message, event in said
            if event.edited_at or (event.key not in known and event.occurred_at >= since)
        ]
        exposure = await reads.exposure(slack, channel) if found else None
    except SlackRefused as refusal:
        if refusal.code not in _REMOVED:
            raise
        return []
    return [arrival for _, arrival in await asyncio.to_thread(_read, found, channel, exposure, me)]


def _read(found: list[Json], channel: str, exposure: Exposure | None, me: Identity) -> list[tuple[Json, Arrival]]:
    """Off the event loop, which hundreds of long messages would hold up."""
    return [(message, arrival) for message in found if (arrival := _arrival(message, channel, exposure, me))]


def _arrival(message: Json, channel: str, exposure: Exposure | None, me: Identity) -> Arrival | None:
    try:
        parsed = Message.model_validate(message)
        event = messages.posted("message", parsed, channel, exposure, me.user)
    except (messages.NoEvent, ValidationError):
        return None
    version = parsed.edited.ts if parsed.edited else ""
    payload = as_stored(message)
    return Arrival(SLACK, f"history:{channel}:{parsed.ts}:{version}", event.kind, payload, event, event.sender.login)


def _followed_channels(db: Session) -> set[str]:
    threads = db.scalars(select(Subscription.thread).where(Subscription.thread.startswith(f"{SLACK}:")).distinct())
    return {parse_place(thread)[0] for thread in threads}


def _followed_threads(db: Session, audience: str, finished: int) -> list[str]:
    """Those of every unfinished ticket, and of the newest finished ones, which a follow-up would reopen."""
    here = select(Subscription.thread).join(Ticket).where(Subscription.thread.startswith(f"{audience}:"))
    unfinished = db.scalars(here.where(Ticket.state.not_in(ENDED))).all()
    done = db.scalars(here.where(Ticket.state.in_(ENDED)).order_by(Ticket.id.desc()).limit(finished)).all()
    return [ts for thread in dict.fromkeys([*unfinished, *done]) if (ts := parse_place(thread)[1])]
