"""Runs ledger functions in transactions, for asyncio callers and plain ones."""

import asyncio
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import ContextVar
from enum import Enum
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

import structlog
from sqlalchemy import Connection, Engine, event
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError, TimeoutError
from sqlalchemy.orm import ORMExecuteState, Session, sessionmaker

from adapters.crash_points import crash_point
from adapters.disk import Reserve
from adapters.llm import meter
from adapters.redaction import redact
from adapters.text import one_line
from rules.text.long_texts import Parse, ParseNeeded, already_parsed
from tickets.db.database import CommitCounter
from tickets.db.live_config import pin_config

P = ParamSpec("P")
R = TypeVar("R")

IN_DOUBT = "The change may have been made all the same, so look before you repeat it."

_DEADLOCK = "40P01"
_DISK_FULL = "53100"
_DEADLOCK_ATTEMPTS = 4
_MAX_PARSES = 20
_LATELY_SECONDS = 15
_ROOM_SECONDS = 5
_LIMIT_EXCEEDED = "54"  # a class of codes, as for a value too large to index

log = structlog.get_logger()

# Set by work that calls a model. Starting over, it would spend again and again with no record of it.
waits_for_room: ContextVar[bool] = ContextVar("waits_for_room", default=False)


class LedgerUnavailable(Exception):
    """The transaction may or may not have committed."""


class LedgerFull(LedgerUnavailable):
    """Its disk has no room for new rows, though it may still change old ones."""


class CommitInDoubt(LedgerUnavailable):
    """The connection failed during the commit itself, so a person who simply tries again could act twice."""


class Refusal(Exception):
    """A request that the ticket's state does not allow. The message is fit to show to whoever asked."""


class Work(Enum):
    """The values are fixed: logs show them, and hosts send them through Redis to routers of other releases."""

    ROUTING = "routing"
    TRIAGE = "triage"
    JOBS = "errands"
    RPC = "inquiries"
    TURNS = "turns"
    SENDS = "sends"
    PERIODIC = "feeds"
    LEARNING = "learning"
    LEASES = "leases"  # of every consumer, which may have been lost


def announce(db: Session, work: Work, delay: float = 0) -> None:
    """Wakes this process's consumer `delay` seconds after the commit. Other processes notice through their notifier."""
    db.info.setdefault("work", set()).add((work, delay))


def writing_connection(db: Session) -> Connection:
    """For writing past the session. Otherwise its commit would pass for a read's, which is never in doubt."""
    db.info["wrote"] = True
    return db.connection()


