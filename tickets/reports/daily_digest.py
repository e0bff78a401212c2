"""What happened since some moment, from the ledger alone. Field names are public: add, never rename."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from adapters.text import counted, duration
from tickets.budgets import spend
from tickets.budgets.spend import Spend
from tickets.core import audit
from tickets.core.visibility import EVERYTHING, Visibility
from tickets.models.states import HALTED, TicketState, Waiting
from tickets.models.tables import Alarm, Change, Ticket
from tickets.queue import pause
from tickets.reports import attention
from tickets.reports.attention_items import AttentionItem, Kind
from tickets.reports.json_output import Report

_IN_REVIEW = (Ticket.state == TicketState.WAITING) & (Ticket.reason == Waiting.REVIEW)
_UNDER_WAY = Ticket.state.in_((TicketState.QUEUED, TicketState.RUNNING)) | (
    (Ticket.state == TicketState.WAITING) & Ticket.reason.not_in((Waiting.GATE, Waiting.ANSWER, Waiting.REVIEW))
)
# By the audit's action. The newest entry decides.
_DELIVERED = {
    "dispatch.sent": "merged {pull} and started its deploy",
    "deployment.sent": "merged {pull} and started its deploy",
    "merge.sent": "merged {pull}",
    "queue_entry.sent": "merged {pull}",
    "pull.merged": "{actor} merged {pull}",
    "pull.closed": "{actor} closed {pull} without merging it",
    "pull_request.sent": "its pull request was merged or closed",
    "push.sent": "committed",
    "review.sent": "reviewed",
    "labelling.sent": "labelled",
    "assignment.sent": "assigned",
    "new_issue.sent": "opened an issue",
    "write.dismissed": "not all of it was delivered",
}


@dataclass(frozen=True)
class DigestEntry:
    title: str
    outcome: str
    at: datetime
    ticket: str | None = None
    ticket_id: int | None = None
    thread: str | None = None


@dataclass(frozen=True)
class DigestReport:
    """Decisions and alarms are all that are open, however old. The lists are cut, and `counts` is not."""

    since: datetime
    decisions: list[AttentionItem]
    alarms: list[AttentionItem]
    finished: list[DigestEntry]
    failures: list[DigestEntry]
    counts: dict[str, int]
    spend: Spend
    paused_by: str | None
    pause_reason: str | None

    @property
    def headline(self) -> str:
        decisions, alarms, under_way = (self.counts[name] for name in ("decisions", "alarms", "under_way"))
        parts = [
            f"{counted(decisions, 'decision')} to make" if decisions else "nothing to decide",
            counted(alarms, "alarm") if alarms else "",
            f"{counted(self.counts['finished'], 'ticket')} finished",
            f"{under_way:,} under way" if under_way else "",
        ]
        return ", ".join(filter(None, parts))

    @property
    def spend_line(self) -> str:
        return f"{counted(self.spend.calls, 'model call')}, {counted(self.spend.tokens, 'token')}, {self.spend.money}"

    def report(self) -> Report:
        return {
            "since": self.since.isoformat(),
            "decisions": [item.report() for item in self.decisions],
            "alarms": [item.report() for item in self.alarms],
            "finished": [asdict(each) | {"at": each.at.isoformat()} for each in self.finished],
            "failures": [asdict(each) | {"at": each.at.isoformat()} for each in self.failures],
            "spend": self.spend.report(),
            "counts": self.counts,
            "paused_by": self.paused_by,
            "pause_reason": self.pause_reason,
        }


def since(
    db: Session, moment: datetime, visibility: Visibility = EVERYTHING, *, limit: int | None = attention.PAGE
) -> DigestReport:
    raised = attention.counts(db, visibility)[Kind.ALARM]
    decisions = attention.page(db, visibility, limit=limit, offset=raised)  # alarms rank first
    is_recent = (Ticket.updated_at >= moment) & visibility.tickets
    is_finished = is_recent & ((Ticket.state == TicketState.DONE) | _IN_REVIEW)
    is_halted = is_recent & Ticket.state.in_(HALTED)
    has_passed = (Alarm.cleared_at >= moment) & (Alarm.is_listed | Alarm.is_repair) & attention.alarms_in(visibility)
    passed = db.scalars(select(Alarm).where(has_passed).order_by(Alarm.cleared_at.desc()).limit(limit))
    failures = [
        *map(_alarm_entry, passed),
        *(_entry(each, _why_halted(each)) for each in _newest(db, is_halted, limit)),
    ]
    paused = pause.current(db)
    return DigestReport(
        since=moment,
        decisions=decisions.items,
        alarms=attention.page(db, visibility, limit=raised if limit is None else min(raised, limit)).items,
        finished=[_entry(ticket, _outcome(db, ticket)) for ticket in _newest(db, is_finished, limit)],
        failures=sorted(failures, key=lambda entry: entry.at, reverse=True)[:limit],
        counts={
            "decisions": decisions.total - raised,
            "alarms": raised,
            "finished": _count(db, Ticket, is_finished),
            "failures": _count(db, Ticket, is_halted) + _count(db, Alarm, has_passed),
            "under_way": _count(db, Ticket, _UNDER_WAY & visibility.tickets),
        },
        spend=spend.since(db, moment, visibility),
        paused_by=paused.by if paused else None,
        pause_reason=paused.why if paused else None,
    )


def _newest(db: Session, condition: ColumnElement[bool], limit: int | None) -> list[Ticket]:
    """Those that changed code come first, so that a cut list loses only answers."""
    has_change = exists().where(Change.ticket_id == Ticket.id)
    ranked = select(Ticket).where(condition).order_by(has_change.desc(), Ticket.updated_at.desc())
    return list(db.scalars(ranked.limit(limit)))


def _count(db: Session, table: type[Ticket | Alarm], condition: ColumnElement[bool]) -> int:
    return db.scalar(select(func.count()).select_from(table).where(condition)) or 0


def _outcome(db: Session, ticket: Ticket) -> str:
    if ticket.pull:
        return f"{ticket.repo}#{ticket.pull} is open for review"
    return result_of_last_request(db, ticket)


def _why_halted(ticket: Ticket) -> str:
    return f"could not start: {ticket.detail}" if ticket.state is TicketState.FAILED else ticket.detail or "stopped"


def _entry(ticket: Ticket, outcome: str) -> DigestEntry:
    return DigestEntry(ticket.title, outcome, ticket.updated_at, ticket.name, ticket.id, ticket.thread)


def _alarm_entry(alarm: Alarm) -> DigestEntry:
    lasted = (alarm.cleared_at or alarm.raised_at) - alarm.raised_at
    outcome = alarm.text if alarm.is_repair else f"ended after {duration(lasted.total_seconds())}"
    return DigestEntry(alarm.title, outcome, alarm.raised_at, ticket_id=alarm.ticket_id)


def last_delivery(db: Session, ticket: Ticket, *, names_repo: bool = False) -> str | None:
    """None if it has only talked."""
    entry = audit.latest(db, ticket.id, *_DELIVERED)
    if entry is None:
        return None
    # An ended pull request is no longer on the ticket.
    naming = audit.latest(db, ticket.id, "pull.merged", "pull.closed", "deploy.requested")
    number = naming and naming.details.get("pull")
    pull = f"{ticket.repo if names_repo else ''}#{number}" if number else "its pull request"
    return _DELIVERED[entry.action].format(actor=entry.actor, pull=pull)


def result_of_last_request(db: Session, ticket: Ticket) -> str:
    """A question that reopens a merged ticket is not a second merge."""
    entry = audit.latest(db, ticket.id, "mandate.added", *_DELIVERED)
    has_delivered = entry and entry.action in _DELIVERED
    return (last_delivery(db, ticket, names_repo=True) if has_delivered else None) or "answered"
