"""Why an event was decided as it was."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from router.console.pages.ticket import RowNumber
from router.console.pages.tickets import Search
from router.console.pages.visit import Values, Visiting
from router.explain.why import explain

routes = APIRouter()


@routes.get("/events/E-{number}")
async def event(visit: Visiting, number: RowNumber) -> HTMLResponse:
    def read(db: Session) -> Values:
        report = explain(db, f"E-{number}", visit.router.policy, visit.visibility)
        if not report["found"]:
            raise HTTPException(404, report["summary"])
        return {"report": report}

    return await visit.show("why.html", read)


@routes.get("/why")
async def why(visit: Visiting, q: Search) -> HTMLResponse:
    """For a link to a comment or a message, which may never have arrived."""
    return await visit.show("why.html", lambda db: {"report": explain(db, q, visit.router.policy, visit.visibility)})
