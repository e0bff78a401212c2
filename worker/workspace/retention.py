"""Saving the workspaces that turns left unsaved, and removing those of tickets that ended long ago."""

import asyncio
import re
import secrets
import time
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from pathlib import Path

import structlog
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.disk import DiskSpace
from adapters.git import GitError
from tickets.admin.retention import TRANSCRIPT_REMOVED
from tickets.core import alarms, audit, lifecycle
from tickets.db.ledger import Ledger
from tickets.models.settings import WorkspaceSettings
from tickets.models.states import ENDED, TicketState
from tickets.models.tables import Ticket
from tickets.runs import snapshots, transcript
from tickets.runs.snapshots import MAX_NAMED, Edits, NewSnapshot
from worker import file_locks
from worker.files import FileRefused, remove_tree
from worker.sandbox import quota
from worker.workspace import mounts, pending_notes, scratch
from worker.workspace.checkout import Workspace
from worker.workspace.copies import Copy

log = structlog.get_logger()

_FOLDER = re.compile(r"T-([0-9]{1,15})-\w{8}")
_DISCARDED = "discarded-"
_KEPT = "kept"  # in a workspace that a snapshot cannot hold
_BATCH = 500
_LOCKS = 64  # tickets share them, so that lock files never have to be removed
_SAVING_SECONDS = 900


def folder_of(workspaces: Path, ticket: Ticket) -> Path:
    return workspaces / f"{ticket.name}-{ticket.key[:8]}"


def locked(workspaces: Path, ticket: Ticket) -> AbstractAsyncContextManager[None]:
    """A sweep holds this while it works on the folder, and a turn that starts waits for it."""
    lock = workspaces.with_name("locks") / str(ticket.id % _LOCKS)
    return file_locks.held(lock, _SAVING_SECONDS, "its workspace is still being saved")


async def sweep(ledger: Ledger, workspaces: Path, settings: WorkspaceSettings, *, is_pressed: bool = False) -> None:
    """With `is_pressed`, ended tickets' go early, the oldest first, until the disk has room."""
    numbers = [int(found[1]) for each in workspaces.glob("T-*") if (found := _FOLDER.fullmatch(each.name))]
    await _empty_bin(workspaces)
    for start in range(0, len(numbers), _BATCH):
        if is_pressed:
            await _clean_up_overflows(ledger, workspaces, numbers[start : start + _BATCH])
        for ticket in await ledger.read(_at_rest, numbers[start : start + _BATCH]):
            workspace = Workspace(folder_of(workspaces, ticket), settings)
            if not workspace.root.exists():  # the folder is another ledger's
                continue
            keep_days = 0 if is_pressed and DiskSpace.of(workspaces).is_nearly_full else settings.keep_days
            is_expired = ticket.state in ENDED and ticket.updated_at <= clock.after(-keep_days * 86_400)
            try:
                if is_expired and not _is_kept(workspace, ticket):
                    await _discard(ledger, workspace, ticket)
                    await _empty_bin(workspaces)
                elif not is_expired and ticket.mid_turn and not DiskSpace.of(workspaces).is_full:
                    await _save(ledger, workspace, ticket)
            except OSError as error:
                log.warning("workspace.not_removed", ticket=ticket.name, error=error)


async def _clean_up_overflows(ledger: Ledger, workspaces: Path, numbers: Collection[int]) -> None:
    for ticket in await ledger.read(_cut_short, numbers):
        async with locked(workspaces, ticket):
            workspace = Workspace(folder_of(workspaces, ticket))
            is_left = bool(await ledger.read(_cut_short, [ticket.id]))
            if (
                is_left
                and DiskSpace.of(workspaces).is_full
                and (done := await quota.clean_up_after_crash(workspace.root))
            ):
                pending_notes.keep(workspace, f"Your last command filled the disk. {done}.")
                log.warning("workspace.tidied", ticket=ticket.name)


async def _save(ledger: Ledger, workspace: Workspace, ticket: Ticket) -> None:
    """For a turn that was stopped or died, since its next may be on another host."""
    if await ledger.read(_lacks_steps, ticket.id, workspace.nonce):
        async with locked(workspace.root.parent, ticket):
            if await ledger.read(_is_unchanged, ticket):
                await ledger.write(save_workspace, ticket, await _take(ledger, workspace, ticket), None)


async def _discard(ledger: Ledger, workspace: Workspace, ticket: Ticket) -> None:
    """The ledger first, so that a crash leaves at worst a folder that is out of date."""
    async with locked(workspace.root.parent, ticket):
        if not (workspace.root.exists() and await ledger.read(_is_unchanged, ticket)):
            return
        taken, nonce = None, workspace.nonce
        if nonce == (await ledger.read(snapshots.record_of, ticket.id)).nonce:  # or another has taken its place
            taken = await _take(ledger, workspace, ticket)
            if lacking := _lacking(workspace, taken):
                if not (taken.refusal and DiskSpace.of(workspace.root).is_nearly_full):  # which may pass
                    await ledger.write(save_workspace, ticket, taken, f"{lacking} So it stays in {workspace.root}.")
                    (workspace.root / _KEPT).write_text(str(ticket.epoch))
                return
        if await ledger.write(discard_workspace, ticket, nonce, taken):
            workspace.root.rename(workspace.root.with_name(f"{_DISCARDED}{secrets.token_hex(8)}"))


