"""One process with many tickets running and many more waiting: its memory, its time for an event, and its rest."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from queue import SimpleQueue
from statistics import median
from typing import Any

import typer
from sqlalchemy import func, select

from adapters import clock
from bench.figures import Scorecard, cpu_seconds, megabytes
from bench.ledger.story import Story
from bench.ledger.team import CONFIG, REPOS
from bench.ledger.traffic import Traffic
from bench.rig import scratch_world
from signalbox.config.model import parse_config
from signalbox.demo.script import calls, says
from tests.support.rig.waiting import until
from tickets.intake import policies
from tickets.models.states import UNSENT, JobKind, TicketState
from tickets.models.tables import Gate, Job, Outgoing, Ticket

SMALL, LARGE = (20, 1_000), (200, 10_000)
MAX_MEGABYTES = 500
MAX_SLOWDOWN = 1.5
MAX_IDLE_SHARE = 0.01
_ROUNDS = 25
_COMMANDS_BEFORE_WAITING = 3
_LONG_JOB = "@signalbox a long job"


@dataclass(frozen=True)
class Figures:
    megabytes: float
    seconds_to_request: float
    cpu_per_event: float
    idle_share: float
    empty_share: float


class Crowd:
    """A long job runs one command, so that its sandbox is open, and then waits for a model that is still thinking."""

    def __init__(self, world: Any, running: int, waiting: int) -> None:
        self._world, self._running, self._waiting = world, running, waiting
        self._asked_at: SimpleQueue[float] = SimpleQueue()
        self._thinking = threading.Semaphore(0)
        self._has_thought = threading.Event()
        world.model.otherwise = self._respond
        slots = {"slots": running + 1, "repo_slots": running + 1}
        world.configure(worker=slots)
        self._add_waiting_tickets()
        self.pid = world.start_process().daemon.process.pid

    @contextmanager
    def at_work(self) -> Iterator[None]:
        try:
            for _ in range(self._running):
                self._world.github.open_issue("maintainer", "A long job", _LONG_JOB)
                if not self._thinking.acquire(timeout=60):
                    raise RuntimeError("a long job did not start")
            self._wait_for_rest(self._running)
            yield
            self._wait_for_rest(self._running)  # or some were lost on the way, and the figures are of fewer
        finally:
            self._has_thought.set()
        self._wait_for_rest(0)

    def round_of_events(self) -> list[float]:
        """A question, its follow-up, a remark to a running ticket and chatter. Returns the seconds to two requests."""
        github = self._world.github
        asked = self._seconds_to_request(lambda: github.open_issue("maintainer", "A question", "@signalbox why?"))
        number = max(github.issues)
        followed = self._seconds_to_request(lambda: github.comment("maintainer", number, "@signalbox and then?"))
        github.comment("reviewer", 1, "It might be the cache.")
        github.open_issue("visitor", "Thanks", "This works well.")
        self._wait_for_rest(self._running)
        return [asked, followed]

    def share_of_a_core(self, seconds: float) -> float:
        # Facts are still extracted from a finished ticket, which is work and not rest.
        until(lambda: set(self._world.outstanding) <= {"turns"}, "the last extractions", seconds=120, every=0.05)
        before = cpu_seconds([self.pid])
        time.sleep(seconds)  # the span that is measured
        return (cpu_seconds([self.pid]) - before) / seconds

    def _seconds_to_request(self, cause: Callable[[], object]) -> float:
        began = time.perf_counter()
        cause()
        seconds = self._asked_at.get(timeout=60) - began
        self._wait_for_rest(self._running)
        return seconds

    def _wait_for_rest(self, running: int) -> None:
        expected = {TicketState.WAITING: self._waiting} | ({TicketState.RUNNING: running} if running else {})
        until(lambda: self._world.ledger.query(_unfinished) == expected, f"only {expected}", seconds=120, every=0.05)
        self._world.github.wait_for_echoes()

    def _respond(self, request: Any) -> Any:
        messages = request["messages"]
        if _LONG_JOB not in messages[1]["content"]:
            self._asked_at.put(time.perf_counter())
        elif not any(message["role"] == "tool" for message in messages):
            return calls("shell", command="echo started")
        else:
            self._thinking.release()
            self._has_thought.wait()
        return says("Done.")

    def _add_waiting_tickets(self) -> None:
        """Each has a transcript, an approved plan, a change that awaits approval, and that request's timer."""
        ledger, policy = self._world.ledger, parse_config(CONFIG.encode(), self._world.folder / "generated.toml")
        traffic = Traffic(policy, clock.now() - timedelta(hours=1))
        ledger.commit(policies.adopt, policy)
        for number in range(1, self._waiting + 1):
            Story(traffic, number, TicketState.WAITING, REPOS).tell(_COMMANDS_BEFORE_WAITING)
            timer = {"subject_id": traffic.rows.counts[Gate], "due_at": clock.now() + timedelta(days=14)}
            traffic.rows.add(Job, ticket_id=number, kind=JobKind.EXPIRE_GATE, **timer)
            if number % 200 == 0 or number == self._waiting:
                ledger.commit(traffic.rows.store)


def _unfinished(db: Any) -> dict[str, int]:
    counted = select(Ticket.state, func.count()).where(Ticket.state != TicketState.DONE).group_by(Ticket.state)
    unsent = db.scalar(select(func.count()).where(Outgoing.state.in_(UNSENT)))
    return dict(db.execute(counted).all()) | ({"unsent": unsent} if unsent else {})


def measure(running: int, waiting: int, rest_seconds: float) -> Figures:
    with scratch_world() as world:
        crowd = Crowd(world, running, waiting)
        with crowd.at_work():
            crowd.round_of_events()
            before = cpu_seconds([crowd.pid])
            taken = [seconds for _ in range(_ROUNDS) for seconds in crowd.round_of_events()]
            cpu_per_event = (cpu_seconds([crowd.pid]) - before) / (4 * _ROUNDS)
            idle_share, memory = crowd.share_of_a_core(rest_seconds), megabytes([crowd.pid])
        return Figures(memory, median(taken), cpu_per_event, idle_share, crowd.share_of_a_core(rest_seconds))


def main(rest_seconds: float = 60) -> None:
    card = Scorecard("{:,} tickets running and {:,} waiting, against {:,} and {:,}".format(*LARGE, *SMALL))
    small, large = measure(*SMALL, rest_seconds / 6), measure(*LARGE, rest_seconds)
    card.at_most(f"Memory (against {small.megabytes:.0f} MB)", large.megabytes, MAX_MEGABYTES, "{:.0f} MB")
    for what, ours, theirs in (
        ("Webhook to request", large.seconds_to_request, small.seconds_to_request),
        ("CPU for an event", large.cpu_per_event, small.cpu_per_event),
    ):
        card.at_most(f"{what}, {ours * 1000:.0f} against {theirs * 1000:.0f} ms", ours / theirs, MAX_SLOWDOWN)
    card.at_most("Of a core, while all wait for the model", large.idle_share, MAX_IDLE_SHARE, "{:.2%}")
    card.at_most("Of a core, once those have ended", large.empty_share, MAX_IDLE_SHARE, "{:.2%}")
    card.close()


if __name__ == "__main__":
    typer.run(main)
