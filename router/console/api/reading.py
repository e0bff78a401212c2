"""What the ledger holds, as far as the viewer may see it. Lists come a page at a time."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact_diff
from router.console.rights import number_in, seen_ticket
from router.console.viewer import Routing, Viewing
from router.explain import why
from rules.decisions import Decision
from tickets.budgets import spend
from tickets.models.states import TicketState
from tickets.models.tables import Artifact, StoredEvent, Ticket
from tickets.queue import pause
from tickets.reports import attention, export, funnel, json_output
from tickets.reports.json_output import Report
from tickets.runs import artifacts, images

Row = TypeVar("Row", Ticket, StoredEvent)
Limit = Annotated[int, Query(ge=1, le=200)]
Before = Annotated[str | None, Query(description="The `next` of the page before.")]
Days = Annotated[int, Query(ge=1, le=funnel.MAX_DAYS)]

_SANDBOXED = {"Content-Security-Policy": "default-src 'none'; sandbox"}

routes = APIRouter(tags=["reading"])


class Page(BaseModel):
    items: list[Report] = Field(description="Newest first.")
    next: str | None = Field(description="Null on the last page.")


@routes.get("/openapi.json", include_in_schema=False)
async def description(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@routes.get("/status")
async def status(router: Routing, viewer: Viewing) -> Report:
    """Gives `you`, `is_operator` and `is_read_only` for the token, and `mode`, `policy_hash` and `paused`."""
    paused = await router.ledger.read(pause.current)
    return {
        "you": viewer.name,
        "is_operator": viewer.is_operator,
        "is_read_only": viewer.is_read_only,
        "mode": router.policy.mode,
        "policy_hash": router.policy.hash,
        "paused": paused and {"by": paused.by, "reason": paused.why, "since": paused.began_at},
    }


@routes.get("/needs")
async def list_needs(
    router: Routing, viewer: Viewing, offset: Annotated[int, Query(ge=0, le=10**9)] = 0, limit: Limit = 50
) -> Report:
    """Everything that waits for a person, most urgent first."""
    return (await router.ledger.read(attention.page, viewer.visibility, limit=limit, offset=offset)).report()


@routes.get("/tickets")
async def list_tickets(
    router: Routing, viewer: Viewing, state: TicketState | None = None, before: Before = None, limit: Limit = 50
) -> Page:
    """A page of tickets, newest first, as `items` and `next`."""
    wanted = select(Ticket).where(viewer.visibility.tickets, *([Ticket.state == state] if state else []))
    if before:
        wanted = wanted.where(Ticket.id < number_in(before, "T"))

    def read(db: Session) -> Page:
        rows = db.scalars(wanted.order_by(Ticket.id.desc()).limit(limit + 1)).all()
        return _page(rows, limit, lambda ticket: json_output.ticket_report(db, ticket))

    return await router.ledger.read(read)


@routes.get("/tickets/{ticket}")
async def show_ticket(
    ticket: str,
    router: Routing,
    viewer: Viewing,
    transcript: Annotated[bool, Query(description="Adds the worker's messages.")] = False,
) -> Report:
    """As `signalbox show --json`. `pending.digest` is what an approval names."""
    report = await router.ledger.read(
        lambda db: json_output.full_report(db, seen_ticket(db, viewer, ticket).id, with_transcript=transcript)
    )
    await asyncio.to_thread(_mask_diffs, report)
    return report


@routes.get("/tickets/{ticket}/audit")
async def export_audit(
    ticket: str, router: Routing, viewer: Viewing, format: Literal["json", "csv"] = "json"
) -> Response:
    """As `signalbox audit`, with secrets masked in diffs."""
    trail = await router.ledger.read(lambda db: export.trail(db, seen_ticket(db, viewer, ticket).id, viewer.visibility))
    await asyncio.to_thread(_mask_diffs, trail)
    headers = _download(f"{trail['ticket']['id']}-audit.{format}")
    if format == "csv":
        return Response(export.as_csv(trail), headers=headers, media_type="text/csv")
    return JSONResponse(trail, headers=headers)


@routes.get("/tickets/{ticket}/artifacts/{artifact}", response_class=Response)
async def download_artifact(ticket: str, artifact: str, router: Routing, viewer: Viewing) -> Response:
    """Always a download of no known type, in a sandbox, so that a worker's HTML or SVG cannot run here."""

    def read(db: Session) -> Artifact:
        for each in artifacts.of_ticket(db, seen_ticket(db, viewer, ticket).id):
            if artifact in (str(each.id), each.name):
                return artifacts.load(db, each.id)
        raise HTTPException(404, "The ticket has no file of that id or name.")

    file = await router.ledger.read(read)
    return Response(file.content, headers=_download(file.name), media_type="application/octet-stream")


