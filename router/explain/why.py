"""`why`, as the JSON that the command, the console and the API all show. Field names are public: add, never rename."""

from sqlalchemy.orm import Session

from adapters.redaction import redact
from adapters.text import one_line, storable
from router.explain import consequences, missing, reasoning
from router.explain.links import read_target
from router.explain.lookup import find
from rules.policy import Policy
from tickets.core.visibility import EVERYTHING, Visibility
from tickets.intake import verdicts
from tickets.models.tables import StoredEvent
from tickets.reports.json_output import Report, event_report

_TEXT_CHARS = 300


def explain(db: Session, asked: str, today: Policy, visibility: Visibility = EVERYTHING) -> Report:
    """Raises Refusal for what is neither a link nor an id. What is not visible is as if it had never arrived."""
    target = read_target(asked)
    found = find(db, target, visibility)
    events = [_explained(db, stored, today, visibility) for stored in found.events]
    if found.ticket and not events:
        summary = f"The operator opened {found.ticket.name} directly, so no rule decided."
    else:
        summary = events[0]["summary"] if events else missing.summary(db, target, visibility)
    is_found = bool(events or found.ticket)
    return {
        "asked": one_line(storable(asked), _TEXT_CHARS),
        "found": is_found,
        "summary": summary,
        "events": events,
        "others": [event_report(stored) for stored in found.others],
        "followed": consequences.of_ticket(db, found.ticket, visibility) if found.ticket else None,
        "check": [] if is_found else missing.checks(db, target, today, visibility),
    }


def _explained(db: Session, stored: StoredEvent, today: Policy, visibility: Visibility) -> Report:
    passes, event = verdicts.of_event(db, stored.id), stored.content
    followed, triage = consequences.of_event(db, stored, visibility), reasoning.by_triage(stored, passes)
    if stored.ticket_id and followed["ticket"] is None:  # what a worker wrote is as private as its ticket
        triage = [answer | {"handed_back": None} for answer in triage]
    return event_report(stored) | {
        "summary": _summary(stored),
        "delivery_id": stored.delivery_id,
        "url": event.url if event else None,
        "text": one_line(redact(event.text), _TEXT_CHARS) if event else None,
        **reasoning.by_rules(db, stored, passes, today, visibility),
        "triage": triage,
        "followed": followed,
    }


def _summary(stored: StoredEvent) -> str:
    ticket = f" T-{stored.ticket_id}" if stored.ticket_id else ""
    became = {
        "pending": "is not routed yet",
        "triage": "awaits triage",
        "duplicate": "was a duplicate",
        "command": "was a command",
        "forwarded": f"went to{ticket}" if ticket else "was forwarded",
        "opened": f"opened{ticket or ' a ticket'}" if not stored.observed else "would have opened a ticket",
    }.get(stored.decision, f"was {stored.decision}")
    return f"{stored.name} {became}{' (observed)' if stored.observed else ''}: {stored.reason}"
