"""Plays a team's day to the daemon and to its baselines, and compares their waits and the router's model calls."""

import argparse
import asyncio
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.day import baselines
from bench.day.baselines import Waits
from bench.day.router_cost import Prompts, prompts_of
from bench.day.team import Team
from bench.day.workload import SCALE, Day, generate
from bench.figures import Scorecard, p95
from bench.rig import scratch_world
from tests.support.rig.slack_world import SlackWorld

_THREADS = 64  # so that no message and no baseline's command waits for one


@dataclass(frozen=True)
class Outcome:
    day: Day
    signalbox: Waits
    one_session: Waits
    delegating: Waits
    limit: Waits
    prompts: Prompts


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.day", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5], help="they run side by side")
    days = [generate(seed) for seed in parser.parse_args().seeds]
    card = Scorecard(f"A team's day, {SCALE} times as fast. A scripted model measures scheduling and overhead only.")
    with ExitStack() as stack:
        teams = [Team(stack.enter_context(scratch_world(SlackWorld)), day) for day in days]
        for team in teams:
            team.wait_until_started()
        began, used = time.monotonic(), _cpu_seconds(teams)
        compared = asyncio.run(_play(teams))
        load = (_cpu_seconds(teams) - used) / (time.monotonic() - began)
        if faults := [fault for team in teams for fault in team.faults()]:
            sys.exit("\n".join(faults))
        outcomes = [
            Outcome(team.day, team.waits(), *others, prompts_of(team))
            for team, others in zip(teams, compared, strict=True)
        ]
    kinds = Counter(message.kind.name.lower().replace("_", " ") for day in days for message in day.messages)
    card.note("Messages", ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))
    card.note("Cores in use by the daemons and this process, on average", f"{load:.2f}")
    _report_waits(card, outcomes)
    _report_prompts(card, [outcome.prompts for outcome in outcomes])
    card.close()


def _cpu_seconds(teams: list[Team]) -> float:
    return time.process_time() + sum(team.cpu_seconds for team in teams)


async def _play(teams: list[Team]) -> list[tuple[Waits, Waits, Waits]]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    return await asyncio.gather(*map(_play_beside_baselines, teams))


async def _play_beside_baselines(team: Team) -> tuple[Waits, Waits, Waits]:
    def run(baseline: Callable[[Day, Path], Awaitable[Waits]]) -> Awaitable[Waits]:
        return baseline(team.day, team.world.folder / baseline.__name__)

    one_session, delegating, limit, _ = await asyncio.gather(
        run(baselines.one_session), run(baselines.delegating), run(baselines.limit), team.play()
    )
    return one_session, delegating, limit


def _report_waits(card: Scorecard, outcomes: list[Outcome]) -> None:
    for each in outcomes:
        figures = (p95(waits.values()) for waits in (each.signalbox, each.one_session, each.delegating, each.limit))
        listed = ", ".join(f"{figure:.2f} s" for figure in figures)
        card.note(f"Seed {each.day.seed}, p95: Signalbox, one session, delegating, limit", listed)

    def pooled(name: str, days: Iterable[Waits]) -> float:
        seconds = [wait for waits in days for wait in waits.values()]
        card.note(f"Request to result, {name}", f"p95 {p95(seconds):.2f} s, median {median(seconds):.2f} s")
        return p95(seconds)

    ours = pooled("Signalbox", (each.signalbox for each in outcomes))
    one_session = pooled("one session", (each.one_session for each in outcomes))
    delegating = pooled("delegating", (each.delegating for each in outcomes))
    limit = pooled("the limit", (each.limit for each in outcomes))
    added = [wait - each.limit[task] for each in outcomes for task, wait in each.signalbox.items()]
    spread = f"p95 {p95(added):.2f} s, median {median(added):.2f} s, most {max(added):.2f} s"
    card.note(f"Added to a task's own duration, over {len(added)} results", spread)
    card.at_most("p95, against one session", ours / one_session, 0.5, "{:.3f}")
    card.at_most("p95, against delegating", ours / delegating, 1.05, "{:.3f}")
    card.at_most("p95, against the limit", ours / limit, 1.05, "{:.3f}")


def _report_prompts(card: Scorecard, days: list[Prompts]) -> None:
    def pooled(name: str, each_day: Iterable[list[int]]) -> list[int]:
        sizes = [size for day in each_day for size in day]
        card.note(f"Triage, {name}", f"{len(sizes):,} calls, {sum(sizes):,} bytes")
        return sizes

    sent = pooled("Signalbox", (day.sent for day in days))
    pooled("Signalbox, rebuilt as its baselines are", (day.rebuilt for day in days))
    every = pooled("every message", (day.with_every_message for day in days))
    again = pooled("follow-ups again", (day.with_follow_ups for day in days))
    for name, baseline, target in (("every message triaged", every, 0.25), ("follow-ups triaged again", again, 0.7)):
        card.at_most(f"Calls, against {name}", len(sent) / len(baseline), target)
        card.at_most(f"Prompt bytes, against {name}", sum(sent) / sum(baseline), target)


if __name__ == "__main__":
    main()
