"""Prints the drift detector's recall and false alarms. bench/README.md defines them."""

import argparse
import asyncio
import math
import statistics
import sys
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from adapters.llm.embedders import open_embedder
from adapters.llm.embedding import Embedded, Embedder, Vector
from adapters.llm.messages import ModelFailure
from adapters.llm.settings import LOCAL_EMBEDDER, EmbeddingSettings
from bench.drift import dataset
from bench.drift.replay import WITHIN_STEPS, FixedThreshold, Replay, replay
from worker.goal.drift import DriftDetector
from worker.settings import WorkerSettings

_EVERY = WorkerSettings().judge_every
_Z = statistics.NormalDist().inv_cdf(0.975)


class _Remembering(Embedder):
    """Spares the baselines, which are not timed, from embedding a text again at every step."""

    def __init__(self, embedder: Embedder) -> None:
        self.name = embedder.name
        self._embedder = embedder
        self._known: dict[str, Vector] = {}

    async def embed_counted(self, texts: Sequence[str]) -> Embedded:
        new = [text for text in texts if text not in self._known]
        self._known.update(zip(new, await self._embedder.embed(new), strict=True))
        return Embedded([self._known[text] for text in texts])

    async def close(self) -> None:
        await self._embedder.close()


def share(count: int, total: int) -> str:
    """With its 95% Wilson interval."""
    middle = (count + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return f"{count}/{total} = {count / total:.1%} ({abs(middle - margin):.0%} to {middle + margin:.0%})"


async def report(half: str, embedder: Embedder) -> None:
    runs, remembering = dataset.load(half), _Remembering(embedder)
    drifting, on_task = sum(run.drifts for run in runs), sum(run.on_task for run in runs)
    methods: dict[str, tuple[Callable[[], DriftDetector | None], int]] = {
        "The detector": (lambda: DriftDetector(embedder), _EVERY),
        "Fixed 0.6, three low steps in a row": (lambda: FixedThreshold(remembering), _EVERY),
        "No embedder, every 10 steps": (lambda: None, 10),
    }
    print(f"\n## {half}: {len(runs)} runs, {sum(len(run.steps) for run in runs)} model-labelled steps\n")
    print(
        f"| Method | Recall within {WITHIN_STEPS} steps | False alarms | Runs with a false alarm |\n|---|---|---|---|"
    )
    results = []
    for name, (detector, every) in methods.items():
        played = [await replay(run, detector(), every) for run in runs]
        recall = share(sum(each.is_caught for each in played), drifting)
        alarms = [each.false_alarms for each in played]
        print(f"| {name} | {recall} | {share(sum(alarms), on_task)} | {sum(map(bool, alarms))}/{len(runs)} |")
        results.append(played)
    fixed = FixedThreshold(remembering)
    below = [sum(await fixed.are_low(run.goal, list(chain(*run.steps[: run.on_task])))) for run in runs]
    print(f"\nOn-task steps below 0.6: {share(sum(below), on_task)}")
    _details(results[0])


def _details(played: list[Replay]) -> None:
    for kind in sorted({each.run.kind for each in played if each.run.drifts}):
        runs = [each for each in played if each.run.kind == kind]
        missed = ", ".join(each.run.name for each in runs if not each.is_caught) or "none"
        print(f"Caught, {kind} drift: {share(sum(each.is_caught for each in runs), len(runs))}; missed: {missed}")
    faithful = [each for each in played if not each.run.drifts]
    alarms, steps = sum(each.false_alarms for each in faithful), sum(each.run.on_task for each in faithful)
    print(f"False alarms in the runs that never drift: {share(alarms, steps)}")
    times = [seconds * 1000 for each in played for seconds in each.seconds]
    print(f"Added to a step: mean {statistics.fmean(times):.0f} ms, p95 {statistics.quantiles(times, n=20)[-1]:.0f} ms")


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.drift")
    parser.add_argument("--half", choices=dataset.HALVES, help="tune on `tuning` alone")
    parser.add_argument("--data-dir", type=Path, default=Path(".signalbox"), help="where the model is cached")
    options = parser.parse_args()
    settings = EmbeddingSettings(provider="local", name=LOCAL_EMBEDDER, timeout_seconds=600)
    embedder = open_embedder(settings, options.data_dir)
    try:
        await embedder.embed(["ready"])  # here a failure ends the benchmark; in a run it would be passed over
    except ModelFailure as failure:
        sys.exit(str(failure))
    print(f"# Drift detection with {embedder.name}")
    for half in [options.half] if options.half else dataset.HALVES:
        await report(half, embedder)


if __name__ == "__main__":
    asyncio.run(main())
