"""Two operating-system processes that share a database and start each round of a race together."""

import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from threading import BrokenBarrierError

from sqlalchemy import event

from tickets.db import database
from tickets.db.ledger import Ledger, Refusal
from tickets.queue.leases import LeaseLost

_barrier = None


class RacingProcesses:
    def __init__(self):
        context = multiprocessing.get_context("spawn")
        self._barrier = context.Barrier(2, timeout=60)
        self._processes = [ProcessPoolExecutor(1, context, _keep_barrier, (self._barrier,)) for _ in range(2)]

    def run(self, url, left, right=None):
        """Calls `function(ledger, *arguments)` in each process, given as tuples, and returns both results."""
        self._barrier.reset()
        calls = zip(self._processes, (left, right or left), strict=True)
        futures = [process.submit(_run, url, *call) for process, call in calls]
        for future in futures:
            if (error := future.exception()) and not isinstance(error, BrokenBarrierError):
                raise error
        return [future.result() for future in futures]

    def race(self, url, rounds):
        """Each round is a pair of `(action, *arguments)`, committed at once. Returns a pair of outcomes for each.

        An outcome is what the action returned, or the Refusal or LeaseLost that it raised.
        """
        lefts, rights = zip(*rounds, strict=True)
        return list(zip(*self.run(url, (_commit_each, lefts), (_commit_each, rights)), strict=True))

    def close(self):
        for process in self._processes:
            process.shutdown()


def together():
    _barrier.wait()


def _keep_barrier(barrier):
    global _barrier
    _barrier = barrier


def _run(url, function, *arguments):
    try:
        with closing(Ledger(database.connect(url))) as ledger:
            event.listen(ledger.engine, "after_cursor_execute", _stumble)
            return function(ledger, *arguments)
    except BaseException:
        _barrier.abort()  # or the other process would wait for this one
        raise


def _stumble(*_):
    """Widens the gaps between statements, which is where races are lost."""
    time.sleep(random.uniform(0, 0.001))


def _commit_each(ledger, moves):
    outcomes = []
    for action, *arguments in moves:
        together()
        time.sleep(random.uniform(0, 0.005))  # or whoever reaches the barrier last would always go first
        try:
            outcomes.append(ledger.commit(action, *arguments))
        except (Refusal, LeaseLost) as refused:
            outcomes.append(refused)
    return outcomes
