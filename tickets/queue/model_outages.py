"""A model that is down, or refuses its key. Its work waits in line, and one piece at a time goes ahead as a probe.

Tickets, triage and learning each have a line. On a fleet each worker host has its own outages.
"""

from datetime import datetime

from sqlalchemy import ColumnElement, Select, bindparam, exists, select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.llm.messages import ModelFailure
from adapters.redaction import redact
from rules.decisions import Decision
from tickets.core import lifecycle
from tickets.db.database import insert_new
from tickets.db.ledger import Work, announce
from tickets.memory.tables import Extraction
from tickets.models.settings import Timing
from tickets.models.states import EventWait, Queued, TicketState
from tickets.models.tables import Leased, ModelOutage, StoredEvent, Ticket
from tickets.queue import hosts, leases

# Fewer, or all from one caller, could be a request that the model cannot take.
_FAILURES_IN_A_ROW = 3
# At this attempt, and at the last, a trivial request shows whose fault it is.
_DOUBTED_ATTEMPT = 4
_PROBE_SECONDS = 30  # for a probe to end, before another may go
_IN_LINE_SECONDS = 3600  # should nothing call it sooner

_LINES: dict[type[Leased], tuple[Work, ColumnElement[bool]]] = {
    Ticket: (Work.TURNS, (Ticket.state == TicketState.QUEUED) & (Ticket.reason == Queued.MODEL)),
    StoredEvent: (Work.TRIAGE, (StoredEvent.decision == Decision.TRIAGE) & StoredEvent.waits_for(EventWait.MODEL)),
    Extraction: (
        Work.LEARNING,
        Extraction.is_wanted & exists().where(Ticket.id == Extraction.ticket_id, Ticket.state == TicketState.DONE),
    ),
}
_PURPOSES: dict[type[Leased], str] = {StoredEvent: "triage", Extraction: "learn"}
_CALLERS = {purpose: table for table, purpose in _PURPOSES.items()}
_IS_CERTAIN = ModelOutage.probe_at.is_not(None)
_NAMED = select(ModelOutage).where(ModelOutage.purpose == bindparam("key")).with_for_update()


async def examine(error: Exception, attempt: int, last_attempt: int) -> None:
    """Finds out whether a model's failure is an outage. Call it before the error is recorded, in no transaction."""
    is_in_doubt = attempt == _DOUBTED_ATTEMPT or attempt >= last_attempt
    if is_in_doubt and isinstance(error, ModelFailure) and error.may_be_outage and error.try_trivial:
        error.is_outage = not await error.try_trivial()


def defer_for_outage(db: Session, row: Leased, failure: ModelFailure, timing: Timing) -> bool:
    """Puts the row in line if an outage explains its failure. Otherwise the caller counts it as the row's own."""
    purpose, host = (failure.role, row.host) if isinstance(row, Ticket) else (_PURPOSES[type(row)], None)
    if not failure.may_be_outage:
        return False
    if failure.is_outage is False:
        end(db, purpose, host)
        return False
    outage = note_failure(db, purpose, str(failure), host=host, caller=row.id)
    outage.is_refused = failure.is_refusal
    if not (outage.probe_at or failure.is_refusal or failure.is_outage):
        return False
    age = (clock.now() - (outage.began_at or clock.now())).total_seconds()
    pause = min(max(age / 2, timing.retry_seconds), max(8 * timing.retry_seconds, 1))
    outage.probe_at = clock.after(max(pause, failure.retry_after or 0))
    if failure.is_outage:
        row.attempts = 0
    elif row.attempts > _DOUBTED_ATTEMPT:  # it has failed while the model was up
        return False
    _put_in_line(db, row, outage)
    return True


def note_failure(
    db: Session, purpose: str, error: str, *, host: str | None = None, caller: int | None = None
) -> ModelOutage:
    key, outage = _key(purpose, host), None
    first = {"failures": 0, "error": "", "host": host, "first_caller": caller, "began_at": clock.now()}
    while outage is None:  # a call that succeeds meanwhile deletes it
        db.execute(insert_new(db, ModelOutage).values(purpose=key, **first))
        outage = db.scalar(_NAMED, {"key": key})
    outage.failures, outage.error = outage.failures + 1, redact(error)
    if outage.failures >= _FAILURES_IN_A_ROW and (caller is None or caller != outage.first_caller):
        outage.probe_at = outage.probe_at or clock.now()
    return outage


