"""What came of a finished ticket, in a few words, from its audit trail."""

from sqlalchemy.orm import Session

from tickets.core import audit
from tickets.models.tables import Ticket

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


def of_last_request(db: Session, ticket: Ticket) -> str:
    """A question that reopens a merged ticket is not a second merge."""
    entry = audit.latest(db, ticket.id, "mandate.added", *_DELIVERED)
    has_delivered = entry and entry.action in _DELIVERED
    return (last_delivery(db, ticket, names_repo=True) if has_delivered else None) or "answered"
