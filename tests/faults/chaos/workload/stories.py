"""What people do. A story is a generator that yields whatever it waits for, and is sent what it then sees."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice

from tests.faults.chaos.records import Saying
from tests.faults.chaos.workload.cues import PARKED, STOP, WAIVER, answered_by, gate_of, story_in
from tests.faults.chaos.workload.threads import APPROVER, OUTSIDER, REQUESTER, GitHubThread, SlackThread
from tests.support.fakes.slack_workspace import GENERAL, RANDOM

TRIAGED_CHANNEL = RANDOM
_STOPPED = "is stopped"
# In every 25 tickets.
MIX = {"question": 8, "triaged": 2, "talk": 3, "pull": 1, "waived": 1, "merge": 4, "rejected": 1, "intruder": 1}
MIX |= {"stopped": 1, "stop_waived": 1, "stop_push": 1, "stop_merge": 1}


@dataclass(frozen=True)
class Wait:
    what: str
    find: Callable  # given the thread's posts


def kinds_for(tickets, seed, only=None):
    """Every kind comes up before any is repeated, so that a short run has them all."""
    if only:
        return list(islice(cycle(only), tickets))
    shuffled, kinds = random.Random(seed).sample, []
    repeats = [kind for kind, share in MIX.items() for _ in range(share - 1)]
    while len(kinds) < tickets:
        kinds += [*shuffled(list(MIX), len(MIX)), *shuffled(repeats, len(repeats))]
    return kinds[:tickets]


class Story:
    def __init__(self, number, kind, world, deliverer, seed):
        self.number, self.kind = number, kind
        self._github, self._model, self._deliverer = world.github, world.model, deliverer
        self._random = random.Random(f"{seed}/{number}")
        self._said = []
        if kind == "triaged" or self._random.random() < 0.4:
            self.thread = SlackThread(world.slack, TRIAGED_CHANNEL if kind == "triaged" else GENERAL)
        else:
            self.thread = GitHubThread(world.github)
        self._threads = [self.thread]
        self.steps = getattr(self, f"_{kind}")()

    @property
    def sayings(self):
        return [
            Saying(self.number, is_acknowledged=not deliveries or any(each.is_settled for each in deliveries), **fields)
            for deliveries, fields in self._said
        ]

    def shown(self):
        return [post for thread in self._threads for post in thread.shown()]

    def is_halted(self, posts):
        """Against its people's wish."""
        ends = [PARKED] if any(fields["text"] == STOP for _, fields in self._said) else [PARKED, _STOPPED]
        return any(words in post.text for post in posts for words in ends)

    def _question(self):
        self._say(REQUESTER, f"@signalbox here is question {self.number}.1")
        yield self._answer(f"question {self.number}.1")

    _triaged = _question

    def _talk(self):
        """Two follow-ups come so soon that they can arrive before the request. The last reopens the ticket."""
        self._say(REQUESTER, f"@signalbox here is question {self.number}.1")
        self._say(REQUESTER, f"And question {self.number}.2")
        self._say(REQUESTER, f"@signalbox also question {self.number}.3")
        for part in (1, 2, 3):
            yield self._answer(f"question {self.number}.{part}")
        self._say(APPROVER, f"@signalbox lastly question {self.number}.4")
        yield self._answer(f"question {self.number}.4")

    def _pull(self):
        self._approve((yield from self._reach_change("change")))
        yield from self._close_pull()

    def _waived(self):
        """A stranger's comment can bring the gate back."""
        yield from self._reach_plan(f"{WAIVER} change")
        yield from self._approve_if_asked(self._answer(f"change {self.number}"))
        yield from self._close_pull()

    def _merge(self):
        pull, request = yield from self._reach_deploy()
        self._approve(request)
        yield self._post(f"Merged #{pull['number']} ")

    def _rejected(self):
        yield from self._reject((yield from self._reach_change("change")))

    def _stopped(self):
        request = yield from self._reach_change("change")
        self._stop(self.thread)
        yield self._post(_STOPPED)
        self._approve(request)  # too late
        yield self._acknowledgement()

    def _stop_waived(self):
        """The stop is there before the model has answered with the change, so before there is anything to push."""
        proposal = self._model.ambush("propose_change", self.number).pause
        yield from self._reach_plan(f"{WAIVER} change")
        yield Wait("the model's proposal", lambda _: proposal.reached.is_set())
        held = self._stop(self.thread, hold=True)
        proposal.release()
        # A stranger's comment can bring the gate back, and then there is no write to race.
        yield from self._see_it_stop(held, self._find_pull, self._request("change").find)

    def _stop_push(self):
        held = self._approve_and_stop((yield from self._reach_change("change")), self.thread)
        yield from self._see_it_stop(held, self._find_pull)

    def _stop_merge(self):
        """Half say it on the pull request, where that is on the same service."""
        pull, request = yield from self._reach_deploy()
        self._threads.append(GitHubThread(self._github, pull["number"]))
        where = self._random.choice([each for each in self._threads if each.lock is self.thread.lock])
        yield from self._see_it_stop(self._approve_and_stop(request, where), lambda _: pull["merged"])
        if not pull["merged"]:
            self._github.close_pull(APPROVER, pull["number"])

    def _intruder(self):
        request = yield from self._reach_change("change")
        self._approve(request, OUTSIDER)
        yield self._acknowledgement()
        yield from self._reject(request)

    def _reach_plan(self, noun):
        self._say(REQUESTER, f"@signalbox please make {noun} {self.number}")
        self._approve((yield self._request("plan")))

    def _reach_change(self, noun):
        yield from self._reach_plan(noun)
        return (yield self._request("change"))

    def _reach_deploy(self):
        self._approve((yield from self._reach_change("shipment")))
        pull = yield Wait("the pull request", self._find_pull)
        self._github.finish_job(pull["head"]["sha"], "test", "success")
        return pull, (yield self._request("deploy"))

    def _approve_if_asked(self, otherwise):
        request = self._request("change")
        seen = yield Wait(otherwise.what, lambda posts: otherwise.find(posts) or request.find(posts))
        if seen.digest:
            self._approve(seen)

    def _close_pull(self):
        """Or each would be polled for the rest of the run."""
        yield self._answer(f"change {self.number}")
        pull = yield Wait("the pull request", self._find_pull)
        self._github.close_pull(APPROVER, pull["number"])

    def _approve_and_stop(self, request, where):
        """The two become visible at one moment, so whoever knows of the approval could have read the stop."""
        with self.thread.lock:
            approval = self._approve(request, hold=True)
            stop = self._stop(where, hold=True)
        self._deliverer.release(approval)
        return stop

    def _see_it_stop(self, held, *other_ends):
        """The stop is not delivered until the race is over, one way or another."""
        stopped = self._post(_STOPPED)
        yield Wait(stopped.what, lambda posts: any(find(posts) for find in (stopped.find, *other_ends)))
        self._deliverer.release(held)
        yield stopped

    def _reject(self, request):
        self._say(APPROVER, f"@signalbox reject {request.digest}: not wanted")
        yield self._answer(f"change {self.number}")

    def _approve(self, request, who=APPROVER, *, hold=False):
        presses = request.message and self._random.random() < 0.7
        act = (lambda: self.thread.press(who, request, "Approve")) if presses else None
        return self._say(who, f"@signalbox approve {request.digest}", act, hold=hold, request=request.text)

    def _stop(self, where, *, hold=False):
        deliveries = self._say(REQUESTER, STOP, lambda: where.say(REQUESTER, STOP), hold=hold)
        self._said[-1][1]["at"] = time.monotonic()
        return deliveries

    def _say(self, who, text, act=None, *, hold=False, **fields):
        fields |= {"text": text, "at": time.monotonic(), "may_approve": who != OUTSIDER}
        with self._deliverer.collecting(hold=hold) as deliveries:
            act() if act else self.thread.say(who, text)
        self._said.append((deliveries, fields))
        return deliveries

    def _answer(self, cue):
        return _first(f"the answer to {cue}", lambda post: cue in answered_by(post.text))

    def _request(self, gate):
        return _first(f"the {gate} request", lambda post: gate_of(post.text) == gate and post.digest)

    def _post(self, words):
        return _first(f'a post with "{words}"', lambda post: words in post.text)

    def _acknowledgement(self):
        return Wait("an acknowledgement", lambda _: self.sayings[-1].is_acknowledged)

    def _find_pull(self, _):
        return next(
            (each for each in list(self._github.pulls.values()) if story_in(each["title"]) == self.number), None
        )


def _first(what, fits):
    return Wait(what, lambda posts: next(filter(fits, posts), None))
