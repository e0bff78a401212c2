"""Events with their decisions."""

import re
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from fastapi.responses import RedirectResponse, Response
from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from router.console.pages.paging import Window
from router.console.pages.tickets import Search
from router.console.pages.visit import Values, Visiting
from rules.decisions import Decision
from rules.sources import GITHUB
from tickets.models.tables import StoredEvent

routes = APIRouter()


@routes.get("/events")
async def events(
    visit: Visiting,
    decision: Decision | None = None,
    q: Search = "",
    before: Annotated[int | None, Query(ge=1, lt=2**62)] = None,
) -> Response:
    """Paged by id, so that an old page costs no more than the first, and stays put while events arrive."""
    if "://" in q:
        return RedirectResponse(f"/why?{urlencode({'q': q})}", 303)
    window = Window(1)

    def read(db: Session) -> Values:
        decided = StoredEvent.decision == decision if decision else true()
        is_older = StoredEvent.id < before if before else true()
        found = select(StoredEvent.id).where(visit.visibility.events, decided, is_older, _matches(q.strip()))
        # Ids first, so that sorting a sender's events does not load them all.
        ids = db.scalars(found.order_by(StoredEvent.id.desc()).limit(window.stop)).all()
        rows = db.scalars(select(StoredEvent).where(StoredEvent.id.in_(ids)).order_by(StoredEvent.id.desc())).all()
        return {"page": window.page(rows), "decision": decision, "decisions": list(Decision), "q": q, "before": before}

    return await visit.show("events.html", read)


def _matches(search: str) -> ColumnElement[bool]:
    """Only what an index answers."""
    if not search:
        return true()
    if name := re.fullmatch(r"([ET])-([0-9]{1,15})", search.upper()):
        return (StoredEvent.id if name[1] == "E" else StoredEvent.ticket_id) == int(name[2])
    return (StoredEvent.sender == search.removeprefix("@")) | StoredEvent.thread.in_((search, f"{GITHUB}:{search}"))
