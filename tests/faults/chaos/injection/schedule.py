"""Spreads the faults over the tickets, holds tickets back so that the faults keep up, and adds some as targets."""

import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from tests.faults.chaos.injection.disruptions import DISRUPTIONS, Disruptions
from tests.faults.chaos.injection.kinds import TRAPS

_TRAPS_A_ROUND = 2  # of each kind, beside one of each disruption
_LANES = 3
_HUNT_SECONDS = 30
_FEED_SECONDS = 2  # between extra tickets for a disruption that finds no traffic
_FEW = 3  # tickets under way; with more, traffic is coming anyway
# Shares of the tickets. The rest are traffic for the last faults.
_TRAPS_SET_BY, _DISRUPTIONS_DEALT_BY = 0.9, 0.95


class Schedule:
    def __init__(self, cluster, player, kinds, faults, seed):
        self._cluster, self._player = cluster, player
        self._random = random.Random(seed)
        self._faults = faults
        traps, disruptions = ([kind for kind in kinds if kind in family] for family in (TRAPS, DISRUPTIONS))
        # Every kind comes once, however few faults are asked for.
        rounds = faults / (_TRAPS_A_ROUND * len(traps) + len(disruptions) or 1)
        trap_rounds = max(round(rounds * _TRAPS_A_ROUND), 1)
        # A round of traps is set at once, because some wait for a request as rare as a merge.
        self._traps = deque(
            (n / trap_rounds * _TRAPS_SET_BY * player.planned, kind) for n in range(trap_rounds) for kind in traps
        )
        self._more = cycle(self._random.sample(disruptions or traps, len(disruptions or traps)))
        count = max(faults - len(self._traps), len(disruptions)) if disruptions else 0
        self._disruptions = [
            (n / count * _DISRUPTIONS_DEALT_BY * player.planned, next(self._more)) for n in range(count)
        ]
        self._set, self._dealing, self._dealt = [], {}, []
        self._hunters = set()
        self._last_begun = 0
        self._lanes = ThreadPoolExecutor(_LANES)

    @property
    def struck(self):
        return Counter([*self._dealt, *(kind for kind, trap in self._set if trap.hits)])

    @property
    def is_done(self):
        return not self._dealing and (self._player.is_spent or not (self._disruptions or self._is_short))

    @property
    def _is_short(self):
        struck = self.struck
        return struck.total() < self._faults or any(not struck[kind] for kind, _ in self._set)

    def advance(self):
        """Begins whichever faults and tickets are due."""
        player = self._player
        while self._traps and self._traps[0][0] <= player.begun:
            self._begin(self._traps.popleft()[1])
        for disruption in [disruption for disruption in self._dealing if disruption.done()]:
            kind = self._dealing.pop(disruption)
            if disruption.result():
                self._dealt.append(kind)
            else:
                self._disruptions.append((0, kind))
        due = (each for each in self._disruptions if each[0] <= player.begun and self._has_lane(each[1]))
        if not player.is_spent and (disruption := next(due, None)):
            self._disruptions.remove(disruption)
            self._begin(disruption[1])
        # Traps that nothing has come to are made up for with other faults, and given more traffic.
        is_making_up = player.begun >= player.planned and not (self._disruptions or self._dealing) and self._is_short
        is_slack = player.under_way < _FEW and time.monotonic() - self._last_begun > _FEED_SECONDS
        if is_making_up and is_slack and self.struck.total() < self._faults and not player.is_spent:
            kind = next(self._more)
            if all(trap.hits for each, trap in self._set if each == kind):  # or they would pile up on one write
                self._begin(kind)
        is_wanted = is_slack and (self._hunters or (is_making_up and not player.under_way))
        is_due = player.begun < player.planned and (not self._disruptions or player.begun <= self._disruptions[0][0])
        if player.has_room and (is_wanted or is_due):
            self._last_begun = time.monotonic()
            player.begin_one()

    def _begin(self, kind):
        """Returns once it lies in wait, so that the next ticket cannot slip past it."""
        if kind in TRAPS:
            self._set.append((kind, TRAPS[kind](self._cluster, self._random)))
            return
        is_set = threading.Event()

        def hunt(condition):
            is_set.set()
            return self._hunt(condition)

        disruptions = Disruptions(self._cluster, self._player, random.Random(self._random.random()), hunt)
        disruption = self._lanes.submit(getattr(disruptions, kind))
        disruption.add_done_callback(lambda _: is_set.set())
        self._dealing[disruption] = kind
        is_set.wait()

    def _has_lane(self, kind):
        """Disruptions overlap, unless they are aimed at the same sort of thing."""
        return len(self._dealing) < _LANES and _target(kind) not in map(_target, self._dealing.values())

    def _hunt(self, condition):
        began, me = time.monotonic(), threading.get_ident()
        try:
            while not (found := condition()):
                waited = time.monotonic() - began
                if waited > _HUNT_SECONDS or self._player.is_spent:
                    return None
                if waited > _FEED_SECONDS or not self._player.under_way:
                    self._hunters.add(me)
                time.sleep(0.1)
            return found
        finally:
            self._hunters.discard(me)


def _target(kind):
    first_word = kind.partition("_")[0]
    return {"turn": "host", "rq": "host", "socket": "slack"}.get(first_word, first_word)
