"""One run, inside its namespaces."""

import argparse
import json
import os
import sys
import time
import traceback
from dataclasses import asdict
from functools import partial
from pathlib import Path

from tests.chaos import report
from tests.chaos.checker import judge
from tests.chaos.cluster import running_cluster
from tests.chaos.crowd import Crowd
from tests.chaos.evidence import gather
from tests.chaos.faults import KINDS
from tests.chaos.postman import Postman
from tests.chaos.schedule import Schedule
from tests.chaos.stories import Story, kinds_for

_PATIENCE_SECONDS = 180
_PROGRESS_SECONDS = 15


def run(folder, options):
    """Returns whether it passed."""
    began = time.monotonic()
    print(f"Seed {options.seed}. Logs: {folder}", flush=True)
    with running_cluster(folder, options.without) as cluster:
        world = cluster.world
        postman = Postman(world.github, world.slack, cluster.addresses, options.seed)
        new_story = partial(Story, world=world, postman=postman, seed=options.seed)
        crowd = Crowd(kinds_for(options.tickets, options.seed), options.spares, new_story, _PATIENCE_SECONDS)
        schedule = Schedule(cluster, crowd, options.kinds, options.faults, options.seed)
        _play(crowd, schedule, began)
        is_quiet = _falls_quiet(cluster, postman)
        records = gather(cluster, crowd)
        (folder / "records.json").write_text(json.dumps(asdict(records), indent=1))
        verdict, struck = judge(records), schedule.struck
        problems = [
            *verdict.violations,
            *["never fell quiet: the ledger or a host still has work"] * (not is_quiet),
            *(f"ended by itself: {node.name}, with {code}" for node in cluster.nodes for code in node.own_exits),
            *report.shortfalls(struck, options.kinds, options.faults),
        ]
        if problems or options.keep:
            reports = [world.ticket(int(each.name[2:])) for each in records.tickets]
            (folder / "ledger.json").write_text(json.dumps({"tickets": reports, "events": world.events}, indent=1))
        print(report.progress(time.monotonic() - began, crowd, struck))
        print(report.summary(records, verdict, struck, postman, problems), flush=True)
    return not problems


def _play(crowd, schedule, began):
    reported = began
    while not (crowd.is_done and schedule.is_done):
        schedule.advance()
        crowd.look()
        time.sleep(0.2)
        if time.monotonic() - reported > _PROGRESS_SECONDS:
            reported = time.monotonic()
            print(report.progress(reported - began, crowd, schedule.struck), flush=True)


def _falls_quiet(cluster, postman):
    """A late duplicate, a woken worker, or a write that is yet to be looked up, could still do something twice."""
    give_up, quiet_looks = time.monotonic() + _PATIENCE_SECONDS, 0
    while quiet_looks < 3 and time.monotonic() < give_up:
        is_quiet = postman.is_idle and not cluster.busy_hosts and cluster.world.is_idle()
        quiet_looks = quiet_looks + 1 if is_quiet else 0
        time.sleep(1)
    return quiet_looks == 3


def _options(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="See docs/chaos.md.", allow_abbrev=False)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tickets", type=positive, default=500)
    parser.add_argument("--spares", type=int, default=20, help="more tickets, for faults that find nothing to strike")
    parser.add_argument("--faults", type=positive, default=200, help="how many must strike")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS, metavar="KIND", dest="kinds")
    parser.add_argument("--without", choices=("fencing", "self_checks", "lookup"), help="take a mechanism out")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes too")
    return parser.parse_args(arguments)


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


if __name__ == "__main__":
    has_passed, chosen = False, _options(sys.argv[2:])
    try:
        has_passed = run(Path(sys.argv[1]), chosen)
    except Exception:
        traceback.print_exc()
    os._exit(not has_passed)  # without waiting for a blow's thread; the namespace ends all else
