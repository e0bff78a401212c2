"""What people do. A story is a generator that yields whatever it waits for, and is sent what it then sees."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.chaos.cues import answered_by, gate_of, story_in
from tests.chaos.records import Saying
from tests.chaos.threads import APPROVER, OUTSIDER, REQUESTER, GitHubThread, SlackThread
from tests.fakes.slack_workspace import GENERAL, RANDOM

TRIAGED_CHANNEL = RANDOM
# In every 25 tickets.
MIX = {"question": 10, "triaged": 2, "talk": 4, "pull": 3, "merge": 3, "rejected": 1, "stopped": 1, "intruder": 1}


@dataclass(frozen=True)
class Wait:
    what: str
    find: Callable  # given the thread's posts


def kinds_for(tickets, seed):
    """Every kind comes up before any is repeated, so that a short run has them all."""
    shuffled, kinds = random.Random(seed).sample, []
    repeats = [kind for kind, share in MIX.items() for _ in range(share - 1)]
    while len(kinds) < tickets:
        kinds += [*shuffled(list(MIX), len(MIX)), *shuffled(repeats, len(repeats))]
    return kinds[:tickets]


class Story:
    def __init__(self, number, kind, world, postman, seed):
        self.number, self.kind = number, kind
        self._github, self._postman = world.github, postman
        self._random = random.Random(f"{seed}/{number}")
        self._said = []
        if kind == "triaged" or self._random.random() < 0.4:
            self.thread = SlackThread(world.slack, TRIAGED_CHANNEL if kind == "triaged" else GENERAL)
        else:
            self.thread = GitHubThread(world.github)
        self.steps = getattr(self, f"_{kind}")()

    @property
    def sayings(self):
        return [
            Saying(self.number, is_acknowledged=any(each.is_acknowledged for each in letters), **fields)
            for letters, fields in self._said
        ]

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
        yield self._answer(f"change {self.number}")
        yield Wait("the pull request", self._find_pull)

    def _merge(self):
        self._approve((yield from self._reach_change("shipment")))
        pull = yield Wait("the pull request", self._find_pull)
        self._github.finish_job(pull["head"]["sha"], "test", "success")
        self._approve((yield self._request("deploy")))
        yield self._post(f"Merged #{pull['number']} ")

    def _rejected(self):
        yield from self._reject((yield from self._reach_change("change")))

    def _stopped(self):
        request = yield from self._reach_change("change")
        self._say(REQUESTER, "@signalbox stop")
        yield self._post("is stopped")
        self._approve(request)  # too late
        yield self._acknowledgement()

    def _intruder(self):
        request = yield from self._reach_change("change")
        self._approve(request, OUTSIDER)
        yield self._acknowledgement()
        yield from self._reject(request)

    def _reach_change(self, noun):
        self._say(REQUESTER, f"@signalbox please make {noun} {self.number}")
        self._approve((yield self._request("plan")))
        return (yield self._request("change"))

    def _reject(self, request):
        self._say(APPROVER, f"@signalbox reject {request.digest}: not wanted")
        yield self._answer(f"change {self.number}")

    def _approve(self, request, who=APPROVER):
        presses = request.message and self._random.random() < 0.7
        act = (lambda: self.thread.press(who, request, "Approve")) if presses else None
        self._say(who, f"@signalbox approve {request.digest}", act, request=request.text)

    def _say(self, who, text, act=None, **fields):
        fields |= {"text": text, "at": time.monotonic(), "may_approve": who != OUTSIDER}
        with self._postman.collecting() as letters:
            act() if act else self.thread.say(who, text)
        self._said.append((letters, fields))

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
