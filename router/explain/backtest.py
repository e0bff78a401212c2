"""Which stored events another policy would decide differently. It only reads the ledger."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.explain.history import History, PastEvent
from router.explain.replay import Outcome, Replay
from rules.decisions import Decision
from rules.facts import OwnLogin
from rules.policy import Policy
from rules.stored_verdict import UNHEARD, StoredVerdict
from tickets.db.ledger import Ledger
from tickets.intake import policies
from tickets.intake.verdicts import ESTIMATED
from tickets.models.tables import AdoptedPolicy, StoredEvent
from tickets.reports.json_output import Report, event_report


@dataclass
class Backtest:
    in_force: Policy
    proposed: Policy
    changes: list[Report] = field(default_factory=list)
    received: int = 0
    replayed: int = 0
    from_console: int = 0
    under_earlier_policy: int = 0
    approximate: int = 0  # whose situations are estimates
    undecidable: int = 0  # under both policies, for want of a fact
    would_go_live: int = 0  # heard under both, and only the mode differs
    would_be_observed: int = 0


def backtest(ledger: Ledger, proposed: Policy, configured: Policy, since: datetime | None = None) -> Backtest:
    """Compares with the policy that a daemon last took into force, or with `configured` if none has said."""
    adopted, lacks_model, names = ledger.query(_adopted)
    result = Backtest(adopted or configured, proposed.observing() if lacks_model else proposed)
    history = History(ledger, since)
    old, new = Replay(result.in_force, history, names), Replay(result.proposed, history, names)
    for past in history:
        before, after = old.outcome(past, trusting_record=True), new.outcome(past)
        result.replayed += 1
        result.approximate += past.policy == ESTIMATED
        result.under_earlier_policy += past.policy not in (ESTIMATED, old.key)
        is_newly_unsure = after.missing is not None and before.missing is None
        if before.effect != after.effect or (is_newly_unsure and not isinstance(after.missing, OwnLogin)):
            result.changes.append(_change(past, before, after))
        elif after.ruling is None:
            result.undecidable += 1
        elif after.ruling.decision not in UNHEARD:
            was_live, is_live = (each.policy.is_live(after.ruling.rule) for each in (old, new))
            result.would_go_live += is_live and not was_live
            result.would_be_observed += was_live and not is_live
    result.received, result.from_console = history.received, history.from_console
    return result


def _adopted(db: Session) -> tuple[Policy | None, bool, dict[str, str]]:
    newest = policies.newest(db)
    names = {row.key: row.content["name"] for row in db.scalars(select(AdoptedPolicy))}
    return (policies.load(db, newest.key), newest.lacks_model, names) if newest else (None, False, names)


def _change(past: PastEvent, before: Outcome, after: Outcome) -> Report:
    """An event, as `signalbox events` would have listed it under the proposed policy."""
    event, ruling = past.event, _certain(after)
    unsaved = StoredEvent(
        id=past.id,
        source=event.source,
        kind=event.kind,
        sender=event.sender.login,
        thread=event.thread,
        received_at=past.received_at,
        ticket_id=next(iter(ruling.tickets), None),
        **ruling.model_dump(include={"decision", "reason", "rule", "observed"}),
    )
    likely = (
        _side(after.ruling, after) | {"going_by": after.going_by} if after.ruling and ruling != after.ruling else None
    )
    return (
        event_report(unsaved)
        | _side(ruling, after)
        | {
            "url": event.url,
            "was": _side(_certain(before), before),
            "happened": {"decision": past.outcome, "ticket": f"T-{past.ticket_id}" if past.ticket_id else None},
            "missing_fact": str(after.missing) if after.missing else None,
            "likely": likely,
            "is_approximate": past.policy == ESTIMATED,
        }
    )


def _certain(outcome: Outcome) -> StoredVerdict:
    """Our own login can only turn a decision into "dropped" for our own posts, so the lack of it is just noted."""
    if outcome.ruling and (outcome.missing is None or isinstance(outcome.missing, OwnLogin)):
        return outcome.ruling
    return StoredVerdict(
        decision=Decision.PENDING, reason=f"depends on {outcome.missing}, which was not looked up for it"
    )


def _side(ruling: StoredVerdict, outcome: Outcome) -> Report:
    shown = ruling.model_dump(mode="json", include={"decision", "reason", "rule", "wakes", "terms"})
    return shown | {"may_decide": outcome.may_decide if ruling is outcome.ruling else None}
