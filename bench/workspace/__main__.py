"""Compares the start of each ticket after the first with a local `git clone` of the same repository."""

import argparse
import asyncio
import logging
import os
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import structlog

from bench.workspace.repository import Generated
from bench.workspace.rig import REPO, Rig, Start
from signalbox.demo.remote import run_git

MAX_RATIO = 2
MAX_SHARE_FETCHED = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.workspace", description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    with TemporaryDirectory(prefix="signalbox-bench-") as folder:
        _report(options.files, *asyncio.run(_measure(Path(folder), options.files, options.rounds)))


def _report(files: int, first: Start, later: list[Start], clones: list[float]) -> None:
    ratio = median(start.seconds for start in later) / median(clones)
    share = max(start.fetched for start in later) / first.fetched
    print(f"{'ticket':<8}{'ready':>9}{'git clone':>12}{'bytes fetched':>16}{'files':>9}")
    for number, (start, clone) in enumerate(zip([first, *later], [None, *clones], strict=True), 1):
        baseline = f"{clone:.2f} s" if clone else ""
        print(f"{number:<8}{start.seconds:>7.2f} s{baseline:>12}{start.fetched:>16,}{start.files:>9,}")
    print(f"After the first ticket: {ratio:.2f} times a clone by the medians (aim: {MAX_RATIO} at most),")
    print(f"and no fetch above {share:.2%} of the first (aim: {MAX_SHARE_FETCHED:.0%} at most).", flush=True)
    is_whole = all(start.files > files for start in later)
    if not (is_whole and ratio <= MAX_RATIO and share <= MAX_SHARE_FETCHED):
        sys.exit("An aim is missed." if is_whole else "A workspace lacked files.")


async def _measure(root: Path, files: int, rounds: int) -> tuple[Start, list[Start], list[float]]:
    generated = Generated(root / f"{REPO}.git", files)
    rig = Rig(root, generated.remote)
    later, clones = [], []
    async with rig.running():
        first = await asyncio.to_thread(rig.ticket)
        for number in range(rounds):
            generated.advance()
            os.sync()  # or each side would pay for writing out the other's files
            later.append(await asyncio.to_thread(rig.ticket))
            os.sync()
            clones.append(await asyncio.to_thread(_clone, generated.remote.path, root / f"clone-{number}"))
    return first, later, clones


def _clone(source: Path, target: Path) -> float:
    """By path, which links the objects, and is the quickest clone that git has."""
    began = time.perf_counter()
    run_git(target.parent, "clone", "--quiet", str(source), str(target))
    return time.perf_counter() - began


if __name__ == "__main__":
    main()