class Ledger:
    def __init__(self, engine: Engine, reserve: Reserve | None = None) -> None:
        self.engine = engine
        self.reserve = reserve
        self._full_at = float("-inf")
        self._writing = sessionmaker(engine, expire_on_commit=False)
        self._reading = sessionmaker(engine.execution_options(reading=True), expire_on_commit=False)
        event.listen(self._writing, "after_flush", lambda db, _: db.info.update(wrote=True))
        event.listen(self._writing, "do_orm_execute", _note_statement)
        # SQLite has one writer, and a queue here is faster than threads that sleep on its lock.
        self._writers = ThreadPoolExecutor(1 if engine.dialect.name == "sqlite" else 8, "ledger-write")
        self._queued: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._readers = ThreadPoolExecutor(3, "ledger-read")
        self._commits = CommitCounter(engine)
        self._listeners: dict[Work, list[Callable[[], object]]] = defaultdict(list)
        self.set_timer: Callable[[Work, float], object] | None = None  # given by the notifier, which has a loop

    @property
    def was_full_lately(self) -> bool:
        """A server does not tell how much room it has, so only a refused write shows that."""
        return self.reserve is None and time.monotonic() - self._full_at < _LATELY_SECONDS

    def on(self, work: Work, listener: Callable[[], object]) -> None:
        """`listener` is called from the committing thread."""
        self._listeners[work].append(listener)

    def wake(self, work: Work) -> None:
        for listener in self._listeners[work]:
            listener()

    def commit(self, action: Callable[Concatenate[Session, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs `action` in one transaction, between crash points MODULE.NAME.before_commit and .after_commit."""
        attempt = 1
        while True:
            try:
                with pin_config(), self._writing() as db:
                    result = action(db, *args, **kwargs)
                    self._commit(db, f"{action.__module__}.{action.__name__.lstrip('_')}")
                    return result
            except (DBAPIError, TimeoutError) as error:
                if not is_outage(error):
                    raise
                problem = unavailable(error)
                if isinstance(problem, LedgerFull) and self._make_room():
                    continue
                if _sqlstate(error) != _DEADLOCK or attempt == _DEADLOCK_ATTEMPTS:
                    raise problem from error
                attempt += 1

    def query(self, action: Callable[Concatenate[Session, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            with pin_config(), self._reading() as db:
                return action(db, *args, **kwargs)
        except (DBAPIError, TimeoutError) as error:
            if not is_outage(error):
                raise
            raise unavailable(error) from error

    async def write(self, action: Callable[Concatenate[Session, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """A long text is parsed outside the transaction, which then starts again."""
        commit = partial(self.commit, action, *args, **kwargs)
        parsed: dict[Parse, Any] = {}

        def attempt() -> R:
            # Capped, since a text that holds the time differs in each attempt.
            with already_parsed(parsed if len(parsed) < _MAX_PARSES else None):
                return commit()

        pause, task = 0.0, asyncio.current_task()
        while True:
            try:
                return await self._write(attempt, is_urgent=False)
            except ParseNeeded as need:
                parse, arguments = need.parse
                parsed[need.parse] = await asyncio.to_thread(parse, *arguments)
            except LedgerFull as error:
                if not waits_for_room.get() or (task and task.cancelling()):
                    raise
                if not pause:
                    log.warning("ledger.full", error=error, fix="the work waits until there is room")
                await asyncio.sleep(pause := min(pause + 0.25, _ROOM_SECONDS))
                meter.note_wait(pause)

    async def write_first(
        self, action: Callable[Concatenate[Session, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Goes ahead of the writes that are queued."""
        return await self._write(partial(self.commit, action, *args, **kwargs), is_urgent=True)

    async def read(self, action: Callable[Concatenate[Session, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        call = partial(self.query, action, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._readers, call)

    async def version(self) -> object:
        """Differs from the last answer if any process has committed since."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._readers, self._commits.mark)
        except (DBAPIError, TimeoutError) as error:
            raise unavailable(error) from error

    def close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        self._commits.close()
        self.engine.dispose()

    def _make_room(self) -> bool:
        self._full_at = time.monotonic()
        if not (self.reserve and self.reserve.release()):
            return False
        with suppress(sqlite3.Error, DBAPIError), closing(self.engine.raw_connection()) as connection:
            # The log is then written from its start again, and does not grow through the whole reserve.
            connection.cursor().execute("PRAGMA wal_checkpoint")
        return True

    async def _write(self, call: Callable[[], R], *, is_urgent: bool) -> R:
        done: Future[R] = Future()
        (self._queued.appendleft if is_urgent else self._queued.append)((call, done))
        try:
            self._writers.submit(self._write_queued)
        except RuntimeError:  # closed
            done.cancel()
            raise
        return await asyncio.wrap_future(done)

    def _write_queued(self) -> None:
        while True:
            try:
                call, done = self._queued.popleft()
            except IndexError:
                return
            if done.set_running_or_notify_cancel():
                try:
                    done.set_result(call())
                except BaseException as error:
                    done.set_exception(error)

    def _commit(self, db: Session, name: str) -> None:
        db.flush()
        wrote = db.info.get("wrote")
        if wrote:
            crash_point(f"{name}.before_commit")
        try:
            db.commit()
            if wrote:
                crash_point(f"{name}.after_commit")
        except DBAPIError as error:
            if wrote and error.connection_invalidated:
                raise CommitInDoubt(f"{unavailable(error)}. {IN_DOUBT}") from error
            raise
        for work, delay in db.info.get("work", ()):
            if not delay:
                self.wake(work)
            elif set_timer := self.set_timer:
                set_timer(work, delay)


def unavailable(error: Exception) -> LedgerUnavailable:
    cause = error.orig if isinstance(error, DBAPIError) else error
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF  # the low byte is the primary result code
    is_full = getattr(cause, "sqlstate", None) == _DISK_FULL or code == sqlite3.SQLITE_FULL
    fix = "; give its files to the user who runs Signalbox" if code == sqlite3.SQLITE_READONLY else ""
    return (LedgerFull if is_full else LedgerUnavailable)(
        f"the database is unavailable: {one_line(redact(str(cause)), 200)}{fix}"
    )


def is_outage(error: DBAPIError | TimeoutError) -> bool:
    """An outage costs work no attempt, so an error that the work itself causes must not pass for one."""
    if isinstance(error, TimeoutError) or error.connection_invalidated:
        return True
    return isinstance(error, OperationalError | InterfaceError) and not _sqlstate(error).startswith(_LIMIT_EXCEEDED)


def _sqlstate(error: DBAPIError | TimeoutError) -> str:
    cause = error.orig if isinstance(error, DBAPIError) else None
    return getattr(cause, "sqlstate", None) or ""


def _note_statement(state: ORMExecuteState) -> None:
    if not state.is_select:
        state.session.info["wrote"] = True
