"""Copying a ledger's rows between databases of either kind, and making a restored ledger safe to run."""

import secrets
from typing import Any

from sqlalchemy import (
    JSON,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    delete,
    event,
    exists,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.orm import Session

from adapters import clock
from rules.scope import GateName
from tickets.admin import tokens
from tickets.approval import gates
from tickets.core import audit
from tickets.delivery import outbox
from tickets.models.records import OPERATOR
from tickets.models.states import UNFINISHED, WriteState
from tickets.models.tables import Gate, LiveRule, Outgoing, PeriodicTask, Ticket
from tickets.models.writes import Deployment, Dispatch
from tickets.queue import pause
from tickets.runs import snapshots

_VERSIONS = "alembic_version"
# An artifact can have 20 MB, so few of those are held at once.
_ROWS, _ROWS_WITH_FILES = 1000, 25
_RESTORED = "ticket.restored"


def copy_rows(source: Connection, target: Connection) -> None:
    """Both must be at the same revision. Whatever the target held is replaced."""
    originals, copies = {table.name: table for table in _tables(source)}, _tables(target)
    for table in reversed(copies):
        if target.scalar(select(exists(table.select()))):  # an append-only table refuses even when it is empty
            target.execute(delete(table))
    for table in copies:
        has_files = any(isinstance(column.type, LargeBinary) for column in table.columns)
        rows = select(originals[table.name]).execution_options(yield_per=_ROWS_WITH_FILES if has_files else _ROWS)
        for batch in source.execute(rows).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in batch])
        if target.dialect.name == "postgresql" and isinstance(getattr(table.c.get("id"), "type", None), Integer):
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id))))


def _tables(connection: Connection) -> list[Table]:
    """As the database describes them, so that a ledger of an earlier release can be copied too."""
    found = MetaData()
    event.listen(found, "column_reflect", _keep_nulls)
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != _VERSIONS]


def _keep_nulls(_inspector: Any, _table: Table, column: dict[str, Any]) -> None:
    if isinstance(column["type"], JSON):
        column["type"] = JSON(none_as_null=True)


def pause_after_restore(db: Session) -> list[str]:
    """The lost ledger went on after the backup, so every write is in doubt. Returns the unfinished tickets."""
    db.execute(update(Outgoing).where(Outgoing.state == WriteState.PENDING).values(state=WriteState.SENDING))
    db.execute(update(Outgoing).where(Outgoing.state == WriteState.FAILED).values(was_uncertain=True))
    # Whatever was asked until now may have been answered.
    db.execute(update(LiveRule).values(since=clock.now()))
    db.execute(update(PeriodicTask).values(started_at=clock.now(), cursor=None))
    tokens.end_sessions(db)
    _disown_workspaces(db)
    pause.begin(db, by=OPERATOR.login, why="restored from a backup")
    unfinished = db.scalars(select(Ticket).where(Ticket.state.in_(UNFINISHED)).order_by(Ticket.id)).all()
    for ticket in unfinished:
        deploy = gates.latest(db, ticket.id, GateName.DEPLOY)
        in_doubt = deploy.digest if deploy and deploy.state.is_passed else None
        audit.record(db, ticket, OPERATOR.login, _RESTORED, deploy=in_doubt)
    return [ticket.name for ticket in unfinished]


def _disown_workspaces(db: Session) -> None:
    """Any disk may hold edits that the transcripts know nothing of, so each ticket starts from its snapshot."""
    for ticket_id in db.scalars(select(Ticket.id)).all():
        record = snapshots.record_of(db, ticket_id)
        record.nonce = secrets.token_hex(12)
        db.add(record)
    db.execute(update(Ticket).values(epoch=Ticket.epoch + 1))  # a first turn would take no notice of the nonce


def start_deploy(db: Session, ticket: Ticket, write: Dispatch | Deployment, gate: Gate) -> None:
    """Under an approval from before a restore it begins with a look-up, although its row is new."""
    restores = (entry for entry in audit.trail(db, ticket.id) if entry.action == _RESTORED)
    is_in_doubt = any(entry.details.get("deploy") == gate.digest for entry in restores)
    outbox.perform(db, ticket, write, gate)
    if is_in_doubt:
        outbox.send_again(db, outbox.unsent_gated(db, ticket.id)[-1], look_first=True)
