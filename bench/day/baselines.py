"""The same day without Signalbox. Each returns the seconds from request to result of the tasks that were not cancelled.

They wait out the same model times and run the same commands, and pay for nothing else: no HTTP, storage, sandbox,
checkout or push. A follow-up costs a running task nothing, and a stop ends it at once.
"""

import asyncio
import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path

from bench.day.workload import FILES, SHORT_CALL_SECONDS, Day, Kind, Message, Task

Waits = dict[Task, float]


async def one_session(day: Day, folder: Path) -> Waits:
    """Between two tasks, it reads all that has come in with one call."""
    session = _Session(day, folder)
    async for task in session.requests():
        await asyncio.wait([session.start(task)])
    return await session.finish()


async def delegating(day: Day, folder: Path) -> Waits:
    """There is no cap on sub-agents, and each posts its own result."""
    session = _Session(day, folder)
    async for task in session.requests():
        session.start(task)
    return await session.finish()


async def limit(day: Day, folder: Path) -> Waits:
    """Each task starts the moment that it is asked for, with no call to read the request."""
    session = _Session(day, folder, reading_seconds=0)
    async for task in session.requests():
        session.start(task)
    return await session.finish()


class _Session:
    def __init__(self, day: Day, folder: Path, reading_seconds: float = SHORT_CALL_SECONDS) -> None:
        for name, content in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content)
        self._day = day
        self._folder = folder
        self._reading_seconds = reading_seconds
        self._inbox: asyncio.Queue[tuple[Message, float]] = asyncio.Queue()
        self._asked_at: dict[Task, float] = {}
        self._stopped: set[Task] = set()
        self._work: dict[Task, asyncio.Task[float]] = {}

    async def requests(self) -> AsyncIterator[Task]:
        arriving = asyncio.create_task(self._receive())
        unread = len(self._day.messages)
        while unread:
            read = [await self._inbox.get(), *(self._inbox.get_nowait() for _ in range(self._inbox.qsize()))]
            unread -= len(read)
            await asyncio.sleep(self._reading_seconds)
            for message, arrived_at in read:
                if message.is_request and message.task and message.task not in self._stopped:
                    self._asked_at[message.task] = arrived_at
                    yield message.task
        await arriving

    def start(self, task: Task) -> asyncio.Task[float]:
        self._work[task] = asyncio.create_task(self._do(task))
        return self._work[task]

    async def finish(self) -> Waits:
        return {task: await work for task, work in self._work.items() if task not in self._day.cancelled}

    async def _receive(self) -> None:
        began = time.monotonic()
        for message in self._day.messages:
            await asyncio.sleep(began + message.at - time.monotonic())
            self._inbox.put_nowait((message, time.monotonic()))
            if message.kind is Kind.STOP and message.task:
                self._stopped.add(message.task)
                if work := self._work.get(message.task):
                    work.cancel()

    async def _do(self, task: Task) -> float:
        for step in task.steps:
            await asyncio.sleep(step.model_seconds)
            if step.command:
                await asyncio.to_thread(
                    subprocess.run, ["sh", "-c", step.command], cwd=self._folder, capture_output=True, check=True
                )
        return time.monotonic() - self._asked_at[task]
