"""Writes to a thread. The thread's source sends them, and finds them again."""

from dataclasses import replace
from typing import TypeVar

from adapters import clock
from adapters.redaction import redact
from router.dependencies import RouterDeps
from router.messages import attachments, posts
from router.send_attempt import Attempt
from router.writes.base import Entry, Wording, WriteHandler
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.states import GateState, TicketState
from tickets.models.tables import Outgoing, StoredEvent
from tickets.models.writes import GateOutcome, GateRequest, OpenThread, Receipt, Share, Status, ThreadWrite, Whisper
from tickets.queue import leases
from tickets.runs import artifacts

P = TypeVar("P", bound=ThreadWrite)


class ThreadHandler(WriteHandler[P]):
    def makes_last_check(self, router: RouterDeps, write: P) -> bool:
        return router.source(write.place.source).makes_last_check

    async def send(self, router: RouterDeps, attempt: Attempt[P]) -> Receipt:
        return await router.source(attempt.write.place.source).send(attempt)

    async def find(self, router: RouterDeps, attempt: Attempt[P]) -> Receipt | None:
        return await router.source(attempt.write.place.source).find(attempt)


class TextHandler(ThreadHandler[P]):
    def word(self, router: RouterDeps, entry: Entry[P]) -> Wording:
        text = posts.post_text(entry.db, entry.write, entry.locked, entry.gate, router.policy)
        return Wording(text, beside=posts.beside(entry.gate, None))

    def do_without(self, entry: Entry[P], error: str, *, tell: bool = False) -> None:
        """No notice goes to a thread that has just refused a post."""
        if entry.ticket.state is not TicketState.PARKED:
            super().do_without(entry, error, tell=tell)


class GateRequestHandler(TextHandler[GateRequest]):
    def why_needless(self, entry: Entry[GateRequest]) -> str | None:
        gate = entry.gate
        return f"the request is already {gate.state}" if gate and gate.state is not GateState.PENDING else None

    def word(self, router: RouterDeps, entry: Entry[GateRequest]) -> Wording:
        upload = posts.upload_for(entry.db, entry.gate) if entry.gate else None
        return Wording(super().word(router, entry).text, upload, posts.beside(entry.gate, upload))

    def on_sent(self, entry: Entry[GateRequest], receipt: Receipt) -> None:
        if gate := entry.gate:
            gate.posted_at = receipt.at or clock.now()


class GateOutcomeHandler(ThreadHandler[GateOutcome]):
    def why_needless(self, entry: Entry[GateOutcome]) -> str | None:
        return None if self._request(entry) else "the request was never posted"

    def word(self, router: RouterDeps, entry: Entry[GateOutcome]) -> Wording:
        request = self._request(entry)
        return Wording(request.text if request else None, beside=posts.beside(entry.gate, None))

    def prepare(self, entry: Entry[GateOutcome], attempt: Attempt[GateOutcome]) -> Attempt[GateOutcome]:
        return _editing(attempt, self._request(entry))

    def _request(self, entry: Entry[GateOutcome]) -> Outgoing | None:
        return outbox.request_message(entry.db, entry.gate) if entry.gate else None


class StatusHandler(TextHandler[Status]):
    def word(self, router: RouterDeps, entry: Entry[Status]) -> Wording:
        earlier = outbox.status_message(entry.db, entry.ticket.id)
        return replace(super().word(router, entry), shown=earlier.text if earlier else None)

    def prepare(self, entry: Entry[Status], attempt: Attempt[Status]) -> Attempt[Status]:
        return _editing(attempt, outbox.status_message(entry.db, entry.ticket.id))

    def do_without(self, entry: Entry[Status], error: str, *, tell: bool = False) -> None:
        """The work can go on without a status message."""


class OpenThreadHandler(TextHandler[OpenThread]):
    def word(self, router: RouterDeps, entry: Entry[OpenThread]) -> Wording:
        return replace(super().word(router, entry), beside=[redact(entry.write.title)])

    def masked(self, write: OpenThread) -> OpenThread:
        return write.model_copy(update={"title": redact(write.title)})

    def on_sent(self, entry: Entry[OpenThread], receipt: Receipt) -> None:
        if stored := leases.locked(entry.db, StoredEvent, entry.write.event_id):
            events.move_to(entry.db, stored, receipt.ref)

    def on_failed(self, entry: Entry[OpenThread], error: str) -> None:
        super().on_failed(entry, error)
        stored = leases.locked(entry.db, StoredEvent, entry.write.event_id)
        assert stored and stored.content
        events.set_aside(entry.db, stored, f"its thread could not be started: {error}")
        if (event := stored.content).is_aside:
            text = f"Nothing was started, because I cannot post here. {error}"
            whisper = Whisper(place=event.place, account=event.sender.id, text=text)
            outbox.post_without_ticket(entry.db, entry.row.rule, whisper)


class ShareHandler(ThreadHandler[Share]):
    def prepare(self, entry: Entry[Share], attempt: Attempt[Share]) -> Attempt[Share]:
        return replace(attempt, artifact=artifacts.load(entry.db, entry.write.artifact_id))

    def do_without(self, entry: Entry[Share], error: str, *, tell: bool = True) -> None:
        advice = attachments.how_to_get(entry.ticket.id)
        outbox.notify(entry.db, entry.ticket, f"A file could not be delivered: {error}\n\n{advice}")


def _editing(attempt: Attempt[P], message: Outgoing | None) -> Attempt[P]:
    return replace(attempt, edits=message.receipt.ref if message and message.receipt else None)
