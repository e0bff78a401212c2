"""The tables. Every change here needs a new revision in `migrations/versions`."""

import secrets
from datetime import datetime
from typing import Annotated, Any

from sqlalchemy import JSON, BigInteger, ForeignKey, Index, MetaData, UniqueConstraint, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from adapters import clock
from adapters.llm.messages import Message
from rules.decisions import Decision
from rules.events import Actor, Event, Exposure, Place
from rules.scope import GateName, Scope
from rules.write_permissions import Writes
from tickets.models.columns import AnyText, Choice, Compressed, Moment, Record, RowId
from tickets.models.records import Checkout, Evidence, GateContent
from tickets.models.settings import Budget
from tickets.models.states import ErrandKind, ErrandState, GateState, TaskEnd, TicketState, WriteState
from tickets.models.writes import Receipt, Write

Id = Annotated[int, mapped_column(RowId, primary_key=True)]
TicketId = Annotated[int, mapped_column(RowId, ForeignKey("tickets.id"), index=True)]
Now = Annotated[datetime, mapped_column(default=lambda: clock.now())]
Count = Annotated[int, mapped_column(default=0)]
Amount = Annotated[float, mapped_column(default=0.0)]
Flag = Annotated[bool, mapped_column(default=False)]
Nonce = Annotated[str, mapped_column(default=lambda: secrets.token_hex(12))]
_HAS_ERROR = text("error IS NOT NULL")
_IS_COMMAND = text("priority > 0")


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: AnyText, datetime: Moment, int: BigInteger}  # noqa: RUF012


class Leased(Base):
    """A row that one process at a time works on."""

    __abstract__ = True

    id: Mapped[Id] = mapped_column(sort_order=-1)
    due_at: Mapped[Now]
    epoch: Mapped[Count]
    lease_until: Mapped[datetime | None]
    attempts: Mapped[Count]  # raised by every claim, so that crashes count as well as errors


class StoredEvent(Leased):
    __tablename__ = "events"
    __table_args__ = (
        UniqueConstraint("source", "delivery_id"),
        Index(None, "decision", "id"),
        Index(None, "thread", "decision", "id"),
        # Holds all that the daily cap counts, so that a busy sender's rows and payloads are not read.
        Index("ix_events_by_sender", "sender", "received_at", "decision", "rule"),
        Index("ix_events_funnel", "decision", "observed", "received_at", "thread"),
        Index("ix_events_set_aside", "id", sqlite_where=_HAS_ERROR, postgresql_where=_HAS_ERROR),
        Index(
            "ix_events_commands", "decision", "priority", "id", sqlite_where=_IS_COMMAND, postgresql_where=_IS_COMMAND
        ),
    )

    source: Mapped[str]
    delivery_id: Mapped[str]
    kind: Mapped[str]
    key: Mapped[str | None] = mapped_column(index=True)  # the event's, so that polling can pass over what is known
    thread: Mapped[str | None]
    sender: Mapped[str | None]
    sender_is_bot: Mapped[Flag]
    occurred_at: Mapped[Now]
    received_at: Mapped[Now]
    payload: Mapped[bytes | None] = mapped_column(Compressed, deferred=True)
    content: Mapped[Event | None] = mapped_column(Record(Event))
    decision: Mapped[Decision] = mapped_column(Choice(Decision))
    reason: Mapped[str]
    rule: Mapped[str | None]
    ticket_id: Mapped[TicketId | None]
    observed: Mapped[Flag]
    facts: Mapped[dict[str, str] | None] = mapped_column(JSON(none_as_null=True))
    error: Mapped[str | None]  # set while the event is set aside
    handed_back: Mapped[str | None]  # the worker's reason
    awaits_answer: Mapped[Flag]  # its sender was asked what it means
    priority: Mapped[int] = mapped_column(server_default="0")  # above 0 if it looks like a command

    @property
    def name(self) -> str:
        return f"E-{self.id}"


class Trigger(Base):
    __tablename__ = "triggers"

    key: Mapped[str] = mapped_column(primary_key=True)
    event_id: Mapped[int]  # no foreign key: a trigger is kept for good, and events need not be


class LiveRule(Base):
    __tablename__ = "live_rules"

    name: Mapped[str] = mapped_column(primary_key=True)
    since: Mapped[datetime]


class Feed(Leased):
    __tablename__ = "feeds"

    name: Mapped[str] = mapped_column(unique=True)
    root: Mapped[str]
    started_at: Mapped[datetime]  # what is dated earlier is history, and is never read
    read_until: Mapped[datetime]
    cursor: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    is_behind: Mapped[Flag]
    error: Mapped[str | None]


