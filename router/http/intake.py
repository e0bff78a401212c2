"""Reading a delivery and storing it. Deliveries that arrive during one commit share the next."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from starlette.requests import ClientDisconnect, Request

from tickets.db.ledger import Ledger, LedgerUnavailable
from tickets.intake import events
from tickets.intake.events import Arrival

_GROUP = 200
# GitHub waits 10 seconds. An event that is stored after this only makes its redelivery a duplicate.
_PATIENCE_SECONDS = 8
READ_SECONDS = 30
"""HTTP: the arrival of a request's body."""
_BUFFERED_BYTES = 64 * 2**20
"""HTTP: all the request bodies that are arriving at once. The largest gets 503."""
# The bodies that are still arriving. Nobody has vouched for them yet, since a signature covers the whole.
_arriving: dict[int, bytearray] = {}
P = ParamSpec("P")
T = TypeVar("T")

_THREAD_CHARS = 8_000  # less takes a few milliseconds at worst


class Intake:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: list[tuple[Arrival, asyncio.Future[bool]]] = []
        self._committer: asyncio.Task[None] | None = None

    async def store(self, arrival: Arrival, patience: float = _PATIENCE_SECONDS) -> bool:
        """Returns once the delivery is on disk, with whether it was new. Raises LedgerUnavailable."""
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((arrival, stored))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_groups())
        try:
            async with asyncio.timeout(patience):
                return bool(await stored)
        except TimeoutError:
            raise LedgerUnavailable(f"the database did not answer in {patience:g} seconds") from None

    async def _commit_groups(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:_GROUP], self._waiting[_GROUP:]
            await self._commit(group)

    async def _commit(self, group: list[tuple[Arrival, asyncio.Future[bool]]]) -> None:
        try:
            # The sender waits only seconds, and GitHub does not try again. All other work can wait.
            new = await self._ledger.write_first(events.store_events, [arrival for arrival, _ in group])
        except Exception as error:
            if len(group) > 1 and not isinstance(error, LedgerUnavailable):
                for member in group:  # so that the one at fault fails alone
                    await self._commit([member])
                return
            for _, stored in group:
                with suppress(asyncio.InvalidStateError):  # its request has timed out
                    stored.set_exception(LedgerUnavailable(str(error)))
            return
        for arrival, stored in group:
            key = (arrival.source, arrival.delivery_id)
            with suppress(asyncio.InvalidStateError):
                stored.set_result(key in new)
            new.discard(key)


class Rejected(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def read_body(request: Request, limit: int) -> bytes:
    too_large = Rejected(413, f"the body is larger than {limit // 2**20} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = _arriving[id(request)] = bytearray()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _shed_largest()
                if id(request) not in _arriving:
                    raise Rejected(503, f"over {_BUFFERED_BYTES // 2**20} MB are arriving at once; send this again")
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Rejected(408, f"the body did not arrive whole within {READ_SECONDS} seconds") from None
    finally:
        _arriving.pop(id(request), None)
    return bytes(body)


def _shed_largest() -> None:
    """The largest gives way, so that huge bodies cannot keep ordinary ones out."""
    while sum(map(len, _arriving.values())) > _BUFFERED_BYTES:
        _arriving.pop(max(_arriving, key=lambda key: len(_arriving[key]))).clear()


async def off_the_loop(chars: int, parse: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Parses a long text in a thread, since the event loop also answers deliveries."""
    return await asyncio.to_thread(parse, *args, **kwargs) if chars > _THREAD_CHARS else parse(*args, **kwargs)
