"""A value that changes when a page might have. Open pages ask for it often, so it reads only the ends of indexes."""

import hashlib
from functools import cache
from typing import Any

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from router.console.viewer import Routing
from rules.decisions import Decision
from rules.policy import Policy
from tickets.delivery.undelivered import IS_UNDELIVERED
from tickets.models.states import UNSENT, TicketState
from tickets.models.tables import Alarm, AuditEntry, ModelCall, Outgoing, Run, Step, StoredEvent, Ticket
from tickets.queue import pause

routes = APIRouter()


@routes.get("/pulse")
async def fingerprint(router: Routing) -> PlainTextResponse:
    return PlainTextResponse(await router.ledger.read(take, router.policy))


def take(db: Session, policy: Policy) -> str:
    signs = (tuple(db.execute(_signs()).one()), pause.current(db) is None, policy.hash)
    return hashlib.sha256(repr(signs).encode()).hexdigest()[:16]


@cache
def _signs() -> Select[*tuple[Any, ...]]:
    is_running = Ticket.state == TicketState.RUNNING
    newest = (select(func.max(table.id)) for table in (AuditEntry, StoredEvent, Outgoing, ModelCall, Alarm))
    counted = (
        StoredEvent.decision == Decision.PENDING,
        StoredEvent.decision == Decision.TRIAGE,
        StoredEvent.error.is_not(None),
        Outgoing.state.in_(UNSENT),
        IS_UNDELIVERED,
        Alarm.active_key.is_not(None) & Alarm.dismissed_by.is_(None),
        is_running,
    )
    last_step = select(func.max(Step.seq)).where(Step.run_id == Run.id).scalar_subquery()
    steps = select(func.sum(last_step)).select_from(Run).where(Run.ticket_id.in_(select(Ticket.id).where(is_running)))
    parts = (*newest, *(select(func.count()).where(each) for each in counted), steps)
    return select(*(part.scalar_subquery() for part in parts))
