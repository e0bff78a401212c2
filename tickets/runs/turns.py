"""The ledger's side of a worker's turn."""

import sys
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.orm import Session, aliased

from adapters import clock
from adapters.llm.messages import Completion, Input, ModelFailure
from adapters.text import counted, one_line
from rules.events import Place
from rules.scope import GateName
from rules.sources import TERMINAL
from tickets.approval import gates, requesters
from tickets.budgets import daily
from tickets.budgets.daily import SpentBudget
from tickets.core import audit, lifecycle, mandates
from tickets.db.database import lock_name
from tickets.delivery import outbox
from tickets.models.settings import Timing
from tickets.models.states import EventWait, GateState, Parked, Queued, TicketState
from tickets.models.tables import Gate, InboxFile, InboxMessage, Mandate, Run, Ticket
from tickets.models.writes import Notice
from tickets.queue import leases, model_outages, scheduler
from tickets.queue.leases import IS_PAUSED, Lease
from tickets.queue.retries import RetryDecision, RetryPolicy
from tickets.runs import inbox, transcript
from tickets.runs.mounts import PrivateReading

# With the default back-off, these take about a quarter of an hour.
RETRY = RetryPolicy(attempts=9)
# At a terminal, being told of the model's failure beats waiting it out.
RETRY_AT_TERMINAL = RetryPolicy(
    attempts=3,
    on=lambda error: isinstance(error, ModelFailure) and error.is_transient and (error.retry_after or 0) <= 30,
    waits_for_model=False,
)

_CANNOT_SEE = "My model cannot see images, so I am working without them. Please put what matters in them into words."
_REFUSED = "My model's provider refused {images} from here. Please put what I have missed into words."

_CHOSEN = (
    select(Ticket).where(scheduler.IS_READY, Ticket.id.in_(bindparam("ids", expanding=True))).order_by(Ticket.due_at)
)


def claim(
    db: Session, limit: int, seconds: float, only: int | None, repo_slots: int = sys.maxsize
) -> list[Lease[Ticket]]:
    """Queued tickets, and running ones whose process has died."""
    if only is not None:
        return _lease(db, [only], seconds)
    lock_name(db, "turns")  # or two processes would choose the same tickets, and one would be left with none
    waiting, chosen = scheduler.read(db, limit), []
    for ticket in islice(waiting.in_order(repo_slots), limit):
        waiting.start(ticket)
        chosen.append(ticket.id)
    return _lease(db, chosen, seconds) if chosen else []


def claim_on(db: Session, host: str, ticket_id: int, seconds: float) -> list[Lease[Ticket]]:
    """For a host that got a wake-up for this ticket. A wake-up proves nothing: it may be late, doubled or forged."""
    ticket = leases.locked(db, Ticket, ticket_id)  # waited for, since a host that passed over it would not try again
    if ticket is None or ticket.source == TERMINAL:
        return []
    return _lease(db, [ticket_id], seconds, host)


def _lease(db: Session, ids: list[int], seconds: float, host: str | None = None) -> list[Lease[Ticket]]:
    claimed = []
    for lease in leases.claim(db, Ticket, _CHOSEN, len(ids), seconds, ids=ids):
        ticket = db.get_one(Ticket, lease.id)
        if ticket.state is TicketState.RUNNING:
            audit.record(db, ticket, audit.ROUTER, "turn.rescued", attempt=lease.attempt)
        ticket.mid_turn = True
        if lease.attempt > RETRY.attempts:
            park(db, ticket, Parked.STUCK, f"Its worker died or failed {RETRY.attempts} times in a row.")
        elif ticket.source != TERMINAL and (why := model_outages.holds_back(db, ticket, "work", host)):
            lifecycle.move(db, ticket, TicketState.QUEUED, Queued.MODEL, why)
        else:
            if host and ticket.host not in (None, host):
                audit.record(db, ticket, audit.ROUTER, "ticket.moved", left=ticket.host, host=host)
            ticket.host = host
            lifecycle.move(db, ticket, TicketState.RUNNING)
            claimed.append(lease)
    return claimed


def read_inbox(db: Session, ticket: Ticket, run: Run) -> list[Input]:
    """Moves unread messages into the transcript, and aims the reply at where they came from."""
    messages = inbox.unread(db, ticket.id)
    if not messages:
        return []
    inputs = [Input(text=message.text, images=message.images or ()) for message in messages]
    for message, step in zip(messages, transcript.append(db, run.id, *inputs), strict=True):
        message.is_read, message.step = True, step
    if any(message.amends for message in messages):
        run.checked_at, run.strikes = run.spent_steps, 0  # earlier steps served another goal
    if places := [message.place for message in messages if message.place]:
        # One reply answers them all, so it goes inline only if they all came from the same discussion.
        ticket.reply_to = places[-1] if len(set(places)) == 1 else Place(thread=places[-1].thread)
        ticket.awaits_answer = False
    return inputs


def tell_of_missed_images(db: Session, ticket: Ticket, run_id: int, completion: Completion) -> None:
    """Call before the reply is saved. Each sender of an image that was left out hears once, where they wrote."""
    if run_id != transcript.lead_run(db, ticket.id):
        return
    missed = inbox.senders_of(db, ticket, transcript.last_reply(db, run_id), completion.missed_images)
    if missed and not mandates.governing(db, ticket.id).is_quiet:
        audit.record(db, ticket, audit.WORKER, "images.missed", model=completion.usage.model)
        for place, hashes in missed.items():
            text = _CANNOT_SEE if completion.is_blind else _REFUSED.format(images=counted(len(hashes), "image"))
            outbox.post(db, ticket, Notice(place=place, text=text))


