"""For a test of what follows a death, and not of how long it takes to notice one."""

from sqlalchemy import update

from adapters import clock
from tickets.models.tables import Ticket
from tickets.queue.hosts import Host


def expire_turn(db, epoch):
    """Not a later turn's lease, should this one have run out already."""
    held = update(Ticket).where(Ticket.epoch == epoch, Ticket.lease_until.is_not(None))
    db.execute(held.values(lease_until=clock.now()))


def expire_heartbeats(db):
    db.execute(update(Host).values(alive_until=clock.now()))


def current_epoch(db):
    return db.get_one(Ticket, 1).epoch
