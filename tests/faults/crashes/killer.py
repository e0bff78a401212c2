"""Kills the process at a crash point, but not before its other commits and sends have reached their own.

Otherwise a kill could fall between a write's arrival and its `after_send`. The next daemon would find that write and
not send it, so whether the point was ever reached would depend on timing. Whatever reached the crash point stays
there meanwhile, as it might on a busy machine.
"""

import asyncio
import os
import signal
import threading
import time
from contextvars import ContextVar
from functools import wraps

from tickets.db.ledger import Ledger

_LOOK_SECONDS = 0.002
_send = ContextVar("send", default=None)  # the task of the send that this code is part of


class Killer:
    """Made in the process under test."""

    def __init__(self):
        self._lock = threading.Lock()
        self._committing = set()  # threads
        self._sending = set()  # tasks
        self._thread = threading.local()
        for name in ("write", "write_first"):
            setattr(Ledger, name, self._following_sends(getattr(Ledger, name)))

    def note(self, point):
        if point.endswith(".before_commit"):
            with self._lock:
                self._committing.add(threading.current_thread())
        elif point.endswith(".after_commit"):
            self._committing.discard(threading.current_thread())

    def kill(self):
        self._committing.discard(threading.current_thread())
        self._sending -= {getattr(self._thread, "send", None), _send.get()}
        wait = _let_others_run()
        while True:
            with self._lock:
                if not self._committing and all(each.done() for each in self._sending.copy()):
                    os.kill(os.getpid(), signal.SIGKILL)
            wait()

    def _following_sends(self, write):
        """A send that waits for the ledger is not waited for, since the ledger's thread may be the one that stays."""

        async def followed(ledger, action, /, *args, **kwargs):
            if action.__name__ == "begin_send":
                _send.set(asyncio.current_task())
            send = _send.get()
            self._sending.discard(send)

            @wraps(action)
            def run(*args, **kwargs):
                self._thread.send = send
                result = action(*args, **kwargs)
                if send:
                    with self._lock:
                        self._sending.add(send)
                return result

            return await write(ledger, run, *args, **kwargs)

        return followed


def _let_others_run():
    """Returns a short wait. A crash point cannot await, so on the loop's thread that is a turn of the loop itself."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return lambda: time.sleep(_LOOK_SECONDS)
    if task := asyncio.current_task():
        asyncio._leave_task(loop, task)

    def turn():
        loop.call_later(_LOOK_SECONDS, lambda: None)
        loop._run_once()

    return turn
