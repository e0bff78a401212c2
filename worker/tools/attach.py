import asyncio

from sqlalchemy.orm import Session

from tickets import artifacts, speech
from tickets.ledger import Refusal
from tickets.schema import Ticket
from worker import files
from worker.outcome import Outcome
from worker.tools.base import Context, Tool


class Attach(Tool):
    """Send the requester a finished file."""

    name = "attach"
    is_for_lead = True
    path: str

    async def run(self, context: Context) -> Outcome:
        original = await asyncio.to_thread(files.read, *context.locate(self.path), limit=artifacts.MAX_BYTES)
        if not original:
            raise Refusal(f"{self.path} is empty.")
        content = await asyncio.to_thread(artifacts.without_credentials, original)

        def send(db: Session, ticket: Ticket) -> None:
            speech.share(db, ticket, artifacts.store(db, ticket, self.path, content), context.kit.timing)

        notes = [f"Attached ({len(content):,} bytes). Do not repeat it in your reply."]
        if content != original:
            notes.append("What looked like a credential in it was redacted.")
        if speech.needs_approval(context.ticket):
            notes.append("A person has to approve it before it is published.")
        return Outcome(" ".join(notes), effect=send)
