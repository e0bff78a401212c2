"""What a review, a label, an assignment and a new issue have in common."""

from typing import TypeVar

from router.dependencies import RouterDeps
from router.writes.base import Entry, GitHubHandler
from tickets.core import audit, lifecycle
from tickets.delivery import outbox, write_permissions
from tickets.models.repo_writes import RepoWrite
from tickets.models.states import WriteState
from tickets.models.writes import Receipt
from tickets.runs import inbox

R = TypeVar("R", bound=RepoWrite)


class RepoWriteHandler(GitHubHandler[R]):
    how_to_mend = ""  # for the worker, when the write is out of date

    def why_barred(self, router: RouterDeps, entry: Entry[R]) -> str | None:
        return write_permissions.why_barred(entry.ticket, entry.write, entry.row.rule, router.policy)

    def on_sent(self, entry: Entry[R], receipt: Receipt, what: str | None = None) -> None:
        action, where = f"{entry.write.kind}.sent", entry.write.place.thread
        audit.record(entry.db, entry.ticket, audit.ROUTER, action, where=where, ref=receipt.ref, what=what)

    def on_barred(self, entry: Entry[R], why: str) -> None:
        self._give_up(entry, why, can_be_mended=False)

    def on_stale(self, entry: Entry[R], why: str) -> None:
        self._give_up(entry, why, can_be_mended=True)

    def _give_up(self, entry: Entry[R], why: str, *, can_be_mended: bool) -> None:
        """Withdrawn and not failed, so that no resume sends it."""
        db, ticket = entry.db, entry.ticket
        outbox.close(db, entry.row, WriteState.WITHDRAWN, why)
        audit.record(db, ticket, audit.ROUTER, "write.withdrawn", kind=entry.row.kind, why=why)
        then = f" {self.how_to_mend}".rstrip() if can_be_mended else ""
        inbox.note(db, ticket, f"Your {entry.write.noun} did not go through: {why}.{then}", wakes=can_be_mended)
        lifecycle.settle(db, ticket)
