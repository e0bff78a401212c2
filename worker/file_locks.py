"""Locks that hold among all the processes of a host. The kernel frees those of a process that dies."""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

_POLL_SECONDS = 0.05


@contextmanager
def attempt(file: Path) -> Iterator[bool]:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w") as opened:
        try:
            fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_held = False
        else:
            is_held = True
        yield is_held


@asynccontextmanager
async def held(file: Path, seconds: float, otherwise: str) -> AsyncIterator[None]:
    """Raises TimeoutError, with the message `otherwise`."""
    deadline = asyncio.get_running_loop().time() + seconds
    while True:
        with attempt(file) as is_held:
            if is_held:
                yield
                return
        if asyncio.get_running_loop().time() > deadline:
            raise TimeoutError(otherwise)
        await asyncio.sleep(_POLL_SECONDS)
