"""One thing that waits for a person, with the actions that end it. Field names are public: add, never rename."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from tickets.approval import remarks
from tickets.core import alarms, mandates
from tickets.delivery import undelivered
from tickets.models.records import (
    CallContent,
    ChangeContent,
    DeployContent,
    Evidence,
    FileContent,
    PlanContent,
    ReplyContent,
    SetupContent,
)
from tickets.models.states import Parked, WriteState
from tickets.models.tables import Alarm, Gate, Outgoing, StoredEvent, Ticket
from tickets.models.writes import Say
from tickets.reports.json_output import Report


class Kind(StrEnum):
    """In the order of the list."""

    ALARM = "alarm"
    UNKNOWN = "unknown"
    GATE = "gate"
    QUESTION = "question"
    PARKED = "parked"
    FAILED_SEND = "failed_send"
    EVENT = "event"


@dataclass(frozen=True)
class SuggestedAction:
    name: str  # approve, reject, reply, resume, resend, assume_sent, stop, retry or dismiss
    target: str  # T-1, W-1, E-1 or A-1
    command: str


@dataclass(frozen=True)
class AttentionItem:
    """`headline` is Signalbox's own words. `title` and `text` can hold anybody's."""

    id: str  # the same for as long as the same thing waits
    kind: Kind
    headline: str
    text: str
    since: datetime
    actions: tuple[SuggestedAction, ...]  # the likeliest first
    ticket: str | None = None
    ticket_id: int | None = None
    title: str | None = None
    requester: str | None = None
    thread: str | None = None
    repo: str | None = None
    reason: str | None = None  # why a ticket is parked
    gate: str | None = None
    gate_id: int | None = None
    digest: str | None = None
    is_overdue: bool = False  # the watchdog has found the gate stale
    evidence: Evidence | None = None  # of a change
    remarks: tuple[Report, ...] = ()  # what people have written since a gate was requested

    def report(self) -> Report:
        return asdict(self) | {
            "since": self.since.isoformat(),
            "actions": [asdict(each) for each in self.actions],
            "evidence": self.evidence and self.evidence.model_dump(mode="json"),
        }


def _alarm(db: Session, alarm_id: int) -> AttentionItem:
    alarm = db.get_one(Alarm, alarm_id)
    actions = (_action("dismiss", alarm.name),)
    return AttentionItem(
        alarm.name, Kind.ALARM, alarm.title, alarm.text, alarm.raised_at, actions, **_about(db, alarm.ticket_id)
    )


def _gate(db: Session, gate_id: int) -> AttentionItem:
    gate = db.get_one(Gate, gate_id)
    name, said = f"T-{gate.ticket_id}", remarks.on(db, gate)
    seen = ("--seen", str(said[-1].id)) if said else ()
    return AttentionItem(
        f"{name}:{gate.digest}",
        Kind.GATE,
        f"Approve the {gate.content.noun}",
        _gist(gate),
        gate.requested_at,
        (_action("approve", name, gate.digest, *seen), _action("reject", name, gate.digest)),
        gate=gate.name,
        gate_id=gate.id,
        digest=gate.digest,
        is_overdue=bool(db.scalar(select(exists().where(Alarm.active_key == alarms.stale_gate_key(gate.id))))),
        evidence=gate.content.evidence if isinstance(gate.content, ChangeContent) else None,
        remarks=tuple(map(remarks.report, said)),
        **_about(db, gate.ticket_id, gate.thread),
    )


def _gist(gate: Gate) -> str:
    match gate.content:
        case PlanContent(text=text) | ReplyContent(text=text):
            return text
        case ChangeContent(title=title):
            return title
        case DeployContent(repo=repo, pull=pull, base_branch=base, action=action):
            return f"Merge {repo}#{pull} into {base}" + (", and deploy it" if action else "")
        case FileContent(name=name, place=place):
            return f"Post {name} on {place.thread}"
        case CallContent() as call:
            return f"Call {call.name} with {call.arguments}"
        case SetupContent():
            return "Let set-up read the package registries with changed lock files, which could carry private text out"
    return gate.content.noun


def _question(db: Session, ticket_id: int) -> AttentionItem:
    ticket = db.get_one(Ticket, ticket_id)
    replies = select(Outgoing).where(Outgoing.ticket_id == ticket_id, Outgoing.kind == "reply")
    last = db.scalar(replies.order_by(Outgoing.id.desc()).limit(1))
    return AttentionItem(
        f"{ticket.name}:question:{last.id if last else 0}",
        Kind.QUESTION,
        "Answer the question",
        last.write.text if last and isinstance(last.write, Say) else "It waits to be told how to go on.",
        ticket.updated_at,
        (_action("reply", ticket.name, '"YOUR ANSWER"'), _action("stop", ticket.name)),
        **_about(db, ticket_id, ticket.reply_to.thread),
    )


_PARKED = {
    Parked.BUDGET: "Over budget",
    Parked.EXPIRED: "Its request expired",
    Parked.DELIVERY_FAILED: "Could not deliver",
    Parked.HELD: "It may have been told to stop",
}


def _parked(db: Session, ticket_id: int) -> AttentionItem:
    ticket, rows = db.get_one(Ticket, ticket_id), undelivered.of_ticket(db, ticket_id)
    name, kind, text = ticket.name, Kind.PARKED, ticket.detail or ""
    headline = next((words for reason, words in _PARKED.items() if ticket.reason == reason), "Stuck")
    actions = [_action("resume", name), _action("stop", name)]
    if unknown := [row for row in rows if row.state is WriteState.UNKNOWN]:
        kind, headline, text = Kind.UNKNOWN, _check(unknown[0]), unknown[0].error or ""
        actions[:1] = [
            SuggestedAction("assume_sent", name, f"signalbox resume {name} --assume-sent"),
            SuggestedAction("resend", name, f"signalbox resume {name} --resend"),
        ]
    elif rows and ticket.reason == Parked.DELIVERY_FAILED and not any(r.write.is_gated for r in rows):
        actions.insert(1, _action("dismiss", f"W-{rows[0].id}"))
    since = ticket.updated_at
    item_id = f"{name}:parked:{since.timestamp():.0f}"
    return AttentionItem(
        item_id, kind, headline, text, since, tuple(actions), reason=ticket.reason, **_about(db, ticket_id)
    )


def _write(db: Session, write_id: int) -> AttentionItem:
    first = db.get_one(Outgoing, write_id)
    rows, name = undelivered.group_of(db, first) or [first], f"W-{write_id}"
    unknown = next((row for row in rows if row.state is WriteState.UNKNOWN), None)
    is_halted = first.ticket_id and db.get_one(Ticket, first.ticket_id).state.is_halted
    return AttentionItem(
        name,
        Kind.UNKNOWN if unknown else Kind.FAILED_SEND,
        _check(unknown) if unknown else f"Could not deliver {_what(rows)}",
        (unknown or rows[-1]).error or "",
        first.created_at,
        (*([] if is_halted else [_action("retry", name)]), _action("dismiss", name)),
        **_about(db, first.ticket_id, None if first.ticket_id else first.destination),
    )


def _event(db: Session, event_id: int) -> AttentionItem:
    stored = db.get_one(StoredEvent, event_id)
    return AttentionItem(
        stored.name,
        Kind.EVENT,
        "An event was set aside",
        stored.error or "",
        stored.received_at,
        (_action("retry", stored.name), _action("dismiss", stored.name)),
        thread=stored.thread,
        requester=stored.sender,
    )


def _about(db: Session, ticket_id: int | None, thread: str | None = None) -> dict[str, Any]:
    if ticket_id is None:
        return {"thread": thread}
    ticket = db.get_one(Ticket, ticket_id)
    return {
        "ticket": ticket.name,
        "ticket_id": ticket.id,
        "title": ticket.title,
        "requester": mandates.governing(db, ticket_id).requester.login,
        "thread": thread or ticket.thread,
        "repo": ticket.repo,
    }


def _action(name: str, target: str, *arguments: str) -> SuggestedAction:
    return SuggestedAction(name, target, " ".join(("signalbox", name, target, *arguments)))


def _check(row: Outgoing) -> str:
    return f"Check whether {_what([row])} went through"


def _what(rows: Sequence[Outgoing]) -> str:
    return f"the {rows[0].noun}" if len(rows) == 1 else f"{len(rows)} messages"


DESCRIBE: dict[str, Callable[[Session, int], AttentionItem]] = {
    "alarm": _alarm,
    "gate": _gate,
    "question": _question,
    "parked": _parked,
    "write": _write,
    "event": _event,
}