def save_workspace(db: Session, ticket: Ticket, taken: NewSnapshot, why_kept: str | None) -> None:
    locked_ticket = lifecycle.lock(db, ticket.id)
    if not _is_unchanged(db, ticket):
        return
    _store(db, locked_ticket, taken)
    if why_kept:
        title, fix = f"{ticket.name}'s workspace cannot be saved", "Take what you need, delete it, and dismiss this."
        alarms.raise_once(db, _alarm_key(ticket), title, f"{why_kept} {fix}", ticket_id=ticket.id)


def discard_workspace(db: Session, ticket: Ticket, nonce: str | None, taken: NewSnapshot | None) -> bool:
    """False if the ticket has been taken up again."""
    locked_ticket = lifecycle.lock(db, ticket.id)
    if not _is_unchanged(db, ticket):
        return False
    removed = f"removed-{nonce}"
    if snapshots.record_of(db, ticket.id).nonce != removed:
        left_out = taken.scratch.left_out[:MAX_NAMED] if taken and taken.scratch else ()
        audit.record(db, locked_ticket, audit.WORKER, "workspace.removed", scratch_not_saved=", ".join(left_out))
    if taken:
        _store(db, locked_ticket, taken)
        snapshots.record_of(db, ticket.id).nonce = removed
        alarms.clear(db, _alarm_key(ticket))
    return True


async def _take(ledger: Ledger, workspace: Workspace, ticket: Ticket) -> NewSnapshot:
    edits, refusal = None, None
    try:
        if ticket.checkout:
            edits = await _edits_of(workspace, ticket, await ledger.read(snapshots.load, ticket.id))
        for copy in Copy.left_in(workspace):
            await copy.save()
    except (GitError, FileRefused) as error:
        refusal = str(error)
    packed = await asyncio.to_thread(scratch.pack, workspace.scratch, workspace.settings.scratch_bytes, None)
    return NewSnapshot(edits, refusal, packed, tuple(mounts.names(workspace)))


async def _edits_of(workspace: Workspace, ticket: Ticket, stored: Edits | None) -> Edits:
    workspace.remove_stale_locks()
    if await workspace.is_between_commits():
        raise FileRefused("its edits were being carried over to newer commits")
    edits = await workspace.edits.fitting()
    if ticket.checkout and edits.base == ticket.checkout.commit:
        return replace(edits, merge_of=ticket.checkout.merge_of)
    return replace(edits, merge_of=stored.merge_of) if stored and stored.base == edits.base else edits


def _lacking(workspace: Workspace, taken: NewSnapshot) -> str | None:
    """Links, repositories and folders of thousands of files in $SCRATCH are what tools install, and do not count."""
    if taken.refusal:
        return f"No snapshot could be taken: {taken.refusal.rstrip('.')}."
    files = list(taken.edits.too_large if taken.edits else ())
    for path in taken.scratch.left_out if taken.scratch else ():
        if (file := workspace.scratch / path).is_file() and not file.is_symlink():
            files.append(f"$SCRATCH/{path}")
    return f"A snapshot has no room for {', '.join(files[:MAX_NAMED])}." if files else None


def _store(db: Session, ticket: Ticket, taken: NewSnapshot) -> None:
    if (removal := audit.latest(db, ticket.id, TRANSCRIPT_REMOVED)) and removal.at >= ticket.updated_at:
        taken = replace(taken, scratch=None)  # retention has taken that out of the ledger
    snapshots.save(db, ticket, taken, transcript.length(db, transcript.lead_run(db, ticket.id)))


def _lacks_steps(db: Session, ticket_id: int, nonce: str | None) -> bool:
    record = snapshots.record_of(db, ticket_id)
    return record.nonce == nonce and record.step != transcript.length(db, transcript.lead_run(db, ticket_id))


def _is_kept(workspace: Workspace, ticket: Ticket) -> bool:
    """Tried again each day, and after each turn."""
    mark = workspace.root / _KEPT
    with suppress(OSError):
        return mark.read_text() == str(ticket.epoch) and mark.stat().st_mtime > time.time() - 86_400
    return False


def _alarm_key(ticket: Ticket) -> str:
    return f"workspace:{ticket.name}"


async def _empty_bin(workspaces: Path) -> None:
    for folder in workspaces.glob(f"{_DISCARDED}*"):
        await asyncio.to_thread(remove_tree, folder)


def _is_unchanged(db: Session, ticket: Ticket) -> bool:
    return any((each.epoch, each.state) == (ticket.epoch, ticket.state) for each in _at_rest(db, [ticket.id]))


def _at_rest(db: Session, numbers: Collection[int]) -> list[Ticket]:
    return _unleased(db, numbers, Ticket.state.in_((*ENDED, TicketState.PARKED)))


def _cut_short(db: Session, numbers: Collection[int]) -> list[Ticket]:
    return _unleased(db, numbers, Ticket.mid_turn.is_(True))


def _unleased(db: Session, numbers: Collection[int], condition: ColumnElement[bool]) -> list[Ticket]:
    # A stopped turn may be winding up for as long as it had its lease.
    is_left = Ticket.lease_until.is_(None) | (Ticket.lease_until < clock.now())
    found = select(Ticket).where(Ticket.id.in_(numbers), condition, is_left)
    return list(db.scalars(found.order_by(Ticket.updated_at)))
