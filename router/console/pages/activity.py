"""The funnel, and spend over time."""

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from adapters import clock
from router.console.pages.figures import compact
from router.console.pages.visit import Values, Visiting
from tickets.budgets import spend
from tickets.budgets.spend import Spend, dollars
from tickets.reports import funnel

routes = APIRouter()
_TOP_REPOS = 10
_MAX_DAYS = 30  # every model call of the period is summed, and an open page asks again and again
_LABELS = 5
_STEPS = (1, 2, 4, 6, 8, 10)


@routes.get("/activity")
async def activity(visit: Visiting, days: Annotated[int, Query(ge=1, le=_MAX_DAYS)] = 14) -> HTMLResponse:
    since = clock.now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days - 1)

    def read(db: Session) -> Values:
        events, spent = funnel.count(db, since, visibility=visit.visibility), spend.by_day(db, since, visit.visibility)
        daily = {day: spent.get(day, Spend()) for day in events.days}
        stages = {
            day: {stage.value: counts.stages[stage] for stage in reversed(funnel.STAGES)}
            for day, counts in events.days.items()
        }
        tokens = {day: {"sent": each.input_tokens, "written": each.output_tokens} for day, each in daily.items()}
        costs = {day: {"cost": each.known_usd} for day, each in daily.items()}
        repos = sorted(spend.by_repo(db, since, visit.visibility).items(), key=lambda pair: -pair[1].tokens)
        return {
            "days": days,
            "stages": funnel.STAGES,
            "funnel": events,
            "daily": daily,
            "total": Spend(*map(sum, zip(*map(astuple, daily.values()), strict=True))),
            "repos": repos[:_TOP_REPOS],
            "events_chart": stacked(stages, compact),
            "tokens_chart": stacked(tokens, compact),
            "cost_chart": stacked(costs, dollars, least=0.02),
        }

    return await visit.show("activity.html", read)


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
    """Its geometry is in percentages, so that it fits any width while its text keeps its size."""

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
