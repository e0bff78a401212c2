"""Cleans up `data_dir`: what dead turns left, old workspaces, and unused copies of what can be fetched again."""

import asyncio
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.disk import MB, DiskSpace
from router.failures import Failure
from router.git.mirror import Mirrors, name_of
from tickets.db.ledger import LedgerUnavailable
from tickets.models.tables import Ticket
from tickets.runs import snapshots
from worker.dependencies import WorkerDeps
from worker.files import remove_tree
from worker.setup.cache import Cache
from worker.turn.handler import TurnHandler
from worker.workspace import retention

log = structlog.get_logger()

_CLEANUP_SECONDS, _LOOK_SECONDS = 60, 5


async def run_cleanup(
    worker_deps: WorkerDeps, turns: TurnHandler | None, stopping: asyncio.Event, mirrors: Mirrors | None = None
) -> None:
    """A router runs no `turns`, but has workspaces too: those of `ask`, and from before it had hosts."""
    due_at, was_short = 0.0, False
    while not stopping.is_set():
        is_short = DiskSpace.of(worker_deps.data_dir).is_nearly_full
        # Twice in a row, since a command that fills the disk is dealt with in a moment.
        if (is_pressed := is_short and was_short) or time.monotonic() >= due_at:
            try:
                if turns:
                    await turns.remove_orphans()
                await retention.sweep(
                    worker_deps.ledger, worker_deps.workspaces, worker_deps.config.workspaces, is_pressed=is_pressed
                )
                await _expire_caches(worker_deps, mirrors, is_pressed=is_pressed)
            except (LedgerUnavailable, OSError) as error:
                log.debug("sweep.failed", error=error)
            due_at, is_short = time.monotonic() + _CLEANUP_SECONDS, is_short and not is_pressed
        was_short = is_short
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), _LOOK_SECONDS)


async def _expire_caches(worker_deps: WorkerDeps, mirrors: Mirrors | None, *, is_pressed: bool) -> None:
    is_pressed = is_pressed and DiskSpace.of(worker_deps.data_dir).is_nearly_full
    days = 1 / 24 if is_pressed else worker_deps.config.workspaces.cache_days
    unused_since = clock.after(-days * 86_400).timestamp()
    setups = Cache(worker_deps.data_dir, 0 if is_pressed else worker_deps.config.worker.setup_cache_mb * MB)
    await asyncio.to_thread(setups.sweep, unused_since)
    for folder in (worker_deps.data_dir / "mirrors", worker_deps.data_dir / "repositories"):
        for copy in folder.glob("*.git"):
            if copy.stat().st_mtime < unused_since:
                await _expire(worker_deps, copy, mirrors if folder.name == "mirrors" else None)
        for discarded in folder.glob("discarded-*"):
            await asyncio.to_thread(remove_tree, discarded)


async def _expire(worker_deps: WorkerDeps, copy: Path, mirrors: Mirrors | None) -> None:
    """Not while it could hold the only copy of a commit that a ticket rests on."""
    needed = await worker_deps.ledger.read(snapshots.commits_needed_from, copy.name)
    if needed is not None and (not needed or await _is_on_remote(worker_deps, copy, needed, mirrors)):
        used_at = copy.stat().st_mtime
        if (
            needed == await worker_deps.ledger.read(snapshots.commits_needed_from, copy.name)
            and used_at == copy.stat().st_mtime
        ):
            copy.rename(copy.with_name(f"discarded-{secrets.token_hex(8)}"))
            log.info("mirror.expired", name=copy.name)
            return
    os.utime(copy)  # it is looked at again after as long


async def _is_on_remote(worker_deps: WorkerDeps, copy: Path, commits: set[str], mirrors: Mirrors | None) -> bool:
    """Only a router can ask."""
    if mirrors and (repo := await worker_deps.ledger.read(_repo_of, copy.name)):
        with suppress(Failure):
            return await (await mirrors.of(repo)).could_fetch_again(commits)
    return False


def _repo_of(db: Session, mirror: str) -> str | None:
    return next((repo for repo in db.scalars(select(Ticket.repo).distinct()) if repo and name_of(repo) == mirror), None)
