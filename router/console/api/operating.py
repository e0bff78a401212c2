"""What concerns the whole installation, and not one ticket's work. All but pausing is the operator's."""

from typing import Any

import structlog
from fastapi import APIRouter
from pydantic import BaseModel

from router.console.rights import number_in, require_approver, require_operator
from router.console.viewer import Routing, Viewing
from tickets.core import alarms
from tickets.delivery import undelivered
from tickets.intake import events
from tickets.memory import facts
from tickets.queue import pause

log = structlog.get_logger()

routes = APIRouter(tags=["operating"])
Done = dict[str, Any]


class Pausing(BaseModel, extra="forbid"):
    reason: str = ""


@routes.post("/pause")
async def pause_all(router: Routing, viewer: Viewing, pausing: Pausing | None = None) -> Done:
    """Stops all work and outside writes. Events are still stored. For whoever may approve something."""
    await require_approver(router, viewer, "pause Signalbox")
    current = await router.ledger.write(pause.begin, by=viewer.name, why=pausing.reason if pausing else "")
    log.warning("daemon.paused", by=viewer.name)
    return {"paused": True, "by": current.by}


@routes.post("/unpause")
async def unpause(router: Routing, viewer: Viewing) -> Done:
    """For whoever may pause."""
    await require_approver(router, viewer, "end a pause")
    await router.ledger.write(pause.end, by=viewer.name)
    log.info("daemon.unpaused", by=viewer.name)
    return {"paused": False}


@routes.post("/events/{event}/retry")
async def retry_event(event: str, router: Routing, viewer: Viewing) -> Done:
    """Routes again an event that was set aside."""
    require_operator(viewer, "retry an event")
    await router.ledger.write(events.retry, number_in(event, "E"))
    return {}


@routes.post("/events/{event}/dismiss")
async def dismiss_event(event: str, router: Routing, viewer: Viewing) -> Done:
    """Takes an event that was set aside off the inbox."""
    require_operator(viewer, "dismiss an event")
    await router.ledger.write(events.dismiss, number_in(event, "E"), by=viewer.name)
    return {}


@routes.post("/writes/{write}/retry")
async def retry_write(write: str, router: Routing, viewer: Viewing) -> Done:
    """Sends a failed write again, with the others of its ticket or place."""
    require_operator(viewer, "retry a write")
    return {"writes": await router.ledger.write(undelivered.retry, number_in(write, "W"), by=viewer.name)}


@routes.post("/writes/{write}/dismiss")
async def dismiss_write(write: str, router: Routing, viewer: Viewing) -> Done:
    """Gives up a failed write, with the others of its ticket or place."""
    require_operator(viewer, "dismiss a write")
    return {"writes": await router.ledger.write(undelivered.dismiss, number_in(write, "W"), by=viewer.name)}


@routes.post("/alarms/{alarm}/dismiss")
async def dismiss_alarm(alarm: str, router: Routing, viewer: Viewing) -> Done:
    """Hides an alarm for as long as its cause lasts."""
    require_operator(viewer, "dismiss an alarm")
    await router.ledger.write(alarms.dismiss, number_in(alarm, "A"), by=viewer.name)
    return {}


@routes.post("/memory/{fact}/forget")
async def forget(fact: str, router: Routing, viewer: Viewing) -> Done:
    """Forgets a fact, and keeps it from being learned again."""
    require_operator(viewer, "have a fact forgotten")
    await router.ledger.write(facts.forget, [fact])
    return {}
