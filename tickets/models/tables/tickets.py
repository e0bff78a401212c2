"""A ticket, its authority and its gates."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from rules.events import Actor, Exposure, Place
from rules.scope import GateName, Scope
from rules.write_permissions import Writes
from tickets.models.columns import Choice, Record, RowId
from tickets.models.records import Checkout, Evidence, GateContent
from tickets.models.settings import Budget
from tickets.models.states import GateState, JobKind, JobState, TicketState
from tickets.models.tables.base import Amount, Base, Count, Flag, Id, Leased, Nonce, Now, TicketId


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
    # The first private thread that it read, or its own after a private tool.
    private_thread: Mapped[str | None] = mapped_column("confided_in")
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
        return self.private_thread is not None and self.repo is not None and self.repo_is_public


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
    is_quiet: Mapped[Flag]  # an automation, which nobody is waiting for
    budget: Mapped[Budget] = mapped_column(Record(Budget))
    created_at: Mapped[Now]


class Requester(Base):
    """Someone who addressed a ticket that was open already. They are a requester once that leads to a proposal."""

    __tablename__ = "askers"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    person: Mapped[Actor] = mapped_column(Record(Actor))
    seq: Mapped[int]  # their message's, in the worker's inbox
    led_to: Mapped[GateName | None] = mapped_column(Choice(GateName))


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


class Remark(Base):
    """What a person with a say has written to a ticket. Any of it could be an objection."""

    __tablename__ = "remarks"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    gate_id: Mapped[int | None] = mapped_column(RowId, ForeignKey("gates.id"), index=True)  # the request that it is for
    pull: Mapped[int | None]  # set if it came after the merge of this pull request was asked for
    seq: Mapped[int]  # the length of the worker's inbox when it came
    author: Mapped[Actor] = mapped_column(Record(Actor))
    text: Mapped[str]
    thread: Mapped[str | None]  # none if no thread shows it
    is_private: Mapped[Flag]
    approves_pull: Mapped[Flag]  # it is the text of an approving review
    said_at: Mapped[datetime]
    told: Mapped[dict[str, datetime]] = mapped_column(Record(dict[str, datetime]))  # by approver, when first
    is_settled: Mapped[Flag]  # someone has approved in spite of it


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


class Job(Leased):
    """Something that a ticket needs from the router, which alone can reach the outside."""

    __tablename__ = "errands"
    __table_args__ = (Index(None, "state", "due_at"),)

    ticket_id: Mapped[TicketId]
    kind: Mapped[JobKind] = mapped_column(Choice(JobKind))
    subject_id: Mapped[int | None]  # the change to prepare, or the gate to expire
    state: Mapped[JobState] = mapped_column(Choice(JobState), default=JobState.OPEN)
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
