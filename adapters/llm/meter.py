"""Accounts for calls that return no reply: the provider may charge for them, and their time is not the work's."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from adapters.llm.messages import Usage

CUT_OFF, PROBE = "cut off", "probe"  # as purposes
# With less time left than this, the work is at its limit whatever the model does.
_LAST_SECONDS = 30
_SAVING_SECONDS = 2  # for a reply that came after the limit


@dataclass
class Meter:
    record: Callable[[Usage, str], Awaitable[object]]
    # The work's last process died, most likely in the very call that is made next.
    has_unmetered_call: bool = False
    on_wait: Callable[[float], None] = lambda _: None  # told the seconds that each failed call took


@dataclass
class _TimeLimit:
    timeout: asyncio.Timeout
    ends_at: float
    calls: int = 0  # that it waits for


_limit: ContextVar[_TimeLimit | None] = ContextVar("time_limit", default=None)
# Each piece of work has a task, and so a context, of its own.
current: ContextVar[Meter | None] = ContextVar("meter", default=None)


async def record(usage: Usage, purpose: str = CUT_OFF) -> None:
    if meter := current.get():
        await meter.record(usage, purpose)


@asynccontextmanager
async def if_lost(usage: Usage, *unsaved: type[BaseException]) -> AsyncIterator[None]:
    """Around the saving of a reply. `unsaved` are the errors which show that it was not saved."""
    try:
        yield
    except unsaved:
        await record(usage)
        raise


def take_unmetered_call() -> bool:
    if (meter := current.get()) and meter.has_unmetered_call:
        meter.has_unmetered_call = False
        return True
    return False


def note_wait(seconds: float) -> None:
    if meter := current.get():
        meter.on_wait(seconds)


@asynccontextmanager
async def time_limit(seconds: float) -> AsyncIterator[asyncio.Timeout]:
    """A time-out that waits for calls in flight, since only its end shows whether a call's time counts."""
    async with asyncio.timeout(seconds) as timeout:
        token = _limit.set(_TimeLimit(timeout, asyncio.get_running_loop().time() + seconds))
        try:
            yield timeout
        finally:
            _limit.reset(token)


@contextmanager
def calling() -> Iterator[None]:
    """Around a request to a model. If that fails, the work gets the time back."""
    now, limit = asyncio.get_running_loop().time, _limit.get()
    began = now()
    if limit and limit.ends_at - began > _LAST_SECONDS:
        _wait_for_calls(limit, 1)
    else:
        limit = None
    try:
        yield
    except Exception:
        note_wait(now() - began)
        if limit:
            limit.ends_at += now() - began
        raise
    finally:
        if limit:
            _wait_for_calls(limit, -1)


def _wait_for_calls(limit: _TimeLimit, more: int) -> None:
    limit.calls += more
    soonest = asyncio.get_running_loop().time() + _SAVING_SECONDS
    with suppress(RuntimeError):  # it has ended already
        limit.timeout.reschedule(None if limit.calls else max(limit.ends_at, soonest))
