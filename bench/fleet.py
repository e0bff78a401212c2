"""What a turn costs on a worker host, and how soon a lost host's ticket resumes. Needs what the fleet's tests need."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pytest
from sqlalchemy import text

from signalbox.demo.script import says
from tests.rig.fleet import Fleet
from tests.rig.postgres import postgres_server
from tests.rig.redis import redis_server
from tests.rig.waiting import until
from tests.rig.world import World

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
        del self.world.config["timing"]  # the defaults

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
    with _bench() as bench:
        bench.world.start_process(redis_url=None)
        _report("Follow-up to model request, one process", f"{bench.follow_up_seconds():.2f} s")
    with _bench() as bench:
        router, host = bench.fleet.start_router(), bench.fleet.start_host()
        _report("Follow-up to model request, on a host", f"{bench.follow_up_seconds():.2f} s")
        _measure_room(bench, host)
        _measure_burst(bench, router, host)
        with bench.turns_held(1):
            host, leaving = bench.fleet.start_host(), host
            _report("SIGTERM to model request on another host", f"{bench.seconds_to_request(leaving.stop):.1f} s")
        rescues = []
        for _ in range(LOSSES):
            with bench.turns_held(1):
                host.send(signal.SIGSTOP)  # at once, while its lease is at its longest
                began, lost = time.perf_counter(), host
                host = bench.fleet.start_host()
                rescues.append(time.perf_counter() - began + bench.seconds_to_request(lost.kill))
        _report("Lost host to model request on an empty one", ", ".join(f"{each:.1f} s" for each in rescues))
    if max(rescues) > MAX_RESCUE_SECONDS:
        sys.exit(f"A rescue took over {MAX_RESCUE_SECONDS} seconds.")


def _measure_room(bench: Bench, host: Any) -> None:
    memory, connections = _megabytes(host.pids), bench.connections()
    _report(f"Idle host of {SLOTS} slots", f"{memory:.0f} MB")
    with bench.turns_held(SLOTS):
        more_memory, more_connections = _megabytes(host.pids) - memory, bench.connections() - connections
    _report("Each running turn", f"{more_memory / SLOTS:.0f} MB, {more_connections / SLOTS:.1f} database connections")


def _measure_burst(bench: Bench, router: Any, host: Any) -> None:
    before, began = (_cpu_seconds([router.process.pid]), _cpu_seconds(host.pids)), time.perf_counter()
    for _ in range(BURST):
        bench.ask()
    bench.world.settle()
    seconds = time.perf_counter() - began
    until(lambda: not host.horses)
    on_router, on_host = _cpu_seconds([router.process.pid]) - before[0], _cpu_seconds(host.pids) - before[1]
    _report(f"{BURST} questions at once", f"{seconds:.1f} s")
    _report("CPU for each", f"{on_router / BURST:.2f} s on the router, {on_host / BURST:.2f} s on the host")


@contextmanager
def _bench() -> Iterator[Bench]:
    with ExitStack() as stack:
        folder, monkeypatch = (
            Path(stack.enter_context(TemporaryDirectory())),
            stack.enter_context(pytest.MonkeyPatch.context()),
        )
        servers = stack.enter_context(postgres_server()), stack.enter_context(redis_server())
        fleet = Fleet(World(folder, monkeypatch), *servers)
        try:
            yield Bench(fleet)
        finally:
            with redirect_stdout(StringIO()):  # they print their logs
                fleet.close()
                fleet.world.close()


def _megabytes(pids: Iterable[int]) -> float:
    """Proportional, so that pages which forks share count once."""
    lines = (line.split() for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(fields[1]) for fields in lines if fields[0] == "Pss:") / 1024


def _cpu_seconds(pids: Iterable[int]) -> float:
    """With that of the children that have ended."""
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(ticks) for each in fields for ticks in each[11:15]) / os.sysconf("SC_CLK_TCK")


def _report(what: str, figure: str) -> None:
    print(f"{what:<46}{figure}", flush=True)


if __name__ == "__main__":
    main()
