"""Spacing out the posts to each channel."""

import asyncio
import time

from router.failures import Deferred

_BURST = 3
# A longer wait is spent in the outbox, where it holds no slot and a stop can still overtake the post.
_LONGEST_SLEEP = 2


class Pacer:
    def __init__(self, per_second: float) -> None:
        self._gap = 1 / per_second
        self._free_at: dict[str, float] = {}

    async def take_turn(self, channel: str) -> None:
        now = time.monotonic()
        self._free_at = {name: moment for name, moment in self._free_at.items() if moment > now}
        free_at = self._free_at.get(channel, now)
        wait = free_at - now - (_BURST - 1) * self._gap
        if wait > _LONGEST_SLEEP:
            raise Deferred("the channel's posts are being paced", wait)
        self._free_at[channel] = free_at + self._gap
        if wait > 0:
            await asyncio.sleep(wait)
