"""Keeping the parsing of long texts off the event loop, which also answers deliveries."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_THREAD_CHARS = 8_000  # less takes a few milliseconds at worst


async def off_the_loop(chars: int, parse: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.to_thread(parse, *args, **kwargs) if chars > _THREAD_CHARS else parse(*args, **kwargs)
