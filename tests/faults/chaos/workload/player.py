"""Plays many stories at once."""

import time
from dataclasses import dataclass

from tests.faults.chaos.records import Outcome
from tests.faults.chaos.workload.stories import Story, Wait

_AT_ONCE = 12


@dataclass
class _Waiting:
    story: Story
    wait: Wait
    since: float


class StoryPlayer:
    def __init__(self, kinds, planned, new_story, patience):
        """People give up on a ticket that is halted, or that shows them nothing new for `patience` seconds.

        The stories after the first `planned` are spares.
        """
        self.planned = planned
        self.strangers_threads, self.heckles = [], 0
        self.stories, self.outcomes = [], []
        self._kinds = kinds
        self._new_story = new_story
        self._patience = patience
        self._waiting = []

    @property
    def begun(self):
        return len(self.stories)

    @property
    def under_way(self):
        return len(self._waiting)

    @property
    def live(self):
        return [each.story for each in list(self._waiting)]

    @property
    def is_done(self):
        return self.begun >= self.planned and not self._waiting

    @property
    def is_spent(self):
        return self.begun == len(self._kinds) and not self._waiting

    @property
    def has_room(self):
        return self.begun < len(self._kinds) and len(self._waiting) < _AT_ONCE

    def begin_one(self):
        self.stories.append(self._new_story(self.begun + 1, self._kinds[self.begun]))
        self._go_on(self.stories[-1], None)

    def look(self):
        for each in list(self._waiting):
            story, posts = each.story, each.story.shown()
            if found := each.wait.find(posts):
                self._waiting.remove(each)
                self._go_on(story, found)
            elif story.is_halted(posts) or time.monotonic() - each.since > self._patience:
                self._waiting.remove(each)
                self.outcomes.append(Outcome(story.number, story.kind, each.wait.what))

    def _go_on(self, story, found):
        try:
            self._waiting.append(_Waiting(story, story.steps.send(found), time.monotonic()))
        except StopIteration:
            self.outcomes.append(Outcome(story.number, story.kind))
