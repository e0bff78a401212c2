import asyncio

from sqlalchemy.orm import Session

from adapters.redaction import secrets_in
from adapters.secret_scan import unpacked
from tickets.db.ledger import Refusal
from tickets.delivery import replies
from tickets.models.tables import Ticket
from tickets.runs import artifacts
from worker import files
from worker.tools.base import Tool, ToolContext
from worker.tools.files.paths import PATH_ALIASES
from worker.tools.outcome import Outcome


class Attach(Tool):
    """Send the requester a file."""

    name = "attach"
    argument_aliases = (PATH_ALIASES,)
    is_for_lead = True
    path: str

    async def run(self, context: ToolContext) -> Outcome:
        original = await asyncio.to_thread(files.read, *context.locate(self.path), limit=artifacts.MAX_BYTES)
        if not original:
            raise Refusal(f"{self.path} is empty.")
        content = await asyncio.to_thread(artifacts.without_credentials, original)
        if artifacts.as_text(content) is None:
            await asyncio.to_thread(self._refuse_secrets, content)

        def send(db: Session, ticket: Ticket) -> None:
            replies.share(db, ticket, artifacts.store(db, ticket, self.path, content), context.deps.timing)

        source, is_gated = context.ticket.reply_to.source, replies.needs_approval(context.ticket)
        notes = [await asyncio.to_thread(replies.what_people_get, source, self.path, content, is_gated=is_gated)]
        if content != original:
            notes.append("What looked like a credential in it was redacted.")
        if is_gated:
            notes.append("A person has to approve it before it is published.")
        return Outcome(" ".join(notes), effect=send)

    def _refuse_secrets(self, content: bytes) -> None:
        """A mask would break an archive or any other binary file."""
        if (inside := unpacked(self.path, content, artifacts.MAX_TICKET_BYTES)) is None:
            limit = f"{artifacts.MAX_TICKET_BYTES:,} bytes or 10,000 files"
            raise Refusal(f"{self.path} cannot be checked for secrets: it is broken, or holds over {limit}.")
        if found := next(filter(None, map(secrets_in, inside)), None):
            raise Refusal(
                f"{self.path} holds what looks like a secret ({found[0].kind}), which cannot be masked in a binary "
                "file. Make it again without that, or attach its parts as text."
            )