def holds_back(db: Session, row: Leased, purpose: str, host: str | None = None) -> str | None:
    """For a row that was just claimed. Puts it in line, and says why, unless there is no outage or it is the probe."""
    outage = db.scalar(_NAMED, {"key": _key(purpose, host)})
    if outage is None or outage.probe_at is None:
        return None
    if outage.probe_at <= clock.now():
        outage.probe_at = clock.after(_PROBE_SECONDS)
        return None
    row.attempts = max(row.attempts - 1, 0)
    _put_in_line(db, row, outage)
    return EventWait.MODEL + outage.error


def end(db: Session, purpose: str, host: str | None = None) -> None:
    """A call has succeeded."""
    if (outage := db.scalar(_NAMED, {"key": _key(purpose, host)})) is None:
        return
    db.delete(outage)
    if outage.probe_at:
        # Other hosts may get no ticket to find that out with. One that is at fault soon shows it again.
        others = select(ModelOutage).where(ModelOutage.purpose.startswith(f"{purpose}@"))
        for other in db.scalars(others.with_for_update(skip_locked=True)).all():
            db.delete(other)
        _call_all(db, _table(outage))


def probe_now(db: Session) -> None:
    """For a process that has just started, perhaps with another key or model."""
    for outage in db.scalars(select(ModelOutage).where(_IS_CERTAIN, ModelOutage.host.is_(None)).with_for_update()):
        outage.probe_at = clock.now()
    keep_probing(db)


def keep_probing(db: Session) -> None:
    """The one that was to go next may have been stopped, or be waiting out a time-out. Hosts also come and go."""
    # Nothing has waited for these lately, and it may be weeks before a call of their kind shows that they are over.
    unused = select(ModelOutage).where(ModelOutage.probe_at < clock.after(-_IN_LINE_SECONDS))
    for outage in db.scalars(unused.with_for_update(skip_locked=True)).all():
        if purpose_of(outage) not in ("work", "triage"):
            db.delete(outage)
    outages = lasting(db)
    for table in _LINES:
        blocking = [each for each in outages if _table(each) is table and not _has_way_round(db, each)]
        if blocking:
            _call_next(db, table, min(each.probe_at for each in blocking if each.probe_at))
        elif table is not Extraction:  # whose line cannot be told from its other waits
            _call_all(db, table)


def lasting(db: Session) -> list[ModelOutage]:
    """Those that are no single request's fault, on machines that still run."""
    outages = db.scalars(select(ModelOutage).where(_IS_CERTAIN).order_by(ModelOutage.purpose)).all()
    running = {None, *(host.name for host in hosts.alive(db))} if outages else set()
    return [outage for outage in outages if outage.host in running]


def is_down(db: Session, table: type[Leased], host: str | None = None) -> bool:
    """If so, a call that gets no reply is taken to be free. Or the probes alone would spend the day's budget."""
    return any(_table(outage) is table and outage.host == host for outage in lasting(db))


def purpose_of(outage: ModelOutage) -> str:
    return outage.purpose.partition("@")[0]


def _key(purpose: str, host: str | None) -> str:
    return f"{purpose}@{host}" if host else purpose


def _table(outage: ModelOutage) -> type[Leased]:
    return _CALLERS.get(outage.purpose, Ticket)


def _has_way_round(db: Session, outage: ModelOutage) -> bool:
    return outage.host is not None and bool(hosts.reaching_the_model(db))


def _put_in_line(db: Session, row: Leased, outage: ModelOutage) -> None:
    assert outage.probe_at
    if _has_way_round(db, outage):
        leases.postpone(row, 0)
    else:
        leases.postpone(row, _IN_LINE_SECONDS)
        _call_next(db, type(row), outage.probe_at, row.id)


def _call_next(db: Session, table: type[Leased], at: datetime, joining: int | None = None) -> None:
    """They take turns, so that a request which fails by its own fault cannot hide that the model is back."""
    work, is_in_line = _LINES[table]
    line = select(table).where(is_in_line | (table.id == joining), table.lease_until.is_(None))
    if db.scalar(line.where(table.due_at <= at).limit(1)):
        return
    for row in _locked(db, line.order_by(table.attempts, table.due_at).limit(1)):
        row.due_at = at
        announce(db, work, max((at - clock.now()).total_seconds(), 0))


def _call_all(db: Session, table: type[Leased]) -> None:
    work, is_in_line = _LINES[table]
    for row in _locked(db, select(table).where(is_in_line, table.due_at > clock.now())):
        row.due_at = clock.now()
        if isinstance(row, Ticket):
            lifecycle.move(db, row, TicketState.QUEUED)
        announce(db, work)


def _locked(db: Session, rows: Select[Leased]) -> list[Leased]:
    # Waiting could deadlock, since the caller holds a row of its own. The watchdog calls those that were missed.
    return list(db.scalars(rows.with_for_update(skip_locked=True, key_share=True)))
