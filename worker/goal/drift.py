"""Scores steps against the goal by embedding similarity, and notices a run of low scores."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean, pstdev
from weakref import WeakKeyDictionary

from adapters.llm.embedding import Embedder, Vector, similarity
from adapters.llm.messages import Reply, Usage
from tickets.runs.goals import Goal
from worker.context.history import History
from worker.goal import chunks

# Chosen on the tuning half of bench/drift. Run `make bench` after changing these, the passages or the reference texts.
LOW_RUN = 3
_RELATED = 2.0  # a score from which a step has something to do with the goal
_SHARE_OF_USUAL = 0.7  # of the run's earlier related scores: the rest of a repository is related too, but less
_ROUTINE = 3.0

_STEPS_KEPT = 30
_reference_vectors: WeakKeyDictionary[Embedder, list[Vector]] = WeakKeyDictionary()

# Reference texts, since a similarity means nothing until it is set beside others.
# Goals that the run does not have. They show how near a step comes to any goal at all, on this embedder's scale.
_OTHER_GOALS = (
    "Fix the crash when the settings file is empty.",
    "Add two-factor authentication to the admin panel.",
    "The video player stutters when subtitles are on.",
    "Write unit tests for the shipping calculator.",
    "Upgrade the web framework to its next major version.",
    "Push notifications arrive twice on some devices.",
    "Split the monolith's reporting module into its own service.",
    "Document how to install the project on Windows.",
    "The map shows the wrong marker after zooming.",
    "Add a dark mode to the dashboard.",
    "Speed up the build by caching compiled dependencies.",
    "Drop the unused columns from the database schema.",
    "Research competitors' pricing and summarise it.",
    "Prepare slides on next year's hiring plan.",
    "The compiler emits a wrong line number in warnings.",
    "Support drag and drop in the file browser.",
    "Memory use grows while streaming large downloads.",
    "Send structured logs and traces to the collector.",
    "Remove dead code and tidy the imports.",
    "The printer driver ignores the paper size.",
    "Tune the recommendation model's hyperparameters.",
    "Set up DNS and a load balancer for staging.",
    "Enemies walk through walls on the second level.",
    "Let people undo deleting a message.",
    "Publish the package automatically when a tag is pushed.",
    "Find recent papers on protein folding.",
    "Proofread the terms of service.",
    "Add a command-line flag for JSON output.",
    "The API returns 500 for an unknown id.",
    "Import contacts from a spreadsheet.",
    "Make the form's buttons and spacing match the design.",
    "Plot the weekly number of active users.",
)

# Steps that any goal calls for, so they are evidence of nothing.
_ROUTINE_STEPS = (
    "pytest 12 passed in 1.5s",
    "npm test Tests: 40 passed, 40 total",
    "run the tests: ok, 0 failures, all examples passed",
    "build compile BUILD SUCCESSFUL finished",
    "lint format check: no issues found",
    "git status modified",
    "git diff stat files changed, insertions, deletions",
    "git log oneline",
    "ls README.md src tests docs",
)


class Mark(Enum):
    ON_GOAL = auto()
    ROUTINE = auto()  # neither adds to a low run nor ends it
    LOW = auto()


@dataclass(frozen=True)
class Score:
    """In standard deviations above the step's similarity to other goals, which no embedder's scale affects."""

    goal: float
    routine: float


class DriftDetector:
    """Stores nothing: a new turn's detector rebuilds its scores from the transcript."""

    def __init__(self, embedder: Embedder) -> None:
        self.spent: list[Usage] = []  # for the caller to charge and clear
        self._embedder = embedder
        self._goal: Goal | None = None
        self._goal_vectors: list[Vector] = []
        self._scores: dict[int, Score] = {}  # by the reply's number in the transcript
        self._unscored: dict[int, str] = {}

    async def suspects(self, goal: Goal, history: History, steps: int) -> bool:
        """Whether the last `steps` steps end in a low run. Raises ModelFailure."""
        if goal != self._goal:
            self._goal, self._goal_vectors, self._scores, self._unscored = goal, [], {}, {}
        self._collect(history)
        # Steps wait until they could complete a low run, so a run that is on its goal embeds every third step.
        if min(steps, self._low_run(steps) + len(self._unscored)) < LOW_RUN:
            return False
        await self._score(goal)
        return self._low_run(steps) >= LOW_RUN

    def _collect(self, history: History) -> None:
        known = max([0, *self._scores, *self._unscored])
        replies = [(at, each) for at, each in enumerate(history.recent, 1) if isinstance(each, Reply)]
        for at, reply in replies[-_STEPS_KEPT:]:
            if (number := history.summarised + at) > known:
                self._unscored[number] = chunks.of_step(reply, history.recent[at:]) if reply.calls else ""
        self._unscored = dict(list(self._unscored.items())[-_STEPS_KEPT:])

    async def _score(self, goal: Goal) -> None:
        if self._embedder not in _reference_vectors:
            _reference_vectors[self._embedder] = await self._embed([*_OTHER_GOALS, *_ROUTINE_STEPS])
        self._goal_vectors = self._goal_vectors or await self._embed(chunks.of_goal(goal))
        texts = {number: text for number, text in self._unscored.items() if text}
        vectors = await self._embed(list(texts.values()))
        scores = await asyncio.to_thread(lambda: dict(zip(texts, map(self._score_of, vectors), strict=True)))
        self._scores |= {number: scores.get(number, Score(0, _ROUTINE)) for number in self._unscored}
        self._scores, self._unscored = dict(list(self._scores.items())[-_STEPS_KEPT:]), {}

    def _score_of(self, step: Vector) -> Score:
        near = [similarity(step, each) for each in _reference_vectors[self._embedder]]
        others, routine = near[: len(_OTHER_GOALS)], near[len(_OTHER_GOALS) :]
        usual, spread = fmean(others), max(pstdev(others), 1e-6)
        nearest = max((similarity(step, piece) for piece in self._goal_vectors), default=usual)
        return Score((nearest - usual) / spread, (max(routine) - usual) / spread)

    def _low_run(self, steps: int) -> int:
        length = 0
        for mark in marks(list(self._scores.values()))[-steps:]:
            length = 0 if mark is Mark.ON_GOAL else length + (mark is Mark.LOW)
        return length

    async def _embed(self, texts: Sequence[str]) -> list[Vector]:
        embedded = await self._embedder.embed_counted(texts)
        self.spent += [embedded.usage] if embedded.usage else []
        return embedded.vectors


def marks(scores: Sequence[Score]) -> list[Mark]:
    found = []
    related: list[float] = []
    for score in scores:
        if score.goal >= max(_RELATED, _SHARE_OF_USUAL * fmean(related or [0])):
            found.append(Mark.ON_GOAL)
        else:
            found.append(Mark.ROUTINE if score.routine >= _ROUTINE else Mark.LOW)
        related += [score.goal] if score.goal >= _RELATED else []
    return found
