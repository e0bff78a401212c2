"""Needs you."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from router.console.pages import approval
from router.console.pages.paging import PageNumber, Window
from router.console.pages.visit import Values, Visit, Visiting
from rules.sources import services
from tickets.models.states import TicketState
from tickets.models.tables import StoredEvent, Ticket
from tickets.reports import attention

routes = APIRouter()
PAGE_SIZE = 20


@routes.get("/")
async def home(visit: Visiting, page: PageNumber = 1) -> HTMLResponse:
    window = Window(page, PAGE_SIZE)

    def read(db: Session) -> Values:
        waiting = attention.page(db, visit.visibility, limit=window.size, offset=window.start)
        is_working = Ticket.state.in_((TicketState.QUEUED, TicketState.RUNNING))
        return {
            "decisions": approval.with_cards(db, waiting.items),
            "counts": waiting.counts,
            "number": page,
            "pages": -(-waiting.total // window.size),
            "working": db.scalar(select(func.count()).select_from(Ticket).where(is_working, visit.visibility.tickets)),
            "first_steps": _first_steps(db, visit),
        }

    return await visit.show("home.html", read)


def _first_steps(db: Session, visit: Visit) -> dict[str, bool] | None:
    """Which are done, for the operator, until a rule has opened a ticket."""
    router = visit.router
    if not visit.viewer.is_operator or db.scalar(select(Ticket.id).where(Ticket.source.in_(services())).limit(1)):
        return None
    return {
        "model": visit.request.app.state.cannot_work is None,
        "source": bool(router.connection or router.slack_connection),
        "rules": bool(router.policy.all_rules),
        "events": db.scalar(select(StoredEvent.id).limit(1)) is not None,
        "live": any(router.policy.is_live(rule.name) for rule in router.policy.all_rules),
    }
