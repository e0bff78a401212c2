"""All tickets."""

import re
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlalchemy import ColumnElement, and_, func, or_, select, true
from sqlalchemy.orm import Session

from router.console.pages.paging import PageNumber, Window
from router.console.pages.visit import Values, Visiting
from tickets.models.states import TicketState
from tickets.models.tables import Mandate, Ticket

routes = APIRouter()
Search = Annotated[str, Query(max_length=500)]
_MAX_WORDS = 8


@routes.get("/tickets")
async def tickets(
    visit: Visiting, state: TicketState | None = None, q: Search = "", page: PageNumber = 1
) -> HTMLResponse:
    window = Window(page)

    def read(db: Session) -> Values:
        matches = and_(visit.visibility.tickets, *map(_mentions, q.split()[:_MAX_WORDS]))
        counts = dict(db.execute(select(Ticket.state, func.count()).where(matches).group_by(Ticket.state)).all())
        found = select(Ticket).where(matches, Ticket.state == state if state else true()).order_by(Ticket.id.desc())
        shown = window.page(db.scalars(found.slice(window.start, window.stop)).all())
        return {
            "page": shown,
            "requesters": requesters(db, shown.rows),
            "counts": {each: counts[each] for each in TicketState if each in counts},
            "state": state,
            "q": q,
        }

    return await visit.show("tickets.html", read)


def requesters(db: Session, shown: Sequence[Ticket]) -> dict[int, str]:
    """Who first asked for each."""
    asked = select(Mandate.ticket_id, Mandate.requester).where(Mandate.ticket_id.in_([each.id for each in shown]))
    return {ticket_id: actor.login for ticket_id, actor in db.execute(asked.order_by(Mandate.id.desc()))}


def _mentions(word: str) -> ColumnElement[bool]:
    if name := re.fullmatch(r"[Tt]-([0-9]{1,15})", word):
        return Ticket.id == int(name[1])
    return or_(*(column.icontains(word, autoescape=True) for column in (Ticket.title, Ticket.repo, Ticket.thread)))
