"""The budgets that tickets share for a day: one for everything, one for each repository and one for each person."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, bindparam, func, select
from sqlalchemy.orm import Session

from adapters import clock
from rules.access import Access
from rules.decisions import Decision
from rules.events import Actor
from tickets.budgets import usage
from tickets.budgets.spend import dollars
from tickets.core import alarms, mandates
from tickets.db.ledger import Work, announce
from tickets.db.live_config import LiveConfig
from tickets.models.columns import Moment
from tickets.models.settings import ASSUMED_PRICE, Budgets, DailyBudget
from tickets.models.states import EventWait, Queued, TicketState
from tickets.models.tables import ModelCall, StoredEvent, Ticket

_ALARM = "budget:"
_STEPS = ("work", "subagent")
_TOKENS = ModelCall.input_tokens + ModelCall.output_tokens
_SUMS = select(
    func.count().filter(ModelCall.purpose.in_(_STEPS)),
    *(func.coalesce(func.sum(each), 0) for each in (_TOKENS, ModelCall.seconds, ModelCall.usd)),
    func.coalesce(func.sum(_TOKENS).filter(ModelCall.usd.is_(None)), 0),
).where(ModelCall.created_at >= bindparam("since", type_=Moment))
_SUMS_UNTIL = _SUMS.where(ModelCall.created_at < bindparam("until", type_=Moment))
# Every step asks for the day's sums. On a busy day, those of all but the last few seconds are kept that long.
_BUSY_STEPS, _KEPT = 200, timedelta(seconds=2)
_earlier_sums: WeakKeyDictionary[object, tuple[datetime, datetime, list[float]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class SpentBudget:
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


def spent_for(db: Session, live_config: LiveConfig, requester: Actor, repo: str | None) -> SpentBudget | None:
    """The first daily budget that is spent, if any."""
    return _spent_overall(db, live_config.budgets) or _spent_part(db, live_config, requester, repo)


def spent_for_ticket(db: Session, live_config: LiveConfig, ticket: Ticket) -> SpentBudget | None:
    budgets = live_config.budgets
    if budgets.person.is_set or budgets.repo.is_set:
        return spent_for(db, live_config, mandates.governing(db, ticket.id).requester, ticket.repo)
    return _spent_overall(db, budgets)


def may_spend(db: Session, live_config: LiveConfig, ticket_id: int) -> bool:
    """For a further call within a step that has been counted already."""
    ticket, budget = db.get_one(Ticket, ticket_id), mandates.governing(db, ticket_id).budget
    is_spent = usage.cap_reached(budget, 0, ticket.spent_tokens, 0, ticket.spent_usd)
    return not (is_spent or spent_for_ticket(db, live_config, ticket))


def raise_alarm(db: Session, spent: SpentBudget) -> None:
    fix = f"The work waits until {spent.renewal}. To go on sooner, raise [budgets.{spent.table}] in the config."
    if spent.table == "day":
        fix += " Set `usd`, or `tokens` for a model with no known price. `usd = false` turns the default off."
    alarms.raise_once(db, spent.key, f"{spent.why[0].upper()}{spent.why[1:]} ({spent.cap})", fix)


def clear_alarms(db: Session, budgets: Budgets) -> None:
    """Those of an earlier day, or of a cap that has changed."""
    current = tuple(_alarm_prefix(budgets, table) for table in ("day", "repo", "person"))
    for alarm in alarms.active(db, _ALARM):
        if not alarm.key.startswith(current):
            alarms.clear(db, alarm.key)


def reconsider(db: Session, budgets: Budgets) -> None:
    """For when budgets may have changed: whatever waits for one looks again."""
    clear_alarms(db, budgets)
    tickets = select(Ticket).where(Ticket.state == TicketState.QUEUED, Ticket.reason == Queued.BUDGET)
    events = select(StoredEvent).where(StoredEvent.decision == Decision.TRIAGE, StoredEvent.waits_for(EventWait.BUDGET))
    for waiting in (events, tickets):
        for row in db.scalars(waiting.with_for_update(key_share=True)).all():
            row.due_at = clock.now()
    announce(db, Work.TURNS)
    announce(db, Work.TRIAGE)


def _spent_overall(db: Session, budgets: Budgets) -> SpentBudget | None:
    if not (day := budgets.day).is_set:
        return None
    began, until = _today(budgets)
    steps, tokens, seconds, usd, unpriced = _sums_of_day(db, began)
    cap = usage.cap_reached(day, int(steps), int(tokens), seconds, usd)
    # A cap in tokens is the operator's own answer to an unknown price.
    if not (cap or day.tokens) and day.usd and usd + unpriced * ASSUMED_PRICE / 1e6 >= day.usd:
        cap = f"{dollars(day.usd)}, with {int(unpriced):,} tokens of unknown price at ${ASSUMED_PRICE} a million"
    return SpentBudget("day", "", cap, _alarm_prefix(budgets, "day"), until) if cap else None


def _spent_part(db: Session, live_config: LiveConfig, requester: Actor, repo: str | None) -> SpentBudget | None:
    budgets = live_config.budgets
    began, until = _today(budgets)
    for table, whose, calls in _accounts(live_config, requester, repo):
        daily_budget: DailyBudget = getattr(budgets, table)
        if daily_budget.is_set:
            steps, tokens, seconds, usd, _ = map(float, db.execute(_SUMS.where(calls), {"since": began}).one())
            if cap := usage.cap_reached(daily_budget, int(steps), int(tokens), seconds, usd):
                return SpentBudget(table, whose, cap, f"{_alarm_prefix(budgets, table)}{whose}", until)
    return None


def _accounts(
    live_config: LiveConfig, requester: Actor, repo: str | None
) -> Iterator[tuple[str, str, ColumnElement[bool]]]:
    if repo:
        yield "repo", repo.lower(), ModelCall.repo == repo.lower()
    policy = live_config.policy
    aliases = {Actor.alias_of(requester.source, requester.login), *Access(policy, {}, None, requester).identities}
    yield "person", policy.name_of(requester) or requester.login, ModelCall.requester.in_(sorted(aliases))


def _sums_of_day(db: Session, began: datetime) -> list[float]:
    now, kept = clock.now(), _earlier_sums.get(db.get_bind())
    if kept and kept[0] == began and kept[1] <= now < kept[1] + 2 * _KEPT:
        lately = db.execute(_SUMS, {"since": kept[1]}).one()
        return [before + float(since) for before, since in zip(kept[2], lately, strict=True)]
    sums = list(map(float, db.execute(_SUMS, {"since": began}).one()))
    if sums[0] >= _BUSY_STEPS:
        until = max(now - _KEPT, began)
        earlier = db.execute(_SUMS_UNTIL, {"since": began, "until": until}).one()
        _earlier_sums[db.get_bind()] = began, until, list(map(float, earlier))
    return sums


def _today(budgets: Budgets) -> tuple[datetime, datetime]:
    zone = ZoneInfo(budgets.timezone)
    midnight = datetime.combine(clock.now().astimezone(zone).date(), time(), zone)
    return midnight, midnight + timedelta(days=1)


def _alarm_prefix(budgets: Budgets, table: str) -> str:
    caps = "/".join(str(cap) for _, cap in getattr(budgets, table))
    return f"{_ALARM}{_today(budgets)[0]:%Y-%m-%d}:{table}:{caps}:"
