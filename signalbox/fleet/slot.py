"""One slot of a host: an RQ worker, which forks a process for each turn."""

import asyncio
import logging
import os
import signal
import threading
import time
from contextlib import suppress
from types import FrameType

import structlog
from redis import ConnectionError as RedisConnectionError
from redis import RedisError
from redis import TimeoutError as RedisTimeoutError
from rq import Queue, Worker
from rq.executions import Execution
from rq.job import Job
from rq.serializers import JSONSerializer

from signalbox.fleet import turn_process, wakeups
from signalbox.fleet.context import HostContext
from tickets.db.ledger import LedgerUnavailable

log = structlog.get_logger()

# RQ waits for a job 15 seconds less than this, and then notices a connection that has died in silence.
_WORKER_TTL = 25


class _Slot(Worker):
    max_connection_wait_time = 1.0

    def __init__(self, context: HostContext) -> None:
        redis = wakeups.connect(context.redis_url)
        queue = wakeups.queue_of(redis, context.name)
        super().__init__(
            [queue], connection=redis, job_class=wakeups.WakeUp, serializer=JSONSerializer, worker_ttl=_WORKER_TTL
        )
        self._context = context

    def perform_job(self, job: Job, queue: Queue, execution: Execution) -> bool:
        """Whatever function the job names, this is the one that runs."""
        job.perform = lambda: self._wake(job)  # type: ignore[method-assign]
        return super().perform_job(job, queue, execution)

    def _wake(self, job: Job) -> None:
        assert isinstance(job, wakeups.WakeUp)
        try:
            asyncio.run(turn_process.wake(self._context, job.ticket_id))
        except LedgerUnavailable as error:
            log.warning("ledger.unavailable", error=error)
        except Exception:
            log.exception("ring.failed")

    def maintain_heartbeats(self, job: Job, execution: Execution) -> None:
        with suppress(RedisError):  # or RQ would quit, and leave the turn an orphan
            super().maintain_heartbeats(job, execution)

    def subscribe(self) -> None:
        """Takes no commands from Redis. A stop comes through the ledger."""

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        """This process holds nothing, so a signal may simply end it. The turn hands over by itself."""
        signal.signal(signum, signal.SIG_DFL)
        signal.raise_signal(signum)


def serve(context: HostContext) -> None:
    logging.getLogger("rq.worker").addFilter(_is_news)
    threading.Thread(target=_end_with_host, args=(context,), daemon=True).start()
    while True:
        try:
            _Slot(context).work(logging_level="ERROR")
        except (RedisConnectionError, RedisTimeoutError):
            pass
        except RedisError as error:
            log.warning("redis.refused", error=error, fix="this slot takes no work; check Redis's users and memory")
        time.sleep(_Slot.max_connection_wait_time)


def _is_news(record: logging.LogRecord) -> bool:
    """The heartbeat process reports an outage, once for all the slots."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, RedisConnectionError | RedisTimeoutError) or "connect" in str(record.msg))


def _end_with_host(context: HostContext) -> None:
    context.shutdown_signal.is_set(within=None)
    os._exit(0)
