"""Spreads the faults over the tickets, and holds tickets back so that the faults keep up."""

import math
import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor

from tests.chaos.faults import BLOWS, TRAPS, Blows

_SPARE = 1.1  # some faults find nothing to strike
_LANES = 2
_HUNT_SECONDS = 30
_FEED_SECONDS = 2  # between extra tickets for a blow that finds no traffic
_FEW = 3  # tickets under way; with more, traffic is coming anyway
# Shares of the tickets. The rest are traffic for the last faults.
_TRAPS_SET_BY, _BLOWS_DEALT_BY = 0.9, 0.95


class Schedule:
    def __init__(self, cluster, crowd, kinds, faults, seed):
        self._cluster, self._crowd = cluster, crowd
        self._random = random.Random(seed)
        rounds = max(math.ceil(faults * _SPARE / len(kinds)), 1) if faults > len(kinds) else 1
        plan = [kind for _ in range(rounds) for kind in self._random.sample(kinds, len(kinds))]
        tickets = crowd.planned
        traps, blows = ([kind for kind in plan if kind in family] for family in (TRAPS, BLOWS))
        # A round of traps is set at once, because some wait for a request as rare as a merge.
        per_round = len(traps) // rounds
        self._traps = deque((n // per_round / rounds * _TRAPS_SET_BY * tickets, kind) for n, kind in enumerate(traps))
        self._blows = deque((n / len(blows) * _BLOWS_DEALT_BY * tickets, kind) for n, kind in enumerate(blows))
        self._set, self._dealing, self._dealt = [], {}, []
        self._hunters = set()
        self._last_begun = 0
        self._lanes = ThreadPoolExecutor(_LANES)

    @property
    def struck(self):
        return Counter([*self._dealt, *(kind for kind, trap in self._set if trap.hits)])

    @property
    def is_done(self):
        return not self._dealing and (not self._blows or self._crowd.is_spent)

    def advance(self):
        """Begins whichever faults and tickets are due."""
        crowd = self._crowd
        while self._traps and self._traps[0][0] <= crowd.begun:
            kind = self._traps.popleft()[1]
            self._set.append((kind, TRAPS[kind](self._cluster, self._random)))
        for blow in [blow for blow in self._dealing if blow.done()]:
            kind = self._dealing.pop(blow)
            if blow.result():
                self._dealt.append(kind)
            elif kind not in self._dealt:
                self._blows.append((0, kind))
        is_blow_due = self._blows and self._blows[0][0] <= crowd.begun and not crowd.is_spent
        if is_blow_due and self._has_lane(self._blows[0][1]):
            self._deal(self._blows.popleft()[1])
        is_slack = crowd.under_way < _FEW and time.monotonic() - self._last_begun > _FEED_SECONDS
        is_wanted = self._hunters and is_slack
        is_due = crowd.begun < crowd.planned and (not self._blows or crowd.begun <= self._blows[0][0])
        if crowd.has_room and (is_wanted or is_due):
            self._last_begun = time.monotonic()
            crowd.begin_one()

    def _deal(self, kind):
        """Returns once the blow lies in wait, so that the next ticket cannot slip past it."""
        is_set = threading.Event()

        def hunt(condition):
            is_set.set()
            return self._hunt(condition)

        blow = self._lanes.submit(getattr(Blows(self._cluster, random.Random(self._random.random()), hunt), kind))
        blow.add_done_callback(lambda _: is_set.set())
        self._dealing[blow] = kind
        is_set.wait()

    def _has_lane(self, kind):
        """Two blows overlap, unless they are aimed at the same sort of thing."""
        return len(self._dealing) < _LANES and _target(kind) not in map(_target, self._dealing.values())

    def _hunt(self, condition):
        began, me = time.monotonic(), threading.get_ident()
        try:
            while not (found := condition()):
                waited = time.monotonic() - began
                if waited > _HUNT_SECONDS or self._crowd.is_spent:
                    return None
                if waited > _FEED_SECONDS:
                    self._hunters.add(me)
                time.sleep(0.05)
            return found
        finally:
            self._hunters.discard(me)


def _target(kind):
    first_word = kind.partition("_")[0]
    return "host" if first_word in ("horse", "rq") else first_word
