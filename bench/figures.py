"""Taking figures, and printing each beside its target."""

import math
import os
import sys
from collections.abc import Iterable
from pathlib import Path


class Scorecard:
    def __init__(self, title: str) -> None:
        self._missed: list[str] = []
        print(f"\n{title}", flush=True)

    def note(self, what: str, figure: str) -> None:
        print(f"  {what:<58}{figure}", flush=True)

    def at_most(self, what: str, value: float, target: float, style: str = "{:.2f}") -> None:
        self._judge(what, style.format(value), f"at most {style.format(target)}", is_met=value <= target)

    def at_least(self, what: str, value: float, target: float, style: str = "{:.2f}") -> None:
        self._judge(what, style.format(value), f"at least {style.format(target)}", is_met=value >= target)

    def close(self) -> None:
        """Exits with 1 if a target was missed."""
        if self._missed:
            sys.exit(f"Missed: {'; '.join(self._missed)}")

    def _judge(self, what: str, figure: str, target: str, *, is_met: bool) -> None:
        self.note(what, f"{figure:<12}{'met' if is_met else 'MISSED'}: {target}")
        if not is_met:
            self._missed.append(what)


def p95(values: Iterable[float]) -> float:
    """By nearest rank, so that it is a value that was seen."""
    ordered = sorted(values)
    return ordered[math.ceil(0.95 * len(ordered)) - 1]


def megabytes(pids: Iterable[int]) -> float:
    """Proportional, so that pages which forks share count once."""
    lines = (line.split() for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(fields[1]) for fields in lines if fields[0] == "Pss:") / 1024


def cpu_seconds(pids: Iterable[int]) -> float:
    """With that of the children that have ended."""
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(ticks) for each in fields for ticks in each[11:15]) / os.sysconf("SC_CLK_TCK")