class Ticket(Leased):
    __tablename__ = "tickets"
    __table_args__ = (Index(None, "state", "due_at"), Index(None, "audience", "exposure"))

    key: Mapped[Nonce]  # tells this ticket from the same number in another ledger
    state: Mapped[TicketState] = mapped_column(Choice(TicketState))
    reason: Mapped[str | None]
    detail: Mapped[str | None]
    title: Mapped[str]
    source: Mapped[str]
    thread: Mapped[str]
    audience: Mapped[str]
    exposure: Mapped[Exposure] = mapped_column(Choice(Exposure))  # of its audience
    confided_in: Mapped[str | None]  # the first private thread that it read, or its own after a private tool
    repo_is_public: Mapped[bool] = mapped_column(default=True)  # until GitHub says otherwise
    repo: Mapped[str | None] = mapped_column(index=True)  # "owner/name", or the path of a local repository
    link: Mapped[int | None] = mapped_column(index=True)  # the first of the tickets that share its request
    origin_pull: Mapped[int | None]  # the pull request that it was asked on
    reply_to: Mapped[Place] = mapped_column(Record(Place))
    read_outsider: Mapped[Flag]
    checkout: Mapped[Checkout | None] = mapped_column(Record(Checkout))
    branch: Mapped[str | None]
    head: Mapped[str | None]  # the last commit known to be on `branch`
    pull: Mapped[int | None]  # the pull request that its changes go to, while that is open
    red_head: Mapped[str | None]  # the last commit whose failed checks it has dealt with
    repairs: Mapped[Count]  # wake-ups for failed checks on this branch, since a person last asked for more
    host: Mapped[str | None]  # the worker host of its last turn
    inbox_seq: Mapped[Count]
    mid_turn: Mapped[Flag]
    awaits_answer: Mapped[Flag]
    shows_status: Mapped[Flag]
    # Since the newest mandate, or since a person last granted a fresh budget.
    spent_steps: Mapped[Count]
    spent_tokens: Mapped[Count]
    spent_seconds: Mapped[Amount]
    spent_usd: Mapped[Amount]  # as far as prices are known
    billed_seconds: Mapped[Amount]  # as much of `spent_seconds` as usage rows hold
    created_at: Mapped[Now]
    updated_at: Mapped[Now]

    @property
    def name(self) -> str:
        return f"T-{self.id}"

    @property
    def is_guest(self) -> bool:
        """Whether its changes go to the branch of a pull request that it did not open."""
        return self.checkout is not None and self.checkout.theirs is not None

    @property
    def could_leak(self) -> bool:
        return self.confided_in is not None and self.repo is not None and self.repo_is_public


class Subscription(Base):
    __tablename__ = "subscriptions"

    thread: Mapped[str] = mapped_column(primary_key=True)
    ticket_id: Mapped[TicketId] = mapped_column(primary_key=True)
    pull: Mapped[int | None]  # set if the thread is a pull request that the ticket opened


class Hold(Base):
    """An event that was set aside, and that may have told the ticket to stop."""

    __tablename__ = "holds"

    ticket_id: Mapped[TicketId] = mapped_column(primary_key=True)
    event_id: Mapped[int] = mapped_column(RowId, ForeignKey("events.id"), primary_key=True)


class Mandate(Base):
    """Immutable; the database refuses updates."""

    __tablename__ = "mandates"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    event_id: Mapped[int | None]
    requester: Mapped[Actor] = mapped_column(Record(Actor))
    request: Mapped[str]
    rule: Mapped[str | None]  # none for the operator's own requests
    policy_hash: Mapped[str]
    repo: Mapped[str | None]
    scope: Mapped[Scope] = mapped_column(Choice(Scope))
    gates: Mapped[tuple[GateName, ...]] = mapped_column(Record(tuple[GateName, ...]))
    four_eyes: Mapped[bool]
    follows: Mapped[bool]
    writes: Mapped[Writes | None] = mapped_column(Record(Writes))
    is_quiet: Mapped[Flag]  # a standing job, which nobody is waiting for
    budget: Mapped[Budget] = mapped_column(Record(Budget))
    created_at: Mapped[Now]


class Gate(Base):
    """One request to pass a gate. New content is a new row."""

    __tablename__ = "gates"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    name: Mapped[GateName] = mapped_column(Choice(GateName))
    state: Mapped[GateState] = mapped_column(Choice(GateState), index=True)
    content: Mapped[GateContent] = mapped_column(Record(GateContent))
    nonce: Mapped[str]
    digest: Mapped[str] = mapped_column(index=True)
    why_asked: Mapped[str | None]  # why it applies although the rule waives it
    thread: Mapped[str | None] = mapped_column(index=True)  # where the request goes; none if waived
    posted_at: Mapped[datetime | None]
    decided_by: Mapped[str | None]
    requested_at: Mapped[Now]


class Change(Base):
    """A tree that a worker proposes. The worker writes the first half, and the router the second."""

    __tablename__ = "changes"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    base: Mapped[str]
    tree: Mapped[str]
    bundle: Mapped[bytes] = mapped_column(deferred=True)
    title: Mapped[str]
    body: Mapped[str]
    evidence: Mapped[Evidence | None] = mapped_column(Record(Evidence))
    created_at: Mapped[Now]

    stat: Mapped[str | None]
    diff: Mapped[str | None]


class Snapshot(Base):
    """A workspace's edits as they were last saved, for when its disk is gone."""

    __tablename__ = "snapshots"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), primary_key=True)
    base: Mapped[str]
    tree: Mapped[str]
    bundle: Mapped[bytes | None] = mapped_column(deferred=True)  # none if nothing was edited
    patch: Mapped[bytes | None] = mapped_column(deferred=True)  # the same edits, in case `base` is lost
    merge_of: Mapped[tuple[str, str] | None] = mapped_column(Record(tuple[str, str]))  # if `base` is a trial merge
    taken_at: Mapped[Now]


