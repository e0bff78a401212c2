"""Stored events, their trigger keys, and the queues that routing and triage draw from."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from sqlalchemy import Exists, Integer, Select, bindparam, delete, exists, func, or_, select, tuple_, update
from sqlalchemy.orm import Session, aliased

from adapters import clock
from adapters.redaction import redact
from rules.decisions import Decision
from rules.events import Event, Place
from rules.policy import Policy
from tickets.db.database import insert_new, lock_name
from tickets.db.ledger import Refusal, Work, announce
from tickets.intake import holds, priorities
from tickets.intake.priorities import Priority
from tickets.models.columns import Moment
from tickets.models.states import EventWait
from tickets.models.tables import LiveRule, PeriodicTask, StoredEvent, Subscription, Trigger
from tickets.queue import leases

_NOT_ACTED_ON = (Decision.PENDING, Decision.DROPPED, Decision.DUPLICATE)
_IS_ACTED_ON = StoredEvent.decision.in_([each for each in Decision if each not in _NOT_ACTED_ON])
_AWAITING_ROUTING = "waiting to be routed"
# Held while a stop is stored, and while a group of other events is settled, so that one of the two comes first.
STOPS_LOCK = "stops"
_SINCE = bindparam("since", type_=Moment)
EARLIER = aliased(StoredEvent)
IS_EARLIER = (EARLIER.thread == StoredEvent.thread) & (
    tuple_(EARLIER.occurred_at, EARLIER.id) < tuple_(StoredEvent.occurred_at, StoredEvent.id)
)
# Routing decides what may pass a stalled event.
_HOLDS_ITS_THREAD = ~EARLIER.waits_for(EventWait.RETRY) & ~EARLIER.waits_for(EventWait.EARLIER_EVENT)
# After an outage a new follow-up waits this long for the missed ones, or "no, don't" could come before "do".
_CATCH_UP_SECONDS = 20
_FOLLOWS_A_GAP = (
    exists()
    .where(
        Subscription.thread == StoredEvent.thread,
        PeriodicTask.is_behind,
        PeriodicTask.error.is_(None),
        or_(*(StoredEvent.thread.startswith(PeriodicTask.name + mark) for mark in ":#")),
    )
    .correlate(StoredEvent)
)


@dataclass(frozen=True)
class Arrival:
    """A delivery. One that is no `Event` has a `reason`, and is stored as already dropped."""

    source: str
    delivery_id: str
    kind: str
    payload: bytes
    event: Event | None = None
    sender: str | None = None
    reason: str | None = None
    error: str | None = None
    is_from_member: bool = False  # by the service's own word, which grants nothing


def store_events(db: Session, arrivals: Sequence[Arrival]) -> set[tuple[str, str]]:
    """Returns the source and delivery id of those that were new."""
    ranks = priorities.of(db, [(arrival.event, arrival.is_from_member) for arrival in arrivals])
    if any(rank >= Priority.STOP for rank in ranks):
        lock_name(db, STOPS_LOCK)
    now = clock.now()
    rows = [
        {
            "source": arrival.source,
            "delivery_id": arrival.delivery_id,
            "kind": arrival.kind,
            "payload": arrival.payload,
            "content": event,
            "key": event.key if event else None,
            "thread": event.thread if event else None,
            "sender": arrival.sender,
            "sender_is_bot": event.sender.is_bot if event else False,
            "occurred_at": min(event.occurred_at, now) if event else now,
            "received_at": now,
            "due_at": now,
            "decision": Decision.PENDING if event else Decision.DROPPED,
            "reason": arrival.reason or _AWAITING_ROUTING,
            "error": arrival.error,
            "priority": int(priority),
        }
        for arrival, priority in zip(arrivals, ranks, strict=True)
        for event in [arrival.event]
    ]
    announce(db, Work.ROUTING)
    # "raw" spares each row the ORM, which would also regroup them by which values they lack, and lose their order.
    statement = insert_new(db, StoredEvent).returning(StoredEvent.source, StoredEvent.delivery_id)
    stored = db.execute(statement, rows, execution_options={"dml_strategy": "raw"})
    return {(source, delivery_id) for source, delivery_id in stored}


_RECEIVED = select(StoredEvent.received_at).order_by(StoredEvent.id.desc()).limit(bindparam("count", type_=Integer))


def last_received(db: Session, count: int) -> Sequence[datetime]:
    """When the newest deliveries were stored, latest first. Those of one commit have the same time."""
    return db.scalars(_RECEIVED, {"count": count}).all()


def next_for(db: Session, awaiting: Decision, limit: int) -> Sequence[StoredEvent]:
    """The oldest event of each thread, so that order holds within a thread and no thread waits for another.

    They are locked for this transaction, which may lease them or settle them itself.
    """
    return leases.free(db, StoredEvent, _firsts(awaiting), limit, lately=clock.after(-_CATCH_UP_SECONDS))


def next_in(db: Session, threads: Collection[str]) -> Sequence[StoredEvent]:
    """As `next_for`, of the events that wait to be routed in these threads."""
    lately = clock.after(-_CATCH_UP_SECONDS)
    return leases.free(db, StoredEvent, _firsts_in(), len(threads), lately=lately, threads=list(threads))


@cache
def _firsts_in() -> Select[StoredEvent]:
    return _firsts(Decision.PENDING).where(StoredEvent.thread.in_(bindparam("threads"))).order_by(None)


@cache
def _firsts(awaiting: Decision) -> Select[StoredEvent]:
    could_overtake = _FOLLOWS_A_GAP & (StoredEvent.received_at > bindparam("lately"))
    first = select(StoredEvent).where(StoredEvent.decision == awaiting, ~_is_behind(awaiting), ~could_overtake)
    return first.order_by(StoredEvent.id)


def _is_behind(awaiting: Decision) -> Exists:
    return exists().where(IS_EARLIER, EARLIER.decision == awaiting, _HOLDS_ITS_THREAD)


_IF_BEHIND = select(StoredEvent.id).where(StoredEvent.id == bindparam("id"), _is_behind(Decision.PENDING))


def is_next(db: Session, stored: StoredEvent) -> bool:
    """False if an earlier event of its thread has been stored since it was claimed, as by another router."""
    return db.scalar(_IF_BEHIND, {"id": stored.id}) is None


def conclude(db: Session, stored: StoredEvent, decision: Decision, reason: str, *, delay: float = 0) -> None:
    if is_stalled(stored):
        _release_line(db, stored)
    stored.decision, stored.reason, stored.due_at = decision, redact(reason), clock.after(delay)
    leases.finish(stored)
    announce(db, Work.TRIAGE if decision is Decision.TRIAGE else Work.ROUTING, delay)


def set_aside(db: Session, stored: StoredEvent, error: str) -> None:
    stored.error = redact(error)
    conclude(db, stored, Decision.DROPPED, f"set aside: {error} (`signalbox retry {stored.name}` tries again)")


def retry(db: Session, event_id: int) -> None:
    stored = leases.locked(db, StoredEvent, event_id)
    if stored is None or stored.error is None or stored.content is None:
        raise Refusal(f"E-{event_id} is not a readable event that was set aside; see `signalbox events`.")
    stored.error = None
    holds.end_for_event(db, stored)
    conclude(db, stored, Decision.TRIAGE if stored.handed_back else Decision.PENDING, _AWAITING_ROUTING)


def dismiss(db: Session, event_id: int, *, by: str) -> None:
    """Leaves a set-aside event dropped for good."""
    stored = leases.locked(db, StoredEvent, event_id)
    if stored is None or stored.error is None:
        raise Refusal(f"E-{event_id} is not an event that was set aside; `signalbox inbox` lists them.")
    stored.reason, stored.error = f"set aside: {stored.error} (dismissed by {by})", None
    holds.end_for_event(db, stored)


def route_again(db: Session, stored: StoredEvent) -> None:
    conclude(db, stored, Decision.PENDING, "to be routed again, now that its thread has a ticket")


def move_to(db: Session, stored: StoredEvent, thread: str) -> None:
    """Gives an event the thread that was started for it."""
    assert stored.content
    moved = {"place": Place(thread=thread), "is_aside": False}
    stored.content, stored.thread = stored.content.model_copy(update=moved), thread
    conclude(db, stored, Decision.PENDING, _AWAITING_ROUTING)


_PASSED_OVER = (
    select(StoredEvent)
    .where(
        StoredEvent.thread == bindparam("thread"),
        # Sources give whole seconds, so arrival breaks ties.
        (StoredEvent.occurred_at > _SINCE)
        | ((StoredEvent.occurred_at == _SINCE) & (StoredEvent.id > bindparam("after_id"))),
        StoredEvent.decision.in_((Decision.DROPPED, Decision.IGNORED, Decision.TRIAGE, Decision.COMMAND)),
        StoredEvent.ticket_id.is_(None),
        StoredEvent.error.is_(None),
        ~StoredEvent.observed,
    )
    .with_for_update(key_share=True)
)


def reroute_since(db: Session, thread: str, since: datetime, *, after_id: int = 0) -> None:
    """What was written while the thread had no ticket may be meant for the one that it has now."""
    lock_name(db, thread)  # or an event that is being routed now would be neither forwarded nor found here
    for stored in db.scalars(_PASSED_OVER, {"thread": thread, "since": since, "after_id": after_id}).all():
        route_again(db, stored)


def awaiting_triage(db: Session, thread: str) -> Sequence[StoredEvent]:
    waiting = select(StoredEvent).where(StoredEvent.thread == thread, StoredEvent.decision == Decision.TRIAGE)
    return db.scalars(waiting.order_by(StoredEvent.occurred_at, StoredEvent.id)).all()


_STOP_AFTER = (
    select(StoredEvent)
    .join(EARLIER, IS_EARLIER)
    .where(EARLIER.id == bindparam("id"), StoredEvent.decision == Decision.COMMAND)
    .where(StoredEvent.priority >= Priority.STOP)
    .order_by(StoredEvent.id)
    .limit(1)
)


def stop_after(db: Session, stored: StoredEvent) -> StoredEvent | None:
    """A stop in its thread that was written later, and has been obeyed already."""
    return db.scalar(_STOP_AFTER, {"id": stored.id})


def is_stalled(stored: StoredEvent) -> bool:
    return stored.decision is Decision.PENDING and any(
        map(stored.waits_for, (EventWait.RETRY, EventWait.EARLIER_EVENT))
    )


_STALLED_BEFORE = (
    select(EARLIER)
    .join(StoredEvent, IS_EARLIER)
    .where(StoredEvent.id == bindparam("id"), EARLIER.decision == Decision.PENDING, ~_HOLDS_ITS_THREAD)
)


def stalled_before(db: Session, stored: StoredEvent) -> list[StoredEvent]:
    return list(db.scalars(_STALLED_BEFORE, {"id": stored.id}))


def _release_line(db: Session, settled: StoredEvent) -> None:
    in_line = update(StoredEvent).where(
        StoredEvent.thread == settled.thread,
        StoredEvent.decision == Decision.PENDING,
        StoredEvent.waits_for(EventWait.EARLIER_EVENT),
    )
    db.execute(in_line.values(reason=_AWAITING_ROUTING, due_at=clock.now()))


_HOLDERS = select(Trigger.key, Trigger.event_id).where(Trigger.key.in_(bindparam("keys")))


def trigger_holders(db: Session, keys: Sequence[str]) -> dict[str, int]:
    return dict(db.execute(_HOLDERS, {"keys": keys}).all())


def trigger_holder(db: Session, key: str) -> int | None:
    return trigger_holders(db, [key]).get(key)


def claim_triggers(db: Session, event_id: int, keys: Sequence[str]) -> int:
    """Claims whichever keys are free, and returns the event that holds the first."""
    db.execute(insert_new(db, Trigger), [{"key": key, "event_id": event_id} for key in sorted(set(keys))])
    return trigger_holder(db, keys[0]) or event_id


_TURNS = (
    select(StoredEvent.thread, StoredEvent.sender_is_bot)
    .where(StoredEvent.thread.in_(bindparam("threads")), _IS_ACTED_ON)
    .order_by(StoredEvent.id)
)


def bot_turns(db: Session, threads: Collection[str]) -> dict[str | None, int]:
    """By thread, the events of bots that were acted on since a person's last."""
    turns: dict[str | None, int] = defaultdict(int)
    for thread, is_bot in db.execute(_TURNS, {"threads": list(threads)}) if threads else ():
        turns[thread] = turns[thread] + 1 if is_bot else 0
    return turns


