"""Events with their decisions."""

import re
from urllib.parse import urlencode

from fastapi import APIRouter
from fastapi.responses import RedirectResponse, Response
from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from router.console.pages.paging import PageNumber, Window
from router.console.pages.tickets import Search
from router.console.pages.visit import Values, Visiting
from rules.decisions import Decision
from rules.events import GITHUB
from tickets.schema import StoredEvent

routes = APIRouter()


@routes.get("/events")
async def events(visit: Visiting, decision: Decision | None = None, q: Search = "", page: PageNumber = 1) -> Response:
    if "://" in q:
        return RedirectResponse(f"/why?{urlencode({'q': q})}", 303)
    window = Window(page)

    def read(db: Session) -> Values:
        decided = StoredEvent.decision == decision if decision else true()
        found = select(StoredEvent.id).where(visit.sight.events, decided, _matches(q.strip()))
        # Ids first, which an index holds, so that the rows that are skipped are never read.
        ids = db.scalars(found.order_by(StoredEvent.id.desc()).slice(window.start, window.stop)).all()
        rows = db.scalars(select(StoredEvent).where(StoredEvent.id.in_(ids)).order_by(StoredEvent.id.desc())).all()
        return {"page": window.page(rows), "decision": decision, "decisions": list(Decision), "q": q}

    return await visit.show("events.html", read)


def _matches(search: str) -> ColumnElement[bool]:
    """Only what an index answers."""
    if not search:
        return true()
    if name := re.fullmatch(r"([ET])-([0-9]{1,15})", search.upper()):
        return (StoredEvent.id if name[1] == "E" else StoredEvent.ticket_id) == int(name[2])
    return (StoredEvent.sender == search.removeprefix("@")) | StoredEvent.thread.in_((search, f"{GITHUB}:{search}"))
