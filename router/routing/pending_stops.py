"""Which tickets an event could stop or object to, while it has not been routed."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from rules.access import Access
from rules.decisions import Decision, ThreadTicket
from rules.events import Actor, Event, Exposure, Form
from rules.facts import FactNeeded, Facts
from rules.policy import Policy
from rules.routing import may_steer
from rules.sources import chats, is_chat
from rules.text.commands import Verb
from rules.text.edits import new_lines
from rules.text.heuristics import apparent_command
from rules.text.long_texts import ParseNeeded, already_parsed
from rules.text.mentions import may_mention
from tickets.approval import gates, remarks
from tickets.core import lifecycle
from tickets.intake import subscriptions
from tickets.intake.priorities import IS_WAITING_COMMAND
from tickets.models.states import UNFINISHED
from tickets.models.tables import StoredEvent, Subscription, Ticket

# More are not looked through, and the write waits until there are fewer.
_MOST_UNROUTED = 200


def has_unrouted(db: Session, ticket: Ticket, router: RouterDeps) -> bool:
    """Whether something waits to be routed that could turn out to be a stop or an objection."""
    followed = select(Subscription.thread).where(Subscription.ticket_id == ticket.id)
    here = select(StoredEvent.content).where(StoredEvent.thread.in_(followed), StoredEvent.decision == Decision.PENDING)
    elsewhere = select(StoredEvent.content).where(IS_WAITING_COMMAND, StoredEvent.source.in_(chats()))
    waiting, commands = (db.scalars(each.limit(_MOST_UNROUTED)).all() for each in (here, elsewhere))
    if _MOST_UNROUTED in (len(waiting), len(commands)):
        return True
    unrouted = [*filter(None, waiting), *(each for each in commands if each and ticket.id in _named_by(db, each))]
    if not unrouted:
        return False
    summary = subscriptions.summary(db, ticket)
    return any(_may_have_a_say(each, summary, router.policy, router.refusals.recall(each)) for each in unrouted)


def could_have_stopped(db: Session, event: Event, policy: Policy, facts: Facts) -> list[int]:
    """The unfinished tickets that a stop, a rejection or other words to Signalbox were meant for."""
    command = apparent_command(event)
    is_said = event.form in (Form.MESSAGE, Form.EDIT) and not (event.sender.is_bot or event.has_our_marker)
    is_to_us = event.is_answered_privately or may_mention(event.text, event.recipient or policy.name)
    if not (command.verb in (Verb.STOP, Verb.REJECT) if command else is_said and is_to_us):
        return []
    followers = {ticket.id for ticket in subscriptions.followers(db, event.thread)}
    meant = {command.ticket} & followers if command and command.ticket else followers
    tickets = db.scalars(select(Ticket).where(Ticket.id.in_([*meant, *_named_by(db, event)])).order_by(Ticket.id))
    unfinished = [subscriptions.summary(db, ticket) for ticket in tickets if ticket.state in UNFINISHED]
    return [ticket.id for ticket in unfinished if _may_have_a_say(event, ticket, policy, facts)]


def note_as_remark(db: Session, event: Event, policy: Policy, facts: Facts) -> None:
    """For a message that is set aside. It may be an objection, and its sender may have a say."""
    is_private = is_chat(event.source) and (event.exposure is None or event.exposure.is_confidential)
    for ticket in _talked_to(db, event):
        if _may_have_a_say(event, ticket, policy, facts):
            said = (lifecycle.lock(db, ticket.id), named_sender(event, policy), as_remark(event))
            remarks.add(db, *said, said_at=event.occurred_at, thread=shown_in(event), is_private=is_private)


def as_remark(event: Event) -> str:
    """What an approver should see of it, if anything."""
    if event.sender.is_bot or event.has_our_marker or event.form not in (Form.MESSAGE, Form.EDIT):
        return ""
    if event.form is Form.EDIT:
        return new_lines(event)
    return event.text or (event.context if event.is_review and not event.approves_pull else "")


def named_sender(event: Event, policy: Policy) -> Actor:
    """Its sender, under a name that an approver knows."""
    return event.sender.model_copy(update={"login": policy.called(event.sender.login)})


def shown_in(event: Event) -> str | None:
    """Someone who reads on in a thread does not see an edit further up, so that has only its repository or channel."""
    if event.is_aside:
        return None
    return event.place.audience if event.form is Form.EDIT else event.thread


def ask_for_rights(db: Session, event_id: int, policy: Policy, facts: Facts) -> None:
    """Raises FactNeeded until `facts` tell whether the event's sender has a say over the tickets that it concerns."""
    event = db.get_one(StoredEvent, event_id).content
    assert event
    for ticket_id in could_have_stopped(db, event, policy, facts):
        _has_a_say(event, subscriptions.summary(db, db.get_one(Ticket, ticket_id)), policy, facts)
    for ticket in _talked_to(db, event):
        _has_a_say(event, ticket, policy, facts)


def _talked_to(db: Session, event: Event) -> list[ThreadTicket]:
    command = apparent_command(event)
    if not as_remark(event) or (command and command.verb is not Verb.REJECT and "\n" not in event.text.strip()):
        return []
    followers = sorted(subscriptions.followers(db, event.thread), key=lambda ticket: ticket.id)
    return [subscriptions.summary(db, ticket) for ticket in followers if ticket.state in UNFINISHED]


def _named_by(db: Session, event: Event) -> Sequence[int]:
    """In Slack a command can name a ticket or a digest from anywhere, and a DM's `stop` needs no thread."""
    command = apparent_command(event) if is_chat(event.source) else None
    if command is None or command.verb not in (Verb.STOP, Verb.REJECT):
        return []
    if command.ticket:
        return [command.ticket]
    if command.digest and (gate := gates.with_digest(db, command.digest)):
        return [gate.ticket_id]
    if event.exposure is Exposure.DIRECT and event.thread.endswith(f":{event.anchor}"):
        in_that_dm = Subscription.thread.startswith(f"{event.place.audience}:")
        return db.scalars(select(Subscription.ticket_id).where(in_that_dm)).all()
    return []


def _may_have_a_say(event: Event, ticket: ThreadTicket, policy: Policy, facts: Facts) -> bool:
    if event.form not in (Form.MESSAGE, Form.EDIT):
        return True  # a push, a close or a check's result counts whoever caused it
    try:
        with already_parsed({}):
            return _has_a_say(event, ticket, policy, facts)
    except (FactNeeded, ParseNeeded):
        return True


def _has_a_say(event: Event, ticket: ThreadTicket, policy: Policy, facts: Facts) -> bool:
    access = Access(policy, facts, event.repo or ticket.repo, event.sender)
    return bool(access.identities & ticket.requesters) or may_steer(event, policy.rule(ticket.rule), access)
