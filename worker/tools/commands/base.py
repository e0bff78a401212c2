"""What the tools that run commands accept, and how they report."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from adapters.text import printable
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.tables import Ticket
from worker.network.egress import Egress
from worker.tools.outcome import Outcome

# Linux allows one argument 128 KiB.
MAX_COMMAND_BYTES = 100_000
_SNIFFED_CHARS = 2_000


def check(command: str) -> None:
    if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
        raise Refusal(f"A command holds at most {MAX_COMMAND_BYTES:,} bytes, and no NUL.")


def report(output: str, state: str, egress: Egress, *, failed: bool, remarks: Sequence[str] = ()) -> Outcome:
    """Adds what the proxy did not let through, which a command's own error seldom explains."""
    if len(output) > _SNIFFED_CHARS and "\0" in output[:_SNIFFED_CHARS]:
        output = f"{printable(output[:200])}\n[The rest is binary, and is left out. Send it to a file.]"
    news = egress.take_news()

    def record(db: Session, ticket: Ticket) -> None:
        for why in filter(news.get, news):
            audit.record(db, ticket, audit.WORKER, "egress.refused", why=why)

    lines = [output.rstrip(), *(f"[network: {each}]" for each in news), *(f"[{each}]" for each in (*remarks, state))]
    return Outcome("\n".join(lines).lstrip("\n"), failed=failed, effect=record)
