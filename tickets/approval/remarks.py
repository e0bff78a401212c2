"""Remarks: the messages that people write while an approval request is open.

Code cannot tell an objection from praise, so an approver must have seen every one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from adapters.text import counted
from rules.events import Actor, Place
from rules.scope import GateName
from rules.sources import GITHUB, SLACK, SOURCES, is_service
from tickets.core import audit
from tickets.delivery import outbox
from tickets.models.records import DeployContent
from tickets.models.states import UNSENT, GateState, JobKind, JobState, WriteState
from tickets.models.tables import Gate, Remark, Ticket
from tickets.models.writes import GateRequest, Notice
from tickets.queue import jobs
from tickets.runs import inbox

MAX_CHARS = 600
"""Messages: a remark, as it is quoted to an approver."""
MAX_SHOWN = 10
# A notice that is younger may have arrived while the approval was being written.
_READING_TIME = timedelta(seconds=10)
# A whole message that can be no objection.
_COURTESY = re.compile(
    r"(?:@[\w-]++[\s,:]*+)?(?:(?:thanks|thank you|thx|lgtm|looks good(?: to me)?|\+1|:\+1:|👍|🙏|🎉)[\s,.!]*){1,4}",
    re.I,
)


@dataclass(frozen=True)
class Approver:
    """Who approves, where and when."""

    actor: Actor
    at: datetime
    identities: Collection[str] = ()  # of their other accounts
    thread: str | None = None
    seen: int = 0  # the newest remark on the page that they read
    has_digest: bool = True


def add(
    db: Session,
    ticket: Ticket,
    author: Actor,
    text: str,
    *,
    said_at: datetime,
    thread: str | None = None,
    is_private: bool = False,
    approves_pull: bool = False,
    spares: str | None = None,
    overtaken_by: Gate | None = None,
    gather_seconds: float = 0,
) -> None:
    """Call it once the worker has the message. An approval that `spares` has already given is not affected.

    `overtaken_by` is a plan whose approval was written later, and arrived first.
    """
    if _COURTESY.fullmatch(text.strip()):
        return
    awaits_merge = jobs.is_open(db, ticket.id, JobKind.PREPARE_DEPLOY)
    gates: Sequence[Gate | None] = [each for each in _open_gates(db, ticket) if not spares or each.decided_by != spares]
    for gate in gates or [overtaken_by]:
        remark = Remark(
            ticket_id=ticket.id,
            gate_id=gate.id if gate else None,
            pull=ticket.pull if (gate.name is GateName.DEPLOY if gate else awaits_merge) else None,
            seq=ticket.inbox_seq,
            author=author,
            text=_excerpt(text),
            thread=thread,
            is_private=is_private,
            approves_pull=approves_pull,
            said_at=said_at,
            told={},
        )
        db.add(remark)
        db.flush()
        if gate and gate.state is GateState.PENDING and gate.thread != thread:
            _post_with_request(db, ticket, gate, remark, gather_seconds)
    jobs.hurry(db, ticket.id, JobKind.WATCH_QUEUE)


def awaiting(db: Session, ticket: Ticket, name: GateName) -> list[Remark]:
    """For a request that is about to be made: what the worker had not read, and all since it first asked to merge."""
    is_meant = Remark.gate_id.is_(None) & (Remark.seq > read_for(db, ticket, name))
    if name is GateName.DEPLOY and ticket.pull:
        is_meant |= Remark.pull == ticket.pull
    return list(db.scalars(select(Remark).where(Remark.ticket_id == ticket.id, ~Remark.is_settled, is_meant)))


def read_for(db: Session, ticket: Ticket, name: GateName) -> int:
    """How many messages the worker had read when it asked. A deploy can wait days for its checks."""
    if name is GateName.DEPLOY and (asked := audit.latest(db, ticket.id, "deploy.requested")):
        return int(asked.details.get("messages_read", 0))
    return ticket.inbox_seq - len(inbox.unread(db, ticket.id))


def attach(gate: Gate, remarks: Sequence[Remark]) -> None:
    for remark in remarks:
        remark.gate_id = gate.id
        remark.pull = gate.content.pull if isinstance(gate.content, DeployContent) else None


def on(db: Session, *gates: Gate) -> list[Remark]:
    """Those that no approval has seen."""
    is_theirs = Remark.gate_id.in_([gate.id for gate in gates])
    return list(db.scalars(select(Remark).where(is_theirs, ~Remark.is_settled).order_by(Remark.id)))


def since_passed(db: Session, gate: Gate) -> list[Remark]:
    """A merge that needs no approval is not held up by a review that approves it."""
    return [each for each in on(db, gate) if gate.state is GateState.APPROVED or not each.approves_pull]


def unseen_by(db: Session, gate: Gate, approver: Approver) -> list[Remark]:
    """The caller shows them to the approver, whose next approval then counts."""
    remarks = on(db, gate)
    posted = _posted(db, gate, approver) if remarks else set()
    unseen = [each for each in remarks if each.id not in posted and not _could_see(approver, each)]
    for remark in unseen[:MAX_SHOWN]:  # in whole seconds, as GitHub dates a comment
        remark.told = {approver.actor.identity: clock.now().replace(microsecond=0)} | remark.told
    return unseen


def acknowledge(db: Session, gate: Gate) -> None:
    for remark in on(db, gate):
        remark.is_settled = True


def as_markdown(remarks: Sequence[Remark], place: Place) -> str:
    lines = [f"> {_line(each, place)}" for each in remarks[:MAX_SHOWN]]
    if more := len(remarks) - len(lines):
        lines.append(f"There follow {counted(more, 'more message')}.")
    return "\n\n".join(lines)


def report(remark: Remark) -> dict[str, object]:
    return {
        "id": remark.id,
        "author": remark.author.login,
        "thread": remark.thread,
        "text": remark.text,
        "at": remark.said_at.isoformat(),
    }


def _line(remark: Remark, place: Place) -> str:
    there = Place(thread=remark.thread or "")
    if remark.is_private and there.audience != place.audience:
        return f"**{remark.author.login}** wrote something in private. Ask them what."
    where = f" in {SOURCES[there.source].label}" if is_service(there.source) else ""
    if there.source == GITHUB:
        where = f" on {there.thread.partition(':')[2]}"
    # As text: it must ping nobody, and give no command when this post is copied.
    words = re.sub(r"[\\`*_~\[\]]", r"\\\g<0>", remark.text).replace("@", "@\u200b")
    return f"**{remark.author.login}**{where}: {words}"


def _excerpt(text: str) -> str:
    """On one line. A mail has its writer's words at the top or at the bottom."""
    words = " ".join(redact(re.sub(r"(?m)^>.*", "", text).strip() or text).split())
    return words if len(words) <= MAX_CHARS else f"{words[: MAX_CHARS * 2 // 3]} […] {words[-MAX_CHARS // 3 :]}"


