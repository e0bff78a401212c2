"""For a test of what follows a death, and not of how long it takes to notice one."""

from sqlalchemy import update

from adapters import clock
from tickets.models.states import WriteState
from tickets.models.tables import Outgoing, Ticket
from tickets.queue.hosts import Host


def expire_leases(world):
    """Lets its turns' and writes' leases run out now, with the time for a tool call to land. Attempts still count."""
    assert not world.daemon.is_running
    world.ledger.commit(_run_out)


def _run_out(db):
    for table in (Ticket, Outgoing):
        db.execute(update(table).where(table.lease_until.is_not(None)).values(lease_until=clock.now()))
    calling = update(Outgoing).where(Outgoing.state == WriteState.SENDING, Outgoing.kind == "tool_call")
    db.execute(calling.values(due_at=clock.now()))


def expire_turn(db, epoch):
    """Not a later turn's lease, should this one have run out already."""
    held = update(Ticket).where(Ticket.epoch == epoch, Ticket.lease_until.is_not(None))
    db.execute(held.values(lease_until=clock.now()))


def expire_heartbeats(db):
    db.execute(update(Host).values(alive_until=clock.now()))


def current_epoch(db):
    return db.get_one(Ticket, 1).epoch
