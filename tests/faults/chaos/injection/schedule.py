"""Spreads the faults over the tickets, holds tickets back so that the faults keep up, and adds some as targets."""

import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from tests.chaos.blows import BLOWS, Blows
from tests.chaos.faults import TRAPS

_TRAPS_A_ROUND = 2  # of each kind, beside one of each blow
_LANES = 3
_HUNT_SECONDS = 30
_FEED_SECONDS = 2  # between extra tickets for a blow that finds no traffic
_FEW = 3  # tickets under way; with more, traffic is coming anyway
# Shares of the tickets. The rest are traffic for the last faults.
_TRAPS_SET_BY, _BLOWS_DEALT_BY = 0.9, 0.95


class Schedule:
    def __init__(self, cluster, crowd, kinds, faults, seed):
        self._cluster, self._crowd = cluster, crowd
        self._random = random.Random(seed)
        self._faults = faults
        traps, blows = ([kind for kind in kinds if kind in family] for family in (TRAPS, BLOWS))
        # Every kind comes once, however few faults are asked for.
        rounds = faults / (_TRAPS_A_ROUND * len(traps) + len(blows) or 1)
        trap_rounds = max(round(rounds * _TRAPS_A_ROUND), 1)
        # A round of traps is set at once, because some wait for a request as rare as a merge.
        self._traps = deque(
            (n / trap_rounds * _TRAPS_SET_BY * crowd.planned, kind) for n in range(trap_rounds) for kind in traps
        )
        self._more = cycle(self._random.sample(blows or traps, len(blows or traps)))
        count = max(faults - len(self._traps), len(blows)) if blows else 0
        self._blows = [(n / count * _BLOWS_DEALT_BY * crowd.planned, next(self._more)) for n in range(count)]
        self._set, self._dealing, self._dealt = [], {}, []
        self._hunters = set()
        self._last_begun = 0
        self._lanes = ThreadPoolExecutor(_LANES)

    @property
    def struck(self):
        return Counter([*self._dealt, *(kind for kind, trap in self._set if trap.hits)])

    @property
    def is_done(self):
        return not self._dealing and (self._crowd.is_spent or not (self._blows or self._is_short))

    @property
    def _is_short(self):
        struck = self.struck
        return struck.total() < self._faults or any(not struck[kind] for kind, _ in self._set)

    def advance(self):
        """Begins whichever faults and tickets are due."""
        crowd = self._crowd
        while self._traps and self._traps[0][0] <= crowd.begun:
            self._begin(self._traps.popleft()[1])
        for blow in [blow for blow in self._dealing if blow.done()]:
            kind = self._dealing.pop(blow)
            if blow.result():
                self._dealt.append(kind)
            else:
                self._blows.append((0, kind))
        due = (each for each in self._blows if each[0] <= crowd.begun and self._has_lane(each[1]))
        if not crowd.is_spent and (blow := next(due, None)):
            self._blows.remove(blow)
            self._begin(blow[1])
        # Traps that nothing has come to are made up for with other faults, and given more traffic.
        is_making_up = crowd.begun >= crowd.planned and not (self._blows or self._dealing) and self._is_short
        is_slack = crowd.under_way < _FEW and time.monotonic() - self._last_begun > _FEED_SECONDS
        if is_making_up and is_slack and self.struck.total() < self._faults and not crowd.is_spent:
            kind = next(self._more)
            if all(trap.hits for each, trap in self._set if each == kind):  # or they would pile up on one write
                self._begin(kind)
        is_wanted = is_slack and (self._hunters or (is_making_up and not crowd.under_way))
        is_due = crowd.begun < crowd.planned and (not self._blows or crowd.begun <= self._blows[0][0])
        if crowd.has_room and (is_wanted or is_due):
            self._last_begun = time.monotonic()
            crowd.begin_one()

    def _begin(self, kind):
        """Returns once it lies in wait, so that the next ticket cannot slip past it."""
        if kind in TRAPS:
            self._set.append((kind, TRAPS[kind](self._cluster, self._random)))
            return
        is_set = threading.Event()

        def hunt(condition):
            is_set.set()
            return self._hunt(condition)

        blows = Blows(self._cluster, self._crowd, random.Random(self._random.random()), hunt)
        blow = self._lanes.submit(getattr(blows, kind))
        blow.add_done_callback(lambda _: is_set.set())
        self._dealing[blow] = kind
        is_set.wait()

    def _has_lane(self, kind):
        """Blows overlap, unless they are aimed at the same sort of thing."""
        return len(self._dealing) < _LANES and _target(kind) not in map(_target, self._dealing.values())

    def _hunt(self, condition):
        began, me = time.monotonic(), threading.get_ident()
        try:
            while not (found := condition()):
                waited = time.monotonic() - began
                if waited > _HUNT_SECONDS or self._crowd.is_spent:
                    return None
                if waited > _FEED_SECONDS or not self._crowd.under_way:
                    self._hunters.add(me)
                time.sleep(0.1)
            return found
        finally:
            self._hunters.discard(me)


def _target(kind):
    first_word = kind.partition("_")[0]
    return {"horse": "host", "rq": "host", "socket": "slack"}.get(first_word, first_word)
