"""Keeps a turn's workspace in the ledger, and brings it back on a disk that lacks it."""

import asyncio
import secrets
import time
from contextlib import suppress

import structlog

from adapters.disk import wait_for_room
from adapters.git import GitError
from adapters.llm.messages import ToolCall
from tickets.db.ledger import LedgerUnavailable
from tickets.models.tables import Ticket
from tickets.queue.leases import LeaseLost
from tickets.runs import snapshots, transcript
from tickets.runs.snapshots import NewSnapshot, WorkspaceRecord
from worker import files
from worker.context.history import History
from worker.dependencies import WorkerDeps
from worker.environment import Environment
from worker.files import FileRefused, remove_tree
from worker.journal.lead import LeadJournal
from worker.sandbox.base import SandboxError
from worker.sandbox.supervision import to_completion
from worker.turn import restore_report
from worker.workspace import mounts, patches, scratch
from worker.workspace.checkout import BaseGone, MirrorMissing, Workspace

log = structlog.get_logger()

# A host that is stopping waits this long for a turn's last snapshot.
_LAST_SNAPSHOT_SECONDS = 10
_RESCUED = "your-edits.patch"


class Snapshots:
    def __init__(self, deps: WorkerDeps, journal: LeadJournal, environment: Environment) -> None:
        self._ledger = deps.ledger
        self._settings = deps.config.workspaces
        self._journal = journal
        self._environment = environment
        # A SQLite ledger shares the workspace's disk, so it is spared $SCRATCH and snapshots between steps.
        self._may_move = deps.ledger.engine.dialect.name != "sqlite"
        self._has_unsaved = False
        self._saved_at = time.monotonic()
        self._scratch_digest: str | None = None

    async def open(self, ticket: Ticket, history: History) -> None:
        """A workspace on this disk is used only if no other has been made since."""
        record = await self._ledger.read(snapshots.record_of, ticket.id)
        self._scratch_digest = record.scratch_digest
        if (workspace := self._environment.workspace).nonce != record.nonce:
            try:
                await self._restore(ticket, history, record)
            except (OSError, GitError, MirrorMissing):
                if workspace.nonce is None:  # half of one that does not fit would keep the disk full
                    await to_completion(asyncio.to_thread(remove_tree, workspace.root))
                raise
        elif record.edits_step != history.length:  # its last turn ended with no snapshot
            self._has_unsaved = self._environment.may_have_edits = True
        self._saved_at = time.monotonic()

    def expect(self, call: ToolCall) -> None:
        self._has_unsaved |= call.name not in restore_report.READ_ONLY

    async def take(self) -> NewSnapshot:
        """Ends the sandbox. The caller commits the result."""
        workspace, edits, refusal, packed = self._environment.workspace, None, None, None
        try:
            edits = await self._environment.snapshot()
        except GitError as error:
            log.warning("snapshot.skipped", ticket=f"T-{self._journal.clock.lease.id}", error=error)
            refusal = str(error)
        if self._may_move:
            limit = self._settings.scratch_bytes
            packed = await asyncio.to_thread(scratch.pack, workspace.scratch, limit, self._scratch_digest)
        return NewSnapshot(edits, refusal, packed, tuple(mounts.names(workspace)))

    async def save_if_due(self) -> None:
        """Between two steps."""
        if self._has_unsaved and time.monotonic() - self._saved_at >= self._settings.snapshot_seconds:
            await self.save_now()

    async def save_now(self) -> None:
        """Unless that would kill a background command."""
        if self._may_move and not self._environment.backgrounds.running:
            await self._save()

    async def save_on_exit(self) -> None:
        """For a turn that is cut short, since its next may be on another host."""
        if not (self._has_unsaved and self._environment.is_in_step):
            return
        with suppress(LeaseLost):
            try:
                await self._environment.close()
                async with asyncio.timeout(_LAST_SNAPSHOT_SECONDS):
                    await self._ledger.write(self._journal.require_lease)  # or the workspace is another turn's
                    self._environment.workspace.remove_stale_locks()  # of a git that was cut short with the turn
                    await self._save()
            except (LedgerUnavailable, SandboxError, OSError) as error:
                log.warning("snapshot.skipped", ticket=f"T-{self._journal.clock.lease.id}", error=repr(error))

    async def _save(self) -> None:
        taken = await self.take()
        self._scratch_digest = None  # a commit that is interrupted may have happened or not
        await self._ledger.write(self._journal.save_snapshot, taken)
        self._has_unsaved, self._saved_at = False, time.monotonic()
        self._scratch_digest = taken.scratch.digest if taken.scratch else None

    async def _restore(self, ticket: Ticket, history: History, record: WorkspaceRecord) -> None:
        workspace, read, all_gone = self._environment.workspace, self._ledger.read, None
        if ticket.epoch == 1 and not history.length:  # no other can exist, so it needs no nonce and no commit
            await workspace.create(ticket.checkout, None, is_ready=False)
            await wait_for_room(workspace.root)
            workspace.mark_ready("")
            return
        edits = await read(snapshots.load, ticket.id)
        try:
            await workspace.create(ticket.checkout, edits, is_ready=False)
        except BaseGone as error:
            all_gone, edits = str(error) if edits and edits.bundle else None, None
            await workspace.create(ticket.checkout, None, is_ready=False)
        if packed := await read(snapshots.load_scratch, ticket.id):
            await asyncio.to_thread(scratch.unpack, workspace.scratch, packed)
        patch = await read(snapshots.load_patch, ticket.id) if all_gone else None
        fate = all_gone and await _rescue(workspace, patch, all_gone)
        await wait_for_room(workspace.root)
        open_calls = transcript.unanswered(history.recent)
        has_every_edit = edits is not None and record.edits_step == history.length and not record.too_large
        if open_calls and not (open_calls[0].name == "propose_change" and has_every_edit):
            await self._ledger.write(self._journal.abandon_calls, open_calls)
        news = None
        if history.length:
            later = await read(transcript.messages, self._journal.run_id, skip=record.edits_step or 0)
            news = restore_report.describe(record, later, has_checkout=ticket.checkout is not None, fate=fate)
        # On disk first: until the ledger names it too, the earlier workspace is still the one to use.
        workspace.mark_ready(nonce := secrets.token_hex(12))
        await self._ledger.write(self._journal.adopt_workspace, nonce, news, has_edits=bool(edits or patch))


async def _rescue(workspace: Workspace, patch: bytes | None, why: str) -> str:
    """For edits whose commit is gone. Returns what has become of them."""
    if patch is None:
        return f"Every edit that you had not pushed is gone, because {why}."
    try:
        await patches.apply(workspace, patch)
    except (GitError, FileRefused):
        await asyncio.to_thread(files.write, workspace.scratch, _RESCUED, patch, limit=len(patch))
        return f"Your edits are now only in $SCRATCH/{_RESCUED}, which does not fit the checkout, because {why}."
    return f"Your edits were carried over to another commit, because {why}. Any file that you deleted is back."
