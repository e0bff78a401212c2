"""What a turn costs on a worker host, and how soon a lost host's ticket resumes. Needs what the fleet's tests need."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from statistics import median
from typing import Any

from sqlalchemy import text

from bench.figures import Scorecard, cpu_seconds, megabytes
from bench.rig import scratch_world
from signalbox.demo.script import says
from tests.support.rig.fleet import Fleet
from tests.support.rig.postgres import postgres_server
from tests.support.rig.redis import redis_server
from tests.support.rig.waiting import until

SLOTS = 8
FOLLOW_UPS = 15
BURST = 40
LOSSES = 3
MAX_RESCUE_SECONDS = 30


class Bench:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.world = fleet, fleet.world
        self.asked_at: list[float] = []
        self.world.model.otherwise = self._answer
        self.world.configure(worker={"slots": SLOTS, "repo_slots": SLOTS}, memory={"learn": False})

    def _answer(self, _request: Any) -> Any:
        self.asked_at.append(time.perf_counter())
        return says("Done.")

    def ask(self) -> None:
        self.world.github.open_issue("maintainer", "A question", "@signalbox why?")

    def seconds_to_request(self, cause: Callable[[], object]) -> float:
        earlier, began = len(self.asked_at), time.perf_counter()
        cause()
        until(lambda: len(self.asked_at) > earlier, every=0.1)
        self.world.settle()
        return self.asked_at[earlier] - began

    def follow_up_seconds(self) -> float:
        self.seconds_to_request(self.ask)
        return median(self.seconds_to_request(self._follow_up) for _ in range(FOLLOW_UPS))

    def _follow_up(self) -> None:
        self.world.github.comment("maintainer", 1, "@signalbox and then?")

    @contextmanager
    def turns_held(self, count: int) -> Iterator[None]:
        pauses = [self.world.model.pause() for _ in range(count)]
        for pause in pauses:
            self.world.model.will(pause, says("Held."))
            self.ask()
            pause.wait_until_reached()
        yield
        for pause in pauses:
            pause.release()
        self.world.settle()

    def connections(self) -> int:
        counting = text("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")
        return int(self.world.ledger.query(lambda db: db.scalar(counting)))


def main() -> None:
    card = Scorecard("Worker hosts")
    with _bench() as bench:
        bench.world.start_process(redis_url=None)
        card.note("Follow-up to model request, one process", f"{bench.follow_up_seconds():.2f} s")
    with _bench() as bench:
        router, host = bench.fleet.start_router(), bench.fleet.start_host()
        card.note("Follow-up to model request, on a host", f"{bench.follow_up_seconds():.2f} s")
        _measure_room(card, bench, host)
        _measure_burst(card, bench, router, host)
        with bench.turns_held(1):
            host, leaving = bench.fleet.start_host(), host
            card.note("SIGTERM to model request on another host", f"{bench.seconds_to_request(leaving.stop):.1f} s")
        rescues = []
        for _ in range(LOSSES):
            with bench.turns_held(1):
                host.send(signal.SIGSTOP)  # at once, while its lease is at its longest
                began, lost = time.perf_counter(), host
                host = bench.fleet.start_host()
                rescues.append(time.perf_counter() - began + bench.seconds_to_request(lost.kill))
        card.note("Lost host to model request on an empty one", ", ".join(f"{each:.1f} s" for each in rescues))
    card.at_most("The slowest of those", max(rescues), MAX_RESCUE_SECONDS, "{:.1f} s")
    card.close()


def _measure_room(card: Scorecard, bench: Bench, host: Any) -> None:
    memory, connections = megabytes(host.pids), bench.connections()
    card.note(f"Idle host of {SLOTS} slots", f"{memory:.0f} MB")
    with bench.turns_held(SLOTS):
        more_memory, more_connections = megabytes(host.pids) - memory, bench.connections() - connections
    card.note("Each running turn", f"{more_memory / SLOTS:.0f} MB, {more_connections / SLOTS:.1f} database connections")


def _measure_burst(card: Scorecard, bench: Bench, router: Any, host: Any) -> None:
    before, began = (cpu_seconds([router.process.pid]), cpu_seconds(host.pids)), time.perf_counter()
    for _ in range(BURST):
        bench.ask()
    bench.world.settle()
    seconds = time.perf_counter() - began
    until(lambda: not host.turn_processes)
    on_router, on_host = cpu_seconds([router.process.pid]) - before[0], cpu_seconds(host.pids) - before[1]
    card.note(f"{BURST} questions at once", f"{seconds:.1f} s")
    card.note("CPU for each", f"{on_router / BURST:.2f} s on the router, {on_host / BURST:.2f} s on the host")


@contextmanager
def _bench() -> Iterator[Bench]:
    with postgres_server() as postgres, redis_server() as redis, scratch_world() as world:
        fleet = Fleet(world, postgres, redis)
        try:
            yield Bench(fleet)
        finally:
            with redirect_stdout(StringIO()):  # they print their logs
                fleet.close()


if __name__ == "__main__":
    main()
