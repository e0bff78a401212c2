"""Asking the router, which alone has credentials and may be on another machine, and waiting for its answer."""

import asyncio
from contextlib import suppress
from itertools import count
from typing import IO

from sqlalchemy.orm import Session

from tickets.db.ledger import Ledger, LedgerUnavailable, Refusal
from tickets.models.tables import Ticket
from tickets.queue import rpc
from tickets.queue.rpc import Answer, RpcCall, RpcRequest

_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25


async def call_router(
    ledger: Ledger, ticket: Ticket, request: RpcRequest[Answer], into: IO[bytes] | None = None
) -> Answer:
    """`ticket` is as the asking turn read it. Raises Refusal, which is fit to be a tool's result.

    `into` gets the file that comes with the answer.
    """
    call_id = await ledger.write(rpc.open_call, ticket.id, ticket.epoch, request)
    try:
        row = await _settled(ledger, call_id, request.seconds)
        if into and row and row.answer is not None:
            await _download(ledger, call_id, into)
    finally:
        with suppress(LedgerUnavailable):  # then the router drops it
            await ledger.write(rpc.drop_call, call_id)
    if row is None:
        raise Refusal(f"Signalbox could not find that out within {request.seconds:g} seconds. Try once more.")
    if row.answer is None:
        raise Refusal(row.refusal)
    return request.read_answer(row.answer)


async def _download(ledger: Ledger, call_id: int, into: IO[bytes]) -> None:
    for seq in count():
        if (content := await ledger.read(rpc.load_part, call_id, seq)) is None:
            return
        await asyncio.to_thread(into.write, content)


async def _settled(ledger: Ledger, call_id: int, seconds: float) -> RpcCall | None:
    pause = _FIRST_PAUSE
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while row := await ledger.read(Session.get, RpcCall, call_id):
                if row.answer is not None or row.refusal is not None:
                    return row
                await asyncio.sleep(pause)
                pause = min(1.5 * pause, _LONGEST_PAUSE)
    return None
