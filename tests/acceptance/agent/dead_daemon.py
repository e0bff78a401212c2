"""Spares a test the wait for what a dead daemon still holds."""

from sqlalchemy import update

from adapters import clock
from tickets.models.states import WriteState
from tickets.models.tables import Outgoing, Ticket


def skip_the_wait(world):
    """Lets its turns' and writes' leases run out now, with the time for a tool call to land. Attempts still count."""
    assert not world.daemon.is_running
    world.ledger.commit(_run_out)


def _run_out(db):
    for table in (Ticket, Outgoing):
        db.execute(update(table).where(table.lease_until.is_not(None)).values(lease_until=clock.now()))
    calling = update(Outgoing).where(Outgoing.state == WriteState.SENDING, Outgoing.kind == "tool_call")
    db.execute(calling.values(due_at=clock.now()))