def end_with_words(db: Session, ticket: Ticket) -> None:
    """With a plan approved and no change put forward since, the work is not done, whatever the words say."""
    plan, change = (gates.latest(db, ticket.id, name) for name in (GateName.PLAN, GateName.CHANGE))
    if plan and plan.state is GateState.APPROVED and (change is None or change.id < plan.id):
        ticket.awaits_answer = True
    _remind_of_others(db, ticket)
    end(db, ticket)


def _remind_of_others(db: Session, ticket: Ticket) -> None:
    """A reply goes to one place, so whoever wrote from another service or channel in this turn is still waiting."""
    run = db.get_one(Run, transcript.lead_run(db, ticket.id))
    for place in inbox.places_since(db, ticket.id, run.turn_began):
        if place.audience != ticket.reply_to.audience:
            news = f"The people in {place.thread} did not see that reply. Answer them now, or call stay_silent."
            inbox.append(db, ticket, f"[signalbox] {news}", wakes=True, place=place)


def end(db: Session, ticket: Ticket) -> None:
    run = db.get_one(Run, transcript.lead_run(db, ticket.id))
    run.turn_began = transcript.length(db, run.id)
    ticket.mid_turn = False
    requesters.note_end_of_turn(db, ticket)
    leases.finish(ticket)
    lifecycle.move_on(db, ticket)


def park(db: Session, ticket: Ticket, reason: Parked, detail: str) -> None:
    leases.finish(ticket)
    lifecycle.park(db, ticket, reason, detail)


def put_on_hold(db: Session, ticket: Ticket, hold: SpentBudget) -> None:
    """Nobody has to resume it: many tickets can share one daily budget, and it comes back by itself."""
    if ticket.source == TERMINAL:  # where somebody sits and waits
        park(db, ticket, Parked.BUDGET, f"It cannot go on until {hold.renewal}, because {hold.why}.")
        return
    leases.finish(ticket)
    ticket.due_at, ticket.shows_status = hold.until, True
    daily.raise_alarm(db, hold)
    if (last := audit.newest(db, ticket.id)).action != "ticket.held" or last.details["key"] != hold.key:
        audit.record(db, ticket, audit.ROUTER, "ticket.held", why=hold.why, key=hold.key)
    lifecycle.move(db, ticket, TicketState.QUEUED, Queued.BUDGET, f"on hold until {hold.renewal}: {hold.why}")


def record_failure(db: Session, ticket: Ticket, error: Exception, timing: Timing, *, at_terminal: bool = False) -> None:
    """Crashes and errors, the model's included, draw on the same stored count."""
    problem = one_line(str(error) or type(error).__name__, 400)
    retry = RETRY_AT_TERMINAL if at_terminal and isinstance(error, ModelFailure) else RETRY
    match retry.apply(db, ticket, error, timing):
        case RetryDecision.BACK_OFF:
            audit.record(db, ticket, audit.WORKER, "turn.failed", attempt=ticket.attempts, error=problem)
            lifecycle.move(db, ticket, TicketState.QUEUED, Queued.RETRYING, f"trying again after an error: {problem}")
        case RetryDecision.WAIT_FOR_NETWORK:
            lifecycle.move(db, ticket, TicketState.QUEUED, Queued.RETRYING, "waiting for the network")
        case RetryDecision.WAIT_FOR_MODEL:
            lifecycle.move(db, ticket, TicketState.QUEUED, Queued.MODEL, f"{EventWait.MODEL}{error}")
        case RetryDecision.GIVE_UP if retry.limit(error) < RETRY.attempts:
            park(db, ticket, Parked.STUCK, f"The model cannot be used. {problem}")
        case RetryDecision.GIVE_UP:
            park(db, ticket, Parked.STUCK, f"It failed {RETRY.attempts} times in a row. The last error: {problem}")


def turn_name(ticket_id: int, epoch: int) -> str:
    return f"T-{ticket_id}.{epoch}"


def turn_of(sandbox: str) -> str:
    """A sub-agent's sandbox has its turn's name, and more."""
    return ".".join(sandbox.split(".")[:2])


def running(db: Session) -> set[str]:
    """The names of the turns whose lease has not expired."""
    leased = select(Ticket.id, Ticket.epoch).where(
        Ticket.state == TicketState.RUNNING, Ticket.lease_until > clock.now()
    )
    return {turn_name(ticket_id, epoch) for ticket_id, epoch in db.execute(leased)}


@dataclass(frozen=True)
class StepRow:
    """What a run looks up before each step, in one statement."""

    run: Run
    mandate: Mandate  # the one that governs
    plan: GateState | None  # of the latest
    is_paused: bool
    has_unread: bool
    has_files: bool  # that came with a message, and wait to be unpacked
    has_read_private: bool  # from another repository

    @property
    def may_edit(self) -> bool:
        return gates.lets_edit(self.mandate, self.plan)


_ANY = aliased(Mandate)
_NEWEST = select(func.max(_ANY.id)).where(_ANY.ticket_id == Run.ticket_id).correlate(Run).scalar_subquery()
_PLANS = select(Gate.state).where(Gate.ticket_id == Run.ticket_id, Gate.name == GateName.PLAN)
_STEP_ROW = (
    select(
        Run,
        Mandate,
        _PLANS.order_by(Gate.id.desc()).limit(1).scalar_subquery(),
        IS_PAUSED,
        exists().where(InboxMessage.ticket_id == Run.ticket_id, ~InboxMessage.is_read),
        exists().where(InboxFile.ticket_id == Run.ticket_id),
        exists().where(PrivateReading.ticket_id == Run.ticket_id),
    )
    .join_from(Run, Mandate, Mandate.id == _NEWEST)
    .where(Run.id == bindparam("run"))
)


def step_row(db: Session, run_id: int) -> StepRow:
    return StepRow(*db.execute(_STEP_ROW, {"run": run_id}).one())
