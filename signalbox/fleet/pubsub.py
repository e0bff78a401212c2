"""A host tells the routers that it has left them work, which spares them the wait for their next look."""

import asyncio
from contextlib import suppress
from functools import partial

from redis import RedisError
from redis.asyncio import Redis

from signalbox.fleet.wakeups import TIMEOUT_SECONDS
from tickets.db.ledger import Ledger, Work

_CHANNEL = "signalbox:work"
_MESSAGES = {work: work.value.upper().encode() for work in Work}
_BY_MESSAGE = {message: work for work, message in _MESSAGES.items()}


class Publisher:
    def __init__(self, url: str, ledger: Ledger) -> None:
        self._redis = _connect(url)
        self._due: asyncio.Queue[Work] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        for work in Work:
            ledger.on(work, partial(loop.call_soon_threadsafe, self._due.put_nowait, work))
        self._sending = asyncio.create_task(self._send())

    async def close(self) -> None:
        """The last notification says that a slot is free."""
        self._due.put_nowait(Work.TURNS)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._due.join(), 1)
        self._sending.cancel()

    async def _send(self) -> None:
        while True:
            work = await self._due.get()
            with suppress(RedisError):
                await self._redis.publish(_CHANNEL, _MESSAGES[work])
            self._due.task_done()


async def listen(url: str, ledger: Ledger) -> None:
    while True:
        with suppress(RedisError):  # the dispatcher reports an outage
            async with _connect(url) as redis, redis.pubsub(ignore_subscribe_messages=True) as channel:
                await channel.subscribe(_CHANNEL)
                while True:
                    message = await channel.get_message(timeout=TIMEOUT_SECONDS)
                    if message and (work := _BY_MESSAGE.get(message["data"])):
                        ledger.wake(work)
        await asyncio.sleep(1)


def _connect(url: str) -> Redis:
    return Redis.from_url(
        url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS, health_check_interval=30
    )
