"""Recording that a write has arrived, together with all that follows from it."""

from sqlalchemy.orm import Session

from router.writes.base import Entry
from router.writes.handlers import handler_of
from tickets.core import audit, lifecycle
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.models.records import OPERATOR
from tickets.models.states import WriteState
from tickets.models.writes import (
    Receipt,
    ThreadWrite,
    Write,
)


def record(entry: Entry[Write], receipt: Receipt) -> None:
    db, row, gate = entry.db, entry.row, entry.gate
    row.receipt = receipt
    outbox.close(db, row, WriteState.SENT)
    if gate and not isinstance(row.write, ThreadWrite):
        audit.record(db, entry.ticket, audit.ROUTER, f"{row.kind}.sent", ref=receipt.ref, digest=gate.digest)
    handler_of(row.write).on_sent(entry, receipt)
    if gate:
        lifecycle.settle(db, entry.ticket)


def settle_unknown(db: Session, ticket_id: int, *, resend: bool) -> None:
    """Takes the operator's word for a write that could not be looked up."""
    ticket = lifecycle.lock(db, ticket_id)
    rows = outbox.of_ticket(db, ticket_id, WriteState.UNKNOWN)
    if not rows:
        raise Refusal(f"{ticket.name} has no write with an unknown outcome; leave the flag out.")
    for row in rows:
        audit.record(db, ticket, OPERATOR.login, "write.resent" if resend else "write.assumed_sent", kind=row.kind)
        if resend:
            outbox.send_again(db, row, look_first=False)
        else:
            record(Entry(db, row, ticket), Receipt())
