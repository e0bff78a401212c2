"""Tells new text from edited text, and both from what is old or already stored."""

import asyncio
import hashlib
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

from adapters import clock
from adapters.text import storable
from router.github.dependencies import GitHubDeps
from router.github.payloads import User, actor_of
from router.github.polling.items import PolledItem
from router.github.polling.lists import Item
from router.github.polling.revisions import History, histories
from router.http.intake import off_the_loop
from rules.events import Event, Form
from rules.text.mentions import mentions
from tickets.intake import polled


async def with_edits(
    router: GitHubDeps, repo: str, texts: Sequence[PolledItem], happenings: Sequence[Item], floor: datetime
) -> list[PolledItem]:
    stored = await router.ledger.read(polled.last_forms, [each.event.key for each in texts])
    unseen = [
        (each, before)
        for each in texts
        for before in [stored.get(each.event.key)]
        if (before.text != each.event.text if before else (_touched_at(each) or each.event.occurred_at) >= floor)
    ]
    doubtful = [each.item.get("node_id") for each, before in unseen if before or _touched_at(each)]
    told = await histories(router.github, repo, [node_id for node_id in doubtful if node_id])
    found = []
    for each, before in unseen:
        history = told.get(each.item.get("node_id", "")) or History(edited_at=_touched_at(each), revisions=[])
        if before and (history.edited_at is None or history.edited_at < before.occurred_at):
            # It does read differently, and a new title leaves no revision.
            history = History(edited_at=_touched_at(each) or clock.now(), revisions=[])
        event, name = each.event, router.policy.name
        if history.edited_at:  # every revision may have to be parsed
            event = await asyncio.to_thread(_as_edited, event, history, name, floor)
        version = hashlib.sha256(f"{event.edited_at}{event.text}".encode()).hexdigest()[:12]
        if asked := await off_the_loop(len(event.text), _as_asked, event, before, happenings, name):
            found.append(each.read_as(asked, version))
    return found


def _touched_at(polled_item: PolledItem) -> datetime | None:
    """When it may have been edited. A review has no date for that, so any review may have been."""
    item = polled_item.item
    if "updated_at" not in item:
        return polled_item.event.occurred_at
    return None if item["updated_at"] <= item["created_at"] else datetime.fromisoformat(item["updated_at"])


def _as_edited(event: Event, history: History, name: str, floor: datetime) -> Event:
    changes: dict[str, object] = {"edited_at": history.edited_at}
    if mentioning := list(takewhile(lambda each: mentions(each.text or "", name), history.revisions)):
        # Whoever put the mention there is the one who asks, and never in words that someone else added later.
        asking = mentioning[-1]
        own = list(takewhile(lambda each: each.author == asking.author, reversed(mentioning)))[-1]
        changes["sender"] = asking.author or event.sender
        if own is not mentioning[0]:
            changes |= _reading(event, own.text or "")
    old = next((each.text for each in history.revisions if each.at < floor), None)
    if event.occurred_at < floor and old is not None:  # the text is history, but its edit need not be
        changes |= {"form": Form.EDIT, "text_before": _reading(event, old)["text"], "occurred_at": history.edited_at}
    return event.model_copy(update=changes)


def _reading(event: Event, body: str) -> dict[str, object]:
    """The fields that would differ with another body."""
    body = storable(body)
    if event.subject is None or not event.kind.endswith(".opened"):
        return {"text": body}
    subject = event.subject.model_copy(update={"body": body})
    return {"text": f"{subject.title}\n\n{body}".strip(), "subject": subject}


def _as_asked(event: Event, before: Event | None, happenings: Sequence[Item], name: str) -> Event | None:
    """With the title that its asker saw, or from whoever put the mention in the title. None if nobody can say who.

    A new title leaves no revision, and anyone with triage rights can write one. The list of events says who did.
    """
    subject = event.subject
    if subject is None or not event.kind.endswith(".opened") or (before and mentions(before.text, name)):
        return event
    renames = [each for each in happenings if each["event"] == "renamed" and _number(each) == subject.number]
    if not mentions(event.text, name):
        return event
    first_title = renames[0]["rename"]["from"] if renames else subject.title
    if mentions(subject.body, name) or (before is None and mentions(first_title, name)):
        return _titled(event, first_title)
    adding = next((each for each in renames if mentions(each["rename"]["to"], name)), None)
    if adding is None or not adding.get("actor") or mentions(adding["rename"]["from"], name):
        return None
    sender = actor_of(User.model_validate(adding["actor"]))
    asked = {"sender": sender, "author": None if sender == event.sender else event.sender}
    return _titled(event, adding["rename"]["to"]).model_copy(update=asked)


def _number(happening: Item) -> int | None:
    return int(happening["issue"]["number"]) if happening.get("issue") else None


def _titled(event: Event, title: str) -> Event:
    assert event.subject
    subject = event.subject.model_copy(update={"title": storable(title)})
    return event.model_copy(update={"subject": subject, "text": f"{subject.title}\n\n{subject.body}".strip()})
