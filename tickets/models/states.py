"""Every state that a row can be in, and the moves between them."""

from enum import StrEnum


class TicketState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    PARKED = "parked"
    DONE = "done"
    CANCELLED = "cancelled"
    FAILED = "failed"

    @property
    def is_halted(self) -> bool:
        return self in HALTED


HALTED = (TicketState.CANCELLED, TicketState.FAILED)  # these follow nothing, and write nothing but notices
ENDED = (TicketState.DONE, *HALTED)
UNFINISHED = tuple(state for state in TicketState if state not in ENDED)

_T = TicketState
_SETTLED = {_T.QUEUED, _T.WAITING, _T.DONE}
_INTERRUPTED = {_T.PARKED, _T.CANCELLED, _T.FAILED}
NEXT_TICKET_STATES = {
    _T.QUEUED: _SETTLED | _INTERRUPTED | {_T.RUNNING},
    _T.RUNNING: _SETTLED | _INTERRUPTED | {_T.RUNNING},
    _T.WAITING: _SETTLED | _INTERRUPTED,
    _T.PARKED: _SETTLED | _INTERRUPTED,
    _T.DONE: _SETTLED | {_T.PARKED, _T.CANCELLED},
    _T.CANCELLED: {_T.QUEUED},
    _T.FAILED: set(),
}


class Queued(StrEnum):
    """Why a queued ticket does not start yet."""

    RETRYING = "retrying"
    MODEL = "model"  # it is in line until an outage ends
    BUDGET = "budget"  # for tomorrow's daily budget


class Waiting(StrEnum):
    GATE = "gate"
    ANSWER = "answer"
    CHECKS = "checks"
    REVIEW = "review"
    DELIVERY = "delivery"
    TRIAGE = "triage"


class Parked(StrEnum):
    BUDGET = "budget"
    STUCK = "stuck"
    EXPIRED = "expired"
    DELIVERY_FAILED = "delivery failed"
    OUTCOME_UNKNOWN = "outcome unknown"
    HELD = "held"  # by a message that was set aside


class EventWait(StrEnum):
    """Why an event is not decided yet. It is stored as the start of the event's reason, so its words are fixed."""

    RETRY = "will be tried again: "  # its routing failed
    EARLIER_EVENT = "waiting for the earlier "  # in its thread, which waits for a retry
    MODEL = "waiting for the model: "
    BUDGET = "waiting for budget: "


class DeployWait(StrEnum):
    """What holds a deploy up. It is stored within the job's progress, so its words are fixed."""

    BLOCKED = "cannot merge yet"  # until a person acts
    DRAFT_CHECKS = "the draft #"

    @classmethod
    def of(cls, progress: str | None) -> "DeployWait | None":
        return next((wait for wait in cls if wait in (progress or "")), None)


class GateState(StrEnum):
    UNREQUESTED = "unrequested"
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"
    EXPIRED = "expired"
    WAIVED = "waived"

    @property
    def is_passed(self) -> bool:
        return self in (GateState.APPROVED, GateState.WAIVED)


class WriteState(StrEnum):
    PENDING = "pending"
    SENDING = "sending"  # may or may not have arrived; only a look-up leads back to pending
    SENT = "sent"
    FAILED = "failed"
    UNKNOWN = "unknown"
    WITHDRAWN = "withdrawn"


UNSENT = (WriteState.PENDING, WriteState.SENDING)


class TaskEnd(StrEnum):
    DONE = "done"
    UNFINISHED = "unfinished"
    FAILED = "failed"
    SKIPPED = "skipped"


class JobKind(StrEnum):
    CHECKOUT = "checkout"
    PREPARE_CHANGE = "review_change"
    PREPARE_DEPLOY = "review_deploy"
    COMPARE_BASE = "compare_base"
    UPDATE_BRANCH = "update_branch"
    WATCH_QUEUE = "watch_queue"
    READ_FAILURES = "read_failures"
    EXPIRE_GATE = "expire_gate"


class JobState(StrEnum):
    OPEN = "open"
    DONE = "done"
    FAILED = "failed"
