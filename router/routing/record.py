"""Recording verdicts, and carrying them out."""

from collections.abc import Sequence

import structlog
from sqlalchemy.orm import Session

from router.dependencies import Router
from router.routing import bystanders, outcomes
from router.routing.dispatch import Acting
from rules.decisions import Decision
from rules.facts import Facts, FileText
from tickets.intake import events, verdicts
from tickets.intake.verdicts import Judgement
from tickets.models.tables import StoredEvent

log = structlog.get_logger()


def settle(db: Session, router: Router, judgements: Sequence[Judgement]) -> None:
    verdicts.record(db, router.in_force.written, judgements)
    for stored, event, situation, verdict in judgements:
        stored.rule, stored.observed, stored.facts = verdict.rule, verdict.observed, _worth_keeping(situation.facts)
        delay = router.timing.settle_seconds if verdict.decision is Decision.TRIAGE else 0
        events.conclude(db, stored, verdict.decision, verdict.reason, delay=delay)
        if verdict.observed:
            stored.ticket_id = verdict.tickets[0] if verdict.tickets else None
        else:
            outcomes.carry_out(Acting(db, router, stored, event, situation.facts), verdict, situation)
        bystanders.inform(db, stored, event, situation)


def log_decision(stored: StoredEvent) -> None:
    log.info(
        f"event.{stored.decision}",
        id=stored.name,
        kind=stored.kind,
        thread=stored.thread,
        reason=stored.reason,
        **({"observed": True} if stored.observed else {}),
    )


def _worth_keeping(facts: Facts) -> dict[str, str]:
    """A file's text decides nothing, and the inbox has it."""
    return {key: value for key, value in facts.items() if not key.startswith(FileText("").key)}