_ALLOWED = (
    select(StoredEvent.sender, StoredEvent.rule, func.count())
    .where(StoredEvent.sender.in_(bindparam("senders")), _IS_ACTED_ON)
    .where(StoredEvent.received_at > _SINCE)
    .group_by(StoredEvent.sender, StoredEvent.rule)
)


def allowed_today(db: Session, senders: Collection[str]) -> dict[str | None, dict[str, int]]:
    """By sender and rule, the events that were acted on in the last 24 hours."""
    allowed: dict[str | None, dict[str, int]] = defaultdict(dict)
    asked = {"senders": list(senders), "since": clock.now() - timedelta(days=1)}
    for sender, rule, count in db.execute(_ALLOWED, asked):
        if rule:
            allowed[sender][rule] = count
    return allowed


def note_live_rules(db: Session, *policies: Policy) -> None:
    """Remembers since when each rule has been live without a break. During a reload, two policies count."""
    live = [rule.name for policy in policies for rule in policy.all_rules if policy.is_live(rule.name)]
    db.execute(delete(LiveRule).where(LiveRule.name.not_in(live)))
    since = clock.now().replace(microsecond=0)  # sources date their events in whole seconds
    for name in live:
        db.execute(insert_new(db, LiveRule).values(name=name, since=since))


_LIVE_RULES = select(LiveRule.name, LiveRule.since)


def live_since(db: Session) -> dict[str, datetime]:
    return dict(db.execute(_LIVE_RULES).all())
