"""Fetching the messages that were written while no delivery could reach us."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog
from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from router.context import Router
from router.failures import TryLater
from router.feeds import Position, Reading
from router.slack import messages, reads
from router.slack.client import Identity, Json, Slack, TooManyPages, pages
from router.slack.errors import SlackRefused
from router.slack.names import parse_place, place_of, time_of, ts_of
from router.slack.payloads import Message
from rules.events import SLACK, Exposure, Place
from rules.policy import Action
from rules.validation import ANY_DM
from tickets.events import Arrival
from tickets.schema import Subscription, Ticket
from tickets.states import TicketState

log = structlog.get_logger()

# Read twice, because Slack's clock is not ours and a message can reach its history late.
_OVERLAP = timedelta(minutes=2)
# History lists a reply only as a note on its parent, so older messages are searched for such notes.
_PARENT_AGE, _MAX_PARENTS = timedelta(days=7), 600
_MAX_THREADS, _MAX_DONE_THREADS = 300, 10
_MAX_WAITS, _LONGEST_WAIT = 12, 120
_ENDED = (TicketState.DONE, TicketState.CANCELLED, TicketState.FAILED)


@dataclass
class SlackReader:
    router: Router
    seconds: float
    on_news: Callable[[Sequence[Arrival]], None] | None = None
    root: str = SLACK

    async def read(self, position: Position) -> Reading:
        patient = _Patient(self.router.slack)
        if position.name == self.root:
            return Reading(self.seconds, children=await self._conversations(patient))
        channel, _ = parse_place(position.name)
        since = max(position.since - _OVERLAP, position.floor)
        followed = await self.router.ledger.read(_followed_threads, position.name)
        try:
            found = await _written_since(patient, channel, since, followed)
        except SlackRefused as refusal:
            if refusal.code not in ("channel_not_found", "not_in_channel"):
                raise
            found = []  # the app was removed, and the root's next reading ends this feed
        me = await self.router.slack.identity()
        found = [message for message in found if not me.wrote(message)]
        exposure = await reads.exposure(self.router.slack, channel) if found else None
        arrivals = [arrival for message in found if (arrival := _arrival(message, channel, exposure, me))]
        return Reading(self.seconds, arrivals, on_news=self.on_news)

    async def _conversations(self, patient: "_Patient") -> list[str]:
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


@dataclass
class _Patient:
    """Waits rate limits out, because a reading that needs more calls than they allow could never end otherwise."""

    slack: Slack
    waits: int = 0

    async def read(self, method: str, /, **arguments: str | int | bool) -> Json:
        while True:
            try:
                return await self.slack.read(method, **arguments)
            except TryLater as error:
                self.waits += 1
                if error.after is None or error.after > _LONGEST_WAIT or self.waits > _MAX_WAITS:
                    raise
                await asyncio.sleep(error.after)


async def _written_since(patient: _Patient, channel: str, since: datetime, followed: list[str]) -> list[Json]:
    """Oldest first, and with those that were edited since."""
    found = await _history(patient, channel, since)
    stirred = [ts for ts, message in found.items() if time_of(message.get("latest_reply") or "0") >= since]
    threads = [*(ts for ts in followed if ts not in found), *sorted(stirred, key=lambda ts: ts not in followed)]
    if len(threads) > _MAX_THREADS:
        log.warning("feed.gap", feed=place_of(channel).thread, why=f"more than {_MAX_THREADS} threads have replies")
    for ts in threads[:_MAX_THREADS]:
        try:
            asked = {"channel": channel, "ts": ts, "oldest": ts_of(since)}
            async for page in pages(patient.read, "conversations.replies", "messages", **asked):
                found |= {message["ts"]: message for message in page}
        except SlackRefused as refusal:
            if refusal.code != "thread_not_found":
                raise
    fresh = (each for each in found.values() if time_of((each.get("edited") or each)["ts"]) >= since)
    return sorted(fresh, key=lambda message: time_of(message["ts"]))


async def _history(patient: _Patient, channel: str, since: datetime) -> dict[str, Json]:
    found: dict[str, Json] = {}
    # With `oldest` alone, Slack pages forwards from it. With both ends, it starts at the newest.
    span = {"oldest": ts_of(since - _PARENT_AGE), "latest": ts_of(clock.after(3600))}
    try:
        async with aclosing(pages(patient.read, "conversations.history", "messages", channel=channel, **span)) as read:
            async for page in read:
                found |= {message["ts"]: message for message in page}
                if sum(time_of(ts) < since for ts in found) >= _MAX_PARENTS:
                    break
    except TooManyPages as error:
        log.warning("feed.gap", feed=place_of(channel).thread, why=str(error))
    return found


def _arrival(message: Json, channel: str, exposure: Exposure | None, me: Identity) -> Arrival | None:
    try:
        parsed = Message.model_validate(message)
        event = messages.posted("message", parsed, channel, exposure, me.user)
    except (messages.NoEvent, ValidationError):
        return None
    version = parsed.edited.ts if parsed.edited else ""
    payload = json.dumps(message).encode()
    return Arrival(SLACK, f"history:{channel}:{parsed.ts}:{version}", event.kind, payload, event, event.sender.login)


def _followed_channels(db: Session) -> set[str]:
    threads = db.scalars(select(Subscription.thread).where(Subscription.thread.startswith(f"{SLACK}:")).distinct())
    return {parse_place(Place(thread=thread).audience)[0] for thread in threads}


def _followed_threads(db: Session, audience: str) -> list[str]:
    """Those of every unfinished ticket, and of the newest finished ones, which a follow-up would reopen."""
    here = select(Subscription.thread).join(Ticket).where(Subscription.thread.startswith(f"{audience}:"))
    unfinished = db.scalars(here.where(Ticket.state.not_in(_ENDED))).all()
    done = db.scalars(here.where(Ticket.state.in_(_ENDED)).order_by(Ticket.id.desc()).limit(_MAX_DONE_THREADS)).all()
    return [ts for thread in dict.fromkeys([*unfinished, *done]) if (ts := parse_place(thread)[1])]
