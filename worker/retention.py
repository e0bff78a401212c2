"""Removing the workspaces of tickets that ended long ago. One that is reopened is restored from its snapshot."""

import asyncio
import re
import secrets
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

import structlog
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from adapters import clock
from tickets import audit, lifecycle, snapshots
from tickets.ledger import Ledger
from tickets.schema import Ticket
from tickets.snapshots import WorkspaceRecord
from tickets.states import ENDED
from worker.files import remove_tree

log = structlog.get_logger()

_FOLDER = re.compile(r"T-([0-9]{1,15})-\w{8}")
_DISCARDED = "discarded-"
_BATCH = 500


def folder_of(workspaces: Path, ticket: Ticket) -> Path:
    return workspaces / f"{ticket.name}-{ticket.key[:8]}"


async def remove_expired(ledger: Ledger, workspaces: Path, keep_days: float) -> None:
    ended_by = clock.after(-keep_days * 86_400)
    numbers = [int(found[1]) for each in workspaces.glob("T-*") if (found := _FOLDER.fullmatch(each.name))]
    for start in range(0, len(numbers), _BATCH):
        for ticket in await ledger.read(_expired, numbers[start : start + _BATCH], ended_by):
            if folder_of(workspaces, ticket).exists():  # or else the folder is another ledger's
                await ledger.write(discard_workspace, ticket.id, workspaces, ended_by)
    for folder in workspaces.glob(f"{_DISCARDED}*"):
        await asyncio.to_thread(remove_tree, folder)
    if await ledger.read(_with_expired_scratch, ended_by):  # whichever host they were on, which may be gone
        await ledger.write(discard_scratch, ended_by)


def discard_scratch(db: Session, ended_by: datetime) -> None:
    locked = [lifecycle.lock(db, ticket_id).id for ticket_id in _with_expired_scratch(db, ended_by)]
    snapshots.drop_scratch(db, [ticket.id for ticket in _expired(db, locked, ended_by)])


def discard_workspace(db: Session, ticket_id: int, workspaces: Path, ended_by: datetime) -> None:
    """Renamed under the ticket's lock, so that a turn finds either all of it or none."""
    ticket = lifecycle.lock(db, ticket_id)
    if not _expired(db, [ticket_id], ended_by):
        return
    try:
        folder_of(workspaces, ticket).rename(workspaces / f"{_DISCARDED}{secrets.token_hex(8)}")
    except OSError as error:
        log.warning("workspace.not_removed", ticket=ticket.name, error=error)
    else:
        audit.record(db, ticket, audit.WORKER, "workspace.removed")


def _with_expired_scratch(db: Session, ended_by: datetime) -> list[int]:
    kept = select(Ticket.id).join(WorkspaceRecord).where(WorkspaceRecord.scratch.is_not(None), _has_expired(ended_by))
    return list(db.scalars(kept.order_by(Ticket.id).limit(_BATCH)))


def _expired(db: Session, numbers: Collection[int], ended_by: datetime) -> list[Ticket]:
    return list(db.scalars(select(Ticket).where(Ticket.id.in_(numbers), _has_expired(ended_by))))


def _has_expired(ended_by: datetime) -> ColumnElement[bool]:
    # A stopped turn may be winding up for as long as it had its lease.
    is_left = Ticket.lease_until.is_(None) | (Ticket.lease_until < clock.now())
    return Ticket.state.in_(ENDED) & (Ticket.updated_at <= ended_by) & is_left
