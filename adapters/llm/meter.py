"""Counts the calls that return no reply to their caller, and that the provider may charge for all the same."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from adapters.llm.messages import Usage

CUT_OFF, PROBE = "cut off", "probe"  # as purposes


@dataclass
class Meter:
    record: Callable[[Usage, str], Awaitable[object]]
    # The work's last process died, most likely in the very call that is made next.
    owes_a_call: bool = False
    on_wait: Callable[[float], None] = lambda _: None  # told the seconds that each failed call took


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


def take_debt() -> bool:
    if (meter := current.get()) and meter.owes_a_call:
        meter.owes_a_call = False
        return True
    return False


def note_wait(seconds: float) -> None:
    if meter := current.get():
        meter.on_wait(seconds)
