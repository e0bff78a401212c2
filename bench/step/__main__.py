"""Compares a worker's step with its model call and its command alone, and weighs a ticket's first request."""

import argparse
from statistics import fmean, median

from bench.figures import Scorecard
from bench.step import workload
from bench.step.sizes import measure_sizes
from bench.step.timing import time_steps

MAX_OVERHEAD_MS = 8
MAX_GROWTH = 2
MAX_FIRST_BYTES = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.step", description=__doc__)
    parser.add_argument("--steps", type=int, default=workload.STEPS, help="the length of the run")
    parser.add_argument("--only", choices=("steps", "sizes"))
    options = parser.parse_args()
    if options.steps < workload.STRETCH:
        parser.error(f"--steps must be at least {workload.STRETCH}")
    card = Scorecard("A worker's step, and its first request. The model is a script, so this is the harness alone.")
    if options.only != "sizes":
        _report_steps(card, options.steps)
    if options.only != "steps":
        _report_sizes(card)
    card.close()


def _report_steps(card: Scorecard, steps: int) -> None:
    timings, overheads = time_steps(steps), []
    card.note("Mean ms a step", "daemon  baseline  overhead  (its median)")
    for stretch in workload.stretches(steps):
        timed = [timings.steps[step] for step in stretch]
        daemon, baseline = 1000 * fmean(each.daemon for each in timed), 1000 * fmean(each.baseline for each in timed)
        usual, longest = 1000 * median(each.overhead for each in timed), max(each.messages for each in timed)
        overheads.append(daemon - baseline)
        card.note(
            f"steps {stretch[0]:,} to {stretch[-1]:,}, up to {longest:,} messages a request",
            f"{daemon:6.1f}{baseline:10.1f}{daemon - baseline:10.1f}{usual:14.1f}",
        )
    card.note("One flush of the ledger's disk", f"{1000 * timings.flush:.2f} ms")
    card.at_most(f"Overhead over the first {workload.STRETCH} steps", overheads[0], MAX_OVERHEAD_MS, "{:.1f} ms")
    if len(overheads) > 1:
        card.at_most(f"Overhead by step {steps:,}, against that", overheads[-1] / overheads[0], MAX_GROWTH)
        card.at_most("Overhead in the worst stretch, against that", max(overheads) / overheads[0], MAX_GROWTH)


def _report_sizes(card: Scorecard) -> None:
    sizes = measure_sizes()
    for where, size in sizes.kinds.items():
        card.at_most(f"Bytes of the first request, {where}", size, MAX_FIRST_BYTES, "{:,}")
    for what, added in sizes.additions.items():
        card.note(f"With {what}", f"{added:+,}")


if __name__ == "__main__":
    main()