class InboxMessage(Base):
    __tablename__ = "inbox"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]
    wakes: Mapped[bool]
    event_id: Mapped[int | None]
    place: Mapped[Place | None] = mapped_column(Record(Place))  # where an answer to it belongs
    amends: Mapped[Flag]  # it is part of the goal
    is_read: Mapped[Flag]
    step: Mapped[int | None]  # its number in the lead's transcript
    created_at: Mapped[Now]


class Run(Base):
    __tablename__ = "runs"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    role: Mapped[str]
    spent_steps: Mapped[Count]
    window: Mapped[int | None]  # in tokens, once a provider has refused a request as too long
    turn_began: Mapped[Count]  # the length of its transcript when its last turn ended
    checked_at: Mapped[Count]  # the step at which it was last judged or warned
    warned_at: Mapped[Count]
    strikes: Mapped[Count]  # warnings in close succession
    created_at: Mapped[Now]

    # Of a sub-agent.
    call: Mapped[int | None]  # the length of the lead's transcript when it delegated
    name: Mapped[str | None]
    end: Mapped[TaskEnd | None] = mapped_column(Choice(TaskEnd))
    result: Mapped[str | None]


class Step(Base):
    __tablename__ = "steps"

    run_id: Mapped[int] = mapped_column(RowId, ForeignKey("runs.id"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    message: Mapped[Message] = mapped_column(Record(Message))
    created_at: Mapped[Now]


class Summary(Base):
    """Stands in for a block of a run's steps, which are kept."""

    __tablename__ = "summaries"

    run_id: Mapped[int] = mapped_column(RowId, ForeignKey("runs.id"), primary_key=True)
    last: Mapped[int] = mapped_column(primary_key=True)
    first: Mapped[int]
    text: Mapped[str]
    todo: Mapped[str | None]  # the run's list as it then stood


class ModelCall(Base):
    __tablename__ = "usage"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId | None]
    event_id: Mapped[int | None] = mapped_column(index=True)
    purpose: Mapped[str]
    model: Mapped[str]
    input_tokens: Mapped[int]
    output_tokens: Mapped[int]
    cached_tokens: Mapped[int]
    usd: Mapped[float | None]  # none if the price is unknown
    seconds: Mapped[Amount]  # that its ticket has run since its previous call
    requester: Mapped[str | None]  # whose budget pays, as `Actor.alias_of` names them
    repo: Mapped[str | None]  # in lower case
    created_at: Mapped[Now] = mapped_column(index=True)


class Pause(Base):
    """While one has not ended, nothing is claimed but feeds."""

    __tablename__ = "pauses"

    id: Mapped[Id]
    by: Mapped[str]
    why: Mapped[str]
    began_at: Mapped[datetime]
    ended_by: Mapped[str | None]
    ended_at: Mapped[datetime | None]


class Outgoing(Leased):
    __tablename__ = "outbox"
    __table_args__ = (Index(None, "state", "id"), Index(None, "destination", "state", "id"), Index(None, "key"))

    ticket_id: Mapped[TicketId | None]
    gate_id: Mapped[int | None] = mapped_column(RowId, ForeignKey("gates.id"))
    rule: Mapped[str | None]  # whose mode decides whether it may go
    destination: Mapped[str]  # order holds among rows that share it
    kind: Mapped[str]
    write: Mapped[Write] = mapped_column(Record(Write))
    key: Mapped[Nonce]
    text: Mapped[str | None]  # exactly what is posted, stored before each attempt
    state: Mapped[WriteState] = mapped_column(Choice(WriteState), default=WriteState.PENDING)
    was_uncertain: Mapped[Flag]  # of a failed row: it might have arrived, so a retry starts with a look-up
    waits_because: Mapped[str | None]  # shown with its ticket
    receipt: Mapped[Receipt | None] = mapped_column(Record(Receipt))
    error: Mapped[str | None]
    created_at: Mapped[Now]

    @property
    def noun(self) -> str:
        """Its kind, as people read it."""
        return self.kind.replace("_", " ")


class Errand(Leased):
    """Something that a ticket needs from the router, which alone can reach the outside."""

    __tablename__ = "errands"
    __table_args__ = (Index(None, "state", "due_at"),)

    ticket_id: Mapped[TicketId]
    kind: Mapped[ErrandKind] = mapped_column(Choice(ErrandKind))
    subject_id: Mapped[int | None]  # the change to review, or the gate to expire
    state: Mapped[ErrandState] = mapped_column(Choice(ErrandState), default=ErrandState.OPEN)
    progress: Mapped[str | None]
    created_at: Mapped[Now]


class AuditEntry(Base):
    """Append-only; the database refuses updates and deletes."""

    __tablename__ = "audit"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    at: Mapped[Now]
    actor: Mapped[str]
    action: Mapped[str]
    details: Mapped[dict[str, Any]] = mapped_column(JSON)
