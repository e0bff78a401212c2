"""Trees that travel through the ledger as git bundles: proposed changes, and a workspace's last state."""

from dataclasses import dataclass
from typing import Annotated

from sqlalchemy import ForeignKey, Text, cast, delete, exists, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from adapters import clock
from adapters.redaction import redact
from adapters.text import printable
from rules.scope import GateName
from tickets.approval import gates
from tickets.core import audit, mandates
from tickets.models.columns import Record, RowId
from tickets.models.records import Evidence
from tickets.models.states import ENDED, JobKind, TicketState
from tickets.models.tables import Base, Change, Snapshot, Ticket
from tickets.queue import jobs

MAX_NAMED = 20  # of the things in one list that a worker is told are lost

Names = Annotated[tuple[str, ...], mapped_column(Record(tuple[str, ...]))]


@dataclass(frozen=True)
class Edits:
    base: str
    tree: str
    bundle: bytes | None  # none if the tree is the base's own
    merge_of: tuple[str, str] | None = None  # if the base is a trial merge
    too_large: tuple[str, ...] = ()  # files whose edits a snapshot leaves out
    patch: bytes | None = None  # of a snapshot, since the bundle is of no use without the base


@dataclass(frozen=True)
class ScratchArchive:
    """A packed scratch folder. With the digest that is stored already, the rest is left empty."""

    digest: str
    archive: bytes | None
    left_out: tuple[str, ...]


@dataclass(frozen=True)
class NewSnapshot:
    """A workspace at one moment."""

    edits: Edits | None  # none if there cannot be any, or with a refusal
    refusal: str | None
    scratch: ScratchArchive | None  # none if it is not kept
    mounts: tuple[str, ...]


class WorkspaceRecord(Base):
    """Which of a ticket's workspaces is the current one, and how much of it the ledger holds."""

    __tablename__ = "workspaces"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), primary_key=True)
    nonce: Mapped[str]  # empty for its first
    step: Mapped[int | None]  # the length of the lead's transcript at the last snapshot, if that is known
    edits_step: Mapped[int | None]  # the same, at the last one that held the checkout
    refusal: Mapped[str | None]  # why the last one did not
    too_large: Mapped[Names]  # in the checkout
    mounts: Mapped[Names]
    scratch: Mapped[bytes | None] = mapped_column(deferred=True)
    scratch_digest: Mapped[str | None]  # none if the folder is not kept
    left_out: Mapped[Names]  # of the folder


def record_of(db: Session, ticket_id: int) -> WorkspaceRecord:
    return db.get(WorkspaceRecord, ticket_id) or WorkspaceRecord(
        ticket_id=ticket_id, nonce="", step=0, edits_step=0, too_large=(), mounts=(), left_out=()
    )


def save(db: Session, ticket: Ticket, new: NewSnapshot, step: int) -> None:
    record, scratch = record_of(db, ticket.id), new.scratch
    record.step, record.mounts, record.refusal = step, new.mounts, new.refusal and redact(new.refusal)
    if new.refusal is None:
        record.edits_step = step
    if scratch is None:
        record.scratch, record.scratch_digest, record.left_out = None, None, ()
    elif scratch.digest != record.scratch_digest:
        record.scratch, record.scratch_digest = scratch.archive, scratch.digest
        record.left_out = _as_text(scratch.left_out)
    db.add(record)
    if edits := new.edits:
        record.too_large = _as_text(edits.too_large)
        stored = db.get(Snapshot, ticket.id) or Snapshot(ticket_id=ticket.id)
        if (stored.base, stored.tree) != (edits.base, edits.tree):
            stored.base, stored.tree, stored.bundle = edits.base, edits.tree, edits.bundle
            stored.merge_of, stored.patch, stored.taken_at = edits.merge_of, edits.patch, clock.now()
            db.add(stored)


def _as_text(paths: tuple[str, ...]) -> tuple[str, ...]:
    """A command can make any number of files, with names that are not text."""
    return tuple(map(printable, paths[: MAX_NAMED + 1]))


def adopt(db: Session, ticket: Ticket, nonce: str, step: int, *, has_edits: bool) -> None:
    """A workspace that was just restored is exactly the snapshot, and every other is out of date."""
    record = record_of(db, ticket.id)
    record.nonce, record.step, record.edits_step = nonce, step, step
    record.refusal, record.too_large, record.mounts, record.left_out = None, (), (), ()
    db.add(record)
    if not has_edits:
        db.execute(delete(Snapshot).where(Snapshot.ticket_id == ticket.id))


def load(db: Session, ticket_id: int) -> Edits | None:
    stored = db.get(Snapshot, ticket_id)
    return Edits(stored.base, stored.tree, stored.bundle, stored.merge_of) if stored else None


def load_patch(db: Session, ticket_id: int) -> bytes | None:
    return db.scalar(select(Snapshot.patch).where(Snapshot.ticket_id == ticket_id))


def load_scratch(db: Session, ticket_id: int) -> bytes | None:
    return db.scalar(select(WorkspaceRecord.scratch).where(WorkspaceRecord.ticket_id == ticket_id))


def forget_steps(db: Session, ticket_id: int) -> None:
    """Its transcript is being removed. $SCRATCH goes too, since long results spill there."""
    record = update(WorkspaceRecord).where(WorkspaceRecord.ticket_id == ticket_id)
    db.execute(record.values(step=None, edits_step=None, scratch=None, scratch_digest=None, left_out=()))


def commits_needed_from(db: Session, mirror: str) -> set[str] | None:
    """The commits that ended tickets would need from the mirror of that name. None if an unfinished ticket uses it."""
    # The name is unlike any other, and both databases can search a checkout as text.
    names_it = cast(Ticket.checkout, Text).contains(mirror.rpartition("-")[2], autoescape=True)
    if db.scalar(select(exists().where(names_it, Ticket.state.not_in(ENDED)))):
        return None
    stopped = db.scalars(select(Ticket.checkout).where(names_it, Ticket.state == TicketState.CANCELLED))
    edited = select(Snapshot.base, Snapshot.merge_of).join(Ticket).where(names_it, Snapshot.bundle.is_not(None))
    return {
        *(commit for checkout in stopped if checkout for commit in (*checkout.parents, checkout.instructions)),
        *(commit for base, merge_of in db.execute(edited) for commit in merge_of or (base,)),
    }


def propose(db: Session, ticket: Ticket, edits: Edits, title: str, body: str, evidence: Evidence) -> None:
    """Hands a tree to the router, which builds the commit and the diff by itself."""
    gates.require_reachable(db, mandates.governing(db, ticket.id), GateName.CHANGE)
    gates.supersede(db, ticket, GateName.CHANGE.and_later, "a new change was proposed")
    jobs.drop(db, ticket.id, JobKind.PREPARE_DEPLOY)
    bundle = edits.bundle or b""  # a merge can need no edit
    change = Change(
        ticket_id=ticket.id, base=edits.base, tree=edits.tree, bundle=bundle, title=title, body=body, evidence=evidence
    )
    db.add(change)
    db.flush()
    audit.record(db, ticket, audit.WORKER, "change.proposed", title=title, tree=edits.tree, checks=evidence.status)
    jobs.ask(db, ticket, JobKind.PREPARE_CHANGE, change.id)
