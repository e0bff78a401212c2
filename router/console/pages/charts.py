"""The geometry of a bar chart, in percentages, so that it fits any width while its text keeps its size."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

_LABELS = 5
_STEPS = (1, 2, 4, 6, 8, 10)


@dataclass(frozen=True)
class Block:
    series: str
    top: float
    height: float


@dataclass(frozen=True)
class Bar:
    day: date
    left: float
    width: float
    blocks: list[Block]
    is_labelled: bool


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    ticks: list[tuple[float, str]]  # how far down, and the value there


def stacked(days: Mapping[date, Mapping[str, float]], spell: Callable[[float], str], least: float = 2) -> Chart:
    """`least` is the lowest that the axis may end at."""
    ceiling = _round_up(max(least, *(sum(values.values()) for values in days.values())))
    slot, every = 100 / len(days), math.ceil(len(days) / _LABELS)
    bars = [
        Bar(day, round((n + 0.15) * slot, 2), round(0.7 * slot, 2), _stack(values, ceiling), n % every == every // 2)
        for n, (day, values) in enumerate(days.items())
    ]
    return Chart(bars, [(100 - share, spell(ceiling * share / 100)) for share in (0, 50, 100)])


def _stack(values: Mapping[str, float], ceiling: float) -> list[Block]:
    blocks, top = [], 100.0
    for series, value in values.items():
        height = 100 * value / ceiling
        top -= height
        blocks += [Block(series, round(top, 2), round(height, 2))] if value else []
    return blocks


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in _STEPS if step * unit >= value)
