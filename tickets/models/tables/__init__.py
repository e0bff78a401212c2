"""The tables. Every change to one needs a new revision in `migrations/versions`.

A table that serves one feature lies beside that feature's code, in a module that `migrations/env.py` imports.
"""

from tickets.models.tables.base import Amount, Base, Count, Flag, Id, Leased, Nonce, Now, TicketId
from tickets.models.tables.intake import (
    AdoptedPolicy,
    LiveRule,
    NamedGate,
    PeriodicTask,
    Routing,
    StoredEvent,
    TriageAnswer,
    Trigger,
)
from tickets.models.tables.operations import Alarm, ClockError, ModelOutage, Outgoing, Pause, RepositoryName
from tickets.models.tables.runs import (
    Artifact,
    InboxFile,
    InboxMessage,
    ModelCall,
    Run,
    Snapshot,
    Step,
    StoredImage,
    Summary,
)
from tickets.models.tables.tickets import (
    AuditEntry,
    Change,
    Gate,
    Hold,
    Job,
    Mandate,
    Remark,
    Requester,
    Subscription,
    Ticket,
)
from tickets.models.tables.tokens import Token, TokenKind

__all__ = [
    "AdoptedPolicy",
    "Alarm",
    "Amount",
    "Artifact",
    "AuditEntry",
    "Base",
    "Change",
    "ClockError",
    "Count",
    "Flag",
    "Gate",
    "Hold",
    "Id",
    "InboxFile",
    "InboxMessage",
    "Job",
    "Leased",
    "LiveRule",
    "Mandate",
    "ModelCall",
    "ModelOutage",
    "NamedGate",
    "Nonce",
    "Now",
    "Outgoing",
    "Pause",
    "PeriodicTask",
    "Remark",
    "RepositoryName",
    "Requester",
    "Routing",
    "Run",
    "Snapshot",
    "Step",
    "StoredEvent",
    "StoredImage",
    "Subscription",
    "Summary",
    "Ticket",
    "TicketId",
    "Token",
    "TokenKind",
    "TriageAnswer",
    "Trigger",
]
