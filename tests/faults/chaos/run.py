"""One run, inside its namespaces."""

import json
import os
import sys
import time
import traceback
from dataclasses import asdict
from functools import partial
from pathlib import Path

from sqlalchemy import select

from adapters import clock
from tests.faults.chaos import report
from tests.faults.chaos.checker import judge
from tests.faults.chaos.cluster import FLEET, running_cluster
from tests.faults.chaos.evidence import gather
from tests.faults.chaos.injection.deliveries import Deliverer, SocketDeliverer
from tests.faults.chaos.injection.schedule import Schedule
from tests.faults.chaos.options import parse
from tests.faults.chaos.workload.player import StoryPlayer
from tests.faults.chaos.workload.stories import Story, kinds_for
from tickets.models.tables import PeriodicTask

_PATIENCE_SECONDS = 180
_PROGRESS_SECONDS = 15


def run(folder, options):
    began = time.monotonic()
    print(f"Set-up {options.setup}, seed {options.seed}. Logs: {folder}", flush=True)
    kinds = kinds_for(options.tickets + options.spares, options.seed, options.stories)
    with running_cluster(folder, options.setup, len(kinds), options.without) as cluster:
        world = cluster.world
        deliverer = (Deliverer if options.setup == FLEET else SocketDeliverer)(cluster, options.seed)
        new_story = partial(Story, world=world, deliverer=deliverer, seed=options.seed)
        player = StoryPlayer(kinds, options.tickets, new_story, _PATIENCE_SECONDS)
        schedule = Schedule(cluster, player, options.kinds, options.faults, options.seed)
        _play(player, schedule, began)
        deliverer.release(deliverer.deliveries)
        is_quiet = _falls_quiet(cluster, deliverer)
        records = gather(cluster, player)
        (folder / "records.json").write_text(json.dumps(asdict(records), indent=1))
        verdict, struck = judge(records), schedule.struck
        problems = [
            *verdict.violations,
            *[f"never fell quiet: there is still work, such as {world.outstanding}"] * (not is_quiet),
            *(f"ended by itself: {node.label}, with {code}" for node in cluster.nodes for code in node.own_exits),
            *report.shortfalls(struck, options.kinds, options.faults),
        ]
        if problems or options.keep:
            reports = [world.ticket(int(each.name[2:])) for each in records.tickets]
            (folder / "ledger.json").write_text(json.dumps({"tickets": reports, "events": world.events}, indent=1))
        tally = report.tally_of(records, verdict, struck, deliverer, player.heckles, problems)
        tally.write(folder)
        print(report.progress(time.monotonic() - began, player, struck))
        print(report.summary(tally), flush=True)


def _play(player, schedule, began):
    reported = began
    while not (player.is_done and schedule.is_done):
        schedule.advance()
        player.look()
        time.sleep(0.2)
        if time.monotonic() - reported > _PROGRESS_SECONDS:
            reported = time.monotonic()
            print(report.progress(reported - began, player, schedule.struck), flush=True)


def _falls_quiet(cluster, deliverer):
    """A late duplicate, a woken worker, or a write that is yet to be looked up, could still do something twice."""
    world, since = cluster.world, clock.now()
    give_up, quiet_looks = time.monotonic() + _PATIENCE_SECONDS, 0
    while quiet_looks < 3 and time.monotonic() < give_up:
        time.sleep(0.5)
        has_read = cluster.setup == FLEET or world.ledger.query(_has_read, since)
        is_quiet = has_read and deliverer.is_idle and not cluster.busy_hosts and not world.outstanding
        quiet_looks = quiet_looks + 1 if is_quiet else 0
    return quiet_looks == 3


def _has_read(db, since):
    feeds = select(PeriodicTask.read_until).where(
        PeriodicTask.root.in_(("github", "slack")), PeriodicTask.name != PeriodicTask.root
    )
    return all(read_until >= since for read_until in db.scalars(feeds).all())


if __name__ == "__main__":
    try:
        run(Path(sys.argv[1]), parse(sys.argv[2:]))
    except Exception:
        traceback.print_exc()
    os._exit(0)  # without waiting for a disruption's thread; the namespace ends all else