def _open_gates(db: Session, ticket: Ticket) -> list[Gate]:
    """Those that wait for a person, for their write or in the merge queue. A waived push was never put to anyone."""
    writes = outbox.of_ticket(db, ticket.id, *UNSENT, WriteState.FAILED)
    held = {row.gate_id for row in writes if row.write.yields_to_objection}
    watches = jobs.of_ticket(db, ticket.id, JobState.OPEN, JobState.FAILED)
    held |= {each.subject_id for each in watches if each.kind is JobKind.WATCH_QUEUE}
    return [
        gate
        for gate in db.scalars(select(Gate).where(Gate.ticket_id == ticket.id))
        if gate.state is GateState.PENDING
        or (gate.id in held and gate.state.is_passed and (gate.decided_by or gate.name is GateName.DEPLOY))
    ]


def _post_with_request(db: Session, ticket: Ticket, gate: Gate, remark: Remark, gather_seconds: float) -> None:
    """A review's comments arrive one by one, and share a notice for as long as it has not gone out."""
    place, remarks = Place(thread=gate.thread or ""), {each.id: each for each in on(db, gate)}
    if not is_service(place.source):
        return
    untried = (row for row in outbox.of_ticket(db, ticket.id, WriteState.PENDING) if row.text is None)
    row = next((row for row in untried if isinstance(row.write, Notice) and remarks.keys() & row.write.remarks), None)
    earlier = row.write.remarks if row and isinstance(row.write, Notice) else ()
    shown = [each for number, each in remarks.items() if number in (*earlier, remark.id)]
    text = f"**Before you approve {ticket.name}'s {gate.content.noun}, read this:**\n\n{as_markdown(shown, place)}"
    notice = Notice(place=place, text=text, remarks=tuple(each.id for each in shown))
    if row:
        row.write = notice
    else:
        outbox.post(db, ticket, notice)
        outbox.of_ticket(db, ticket.id, WriteState.PENDING)[-1].due_at = clock.after(gather_seconds)


def _posted(db: Session, gate: Gate, approver: Approver) -> set[int]:
    """What the request itself showed, and notices in the approver's thread."""
    found: set[int] = set()
    for row in outbox.of_ticket(db, gate.ticket_id, WriteState.SENT):
        if isinstance(row.write, GateRequest):
            is_read = row.gate_id == gate.id and (approver.has_digest or approver.thread == gate.thread)
            found.update(row.write.remarks[:MAX_SHOWN] if is_read else ())
        elif isinstance(row.write, Notice) and row.write.place.thread == approver.thread and row.receipt:
            is_read = row.receipt.at is not None and row.receipt.at + _READING_TIME <= approver.at
            found.update(row.write.remarks[:MAX_SHOWN] if is_read else ())
    return found


def _could_see(approver: Approver, remark: Remark) -> bool:
    author, told = remark.author, remark.told.get(approver.actor.identity)
    names = {author.identity, Actor.alias_of(author.source, author.id if author.source == SLACK else author.login)}
    is_own = bool(names & {approver.actor.identity, *approver.identities}) and remark.said_at <= approver.at
    is_above = remark.thread is not None and remark.thread == approver.thread and remark.said_at <= approver.at
    return is_own or is_above or remark.id <= approver.seen or (told is not None and told <= approver.at)
