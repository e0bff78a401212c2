"""Recording verdicts, and carrying them out."""

from collections.abc import Sequence

import structlog
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.routing import outcomes
from router.routing.dispatch import RoutingContext
from rules.decisions import Decision, Situation
from rules.events import Event, Form
from rules.facts import FOR_THE_WORKER, Facts
from rules.sources import GITHUB
from tickets.core import lifecycle
from tickets.intake import events, verdicts
from tickets.intake.verdicts import Judgement
from tickets.models.states import JobKind
from tickets.models.tables import StoredEvent
from tickets.pulls import conflicts, updates
from tickets.queue import jobs

log = structlog.get_logger()
_PULL_NEWS = (Form.PULL_PUSHED, Form.PULL_MERGED, Form.PULL_CLOSED)


def record_verdicts(db: Session, router: RouterDeps, judgements: Sequence[Judgement]) -> None:
    verdicts.record(db, router.live_config.written, judgements)
    for stored, event, situation, verdict in judgements:
        stored.rule, stored.observed, stored.facts = verdict.rule, verdict.observed, _worth_keeping(situation.facts)
        delay = router.timing.settle_seconds if verdict.decision is Decision.TRIAGE else 0
        events.conclude(db, stored, verdict.decision, verdict.reason, delay=delay)
        if verdict.observed:
            stored.ticket_id = verdict.tickets[0] if verdict.tickets else None
        else:
            outcomes.carry_out(RoutingContext(db, router, stored, event, situation.facts), verdict, situation)
        _inform_bystanders(db, stored, event, situation)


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
    """What was fetched for the worker decides nothing, and the inbox has it."""
    return {key: value for key, value in facts.items() if not key.startswith(FOR_THE_WORKER)}


def _inform_bystanders(db: Session, stored: StoredEvent, event: Event, situation: Situation) -> None:
    """What an event means for tickets that the rules did not give it to. It grants nothing, whoever sent it."""
    if event.source != GITHUB or event.repo is None:
        return
    if event.subject and (event.form in _PULL_NEWS or event.is_review or event.form is Form.ACTIVITY):
        for ticket in [lifecycle.lock(db, each.id) for each in situation.tickets]:
            if ticket.pull != event.subject.number:
                continue
            jobs.hurry(db, ticket.id, JobKind.PREPARE_DEPLOY)  # a blocker may have gone
            # The rules still get the news of someone else's pull request, for a review of each push, say.
            if ticket.is_guest and event.form is Form.PULL_PUSHED:
                updates.pushed_to(db, ticket, event.head or "", by=event.sender.login)
            elif ticket.is_guest and event.form in _PULL_NEWS:
                updates.ended(db, ticket, merged=event.form is Form.PULL_MERGED, by=event.sender.login)
    if event.form is Form.PULL_MERGED:
        conflicts.base_moved(db, event.repo, None)  # for a webhook that is not sent pushes
    elif event.form is Form.PUSH and (tickets := conflicts.base_moved(db, event.repo, event.branch)):
        names = ", ".join(ticket.name for ticket in tickets)
        events.conclude(db, stored, Decision.FORWARDED, f"a push to the base of {names}, looked at for conflicts")