@routes.get("/tickets/{ticket}/images/{sha256}", response_class=Response)
async def show_image(
    ticket: str, sha256: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], router: Routing, viewer: Viewing
) -> Response:
    """An image of the ticket's messages or transcript, as the model was shown it: a PNG or a JPEG."""
    found = await router.ledger.read(lambda db: images.load(db, seen_ticket(db, viewer, ticket).id, [sha256]))
    if sha256 not in found:
        raise HTTPException(404, "The ticket has no such image.")
    # Signalbox encoded these bytes itself, so they hold nothing but pixels.
    media_type = "image/png" if found[sha256].startswith(b"\x89PNG") else "image/jpeg"
    return Response(found[sha256], headers=_SANDBOXED, media_type=media_type)


@routes.get("/events")
async def list_events(
    router: Routing, viewer: Viewing, decision: Decision | None = None, before: Before = None, limit: Limit = 50
) -> Page:
    """A page of events, newest first, as `items` and `next`."""
    wanted = select(StoredEvent).where(
        viewer.visibility.events, *([StoredEvent.decision == decision] if decision else [])
    )
    if before:
        wanted = wanted.where(StoredEvent.id < number_in(before, "E"))
    newest = wanted.order_by(StoredEvent.id.desc()).limit(limit + 1)
    return _page(await router.ledger.read(lambda db: db.scalars(newest).all()), limit, json_output.event_report)


@routes.get("/why")
async def explain(router: Routing, viewer: Viewing, about: Annotated[str, Query(max_length=2000)]) -> Report:
    """As `signalbox why --json`, for a GitHub URL, a Slack permalink or an id."""
    return await router.ledger.read(why.explain, about, router.policy, viewer.visibility)


@routes.get("/funnel")
async def count_funnel(router: Routing, viewer: Viewing, days: Days = 30) -> Report:
    """What became of the events of the last `days`."""
    return (await router.ledger.read(funnel.count, clock.after(-days * 86_400), None, viewer.visibility)).report()


@routes.get("/spend")
async def sum_spend(router: Routing, viewer: Viewing, days: Days = 30) -> Report:
    """By day in UTC. `usd` is null where a price is unknown."""
    found = await router.ledger.read(spend.by_day, clock.after(-days * 86_400), viewer.visibility)
    return {"days": [{"day": day, **spent.report()} for day, spent in found.items()]}


def _page(rows: Sequence[Row], limit: int, report: Callable[[Row], Report]) -> Page:
    return Page(items=[report(row) for row in rows[:limit]], next=rows[limit - 1].name if rows[limit:] else None)


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}", **_SANDBOXED}


def _mask_diffs(part: object) -> None:
    """The ledger keeps a diff as it is, and no viewer gets more of it here than the pages show."""
    if isinstance(part, dict):
        part |= {key: redact_diff(part[key]) for key in ("stat", "diff") if isinstance(part.get(key), str)}
        part = list(part.values())
    for each in part if isinstance(part, list) else ():
        _mask_diffs(each)
