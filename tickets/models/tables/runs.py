"""What a ticket's worker reads, does and makes."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from adapters.llm.messages import Image, Message
from rules.events import Place
from tickets.models.columns import Choice, Record, RowId
from tickets.models.states import TaskEnd
from tickets.models.tables.base import Amount, Base, Count, Flag, Id, Now, TicketId


class InboxMessage(Base):
    __tablename__ = "inbox"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]
    wakes: Mapped[bool]
    event_id: Mapped[int | None]
    place: Mapped[Place | None] = mapped_column(Record(Place))  # where an answer to it belongs
    images: Mapped[tuple[Image, ...] | None] = mapped_column(Record(tuple[Image, ...]))
    amends: Mapped[Flag]  # it is part of the goal
    is_read: Mapped[Flag]
    step: Mapped[int | None]  # its number in the lead's transcript
    created_at: Mapped[Now]


class InboxFile(Base):
    """A file on its way from the router to a worker's $SCRATCH, which may be on another machine."""

    __tablename__ = "inbox_files"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    path: Mapped[str]
    content: Mapped[bytes]


class StoredImage(Base):
    """An image as the model is shown it."""

    __tablename__ = "images"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), primary_key=True)
    sha256: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes] = mapped_column(deferred=True)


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
    call: Mapped[int | None]  # the length of the lead's transcript when it last delegated this
    name: Mapped[str | None]
    task: Mapped[str | None]  # as JSON, so that a later call can carry it on
    end: Mapped[TaskEnd | None] = mapped_column(Choice(TaskEnd))
    result: Mapped[str | None]  # before its end: why it has been told to sum up


class Step(Base):
    __tablename__ = "steps"

    run_id: Mapped[int] = mapped_column(RowId, ForeignKey("runs.id"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    message: Mapped[Message] = mapped_column(Record(Message))
    created_at: Mapped[Now]


class Summary(Base):
    """Replaces a block of a run's steps in the prompt. The steps are kept."""

    __tablename__ = "summaries"

    run_id: Mapped[int] = mapped_column(RowId, ForeignKey("runs.id"), primary_key=True)
    last: Mapped[int] = mapped_column(primary_key=True)
    first: Mapped[int]
    text: Mapped[str]
    todo: Mapped[str | None]  # the run's list at that step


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


class Artifact(Base):
    """A file that a worker made for its requester. It never changes: a new version is a new row."""

    __tablename__ = "artifacts"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    name: Mapped[str]
    size: Mapped[int]
    sha256: Mapped[str]
    content: Mapped[bytes] = mapped_column(deferred=True)
    created_at: Mapped[Now]
