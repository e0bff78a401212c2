"""What every kind of write has to say for itself. The checks of gate, digest, stop and pause come before it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.messages.posts import Upload
from router.send_attempt import Attempt
from tickets.approval import gates
from tickets.core import audit, lifecycle
from tickets.delivery import outbox
from tickets.models.states import JobKind, Parked, WriteState
from tickets.models.tables import Gate, Outgoing, Ticket
from tickets.models.writes import Receipt, Write
from tickets.queue import jobs
from tickets.runs import inbox

W = TypeVar("W", bound=Write)
C = TypeVar("C")


@dataclass(frozen=True)
class Entry(Generic[W]):
    """An outbox row, held within one transaction, with its ticket locked."""

    db: Session
    row: Outgoing
    locked: Ticket | None

    @property
    def write(self) -> W:
        return cast(W, self.row.write)

    @property
    def ticket(self) -> Ticket:
        """For the kinds that always have one."""
        assert self.locked
        return self.locked

    @property
    def gate(self) -> Gate | None:
        return self.db.get(Gate, self.row.gate_id) if self.row.gate_id else None

    @property
    def approval(self) -> Gate:
        """For the kinds that always have a gate."""
        return self.db.get_one(Gate, self.row.gate_id)

    def content(self, shape: type[C]) -> C:
        content = self.approval.content
        assert isinstance(content, shape)
        return content


@dataclass(frozen=True)
class Wording:
    text: str | None
    upload: Upload | None = None
    beside: Sequence[str | bytes] = ()  # what readers get with the text, and is masked already
    shown: str | None = None  # what the message that it edits says now


class WriteHandler(ABC, Generic[W]):
    """Only `send` and `find` are required. The other methods run in a transaction, and must not reach outside."""

    def why_needless(self, entry: Entry[W]) -> str | None:
        return None

    def why_barred(self, router: RouterDeps, entry: Entry[W]) -> str | None:
        """By today's config."""
        return None

    def word(self, router: RouterDeps, entry: Entry[W]) -> Wording | None:
        """The text to send. It is masked and stored before it leaves."""
        return None

    def prepare(self, entry: Entry[W], attempt: Attempt[W]) -> Attempt[W]:
        """Adds what `send` and `find` need from the ledger."""
        return attempt

    def masked(self, write: W) -> W:
        """With no secret in any field that `send` publishes."""
        return write

    def makes_last_check(self, router: RouterDeps, write: W) -> bool:
        """Whether `send` awaits `attempt.last_check` after its slow preparations. If not, that comes before `send`."""
        return False

    @abstractmethod
    async def send(self, router: RouterDeps, attempt: Attempt[W]) -> Receipt:
        """Makes one attempt. Raises a Failure."""

    @abstractmethod
    async def find(self, router: RouterDeps, attempt: Attempt[W]) -> Receipt | None:
        """None only if sending again is safe. A look-up that fails raises a Failure."""

    def on_sent(self, entry: Entry[W], receipt: Receipt) -> None:
        """Commits together with the receipt."""
        return

    def on_withdrawn(self, entry: Entry[W], why: str) -> None:
        return

    def withdraw(self, entry: Entry[W], why: str) -> None:
        outbox.close(entry.db, entry.row, WriteState.WITHDRAWN, why)
        if entry.locked and entry.write.is_gated:
            audit.record(entry.db, entry.ticket, audit.ROUTER, "write.withdrawn", kind=entry.row.kind, why=why)
            self.on_withdrawn(entry, why)
            lifecycle.settle(entry.db, entry.ticket)

    def on_barred(self, entry: Entry[W], why: str) -> None:
        self.withdraw(entry, why)

    def on_stale(self, entry: Entry[W], why: str) -> None:
        """What was approved is no longer what is there, so the approval goes too."""
        db, ticket, gate = entry.db, entry.ticket, entry.gate
        if gate and gate.state.is_passed and not ticket.state.is_halted:
            gates.supersede(db, ticket, gate.name.and_later, why)
            jobs.ask(db, ticket, JobKind.CHECKOUT)
            inbox.note(db, ticket, f"The {entry.row.noun} was not done: {why}. The {gate.name} has lapsed.")
        self.withdraw(entry, why)

    def on_failed(self, entry: Entry[W], error: str) -> None:
        """No attempt is left."""
        outbox.close(entry.db, entry.row, WriteState.FAILED, error)
        if entry.locked and not entry.write.is_optional:
            audit.record(entry.db, entry.ticket, audit.ROUTER, "write.failed", kind=entry.row.kind, error=error)
            self.do_without(entry, error)

    def do_without(self, entry: Entry[W], error: str, *, tell: bool = True) -> None:
        """What becomes of the ticket of a write that failed."""
        if entry.ticket.reason != Parked.OUTCOME_UNKNOWN:  # which is the graver news
            why = f"The {entry.row.noun} failed: {error}"
            lifecycle.park(entry.db, entry.ticket, Parked.DELIVERY_FAILED, why, tell=tell)


class GitHubHandler(WriteHandler[W]):
    """For a write through GitHub's client, which makes the last check once it has connected."""

    def makes_last_check(self, router: RouterDeps, write: W) -> bool:
        return True
