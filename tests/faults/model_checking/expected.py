"""What must be true, worked out from what was done. It imports nothing of Signalbox, and never reads the ledger."""

from dataclasses import dataclass, field
from datetime import datetime

STAGES = ("plan", "change", "deploy")


@dataclass(eq=False)
class Message:
    """What a person wrote in a thread. It may be delivered any number of times."""

    number: int
    thread: "Thread"
    sender: str
    verb: str  # "open", "talk", or a command
    written_at: datetime
    request: "Request | None" = None  # the one that it approves or rejects
    is_routed: bool = False
    has_counted: bool = False

    @property
    def words(self):
        return f"message-{self.number}."


@dataclass(eq=False)
class Request:
    """Something that a worker put forward."""

    stage: str
    words: str
    digest: str
    asked_at: datetime
    verdict: str | None = None  # "approved", "waived" or "rejected"
    is_withdrawn: bool = False
    is_questioned: bool = False  # someone has written since it was passed

    @property
    def is_waiting(self):
        return self.verdict is None and not self.is_withdrawn

    @property
    def is_passed(self):
        return self.verdict in ("approved", "waived") and not self.is_withdrawn


@dataclass(eq=False)
class Thread:
    number: int
    ticket_id: int | None = None
    messages: list[Message] = field(default_factory=list)
    owed: list[str] = field(default_factory=list)  # to the worker, in this order
    heard: list[str] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    unsent: set[str] = field(default_factory=set)  # the words of replies and passed requests that are due outside
    is_stopped: bool = False

    def route(self, message, *, is_approver, is_done):
        """The rules of the design, for one delivery. `is_done` is the one thing that the model cannot work out."""
        position = self.messages.index(message)
        earlier, later = self.messages[:position], self.messages[position + 1 :]
        assert message.verb == "stop" or all(each.is_routed for each in earlier), "a message overtook an earlier one"
        was_passed = any(each.verb == "stop" and each.has_counted for each in later)
        message.is_routed = True
        is_unheard = message.verb == "talk" and self.is_stopped and not was_passed
        if message.has_counted or message.sender == "visitor" or is_unheard:
            return
        message.has_counted = True
        match message.verb:
            case "open" | "talk":
                self.owed.append(message.words)
                self._question()
            case "approve" | "reject" if is_approver and message.request and message.request.is_waiting:
                self._decide(message.request, {"approve": "approved", "reject": "rejected"}[message.verb])
            case "reject":
                self._question()
            case "stop" if not is_done:
                self.is_stopped = True
                self.unsent.clear()
                for request in self.requests:
                    request.is_withdrawn |= request.is_waiting or request.stage != "plan"
            case "resume" if not was_passed:
                self.is_stopped = False

    def propose(self, request, required):
        if request.stage != "plan" and "plan" in required:
            plans = [each for each in self.requests if each.stage == "plan"]
            assert plans and plans[-1].is_passed, f"a {request.stage} was accepted before its plan"
        for earlier in self.requests:
            if STAGES.index(earlier.stage) >= STAGES.index(request.stage):
                earlier.is_withdrawn = True
                self.unsent.discard(earlier.words)
        self.requests.append(request)
        if request.stage not in required:
            self._decide(request, "waived")

    def ask_again(self, stage, digest, now):
        """Signalbox has made a request of its own, in place of a write."""
        old = next(each for each in reversed(self.requests) if each.stage == stage)
        assert old.is_passed and old.is_questioned, "a request was made again for no reason"
        old.is_withdrawn = True
        self.unsent.discard(old.words)
        self.requests.append(Request(stage, old.words, digest, now))

    def _question(self):
        for request in self.requests:
            is_held = request.stage == "deploy" or (request.stage, request.verdict) == ("change", "approved")
            request.is_questioned |= is_held and request.is_passed

    def _decide(self, request, verdict):
        request.verdict = verdict
        if request.is_passed and request.stage != "plan":
            self.unsent.add(request.words)


class Leases:
    """Who may write each row. A lease here is whatever object its claim returned."""

    def __init__(self, seconds):
        self._seconds = seconds
        self._held = {}  # by row: the newest lease, and until when nobody else may have one

    def grant(self, lease, now):
        _, until = self._held.get(_row(lease), (None, None))
        assert until is None or until <= now.timestamp(), "two hold one row at once"
        self._held[_row(lease)] = (lease, now.timestamp() + self._seconds)

    def require(self, lease):
        assert self.stands(lease), "a stale holder's write was committed"

    def stands(self, lease):
        return self._held.get(_row(lease), (None, None))[0] is lease

    def renew(self, lease, now):
        self.require(lease)
        self._held[_row(lease)] = (lease, now.timestamp() + self._seconds)

    def end(self, lease):
        if self.stands(lease):
            del self._held[_row(lease)]


def _row(lease):
    return lease.table, lease.id
