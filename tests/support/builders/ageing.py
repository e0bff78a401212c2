"""Making a ledger's rows old enough to be removed."""

from sqlalchemy import update

from adapters import clock
from tickets.models.tables import StoredEvent, Ticket


def age(db):
    long_ago = clock.after(-40 * 86_400)
    db.execute(update(StoredEvent).values(received_at=long_ago))
    db.execute(update(Ticket).values(updated_at=long_ago))
