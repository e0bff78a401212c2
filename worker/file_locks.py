"""Locks that hold among all the processes of a host. The kernel frees those of a process that dies."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from filelock import AsyncFileLock, FileLock, Timeout


@contextmanager
def attempt(file: Path) -> Iterator[bool]:
    lock = FileLock(file, blocking=False, fallback_to_soft=False)  # a soft lock would outlast its process
    with ExitStack() as stack:
        with suppress(Timeout):
            stack.enter_context(lock)
        yield lock.is_locked


@asynccontextmanager
async def held(file: Path, seconds: float, otherwise: str) -> AsyncIterator[None]:
    """Raises TimeoutError, with the message `otherwise`."""
    lock = AsyncFileLock(file, timeout=seconds, fallback_to_soft=False, run_in_executor=False)
    try:
        await lock.acquire()
    except Timeout:
        raise TimeoutError(otherwise) from None
    try:
        yield
    finally:
        await lock.release()
