"""What the agent remembers."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.orm import Session

from router.console.pages.paging import PageNumber, Window
from router.console.pages.tickets import Search
from router.console.pages.visit import Values, Visiting
from rules.sources import GITHUB
from tickets.core.visibility import Visibility
from tickets.memory import lapsing
from tickets.memory.tables import Fact

routes = APIRouter()


@routes.get("/memory")
async def memory(visit: Visiting, q: Search = "", page: PageNumber = 1) -> HTMLResponse:
    window = Window(page)

    def read(db: Session) -> Values:
        matches = Fact.text.icontains(q.strip(), autoescape=True) | (Fact.repo == q.strip().lower())
        found = select(Fact).where(Fact.forgotten_at.is_(None), _visible(visit.visibility), matches)
        newest = found.order_by(Fact.learned_at.desc(), Fact.name).slice(window.start, window.stop)
        facts = db.scalars(newest).all()
        return {"page": window.page(facts), "q": q, "lapsed": lapsing.lapsed(db, facts)}

    return await visit.show("memory.html", read)


def _visible(visibility: Visibility) -> ColumnElement[bool]:
    """A fact belongs to the audience that it came from, or else to its repository."""
    if visibility.audiences is None:
        return true()
    repos = [each.lower() for each in visibility.audiences if each.startswith(f"{GITHUB}:")]
    home = func.coalesce(Fact.audience, f"{GITHUB}:" + Fact.repo)
    # On GitHub only a confidence makes a fact private, and which one is not recorded.
    return home.in_([*visibility.audiences, *repos]) & ~(Fact.is_private & home.startswith(f"{GITHUB}:"))
