"""Adds the rows that events from before 0007, and snapshots from before 0011, lack. It changes no row."""

import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

_BATCH = 500
_JSON = sa.JSON(none_as_null=True)
_WORKSPACES = """
INSERT INTO workspaces (ticket_id, nonce, too_large, mounts, left_out)
SELECT ticket_id, '', '[]', '[]', '[]' FROM snapshots WHERE ticket_id NOT IN (SELECT ticket_id FROM workspaces)
"""
_EVENTS = sa.text(f"""
SELECT id, received_at, content, decision, reason, rule, observed, ticket_id FROM events
WHERE id > :after AND content IS NOT NULL AND facts IS NOT NULL
AND NOT EXISTS (SELECT 1 FROM routings WHERE event_id = events.id) ORDER BY id LIMIT {_BATCH}
""").columns(received_at=sa.DateTime, content=_JSON, observed=sa.Boolean)
_MANDATES = sa.text("""
SELECT m.ticket_id, m.event_id, m.requester, m.rule, m.scope, m.follows, m.repo, m.created_at,
       s.thread, s.pull, t.state, t.updated_at
FROM mandates m JOIN tickets t ON t.id = m.ticket_id JOIN subscriptions s ON s.ticket_id = t.id ORDER BY m.id
""").columns(requester=_JSON, follows=sa.Boolean, created_at=sa.DateTime, updated_at=sa.DateTime)
_DECISIONS = sa.text(
    "SELECT ticket_id, details FROM audit WHERE action IN ('gate.approved', 'gate.rejected') ORDER BY id"
).columns(details=_JSON)
_ROUTINGS = sa.table(
    "routings",
    sa.column("event_id"),
    sa.column("at", sa.DateTime),
    sa.column("policy"),
    *(sa.column(name, _JSON) for name in ("situation", "ruling", "gate", "triage")),
)


def upgrade() -> None:
    op.execute(_WORKSPACES)  # with no `step`, since nobody knows when the snapshot was taken
    connection = op.get_bind()
    events = connection.execute(_EVENTS, {"after": 0}).all()
    if not events:
        return
    mandates: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))  # by thread and ticket
    for mandate in connection.execute(_MANDATES):
        mandates[mandate.thread][mandate.ticket_id].append(mandate)
    gates = {
        details["via"]: {"ticket_id": ticket_id, "name": details["gate"]}
        for ticket_id, details in connection.execute(_DECISIONS)
        if "via" in details
    }
    while events:
        rows = [
            {
                "event_id": event.id,
                "at": event.received_at,
                "policy": "",  # marks the row as an estimate
                "situation": _situation(event, mandates[event.content["place"]["thread"]]),
                "ruling": {name: getattr(event, name) for name in ("decision", "reason", "rule", "observed")},
                "gate": gates.get(f"E-{event.id}"),
                "triage": [],
            }
            for event in events
        ]
        connection.execute(_ROUTINGS.insert(), rows)
        events = connection.execute(_EVENTS, {"after": events[-1].id}).all()


def _situation(event: Any, mandates_by_ticket: dict[int, list[Any]]) -> dict[str, Any]:
    """Caps count as not reached, and tickets as unfinished."""
    first = re.fullmatch(r"the same trigger as (E-\d+)", event.reason) if event.decision == "duplicate" else None
    tickets = []
    for ticket_id, mandates in sorted(mandates_by_ticket.items(), reverse=True):
        # Arrival stands in for the moment of routing, but the ticket that an event went to was there.
        before = [each for each in mandates if each.event_id != event.id and each.created_at < event.received_at]
        before = before or (mandates[:1] if ticket_id == event.ticket_id and mandates[0].event_id != event.id else [])
        if before and not (before[-1].state in ("cancelled", "failed") and before[-1].updated_at < event.received_at):
            tickets.append(_ticket(before, is_done="reopens the ticket" in event.reason))
    return {"tickets": tickets, "first_seen_as": first[1] if first else None}


def _ticket(mandates: list[Any], *, is_done: bool) -> dict[str, Any]:
    people, newest = [each.requester for each in mandates], mandates[-1]
    names = {f"{each['source']}:{name}" for each in people for name in (each["id"], f"@{each['login'].lower()}")}
    return {
        "id": newest.ticket_id,
        "rule": newest.rule,
        "scope": newest.scope,
        "requesters": sorted(names),
        "follows": newest.follows,
        "is_done": is_done,
        "owns_pull": newest.pull is not None,
        "repo": newest.repo,
    }
