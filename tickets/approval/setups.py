"""Approval for a set-up whose requests to a registry could carry private text out."""

from enum import Enum, auto

from sqlalchemy.orm import Session

from tickets.approval import gates
from tickets.models.records import SetupContent
from tickets.models.settings import Timing
from tickets.models.states import GateState
from tickets.models.tables import Ticket

MAX_DIFF_CHARS = 30_000
"""Recipes: the diff of lock files that a person can approve for a set-up."""


class Network(Enum):
    OPEN = auto()  # no approval is needed
    ANONYMOUS = auto()  # likewise, but an outsider had a say, so the host's own credentials are not added
    UNDECIDED = auto()
    APPROVED = auto()
    REFUSED = auto()


_DECIDED = {
    GateState.APPROVED: Network.APPROVED,
    GateState.REJECTED: Network.REFUSED,
    GateState.EXPIRED: Network.REFUSED,
}


def decision(db: Session, ticket_id: int, key: str) -> Network:
    for gate in reversed(gates.history(db, ticket_id)):
        if isinstance(gate.content, SetupContent) and gate.content.key == key:
            return _DECIDED.get(gate.state, Network.UNDECIDED)
    return Network.UNDECIDED


def request(db: Session, ticket: Ticket, content: SetupContent, timing: Timing) -> None:
    """Replaces one for other lock files."""
    for gate in gates.waiting(db, ticket.id):
        if isinstance(gate.content, SetupContent):
            if gate.content.key == content.key:
                return
            gates.supersede_one(db, ticket, gate, "the lock files changed again")
    gates.request_action(db, ticket, content, timing)
