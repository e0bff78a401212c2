"""The funnel, and spend over time."""

from dataclasses import astuple
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from adapters import clock
from router.console.pages import charts
from router.console.pages.figures import compact
from router.console.pages.visit import Values, Visiting
from tickets.budgets import spend
from tickets.budgets.spend import Spend, dollars
from tickets.reports import funnel

routes = APIRouter()
_TOP_REPOS = 10
_MAX_DAYS = 30  # every model call of the period is summed, and an open page asks again and again


@routes.get("/activity")
async def activity(visit: Visiting, days: Annotated[int, Query(ge=1, le=_MAX_DAYS)] = 14) -> HTMLResponse:
    since = clock.now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days - 1)

    def read(db: Session) -> Values:
        events, spent = funnel.count(db, since, sight=visit.sight), spend.by_day(db, since, visit.sight)
        daily = {day: spent.get(day, Spend()) for day in events.days}
        stages = {
            day: {stage.value: counts.stages[stage] for stage in reversed(funnel.STAGES)}
            for day, counts in events.days.items()
        }
        tokens = {day: {"sent": each.input_tokens, "written": each.output_tokens} for day, each in daily.items()}
        costs = {day: {"cost": each.known_usd} for day, each in daily.items()}
        repos = sorted(spend.by_repo(db, since, visit.sight).items(), key=lambda pair: -pair[1].tokens)
        return {
            "days": days,
            "stages": funnel.STAGES,
            "funnel": events,
            "daily": daily,
            "total": Spend(*map(sum, zip(*map(astuple, daily.values()), strict=True))),
            "repos": repos[:_TOP_REPOS],
            "events_chart": charts.stacked(stages, compact),
            "tokens_chart": charts.stacked(tokens, compact),
            "cost_chart": charts.stacked(costs, dollars, least=0.02),
        }

    return await visit.show("activity.html", read)
