"""The ways that a call to the outside fails, told apart by what may safely happen next."""

from tickets.queue.retries import RetryPolicy, ServiceFailure

ROUTER_DIED = "the router died on every attempt"


class Failure(ServiceFailure):
    """The message is fit to show to a person."""


class TryLater(Failure):
    """Nothing was changed."""

    may_be_the_network = True

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


class ThreadsUnread(TryLater):
    """The last check before a write could not be made."""


class Deferred(TryLater):
    """Held back here, to keep within a rate limit. The service was not asked, so it is no attempt."""


class Unauthorized(TryLater):
    """The credential was refused. A fresh one may work, but not after several tries."""

    may_be_the_network = False


class Down(TryLater):
    """Nothing was changed, and a worker waits for the outcome, so it is soon told."""


class Uncertain(Failure):
    """A write may or may not have happened."""

    may_be_the_network = True


class Unknowable(Failure):
    """A write may or may not have happened, and no look-up can tell."""


class Refused(Failure):
    """Trying again will not help."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Revoked(Refused):
    """The credential is dead, and nothing will work until the operator replaces it."""


class Stale(Failure):
    """What was approved is no longer what is there."""


# For jobs and writes. With the default back-off, it outlasts an outage of about two hours.
RETRY = RetryPolicy(attempts=16, attempts_for={Refused: 1, Unauthorized: 3, Down: 3})
