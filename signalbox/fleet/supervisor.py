"""A worker host's first process. It only forks and waits: it has no thread and no connection for a child to inherit."""

import asyncio
import gc
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import structlog

from signalbox.config.model import Config
from signalbox.fleet import heartbeat, identity, slot, turn_locks
from signalbox.fleet.context import HostContext
from signalbox.fleet.preloading import preload
from signalbox.fleet.shutdown import ShutdownSignal
from signalbox.storage.opening import open_ledger
from worker.sandbox.bubblewrap.cgroups import usable_cgroup

log = structlog.get_logger()

HAND_OVER_SECONDS = 20
_LOOK_SECONDS = 0.1
_RESTART_SECONDS = 1  # between two starts of one child


def supervise(config: Config, redis_url: str, config_file: Path | None = None) -> None:
    with open_ledger(config):  # refuses a wrong address or a newer schema now, in one line
        pass
    with identity.held(config.data_dir) as name:
        # Version 2 lets only a process that is alone make room for sandboxes' cgroups, so this precedes every fork.
        usable_cgroup(config.worker)
        preload(config.models.for_chat)
        gc.freeze()  # or each fork's first collection would copy every page
        _Supervisor(HostContext(name, config, redis_url, ShutdownSignal(), config_file)).run()


class _Supervisor:
    def __init__(self, context: HostContext) -> None:
        self._context = context
        self._parts: dict[str, Callable[[], None]] = {"keeper": lambda: asyncio.run(heartbeat.run(context))}
        self._parts |= {
            f"slot {number + 1}": lambda: slot.serve(context) for number in range(context.config.worker.slots)
        }
        self._children: dict[int, str] = {}
        self._started_at = dict.fromkeys(self._parts, float("-inf"))
        # Every descendant inherits the writing end, so the other one ends when all of them have.
        self._all_gone, self._still_here = os.pipe()

    def run(self) -> None:
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        log.info("host.starting", host=self._context.name, pid=os.getpid())
        while not stopping.is_set():
            self._start_missing()
            time.sleep(_LOOK_SECONDS)
            for part, code in self._reap():
                if not stopping.is_set():
                    log.warning("host.part_ended", part=part, code=code, fix="it is started again")
        log.info("host.stopping")
        self._hand_over()
        log.info("host.stopped")

    def _start_missing(self) -> None:
        for part, started_at in self._started_at.items():
            if part not in self._children.values() and time.monotonic() - started_at > _RESTART_SECONDS:
                self._started_at[part] = time.monotonic()
                try:
                    self._children[os.fork() or self._become(part)] = part
                except OSError as error:
                    log.warning("host.part_not_started", part=part, error=error)

    def _become(self, part: str) -> NoReturn:
        try:
            self._context.shutdown_signal.close()
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, signal.SIG_DFL)
            log.info("host.part_started", part=part, pid=os.getpid())
            self._parts[part]()
            os._exit(0)
        except BaseException:
            log.exception("host.part_crashed", part=part)
        finally:
            os._exit(1)

    def _reap(self) -> list[tuple[str, int]]:
        """Any child: as a container's first process, this one also inherits the orphans."""
        ended = []
        with suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                if part := self._children.pop(found[0], None):
                    ended.append((part, os.waitstatus_to_exitcode(found[1])))
        return ended

    def _hand_over(self) -> None:
        self._context.shutdown_signal.close()
        os.close(self._still_here)
        if not select.select([self._all_gone], [], [], HAND_OVER_SECONDS)[0]:
            for turn_lock in turn_locks.others(self._context.config.data_dir):
                turn_lock.evict()
            for pid in self._children:
                os.kill(pid, signal.SIGKILL)
        self._reap()
