"""The budgets that tickets share for a day: one for everything, one for each repository and one for each person."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.orm import Session

from adapters import clock
from rules.access import Access
from rules.decisions import Decision
from rules.events import Actor
from tickets import alarms, mandates, usage
from tickets.in_force import InForce
from tickets.ledger import Work, announce
from tickets.schema import ModelCall, StoredEvent, Ticket
from tickets.settings import Allowance, Budgets
from tickets.states import TicketState

HELD = "budget"  # the reason of a queued ticket that waits for tomorrow's allowance
AWAITS_BUDGET = "waiting for budget: "  # and the start of an event's
_ALARM = "budget:"
_STEPS = ("work", "subagent")


@dataclass(frozen=True)
class Hold:
    table: str  # of [budgets]
    whose: str
    cap: str
    key: str  # of its alarm
    until: datetime

    @property
    def why(self) -> str:
        """Fit for a public thread, so it names no amount."""
        return f"today's budget{self.whose and f' for {self.whose}'} is spent"

    @property
    def renewal(self) -> str:
        return f"{self.until:%H:%M %Z}"


def hold_on(db: Session, in_force: InForce, requester: Actor, repo: str | None) -> Hold | None:
    """The first allowance that is spent, if any. With none configured, this costs no query."""
    budgets = in_force.budgets
    began, until = _today(budgets)
    for table, whose, calls in _accounts(in_force, requester, repo):
        allowance: Allowance = getattr(budgets, table)
        if allowance.is_set and (cap := usage.cap_reached(allowance, *_spent(db, began, calls))):
            return Hold(table, whose, cap, f"{_alarm_prefix(budgets, table)}{whose}", until)
    return None


def hold_on_ticket(db: Session, in_force: InForce, ticket: Ticket) -> Hold | None:
    if not in_force.budgets.has_allowances:
        return None
    return hold_on(db, in_force, mandates.governing(db, ticket.id).requester, ticket.repo)


def may_spend(db: Session, in_force: InForce, ticket_id: int) -> bool:
    """For a further call within a step that has been counted already."""
    ticket, budget = db.get_one(Ticket, ticket_id), mandates.governing(db, ticket_id).budget
    is_spent = usage.cap_reached(budget, 0, ticket.spent_tokens, 0, ticket.spent_usd)
    return not (is_spent or hold_on_ticket(db, in_force, ticket))


def raise_alarm(db: Session, hold: Hold) -> None:
    fix = f"The work waits until {hold.renewal}. To go on sooner, raise [budgets.{hold.table}] in the config."
    alarms.raise_once(db, hold.key, f"{hold.why[0].upper()}{hold.why[1:]} ({hold.cap})", fix)


def clear_alarms(db: Session, budgets: Budgets) -> None:
    """Those of an earlier day, or of a cap that has changed."""
    current = tuple(_alarm_prefix(budgets, table) for table in ("day", "repo", "person"))
    for alarm in alarms.standing(db, _ALARM):
        if not alarm.key.startswith(current):
            alarms.clear(db, alarm.key)


def reconsider(db: Session, budgets: Budgets) -> None:
    """For when budgets may have changed: whatever waits for one looks again."""
    clear_alarms(db, budgets)
    tickets = select(Ticket).where(Ticket.state == TicketState.QUEUED, Ticket.reason == HELD)
    events = select(StoredEvent).where(
        StoredEvent.decision == Decision.TRIAGE, StoredEvent.reason.startswith(AWAITS_BUDGET)
    )
    for waiting in (events, tickets):
        for row in db.scalars(waiting.with_for_update(key_share=True)).all():
            row.due_at = clock.now()
    announce(db, Work.TURNS)
    announce(db, Work.TRIAGE)


def _accounts(in_force: InForce, requester: Actor, repo: str | None) -> Iterator[tuple[str, str, ColumnElement[bool]]]:
    yield "day", "", true()
    if repo:
        yield "repo", repo.lower(), ModelCall.repo == repo.lower()
    policy = in_force.policy
    aliases = {Actor.alias_of(requester.source, requester.login), *Access(policy, {}, None, requester).identities}
    yield "person", policy.name_of(requester) or requester.login, ModelCall.requester.in_(sorted(aliases))


def _spent(db: Session, since: datetime, calls: ColumnElement[bool]) -> tuple[int, int, float, float]:
    sums = select(
        func.count().filter(ModelCall.purpose.in_(_STEPS)),
        func.sum(ModelCall.input_tokens + ModelCall.output_tokens),
        func.sum(ModelCall.seconds),
        func.sum(ModelCall.usd),
    )
    steps, tokens, seconds, usd = db.execute(sums.where(ModelCall.created_at >= since, calls)).one()
    return steps, int(tokens or 0), seconds or 0, usd or 0


def _today(budgets: Budgets) -> tuple[datetime, datetime]:
    zone = ZoneInfo(budgets.timezone)
    midnight = datetime.combine(clock.now().astimezone(zone).date(), time(), zone)
    return midnight, midnight + timedelta(days=1)


def _alarm_prefix(budgets: Budgets, table: str) -> str:
    caps = "/".join(str(cap) for _, cap in getattr(budgets, table))
    return f"{_ALARM}{_today(budgets)[0]:%Y-%m-%d}:{table}:{caps}:"
