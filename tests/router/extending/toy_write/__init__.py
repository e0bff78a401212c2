"""A whole kind of write: its stored shape and its handler. It writes to a list."""

from typing import Literal

from router.failures import Uncertain
from router.writes.base import WriteHandler
from tickets.delivery import outbox
from tickets.models.writes import GatedWrite, Receipt


class FileReleaseNote(GatedWrite, frozen=True):
    kind: Literal["release_note"] = "release_note"
    section: str


class ReleaseNoteHandler(WriteHandler[FileReleaseNote]):
    def __init__(self):
        self.filed = []
        self.loses_answers = False

    async def send(self, router, attempt):
        self.filed.append((attempt.key, attempt.write.section, attempt.change.title))
        if self.loses_answers:
            raise Uncertain("no answer came")
        return Receipt(ref=attempt.key)

    async def find(self, router, attempt):
        return next((Receipt(ref=key) for key, *_ in self.filed if key == attempt.key), None)

    def on_sent(self, entry, receipt):
        outbox.notify(entry.db, entry.ticket, f"Filed under {entry.write.section}.")
