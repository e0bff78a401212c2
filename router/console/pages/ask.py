"""A box to ask the agent. The conversation goes on in the ticket that it opens."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from router.console.pages.tickets import requesters
from router.console.pages.visit import Values, Visiting
from rules.sources import CONSOLE, GITHUB, TERMINAL
from tickets.models.tables import Ticket

routes = APIRouter()
_RECENT = 10


@routes.get("/ask")
async def ask(visit: Visiting) -> HTMLResponse:
    known = {*visit.router.policy.known_repos, *(repo.lower() for repo in visit.router.repos if "*" not in repo)}
    repos = sorted(repo for repo in known if visit.visibility.covers(f"{GITHUB}:{repo}"))

    def read(db: Session) -> Values:
        asked = select(Ticket).where(Ticket.source.in_((CONSOLE, TERMINAL)), visit.visibility.tickets)
        recent = db.scalars(asked.order_by(Ticket.id.desc()).limit(_RECENT)).all()
        return {"repos": repos, "recent": recent, "requesters": requesters(db, recent)}

    return await visit.show("ask.html", read)
