"""Moves the files that came with inbox messages into $SCRATCH."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

import structlog

from adapters.mcp.values import MAX_FILE_BYTES
from tickets.db.ledger import Ledger
from tickets.models.tables import Ticket
from tickets.queue.leases import Lease
from tickets.runs import inbox
from worker import files

log = structlog.get_logger()


async def unpack(ledger: Ledger, lease: Lease[Ticket], scratch: Path, save: Callable[[], Awaitable[None]]) -> None:
    """`save` takes a snapshot, so that this disk does not have the only copy."""
    arrived = await ledger.read(inbox.waiting_files, lease.id)
    for file in arrived:
        try:
            await asyncio.to_thread(files.write, scratch, file.path, file.content, limit=MAX_FILE_BYTES)
        except files.FileRefused as error:
            log.warning("file.not_unpacked", ticket=f"T-{lease.id}", error=error)
            return  # it stays in the ledger, and the next step tries again
    if arrived:
        await save()
        await ledger.write(inbox.remove_files, lease, arrived)
