"""The service that writes go to, and the real delivery job, run one step at a time."""

from contextvars import copy_context
from dataclasses import replace
from enum import Enum, auto
from types import coroutine

from adapters import clock
from router.delivery.handler import DeliveryHandler
from router.failures import Refused, TryLater, Uncertain, Unknowable
from tickets.models.writes import Receipt
from tickets.queue.leases import LeaseLost


class Condition(Enum):
    """What becomes of a request."""

    FINE = auto()
    ANSWER_LOST = auto()
    SLOW = auto()  # it times out, and lands later all the same
    REQUEST_LOST = auto()
    BUSY = auto()
    REFUSED = auto()


class Outside:
    def __init__(self, seconds):
        self.condition = Condition.FINE
        self.landed = []
        self._seconds = seconds
        self._on_their_way = []

    def let_time_pass(self):
        self.landed += [attempt for at, attempt in self._on_their_way if at <= clock.now()]
        self._on_their_way = [(at, attempt) for at, attempt in self._on_their_way if at > clock.now()]

    def makes_last_check(self, router, write):
        return True  # it has no threads to read

    async def send(self, router, attempt):
        await _step("send", attempt)
        if clock.now() > attempt.deadline or self.condition is Condition.BUSY:
            raise TryLater("it was not taken")
        if self.condition is Condition.REFUSED:
            raise Refused("it is not allowed")
        if self.condition is Condition.SLOW:
            self._on_their_way.append((clock.after(self._seconds), attempt))
        elif self.condition is not Condition.REQUEST_LOST:
            self.landed.append(attempt)
        if self.condition is not Condition.FINE:
            raise Uncertain("no answer came")
        return Receipt(ref=attempt.key)

    async def find(self, router, attempt):
        await _step("find", attempt)
        if self.condition is Condition.REFUSED:
            raise Unknowable("it cannot be looked up")
        if self.condition is not Condition.FINE:
            raise TryLater("the look-up failed")
        return Receipt(ref=attempt.key) if any(each.key == attempt.key for each in self.landed) else None


class Sender(DeliveryHandler):
    """One row's task, which halts before each commit and each request."""

    __eq__ = object.__eq__  # not the dataclass's, which compares routers

    def __init__(self, router, outside, lease):
        super().__init__(replace(router, ledger=self))
        self.lease = lease
        self.is_over = False
        self._ledger, self._outside = router.ledger, outside
        self._context, self._task = copy_context(), self.handle(lease)
        self.next = self._task.send(None)

    async def write(self, action, /, *args, **kwargs):
        await _step("commit", None)
        return self._ledger.commit(action, *args, **kwargs)

    async def read(self, action, /, *args):
        return self._ledger.query(action, *args)

    def step(self):
        """Returns whether it got past the fence."""
        try:
            self.next = self._context.run(self._task.send, None)
        except (StopIteration, LeaseLost) as end:
            self.is_over, self.next = True, (None, None)
            return not isinstance(end, LeaseLost)
        return True

    def _handler(self, write):
        return self._outside


@coroutine
def _step(what, attempt):
    yield what, attempt
