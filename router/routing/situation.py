"""What the ledger knows that bears on an event."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from router.routing.visibility import is_visible
from rules.access import Access
from rules.decisions import Situation, ThreadTicket
from rules.events import Event, Exposure, Form, Place
from rules.facts import Facts
from rules.policy import Policy
from rules.routing import all_trigger_keys, trigger_keys
from rules.sources import SLACK, is_chat
from rules.text.addressing import addressed, as_answer
from rules.text.commands import Verb, parse_command
from rules.text.copies import without_copies_of
from rules.text.mentions import may_mention, mention_pattern
from tickets.approval import gates
from tickets.intake import clarifications, events, subscriptions
from tickets.models.tables import Outgoing, StoredEvent, Subscription, Ticket
from tickets.models.writes import Say
from tickets.queue import leases

_FOLLOWED = select(Subscription.thread).where(Subscription.thread.in_(bindparam("threads")))
_REPLIES = select(Outgoing.write).filter_by(destination=bindparam("thread"), kind="reply").order_by(Outgoing.id.desc())
_RECENT_REPLIES = 5


def complete_message(db: Session, stored: StoredEvent, event: Event, facts: Facts, name: str) -> Event:
    """A message as the rules read it. In Slack, it is joined to the request whose question it answers."""
    if event.source != SLACK:
        return _without_replies(db, event, name)
    event = _without_replies(db, addressed(event, facts, name), name)
    is_plain = event.form is Form.MESSAGE and not (event.answer or event.is_aside or parse_command(event.text, name))
    if (
        is_plain
        and events.trigger_holder(db, event.key) is None
        and (request := clarifications.take(db, stored, event))
    ):
        event = as_answer(event, request)
    stored.content = event
    return event


def _without_replies(db: Session, event: Event, name: str) -> Event:
    """A worker's reply can spell out a command, and a mail client can repeat that reply."""
    if event.form is not Form.MESSAGE or "\n" not in event.text or not may_mention(event.text, name):
        return event
    replies = db.scalars(_REPLIES.limit(_RECENT_REPLIES), {"thread": event.thread})
    posts = [each.text for each in replies if isinstance(each, Say) and may_mention(each.text, name)]
    text = without_copies_of(event.text, tuple(posts), mention_pattern(name)) if posts else event.text
    return event.model_copy(update={"text": text})


def thread_continued(db: Session, stored: StoredEvent, event: Event, name: str) -> str | None:
    """People rarely use threads in a DM, and "actually, don't" must not pass for a new subject."""
    starts_thread = event.form is Form.MESSAGE and event.thread.endswith(f":{event.anchor}")
    if event.exposure is not Exposure.DIRECT or not starts_thread or event.answer or stored.rule:
        return None
    command = parse_command(event.text, name)
    if (command and (command.ticket or command.verb is not Verb.STOP)) or events.trigger_holder(db, event.key):
        return None
    return clarifications.continued_thread(db, stored, event)


class SituationReader:
    """Reads for several events at once, since a statement costs far more than a row."""

    def __init__(self, db: Session, policy: Policy, group: Sequence[Event]) -> None:
        self._db = db
        self._policy = policy
        self._holders = events.trigger_holders(db, [key for event in group for key in all_trigger_keys(event)])
        self._followed = set(db.scalars(_FOLLOWED, {"threads": [_thread_of(event) for event in group]}))
        self._live_since = events.live_since(db)
        self._bot_turns = events.bot_turns(db, {event.thread for event in group if event.sender.is_bot})
        self._allowed_today = events.allowed_today(db, {event.sender.login for event in group})

    def situation(self, stored: StoredEvent, event: Event, facts: Facts) -> Situation:
        db, holder = self._db, self._holder(event)
        tickets = subscriptions.tickets_in(db, thread) if (thread := _thread_of(event)) in self._followed else ()
        access = Access(self._policy, facts, event.repo, event.sender)
        return Situation(
            facts=facts,
            tickets=(*tickets, *_named_elsewhere(db, event, tickets, access)),
            first_seen_as=None if holder in (None, stored.id) else f"E-{holder}",
            live_since=self._live_since,
            bot_turns=self._bot_turns[event.thread] if event.sender.is_bot else 0,
            allowed_today=self._allowed_today[event.sender.login],
            under_way=subscriptions.under_way(db, stored, event) if event.breaks_default_branch else {},
        )

    def _holder(self, event: Event) -> int | None:
        if not any(key in self._holders for key in all_trigger_keys(event)):
            return None  # whatever its text says
        return self._holders.get(trigger_keys(event, self._policy.name)[0])


def _thread_of(event: Event) -> str:
    """A CI result is for whoever follows its commit, wherever it has been reported since."""
    return subscriptions.commit_thread(event.repo or "", event.head or "") if event.form is Form.CHECK else event.thread


def _named_elsewhere(db: Session, event: Event, here: tuple[ThreadTicket, ...], access: Access) -> list[ThreadTicket]:
    """People in Slack give commands outside a ticket's thread too, and name it or its digest."""
    command = parse_command(event.text, access.policy.name) if is_chat(event.source) else None
    if command is None:
        return []
    gate = gates.with_digest(db, command.digest) if command.digest else None
    number = gate.ticket_id if gate else command.ticket
    if number is None or any(ticket.id == number for ticket in here):
        return []
    ticket = leases.locked(db, Ticket, number)
    if ticket is None:
        return []
    if gate:  # only where the request can be read
        is_known = Place(thread=gate.thread or "").audience == event.place.audience
    else:
        is_known = is_visible(db, ticket, event, access, privately=event.is_answered_privately)
    return [subscriptions.summary(db, ticket)] if is_known else []
