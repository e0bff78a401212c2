"""One ticket, under several tabs."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from fastapi.responses import HTMLResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from router.console.pages import approval, steps, timeline
from router.console.pages.paging import PageNumber, Window
from router.console.pages.visit import Values, Visit, Visiting
from router.messages import evidence
from rules.scope import GateName
from tickets.approval import gates
from tickets.budgets import spend
from tickets.core import mandates
from tickets.models.tables import Gate, Run, Ticket
from tickets.reports import attention, tool_calls
from tickets.reports.attention_items import Kind
from tickets.runs import artifacts, transcript

routes = APIRouter(prefix="/tickets/T-{number}")
RowNumber = Annotated[int, Path(ge=1, lt=2**62)]
_MAX_VERSIONS = 20


@routes.get("")
async def story(visit: Visiting, number: RowNumber, page: PageNumber = 1) -> HTMLResponse:
    def read(db: Session, ticket: Ticket) -> Values:
        mandate = mandates.governing(db, number)
        waiting = [item for item in attention.of_ticket(db, number) if item.kind is not Kind.QUESTION]
        change = gates.latest(db, number, GateName.CHANGE)
        is_on_a_card = change and any(item.gate_id == change.id for item in waiting)
        return {
            "change": change,
            "evidence": None if is_on_a_card else evidence.of_gate(change),
            "decisions": approval.with_cards(db, waiting),
            "page": timeline.newest(db, ticket, Window(page)),
            "mandate": mandate,
            "gates": {name: gates.state_of(db, mandate, name) for name in mandate.scope.gates},
            "artifacts": artifacts.of_ticket(db, number),
            "spend": spend.of_ticket(db, number),
            "purposes": spend.by_purpose(db, number),
        }

    return await _show(visit, number, "ticket_story.html", read)


@routes.get("/plan")
async def plan(visit: Visiting, number: RowNumber) -> HTMLResponse:
    return await _show_request(visit, number, 1, lambda db: gates.latest(db, number, GateName.PLAN), GateName.PLAN)


@routes.get("/change")
async def change(visit: Visiting, number: RowNumber, page: PageNumber = 1) -> HTMLResponse:
    name = GateName.CHANGE
    return await _show_request(visit, number, page, lambda db: gates.latest(db, number, name), name)


@routes.get("/requests/{digest}")
async def request(visit: Visiting, number: RowNumber, digest: str, page: PageNumber = 1) -> HTMLResponse:
    def find(db: Session) -> Gate:
        if gate := db.scalar(select(Gate).where(Gate.ticket_id == number, Gate.digest == digest)):
            return gate
        raise HTTPException(404, f"T-{number} has no such request.")

    return await _show_request(visit, number, page, find)


@routes.get("/commands")
async def commands(visit: Visiting, number: RowNumber, page: PageNumber = 1) -> HTMLResponse:
    def read(db: Session, ticket: Ticket) -> Values:
        return {"page": steps.commands(db, _runs(db, ticket), Window(page))}

    return await _show(visit, number, "ticket_commands.html", read)


@routes.get("/transcript")
async def whole_transcript(
    visit: Visiting,
    number: RowNumber,
    run: int | None = None,
    page: PageNumber = 1,
    step: Annotated[int | None, Query(ge=1, lt=2**62)] = None,
) -> HTMLResponse:
    """`step` shows that one alone, and uncut."""
    window = Window(step, 1) if step else Window(page)

    def read(db: Session, ticket: Ticket) -> Values:
        runs = _runs(db, ticket)
        shown = next((each for each in runs if run in (None, each.id)), None)
        if shown is None:
            raise HTTPException(404, f"{ticket.name} has no such sub-agent.")
        return {
            "runs": runs,
            "run": shown,
            "page": steps.of_run(db, shown, window),
            "pages": -(-transcript.length(db, shown.id) // window.size),
            "is_uncut": step is not None,
            "arguments_of": tool_calls.arguments_of,
            "gist": tool_calls.gist,
        }

    return await _show(visit, number, "ticket_transcript.html", read)


async def _show_request(
    visit: Visit, number: int, page: int, find: Callable[[Session], Gate | None], tab: GateName | None = None
) -> HTMLResponse:
    def read(db: Session, ticket: Ticket) -> Values:
        gate = find(db)
        if gate is None:
            return {"tab": tab, "card": None}
        versions = select(Gate).where(Gate.ticket_id == number, Gate.name == gate.name).order_by(Gate.id.desc())
        return {
            "tab": gate.name,
            "card": approval.card_of(db, gate, page),
            "versions": db.scalars(versions.limit(_MAX_VERSIONS)).all(),
        }

    return await _show(visit, number, "ticket_request.html", read)


async def _show(visit: Visit, number: int, template: str, read: Callable[[Session, Ticket], Values]) -> HTMLResponse:
    def read_if_visible(db: Session) -> Values:
        ticket = db.scalar(select(Ticket).where(Ticket.id == number, visit.visibility.tickets))
        if ticket is None:
            raise HTTPException(404, f"There is no ticket T-{number} that you may see.")
        return {"ticket": ticket} | read(db, ticket)

    return await visit.show(template, read_if_visible)


def _runs(db: Session, ticket: Ticket) -> list[Run]:
    """The lead's comes first."""
    return list(db.scalars(select(Run).where(Run.ticket_id == ticket.id).order_by(Run.id)))
